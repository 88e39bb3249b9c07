import pytest

from tests.connector.fake_gateway import FakeGateway


@pytest.fixture
async def gateway():
    async with FakeGateway().serving() as fake:
        yield fake
