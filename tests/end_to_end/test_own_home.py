"""`hearthbeat up --zigbee2mqtt URL` with a certificate, beside real Zigbee2MQTT."""

import asyncio
import re
import shutil
import socket
import ssl
import subprocess
from datetime import timedelta
from types import SimpleNamespace

import httpx
import psutil
import pytest
from paho.mqtt.publish import single

from hearthbeat_chassis.certificate import Certificate
from hearthbeat_cli.failure import Failure
from hearthbeat_cli.operating import data_folder, last_start, options, own_home, own_hub
from hearthbeat_cli.operating.addresses import Addresses
from hearthbeat_cli.operating.staff_api import StaffApi
from hearthbeat_hub.route_options import RouteUrls
from tests.client.user import User
from tests.support import servers
from tests.support.platform import HEARTHBEAT, Platform
from tests.support.processes import free_port
from tests.support.waiting import wait_for
from tests.zigbee.peer import Radio, zigbee2mqtt

ROUTINES = """
routines:
  - {name: Hall button, when: [{button: remote, action: single}], do: [{thing: plug, set: on}]}
  - {name: Slow, do: [{wait: 10 min}, {thing: porch, set: on}]}
"""


def certify(folder):
    command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=home -keyout key -out cert"
    names = ["-addext", "subjectAltName=DNS:localhost"]
    subprocess.run([*command.split(), *names], cwd=folder, check=True, capture_output=True)
    return ssl.create_default_context(cafile=folder / "cert")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    trust = certify(folder)
    with servers.mosquitto(folder) as port, zigbee2mqtt(folder, port, strict=False):
        url = f"mqtt://127.0.0.1:{port}"
        given = ["--zigbee2mqtt", url, "--cert", folder / "cert", "--key", folder / "key"]
        given += ["--advertise", "localhost"]
        with (
            Radio(port) as radio,
            Platform(folder, options=given, env={"TZ": "Europe/Oslo"}) as up,
        ):
            user = User(folder)
            user("login", "--data", up.data)
            [made] = up.api.items("/properties")
            path = f"/properties/{made['id']}"
            wait_for(lambda: len(up.api.items(f"{path}/endpoints")) == 7)
            user.apply(ROUTINES)
            yield SimpleNamespace(**locals())


def hub_process(home):
    children = psutil.Process(home.up.process.pid).children()
    return next((it for it in children if it.cmdline()[-1:] == ["hub"]), None)


def findings(home, *given, exits=0):
    found = home.user("doctor", "--data", home.up.data, *given, "--json", exits=exits)
    return {it["check"]: it for it in found["items"]}


def test_one_command_gives_a_working_button(home):
    home.radio.control(device="remote", press=True)
    wait_for(lambda: "confirmed" in home.user("routine", "history", "Hall button", "--steps"))
    assert home.radio.commands("plug").count("on") == 1
    assert "mqtt://" not in " ".join(hub_process(home).cmdline())


def test_the_place_is_a_guess_from_the_time_zone_until_it_is_given(home):
    place = [home.made[it] for it in ("timeZone", "latitude", "longitude", "placeGuessed")]
    assert place == ["Europe/Oslo", 59.92, 10.75, True]
    assert home.user("home", "edit", "--name", "Ours", "--json")["placeGuessed"]
    assert findings(home)["Place"]["verdict"] == "warning"
    assert not home.user("home", "edit", "--latitude", "-33.9", "--json")["placeGuessed"]


@pytest.mark.parametrize(
    ("zone", "place"),
    [
        ("Europe/London", ("Europe/London", 51.5, -0.12)),
        ("Australia/Sydney", ("Australia/Sydney", -33.87, 151.22)),
        ("Etc/UTC", ("Etc/UTC", 0, 0)),
        ("local", ("UTC", 0, 0)),
    ],
)
def test_a_zone_gives_its_main_city(zone, place):
    assert tuple(own_home.place_of(zone).values()) == place


def test_a_thing_is_set_as_people_type_it(home):
    assert "confirmed" in home.user("set", "Küche", "lampe", "ON", "Brightness=40%")
    assert "50" in home.user("set", "Küche Lampe", "brightness+=10")
    assert "light.on" in home.user("set", "porch", exits=2)
    assert "Did you mean" in home.user("set", "porch", "brigtness=4", exits=2)


