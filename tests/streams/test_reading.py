"""Reading hubs' messages and events from a real broker."""

import asyncio
import time
from collections import Counter
from contextlib import asynccontextmanager
from datetime import timedelta

import pytest
from nats.js.api import ConsumerConfig

from hearthbeat.gateway.v1.events_pb2 import PropertyDeleted
from hearthbeat.ingest.v1.ingest_pb2 import HubHeldBack
from hearthbeat_chassis import periodic
from hearthbeat_chassis.errors import UNAVAILABLE
from hearthbeat_chassis.periodic import until_available
from hearthbeat_model.clock_messages import Echo
from hearthbeat_model.thing_messages import THINGS_UP, States
from hearthbeat_model.topics import Channel
from hearthbeat_streams import consumers, hub_queue, quiet_hubs, set_aside, shared_consumer
from hearthbeat_streams.consumers import consume_events
from hearthbeat_streams.hub_batch import BatchPolicy
from hearthbeat_streams.hub_reader import consume_hubs
from hearthbeat_streams.platform_bus import PlatformBus, event_subject
from tests.ingest.rig import Broker
from tests.support.waiting import eventually

KEEP_ALL = BatchPolicy()


@pytest.fixture
def connected(tmp_path):
    @asynccontextmanager
    async def connect():
        async with PlatformBus.connect("test", broker.settings("sqlite:///unused")) as connection:
            await until_available(connection.ensure_shared_streams)
            yield connection

    with Broker(tmp_path) as broker:
        yield connect


@asynccontextmanager
async def running(*readers):
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(reader) for reader in readers]
        yield
        for task in tasks:
            task.cancel()


def reader(connection, store, policy=KEEP_ALL):
    return consume_hubs(connection, "t", Channel.THINGS, THINGS_UP, store, policy)


async def send(connection, hub, ids):
    """Publish the messages, and return once the stream has them all."""
    *others, last = [States(id=str(id)).encode() for id in ids]
    for payload in others:
        await connection.client.publish(f"things.{hub}", payload)
    await connection.store(f"things.{hub}", last, {})


async def announce(connection, *homes):
    for home in homes:
        event = PropertyDeleted(property_id=home).SerializeToString()
        await connection.store(event_subject(PropertyDeleted), event, {})


async def drained(connection, *streams):
    async def is_drained():
        found = [c for s in streams for c in await connection.jetstream.consumers_info(s)]
        return found and not any(c.num_pending or c.num_ack_pending for c in found)

    await eventually(is_drained)


def ids(batch):
    return [message.id for each in batch for message in (*each.merged, each.message)]


async def test_a_flood_is_all_stored_behind_its_neighbour_and_its_hub_is_named(
    connected, monkeypatch
):
    async def store(batch):
        stored.extend(ids(batch))

    async def name(event):
        named.add(event.device_id)

    monkeypatch.setattr(hub_queue, "NAMED_AFTER", 0)
    monkeypatch.setattr(hub_queue, "RATE", 1)
    stored, named = [], set()
    async with connected() as connection:
        await send(connection, "noisy", range(900))
        await send(connection, "quiet", ["leak"])
        naming = consume_events(connection, "ingest", {HubHeldBack: name})
        async with running(reader(connection, store), naming):
            await eventually(lambda: len(stored) > 900)
            await drained(connection, "THINGS", "HELD_BACK")
            assert await eventually(lambda: named) == {"noisy"}
    assert Counter(stored) == Counter([*map(str, range(900)), "leak"])
    assert stored.index("leak") < 200


async def test_a_quiet_hub_overtakes_a_backlog_that_the_reader_has_no_room_for(
    connected, monkeypatch
):
    async def store(batch):
        if any(each.hub_id == "noisy" for each in batch):
            await released.wait()
        stored.extend(ids(batch))

    async def sends_until_one_is_stored():
        await send(connection, "quiet", [f"q{len(sent)}"])
        sent.append(f"q{len(sent)}")
        return stored

    monkeypatch.setattr(hub_queue, "ROOM", 50)
    monkeypatch.setattr(quiet_hubs, "WATCH_FOR", timedelta(minutes=5))
    monkeypatch.setattr(quiet_hubs, "RUSH", 1)
    stored, sent, released = [], [], asyncio.Event()
    async with connected() as connection:
        await send(connection, "noisy", range(2100))
        async with running(reader(connection, store)):
            await eventually(sends_until_one_is_stored, interval=0.3)
            assert stored == sent[: len(stored)]
            await eventually(lambda: stored == sent)
            released.set()
            await drained(connection, "THINGS", "HELD_BACK")
    assert set(stored) == {*map(str, range(2100)), *sent}


