from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from hearthbeat_model.reasons import explain
from hearthbeat_model.routine import WhenRunning
from hearthbeat_model.run import Run, Start
from hearthbeat_model.run_messages import Cancel, Offer, OfferAnswer, RunReport, RunStored
from hearthbeat_routines.core.admission import (
    Answered,
    CancelRequested,
    HomeContext,
    HubLost,
    HubReady,
    Receipted,
    Reported,
    Requested,
    Restored,
    Tick,
    advance,
)
from hearthbeat_routines.core.results import RoutineBrief
from tests.routines.house import HOUSE, compiled, define, layout_of, thing, without, write

NIGHT = RoutineBrief("Night", 1)
FIRST_VERSION = define(
    write("lamp"),
    {"kind": "wait", "seconds": 600},
    write("front_door", {"lock.locked": False}),
    only=[{"kind": "days", "days": ["mon"]}, {"kind": "sun", "is": "down"}],
)
WAITING = [
    {"index": 0, "kind": "thing", "actions": [{"thingId": "lamp", "result": "confirmed"}]},
    {"index": 1, "kind": "wait"},
    {"index": 2, "kind": "thing", "actions": [{"thingId": "front_door"}]},
]
STOPPED = [*WAITING[:2], {"index": 2, "kind": "thing", "reason": "not_started"}]


class Rig:
    def __init__(self, **brief):
        self.home = HomeContext(
            "hub",
            {
                "r": replace(NIGHT, **brief),
                "leak": RoutineBrief("Leak", 1, urgent=True),
                "other": RoutineBrief("Other", 1),
            },
            without(
                "spot",
                "attic",
                layout=layout_of(*HOUSE.things.values(), thing("d", "lock", name="Front door")),
            ),
            {("r", 1): compiled(FIRST_VERSION).assessments["r"]},
        )
        self.now = datetime(2027, 1, 4, tzinfo=UTC)
        self.entries, self.sent, self.told = {}, [], []
        self.asked_for_receipts = 0
        self.busy = False
        """Whether the hub answers every offer with `busy`."""

    def tell(self, input):
        outcome = advance(self.entries.values(), self.home, input, self.now)
        self.entries |= {entry.run.id: entry for entry in outcome.entries}
        self.sent += [message for _, message in outcome.messages]
        self.told += outcome.notifications
        self.asked_for_receipts += outcome.wants_receipt
        for _, message in outcome.messages:
            if self.busy and isinstance(message, Offer):
                self.answer(message.run_id, "busy")

    def start(self, *ids, routine="r", **start):
        for id in ids:
            self.tell(Requested(id, routine, Start(**start)))

    def offers(self, id=None):
        return [m for m in self.sent if isinstance(m, Offer) and id in (None, m.run_id)]

    def answer(self, id, decision, reason=None, attempt=None):
        attempt = attempt or self.offers(id)[-1].attempt
        self.tell(
            Answered(
                "hub", OfferAnswer(run_id=id, attempt=attempt, decision=decision, reason=reason)
            )
        )

    def report(self, id, status, sequence=9, hub="hub", condition=None, deleted=False, **fields):
        usual = {"routine_id": "r", "routine_version": 1, "cause": "manual"}
        run = Run(id=id, status=status, **usual | fields)
        self.tell(
            Reported(hub, RunReport(sequence=sequence, run=run, condition=condition), deleted)
        )

    def wait(self, seconds):
        end = self.now + timedelta(seconds=seconds)
        while dues := [e.due_at for e in self.entries.values() if e.due_at and e.due_at <= end]:
            assert min(dues) > self.now
            self.now = min(dues)
            self.tell(Tick())
        self.now = end

    def edit(self, **brief):
        self.home = replace(self.home, routines={"r": replace(NIGHT, **brief)})
        self.tell(Tick())

    def ends(self):
        return [(entry.run.status, entry.run.reason) for entry in self.entries.values()]


@pytest.fixture
def rig():
    return Rig()


def test_held_runs_keep_their_ids_and_go_in_order_each_with_a_new_30_seconds(rig):
    rig.busy = True
    rig.start("c", "a", "b", force=True)
    rig.wait(62)
    assert {offer.run_id for offer in rig.offers()} == {"c"}
    rig.busy = False
    rig.tell(HubReady("hub"))
    for id in "cab":
        offer = rig.offers()[-1]
        assert (offer.run_id, offer.force) == (id, True)
        assert (offer.expires_at - rig.now, rig.now - offer.requested_at) == (
            timedelta(seconds=30),
            timedelta(seconds=62),
        )
        rig.answer(id, "accepted")
    assert rig.ends() == [("running", None)] * 3


