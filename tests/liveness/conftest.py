from contextlib import asynccontextmanager
from functools import partial

import nats
import pytest

from hearthbeat.ingest.v1.ingest_pb2 import HubAssigned
from hearthbeat.ingest.v1.ingest_pb2_grpc import add_IngestServiceServicer_to_server
from hearthbeat.liveness.v1.liveness_pb2_grpc import LivenessServiceStub
from hearthbeat_chassis import rpc_server, schema
from hearthbeat_chassis.database import Database
from hearthbeat_chassis.rpc_client import dial
from hearthbeat_liveness.service import start
from hearthbeat_liveness.settings import Settings
from hearthbeat_liveness.store.home import Store
from hearthbeat_streams.platform_bus import PlatformBus
from tests.liveness.peers import HOME, Clock, Connector, Household, Hub, Ingest
from tests.liveness.played_home import PlayedHome


@pytest.fixture
def ingest():
    return Ingest()


@pytest.fixture
async def settings(database_url, nats_url, ingest):
    base = Settings(
        database_url=database_url,
        nats_url=nats_url,
        service_token="t" * 16,
        ingest_address="",
        drain_seconds=0,
    )
    register = partial(add_IngestServiceServicer_to_server, ingest)
    async with rpc_server.serve(base, "hearthbeat.ingest.v1.IngestService", register) as address:
        yield base.model_copy(update={"ingest_address": address})


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
async def store(settings, database_url, clock):
    """Nothing runs in the background, so its events stay in the outbox."""
    database = Database(database_url)
    await schema.migrate(database, "liveness")
    async with PlatformBus.connect("liveness", settings) as connection:
        yield Store(database, connection, lambda: clock.now)
    await database.close()


@pytest.fixture
async def client(nats_url):
    client = await nats.connect(nats_url)
    yield client
    await client.close()


@pytest.fixture
def replica(settings, client):
    @asynccontextmanager
    async def replica():
        async with start(settings) as address, dial(address, settings) as channel:
            yield await Household(LivenessServiceStub(channel), client).connect()

    return replica


@pytest.fixture
async def home(replica):
    async with replica() as household:
        yield household


@pytest.fixture
async def hub(home, client):
    hub = await Hub(client, "hub_one").connect()
    await home.announce(HubAssigned(property_id=HOME, device_id=hub.id, revision=1))
    return hub


@pytest.fixture
def connector(home):
    return Connector(home)


@pytest.fixture
async def played(store, ingest, clock):
    return await PlayedHome(store, ingest, clock).begin()
