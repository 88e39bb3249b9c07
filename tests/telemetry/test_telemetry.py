"""Four services and a hub as real processes, exporting by the standard variables."""

import json
import re
import secrets
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from tests.drill import faults
from tests.drill.gateways import Gateways
from tests.drill.households import household
from tests.drill.installation import installed
from tests.drill.record import Record
from tests.support.swarm import swarm
from tests.support.waiting import eventually
from tests.telemetry.collector import collecting, labels

MANUAL = Path(__file__).parents[2] / "docs/reference/metrics.md"


@pytest.fixture(scope="module")
async def world(tmp_path_factory):
    """A run by hand, a sign-in, and a device with a wrong password have happened in it."""
    folder = tmp_path_factory.mktemp("site")
    with collecting() as collector:
        env = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
            "OTEL_BSP_SCHEDULE_DELAY": "300",
            "OTEL_METRIC_EXPORT_INTERVAL": "1000",
            "HEARTHBEAT_LOG_LEVEL": "debug",
        }
        async with (
            installed(folder, nodes=1, replicas=1, env=env) as site,
            Gateways(site) as api,
            household(api, Record(), folder, 0, site.mqtt_ports[0]) as home,
        ):
            run = await home.run()
            login = {
                "email": f"{secrets.token_hex(4)}@example.com",
                "password": secrets.token_hex(),
            }
            await api.create("/users", login)
            token = (await api.create("/sessions", login))["token"]
            device = await api.create(
                f"/properties/{home.id}/devices", {"name": "A", "kind": "node"}
            )
            wrong = secrets.token_hex()
            async with swarm([device["mqtt"] | {"password": wrong}], site.mqtt_ports):
                await eventually(lambda: causes_of_refusals(collector), interval=0.5)
            hidden = [login["password"], token, device["mqtt"]["password"], wrong]
            yield SimpleNamespace(collector=collector, site=site, run=run, hidden=hidden)


def causes_of_refusals(collector):
    points = collector.points()["hearthbeat.ingest.refusals"]
    return {labels(point)["cause"] for point in points} - {"unavailable"}


async def test_one_trace_follows_a_manual_run_to_the_hubs_result(world):
    def whole_trace():
        spans = world.collector.spans()
        ends = [s for _, s in spans if s.name == "run result" and s.kind == Span.SPAN_KIND_CONSUMER]
        trace = [pair for pair in spans if ends and pair[1].trace_id == ends[-1].trace_id]
        named = {(service.removeprefix("hearthbeat-"), s.name): s for service, s in trace}
        return named.keys() >= {http, rpc, lookup, offer, result} and named

    http = "gateway", "POST /routines/{routineId}/run"
    rpc = "routines", "hearthbeat.routines.v1.RoutinesService/StartRun"
    lookup = "ingest", "hearthbeat.ingest.v1.IngestService/GetHub"
    offer, result = ("routines", "send Offer"), ("routines", "run result")
    spans = await eventually(whole_trace, interval=0.5)
    assert not spans[http].parent_span_id
    for child, parent in ((rpc, http), (lookup, rpc), (offer, rpc), (result, rpc)):
        assert spans[child].parent_span_id == spans[parent].span_id
    assert labels(spans[result]) == {"run.id": world.run["id"], "run.status": world.run["status"]}


async def test_metrics_cover_lag_refusals_the_queue_and_outcomes_with_no_ids(world):
    def exported():
        points = world.collector.points()
        names = ("ingest.lag", "ingest.refusals", "runs.queued", "runs.finished")
        return all(f"hearthbeat.{name}" in points for name in names) and points

    points = await eventually(exported, interval=0.5)
    assert causes_of_refusals(world.collector) == {"wrong_password"}
    outcomes = [labels(point) for point in points["hearthbeat.runs.finished"]]
    assert outcomes[0]["cause"] == "manual"
    for name, series in points.items():
        [row] = re.findall(rf"^\| `{name}` \|.*", MANUAL.read_text(), re.MULTILINE)
        for label, value in {pair for point in series for pair in labels(point).items()}:
            assert f"`{label}`" in row
            assert not re.search(r"\b[a-z]+_[a-z0-9]{12}\b", str(value)), "that is an id"


async def test_lag_goes_on_growing_while_ingest_is_stuck(world):
    def lag():
        return [p.as_double for p in world.collector.points()["hearthbeat.ingest.lag"]][-1:]

    [before] = await eventually(lag)
    async with faults.postgres_stopped(world.site.postgres):
        await eventually(lambda: lag()[0] > before + 3, interval=0.5)


async def test_logs_are_json_and_neither_they_nor_the_exports_hold_a_secret(world):
    settings = world.site.settings
    hidden = [
        *world.hidden,
        *(settings[name] for name in ("service_token", "staff_token", "signing_seed")),
        *(urlsplit(settings[name]).password for name in ("nats_url", "nats_system_url")),
    ]
    exports = b"".join(body for bodies in [*world.collector.bodies.values()] for body in bodies)
    for [process] in world.site.replicas.values():
        text = process.log.read_text()
        lines = [json.loads(line) for line in text.split("\n")[:-1]]
        assert lines
        assert all(line.keys() >= {"timestamp", "levelname", "name", "message"} for line in lines)
        assert not [secret for secret in hidden if secret in text or secret.encode() in exports]
