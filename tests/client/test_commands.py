"""Signing in, status, why, devices and runs, against `hearthbeat up --demo`."""

import json
import re
import stat
import subprocess
import sys
from contextlib import contextmanager
from importlib.metadata import version

import pytest
from paho.mqtt import client as paho
from ruamel.yaml import YAML

from hearthbeat_cli.client import devices, runs
from hearthbeat_cli.client.commands.shared import DeviceKind
from hearthbeat_cli.client.exits import Exit
from hearthbeat_cli.client.resources import MqttCredentials
from hearthbeat_cli.client.terminal import Terminal
from hearthbeat_model.run import Run, RunStatus
from tests.client.user import User
from tests.support.processes import free_port
from tests.support.waiting import wait_for

PASSWORD = " correct horse "


def thing(platform, name):
    things = platform.api.items(f"/properties/{platform.home}/endpoints")
    return next(it for it in things if it["name"] == name)


def row(output, name):
    """The cells of the last line of output that contains the text."""
    line = [line for line in output.splitlines() if name in line][-1]
    return re.split(r" {2,}", line[line.index(name) :])


@pytest.fixture
def stranger(tmp_path):
    """A user on another machine."""
    return User(tmp_path / "elsewhere")


@pytest.fixture
def viewer(platform, request):
    email = f"{request.node.name[-20:]}@example.org"
    id = platform.api.call("POST", "/users", {"email": email, "password": PASSWORD})["id"]
    platform.api.call("PUT", f"/properties/{platform.home}/members/{id}", {"role": "viewer"})
    return email


def test_loading_the_commands_loads_no_library_that_they_use():
    script = "import sys, hearthbeat_cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"httpx", "pydantic", "ruamel.yaml", "rich.console", "grpc"}.isdisjoint(loaded)


def test_beside_the_platform_there_is_no_need_to_sign_in_or_to_name_the_home(user):
    user.env["HEARTHBEAT_HOME"] = ""
    output = user("status", exits=1)
    assert output.startswith("Demo home  14 online, 1 offline")
    assert row(output, "Front door") == ["Front door", "● online", "unlocked"]
    assert row(output, "Leak sensor")[2] == "dry, battery 94%"


def test_status_puts_trouble_first_and_why_explains_it(user):
    assert "Garden light did not answer" in user("why", "GARDEN", "light", "--refresh", exits=1)
    output = user("status", exits=1)
    assert output.splitlines()[2] == "Needs attention"
    assert output.splitlines()[3].startswith("  ✗ fault  Garden light is offline")
    assert row(output, "Garden light") == ["Garden light", "✗ offline", "was off"]
    things = user("status", "--json", exits=1)["things"]
    assert [it["name"] for it in things if it["status"] == "offline"] == ["Garden light"]
    told = user("why", "Garden light", "--json", exits=1)
    assert [it["status"] for it in told["history"]["items"]][:2] == ["offline", "online"]
    assert row(user("why", "hub"), "Routines") == ["Routines", "up to date"]


def test_readings_are_summed_up_or_printed_whole(user):
    assert "light.brightness" in user("readings", "porch light", exits=2)
    assert user("readings", "porch light", "--field", "on").startswith("Porch light  light.on")
    lines = user("readings", "porch light", "--field", "On", "--csv").splitlines()
    assert (lines[0], lines[1].partition(",")[2]) == ("at,value", "false")


def test_an_unknown_name_gets_the_nearest(user):
    assert "Did you mean “Porch light”?" in user("why", "proch light", exits=2)
    error = user("routine", "run", "god night", "--json", exits=2)["error"]
    assert (error["reason"], "“Good night”" in error["detail"]) == ("unknown_name", True)
    assert "Did you mean “Demo home”?" in user("status", "--home", "demo hom", exits=2)


@contextmanager
def renamed(platform, old, new):
    path = f"/endpoints/{thing(platform, old)['id']}"
    platform.api.call("PATCH", path, {"name": new})
    yield
    platform.api.call("PATCH", path, {"name": old})


def test_a_shared_name_is_never_guessed_and_the_room_tells_them_apart(user, platform):
    with renamed(platform, "Kitchen lamp", "Hall lamp"):
        assert "“Hall lamp (Kitchen)”" in user("why", "hall lamp", exits=2)
        assert row(user("why", "hall lamp (kitchen)"), "Room") == ["Room", "Kitchen"]


