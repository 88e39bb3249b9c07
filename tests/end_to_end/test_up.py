import os
import shutil
import socket
import stat
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil
import pytest
from paho.mqtt import client as paho

from tests.end_to_end.household import results
from tests.support.platform import HEARTHBEAT, Platform
from tests.support.processes import free_port
from tests.support.waiting import wait_for


@pytest.fixture(scope="module")
def platform(tmp_path_factory):
    with Platform(tmp_path_factory.mktemp("up")) as platform:
        yield platform


def refusal(*arguments, **options):
    command = [*HEARTHBEAT, *map(str, arguments)]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=100, **options)
    [line] = ended.stderr.splitlines()
    assert ended.returncode == 1
    return line


def test_only_its_owner_can_read_the_staff_token(platform):
    assert stat.S_IMODE((platform.data / "admin-token").stat().st_mode) == 0o600
    assert platform.api.read("/users/me")["staff"]


def test_a_taken_port_is_one_line_of_advice(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        line = refusal("up", "--data", tmp_path, "--port", free_port(), "--mqtt-port", port)
    assert f"Port {port} is taken" in line
    assert "--mqtt-port" in line


def test_no_way_to_get_a_broker_is_one_line_of_advice(tmp_path):
    bare = {"PATH": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    ports = ["--port", free_port(), "--mqtt-port", free_port()]
    assert "Install nats-server 2.10" in refusal("up", "--data", tmp_path, *ports, env=bare)


def test_a_folder_in_use_is_refused(platform):
    assert "already running" in refusal("up", "--data", platform.data)


def test_a_service_names_the_variables_that_it_lacks():
    assert "HEARTHBEAT_DATABASE_URL" in refusal("serve", "Liveness", env={})


@pytest.mark.parametrize("end", [Platform.stop, Platform.kill])
def test_however_it_ends_it_leaves_no_process_and_starts_again(platform, end):
    home = platform.api.new_home("Kept")
    children = psutil.Process(platform.process.pid).children(recursive=True)
    assert "nats-server" in [child.name() for child in children]
    end(platform)
    assert platform.process.returncode == (0 if end is Platform.stop else -9)
    platform.start()
    assert [c for c in children if c.is_running() and c.status() != psutil.STATUS_ZOMBIE] == []
    assert platform.api.read(f"/properties/{home}")["name"] == "Kept"


def test_a_stop_longer_than_the_grace_never_reads_as_offline(platform):
    api = platform.api
    device = api.new_device(api.new_home(), "generic", graceSeconds=12)
    path, login = f"/devices/{device['id']}", device["mqtt"]
    client = paho.Client(paho.CallbackAPIVersion.VERSION2, login["clientId"])
    client.username_pw_set(login["username"], login["password"])
    client.will_set(f"{login['topicPrefix']}/availability", "offline", retain=True)
    client.reconnect_delay_set(2, 2)
    client.connect("127.0.0.1", platform.mqtt_port)
    client.loop_start()
    seen = set()

    def online():
        client.publish(f"{login['topicPrefix']}/telemetry", "{}")
        seen.add(status := api.read(path)["status"])
        return status == "online"

    try:
        wait_for(online)
        platform.stop()
        grace_over = datetime.now(UTC) + timedelta(seconds=15)
        wait_for(lambda: datetime.now(UTC) > grace_over)
        platform.start()
        hold_over = datetime.now(UTC) + timedelta(seconds=11)
        wait_for(lambda: online() and datetime.now(UTC) > hold_over)
        seen |= {change["status"] for change in api.read(f"{path}/history")["items"]}
    finally:
        client.disconnect()
        client.loop_stop()
    assert "offline" not in seen


def test_a_backup_of_a_running_platform_restores_whole(platform, tmp_path):
    home = platform.api.new_home("Backed up")
    device = platform.api.new_device(home, "generic", "Boiler")
    archive, restored = tmp_path / "backup.zip", Platform(tmp_path)
    subprocess.run([*HEARTHBEAT, "backup", archive, "--data", platform.data], check=True)
    subprocess.run([*HEARTHBEAT, "restore", archive, "--data", restored.data], check=True)
    assert "is not empty" in refusal("restore", archive, "--data", restored.data)
    archive.write_bytes(archive.read_bytes()[:-100])
    assert "not a whole" in refusal("restore", archive, "--data", tmp_path / "other")
    with restored:
        assert restored.token == platform.token
        assert [d["id"] for d in restored.api.items(f"/properties/{home}/devices")] == [
            device["id"]
        ]


def test_the_demo_works_from_a_built_wheel(tmp_path):
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", tmp_path / "site", Path(__file__).parents[2]], check=True)
    # Without `site`, the editable install of this checkout cannot stand in for a missing file.
    libraries = Path(pytest.__file__).parents[1]
    env = {"PYTHONPATH": os.pathsep.join([str(tmp_path / "site"), str(libraries)])}
    command = [sys.executable, "-S", str(tmp_path / "site/bin/hearthbeat")]
    with Platform(tmp_path, demo=True, env=env, command=command, hurried=False) as demo:
        assert "<title>" in demo.api.get("/").text
        [home] = [p["id"] for p in demo.api.items("/properties") if p["name"] == "Demo home"]
        routines = {r["name"]: r["id"] for r in demo.api.items(f"/properties/{home}/routines")}
        run = demo.api.call("POST", f"/routines/{routines['Good night']}/run", {})
        assert results(demo.api.finished(run["id"]))[-1] == "confirmed"
        path = f"/properties/{home}/endpoints"
        dead = wait_for(lambda: [e for e in demo.api.items(path) if e["status"] == "offline"], 90)
        assert [e["name"] for e in dead] == ["Garden light"]
        [thermostat] = (e["id"] for e in demo.api.items(path) if e["name"] == "Thermostat")
        week = f"/endpoints/{thermostat}/readings?field=sensor.temperature&pageSize=1000"
        wait_for(lambda: len(demo.api.read(week)["items"]) >= 7 * 48)
        now = datetime.now(UTC)
        asked = {"from": (now - timedelta(days=7)).isoformat(), "to": now.isoformat()}
        asked["routineId"] = routines["Night light"]
        runs = demo.api.call("POST", f"/properties/{home}/rehearsals", asked)["runs"]
        assert {run["status"] for run in runs} >= {"succeeded", "skipped"}


def test_a_demo_home_that_was_renamed_keeps_its_hub_and_gets_no_twin(tmp_path):
    with Platform(tmp_path, demo=True) as demo:
        homes = {p["name"]: p["id"] for p in demo.api.items("/properties")}
        path = f"/properties/{homes['Demo home']}"
        [hub] = demo.api.items(f"{path}/devices")
        demo.api.call("PATCH", path, {"name": "Ours"})
        demo.api.call("PATCH", f"/devices/{hub['id']}", {"name": "Pi"})
        for as_after_a_restore in (False, True):
            demo.stop()
            if as_after_a_restore:
                shutil.rmtree(demo.data / f"hub-{hub['id']}")
            demo.start()
            assert {p["id"] for p in demo.api.items("/properties")} == set(homes.values())
            devices = demo.api.items(f"{path}/devices")
            assert [(d["name"], d["status"]) for d in devices] == [("Pi", "online")]