def test_a_held_run_gives_up_after_ten_minutes_with_one_notification(rig):
    rig.busy = True
    rig.start("a", "b")
    rig.wait(599)
    assert rig.ends() == [("queued", None)] * 2
    rig.wait(1)
    assert rig.ends() == [("failed", "queue_expired")] * 2
    assert [(n.source_id, n.kind) for n in rig.told] == [(id, "routine_failed") for id in "ab"]


@pytest.mark.parametrize(
    ("home", "reason"),
    [
        (HomeContext("hub", {"r": replace(NIGHT, version=2)}), "routine_changed"),
        (HomeContext("hub", {"r": replace(NIGHT, version=None)}), "routine_changed"),
        (HomeContext("other", {"r": NIGHT}), "hub_changed"),
    ],
)
def test_a_held_run_fails_when_its_routine_or_hub_changes(rig, home, reason):
    rig.busy = True
    rig.start("a", "b")
    rig.home = home
    rig.tell(Tick())
    assert (rig.ends(), len(rig.offers())) == ([("failed", reason)] * 2, 1)


@pytest.mark.parametrize("cause", ["screen", "ai"])
def test_a_screen_or_ai_run_is_never_queued(rig, cause):
    rig.busy = True
    rig.start("a", cause="voice")
    rig.start("b", cause=cause)
    assert rig.ends() == [("queued", None), ("failed", "hub_busy")]


def test_an_urgent_run_does_not_stand_in_line(rig):
    rig.start("a", "b")
    rig.start("c", routine="leak")
    assert [offer.run_id for offer in rig.offers()] == ["a", "c"]


def test_a_start_behind_its_own_routines_run_holds_up_only_that_routine(rig):
    rig.start("a", "b")
    rig.start("c", "d", routine="other")
    rig.answer("a", "busy", "routine_running")
    rig.wait(6)
    assert {offer.run_id for offer in rig.offers()} == {"a", "c"}
    rig.answer("c", "accepted")
    rig.answer("a", "accepted")
    rig.answer("b", "accepted")
    assert rig.offers("d")


def test_silence_is_unconfirmed_until_the_hubs_own_report(rig):
    rig.start("a")
    rig.wait(3600)
    assert len({(offer.attempt, offer.expires_at) for offer in rig.offers()}) == 1
    assert (rig.ends(), rig.told) == ([("unconfirmed", "no_answer")], [])
    rig.report("a", "succeeded")
    assert rig.ends() == [("succeeded", None)]


def test_a_held_run_outlasts_a_silence_but_is_never_called_failed_after_one(rig):
    rig.start("a", "b")
    rig.answer("a", "busy")
    rig.wait(120)
    rig.answer("a", "busy", attempt=1)
    assert rig.ends() == [("queued", None)] * 2
    rig.wait(600)
    assert rig.ends() == [("unconfirmed", "no_answer"), ("failed", "queue_expired")]


def test_a_held_run_is_cancelled_at_once_and_the_next_takes_its_place(rig):
    rig.start("a", "b")
    rig.answer("a", "busy")
    rig.tell(CancelRequested("a"))
    assert (rig.ends()[0], rig.offers()[-1].run_id, rig.told) == (
        ("cancelled", "cancelled"),
        "b",
        [],
    )


def test_a_run_on_offer_is_cancelled_only_by_the_hubs_word_and_no_live_offer_follows(rig):
    rig.start("a")
    rig.tell(CancelRequested("a"))
    rig.wait(10)
    assert rig.ends() == [("queued", None)]
    assert {offer.expires_at < offer.requested_at for offer in rig.offers()[1:]} == {True}
    rig.answer("a", "refused", "offer_expired")
    assert rig.ends() == [("cancelled", "cancelled")]


def test_a_cancel_is_repeated_until_the_result(rig):
    rig.report("a", "running", sequence=1)
    rig.tell(CancelRequested("a"))
    rig.wait(7)
    rig.report("a", "cancelled")
    rig.wait(60)
    assert rig.sent.count(Cancel(run_id="a")) == 3


