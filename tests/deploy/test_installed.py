"""The services, run with the commands, variables and broker configuration of the chart."""

import http.client
import json
import os
import re
import sys

import psutil
import pytest

from tests.chassis.managed import TlsPostgres
from tests.deploy import maker_page
from tests.deploy.chart import SERVICES, of_kind, render
from tests.deploy.installation import GRPC_NAME, Installation
from tests.deploy.tools import ROOT, documents, output, run, tool
from tests.support.platform import LONDON
from tests.support.processes import child
from tests.support.waiting import wait_for

CALLED = SERVICES[:-1]
FROM_SECRET = ("NATS_SERVICE_PASSWORD", "NATS_SYSTEM_PASSWORD", "NATS_ISSUER")
# A broker of the user's own, given what docs/maker/kubernetes.md says that it needs.
OWN_NATS = {
    "name": "nats",
    "args": ["--config", "/etc/nats/nats.conf"],
    "env": [
        {"name": "SERVER_NAME", "value": "own"},
        *(
            {"name": n, "valueFrom": {"secretKeyRef": {"name": "own", "key": n}}}
            for n in FROM_SECRET
        ),
    ],
    "volumeMounts": [
        {"name": "config", "mountPath": "/etc/nats"},
        {"name": "tls", "mountPath": "/etc/nats-certs/mqtt"},
        {"name": "tls", "mountPath": "/etc/nats-certs/nats"},
        {"name": "data", "mountPath": "/data"},
    ],
}
OWN_VOLUMES = [
    {"name": "config", "configMap": {"name": "hearthbeat-broker"}},
    {"name": "tls", "secret": {"secretName": "broker-tls"}},
    {"name": "data", "emptyDir": {}},
]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    tool("helm")
    folder = tmp_path_factory.mktemp("node")
    with (
        TlsPostgres() as postgres,
        Installation(
            folder, postgres.url, official_chart=False, database_ca=postgres.ca
        ) as installed,
    ):
        broker = {
            "metadata": {"labels": {}},
            "spec": {"containers": [OWN_NATS], "volumes": OWN_VOLUMES},
        }
        installed.start(broker, address=installed.broker_address)
        installed.start_services("routines")
        yield installed


@pytest.fixture(scope="module")
def device(installed):
    with installed.device_online() as device:
        yield device


@pytest.fixture
def variables(installed):
    """Those that docs/maker/internal-api.md asks its reader to set."""
    addresses = {
        name.upper(): f"{installed.ready(name)[0].address}:{installed.ports['grpc']}"
        for name in SERVICES
    }
    return addresses | {
        "PATH": f"{tool('grpcurl').parent}{os.pathsep}{os.environ['PATH']}",
        "SERVICE_TOKEN": installed.secrets["SERVICE_TOKEN"],
        "GRPC_CA": str(installed.grpc_ca),
        "GRPC_NAME": GRPC_NAME,
        "PROPERTY_ID": installed.home,
    }


def examples(language):
    page = (ROOT / "docs/maker/internal-api.md").read_text()
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", page, re.DOTALL | re.MULTILINE))


def test_a_device_reads_online_over_tls(installed, device):
    read = installed.api.read(f"/devices/{device['id']}")
    assert (read["status"], read["connected"]) == ("online", True)


def test_the_manuals_grpcurl_lists_and_calls_each_service(installed, device, variables):
    installed.api.call("POST", f"/properties/{installed.home}/rooms", {"name": "Cellar"})
    routine = {"name": "Greet", "do": [{"kind": "notify", "text": "Hello"}]}
    routines = f"/properties/{installed.home}/routines"
    wait_for(lambda: installed.api.post(routines, json=routine).is_success)
    printed = output("bash", "-euc", examples("sh"), env=variables)
    for name in CALLED:
        assert f"hearthbeat.{name}.v1.{name.title()}Service" in printed.splitlines()
    for answer in (device["id"], "STATUS_ONLINE", "Cellar", "Greet", "SERVING"):
        assert answer in printed


def test_the_manuals_python_caller_reads_devices_and_an_errors_reason(device, variables):
    printed = output(sys.executable, "-c", examples("python"), env=variables)
    assert printed.splitlines() == ["Boiler STATUS_ONLINE", "NOT_FOUND not_found"]


