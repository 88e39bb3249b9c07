"""The hub's journal, and the readings that the platform gets from reports and recounts."""

import gzip
from collections import namedtuple
from unittest.mock import Mock

import pytest

from hearthbeat_hub import route
from hearthbeat_hub.core.clocks.clock import Trust
from hearthbeat_hub.core.hub import Signal
from hearthbeat_hub.journal import volumes, writer
from hearthbeat_hub.journal.entries import Opening, Snapshot, Started, Stopped
from hearthbeat_hub.journal.reader import Reader
from hearthbeat_hub.outward import EventReceived, MessageReceived
from hearthbeat_model import thing_messages as things
from tests.hub.rig import ON, PRESS, Rig, routine, write

DAY_MS = 86_400_000


@pytest.fixture
def rig(tmp_path):
    return Rig(routine(write("porch", ON), when=[PRESS]), journal=tmp_path / "journal")


def address(rig, name):
    return rig.house.devices[name].ieee


def reader(rig):
    rig.tell(Signal.WRITE_JOURNAL)
    return Reader(rig.journal)


def now(rig):
    return rig.epoch + rig.time


def says(rig, name, value, field="sensor.power"):
    rig.tell(route.Reported(address(rig, name), {field: value}))


def kept(rig, name, field):
    """As the platform keeps them: one for each date."""
    own, dated = address(rig, name), []
    for message in rig.heard:
        if isinstance(message, things.Recount):
            dated += message.readings.get(own, ())
        for report in message.reports if isinstance(message, things.States) else ():
            assert report.at is not None or report.readings is not None
            if report.address == own:
                dated += report.readings if report.at is None else [(report.at, report.state)]
    return sorted({(at / 1000, values[field]) for at, values in dated if field in values})


def values(rig, name, field="sensor.power"):
    return [value for _, value in kept(rig, name, field)]


def test_it_holds_all_kinds_in_order_and_gives_the_state_at_any_moment(rig):
    start, plug = now(rig), address(rig, "plug")
    heard = [
        route.Reported(plug, {"sensor.power": 5}),
        MessageReceived("door/bell", "ding\nö"),
        route.Pressed(address(rig, "remote"), "double", 3.5),
        EventReceived("tag_scanned", {"id": [1]}, by_call=True),
        route.Reported(plug, {"sensor.power": 6}, 2, standing=True),
        route.RouteChanged(up=False, reason="zigbee2mqtt_offline"),
    ]
    rig.step(*heard)
    rig.run(2 * 3600)
    says(rig, "plug", 7)
    rig.run(1)

    journal = reader(rig)
    assert [entry.what for entry in journal.entries(start, start + 1)] == heard
    only_plug = journal.entries(start, start + 1, [plug])
    assert [entry.what for entry in only_plug] == [*heard[:2], *heard[3:]]
    then, later = journal.snapshot_at(start + 5000), journal.snapshot_at(now(rig))
    assert (then.states[plug]["sensor.power"], then.routes_down) == (6, {""})
    assert later.changed_at[plug]["sensor.power"] == pytest.approx(now(rig) - 1, abs=0.01)


def test_a_kill_and_a_torn_page_are_holes_and_spoil_nothing_else(rig):
    start = now(rig)
    for value in (1, 2):
        says(rig, "plug", value)
        rig.run(30)
    last = max(rig.journal.iterdir())
    last.write_bytes(last.read_bytes()[:-5])
    rig.restart(after=100)
    back = now(rig)
    says(rig, "plug", 3)
    rig.run(1)

    journal = reader(rig)
    found = [entry.what for entry in journal.entries(start, now(rig), [address(rig, "plug")])]
    powers = [it.state.get("sensor.power") for it in found if isinstance(it, route.Reported)]
    assert [power for power in powers if power] == [1, 3]
    assert [type(it) for it in found if isinstance(it, Started | Stopped)] == [Stopped, Started]
    [hole] = journal.holes(start, now(rig) - 0.1)
    assert hole == pytest.approx((rig.epoch + 30, back), abs=0.01)


def busy_pages(folder):
    """A volume with three long pages, of which only the last has the door."""
    plug = [(n, n, 0, {"sensor.power": n}) for n in range(100)]
    door = [(100, 2500, 0, {"sensor.contact": True})]
    journal = writer.Writer(folder)
    journal.open(Opening(0, 0, Trust.CONFIRMED, False), Snapshot())
    [path], starts = folder.iterdir(), []
    for end, rows in enumerate([{"plug": plug}, {"plug": plug}, {"plug": plug, "door": door}], 1):
        starts.append(path.stat().st_size)
        journal.append(end * 1000, rows)
    return path, starts


def test_a_long_page_is_inflated_only_for_a_thing_in_it_and_is_still_plain_gzip(
    tmp_path, monkeypatch
):
    path, _ = busy_pages(tmp_path)
    assert gzip.decompress(path.read_bytes()).count(b'\n["plug",') == 3
    monkeypatch.setattr(volumes.zlib, "decompress", inflate := Mock(wraps=volumes.zlib.decompress))

    [entry] = Reader(tmp_path).entries(0, 9, ["door"])
    assert entry == (2.5, route.Reported("door", {"sensor.contact": True}))
    assert inflate.call_count == 1
    assert len(list(Reader(tmp_path).entries(0, 9))) == 301


def test_long_pages_that_were_written_without_an_index_read_the_same(tmp_path, monkeypatch):
    indexed, _ = busy_pages(tmp_path / "indexed")
    monkeypatch.setattr(volumes, "INDEXED_FROM_BYTES", 2**30)
    plain, _ = busy_pages(tmp_path / "plain")
    assert plain.stat().st_size < indexed.stat().st_size
    for addresses in (None, ["door"], ["plug"], ["lamp"]):
        found = [list(Reader(it.parent).entries(0, 9, addresses)) for it in (indexed, plain)]
        assert found[0] == found[1]


