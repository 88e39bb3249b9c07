import grpc
import pytest

from hearthbeat.ingest.v1 import ingest_pb2, ingest_pb2_grpc
from hearthbeat_chassis import rpc_client, rpc_server
from hearthbeat_chassis.errors import INVALID, Problem, ProblemKind
from hearthbeat_chassis.settings import ServiceSettings
from tests.support.processes import free_port

SETTINGS = ServiceSettings(
    database_url="sqlite:///unused", nats_url="unused", service_token="t" * 16, migrate=False
)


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
    assert problem.kind is ProblemKind.INTERNAL
    assert "hunter2" not in problem.detail


async def test_a_service_that_is_down_is_unavailable():
    problem = await problem_from(f"127.0.0.1:{free_port()}", "GetHub", ingest_pb2.GetHubRequest())
    assert (problem.kind, problem.detail) == (503, "The ingest service is not answering.")


async def test_a_call_without_the_service_token_is_refused(address):
    async with grpc.aio.insecure_channel(address) as channel:
        with pytest.raises(grpc.aio.AioRpcError) as raised:
            await ingest_pb2_grpc.IngestServiceStub(channel).GetHub(ingest_pb2.GetHubRequest())
    assert raised.value.code() is grpc.StatusCode.UNAUTHENTICATED