def test_a_run_is_cancelled_by_its_routine_or_its_id(home):
    for by_id in (False, True):
        run = home.user("routine", "run", "slow", "--no-wait", "--json")["id"]
        home.user("routine", "cancel", run if by_id else "slow")
        assert home.up.api.finished(run)["status"] == "cancelled"
    assert "no run under way" in home.user("routine", "cancel", "slow", exits=5)
    assert "on" not in home.radio.commands("porch")


def test_both_public_ports_speak_only_tls(home):
    assert home.up.sign_in_link.startswith(f"https://localhost:{home.up.port}/")
    assert httpx.get(f"https://localhost:{home.up.port}/readyz", verify=home.trust).is_success
    with pytest.raises(httpx.TransportError):
        httpx.get(f"{home.up.url}/readyz")
    mqtt = home.user("device", "add", "Boiler", "--kind", "generic", "--json")["mqtt"]
    assert mqtt["url"] == f"mqtts://localhost:{home.up.mqtt_port}"
    login = {"username": mqtt["username"], "password": mqtt["password"]}
    where = {"hostname": "localhost", "port": home.up.mqtt_port, "client_id": mqtt["clientId"]}
    single(f"{mqtt['topicPrefix']}/telemetry", '{"a": 1}', auth=login, tls=home.trust, **where)
    path = f"/devices/{mqtt['clientId']}"
    assert wait_for(lambda: home.up.api.read(path)["telemetry"]) == {"a": 1}
    wait_for(lambda: not home.up.api.read(path)["connected"])
    home.user("device", "remove", "boiler")
    assert home.up.api.get(path).status_code == 404


async def test_a_renewed_certificate_is_served_and_half_of_one_is_not(tmp_path):
    (new := tmp_path / "new").mkdir()
    trusts = [certify(tmp_path), certify(new)]
    certificate = Certificate(tmp_path / "cert", tmp_path / "key")
    server = await asyncio.start_server(
        lambda _, w: w.close(), "127.0.0.1", ssl=certificate.context
    )
    async with server:
        for file, trust in zip(("cert", "key"), trusts, strict=True):
            shutil.copy(new / file, tmp_path)
            await certificate.load_if_renewed()
            _, writer = await asyncio.open_connection(
                *server.sockets[0].getsockname(), ssl=trust, server_hostname="localhost"
            )
            assert writer.get_extra_info("peercert")
            writer.close()


def test_the_doctor_names_each_fault_of_a_route_with_its_cure(home):
    found = findings(home, "--zigbee2mqtt", home.url)
    checks = ("Databases", "Platform", "Platform's broker", "Hub", "Zigbee2MQTT")
    assert {found[it]["verdict"] for it in checks} == {"ok"}
    assert "7 devices" in found["Zigbee2MQTT"]["found"]
    own_broker = (home.up.data / "mqtt-url").read_text().strip()
    for url, cure in {
        f"{home.url}/z2m": "End the URL with /zigbee2mqtt",
        f"mqtt://127.0.0.1:{free_port()}": "Check the host and the port",
        own_broker.replace("//", "//me:hunter2@"): "Give a user",
        f"mqtts://localhost:{home.up.mqtt_port}": "SSL_CERT_FILE",
    }.items():
        finding = findings(home, "--zigbee2mqtt", url, exits=1)["Zigbee2MQTT"]
        assert cure in finding["advice"]
        assert "hunter2" not in str(finding)


def test_the_doctor_checks_the_routes_of_the_last_start_whose_passwords_are_not_kept(
    home, tmp_path
):
    assert "7 devices" in findings(home)["Zigbee2MQTT"]["found"]
    down, locked = f"127.0.0.1:{free_port()}", home.url.replace("//", "//me:hunter2@")
    routes = RouteUrls.given([f"mqtt://me:hunter2@{down}", locked], None, [f"http://{down}"])
    (folder := tmp_path / "hearthbeat" / "hub").mkdir(parents=True)
    (folder / "hub.lock").touch()
    platform = (home.up.data / "mqtt-url").read_text().replace("//", "//dev_a:hunter2@")
    last_start.write(folder, routes, {}, platform)
    assert "hunter2" not in (folder / last_start.FILE).read_text()
    found = User(tmp_path)("doctor", "--json", exits=1)["items"]
    assert [(it["check"], it["verdict"]) for it in found[2:]] == [
        ("Platform's broker", "ok"),
        ("Hub", "fault"),
        ("Zigbee2MQTT", "fault"),
        ("Zigbee2MQTT", "unknown"),
        ("Home Assistant", "fault"),
    ]