def test_the_makers_page_makes_every_secret_that_its_values_need(tmp_path):
    """No cluster is at hand, so the tools that need one only print their arguments."""
    tools = ("docker", "make", "kubectl", "helm")
    printing = "".join(f'{name}() {{ echo {name} "$@"; }}\n' for name in tools)
    printed = output("bash", "-euc", printing + maker_page.INSTALL, **maker_page.clone(tmp_path))
    [values] = documents((tmp_path / "values.yaml").read_text())
    objects = render(values)
    text = (
        json.dumps(list(objects.values()))
        + objects["ConfigMap", "hearthbeat-broker"]["data"]["nats-values.yaml"]
    )
    needed = re.findall(r'(?:"secretKeyRef": {[^}]*"name"|secretName"?): "?([\w-]+)', text)
    assert set(needed) == set(re.findall(r"create secret \w+ (\S+)", printed))
    pods = [found["spec"]["template"]["spec"] for found in of_kind(objects, "Deployment", "Job")]
    images = {container["image"] for pod in pods for container in pod["containers"]}
    assert images == set(re.findall(r"docker push (\S+)", printed))
    assert ("Service", "hearthbeat-mqtt") in objects
    assert [it["spec"]["rules"][0]["host"] for it in of_kind(objects, "Ingress")] == [
        "home.example.org"
    ]


def test_the_makers_page_ends_with_a_claimed_device_that_obeys(installed, tmp_path):
    api, options, log = installed.api, maker_page.clone(tmp_path), tmp_path / "firmware.log"
    options["env"]["SSL_CERT_FILE"] = str(installed.broker_ca)
    secrets = "".join(f"{name}={value}\n" for name, value in installed.secrets.items())
    (tmp_path / "deploy/.env").write_text(secrets)

    def follow(step):
        step = step.replace("https://home.example.org", str(api.base_url))
        return output("bash", "-euo", "pipefail", "-c", step, **options)

    follow(maker_page.SIGN_IN + maker_page.MAKE)
    start = maker_page.START.replace("python ", "exec python ")
    with log.open("w") as lines, child(["bash", "-euc", start], stdout=lines, **options):
        wait_for(lambda: api.read("/fleet?search=PLUG-0001&status=online")["items"])
        follow(maker_page.CLAIM)
        [home] = api.read("/properties?search=bench")["items"]
        things = f"/properties/{home['id']}/endpoints"
        wait_for(lambda: [it["state"] for it in api.items(things)] == [{"switch.on": False}])
        assert follow(maker_page.SWITCH) == maker_page.SWITCHED
        assert log.read_text() == "relay on\n"


def test_firmware_without_tls_reads_online_beside_it(installed):
    with installed.device_online(tls=False) as plain:
        assert installed.api.read(f"/devices/{plain['id']}")["connected"]
        installed.api.call("DELETE", f"/devices/{plain['id']}")


def test_a_call_needs_the_token_and_the_probes_port_serves_no_calls(installed, variables):
    method = "hearthbeat.ingest.v1.IngestService/GetFleet"
    tls = ["-cacert", installed.grpc_ca, "-authority", GRPC_NAME]
    with pytest.raises(AssertionError, match="Unauthenticated"):
        run("grpcurl", *tls, variables["INGEST"], method)
    probes = f"{installed.ready('ingest')[0].address}:{installed.ports['health']}"
    known = ["-import-path", ROOT / "protos", "-proto", "hearthbeat/ingest/v1/ingest.proto"]
    with pytest.raises(AssertionError, match="Unimplemented"):
        run("grpcurl", "-plaintext", *known, probes, method)


def test_a_caller_holds_every_replica_and_finds_those_that_replace_them(installed):
    gateway = psutil.Process(installed.ready("gateway")[0].process.pid)

    def answered_while_holding(pods):
        answer = installed.api.get(f"/properties/{installed.home}/routines")
        held = {link.raddr.ip.split(":")[-1] for link in gateway.net_connections() if link.raddr}
        return answer.is_success and {pod.address for pod in pods} <= held

    old = installed.ready("routines")
    assert len(old) == 2
    wait_for(lambda: answered_while_holding(old))
    new = installed.replica("routines").until_ready()
    for pod in old:
        pod.delete()
    assert [pod.process.wait(60) for pod in old] == [0, 0]
    wait_for(lambda: answered_while_holding([new]))


def test_a_pod_that_is_told_to_stop_finishes_the_request_in_progress(installed):
    pod = installed.replica("gateway").until_ready()
    body = json.dumps({"name": "Late", **LONDON}).encode()
    link = http.client.HTTPConnection(pod.address, pod.port("http"), timeout=60)
    headers = {"Authorization": f"Bearer {installed.token}", "Content-Length": len(body)}
    link.request("POST", "/properties", headers=headers | {"Expect": "100-continue"})
    assert link.sock.recv(100).startswith(b"HTTP/1.1 100")
    pod.delete()
    wait_for(lambda: not pod.passes("readinessProbe"))
    link.send(body)
    assert link.getresponse().status == 201
    link.close()
    assert pod.process.wait(60) == 0
