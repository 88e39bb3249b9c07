"""Real gateways: alone in the test's own loop, or in front of the whole platform."""

import uuid
from contextlib import AsyncExitStack, asynccontextmanager

import httpx
import nats
import pytest

from hearthbeat_chassis import schema
from hearthbeat_chassis.bus import MESSAGE_ID, event_subject
from hearthbeat_chassis.database import Database
from hearthbeat_gateway.service import start
from hearthbeat_gateway.settings import Settings
from tests.gateway.calls import STAFF_TOKEN, bearer
from tests.gateway.world import World
from tests.support.platform import Platform, hub
from tests.support.processes import free_port
from tests.support.servers import mosquitto


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("world")
    with Platform(folder) as platform, mosquitto(folder) as home_broker:
        world = World(platform)
        with hub(folder / "hub", world.hub, home_broker):
            yield world


@pytest.fixture
def replica(database_url, nats_url):
    """Starts a gateway on the test's database and broker, and gives a client that is staff."""

    @asynccontextmanager
    async def running(**changes):
        nobody = f"127.0.0.1:{free_port()}"
        settings = {
            "database_url": database_url,
            "nats_url": nats_url,
            "service_token": "service-token-for-tests",
            "staff_token": STAFF_TOKEN,
            "http_port": 0,
            "ingest_address": nobody,
            "liveness_address": nobody,
            "routines_address": nobody,
        }
        async with AsyncExitStack() as stack:
            address = await stack.enter_async_context(start(Settings(**settings | changes)))
            client = httpx.AsyncClient(
                base_url=f"http://{address}",
                headers=bearer(STAFF_TOKEN),
                timeout=60,
                trust_env=False,
            )
            yield await stack.enter_async_context(client)

    return running


@pytest.fixture
async def api(replica):
    async with replica() as client:
        yield client


@pytest.fixture
async def database(database_url):
    opened = Database(database_url)
    await schema.migrate(opened, "gateway")
    yield opened
    await opened.close()


@pytest.fixture
async def publish(nats_url):
    """Puts an event on the bus, as another service's outbox does."""
    client = await nats.connect(nats_url)

    async def send(event, message_id=None):
        headers = {MESSAGE_ID: message_id or uuid.uuid4().hex}
        subject = event_subject(type(event))
        await client.jetstream().publish(subject, event.SerializeToString(), headers=headers)

    yield send
    await client.close()
