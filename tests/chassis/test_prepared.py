"""A prepared statement does what SQLAlchemy does with the same statement, on both databases."""

from datetime import UTC, datetime

import pytest
import sqlalchemy as sa

from hearthbeat_chassis.database import Database, Instant, lock
from hearthbeat_chassis.prepared import Prepared, among

NOTES = sa.Table(
    "notes",
    sa.MetaData(),
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("at", Instant),
    sa.Column("count", sa.Integer, nullable=False, default=7),
    sa.Column("done", sa.Boolean),
    sa.Column("level", sa.Float),
    sa.Column("body", sa.JSON),
    sa.Column("raw", sa.LargeBinary),
)
NOW = datetime(2030, 1, 31, 18, 0, 0, 1, tzinfo=UTC)
ODD = "'; ?%s $1 \"é"
ROWS = [
    {"id": ODD, "at": NOW, "done": True, "level": 0.5, "body": {"a": [1]}, "raw": b"\0"},
    {"id": "b", "at": None, "done": False, "level": None, "body": [], "raw": None},
]


@pytest.fixture
async def connection(database_url):
    database = Database(database_url)
    async with database.write() as connection:
        await connection.run_sync(NOTES.create)
        await lock(connection, "b", "a")
        await Prepared(NOTES.insert()).run_many(connection, ROWS)
        yield connection
    await database.close()


async def test_values_of_every_type_come_back_as_they_went_in(connection):
    query = sa.select(NOTES).order_by(NOTES.c.done.desc())
    expected = [{**row, "count": 7} for row in ROWS]
    assert [row._asdict() for row in await Prepared(query).rows(connection)] == expected
    assert [row._asdict() for row in await connection.execute(query)] == expected


async def test_a_list_of_any_length_takes_one_statement(connection):
    ids, counts = among(NOTES.c.id, "ids"), among(NOTES.c.count, "counts")
    query = Prepared(sa.select(NOTES.c.id).where(ids, counts).limit(5).with_for_update())
    assert await query.rows(connection, ids=[], counts=[7]) == []
    many = [*map(str, range(40_000)), ODD]
    assert await query.rows(connection, ids=many, counts={7, 8}) == [(ODD,)]


async def test_an_update_and_an_upsert_write_the_columns_that_they_are_given(connection):
    def upsert(insert):
        new = insert(NOTES)
        return new.on_conflict_do_update(
            index_elements=["id"], set_={"count": NOTES.c.count + new.excluded.count}
        )

    await Prepared(upsert).run_many(connection, [{"id": id, "count": 1} for id in "bc"])
    update = NOTES.update().where(NOTES.c.id == sa.bindparam("key"))
    changing = Prepared(update.returning(NOTES.c.at, NOTES.c.count))
    assert await changing.rows(connection, key="b", at=NOW) == [(NOW, 8)]
    assert await changing.rows(connection, key="c", done=True) == [(None, 1)]
    assert await Prepared(update).rows(connection, key="c", done=False) == []