@pytest.mark.parametrize(
    ("others", "uncounted", "overtakes"),
    [
        pytest.param([5000], 0, True, id="a flood"),
        pytest.param([300] * 100, 0, True, id="backlogs"),
        pytest.param([15] * 2000, 0, True, id="short backlogs of very many"),
        pytest.param([], 5000, True, id="a backlog from before the count"),
        pytest.param([2, 3, 4, 5] * 125, 500, False, id="an even load"),
    ],
)
def test_a_hub_overtakes_only_if_it_is_far_quieter_than_those_it_waits_for(
    others, uncounted, overtakes
):
    sent = {str(number): count for number, count in enumerate(others)} | {"quiet": 1}
    assert quiet_hubs.quiet_ones(sent, uncounted) == ["quiet"] * overtakes


async def test_echoes_count_towards_a_hubs_rate(connected, monkeypatch):
    async def name(event):
        named.add(event.device_id)

    monkeypatch.setattr(hub_queue, "NAMED_AFTER", 0)
    monkeypatch.setattr(hub_queue, "RATE", 1)
    named = set()
    async with connected() as connection:
        for number in range(2 * hub_queue.BURST):
            await connection.client.publish("things.noisy", Echo(nonce=str(number)).encode())
        naming = consume_events(connection, "ingest", {HubHeldBack: name})
        async with running(reader(connection, store=None), naming):
            assert await eventually(lambda: named) == {"noisy"}


@pytest.mark.parametrize("merges", [False, True])
async def test_poison_in_a_batch_is_set_aside_and_the_rest_outlasts_an_outage(
    connected, monkeypatch, merges
):
    async def store(batch):
        if outages:
            raise outages.pop()
        if "220" in ids(batch):
            raise ValueError
        stored.extend(ids(batch))

    monkeypatch.setattr(periodic, "OUTAGE_PAUSE", timedelta(milliseconds=10))
    monkeypatch.setattr(hub_queue, "RATE", 1)
    stored, outages = [], [UNAVAILABLE(what="database")] * 5
    policy = BatchPolicy(merge=lambda _, newer: newer.message if merges else None)
    async with connected() as connection:
        await send(connection, "a", range(250))
        await send(connection, "b", range(250, 260))
        async with running(reader(connection, store, policy)):
            await eventually(lambda: len(stored) >= 259)
            await drained(connection, "THINGS", "HELD_BACK")
        kept = await set_aside.first_from(connection, 1)
        assert (kept.device_id, kept.original.payload) == ("a", States(id="220").encode())
        assert not await set_aside.first_from(connection, 2)
    assert sorted(map(int, stored)) == [id for id in range(260) if id != 220]


async def test_replicas_share_the_messages_and_take_over_what_a_stopped_one_held(connected):
    def store_for(replica):
        async def store(batch):
            shares[replica] += len(batch)
            if replica == "stuck":
                await asyncio.Event().wait()
            stored.extend(ids(batch))

        return store

    async def all_are_waiting():
        info = await shared_consumer.find(connection, "THINGS", "t_pull")
        return info and info.num_waiting == 3

    shares, stored = Counter(), []
    async with connected() as connection:
        async with running(reader(connection, store_for("stuck"))):
            await send(connection, "hub", ["held"])
            await eventually(lambda: shares["stuck"])
        async with running(*(reader(connection, store_for(replica)) for replica in "abc")):
            await eventually(lambda: stored)
            for id in range(30):
                await eventually(all_are_waiting, interval=0.01)
                await send(connection, "hub", [id])
            await drained(connection, "THINGS")
    assert sorted(stored) == sorted(["held", *map(str, range(30))])
    assert min(shares[replica] for replica in "abc") >= 7


