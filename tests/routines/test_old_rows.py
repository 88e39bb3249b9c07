"""Rows that release 0.1.0 could write and its own fixtures do not hold."""

import json
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from types import SimpleNamespace

from hearthbeat_chassis import schema
from hearthbeat_chassis.database import Database
from hearthbeat_routines.presenter import Presenter
from hearthbeat_routines.store import homes, runs
from hearthbeat_routines.store.routines import definition
from tests.upgrades.kept import FIXTURES

BEFORE_YEAR_1 = -62_135_647_200_000_000


async def test_a_run_dated_year_1_can_be_read_and_a_cancel_is_still_asked_for(tmp_path):
    shutil.copytree(FIXTURES / "0.1.0/sqlite/data", tmp_path / "data")
    path = tmp_path / "data/routines.db"
    with closing(sqlite3.connect(path)) as old, old:
        find = "SELECT id, property_id, routine_id, entry FROM runs WHERE owed_by IS NOT NULL"
        id, home_id, routine_id, text = old.execute(find).fetchone()
        entry = json.loads(text) | {"cancel_until": "2027-01-04T00:10:00Z"}
        entry["created_at"] = entry["run"]["startedAt"] = "0001-01-01T00:00:00+14:00"
        written = old.execute("SELECT definition FROM routines WHERE id = ?", (routine_id,))
        steps = enumerate(json.loads(written.fetchone()[0])["do"])
        entry["run"]["steps"] = [{"index": index, "kind": step["kind"]} for index, step in steps]
        change = "UPDATE runs SET created_at = ?, due_at = 1, entry = ? WHERE id = ?"
        old.execute(change, (BEFORE_YEAR_1, json.dumps(entry), id))

    database = Database(f"sqlite:///{path}")
    try:
        await schema.migrate(database, "routines")
        async with database.read() as connection:
            rows = await runs.history(connection, home_id, routine_id, None, 1)
        [run] = await Presenter(database, liveness=None).runs(rows)
    finally:
        await database.close()
    assert (run.id, run.started_at) == (id, rows[0].stored_at)
    assert run.cancel_requested_at == datetime(2027, 1, 4, tzinfo=UTC)
    assert {bool(step.description) for step in run.steps} == {True}


def test_a_definition_is_read_once_for_each_text_that_it_has_had():
    def read(name, by_owner=True):
        text = json.dumps({"name": name, "do": [{"kind": "wait", "seconds": 1}]})
        return definition(SimpleNamespace(id="r", version=1, definition=text, by_owner=by_owner))

    assert read("A") is read("A")
    assert (read("B").routine.name, read("A", by_owner=None).by_owner) == ("B", False)


def test_an_installation_stores_its_homes_id_as_property_id():
    read = homes.INSTALLATION.read('{"property_id": "home"}')
    assert json.loads(homes.INSTALLATION.write(read))["property_id"] == "home"
