import asyncio
from contextlib import suppress

import grpc
import pytest

from hearthbeat.gateway.v1.events_pb2 import PropertyDeleted
from hearthbeat.ingest.v1 import ingest_pb2, ingest_pb2_grpc
from hearthbeat_chassis import outbox, rpc_client, rpc_server
from hearthbeat_chassis.bus import SET_ASIDE
from hearthbeat_chassis.consumers import consume_events
from hearthbeat_chassis.database import Database
from hearthbeat_chassis.errors import INVALID, UNAVAILABLE, Kind, Problem
from hearthbeat_chassis.runtime import running
from hearthbeat_chassis.settings import ServiceSettings
from tests.support.processes import free_port
from tests.support.waiting import eventually

SETTINGS = ServiceSettings(
    database_url="sqlite:///unused", nats_url="unused", service_token="t" * 16, migrate=False
)


@pytest.fixture
async def runtime(database_url, nats_url):
    database = Database(database_url)
    async with database.write() as connection:
        await connection.run_sync(outbox.OUTBOX.create)
    await database.close()
    urls = {"database_url": database_url, "nats_url": nats_url}
    async with running("test", ServiceSettings(**SETTINGS.model_dump() | urls)) as runtime:
        yield runtime


async def announce(runtime, *ids):
    async with runtime.database.write() as connection:
        await outbox.announce(connection, *(PropertyDeleted(property_id=id) for id in ids))


async def test_an_event_is_published_only_if_its_transaction_commits(runtime):
    seen = []

    async def handle(event):
        seen.append(event.property_id)

    runtime.spawn(consume_events(runtime.bus, "test", {PropertyDeleted: handle}))
    with pytest.raises(ZeroDivisionError):
        async with runtime.database.write() as connection:
            await outbox.announce(connection, PropertyDeleted(property_id="rolled_back"))
            raise ZeroDivisionError
    await announce(runtime, "committed")
    assert await eventually(lambda: seen) == ["committed"]


async def test_poison_is_set_aside_and_an_outage_is_waited_out(runtime):
    seen, outages = [], [UNAVAILABLE(what="database")] * 4

    async def handle(event):
        if event.property_id == "poison":
            raise ValueError
        if outages:
            raise outages.pop()
        seen.append(event.property_id)

    runtime.spawn(consume_events(runtime.bus, "test", {PropertyDeleted: handle}))
    await announce(runtime, "poison", "sound")
    assert await eventually(lambda: seen) == ["sound"]
    kept = await runtime.bus.jetstream.get_last_msg(SET_ASIDE, "set_aside.>")
    assert (kept.seq, PropertyDeleted.FromString(kept.data).property_id) == (1, "poison")


async def test_a_task_that_swallows_its_cancellation_does_not_hold_up_a_stop(runtime):
    async def stubborn():
        with suppress(asyncio.CancelledError):
            started.set()
            await asyncio.Event().wait()
        await asyncio.Event().wait()

    started, work = asyncio.Event(), stubborn()
    runtime.spawn(work)
    await started.wait()
    await runtime.stop_tasks()
    assert work.cr_frame is None


class Faulty(ingest_pb2_grpc.IngestServiceServicer):
    async def GetHub(self, request, context):
        raise INVALID("do[0].set", why="must be 点灯")

    async def ListGaps(self, request, context):
        raise RuntimeError("password=hunter2")


@pytest.fixture
async def address():
    def register(server):
        ingest_pb2_grpc.add_IngestServiceServicer_to_server(Faulty(), server)

    async with rpc_server.serve(SETTINGS, "hearthbeat.ingest.v1.IngestService", register) as bound:
        yield bound


async def problem_from(address, method, request):
    async with rpc_client.dial(address, SETTINGS) as channel:
        with pytest.raises(Problem) as raised:
            await getattr(ingest_pb2_grpc.IngestServiceStub(channel), method)(request)
    return raised.value


async def test_a_problem_crosses_grpc_whole(address):
    problem = await problem_from(address, "GetHub", ingest_pb2.GetHubRequest())
    assert vars(problem) == vars(INVALID("do[0].set", why="must be 点灯"))


async def test_a_crash_tells_the_caller_nothing_of_its_cause(address):
    problem = await problem_from(address, "ListGaps", ingest_pb2.ListGapsRequest())
    assert problem.kind is Kind.INTERNAL
    assert "hunter2" not in problem.detail


async def test_a_service_that_is_down_is_unavailable():
    problem = await problem_from(f"127.0.0.1:{free_port()}", "GetHub", ingest_pb2.GetHubRequest())
    assert (problem.kind, problem.detail) == (503, "The ingest service is not answering.")


async def test_a_call_without_the_service_token_is_refused(address):
    async with grpc.aio.insecure_channel(address) as channel:
        with pytest.raises(grpc.aio.AioRpcError) as raised:
            await ingest_pb2_grpc.IngestServiceStub(channel).GetHub(ingest_pb2.GetHubRequest())
    assert raised.value.code() is grpc.StatusCode.UNAUTHENTICATED
