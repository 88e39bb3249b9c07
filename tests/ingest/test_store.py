"""Batches go in with made-up stamps, and statuses come out, on both databases."""

import asyncio
import json
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest
from sqlalchemy import select

from hearthbeat_chassis import schema
from hearthbeat_chassis.database import Database
from hearthbeat_chassis.errors import Problem
from hearthbeat_chassis.puller import Delivery
from hearthbeat_ingest import attention, retention
from hearthbeat_ingest.broker import roll_call
from hearthbeat_ingest.broker.nodes import Census, NoAnswer, OpenSession, RollCall
from hearthbeat_ingest.broker.streams import SESSIONS, layout
from hearthbeat_ingest.core import access
from hearthbeat_ingest.core.kinds import DeviceKind
from hearthbeat_ingest.store import (
    due_work,
    gap_records,
    judged_devices,
    network_cuts,
    registration,
    registry,
    stream_batches,
)
from hearthbeat_ingest.store.stream_batches import StreamBatch
from hearthbeat_ingest.sweep import sweep
from hearthbeat_ingest.tables import devices, status_changes
from hearthbeat_model.topics import topic_prefix
from tests.ingest.rig import word
from tests.support.waiting import eventually

T0 = 1_700_000_000
STREAMS = layout(1)


class World:
    """A broker whose clock the test moves."""

    def __init__(self, database):
        self.database, self.now, self.present, self.answering = database, T0, set(), True
        self._waiting = {stream: [] for stream in STREAMS}
        self._sequence = count(1)
        self.nodes = ["node"]

    async def add(self, kind="generic", relay_id=None, number=1, home="prop_a", grace=None):
        async with self.database.write() as connection:
            for _ in range(number):
                device = await registry.add(
                    connection, home, "A", DeviceKind(kind), grace, "pw", T0
                )
                self.say(device, "availability", b"online")
                self.session(device)
            row = (await judged_devices.one(connection, device, T0)).row
            await registry.set_relay(connection, row, relay_id, T0)
        return device

    def say(self, device, topic="telemetry", payload=b"{}"):
        self._store(STREAMS[0], f"{topic_prefix(device).replace('/', '.')}.{topic}", payload)

    def session(self, device, started=None, **more):
        (self.present.discard if more else self.present.add)(device)
        start = datetime.fromtimestamp(started or self.now, UTC).isoformat()
        event = {"client": {"client_id": device, "start": start}, **more}
        self._store(SESSIONS, "$SYS.ACCOUNT.HEARTHBEAT.CONNECT", json.dumps(event).encode())

    def close(self, device, started=T0):
        self.session(device, started, reason="Client Closed")

    def time_out(self, device):
        self.say(device, "availability", b"offline")
        self.session(device, T0, reason="Read Error")

    async def roll_call(self, device_ids=()):
        if not self.answering:
            raise NoAnswer
        return RollCall(self.now, [OpenSession(each, "node", 1, "") for each in self.present])

    async def census(self):
        return Census(self.now, frozenset(self.nodes), 0)

    async def roll_call_of(self, node):
        return await self.roll_call()

    async def run(self, seconds, stalled=None):
        for _ in range(seconds + 1):
            for stream in STREAMS:
                self._store(stream, stream.tick_subject, b"")
            self.now += 1
        self.now -= 1
        self.last = [StreamBatch(s, self._waiting[s], 0) for s in STREAMS if s != stalled]
        self._waiting |= {batch.stream: [] for batch in self.last}
        await self.commit(self.last)
        await network_cuts.prolong(self.database)
        await roll_call.ask_about_goodbyes(self.database, self)
        await sweep(self.database, lambda *sent: asyncio.sleep(0))

    async def commit(self, offered):
        async with self.database.write() as connection:
            await stream_batches.commit(connection, offered)

    async def reason(self, device):
        async with self.database.read() as connection:
            return (await judged_devices.one(connection, device, self.now)).verdict.reason

    async def history(self, device):
        own = select(status_changes).where(status_changes.c.subject_id == device)
        async with self.database.read() as connection:
            rows = await connection.execute(own.order_by(status_changes.c.at))
        return [(round(row.at.timestamp() - T0), word(row.status)) for row in rows]

    async def gaps(self):
        async with self.database.read() as connection:
            return [(a - T0, b - T0) for a, b in await gap_records.gaps_since(connection, 0)]

    def _store(self, stream, subject, payload):
        self._waiting[stream].append(Delivery(subject, payload, next(self._sequence), self.now))


