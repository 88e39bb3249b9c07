"""All four services as real processes, while PostgreSQL is stopped or frozen."""

import pytest

from tests.drill import faults
from tests.drill.gateways import Gateways
from tests.drill.installation import installed
from tests.support.platform import LONDON
from tests.support.swarm import swarm
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
async def site(tmp_path_factory):
    async with installed(tmp_path_factory.mktemp("site"), nodes=1, replicas=1) as running:
        yield running


@pytest.mark.parametrize("away", [faults.postgres_stopped, faults.postgres_frozen])
async def test_requests_get_503_and_then_everything_recovers(site, away):
    async def is_online():
        return (await api.call("GET", f"/devices/{device['id']}"))["connected"]

    async with Gateways(site) as api:
        home = f"/properties/{(await api.create('/properties', {'name': 'Home', **LONDON}))['id']}"
        device = await api.create(f"{home}/devices", {"name": "Plug", "kind": "generic"})
        paths = ["/readyz", home, f"{home}/devices", f"{home}/endpoints", f"{home}/routines"]
        async with away(site.postgres):
            for path in paths:
                answer = await api.get(site.gateway_urls[0] + path)
                assert (answer.status_code, answer.json()["reason"]) == (503, "unavailable")
            assert (await api.get(f"{site.gateway_urls[0]}/healthz")).is_success
        for path in paths:
            await api.call("GET", path)
        async with swarm([device["mqtt"]], site.mqtt_ports):
            await eventually(is_online, interval=0.3)
    assert not [process.name for process in site.processes if process.crashed]
