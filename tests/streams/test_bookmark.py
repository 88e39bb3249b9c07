"""A consumer that a lone broker keeps in memory goes on from its bookmark."""

import asyncio
from datetime import timedelta

import pytest

from hearthbeat_chassis.periodic import until_available
from hearthbeat_streams import bookmark
from hearthbeat_streams.platform_bus import PlatformBus
from hearthbeat_streams.shared_consumer import SharedConsumer
from tests.ingest.rig import Broker
from tests.streams.test_events import beside
from tests.support.waiting import eventually


@pytest.mark.parametrize("saved", ["while reading", "on stopping"])
async def test_a_restarted_broker_gives_what_was_not_acknowledged_and_nothing_before_it(
    tmp_path, monkeypatch, saved
):
    def reading(heard):
        async def accept(deliveries):
            heard.extend(each.payload for each in deliveries)
            await consumer.acknowledge(each for each in deliveries if each.payload == b"done")

        consumer = SharedConsumer(connection, "THINGS", "t")
        return beside(consumer.read(accept, 10))

    async def first_is_settled():
        if saved == "while reading":
            return await bookmark.Bookmark(connection, "THINGS", "t_pull").read() == 1
        info = await connection.jetstream.consumer_info("THINGS", "t_pull")
        return info.ack_floor.stream_seq == 1

    if saved == "while reading":
        monkeypatch.setattr(bookmark, "INTERVAL", timedelta(milliseconds=20))
    before, after = [], []
    with Broker(tmp_path) as broker:
        settings = broker.settings("sqlite:///unused")
        async with PlatformBus.connect("test", settings) as connection:
            await until_available(connection.ensure_shared_streams)
            for payload in (b"done", b"in hand"):
                await connection.store("things.a", payload, {})
            async with reading(before):
                await eventually(lambda: len(before) == 2)
                await eventually(first_is_settled)
            assert (await connection.jetstream.consumer_info("THINGS", "t_pull")).config.mem_storage
            await connection.store("things.a", b"unread", {})
        broker.__exit__()
        await asyncio.to_thread(broker.__enter__)
        async with PlatformBus.connect("test", settings) as connection, reading(after):
            await eventually(lambda: b"unread" in after)
    assert after == [b"in hand", b"unread"]


async def test_a_task_that_is_cancelled_as_the_broker_answers_it_still_ends(tmp_path):
    async def ask_for_ever():
        while True:
            await connection.jetstream.account_info()

    with Broker(tmp_path) as broker:
        async with PlatformBus.connect("test", broker.settings("sqlite:///unused")) as connection:
            for turns in range(100):
                asking = asyncio.create_task(ask_for_ever())
                for _ in range(turns):
                    await asyncio.sleep(0)
                asking.cancel()
                assert (await asyncio.wait([asking], timeout=10))[0]
