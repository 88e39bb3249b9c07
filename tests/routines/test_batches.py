"""A batch of hubs' messages against the same messages one at a time, on both databases."""

import asyncio
import random
from collections import Counter, defaultdict
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from sqlalchemy import select

from hearthbeat.gateway.v1.events_pb2 import PropertyChanged, PropertyDeleted
from hearthbeat.ingest.v1.ingest_pb2 import DeviceDeleted, DeviceReleased, HubAssigned
from hearthbeat.liveness.v1.liveness_pb2 import GetHomeResponse
from hearthbeat_chassis import schema, times
from hearthbeat_chassis.database import Database
from hearthbeat_chassis.prepared import Prepared
from hearthbeat_model import run_messages as wire
from hearthbeat_model.chunks import Limits
from hearthbeat_model.run import Run, Start
from hearthbeat_routines import events, receipt_poll, sweeps, tables
from hearthbeat_routines.core import admission
from hearthbeat_routines.editor import Editor
from hearthbeat_routines.intake import Intake, is_urgent
from hearthbeat_routines.store import poll_progress, run_ledger, runs
from hearthbeat_routines.store.locked_home import lock_home
from hearthbeat_streams import event_outbox, screens
from hearthbeat_streams.hub_batch import FromHub
from tests.routines.house import define, write

ARM = {"kind": "security", "thingId": "alarm", "mode": "away"}
OWN_TABLES = (tables.homes, tables.hubs, tables.routines, tables.runs, tables.effects)
LAMP = {"capabilities": ["light"], "fields": ["light.on"], "address": "a"}
ALARM = {"capabilities": ["security"], "connector_id": "app"}
HOUSE = GetHomeResponse(
    revision=1,
    endpoints=[
        {"id": "lamp", "name": "Lamp", "enabled": True, **LAMP},
        {"id": "alarm", "name": "Alarm", "enabled": True, **ALARM},
    ],
)


class World:
    """The service's code on a real database and a stopped clock. It records all that is sent."""

    def __init__(self, database, monkeypatch):
        self.database, self.bus = database, self
        self.now = datetime(2027, 1, 1, tzinfo=UTC)
        self.left = defaultdict(list)
        self.chunks, self.offers = {}, defaultdict(list)
        monkeypatch.setattr(times, "now", lambda: self.now)
        monkeypatch.setattr(event_outbox, "announce", self.announce)
        monkeypatch.setattr(screens, "show", self.show)
        self.store = Intake(self, self).store
        self.handlers = events.handlers(self, self, SimpleNamespace(note=None))

    async def send(self, hub_id, _channel, message):
        self.left[hub_id].append(message)
        if isinstance(message, wire.Chunk):
            self.chunks[hub_id] = message
        if isinstance(message, wire.Offer):
            self.offers[hub_id].append(message)

    async def announce(self, _connection, *announced):
        for event in announced:
            self.left["events", event.property_id].append(event)

    async def show(self, _connection, home_id, *updates):
        self.left["screens", home_id] += [each() for each in updates if callable(each)]

    def start(self, effect):
        self.left["effects", effect.home_id].append(effect)

    finished = None

    async def GetHome(self, _request):
        return HOUSE

    async def hear(self, event):
        await self.handlers[type(event)](event)

    def receipt(self, hub, **fields):
        held = self.chunks[hub].model_dump(include={"version", "crc", "size"})
        return wire.Receipt(**held | {"executable": [f"{hub[0]}_lamp", f"{hub[0]}_arm"]} | fields)

    async def move_in(self, home):
        await self.hear(PropertyChanged(property_id=home, revision=1, time_zone="UTC"))
        await self.hear(HubAssigned(property_id=home, device_id=f"{home}1", revision=1))
        for routine in (
            define(write("lamp"), id=f"{home}_lamp", notifyIfUnconfirmed=True),
            define(ARM, id=f"{home}_arm", securityConsent=True),
        ):
            await Editor(self, self)._save(home, replace(routine, by_owner=True))
        for _ in range(2):
            await self.store([FromHub(f"{home}1", self.now, self.receipt(f"{home}1"))])

    async def start_by_hand(self, home, run_id):
        async with lock_home(self, home) as locked:
            if not locked.installation.obstacle(f"{home}_lamp"):
                request = admission.Requested(run_id, f"{home}_lamp", Start())
                await run_ledger.advance(locked, request, runs.StartColumns(start="{}"))

    async def contents(self):
        async with self.database.read() as connection:
            return {
                table.name: sorted(map(tuple, await connection.execute(select(table))))
                for table in OWN_TABLES
            }


def report(run_id, routine_id, status, sequence=1, reason=None, cause="time"):
    action = {"thing_id": "lamp", "result": "failed" if reason else "confirmed", "reason": reason}
    steps = [{"index": 0, "kind": "thing", "actions": [action]}]
    named = {"id": run_id, "routine_id": routine_id, "routine_version": 1, "cause": cause}
    return wire.RunReport(sequence=sequence, run=Run(**named, status=status, steps=steps))