@pytest.fixture
async def world(database_url, monkeypatch):
    database = Database(database_url)
    await schema.migrate(database, "ingest")
    async with database.write() as connection:
        await gap_records.adopt(connection, [stream.name for stream in STREAMS])
        await due_work.add_chores(connection)
    made = World(database)
    clock = type("Clock", (), {"time": staticmethod(lambda: made.now)})
    for module in (roll_call, retention):
        monkeypatch.setattr(module, "time", clock)
    yield made
    await database.close()


async def test_the_slowest_stream_sets_how_far_the_platform_has_heard(world):
    device = await world.add()
    world.say("dev_unregistered")
    await world.run(10)
    await world.run(300, stalled=STREAMS[-1])
    assert await world.reason(device) == "platform_not_listening"
    await world.run(1)
    assert await world.reason(device) == "silent"
    assert await world.history(device) == [(0, "online"), (270, "offline")]
    assert await world.gaps() == []


async def test_a_batch_offered_again_changes_nothing(world):
    device = await world.add()
    await world.run(20)
    first = world.last
    await world.run(300)
    await world.commit(first)
    assert (await world.reason(device), await world.gaps()) == ("silent", [])


async def test_an_outage_is_one_gap_and_only_delays_a_dead_device(world):
    device = await world.add()
    await world.run(10)
    world.now += 990
    await world.run(259)
    assert await world.gaps() == [(10, 1000)]
    assert await world.reason(device) == "platform_not_listening"
    await world.run(1)
    assert await world.history(device) == [
        (0, "online"),
        (1259, "not_heard_from"),
        (1260, "offline"),
    ]


@pytest.mark.parametrize(("dropped", "reason"), [(100, "disconnected"), (101, "heard_recently")])
async def test_a_mass_disconnect_is_the_platforms_fault(world, dropped, reason):
    await world.add(number=120)
    await world.run(5)
    victims = sorted(world.present)[:dropped]
    for half in (victims[:50], victims[50:]):
        for device in half:
            world.close(device)
        await world.run(3)
    await world.run(10)
    assert {await world.reason(device) for device in (victims[0], victims[-1])} == {reason}


async def spread_over(world, homes, number=15):
    made = [await world.add(home=f"prop_{index % homes}") for index in range(number)]
    await world.run(30)
    return made


