"""The units that `hearthbeat service install` writes."""

import configparser
import shlex
import socket
import stat
import subprocess
import tempfile

import pytest

from tests.client.user import User
from tests.support.processes import child, free_port

PASSWORD = "se$cret"


def written(tmp_path, *options):
    data = tmp_path / "my 100% data"
    user = User(tmp_path, SUDO_USER="root", HEARTHBEAT_RETENTION_DAYS="30", HEARTHBEAT_TOKEN="mine")
    user("service", "install", "--data", data, "--output", tmp_path / "out", *options)
    [file] = (tmp_path / "out").glob("*.service")
    return file, data


@pytest.fixture(params=["platform", "hub alone"])
def unit(request, tmp_path, mosquitto_port):
    broker = f"{PASSWORD}@127.0.0.1:{mosquitto_port}"
    options = ["--port", free_port(), "--mqtt-port", free_port()]
    if request.param == "hub alone":
        options = ["--platform", f"mqtt://dev_a:{broker}"]
    return written(tmp_path, "--zigbee2mqtt", f"mqtt://me:{broker}", *options)


def test_systemd_accepts_it_and_rates_its_sandbox_well(unit):
    verify = subprocess.run(["systemd-analyze", "verify", unit[0]], capture_output=True, text=True)
    assert (verify.returncode, verify.stderr) == (0, "")
    # Its scale of exposure runs from 0 to 100. An unconfined service gets 96.
    rate = ["systemd-analyze", "security", "--offline=true", "--threshold=25", unit[0]]
    subprocess.run(rate, check=True, capture_output=True)


def test_secrets_are_only_in_a_private_file(unit):
    variables = unit[0].with_suffix(".env")
    assert "cret" not in unit[0].read_text().replace("secrets", "")
    assert stat.S_IMODE(variables.stat().st_mode) == 0o600
    assert r"se\$cret" in variables.read_text()
    assert 'HEARTHBEAT_RETENTION_DAYS="30"' in variables.read_text()
    assert "mine" not in variables.read_text()


def test_its_command_says_that_it_is_ready_and_feeds_the_watchdog(unit):
    file, data = unit
    settings = configparser.ConfigParser(strict=False)
    settings.read(file)
    variables = dict(it.split("=", 1) for it in shlex.split(file.with_suffix(".env").read_text()))
    with (
        tempfile.TemporaryDirectory() as short,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager,
        (file.parent / "journal").open("w") as journal,
    ):
        manager.bind(f"{short}/notify")
        manager.settimeout(120)
        variables |= {"NOTIFY_SOCKET": f"{short}/notify", "WATCHDOG_USEC": "400000", "PATH": "/bin"}
        command = shlex.split(settings["Service"]["ExecStart"])
        with child(command, env=variables, stdout=journal, stderr=journal):
            assert [manager.recv(64) for _ in range(3)] == [b"READY=1", *[b"WATCHDOG=1"] * 2]
    assert data.exists()
    assert "code=" not in (file.parent / "journal").read_text()


def test_a_hub_alone_takes_no_port(tmp_path):
    options = ["--platform", "mqtt://dev_a:p@localhost", "--zigbee2mqtt", "mqtt://localhost"]
    assert "no port" in User(tmp_path)("service", "install", *options, "--port", "80", exits=2)
