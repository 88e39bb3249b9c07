"""Real gateways: alone in the test's own loop, or in front of the whole platform."""

import asyncio
import time
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

import httpx
import nats
import pytest

from hearthbeat_chassis import schema
from hearthbeat_chassis.bus import until_subscribed
from hearthbeat_chassis.database import Database
from hearthbeat_gateway.service import start
from hearthbeat_gateway.settings import Settings
from hearthbeat_streams import screens
from hearthbeat_streams.platform_bus import event_subject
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
async def sender(nats_url):
    """Sends screen updates, as another service does."""
    client, sender = await nats.connect(nats_url), screens.Sender()
    await sender.listen(client)
    await until_subscribed(client)
    yield sender
    await client.close()


@pytest.fixture
def show(sender):
    async def commit(home, event, revision=None):
        stamp = partial(asyncio.sleep, 0, revision or time.time_ns() // 1000)
        await sender.send(await sender.commit([(home, [event])], stamp, partial(asyncio.sleep, 0)))

    return commit


@pytest.fixture
async def publish(nats_url):
    """Puts an event on the bus, as another service's outbox does."""
    client = await nats.connect(nats_url)

    async def send(event):
        await client.jetstream().publish(event_subject(type(event)), event.SerializeToString())

    yield send
    await client.close()