def test_a_name_stays_text_on_a_colour_terminal(user, platform):
    user.env |= {"FORCE_COLOR": "1", "TERM": "xterm"}
    with renamed(platform, "Window", "[red]:smile:[/x] \u202e"):
        output = user("why", "[red]:smile:[/x] \u202e")
    assert "\x1b[1m[red]:smile:[/x] \\u202e\x1b[0m" in output
    assert "“\\x1b]0;title\\x07”" in user("why", "\x1b]0;title\x07", exits=2)


def test_a_locale_without_the_marks_still_gets_the_words(user):
    user.env["PYTHONIOENCODING"] = "ascii"
    with user.started("why", "hub") as (process, output):
        assert (process.wait(), output().splitlines()[0]) == (0, "Hub  ? online")


def test_a_run_shows_each_action_and_is_then_in_the_history(user, platform):
    output = user("routine", "run", "porch at dusk")
    assert row(output, "✓ confirmed") == ["✓ confirmed", "Porch light", "on, 60%"]
    assert thing(platform, "Porch light")["state"]["light.brightness"] == 60
    receipt = user("routine", "run", "Remote switches the hall", "--no-wait", "--json")
    platform.api.finished(receipt["id"])
    assert [it["id"] for it in user("routine", "history", "-n", 1, "--json")["items"]] == [
        receipt["id"]
    ]
    history = user("routine", "history", "Porch at dusk", "--steps")
    assert ("✓ succeeded" in history, "Porch light" in history, "Remote" in history) == (1, 1, 0)
    assert row(user("why", "porch light", "--refresh"), "Just now")[1] == "It answered."
    assert "Last run" in user("why", "Porch at dusk")
    assert row(user("routine", "list"), "Good night")[1:] == ["● ready", "4 steps", "At 22:30."]


def test_a_runs_exit_code_is_its_outcome(user):
    user.apply(
        """
        - {name: Resting, enabled: no, do: {thing: Reading light plug, set: on}}
        - {name: Beyond it, do: {thing: Porch light, set: {color: "#ff0000"}}}
        - {name: By phone, when: {presence: occupied, source: phone}, do: {wait: 1}}
        """
    )
    assert "add --force" in user("routine", "run", "Resting", exits=7)
    assert user("routine", "run", "Resting", "--force", "--json")["status"] == "succeeded"
    assert "✗ failed" in user("routine", "run", "Beyond it", exits=1)
    assert user("routine", "run", "By phone", "--json", exits=5)["error"]["reason"] == (
        "not_executable"
    )
    assert "Add a person" in user("why", "By phone", exits=1)
    assert "By phone" in user("status", exits=1).split("\n\n")[1]


def test_a_routine_that_uses_an_offline_thing_is_not_shown_as_ready(user):
    user("why", "Garden light", "--refresh", exits=1)
    user.apply("- {name: Outdoors, do: {thing: Garden light, set: on}}")
    wait_for(lambda: row(user("routine", "list"), "Outdoors  ")[1] == "! warning")
    assert user("why", "Outdoors", exits=1).count("uses Garden light, which is offline") == 1


def test_a_run_names_the_routine_that_it_skipped(user):
    user.apply(
        """
        - {name: Never, only: {state: Window, field: battery, op: lt, value: 0}, do: {wait: 1}}
        - {name: Outer, do: {routine: Never}}
        """
    )
    assert row(user("routine", "run", "Outer"), "– skipped")[:2] == ["– skipped", "Never"]


def test_a_runs_line_has_its_delay_and_a_cancel_that_is_not_confirmed():
    at = "2030-01-01T00:00:00Z"
    run = Run(
        id="a",
        routine_id="b",
        routine_version=1,
        cause="time",
        status="running",
        delay_seconds=95,
        cancel_requested_at=at,
        explanation="The hub is running it.",
    )
    assert runs.outcome(run).plain == (
        "… running 1 min 35 s late  The hub is running it. (cancel asked for)"
    )
    done = run.model_copy(update={"status": RunStatus.CANCELLED, "delay_seconds": 0.3})
    assert runs.outcome(done).plain == "– cancelled  The hub is running it."


def test_pruning_first_says_which_routine_has_a_run_under_way(user, platform):
    without = user("routine", "export")
    user.apply("- {name: Long nap, do: {wait: 600}}")
    receipt = user("routine", "run", "Long nap", "--no-wait", "--json")
    warning = "“Long nap” has a run under way"
    assert warning in user.apply(without, "--prune", "--dry-run", exits=1)
    platform.api.call("POST", f"/runs/{receipt['id']}/cancel")
    platform.api.finished(receipt["id"])
    assert warning not in user.apply(without, "--prune")


