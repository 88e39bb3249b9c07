from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hearthbeat_model import chunks
from hearthbeat_model.chunks import Limits
from hearthbeat_model.features import Feature
from hearthbeat_model.installed import InstalledSet
from hearthbeat_model.run_messages import Chunk, Receipt
from hearthbeat_routines.core.abilities import FULLEST
from hearthbeat_routines.core.attention import hub_worsening, of_hub
from hearthbeat_routines.core.installation import (
    Assignment,
    HomeDeleted,
    HubDeleted,
    Installation,
    Place,
    Received,
    RestoreDifference,
    Tick,
    advance,
    ask_for_receipt,
)
from tests.routines.house import HOUSE, call, changed, compiled, define, room, write

LONDON = Place(1, "Europe/London", 51.5, -0.1)
NOTHING = Receipt(version=0, crc=0, size=0)


class Rig:
    def __init__(self, *input):
        self.facts, self.now = Installation("home"), datetime(2027, 1, 4, tzinfo=UTC)
        self.contents = compiled(define({"kind": "notify", "text": "灯" * 900})).contents
        self.told, self.restores = [], []
        self.sets, self.emptied = [], None
        """Each set sent, as (hub, set, receipt for it)."""
        for each in input:
            self.tell(each)

    def tell(self, input):
        before, outcome = self.facts, advance(self.facts, self.contents, input, self.now)
        self.facts, self.emptied = outcome.facts, self.emptied or outcome.emptied
        self.told += filter(None, [hub_worsening(before, self.facts, self.contents)])
        self.restores += filter(None, [outcome.restored])
        if sent := [(hub, m) for hub, m in outcome.messages if isinstance(m, Chunk)]:
            hub, first = sent[0]
            data = "".join(chunk.text for _, chunk in sent).encode()
            assert (first.crc, first.size, first.count) == (
                chunks.checksum(data),
                len(data),
                len(sent),
            )
            home = InstalledSet.model_validate_json(data)
            ids = [routine.id for routine in home.routines]
            receipt = Receipt(version=home.version, crc=first.crc, size=first.size, executable=ids)
            self.sets.append((hub, home, receipt))
        return outcome

    def confirm(self, which=-1, **changes):
        hub, _, receipt = self.sets[which]
        self.tell(Received(hub, receipt.model_copy(update=changes)))

    def wait(self, seconds):
        end = self.now + timedelta(seconds=seconds)
        while self.facts.due_at and self.facts.due_at <= end:
            self.now = self.facts.due_at
            self.tell(Tick())
        self.now = end

    def last(self):
        hub, home, _ = self.sets[-1]
        return hub, len(home.routines)


def connected():
    rig = Rig(LONDON, Assignment(1, "a"), Received("a", NOTHING))
    del rig.sets[0]
    return rig


def installed():
    rig = connected()
    rig.confirm()
    return rig


def test_nothing_is_installed_before_the_zone_is_known():
    rig = Rig(Assignment(1, "a"), Received("a", NOTHING))
    rig.wait(600)
    assert (rig.sets, rig.facts.in_sync) == ([], False)
    rig.tell(LONDON)
    assert rig.sets[0][1].zone == "Europe/London"


def test_a_routine_is_executable_only_while_the_receipt_matches_and_names_it():
    rig = Rig(LONDON)
    assert rig.facts.obstacle("r") == "no_hub"
    rig.tell(Assignment(1, "a"))
    rig.confirm()
    for wrong in ({"crc": 1}, {"size": 1}, {"version": 0}, {"executable": ()}):
        rig.confirm(**wrong)
        assert rig.facts.obstacle("r") == "awaiting_receipt"
    rig.confirm()
    assert rig.facts.obstacle("r") is None
    rig.tell(Place(2, "Asia/Tokyo", 35.7, 139.7))
    assert rig.facts.obstacle("r") == "awaiting_receipt"


def test_a_set_is_sent_ever_more_rarely_until_its_receipt_and_then_no_more():
    rig = connected()
    rig.wait(15)
    assert len(rig.sets) == 4
    rig.wait(3600)
    assert len(rig.sets) == 19
    rig.confirm()
    rig.tell(LONDON)
    rig.wait(3600)
    assert (len(rig.sets), {home.version for _, home, _ in rig.sets}) == (19, {2})


def test_a_hub_that_comes_back_out_of_date_gets_the_set_at_once_but_is_not_hammered():
    rig = installed()
    rig.wait(60)
    for _ in range(5):
        rig.tell(Received("a", NOTHING))
    assert len(rig.sets) == 2


