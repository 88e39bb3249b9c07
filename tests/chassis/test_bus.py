import asyncio
import shutil
from contextlib import suppress

import pytest

from hearthbeat.gateway.v1.events_pb2 import PropertyDeleted
from hearthbeat_chassis import bus
from hearthbeat_chassis.consumers import consume_events
from hearthbeat_chassis.errors import Problem
from hearthbeat_chassis.periodic import until_available
from tests.ingest.rig import Broker
from tests.support.waiting import eventually


async def test_a_consumer_outlives_a_broker_that_comes_back_empty(tmp_path):
    async def handle(event):
        seen.add(event.property_id)

    async def arrives(name):
        with suppress(Problem):
            event = PropertyDeleted(property_id=name)
            await connection.store(bus.event_subject(type(event)), event.SerializeToString(), {})
        return name in seen

    seen = set()
    with Broker(tmp_path) as broker:
        async with bus.connect("test", broker.settings("sqlite:///unused")) as connection:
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
        async with bus.connect("test", broker.settings("sqlite:///unused")) as connection:
            await connection.client.publish("too_long" * 1000)
            await asyncio.sleep(60)
