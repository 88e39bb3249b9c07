"""A small or full disk. Only root can make one, so these fake its size or limit a file's."""

import shutil
from types import SimpleNamespace

import pytest
from sqlalchemy import event, func, select

from hearthbeat_chassis import schema
from hearthbeat_chassis.database import Database
from hearthbeat_chassis.errors import Problem
from hearthbeat_chassis.outbox import OUTBOX
from hearthbeat_cli.failure import Failure
from hearthbeat_cli.operating import data_folder, nats_server
from hearthbeat_cli.operating.data_folder import MEGABYTE
from hearthbeat_ingest.broker import streams
from hearthbeat_streams.platform_bus import PlatformBus
from tests.ingest.rig import Broker


@pytest.fixture
def disk(monkeypatch):
    usage = SimpleNamespace(free=200 * MEGABYTE)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    return usage


@pytest.fixture
async def database(tmp_path):
    database = Database(f"sqlite:///{tmp_path}/service.db")
    await schema.migrate(database, "ingest")
    yield database
    await database.close()


async def refused_as_full(work):
    with pytest.raises(Problem, match="The disk is full") as raised:
        await work
    assert (raised.value.kind, raised.value.reason) == (503, "disk_full")


async def test_the_check_fails_while_the_disk_is_full_though_nothing_was_written(database, disk):
    disk.free = 0
    await refused_as_full(database.check())
    disk.free = 10 * MEGABYTE
    await database.check()


async def test_after_a_write_found_no_room_the_check_fails_until_one_fits(database):
    def no_growth(connection, _):
        connection.cursor().execute("PRAGMA max_page_count = 1")

    async def write():
        async with database.write() as connection:
            row = {"subject": "a", "headers": "", "payload": bytes(100_000)}
            await connection.execute(OUTBOX.insert(), row)

    await database.close()
    event.listen(database.engine, "connect", no_growth)
    await refused_as_full(write())
    await refused_as_full(database.check())

    await database.close()
    event.remove(database.engine, "connect", no_growth)
    await database.check()
    await write()
    async with database.read() as connection:
        assert await connection.scalar(select(func.count()).select_from(OUTBOX)) == 1


def test_up_names_a_disk_that_is_too_full_to_start_on(tmp_path, disk):
    disk.free = 5 * MEGABYTE
    with pytest.raises(Failure, match=f"disk that holds {tmp_path} is full: it has 5 MB"):
        data_folder.hold(tmp_path).__enter__()


async def test_streams_fitted_to_200_mb_are_accepted_and_larger_ones_name_the_disk(tmp_path, disk):
    async def declare(broker, megabytes):
        settings = broker.settings("sqlite:///unused", stream_megabytes=megabytes)
        async with PlatformBus.connect("test", settings) as connection:
            try:
                await connection.ensure_shared_streams()
                await streams.declare(connection, streams.layout(partitions=1))
            except Problem as problem:
                return problem.detail

    with data_folder.hold(tmp_path) as folder:
        fitted = folder.stream_megabytes(256)
    small = {"store_dir": str(tmp_path / "store"), "max_file_store": 50 * MEGABYTE}
    with Broker(tmp_path, jetstream=small) as broker:
        assert "disk is too small" in await declare(broker, 256)
        assert await declare(broker, fitted) is None


async def test_the_broker_is_stuck_only_if_it_complains_while_there_is_room(
    tmp_path, disk, monkeypatch
):
    log, complaint = tmp_path / "broker.log", "[ERR] failed: no space left on device\n"
    polls = [(0, complaint), (0, complaint), (50, complaint), (50, "[INF] well\n"), (50, complaint)]

    async def next_poll(_):
        megabytes, line = polls.pop(0)
        disk.free = megabytes * MEGABYTE
        with log.open("a") as output:
            output.write(line)

    log.touch()
    monkeypatch.setattr(nats_server, "asyncio", SimpleNamespace(sleep=next_poll))
    await nats_server.until_stuck(log)
    assert polls == []
