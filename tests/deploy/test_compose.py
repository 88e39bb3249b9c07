import json
import os
import re

import pytest

from deploy.new_secrets import new_secrets
from hearthbeat_cli.operating.nats_server import find_or_install
from hearthbeat_ingest.broker.config import SERVICE_USER, SYSTEM_USER, issuer_of
from tests.deploy.chart import SERVICES, settings_of
from tests.deploy.tools import ROOT, output, run
from tests.support.platform import HEARTHBEAT
from tests.support.processes import child
from tests.support.waiting import wait_for

DEPLOY = ROOT / "deploy"


def resolve(env, *more):
    options = ["--file", DEPLOY / "compose.yaml", "--env-file", os.devnull, *more]
    text = run("docker-compose", *options, "config", "--format", "json", env=env)
    return json.loads(text)["services"]


@pytest.fixture(scope="module")
def services():
    return resolve(new_secrets())


@pytest.mark.parametrize("name", SERVICES)
def test_a_service_has_valid_settings_that_match_the_broker(services, name, monkeypatch):
    for variable, value in services[name]["environment"].items():
        monkeypatch.setenv(variable, value)
    settings, broker = settings_of(name)(), services["nats"]["environment"]
    assert services[name]["command"] == ["serve", name]
    assert settings.database_url.get_secret_value().endswith(f"@postgres/{name}")
    assert f"CREATE DATABASE {name};" in (DEPLOY / "databases.sql").read_text()
    assert (
        f"/{SERVICE_USER}:{broker['NATS_SERVICE_PASSWORD']}@"
        in settings.nats_url.get_secret_value()
    )
    if name == "ingest":
        system = settings.nats_system_url.get_secret_value()
        assert f"/{SYSTEM_USER}:{broker['NATS_SYSTEM_PASSWORD']}@" in system
        assert issuer_of(settings.signing_seed.get_secret_value()) == broker["NATS_ISSUER"]


def test_nats_server_accepts_its_file_and_variables(services):
    broker = services["nats"]
    [file] = (v["source"] for v in broker["volumes"] if v["target"] == broker["command"][-1])
    output(find_or_install(), "-t", "--config", file, env=broker["environment"])


def test_only_http_and_mqtt_are_published_and_only_on_loopback(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {(p["host_ip"], p["target"]) for p in ports} == {
        ("127.0.0.1", 8080),
        ("127.0.0.1", 1883),
    }


def test_the_hub_starts_from_its_variables_and_keeps_its_folder(mosquitto_port, tmp_path):
    given = {
        "HUB_ID": "dev_a",
        "HUB_PASSWORD": "p",
        "ZIGBEE2MQTT": f"mqtt://127.0.0.1:{mosquitto_port}",
    }
    hub = resolve(new_secrets() | given, "--profile", "hub")["hub"]
    variables = hub["environment"]
    assert [it["target"] for it in hub["volumes"]] == [variables["HEARTHBEAT_DATA"]]
    platform = variables["HEARTHBEAT_PLATFORM"].replace("nats:1883", f"127.0.0.1:{mosquitto_port}")
    here = {"HEARTHBEAT_DATA": str(tmp_path), "HEARTHBEAT_PLATFORM": platform}
    with child([*HEARTHBEAT, *hub["command"]], env=variables | here):
        wait_for((tmp_path / "dev_a.sqlite3").exists)


def test_without_secrets_it_says_how_to_make_them():
    with pytest.raises(AssertionError, match=re.escape("run make deploy/.env")):
        resolve({})
