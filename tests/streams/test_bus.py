import asyncio
import shutil
from contextlib import suppress
from datetime import timedelta

import pytest

from hearthbeat.gateway.v1.events_pb2 import PropertyDeleted
from hearthbeat_chassis.errors import Problem
from hearthbeat_chassis.periodic import until_available
from hearthbeat_model.run_messages import RUNS_UP, Free
from hearthbeat_model.topics import Channel
from hearthbeat_streams import hub_reader
from hearthbeat_streams.consumers import consume_events
from hearthbeat_streams.hub_batch import BatchPolicy
from hearthbeat_streams.platform_bus import PlatformBus, event_subject
from tests.ingest.rig import Broker
from tests.support.waiting import eventually


async def test_a_consumer_outlives_a_broker_that_comes_back_empty(tmp_path):
    async def handle(event):
        seen.add(event.property_id)

    async def arrives(name):
        with suppress(Problem):
            event = PropertyDeleted(property_id=name)
            await connection.store(event_subject(type(event)), event.SerializeToString(), {})
        return name in seen

    seen = set()
    with Broker(tmp_path) as broker:
        async with PlatformBus.connect("test", broker.settings("sqlite:///unused")) as connection:
            await until_available(connection.ensure_shared_streams)
            reader = asyncio.create_task(consume_events(connection, "t", {PropertyDeleted: handle}))
            await eventually(lambda: arrives("before"))
            broker.__exit__()
            shutil.rmtree(broker.store)
            broker.__enter__()
            await eventually(lambda: arrives("after"))
            reader.cancel()


async def test_a_connection_that_the_client_gives_up_ends_the_service(tmp_path):
    with Broker(tmp_path) as broker, pytest.RaisesGroup(ConnectionError):
        async with PlatformBus.connect("test", broker.settings("sqlite:///unused")) as connection:
            await connection.client.publish("too_long" * 1000)
            await asyncio.sleep(60)


async def test_a_backlog_of_repeats_is_handled_once_and_a_later_repeat_again(tmp_path, monkeypatch):
    async def handle(batch):
        heard.extend(delivery.hub_id for delivery in batch)

    async def drained():
        info = await connection.jetstream.consumer_info("RUNS", "t_pull")
        return not info.num_pending and not info.num_ack_pending

    monkeypatch.setattr(hub_reader, "CLOCK_SKEW", timedelta())
    heard = []
    with Broker(tmp_path) as broker:
        async with PlatformBus.connect("test", broker.settings("sqlite:///unused")) as connection:
            await until_available(connection.ensure_shared_streams)
            for hub in "aaabab":
                await connection.store(f"{Channel.RUNS}.{hub}", Free().encode(), {})
            reading = hub_reader.consume_hubs(
                connection, "t", Channel.RUNS, RUNS_UP, handle, BatchPolicy()
            )
            reader = asyncio.create_task(reading)
            await eventually(lambda: heard)
            await eventually(drained)
            assert sorted(heard) == ["a", "b"]
            await connection.store(f"{Channel.RUNS}.a", Free().encode(), {})
            await eventually(lambda: heard[2:] == ["a"])
            reader.cancel()
