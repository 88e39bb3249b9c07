from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import permutations, product
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hearthbeat_chassis.outbox import MAX_EVENT_BYTES
from hearthbeat_liveness import render
from hearthbeat_liveness.core import evidence, incidents, inventory, jobs, notices
from hearthbeat_liveness.core.evidence import Report
from hearthbeat_liveness.core.recheck import next_recheck
from hearthbeat_liveness.core.refresh import Check, CheckResult, Refresh
from hearthbeat_liveness.core.status import explain, is_connected, judge
from hearthbeat_liveness.core.thing import HUB, Thing, Traits
from hearthbeat_model.connectors import Answer, Job, SetOperation
from hearthbeat_model.fields import SETTABLE
from hearthbeat_model.state import Limit
from tests.liveness.peers import lamp

T0 = datetime(2026, 7, 1, 12, tzinfo=UTC)
LAMP = Thing("thing_1", "prop_1", HUB, "0x1", "Lamp", Traits(("light",), ("light.on",)))
SLEEPY = Traits(("sensor",), sleepy=True)


def at(seconds):
    return T0 + timedelta(seconds=seconds)


@pytest.mark.parametrize(
    ("facts", "status", "reason", "connected"),
    [
        ({}, "not_checked", "no_state_yet", False),
        ({"state_updated_at": at(-899)}, "online", "reported_recently", True),
        ({"state_updated_at": at(-900)}, "not_checked", "old_state", True),
        ({"unreachable_since": at(-5)}, "offline", "no_answer", False),
        ({"unreachable_since": at(-5), "state_updated_at": at(-6)}, "offline", "no_answer", False),
        (
            {"unreachable_since": at(-5), "state_updated_at": at(-5)},
            "online",
            "reported_recently",
            True,
        ),
        ({"enabled": False, "unreachable_since": at(-5)}, "disabled", "disabled", False),
        ({"enabled": False, "state_updated_at": at(0)}, "disabled", "disabled", False),
        ({"traits": SLEEPY, "state_updated_at": at(-1e6)}, "not_checked", "old_state", True),
        ({"traits": SLEEPY, "silent_since": at(-9)}, "offline", "silent_for_a_day", False),
    ],
)
def test_status_follows_from_the_evidence(facts, status, reason, connected):
    thing = replace(LAMP, **facts)
    found = judge(thing, T0)
    assert (found.status, found, is_connected(thing, found)) == (status, reason, connected)


@pytest.mark.parametrize(
    ("reason", "words"),
    [
        ("zigbee2mqtt_offline", "Zigbee2MQTT is not running."),
        ("radio_busy", "The Zigbee radio was too busy to ask Lamp."),
        ("Token expired", "Lamp: Token expired."),
    ],
)
def test_a_hubs_reason_is_put_in_words_and_a_connectors_own_is_passed_on(reason, words):
    said = render.checked(render.thing(LAMP, UTC, T0), Check(CheckResult.INCONCLUSIVE, reason))
    assert said.check.explanation.startswith(words)
    assert said.explanation.endswith(f"It could not be checked. {said.check.explanation}")


def test_an_explanation_tells_the_time_as_the_household_does():
    thing = replace(LAMP, unreachable_since=at(-60), state_updated_at=at(-86400))
    assert explain(thing, judge(thing, T0), ZoneInfo("Asia/Tokyo"), T0) == (
        "Offline since 20:59: it was asked twice and did not answer. Last reported 30 Jun, 21:00."
        " Check that it has power and is in range."
    )


