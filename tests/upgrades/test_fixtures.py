"""What each version left behind opens whole in this one. `make upgrade-fixtures` adds a set."""

import json
import shutil
import sqlite3
import tempfile
import zipfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import paho.mqtt.client as paho
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from paho.mqtt.publish import single

from hearthbeat_chassis import schema
from hearthbeat_chassis.database import Database
from hearthbeat_cli.failure import Failure
from hearthbeat_cli.operating import backups, upgrade_backup
from tests.support.platform import Api, hub
from tests.support.waiting import wait_for
from tests.upgrades.kept import FIXTURES, MEMBER, count_rows, metadata_of, platform_on
from tests.upgrades.postgres import psql

# These move on by themselves while the hub is away.
PASSING = {"status", "reason", "connected", "unreachableSince", "lastSeen", "check"}
WORDING = {"explanation", "description", "warnings"}


@pytest.fixture(params=["data folder", "backup", "dump"])
def form(request):
    return request.param


@pytest.fixture
def database_kind(form):
    return "postgresql" if form == "dump" else "sqlite"


@pytest.fixture(params=sorted(path.name for path in FIXTURES.glob("[0-9]*")))
def kept(request, database_kind):
    return FIXTURES / request.param / database_kind


@pytest.fixture
def facts(kept):
    return json.loads((kept / "facts.json").read_text())


@pytest.fixture
def restored(kept, form, postgres_if_needed, tmp_path):
    platform, urls = platform_on(tmp_path, postgres_if_needed)
    if postgres_if_needed:
        for name, url in urls.items():
            psql(url, (kept / f"{name}.sql").read_text("utf-8"))
    elif form == "backup":
        backups.restore(kept / "backup.zip", platform.data)
    else:
        shutil.copytree(kept / "data", platform.data)
    return platform, urls


def assert_kept(old, new, ignored):
    """Fields may have been added since, and so may items that have an id."""
    if isinstance(old, dict):
        for field in old.keys() - ignored:
            assert_kept(old[field], new[field], ignored)
    elif isinstance(old, list):
        if old and all(isinstance(item, dict) and "id" in item for item in old):
            by_id = {item["id"]: item for item in new}
            new = [by_id[item["id"]] for item in old]
        for pair in zip(old, new, strict=True):
            assert_kept(*pair, ignored)
    else:
        assert new == old


def test_this_version_has_its_set():
    assert (FIXTURES / version("hearthbeat")).is_dir(), "run `make upgrade-fixtures`"


async def test_migrating_gives_todays_tables_and_loses_no_row(restored, facts):
    for service, url in restored[1].items():
        database, tables = Database(url), metadata_of(service)
        try:
            await schema.migrate(database, service)
            async with database.read() as connection:
                context = await connection.run_sync(MigrationContext.configure)
                missing = await connection.run_sync(
                    lambda _, context=context, tables=tables: compare_metadata(context, tables)
                )
            assert missing == [], f"{service}'s migrations do not lead to its tables"
            assert facts["rows"][service].items() <= (await count_rows(database, service)).items()
        finally:
            await database.close()


@pytest.mark.parametrize("form", ["backup"])
def test_an_upgrade_backs_up_once_and_keeps_only_its_own_backup(restored, kept, tmp_path):
    data = restored[0].data
    (data / "before-upgrade-to-0.0.1.zip").touch()
    upgrade_backup.back_up_first(data)
    [archive] = data.glob("before-upgrade-to-*")
    if kept.parent.name == version("hearthbeat"):
        assert archive.stat().st_size == 0  # Nothing to migrate.
        return
    backups.restore(archive, tmp_path / "back")
    for file in data.glob("*.db"):
        assert dump_of(tmp_path / "back" / file.name) == dump_of(file)
    before = archive.stat().st_mtime_ns
    upgrade_backup.back_up_first(data)
    assert archive.stat().st_mtime_ns == before
    with zipfile.ZipFile(archive, "a") as made:
        made.comment = b"the migrations of another build of this version"
    before = archive.stat().st_ino
    upgrade_backup.back_up_first(data)
    assert archive.stat().st_ino != before


def dump_of(file):
    with closing(sqlite3.connect(file)) as database:
        return list(database.iterdump())


def test_data_of_a_newer_version_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "ingest.db")) as database:
        database.execute("CREATE TABLE alembic_version AS SELECT '9999' AS version_num")
    with pytest.raises(Failure, match="A newer Hearthbeat"):
        upgrade_backup.back_up_first(tmp_path)


def test_the_platform_gives_the_same_answers_and_knows_the_old_passwords(restored, facts, kept):
    with restored[0] as platform:
        upgraded = kept.name == "sqlite" and kept.parent.name != version("hearthbeat")
        assert len(list(platform.data.glob("before-upgrade-to-*.zip"))) == upgraded
        for path, old in facts["answers"].items():
            passing = PASSING if path.endswith(("/devices", "/endpoints")) else set()
            assert_kept(old, platform.api.read(path), WORDING | passing)

        mqtt = facts["device"]
        login = {"username": mqtt["username"], "password": mqtt["password"]}
        where = {"hostname": "127.0.0.1", "port": platform.mqtt_port, "client_id": mqtt["clientId"]}
        single(f"{mqtt['topicPrefix']}/telemetry", '{"rssi": -42}', auth=login, **where)
        with Api(platform.url, platform.api.call("POST", "/sessions", MEMBER)["token"]) as member:
            heard = wait_for(lambda: member.read(f"/devices/{mqtt['clientId']}")["telemetry"])
        assert heard == {"rssi": -42}


@pytest.mark.parametrize("form", ["data folder"])
def test_the_hub_still_has_its_routines_and_the_run_that_was_waiting(
    kept, facts, mosquitto_port, tmp_path
):
    """Its platform is a bare broker here, so all that it says comes from its folder."""
    id, said = facts["hub"]["deviceId"], []
    listener = paho.Client(paho.CallbackAPIVersion.VERSION2)
    listener.on_message = lambda _, __, message: said.append(json.loads(message.payload))
    listener.connect("127.0.0.1", mosquitto_port)
    listener.subscribe(f"runs/{id}")

    def hear(kind):
        listener.loop(0.1)
        return [message for message in said if message["type"] == kind]

    device = {
        "mqtt": {"url": f"mqtt://127.0.0.1:{mosquitto_port}", "username": id, "password": "-"}
    }
    with hub(shutil.copytree(kept / "hub", tmp_path / "hub"), device, mosquitto_port):
        receipt = wait_for(lambda: hear("receipt"), interval=0)[0]
        wait_for(lambda: facts["waitingRun"] in [m["run"]["id"] for m in hear("run")], interval=0)
    listener.disconnect()
    assert receipt["version"] == facts["hub"]["installedVersion"]
    assert sorted(receipt["executable"]) == sorted(facts["routines"])


def test_no_fixture_holds_a_path_of_the_machine_that_made_it(kept):
    contents = [path.read_bytes() for path in kept.rglob("*") if path.is_file()]
    for path in kept.glob("*.zip"):
        with zipfile.ZipFile(path) as archive:
            contents += map(archive.read, archive.namelist())
    for folder in (tempfile.gettempdir(), Path.home(), FIXTURES.parents[2]):
        assert not any(f"{folder}/".encode() in content for content in contents)