def test_the_doctor_finds_a_damaged_database_and_a_stopped_platform(tmp_path):
    (tmp_path / "ingest.db").write_text("not a database" * 100)
    found = User(tmp_path)("doctor", "--data", tmp_path, "--json", exits=1)["items"]
    assert [it["check"] for it in found if it["verdict"] == "fault"] == ["Databases", "Platform"]


def test_a_hub_that_dies_is_started_again(home):
    (first := hub_process(home)).kill()
    first.wait()
    wait_for(lambda: hub_process(home))
    wait_for(lambda: home.up.output().count(f"Connected to {home.url}") == 2)


def test_a_hub_whose_password_is_changed_gets_back_in(home):
    [hub] = home.up.api.items(f"{home.path}/devices")
    wait_for(lambda: home.up.api.read(f"/devices/{hub['id']}")["connected"])
    home.user("device", "password", "hub")
    wait_for(lambda: "password was changed" in home.up.output())
    wait_for(lambda: home.up.api.read(f"/devices/{hub['id']}")["connected"])


async def test_a_hub_that_gives_no_sign_is_ended(tmp_path, monkeypatch):
    (tmp_path / "python").write_text("#!/bin/sh\nexec sleep 100\n")
    (tmp_path / "python").chmod(0o700)
    monkeypatch.setattr("sys.executable", str(tmp_path / "python"))
    monkeypatch.setattr(own_hub, "WATCHDOG", timedelta(seconds=0.05))
    with data_folder.hold(tmp_path) as folder:
        assert await own_hub._run_once(folder, {}) == "hung"


async def test_a_hub_that_runs_by_itself_is_not_cut_off_and_can_move_in(home, tmp_path):
    [hub] = home.up.api.items(f"{home.path}/devices")
    async with StaffApi(str(home.up.api.base_url), home.up.token) as api:
        with data_folder.hold(tmp_path) as folder:
            with pytest.raises(Failure, match="move its --data folder"):
                await own_home.find_or_make_hub(api, folder)
            (tmp_path / "hub").symlink_to(home.up.data / "hub")
            assert (await own_home.find_or_make_hub(api, folder))["id"] == hub["id"]


def test_a_restored_backup_has_the_same_home_and_hub(home):
    home.user("backup", home.folder / "backup.zip", "--data", home.up.data)
    home.up.stop()
    shutil.rmtree(home.up.data)
    home.user("restore", home.folder / "backup.zip", "--data", home.up.data)
    home.up.start()
    assert [it["id"] for it in home.up.api.items("/properties")] == [home.made["id"]]
    wait_for(lambda: home.up.api.read(f"{home.path}/hub")["inSync"])
    assert [it["name"] for it in home.up.api.items(f"{home.path}/devices")] == ["Hub"]


def test_a_taken_port_names_a_free_one():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(Failure) as refusal:
        Addresses("127.0.0.1", taken.getsockname()[1], free_port()).require_free()
    socket.create_server(
        ("127.0.0.1", int(re.search(r"--port (\d+)", str(refusal.value))[1]))
    ).close()


@pytest.mark.parametrize(("first", "ports"), [(None, (8080, 1883)), (["mqtt://pi"], (8090, 1884))])
def test_the_default_ports_stay_when_a_route_is_added_or_dropped(tmp_path, first, ports):
    for urls in (first, None, ["mqtt://pi"]):
        routes = RouteUrls.given(urls, None, None)
        at = options.addresses("::1", (None, None), None, None, routes=routes, folder=tmp_path)
        assert (at.port, at.mqtt_port) == ports
        last_start.write(tmp_path, routes, at.ports_by_option())


def test_the_port_of_the_homes_broker_is_not_taken_while_that_is_down(tmp_path):
    routes = RouteUrls.given(["mqtt://LocalHost"], None, None)
    with pytest.raises(Failure, match="--mqtt-port 1884"):
        options.addresses("0.0.0.0", (None, 1883), None, None, routes=routes, folder=tmp_path)


def test_the_web_page_of_zigbee2mqtt_is_told_from_its_broker(tmp_path):
    assert "web page" in User(tmp_path)("doctor", "--zigbee2mqtt", "http://localhost:1", exits=2)


def test_a_file_that_is_no_certificate_is_one_line_of_advice(tmp_path):
    (file := tmp_path / "notes").write_text("hello")
    ports = ["--port", str(free_port()), "--mqtt-port", str(free_port())]
    command = [*HEARTHBEAT, "up", "--data", tmp_path, *ports, "--cert", file, "--key", file]
    [line] = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    assert "PEM" in line