@pytest.mark.parametrize(
    ("kind", "url", "plain_url", "said", "unsaid"),
    [
        ("esphome", "mqtt://a:1883", None, "  reboot_timeout: 0s\n", "TLS"),
        ("tasmota", "mqtts://a:8883", "mqtt://a:1883", "use mqtt://a:1883", "cannot connect"),
        ("wled", "mqtts://a:8883", "mqtt://a:1883", " 1883\n", "TLS"),
        ("wled", "mqtts://a:8883", None, "cannot connect", "32 characters"),
        ("wled", f"mqtt://{'a' * 33}:1883", None, "32 characters", "TLS"),
    ],
)
def test_the_settings_say_what_each_firmware_can_do(capsys, kind, url, plain_url, said, unsaid):
    names = dict.fromkeys(("client_id", "username", "password", "topic_prefix"), "a")
    devices.show_settings(
        Terminal(as_json=False), kind, MqttCredentials(url=url, plain_url=plain_url, **names)
    )
    output = capsys.readouterr().out
    assert (said in output, unsaid in output) == (True, False), output


def test_the_settings_of_a_new_device_bring_it_online(user):
    with user.started("device", "add", "Boiler", "--kind", "ESPHome", "--wait") as (
        process,
        output,
    ):
        wait_for(lambda: "Waiting" in output())
        assert "never connected" in user("why", "Boiler", exits=6)
        mqtt = YAML().load(output().split("\n\n")[1])["mqtt"]
        device = paho.Client(paho.CallbackAPIVersion.VERSION2, mqtt["client_id"])
        device.username_pw_set(mqtt["username"], mqtt["password"])
        device.connect(mqtt["broker"], mqtt["port"])
        device.publish(f"{mqtt['topic_prefix']}/status", "online", qos=1)
        wait_for(lambda: device.loop() is None or process.poll() is not None)
        assert (process.wait(), "● online" in output()) == (0, True)
    assert "already a device" in user("device", "add", "boiler", "--kind", "wled", exits=5)
    assert user("device", "password", "boiler", "--json")["mqtt"]["password"] != mqtt["password"]


def test_the_fleet_shows_the_hubs_version_and_finds_it_by_its_home(user):
    own = version("hearthbeat")
    wait_for(lambda: own in user("fleet"))
    assert row(user("fleet", "--firmware", own), own) == [own, "1", "0 of 1 offline"]
    found = user("fleet", "DEMO", "home", "--firmware", own, "--status", "online")
    assert row(found, "online")[:2] == ["online", own]
    assert user("fleet", "no such thing", "--json")["items"] == []
    assert "No device matches" in user("fleet", "no such thing")


def test_every_kind_that_the_api_has_gets_settings_with_its_password(user, platform):
    schemas = platform.api.read("/openapi.json")["components"]["schemas"]
    kind = schemas["NewDevice"]["properties"]["kind"]
    assert set(schemas.get(kind.get("$ref", "").rpartition("/")[2], kind)["enum"]) == set(
        DeviceKind
    )
    place = "--time-zone", "asia/tokyo", "--latitude", 35.7, "--longitude", 139.7
    assert user("home", "add", "Shed", *place, "--json")["timeZone"] == "Asia/Tokyo"
    for kind in DeviceKind:
        output = user("device", "add", kind, "--kind", kind, "--home", "shed")
        assert re.search(r"dev_\w+.*\b[0-9a-f]{32}\b", output, re.DOTALL), output
    user.env["HEARTHBEAT_HOME"] = ""
    assert "--home: “Demo home” or “Shed”." in user("status", exits=2)
    user("login", "--home", "Shed")
    assert user("status", exits=1).startswith("Shed  9 not heard from")


def test_a_password_signs_in_from_elsewhere_until_logout(platform, stranger, viewer):
    assert "hearthbeat login" in stranger("status", exits=3)
    stranger("login", platform.url, "--email", viewer, input="wrong\n", exits=3)
    stranger("login", f" {platform.url}/ ", "--email", viewer, input=f"{PASSWORD}\r\n")
    file = stranger.folder / "hearthbeat" / "login.json"
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    token = json.loads(file.read_text())["token"]
    assert stranger("login", "--home", "demo home", "--json")["user"]["email"] == viewer
    assert "Good night" in stranger("routine", "list")
    assert stranger("routine", "run", "Good night", "--json", exits=3)["error"]["reason"] == (
        "forbidden"
    )
    stranger("logout")
    stranger("routine", "list", exits=3)
    stranger.env |= {"HEARTHBEAT_URL": platform.url, "HEARTHBEAT_TOKEN": token}
    assert "does not accept" in stranger("routine", "list", exits=3)
    stranger.env["HEARTHBEAT_TOKEN"] = f"{platform.token}\n"
    assert "Demo home" in stranger("home", "list")