def test_a_burst_of_edits_sends_each_set_once():
    rig = installed()
    for seconds in (1, 2, 3):
        rig.contents = compiled(define({"kind": "wait", "seconds": seconds})).contents
        rig.tell(Tick())
    for which in (1, 2, 3):
        rig.confirm(which)
    assert [home.version for _, home, _ in rig.sets] == [2, 3, 4, 5]
    assert (rig.facts.in_sync, rig.restores) == (True, [])


def test_the_version_passes_that_of_a_hub_that_is_ahead():
    rig = installed()
    rig.tell(Received("a", Receipt(version=40, crc=1, size=1)))
    assert rig.sets[-1][1].version == 41


def test_chunks_keep_to_the_size_that_the_hub_reported():
    receipt = NOTHING.model_copy(update={"limits": Limits(chunk_bytes=100)})
    sent = installed().tell(Received("a", receipt)).messages
    assert 98 <= max(len(m.text.encode()) for _, m in sent if isinstance(m, Chunk)) <= 100


@pytest.mark.parametrize(
    ("reported", "allowed"),
    [({}, 2**16), ({"set_bytes": 2**20}, 2**20), ({"set_bytes": 2**30}, 2**20)],
)
def test_a_hub_gets_the_room_that_it_reports_up_to_a_mebibyte(reported, allowed):
    rig = installed()
    rig.tell(Received("a", Receipt(version=0, crc=0, size=0, limits=Limits(**reported))))
    assert rig.facts.limits.set_bytes == allowed


def test_a_hub_has_every_feature_until_it_reports_and_then_those_that_it_lists():
    rig = Rig(LONDON, Assignment(1, "a"))
    assert set(rig.facts.limits.features) == set(Feature)
    rig.tell(Received("a", Receipt(version=0, crc=0, size=0, features=("warp", "fades"))))
    assert rig.facts.limits.features == ("fades",)
    rig.tell(Received("a", NOTHING))
    assert rig.facts.limits.features == ()


def test_a_new_hub_waits_for_the_old_ones_receipt_for_an_empty_set():
    rig = installed()
    rig.tell(Assignment(2, "b"))
    rig.confirm(0)
    assert rig.tell(Received("b", NOTHING)).messages == ()
    rig.wait(3600)
    assert {hub for hub, _, _ in rig.sets} == {"a"}
    assert (rig.last(), rig.facts.owner) == (("a", 0), None)
    rig.confirm()
    rig.tell(Received("b", NOTHING))
    assert rig.last() == ("b", 1)
    assert rig.sets[-1][1].epoch > rig.sets[0][1].epoch > rig.sets[1][1].epoch == 0


def test_deleting_the_old_hub_ends_the_wait():
    rig = installed()
    rig.tell(Assignment(2, "b"))
    rig.tell(HubDeleted("a"))
    rig.confirm()
    assert rig.last() == ("b", 1)


def test_a_hub_that_never_answered_gets_no_routines_and_is_not_waited_for():
    rig = installed()
    rig.tell(Assignment(2, "spare"))
    rig.confirm()
    rig.wait(3600)
    assert {len(home.routines) for hub, home, _ in rig.sets if hub == "spare"} == {0}
    rig.tell(Assignment(3, "a"))
    rig.confirm()
    rig.confirm()
    assert (rig.last(), rig.facts.obstacle("r"), rig.told) == (("a", 1), None, [])


def test_while_the_hub_is_away_only_what_has_changed_awaits_its_receipt():
    def home(first):
        others = define(call("a"), id="parent"), define(room("hall"), id="hall")
        return first, *others, define(write("spot"), id="same")

    def waiting():
        return [id for id in ("a", "parent", "hall", "same") if rig.facts.obstacle(id)]

    rig = installed()
    rig.contents = compiled(*home(define(write("lamp"), id="a"))).contents
    rig.tell(Tick())
    rig.confirm()
    edited = home(replace(define(write("bulb"), write("lamp"), id="a"), version=2))
    rig.contents = compiled(*edited).contents
    rig.tell(Tick())
    assert waiting() == ["a", "parent"]
    rig.contents = compiled(*edited, layout=changed(HOUSE, "bulb", room_id="hall")).contents
    rig.tell(Tick())
    assert waiting() == ["a", "parent", "hall"]
    rig.confirm(-2)
    assert waiting() == ["hall"]
    rig.confirm()
    assert waiting() == []