def test_rechecks_slow_from_one_minute_to_five_to_thirty():
    minutes, now = [], T0
    while now < at(7200):
        now = next_recheck(T0, now)
        minutes.append((now - T0) // timedelta(minutes=1))
    assert minutes == [*range(1, 11), *range(15, 61, 5), 90, 120]


@given(st.permutations(range(6)), st.lists(st.sampled_from(range(6))))
def test_reports_give_the_same_state_in_any_order_and_however_often(order, repeats):
    reports = [Report("0x1", {f"sensor.f{n % 2}": n}, at(n)) for n in range(6)]
    thing = LAMP
    for index in [*order, *repeats]:
        thing = evidence.reported(thing, reports[index])
    assert (thing.state, thing.state_updated_at) == ({"sensor.f0": 4, "sensor.f1": 5}, at(5))


@pytest.mark.parametrize(
    ("age", "on", "disputed", "on_after_resync"),
    [(0.5, False, False, False), (3, True, True, False), (3600, True, False, True)],
)
def test_the_younger_report_wins_until_a_resync_shows_that_it_had_stalled(
    age, on, disputed, on_after_resync
):
    lamp = evidence.reported(LAMP, Report("0x1", {"light.on": True}, at(0)))
    held = Report("0x1", {"light.on": False}, at(0.1), timedelta(seconds=age))
    assert evidence.is_disputed(lamp, held) == disputed
    lamp = evidence.reported(lamp, held)
    assert lamp.state == {"light.on": on}

    again = held._replace(arrived=at(2.1), age=timedelta(seconds=age + 2), resynced_at=at(2))
    assert not evidence.is_disputed(lamp, again)
    assert evidence.reported(lamp, again).state == {"light.on": on_after_resync}


def test_a_repeat_of_an_older_value_never_stays_stored_without_a_dispute():
    """A hub has two messages in flight and repeats the first. Any of the three may be held back."""
    for gap, jitter, wait in product((0.001, 0.5, 1.5, 20), (-0.3, 0, 0.3), (2, 6, 30)):
        old = Report("0x1", {"sensor.power": 1}, T0)
        new = Report("0x1", {"sensor.power": 2}, at(gap))
        repeat = old._replace(arrived=at(wait + jitter), age=timedelta(seconds=wait))
        for order in (*permutations((old, new, repeat)), *permutations((new, repeat))):
            plug, disputed = LAMP, False
            for report in order:
                disputed |= evidence.is_disputed(plug, report)
                plug = evidence.reported(plug, report)
            assert disputed or plug.state == new.state


@pytest.mark.parametrize("wait", [0.1, 2, 6, 30])
def test_a_meter_whose_hub_waits_for_each_acknowledgement_is_never_disputed(wait):
    plug = LAMP
    for number in range(20):
        first = Report("0x1", {"sensor.power": number}, at(number * (wait + 0.1)))
        repeat = first._replace(
            arrived=at(number * (wait + 0.1) + wait), age=timedelta(seconds=wait)
        )
        for report in (first, repeat):
            assert not evidence.is_disputed(plug, report)
            plug = evidence.reported(plug, report)


def test_a_report_made_before_a_question_does_not_overwrite_its_answer():
    answered = evidence.reported(LAMP, Report("0x1", {"light.on": True}, at(1), asked_at=T0))
    for age, on in ((5, True), (1, False)):
        held = Report("0x1", {"light.on": False}, at(2), timedelta(seconds=age))
        assert evidence.reported(answered, held).state == {"light.on": on}


def test_a_late_report_brings_back_neither_a_dead_thing_nor_a_field_that_became_unknown():
    lock = evidence.reported(LAMP, Report("0x1", {"lock.locked": True}, at(0)))
    lock = evidence.reported(lock, Report("0x1", {}, at(500), unknown=["lock.locked"]))
    dead = replace(lock, unreachable_since=at(600))
    late = Report("0x1", {"lock.locked": True}, at(700), timedelta(seconds=600))
    after = evidence.reported(dead, late)
    assert (after.state, judge(after, at(700))) == ({}, "no_answer")


@pytest.mark.parametrize(("every", "shown"), [(60, 10), (3, 200), (0.5, 60)])
def test_a_repeated_value_reaches_open_screens_within_reason(every, shown):
    thing, count = evidence.reported(LAMP, Report("0x1", {"light.on": True}, T0)), 0
    for n in range(1, int(600 / every) + 1):
        after = evidence.reported(thing, Report("0x1", {"light.on": True}, at(n * every)))
        thing, count = after, count + evidence.is_worth_showing(thing, after)
    assert count == shown


def test_a_lamp_that_stops_at_the_end_of_its_range_has_done_as_asked():
    traits = replace(LAMP.traits, limits={"light.colorTemp": Limit(min=2202, max=6535)})
    warm = SetOperation(kind="set", set={"light.colorTemp": 2000})
    job = jobs.Job("prop_1", "job_1", "0x1", LAMP.id, "app_1", warm, T0, at(5), None)
    answer = Answer(outcome="state", state={"light.colorTemp": 2202})
    assert jobs.answered(job, answer, traits).result == "confirmed"
    assert jobs.answered(job, answer, LAMP.traits).result is None


def test_a_hub_is_not_credited_with_the_features_of_the_hub_that_it_replaced():
    traits = inventory.from_hub(lamp("a"), "hub_new", ("fades",)).traits
    fade = SetOperation(kind="set", set={"light.on": True}, transition_seconds=5)
    job = jobs.Job("prop_1", "job_1", "0x1", LAMP.id, "", fade, T0, at(5), None)
    assert jobs.within_features(job, traits, "hub_new").reason is None
    assert jobs.within_features(job, traits, "hub_spare").reason == "hub_too_old"


def test_a_connector_gets_a_definite_value_in_the_things_own_spelling():
    limits = {"fan.speed": Limit(step=100 / 3), "fan.preset": Limit(choices=("Breeze",))}
    traits = replace(LAMP.traits, fields=tuple(limits), limits=limits)
    fan = replace(LAMP, route="app_1", traits=traits, state={"fan.on": True, "fan.speed": 33})
    wanted = SetOperation(kind="set", set={"fan.speed": {"by": 10}, "fan.preset": "breeze"})
    job = jobs.Job("prop_1", "job_1", "0x1", fan.id, "app_1", wanted, T0, at(5), None)
    assert jobs.admitted(job, fan, T0).operation.set == {"fan.speed": 67, "fan.preset": "Breeze"}
    assert jobs.admitted(job, replace(fan, state={}), T0).reason == "state_unknown"


def test_the_largest_things_still_fit_their_events():
    words = ["😀" * 300] * 300
    fields = [*SETTABLE, *(f"setting.{n}".ljust(64, "x") for n in range(300))]
    limits = {name: {"choices": ["😀" * 100] * 3, "unit": words[0]} for name in fields}
    traits = {"actions": words, "readings": words, "fields": fields, "limits": limits}
    listing = inventory.from_hub(lamp("😀" * 255, words[0], **traits))
    state = {f"a.{n}".ljust(100, "\x01"): "\x01" * 999 for n in range(300)}
    state |= dict.fromkeys(evidence.ALWAYS_STORED, "\x01" * 999)
    large = replace(LAMP, name=listing.name, traits=listing.traits)
    report = Report("", state, T0, ignored={f"b.{name}"[:100]: words[0] for name in state})
    rendered = render.thing(evidence.reported(large, report), UTC, T0)
    events = list(render.changes("prop_1", [rendered] * 3))
    assert sum(len(event.endpoints) for event in events) == 3
    assert max(event.ByteSize() for event in events) <= MAX_EVENT_BYTES


def test_the_second_ask_comes_two_seconds_after_the_first_miss():
    refresh = Refresh([LAMP], T0)
    assert refresh.take_due(T0) == [LAMP.id]
    refresh.ended(LAMP.id, "no_answer", None, at(4))
    assert (refresh.take_due(at(5.9)), refresh.next_due()) == ([], at(6))
    assert refresh.take_due(at(6)) == [LAMP.id]


@pytest.mark.parametrize(("together", "seconds"), [(1, 5), (501, 8), (2000, 16)])
def test_many_reads_at_once_wait_longer_but_never_past_the_budget(together, seconds):
    refresh = Refresh([replace(LAMP, id=str(n)) for n in range(together)], T0)
    refresh.take_due(T0)
    assert refresh.give_up_at(at(5)) == at(seconds)


@given(
    st.lists(
        st.tuples(st.sampled_from(["state", "no_answer", "busy"]), st.floats(0, 20)), min_size=2
    )
)
def test_only_two_misses_inside_the_budget_make_a_thing_unreachable(reads):
    refresh, now, heard = Refresh([LAMP], T0), T0, []
    for outcome, seconds in reads:
        now = max(now, refresh.next_due())
        if refresh.is_over(now):
            break
        assert refresh.take_due(now) == [LAMP.id]
        if not refresh.is_over(now := min(now + timedelta(seconds=seconds), refresh.ends)):
            refresh.ended(LAMP.id, outcome, None, now)
            heard.append(outcome)
    assert refresh.is_over(now) and now < at(17)
    assert bool(refresh.unreachable()) == (heard == ["no_answer", "no_answer"])
    if heard in ([], ["no_answer"]):
        assert refresh.checks[LAMP.id] == Check("inconclusive", "budget_exhausted")


def notifications(changes, until):
    """Play `(second, down)` changes through a watch, and return `(second, kind of notice)`."""
    watch, heard, changes = incidents.Watch("dev_1"), [], dict(changes)
    for second in range(until):
        if second in changes:
            change = incidents.WatchChange("dev_1", "Plug", changes[second], "", at(second))
            watch = incidents.observed(watch, change, at(second))
        if watch.due_at and watch.due_at <= at(second):
            watch, kind = incidents.told(watch, at(second))
            heard += [(second, kind)] if kind else []
    return heard


def flapping(count, every):
    return [(n * every, n % 2 == 0) for n in range(count)]


def test_a_fifth_change_in_ten_minutes_is_one_unstable_and_then_quiet_until_it_settles():
    assert notifications(flapping(21, every=60), until=3000) == [
        *[(2, "offline"), (62, "recovered"), (122, "offline"), (182, "recovered")],
        (242, "unstable"),
        (1800, "offline"),
    ]


def test_changes_spread_over_more_than_ten_minutes_are_not_unstable():
    heard = notifications(flapping(8, every=151), until=1300)
    assert [kind for _, kind in heard] == ["offline", "recovered"] * 4


def test_things_in_no_room_are_listed_after_a_colon():
    subjects = [notices.NoticeSubject("plug"), notices.NoticeSubject("lamp")]
    assert notices.word("recovered", subjects) == "2 things are back online: lamp, plug."


@pytest.mark.parametrize(
    ("devices", "things", "words"),
    [(3, 0, "3 devices are"), (0, 3, "3 things are"), (1, 2, "1 device and 2 things are")],
)
def test_devices_and_things_are_counted_as_what_they_are(devices, things, words):
    subjects = [notices.NoticeSubject("x", is_device=n < devices) for n in range(devices + things)]
    assert notices.word("offline", subjects).startswith(words)


def test_a_long_list_of_things_is_cut_short():
    text = notices.word("offline", [notices.NoticeSubject(f"{n:04}", "Hall") for n in range(2000)])
    assert text.startswith("2000 things are offline. Hall: 0000, 0001,")
    assert text.endswith("0049. And 1950 more.")


def test_at_the_limit_of_2000_those_already_there_stay():
    def listings(numbers):
        return [inventory.from_hub(lamp(f"0x{n}")) for n in numbers]

    def mint(listing):
        return replace(LAMP, address=listing.address, name=listing.name, traits=listing.traits)

    home = inventory.reconcile([], HUB, listings(range(10, 2010)), mint, T0).joined
    result = inventory.reconcile(home, HUB, listings(range(2009)), mint, T0)
    assert [e.address for e in result.joined] == ["0x0"]
    assert result.turned_away == [f"0x{n}" for n in range(1, 10)]
    assert [(e.address, e.left_at) for e in result.changed] == [("0x2009", T0)]


def on(**fields):
    return {"kind": "set", "set": {name.replace("_", "."): v for name, v in fields.items()}}


SAY = {"kind": "say", "text": "Hello"}
PLAY = {"kind": "music", "action": "play", "volume": 30}


@pytest.mark.parametrize(
    ("operation", "answer", "result", "reason"),
    [
        (on(light_on=True), {"state": {"light.on": True}}, "confirmed", None),
        (on(light_on=True), {"state": {"light.on": False}}, "failed", "reported_other_value"),
        (on(light_on=True), {}, "unconfirmed", "not_reported"),
        (on(light_on=False, light_brightness=9), {"state": {"light.on": False}}, "confirmed", None),
        (on(light_colorTemp=2700), {"state": {"light.colorTemp": 2702}}, "confirmed", None),
        (on(light_color="#ff8800"), {"state": {"light.color": "#FF8701"}}, "confirmed", None),
        (on(light_color="#336699"), {"state": {"light.color": "#55aaff"}}, "confirmed", None),
        (on(light_color="#ff8800"), {"state": {"light.color": "#0000ff"}}, None, "still_moving"),
        (on(cover_position=100), {"state": {"cover.position": 40}}, None, "still_moving"),
        (on(cover_position=100), {"state": {"cover.position": 101}}, "unconfirmed", "not_reported"),
        (
            on(light_on=True, light_brightness=80),
            {"state": {"light.on": False, "light.brightness": 5}},
            "failed",
            "reported_other_value",
        ),
        (on(lock_locked=True), {"state": {"lock.jammed": True}}, "jammed", "jammed"),
        (on(light_on=True), {"outcome": "no_answer"}, "unconfirmed", "no_answer"),
        (on(light_on=True), {"outcome": "provider_down"}, "unconfirmed", "provider_down"),
        (on(light_on=True), {"outcome": "refused", "reason": "bad_token"}, "failed", "bad_token"),
        (SAY, {"played": True}, "confirmed", None),
        (SAY, {}, "unconfirmed", "playback_unconfirmed"),
        (PLAY, {"state": {"speaker.playing": True, "speaker.volume": 31}}, "confirmed", None),
        (PLAY, {"state": {"speaker.playing": False}}, "failed", "reported_other_value"),
        (
            {"kind": "security", "mode": "away"},
            {"state": {"security.mode": "away"}},
            "confirmed",
            None,
        ),
    ],
)
def test_a_connectors_answer_is_judged_by_what_the_thing_reported(
    operation, answer, result, reason
):
    parsed = Job(id="", address="", operation=operation, deadline=T0, seconds_left=0).operation
    job = jobs.Job("prop_1", "job_1", "0x1", LAMP.id, "app_1", parsed, T0, at(5), None)
    answer = Answer(**{"outcome": "state"} | answer)
    ended = jobs.answered(job, answer, LAMP.traits)
    assert (ended.result, ended.reason) == (result, reason)
    assert (
        jobs.answered(job, answer, replace(LAMP.traits, assumed_state=True)).result != "confirmed"
    )
