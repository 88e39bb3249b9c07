import asyncio

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from hearthbeat_chassis.database import Database
from hearthbeat_cli.client.api import Api
from hearthbeat_cli.client.exits import Exit, Stop
from hearthbeat_cli.client.resource_base import Resource
from hearthbeat_gateway.web import dispatch
from tests.gateway.calls import answer, basic, new_home, on_postgresql, refusal
from tests.support.processes import free_port


@pytest.fixture
def database_kind():
    return "sqlite"


async def test_a_body_may_be_one_mebibyte_however_it_is_sent(api):
    async def in_chunks(body):
        yield body

    body = b'{"name": "Kettle"}'.ljust(2**20)
    answer(await api.post("/developer-apps", content=body), 201)
    for content in (body + b" ", in_chunks(body + b" ")):
        assert refusal(await api.post("/developer-apps", content=content)) == (
            413,
            "body_too_large",
        )


async def test_every_refusal_is_a_problem(api):
    home = await new_home(api)
    for method, path, expected in [
        ("GET", "/nowhere", (404, "not_found")),
        ("GET", "/console/nothing.js", (404, "not_found")),
        ("GET", "/properties/%00", (404, "not_found")),
        ("GET", "/devices/%00", (404, "not_found")),
        ("PUT", "/properties", (405, "method_not_allowed")),
        ("GET", "/properties?pageSize=1001", (422, "invalid_field")),
        ("GET", "/properties?pagesize=1", (422, "invalid_field")),
        ("GET", "/properties?pageToken=x", (422, "invalid_field")),
        ("GET", f"/properties/{home}/devices", (503, "unavailable")),
        ("GET", f"/properties/{home}/attention", (503, "unavailable")),
        ("GET", f"/properties/{home}/hub", (503, "unavailable")),
    ]:
        assert refusal(await api.request(method, path)) == expected, path


async def test_the_console_may_load_only_from_its_own_host(api):
    page = await api.get("/")
    assert page.headers["Content-Type"].startswith("text/html")
    assert page.headers["Content-Security-Policy"].startswith("default-src 'self';")
    assert page.text == (await api.get("/console/index.html")).text


@on_postgresql
async def test_an_app_over_its_limit_is_refused_on_every_replica(replica):
    async with replica(app_requests_per_minute=3) as a, replica(app_requests_per_minute=3) as b:
        app = answer(await a.post("/developer-apps", json={"name": "Kettle"}), 201)
        path = "/developer/v1/properties"
        tries = [await each.get(path, auth=basic(app["live"])) for each in (a, b, a, b, a)]
        assert [each.status_code for each in tries] == [200, 200, 200, 429, 429]
        assert 0 < int(tries[-1].headers["Retry-After"]) <= 60
        answer(await a.get(path, auth=basic(app["dev"])))


async def test_it_answers_probes_over_http_and_grpc(replica):
    bind = f"127.0.0.1:{free_port()}"
    async with replica(grpc_bind=bind) as api, grpc.aio.insecure_channel(bind) as channel:
        assert answer(await api.get("/healthz")) == answer(await api.get("/readyz"))
        checked = await health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
        assert checked.status == checked.SERVING


async def test_a_request_is_a_span_of_its_callers_trace_named_by_its_path(api, monkeypatch):
    provider, spans = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(spans))
    monkeypatch.setattr(dispatch, "tracer", provider.get_tracer("test"))
    await api.get("/properties/prp_x", headers={"traceparent": f"00-{7:032x}-{9:016x}-01"})
    (span,) = spans.get_finished_spans()
    assert (span.name, span.context.trace_id) == ("GET /properties/{propertyId}", 7)
    assert span.attributes["http.response.status_code"] == 404


async def test_a_full_disk_fails_readiness_and_the_command_line_names_it(api, monkeypatch):
    monkeypatch.setattr(Database, "_disk_is_full", lambda _: True)
    assert refusal(await api.get("/readyz")) == (503, "disk_full")
    with pytest.raises(Stop, match="disk is full") as stop:
        await asyncio.to_thread(Api(str(api.base_url)).get, Resource, "/readyz")
    assert stop.value.exit is Exit.UNREACHABLE
