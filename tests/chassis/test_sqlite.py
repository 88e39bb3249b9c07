"""SQLite's queries run on the loop, and whatever waits does not."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from hearthbeat_chassis.database import Database


@pytest.fixture
async def database(tmp_path):
    database = Database(f"sqlite:///{tmp_path}/test.db")
    async with database.write() as connection:
        await connection.exec_driver_sql("CREATE TABLE notes (text)")
    yield database
    await database.close()


@pytest.fixture
def rival(database, tmp_path):
    with closing(sqlite3.connect(tmp_path / "test.db", isolation_level=None)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        yield connection


async def add(database, text):
    async with database.write() as connection:
        await connection.exec_driver_sql("INSERT INTO notes VALUES (?)", (text,))


async def notes(database):
    async with database.read() as connection:
        return list((await connection.exec_driver_sql("SELECT text FROM notes")).scalars())


async def start_waiting_to_add(database, text):
    writer = asyncio.create_task(add(database, text))
    for _ in range(20):
        assert await notes(database) == []
    assert not writer.done()
    return writer


async def test_a_write_that_waits_for_the_file_holds_up_no_read(database, rival):
    writer = await start_waiting_to_add(database, "late")
    rival.execute("COMMIT")
    await writer
    assert await notes(database) == ["late"]


async def test_a_write_cancelled_while_it_waits_leaves_nothing_locked(database, rival):
    writer = await start_waiting_to_add(database, "cancelled")
    writer.cancel()
    await notes(database)
    rival.execute("COMMIT")
    with pytest.raises(asyncio.CancelledError):
        await writer
    await add(database, "next")
    assert await notes(database) == ["next"]


async def test_a_long_transaction_lets_a_read_in(database):
    async with database.write() as connection:
        reader = asyncio.create_task(notes(database))
        for _ in range(5000):
            if reader.done():
                break
            await connection.exec_driver_sql("INSERT INTO notes VALUES ('uncommitted')")
        assert reader.result() == []


async def test_a_result_that_is_half_read_hides_no_later_commit(database):
    for text in "abc":
        await add(database, text)
    async with database.read() as connection:
        rows = await connection.exec_driver_sql("SELECT text FROM notes")
        assert next(rows) == ("a",)
        await add(database, "d")
        assert await notes(database) == list("abcd")
    assert list(rows.scalars()) == ["b", "c"]


async def test_a_write_cancelled_at_any_step_is_whole_or_absent_and_blocks_nothing(database):
    async def add_two(text):
        async with database.write() as connection:
            for _ in range(2):
                await connection.exec_driver_sql("INSERT INTO notes VALUES (?)", (text,))
                await asyncio.sleep(0)

    for steps in range(12):
        writer = asyncio.create_task(add_two(steps))
        for _ in range(steps):
            await asyncio.sleep(0)
        writer.cancel()
        await asyncio.wait([writer])
        await add(database, "next")
        assert (await notes(database)).count(steps) in (0, 2)
    assert (await notes(database)).count("next") == 12


@pytest.mark.parametrize("in_use", [False, True])
async def test_a_file_with_large_pages_is_rewritten_whole_unless_another_has_it_open(
    tmp_path, in_use
):
    async def setting(name):
        async with database.read() as connection:
            return (await connection.exec_driver_sql(f"PRAGMA {name}")).scalar()

    texts = [str(number) * 500 for number in range(100)]
    database = Database(f"sqlite:///{tmp_path}/old.db")
    with closing(sqlite3.connect(tmp_path / "old.db", isolation_level=None)) as old:
        old.executescript("PRAGMA page_size=4096; PRAGMA journal_mode=WAL")
        old.execute("CREATE TABLE notes (text)")
        old.executemany("INSERT INTO notes VALUES (?)", zip(texts))
        if not in_use:
            old.close()
        await database.resize_pages()
    await add(database, "new")
    assert await notes(database) == [*texts, "new"]
    assert await setting("page_size") == (4096 if in_use else 1024)
    assert await setting("journal_mode") == "wal"
    await database.close()