def any_message(world, chance, hub, turn):
    """Few ids, shared by all homes, so that repeats, late copies and clashes are common."""
    offer = chance.choice(world.offers[hub][-2:] or [None])
    run_id = offer.run_id if offer and chance.random() < 0.3 else f"r{turn}_{chance.randrange(4)}"
    routine_id = chance.choice([f"{hub[0]}_lamp"] * 5 + ["a_arm", "unknown"])
    match chance.choice(["report"] * 5 + ["answer", "answer", "free", "receipt", "notice", "fx"]):
        case "answer" if offer:
            decision = chance.choice(list(wire.Decision))
            return wire.OfferAnswer(run_id=offer.run_id, attempt=offer.attempt, decision=decision)
        case "free":
            return wire.Free()
        case "receipt" if hub in world.chunks:
            odd = [{"version": 0}, {"version": 40 * turn}, {"limits": Limits(set_bytes=9000)}]
            owed = chance.choice([None, (), (run_id,)])
            return world.receipt(hub, runs=owed, **chance.choice(odd + [{}] * 6))
        case "notice":
            return wire.Notice(id=run_id, routine_id=routine_id, text="Wet", cause="state")
        case "fx":
            return wire.EffectRequest(
                id=run_id,
                run_id=run_id,
                routine_id=f"{hub[0]}_arm",
                thing_id="alarm",
                operation={"kind": "security", "mode": chance.choice(["away", "away", "off"])},
                expires_at=world.now + timedelta(seconds=chance.choice([-1, 60, 60])),
            )
    status = chance.choice(["running", "running", "succeeded", "failed", "unconfirmed"])
    reason = "no_answer" if status == "unconfirmed" else None
    return report(run_id, routine_id, status, chance.randrange(4), reason)


async def live(world, seed, deliver):
    """Three homes: one changes its hub, one's hub is deleted, and one is itself deleted."""
    chance, states = random.Random(seed), []
    mishaps = {
        3: HubAssigned(property_id="a", device_id="a2", revision=2),
        5: DeviceDeleted(property_id="b", device_id="b1"),
        6: PropertyDeleted(property_id="c"),
    }
    for home in "abc":
        await world.move_in(home)
    for turn in range(8):
        for n, home in enumerate(chance.choices("abc", k=4)):
            await world.start_by_hand(home, f"hand{turn}_{n}")
        if turn in mishaps:
            await world.hear(mishaps[turn])
        hubs = chance.choices(["a1", "b1", "c1"] * 3 + ["a2", "stranger"], k=40)
        await deliver([FromHub(h, world.now, any_message(world, chance, h, turn)) for h in hubs])
        states.append(await world.contents())
        world.now += timedelta(seconds=chance.choice([1, 4, 12]))
        await sweeps.sweep(world)
    return states, world.left


@pytest.fixture
async def database(database_url):
    database = Database(database_url)
    await schema.migrate(database, "routines")
    yield database
    await database.close()


@pytest.mark.parametrize(("database_kind", "seed"), [("sqlite", 1), ("postgresql", 3)])
async def test_a_batch_stores_and_sends_what_its_messages_would_one_at_a_time(
    database, monkeypatch, seed
):
    together = World(database, monkeypatch)
    states, left = await live(together, seed, together.store)
    async with database.write() as connection:
        for table in OWN_TABLES:
            await connection.execute(table.delete())

    async def singly(batch):
        for each in batch:
            await apart.store([each])

    apart = World(database, monkeypatch)
    expected_states, expected_left = await live(apart, seed, singly)
    for state, expected in zip(states, expected_states, strict=True):
        for table in state:
            assert state[table] == expected[table]
    for receiver in left.keys() | expected_left.keys():
        assert left[receiver] == expected_left[receiver]
    kinds = {type(each).__name__ for sent in left.values() for each in sent}
    assert kinds >= {"Offer", "Cancel", "Effect", "EffectAnswer", "NoticeStored", "RunChanged"}
    assert kinds >= {"NotificationRaised", "WritesUnanswered", "Chunk", "ReceiptStored"}


