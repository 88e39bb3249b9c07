import gc
import uuid

import asyncpg
import pytest
from hypothesis import HealthCheck, settings

from tests.support import servers

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")
gc.set_threshold(50_000)  # At the default, collections take a seventh of the tests' own CPU.


def pytest_collection_modifyitems(items):
    """The longest files start first, so that none is left to run alone at the end."""
    first = ("end_to_end", "connector", "simulation", "upgrades")
    items.sort(key=lambda item: item.path.parent.name not in first)


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def postgres_url():
    with servers.postgres() as url:
        yield url


@pytest.fixture(params=["sqlite", "postgresql"])
def database_kind(request):
    return request.param


@pytest.fixture
def postgres_if_needed(request, database_kind):
    return request.getfixturevalue("postgres_url") if database_kind == "postgresql" else None


@pytest.fixture
async def database_url(postgres_if_needed, tmp_path):
    """An empty database of each kind in turn. Override `database_kind` to have only one."""
    if postgres_if_needed is None:
        return f"sqlite:///{tmp_path}/service.db"
    name = f"test_{uuid.uuid4().hex}"
    connection = await asyncpg.connect(f"{postgres_if_needed}/postgres")
    await connection.execute(f"CREATE DATABASE {name}")
    await connection.close()
    return f"{postgres_if_needed}/{name}"


@pytest.fixture
def nats_url(tmp_path):
    with servers.nats_server(tmp_path / "nats") as url:
        yield url


@pytest.fixture
def mosquitto_port(tmp_path):
    with servers.mosquitto(tmp_path) as port:
        yield port