async def time_out_in_turn(world, victims, over_seconds=75):
    for device in victims:
        world.time_out(device)
        await world.run(over_seconds // len(victims))


async def ever_offline(world, among):
    return [each for each in among if "offline" in dict(await world.history(each)).values()]


@pytest.mark.parametrize("seconds", [130, 600])
async def test_a_cut_in_the_platforms_own_network_shows_nobody_offline(world, seconds):
    *returning, dead = everyone = await spread_over(world, homes=4)
    await time_out_in_turn(world, everyone)
    while world.now < T0 + seconds:
        await world.run(30)
        await roll_call.call_everyone(world.database, world)
    assert not await ever_offline(world, everyone)
    assert len(await world.gaps()) == 1

    for device in returning:
        world.session(device)
    for _ in range(3):
        for device in returning:
            world.say(device)
        await world.run(90)
        await roll_call.call_everyone(world.database, world)
    assert await ever_offline(world, everyone) == [dead]


async def beating(world, grace):
    """Eight devices in four homes, whose last beats are spread over a third of their grace."""
    everyone = [await world.add(home=f"prop_{index % 4}", grace=grace) for index in range(8)]
    for pair in zip(everyone[::2], everyone[1::2], strict=True):
        await world.run(grace // 12)
        for device in pair:
            world.say(device)
    return everyone


@pytest.mark.parametrize("grace", [12, 60])
async def test_a_short_grace_outlasts_a_cut_in_the_platforms_network(world, grace):
    *returning, dead = everyone = await beating(world, grace)
    for _ in range(10):
        await world.run(6)
    await time_out_in_turn(world, everyone, over_seconds=24)
    for _ in range(3):
        await world.run(20)
    assert not await ever_offline(world, everyone)
    assert await world.reason(dead) == "platform_not_listening"

    for _ in range(4):
        for device in returning:
            world.say(device)
        await world.run(grace // 3)
    assert await ever_offline(world, everyone) == [dead]


async def test_a_short_grace_ends_on_time_where_only_two_homes_go_missing(world):
    await spread_over(world, homes=4, number=4)
    dead = [await world.add(home=home, grace=10) for home in ("prop_0", "prop_1")]
    await world.run(10)
    assert await ever_offline(world, dead) == dead


@pytest.mark.parametrize(("spared_speaks", "told_at"), [(True, 320), (False, 1200)])
async def test_a_power_cut_in_nearly_every_home_is_told_in_the_end(world, spared_speaks, told_at):
    spared, *dead = await spread_over(world, homes=4, number=10)
    await time_out_in_turn(world, dead, over_seconds=18)
    while world.now < T0 + told_at:
        if spared_speaks:
            world.say(spared)
        await world.run(80)
    assert await ever_offline(world, dead) == dead


@pytest.mark.parametrize(("homes", "lost"), [(2, 15), (4, 13), (4, 1)])
async def test_a_smaller_outage_is_told_even_if_nobody_else_speaks(world, homes, lost):
    everyone = await spread_over(world, homes)
    await time_out_in_turn(world, everyone[:lost], over_seconds=30)
    await world.run(95)
    assert await ever_offline(world, everyone) == everyone[:lost]
    assert await world.gaps() == []


async def test_a_goodbye_is_not_held_when_it_is_orderly_or_others_are_heard(world):
    closing, unplugged, *others = await spread_over(world, homes=4)
    world.close(closing)
    await world.run(10)
    assert await world.reason(closing) == "disconnected"
    world.time_out(unplugged)
    await world.run(1)
    for device in others[:2]:
        world.say(device)
    await world.run(9)
    assert await world.reason(unplugged) == "disconnected"


async def test_devices_that_leave_one_after_another_are_no_blackout(world):
    everyone = await spread_over(world, homes=3, number=3)
    for device in everyone:
        world.close(device)
        await world.run(20)
    assert (await ever_offline(world, everyone), await world.gaps()) == (everyone, [])


async def troubles(world):
    async with world.database.read() as connection:
        found = await judged_devices.not_plainly_well(connection, "prop_a", world.now)
    return [
        trouble.reason
        for _, trouble in attention.of_home(found, world.now)
        if trouble.reason != "hub_not_assigned"
    ]


@pytest.mark.parametrize(
    ("kind", "apart", "expected"),
    [
        ("hub", 2, ["credentials_shared"]),
        ("hub", 6, []),
        ("node", 30, ["credentials_shared"]),
        ("node", 45, []),
        ("battery", 2, []),
    ],
)
async def test_only_takeovers_in_quick_succession_mean_shared_credentials(
    world, kind, apart, expected
):
    device = await world.add(kind)
    for _ in range(6):
        world.session(device, world.now - apart, reason="Duplicate Client ID")
        world.say(device)
        await world.run(1)
        last = await troubles(world)
        await world.run(apart - 1)
    assert last == expected
    await world.run(60)
    assert await troubles(world) == []


async def test_a_newer_broker_reports_an_oversized_message_by_closing_the_session(world):
    device = await world.add()
    world.session(device, reason="Maximum Message Payload Exceeded")
    await world.run(1)
    assert await troubles(world) == ["message_too_large"]


async def test_a_repeat_after_a_restart_gets_a_password_that_works(world):
    wanted = registration.NewDevice("prop_a", "A", DeviceKind.HUB, None, None, False, "ada:1")
    async with world.database.write() as connection:
        first, _ = await registration.create(connection, wanted, "old secret", T0)
        again, password = await registration.create(connection, wanted, "new secret", T0)
        stored = await connection.scalar(select(devices.c.password_hash))
    assert (again, stored) == (first, access.hashed(password))


async def test_a_key_fetches_the_password_for_a_day_and_what_is_stored_does_not(world):
    wanted = registration.NewDevice("prop_a", "A", DeviceKind.HUB, None, None, False, "ada:1")
    async with world.database.write() as connection:
        device, password = await registration.create(connection, wanted, "secret", T0)
        row = (await connection.execute(select(devices))).one()
        guesses = {access.repeatable_password("secret", f"{device}{value}") for value in row}
        assert password not in {*guesses, *row}
        with pytest.raises(Problem, match="over a day old"):
            await registration.create(connection, wanted, "secret", T0 + 86401)


async def test_roll_calls_keep_a_mute_node_online_and_a_failed_one_is_a_gap(world):
    node, generic = await world.add("node"), await world.add()
    await world.run(200)
    await roll_call.call_everyone(world.database, world)
    await world.run(200)
    assert (await world.reason(node), await world.reason(generic)) == ("session_open", "silent")

    world.answering = False
    for _ in range(3):
        await roll_call.call_everyone(world.database, world)
        await world.run(4)
    await world.run(60)
    assert await world.gaps() == [(400, 413)]
    assert await world.reason(node) == "platform_not_listening"


async def test_replicas_divide_a_roll_call_by_node_and_none_is_asked_twice(world):
    asked, all_under_way = [], asyncio.Barrier(3)

    async def roll_call_of(node):
        asked.append(node)
        await all_under_way.wait()
        return await world.roll_call()

    world.nodes, world.roll_call_of = ["a", "b", "c"], roll_call_of
    async with asyncio.timeout(30), asyncio.TaskGroup() as replicas:
        replicas.create_task(roll_call.call_everyone(world.database, world))
        await eventually(lambda: asked)
        for _ in range(3):
            replicas.create_task(roll_call.call_everyone(world.database, world))
    assert sorted(asked) == world.nodes


async def test_a_relayed_hubs_silence_counts_only_while_its_relay_is_there(world):
    relay = await world.add("relay")
    hub = await world.add("hub", relay)
    await world.run(100)
    world.close(relay)
    await world.run(400)
    assert (await world.reason(relay), await world.reason(hub)) == ("disconnected", "relay_down")
    world.session(relay)
    world.say(relay)
    await world.run(169)
    assert await world.reason(hub) == "relay_down"
    await world.run(1)
    assert (await world.history(hub))[-1] == (670, "offline")


@pytest.mark.parametrize("jump", [86400, -100])
async def test_a_clock_that_jumps_and_returns_revives_nobody_and_kills_nobody(world, jump):
    dead, living, dying = [await world.add() for _ in range(3)]
    await world.run(200)
    for step, talking in ((0, [living, dying]), (jump, [living, dying]), (-jump, [living])):
        world.now += step
        await world.run(0)
        for _ in range(3):
            for device in talking:
                world.say(device)
            await world.run(90)
            assert await world.reason(dead) == "silent"
            assert await world.reason(living) == "heard_recently"
    assert await world.reason(dying) == "silent"
    assert (await world.history(dying))[-1][1] == "offline"
    assert "offline" not in [status for _, status in await world.history(living)]


async def test_old_history_is_forgotten_except_the_status_that_still_held(world):
    device = await world.add()
    await world.run(1)
    await world.run(300)
    world.now += 2 * 86400
    await retention.forget_the_past(world.database, timedelta(days=1))
    assert await world.history(device) == [(270, "offline")]