def test_an_api_token_signs_in_and_outlasts_signing_out(platform, stranger):
    token = platform.api.call("POST", "/tokens", {"name": "Laptop"})["token"]
    stranger("login", platform.url, "--token", input="wrong\n", exits=3)
    for _ in range(2):
        assert "Signed in" in stranger("login", platform.url, "--token", input=f" {token}\r\n")
        stranger("logout")


def test_the_printed_link_signs_in_once(platform, stranger):
    assert stranger("login", platform.sign_in_link, "--json")["user"]["staff"] is True
    stranger("login", platform.sign_in_link, exits=3)
    assert "Demo home" in stranger("home", "list")


def test_a_token_goes_only_to_its_own_platform(user):
    user.env["HEARTHBEAT_URL"] = f"http://127.0.0.1:{free_port()}"
    assert "where you are not signed in" in user("status", exits=3)
    user.env["HEARTHBEAT_TOKEN"] = "token"
    assert user("status", "--json", exits=4)["error"]["reason"] == "unreachable"


def test_watching_tells_a_new_role_and_ends_with_a_removal(platform, stranger, viewer):
    stranger("login", platform.url, "--email", viewer, input=f"{PASSWORD}\n")
    members = f"/properties/{platform.home}/members"
    id = next(it["userId"] for it in platform.api.items(members) if it["email"] == viewer)
    with stranger.started("status", "--watch") as (process, output):
        wait_for(lambda: "Watching" in output())
        platform.api.call("PUT", f"{members}/{id}", {"role": "member"})
        wait_for(lambda: "Your role here is now member." in output())
        platform.api.call("DELETE", f"{members}/{id}")
        assert (process.wait(60), "Lost the platform" in output()) == (5, False)


def test_watching_shows_changes_and_outlasts_a_killed_platform(platform, stranger):
    stranger("login", "--data", platform.data, "--home", "Demo home")
    path = f"/endpoints/{thing(platform, 'Blind')['id']}/commands"
    with (
        stranger.started("status", "--watch") as (_, output),
        stranger.started("status", "--watch", "--json") as (_, lines),
    ):
        wait_for(lambda: "Watching" in output() and lines())
        platform.api.call("POST", path, {"set": {"cover.position": 40}})
        wait_for(lambda: "~ changed      Blind  40% open" in output() and '"endpoint"' in lines())
        platform.kill()
        wait_for(lambda: "Lost the platform" in output() and '"lost"' in lines())
        assert "is not running in" in stranger("status", exits=4)
        platform.start()
        wait_for(lambda: "answers again" in output())
        assert json.loads(lines().splitlines()[0])["data"]["home"]["name"] == "Demo home"
    assert "Demo home" in stranger("home", "list")


def test_a_routine_in_a_file_is_rehearsed_by_the_hub_and_not_saved(platform, user, viewer):
    file, path = user.folder / "draft.yaml", f"/properties/{platform.home}"
    file.write_text(
        "name: Draft\nwhen: [{time: '07:00'}]\n"
        "do: [{http: 'http://127.0.0.1:9/hook/s3cret', headers: {X-Key: s3cret}}]\n"
    )
    before = platform.api.items(f"{path}/routines")

    output = user("routine", "rehearse", "-f", file, "--from", "-2d", "--to", "+1d", "--steps")

    assert output.startswith("Draft would run 3 times")
    assert (output.count("✓ accepted"), "s3cret" in output) == (3, False)
    assert "The hub has no journal of this time." not in output  # The demo has a made-up week.
    long_ago = user("routine", "rehearse", "-f", file, "--from", "-12d", "--to", "-10d")
    assert "The hub has no journal of this time." in long_ago
    assert platform.api.items(f"{path}/routines") == before
    assert "--from takes a time" in user("routine", "rehearse", "x", "--from", "soon", exits=2)
    session = platform.api.call("POST", "/sessions", {"email": viewer, "password": PASSWORD})
    user.env["HEARTHBEAT_TOKEN"], user.env["HEARTHBEAT_URL"] = session["token"], platform.url
    assert "role" in user("routine", "rehearse", "-f", file, exits=Exit.NOT_ALLOWED)