def test_a_cancel_shows_as_asked_for_and_is_never_given_up(rig):
    rig.report("a", "running", sequence=1)
    asked = rig.now
    rig.tell(CancelRequested("a"))
    rig.wait(86400)
    rig.report("a", "running", sequence=2)
    run = rig.entries["a"].run
    assert (run.status, run.cancel_requested_at) == ("running", asked)
    assert "has not confirmed" in run.explanation
    sent = rig.sent.count(Cancel(run_id="a"))
    rig.tell(Receipted("hub", ("a",)))
    assert 288 < sent == rig.sent.count(Cancel(run_id="a")) - 1 < 320


@pytest.mark.parametrize("hub_knows_why", [True, False])
@pytest.mark.parametrize(
    ("brief", "reason", "word"),
    [
        ({"version": None}, "routine_deleted", "deleted"),
        ({"version": 3, "disabled_in": 2}, "routine_disabled", "switched off"),
    ],
)
def test_deleting_or_disabling_cancels_the_run_and_tells_once_what_was_left(
    rig, brief, reason, word, hub_knows_why
):
    rig.report("a", "running", sequence=1, steps=WAITING)
    rig.edit(**brief)
    assert rig.sent[-1] == Cancel(run_id="a")
    for sequence in (9, 9, 10):
        said = reason if hub_knows_why else "cancelled"
        rig.report("a", "cancelled", sequence, reason=said, steps=STOPPED)
    assert rig.ends() == [("cancelled", reason)]
    assert [n.text for n in rig.told] == [
        f"“Night” was stopped, since it was {word}. Left undone: step 3 (Unlock Front door)."
    ]


def test_a_run_first_heard_of_after_its_routine_was_deleted_is_cancelled(rig):
    rig.edit(version=None)
    rig.report("a", "running", sequence=1)
    assert rig.sent[-1] == Cancel(run_id="a")


def test_another_edit_or_a_forced_run_of_a_disabled_routine_cancels_nothing(rig):
    rig.report("forced", "running", sequence=1, routine_version=2)
    rig.edit(version=3, disabled_in=2)
    assert Cancel(run_id="forced") not in rig.sent


def test_a_run_that_the_receipt_does_not_list_is_settled_unless_the_hub_speaks_of_it(rig):
    for id in ("listed", "crossed", "lost"):
        rig.report(id, "running", sequence=1, steps=WAITING)
    rig.tell(Receipted("hub", ("listed",)))
    rig.report("crossed", "running", sequence=1, steps=WAITING)
    rig.wait(10)
    assert rig.ends() == [("running", None)] * 2 + [("unconfirmed", "result_lost")]
    assert rig.entries["lost"].run.steps[2].actions[0].result == "unconfirmed"
    rig.report("lost", "running", sequence=1, steps=WAITING)
    assert rig.ends() == [("running", None)] * 3


@pytest.mark.parametrize(("restored", "seconds"), [(True, 0), (False, 660)])
def test_without_a_list_a_run_is_settled_at_a_restore_or_once_its_waits_are_over(
    rig, restored, seconds
):
    by_a_slow_clock = rig.now - timedelta(hours=5)
    rig.report("a", "running", sequence=1, started_at=by_a_slow_clock, steps=WAITING)
    rig.tell(Receipted("hub", None, restored))
    rig.wait(seconds)
    assert rig.asked_for_receipts == (not restored)
    rig.tell(Receipted("hub", None))
    rig.wait(9)
    assert rig.ends() == [("running", None)]
    rig.wait(1)
    assert rig.ends() == [("unconfirmed", "result_lost")]


@pytest.mark.parametrize("last_word", ["accepted", "a receipt with no list"])
def test_time_alone_never_ends_the_run_of_a_hub_that_is_cut_off(last_word):
    rig = Rig(notify_if_unconfirmed=True)
    rig.start("a")
    rig.answer("a", "accepted")
    if last_word != "accepted":
        rig.report("a", "running", sequence=1)
        rig.tell(Receipted("hub", None))
    rig.wait(86400)
    rig.tell(Receipted("hub", None))
    assert rig.ends() == [("running", None)]
    rig.report("a", "succeeded")
    assert (rig.ends(), rig.told) == ([("succeeded", None)], [])


def test_a_run_stays_open_while_its_hub_is_away(rig):
    rig.start("a")
    rig.answer("a", "accepted")
    rig.report("a", "running", sequence=1)
    rig.wait(86400)
    assert rig.ends() == [("running", None)]


@pytest.mark.parametrize("input", [Restored(), Receipted("hub", (), restored=True)])
def test_a_queue_from_a_backup_is_never_offered_again(rig, input):
    rig.busy = True
    rig.start("a", "b")
    rig.tell(input)
    rig.wait(600)
    assert (rig.ends(), len(rig.offers())) == ([("unconfirmed", "restored")] * 2, 1)