@pytest.mark.parametrize(
    ("change", "reason"),
    [(Place(2, "UTC", 0, 0), "out_of_sync"), (Assignment(2, "b"), "handover_waiting")],
)
def test_a_hub_long_out_of_sync_needs_attention_and_is_told_of_once(change, reason):
    rig = installed()
    rig.tell(change)
    rig.wait(119)
    assert (of_hub(rig.facts, rig.now), rig.told) == (None, [])
    rig.wait(3600)
    trouble = of_hub(rig.facts, rig.now)
    assert (trouble.reason, rig.told) == (reason, [trouble.explanation])
    rig.confirm()
    assert of_hub(rig.facts, rig.now) is None


def test_losing_the_hub_is_told_once():
    rig = installed()
    rig.tell(HubDeleted("a"))
    rig.tell(Assignment(2))
    assert rig.told == ["This home has no hub to run its routines. Add one under Devices."]


@pytest.mark.parametrize("edits_before_the_hub_is_back", [0, 1, 3])
def test_a_receipt_for_a_set_never_issued_shows_a_restore_once(edits_before_the_hub_is_back):
    rig = installed()
    backup = rig.facts, rig.contents
    rig.contents = compiled(define(id="later")).contents
    rig.tell(Tick())
    _, held, receipt = rig.sets[-1]
    rig.facts, rig.contents = backup
    for revision in range(edits_before_the_hub_is_back):
        rig.tell(Place(2 + revision, "UTC", revision, 0))
    for _ in range(2):
        rig.tell(Received("a", receipt.model_copy(update={"executable": ("later", "other")})))
    assert rig.restores == [RestoreDifference(returned=("r",), dropped=2)]
    sent = rig.sets[-1][1]
    assert (sent.version > held.version, sent.epoch > held.epoch) == (True, True)
    assert rig.facts.obstacle("r") == "awaiting_receipt"
    rig.confirm()
    rig.tell(Received("a", receipt))
    assert len(rig.restores) == 1


def test_a_receipt_is_asked_for_with_one_chunk_of_the_set_that_the_hub_holds():
    rig = installed()
    hub, chunk = ask_for_receipt(rig.facts, rig.contents)
    assert (hub, chunk.version, chunk.crc) == (
        "a",
        rig.facts.installed.version,
        rig.facts.installed.crc,
    )


def test_a_deleted_homes_hub_is_emptied_and_a_late_event_revives_nothing():
    rig = installed()
    rig.tell(HomeDeleted())
    assert (rig.last(), rig.emptied) == (("a", 0), None)
    rig.confirm()
    rig.tell(Place(2, "Asia/Tokyo", 35.7, 139.7))
    rig.tell(Assignment(2, "b"))
    assert (rig.last(), rig.emptied, rig.facts.due_at) == (("a", 0), "a", None)


@given(st.data())
def test_two_hubs_never_hold_routines_at_once_whatever_is_lost_or_late(data):
    rig, held = Rig(LONDON, Assignment(1, "a")), {}

    def deliver(hub, home, receipt):
        if hub not in held or home.version >= held[hub][0].version:
            held[hub] = home, receipt
        receipts.append(Received(hub, held[hub][1]))
        assert sum(bool(home.routines) for home, _ in held.values()) <= 1

    receipts = []
    for revision in range(2, 30):
        move = data.draw(st.sampled_from(["assign", "set", "set", "receipt", "receipt", "wait"]))
        if move == "assign":
            rig.tell(Assignment(revision, data.draw(st.sampled_from("abc"))))
        elif move == "set":
            deliver(*rig.sets[data.draw(st.integers(0, len(rig.sets) - 1)) * -1 - 1])
        elif move == "receipt" and receipts:
            rig.tell(receipts[data.draw(st.integers(0, len(receipts) - 1)) * -1 - 1])
        else:
            rig.wait(2)
    for _ in range(4):
        rig.wait(300)
        deliver(*rig.sets[-1])
        rig.tell(receipts[-1])
    assert (rig.facts.in_sync, rig.restores) == (True, [])
    assert held[rig.facts.assignment.hub_id][0].routines


def test_a_hub_that_has_never_reported_is_assumed_to_have_features_newer_than_its_row():
    rig = Rig(LONDON)
    rig.facts = replace(rig.facts, limits=FULLEST.model_copy(update={"features": ("fades",)}))
    assert Feature.LANGUAGE in rig.tell(Tick()).facts.limits.features