def test_damage_to_a_long_page_means_the_same_to_a_reader_who_has_no_use_for_it(tmp_path):
    path, [_, second, third] = busy_pages(tmp_path)
    sound, outcomes = path.read_bytes(), set()
    for place in (*range(second, second + 40), *range(second + 40, third, 37)):
        path.write_bytes(sound[:place] + bytes([sound[place] ^ 0x55]) + sound[place + 1 :])
        journal = Reader(tmp_path)
        whole, door = (len(list(journal.entries(0, 9, it))) for it in (None, ["door"]))
        outcomes.add((whole, door, journal.holes(0, 9)[0].start))
    # Damage to the index alone loses nothing.
    assert outcomes == {(301, 1, 3), (100, 0, 1)}


def test_what_was_heard_by_a_wrong_clock_gets_its_true_date(rig):
    rig.connect(False)
    rig.clock_error = -400 * 86_400
    rig.restart(after=3600, reboot=True)
    rig.run(60)
    says(rig, "plug", 42)
    truly = now(rig)
    rig.run(4000)
    rig.connect(True)
    rig.run(5)

    assert kept(rig, "plug", "sensor.power") == [(pytest.approx(truly, abs=0.1), 42)]
    assert reader(rig).misdated(0, now(rig)) == []


def test_it_keeps_two_weeks_and_no_more_than_its_size(tmp_path):
    def days_kept(most_bytes):
        journal = writer.Writer(folder := tmp_path / str(most_bytes), most_bytes)
        for day in range(20):
            assert journal.open(
                Opening(day * DAY_MS, day * DAY_MS, Trust.ASSUMED, False), Snapshot()
            )
            assert journal.append(1, {"a": [(1, 1, 0, {"sensor.power": day})]})
        assert sum(path.stat().st_size for path in folder.iterdir()) <= most_bytes
        return [it.opening.wall_ms // DAY_MS for it in volumes.volumes_in(folder)]

    assert days_kept(10**6) == list(range(5, 20))
    assert days_kept(300) == [17, 18, 19]


def test_on_a_nearly_full_disk_it_gives_way_and_the_hub_goes_on(rig, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(writer.shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(2**20))
        says(rig, "plug", 1)
        rig.run(60)
        rig.press()
        assert rig.sent("porch")
    rig.run(60)
    full_until = now(rig)
    says(rig, "plug", 2)
    rig.run(1)

    assert [hole.end < full_until for hole in reader(rig).holes(rig.epoch, full_until)] == [True]
    assert rig.heard[-1].reports[0].state == {"sensor.power": 2}


def test_reports_carry_every_reading_and_press_even_when_they_merge(rig):
    recounts, plug = len(rig.of(things.Recount)), address(rig, "plug")
    rig.step(*(route.Reported(plug, {"sensor.power": power}) for power in (1, 2, 2, 3)))
    rig.press()
    rig.run(60)
    assert values(rig, "plug") == [1, 2, 2, 3]
    assert values(rig, "remote", "button.action") == ["single"]
    assert len(rig.of(things.Recount)) == recounts

    rig.step(*(route.Reported(plug, {"sensor.power": power}) for power in range(4, 100)))
    rig.run(60)
    assert values(rig, "plug") == [1, 2, 2, *range(3, 100)]


def test_an_outage_is_filled_in_once_and_after_the_live_reports_despite_restarts(rig):
    rig.connect(False)
    left = now(rig)
    for second in range(900):
        says(rig, "plug", second)
        if second in (100, 110):
            says(rig, "leak", second == 100, "sensor.leak")
        rig.run(1)
    rig.tell(Signal.STOPPING)
    rig.restart(after=50)
    before = len(rig.heard)
    rig.connect(True)
    rig.run(1.6)
    kinds = [
        type(it) for it in rig.heard[before:] if isinstance(it, things.States | things.Recount)
    ]
    assert kinds == sorted(kinds, key=lambda kind: kind is things.Recount)
    assert kinds.count(things.Recount) == 2
    rig.restart()
    rig.run(10)

    assert values(rig, "plug") == list(range(900))
    leak = [(round(at - left), wet) for at, wet in kept(rig, "leak", "sensor.leak")]
    assert leak == [(100, True), (110, False)]
    told = [it for message in rig.of(things.Recount) for it in message.stretches]
    listened = [
        at for at in range(1, 950, 7) if any(s.since <= (left + at) * 1000 <= s.until for s in told)
    ]
    assert listened == list(range(1, 900, 7))


def test_a_restored_platform_is_told_again_what_it_asks_for_and_an_old_one_nothing(rig):
    for value in range(4):
        rig.run(600)
        says(rig, "plug", value)
    first, since = kept(rig, "plug", "sensor.power"), rig.date(-700)

    def recounted(**answer):
        rig.heard.clear()
        rig.acknowledging = False
        rig.restart(after=1)
        rig.run(4)
        rig.acknowledging = True
        rig.tell(things.InventoryStored(id=rig.of(things.Inventory)[-1].id, **answer))
        rig.run(1.9)
        return rig.of(things.Recount)

    rig.tell(Signal.STOPPING)
    assert recounted() == []
    recounted(keeps_readings=True, recount_since=since)
    rig.run(5)
    assert kept(rig, "plug", "sensor.power") == first[2:]
    assert rig.of(things.Recount)[0].asked_since == since