def test_a_receipt_that_is_handled_after_a_later_report_settles_nothing(rig):
    rig.report("a", "running", sequence=1)
    rig.tell(Receipted("hub", (), arrived_at=rig.now - timedelta(seconds=1)))
    rig.wait(10)
    assert (rig.ends(), rig.asked_for_receipts) == ([("running", None)], 1)


def test_the_hub_is_told_to_refuse_a_held_run_that_was_cancelled(rig):
    rig.start("a", "b")
    rig.tell(CancelRequested("b"))
    assert Cancel(run_id="b") in rig.sent


def test_a_run_that_the_hub_accepts_and_never_reports_is_settled(rig):
    rig.start("a")
    rig.answer("a", "accepted")
    rig.wait(660)
    assert rig.asked_for_receipts == 1
    rig.tell(Receipted("hub", ()))
    rig.wait(10)
    assert rig.ends() == [("unconfirmed", "result_lost")]


@pytest.mark.parametrize(
    ("late", "explanation"),
    [
        (4, "Everything was done."),
        (65, "Its steps were done. It started 1 minute and 5 seconds late."),
    ],
)
def test_a_notable_delay_is_said(rig, late, explanation):
    triggered = rig.now - timedelta(seconds=late)
    rig.report("a", "succeeded", triggered_at=triggered, started_at=rig.now, steps=WAITING)
    run = rig.entries["a"].run
    assert (run.triggered_at, run.delay_seconds, run.explanation) == (triggered, late, explanation)


def test_a_start_by_hand_has_its_delay_though_the_hub_gives_none_and_its_clock_is_off(rig):
    asked = rig.now
    rig.start("a")
    rig.wait(20)
    rig.answer("a", "accepted")
    rig.report("a", "succeeded", started_at=asked - timedelta(hours=5), steps=WAITING)
    run = rig.entries["a"].run
    assert (run.triggered_at, run.delay_seconds) == (asked, 20)


@pytest.mark.parametrize(
    ("said", "named"),
    [
        ({"skipped": ["other"]}, "“Other”"),
        ({"reason": "condition_failed"}, "a routine under step 1"),
    ],
)
def test_a_skipped_nested_routine_is_said(rig, said, named):
    rig.report("a", "succeeded", steps=[{"index": 0, "kind": "routine", **said}])
    assert rig.entries["a"].run.explanation == (
        f"Only part of it ran. Skipped, since a condition did not hold: {named}."
    )


@pytest.mark.parametrize(
    ("id", "thing_id", "name", "reason"),
    [
        ("spot", "spot", "Spot", "missing_thing"),
        ("attic", None, "Attic", "missing_room"),
        ("hall", None, "Hall", "no_speaker"),
    ],
)
def test_an_action_on_what_has_gone_fails_with_its_last_name(rig, id, thing_id, name, reason):
    failed = {"thingId": id, "thingName": "Forged", "result": "failed", "reason": "unknown_thing"}
    rig.report(
        "a",
        "failed",
        reason="unknown_thing",
        steps=[{"index": 0, "kind": "room", "actions": [failed]}],
    )
    [action] = rig.entries["a"].run.steps[0].actions
    assert (action.thing_id, action.thing_name, action.reason) == (thing_id, name, reason)
    assert rig.ends() == [("failed", reason)]
    assert action.explanation == explain(reason, name)
    assert action.explanation in rig.told[0].text


def test_reports_may_repeat_and_come_in_any_order_and_a_failure_is_told_once(rig):
    steps = [{"index": 1, "kind": "thing", "actions": [{"thingId": "d", "result": "jammed"}]}]
    for status, sequence in (("failed", 9), ("running", 1), ("failed", 9), ("failed", 10)):
        rig.report("a", status, sequence, steps=steps)
        assert rig.sent[-1] == RunStored(run_id="a", sequence=sequence)
        assert rig.ends() == [("failed", None)]
    assert [n.text for n in rig.told] == [
        f"“Night” failed. Jammed: Front door. {explain('jammed', 'Front door')} "
        "Go and look at the lock before trying again: something may be in its way."
    ]


@pytest.mark.parametrize("asked", [True, False])
def test_unconfirmed_and_missed_runs_are_told_only_when_the_routine_asks(asked):
    rig = Rig(notify_if_unconfirmed=asked)
    rig.report("a", "unconfirmed")
    rig.report("b", "skipped", reason="missed")
    rig.report("c", "skipped", reason="loop")
    assert [(n.source_id, n.kind) for n in rig.told] == [
        (id, "routine_unconfirmed") for id in "ab" * asked
    ]