async def test_the_first_releases_consumers_are_taken_over_where_they_had_got_to(connected):
    async def read_as_the_first_release(stream, subjects):
        """The old service has handled the first and third of four messages, and was stopped."""
        pushed = await connection.client.subscribe(f"deliver.{stream}.t", queue="t")
        config = ConsumerConfig(
            durable_name="t",
            deliver_subject=pushed.subject,
            deliver_group="t",
            filter_subjects=subjects,
            ack_wait=10,
            max_ack_pending=128,
        )
        await connection.jetstream.add_consumer(stream, config)
        for number in range(4):
            message = await pushed.next_msg(30)
            if number in (0, 2):
                await message.ack_sync(30)
        await pushed.unsubscribe()

    async def store(batch):
        stored.extend(ids(batch))

    async def handle(event):
        handled.append(event.property_id)

    stored, handled = [], []
    async with connected() as connection:
        await send(connection, "hub", "abcd")
        await announce(connection, *"abcd")
        await read_as_the_first_release("THINGS", None)
        await read_as_the_first_release("EVENTS", [event_subject(PropertyDeleted)])
        for later in "ef":  # The second start goes on from the new consumer.
            await send(connection, "hub", later)
            await announce(connection, later)
            events = consume_events(connection, "t", {PropertyDeleted: handle})
            async with running(reader(connection, store), events):
                await eventually(lambda later=later: later in stored and later in handled)
                await drained(connection, "THINGS", "EVENTS")
        for stream in ("THINGS", "EVENTS"):
            assert [c.name for c in await connection.jetstream.consumers_info(stream)] == ["t_pull"]
    assert stored == sorted(handled) == list("bcdef")


async def test_events_that_fail_or_hang_hold_up_no_other_homes(connected, monkeypatch):
    async def handle(event):
        if event.property_id.startswith("fails") and not back.is_set():
            raise UNAVAILABLE(what="liveness service")
        if event.property_id.startswith("hangs"):
            await back.wait()
        handled.add(event.property_id)

    monkeypatch.setattr(consumers, "MOST_RETRIED", 5)
    monkeypatch.setattr(shared_consumer, "ACK_WAIT", timedelta(seconds=1))
    handled, back = set(), asyncio.Event()
    troubled = [f"{how} {number}" for number in range(20) for how in ("fails", "hangs")]
    async with connected() as connection:
        await announce(connection, *troubled, "sound")
        async with running(consume_events(connection, "t", {PropertyDeleted: handle})):
            assert await eventually(lambda: handled) == {"sound"}
            back.set()
            await drained(connection, "EVENTS")
        assert not await set_aside.first_from(connection, 1)
    assert handled == {*troubled, "sound"}


async def test_a_homes_surplus_of_events_comes_back_in_waves_and_is_all_handled(
    connected, monkeypatch
):
    async def handle(event):
        await go_on.wait()
        handled.append(event.property_id)

    async def leave_for(self, delivery, seconds):
        waves[round((time.monotonic() + seconds) / wave)] += 1
        await really_leave_for(self, delivery, seconds)

    wave, really_leave_for = 0.2, shared_consumer.SharedConsumer.leave_for
    monkeypatch.setattr(shared_consumer.SharedConsumer, "leave_for", leave_for)
    monkeypatch.setattr(shared_consumer, "ACK_WAIT", timedelta(hours=1))
    monkeypatch.setattr(consumers, "MOST_FOR_A_HOME", 10)
    monkeypatch.setattr(consumers, "WAVE", timedelta(seconds=wave))
    handled, waves, go_on = [], Counter(), asyncio.Event()
    async with connected() as connection:
        await announce(connection, *["noisy"] * 61)
        async with running(consume_events(connection, "t", {PropertyDeleted: handle})):
            await eventually(lambda: waves.total() >= 50)
            go_on.set()
            await drained(connection, "EVENTS")
    assert len(handled) == 61
    assert len(waves) >= 5