@pytest.mark.parametrize("database_kind", ["sqlite"])
@pytest.mark.parametrize("buyer", ["a", "b"])
@pytest.mark.parametrize("release_is_late", [False, True])
async def test_a_released_hub_serves_the_home_that_claims_it_next(
    database, monkeypatch, buyer, release_is_late
):
    world = World(database, monkeypatch)
    await world.move_in("a")
    await world.hear(PropertyChanged(property_id="b", revision=1, time_zone="UTC"))
    release = [
        DeviceReleased(property_id="a", device_id="a1", hub_revision=1),
        HubAssigned(property_id="a", revision=2),
    ]
    claim = [HubAssigned(property_id=buyer, device_id="a1", revision=3)]
    repeat = HubAssigned(property_id="a", device_id="a1", revision=1)
    for event in [*(claim + release if release_is_late else release + claim), repeat]:
        await world.hear(event)
    await world.store([FromHub("a1", world.now, wire.Receipt(version=0, crc=0, size=0))])
    world.now += timedelta(seconds=5)
    await sweeps.sweep(world)
    await world.store([FromHub("a1", world.now, world.receipt("a1"))])
    for home in "ab":
        async with lock_home(world, home) as locked:
            served = (locked.installation.holder, locked.installation.in_sync)
        assert served == (("a1", True) if home == buyer else (None, False))


@pytest.mark.parametrize("database_kind", ["sqlite"])
async def test_the_statements_of_a_batch_do_not_grow_with_its_messages_or_homes(
    database, monkeypatch
):
    world, calls = World(database, monkeypatch), Counter()
    for home in "abcde":
        await world.move_in(home)

    def count(owner, name):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, **k: calls.update([name]) or real(*a, **k))

    count(Database, "write")
    count(Prepared, "rows")
    count(Prepared, "run_many")
    costs = []
    for homes, each in (("a", 1), ("abcde", 40)):
        batch = [
            FromHub(f"{home}1", world.now, message)
            for home in homes
            for n in range(each)
            for message in (
                report(f"{home}{n}", f"{home}_lamp", "succeeded", each),
                wire.Notice(id=f"n{n}", routine_id=f"{home}_lamp", text="Wet", cause="state"),
                world.receipt(f"{home}1"),
            )
        ]
        calls.clear()
        await world.store(batch)
        costs.append(calls.copy())
    assert costs[0] == costs[1]
    assert (costs[1]["write"], len((await world.contents())["runs"])) == (1, 200)


def test_only_the_reports_that_nobody_waits_for_may_wait_for_a_batch():
    waited_for = [
        report("a", "r", "running", cause="manual"),
        report("a", "r", "failed"),
        report("a", "r", "cancelled"),
        wire.OfferAnswer(run_id="a", attempt=1, decision="busy"),
        wire.Notice(id="n", routine_id="r", text="Leak", cause="state"),
        wire.Receipt(version=1, crc=1, size=1),
        wire.Free(),
    ]
    assert all(map(is_urgent, waited_for))
    assert not any(is_urgent(report("a", "r", status)) for status in ("running", "succeeded"))


@pytest.mark.parametrize("database_kind", ["postgresql"])
async def test_three_replicas_lose_no_result_and_tell_of_each_once(database, monkeypatch):
    world = World(database, monkeypatch)
    for home in "abc":
        await world.move_in(home)
    everything = [
        FromHub(f"{home}1", world.now, report(f"{home}{n}", f"{home}_lamp", status, sequence))
        for home in "abc"
        for n in range(10)
        for sequence, status in enumerate(["running", "failed"])
    ]

    async def replica(seed):
        mine = random.Random(seed).sample(everything, len(everything))
        for start in range(0, len(mine), 10):
            await world.store(mine[start : start + 10])

    await asyncio.gather(*map(replica, range(3)))
    stored = (await world.contents())["runs"]
    assert [runs.ENTRY.validate_json(row[-1]).run.status for row in stored] == ["failed"] * 30
    for home in "abc":
        kinds = sorted(type(event).__name__ for event in world.left["events", home])
        assert kinds == ["NotificationRaised"] * 10 + ["RunFinished"] * 10


@pytest.mark.parametrize("database_kind", ["postgresql"])
async def test_replicas_divide_a_sweep_and_a_roll_call(database, monkeypatch):
    monkeypatch.setattr(sweeps, "HOMES_AT_ONCE", 2)
    monkeypatch.setattr(receipt_poll, "HOMES_AT_ONCE", 2)
    monkeypatch.setattr(receipt_poll, "PAUSE", timedelta(0))
    world = World(database, monkeypatch)
    for home in "abcde":
        await world.move_in(home)
        await world.start_by_hand(home, home)
    world.left.clear()
    world.now += admission.REPEAT_PAUSE
    async with lock_home(world, "a"):
        await asyncio.gather(sweeps.sweep(world), sweeps.sweep(world))
    assert [len(world.left[f"{home}1"]) for home in "abcde"] == [0, 1, 1, 1, 1]

    world.left.clear()
    all_started, find_goal = asyncio.Barrier(3), poll_progress.one_lap_on

    async def start_together(connection):
        goal = await find_goal(connection)
        await all_started.wait()
        return goal

    async with database.write() as connection:
        await find_goal(connection)
    monkeypatch.setattr(poll_progress, "one_lap_on", start_together)
    await asyncio.gather(*(receipt_poll.of_all_homes(world) for _ in range(3)))
    assert [len(world.left[f"{home}1"]) for home in "abcde"] == [1] * 5