def test_the_failed_condition_is_named_from_the_version_that_ran(rig):
    for id, version in (("a", 1), ("b", 7)):
        rig.report(id, "skipped", reason="condition_failed", condition=1, routine_version=version)
    assert [entry.run.explanation for entry in rig.entries.values()] == [
        "Condition 2 did not hold: Only while the sun is down.",
        "Condition 2 of version 7 did not hold.",
    ]


def test_the_runs_of_a_deleted_hub_end_as_lost_and_only_a_result_changes_that(rig):
    rig.report("a", "running", sequence=1)
    rig.report("b", "succeeded")
    rig.tell(HubLost("hub"))
    rig.report("a", "running", sequence=2)
    assert rig.ends() == [("unconfirmed", "hub_lost"), ("succeeded", None)]
    rig.report("a", "succeeded")
    assert rig.ends() == [("succeeded", None)] * 2


def test_a_run_first_heard_of_after_its_hub_was_deleted_ends_too(rig):
    rig.report("a", "running", deleted=True)
    rig.report("b", "succeeded", deleted=True)
    assert rig.ends() == [("unconfirmed", "hub_lost"), ("succeeded", None)]


def test_a_silent_device_is_not_explained_as_a_silent_hub(rig):
    silent = {"thingId": "d", "result": "unconfirmed", "reason": "no_answer"}
    held = {"result": "not_started", "reason": "barrier_failed"}
    steps = [{"index": n, "kind": "thing", "actions": [a]} for n, a in enumerate((silent, held))]
    rig.report("a", "unconfirmed", reason="no_answer", steps=steps)
    assert rig.entries["a"].run.explanation == (
        "Not confirmed: Front door. Not started: step 2. "
        f"{explain('no_answer', 'Front door')} {explain('barrier_failed', 'The thing')}"
    )


def test_a_run_whose_write_was_overtaken_does_not_claim_to_have_done_it(rig):
    steps = [{"index": 0, "kind": "thing", "actions": [{"result": "superseded"}]}]
    rig.report("a", "succeeded", steps=steps)
    assert "later write" in rig.entries["a"].run.explanation


def test_a_run_with_nothing_to_act_on_says_so(rig):
    for id, kind in (("a", "room"), ("b", "notify")):
        rig.report(id, "succeeded", steps=[{"index": 0, "kind": kind, "actions": []}])
    assert "nothing to do" in rig.entries["a"].run.explanation
    assert rig.entries["b"].run.explanation == "Everything was done."


def test_one_hub_cannot_report_on_anothers_run(rig):
    rig.start("a")
    rig.report("a", "succeeded", hub="other")
    assert rig.ends() == [("queued", None)]


@pytest.mark.parametrize("mode", [WhenRunning.RESTART, WhenRunning.IGNORE, WhenRunning.PARALLEL])
def test_a_routine_that_does_not_queue_is_offered_at_once_with_its_trigger(mode):
    rig = Rig(when_running=mode)
    rig.busy = True
    rig.start("held", routine="other")
    rig.busy = False
    rig.start("a", "b", trigger_id="dusk")
    assert [(it.run_id, it.trigger_id) for it in rig.offers()[1:]] == [("a", "dusk"), ("b", "dusk")]


@pytest.mark.parametrize(("cause", "reason"), [("manual", "queue_expired"), ("screen", "hub_busy")])
def test_a_start_that_its_own_routines_long_run_kept_out_says_so(rig, cause, reason):
    rig.start("a", cause=cause)
    rig.answer("a", "busy", "routine_running")
    for _ in range(120 * (cause == "manual")):
        rig.wait(5)
        rig.answer("a", "busy", "routine_running")
    assert rig.ends() == [("failed", reason)]
    assert rig.entries["a"].run.explanation == "The routine is still running from an earlier start."


def test_a_run_that_may_wait_for_years_is_not_given_up_by_a_receipt_that_lists_no_runs(rig):
    endless = replace(rig.home.versions["r", 1], wait_seconds=604800 * 100**12)
    rig.home = replace(rig.home, versions={("r", 1): endless})
    rig.start("a")
    rig.answer("a", "accepted")
    rig.wait(90 * 86400)
    rig.tell(Receipted("hub", None))
    rig.wait(86400)
    assert (rig.ends(), rig.asked_for_receipts) == ([("running", None)], 0)
