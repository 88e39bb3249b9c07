import pytest

from tests.ingest.rig import Broker, ingest


@pytest.fixture
def broker(tmp_path):
    with Broker(tmp_path) as running:
        yield running


@pytest.fixture
async def rig(broker, database_url):
    async with ingest(broker, database_url) as running:
        yield running
