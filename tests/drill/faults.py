"""What a drill does to an installation. Each fault lasts for the length of its `async with`."""

import asyncio
import socket
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager
from typing import NamedTuple

from tests.drill import parts
from tests.drill.disks import Disk
from tests.drill.fleet import GRACE_SECONDS, Fleet
from tests.drill.gateways import Gateways
from tests.drill.households import BY_HAND, Household
from tests.drill.installation import Installation
from tests.drill.network import Link
from tests.drill.parts import Process
from tests.drill.record import Death
from tests.support.platform import LONDON
from tests.support.processes import is_listening
from tests.support.servers import LocalPostgres
from tests.support.waiting import eventually

BRIEFLY = 3
# Longer than a goodbye is held, and than a message may go unacknowledged.
A_WHILE = 12
PAST_A_GRACE = GRACE_SECONDS + 3


class Fault(NamedTuple):
    name: str
    seconds: float
    during: AbstractAsyncContextManager[None]


def every_part(site: Installation, fleet: Fleet, homes: Sequence[Household]) -> Iterator[Fault]:
    for first, second in site.replicas.values():
        yield Fault(f"kill {first.name}", BRIEFLY, killed(first))
        yield Fault(f"pause {second.name}", A_WHILE, paused(second))
        yield Fault(f"kill {second.name}", BRIEFLY, killed(second))
        yield Fault(f"pause {first.name}", A_WHILE, paused(first))
    for node, seconds in zip(site.nodes, (PAST_A_GRACE, A_WHILE, A_WHILE), strict=True):
        yield Fault(f"kill {node.name}", BRIEFLY, killed(node))
        yield Fault(f"pause {node.name}", seconds, paused(node))
    yield Fault("kill a hub inside a run", BRIEFLY, hub_cut_short(homes[0]))
    yield Fault("pause a hub", BRIEFLY, paused(homes[1].hub))
    yield Fault("pause PostgreSQL", A_WHILE, postgres_frozen(site.postgres))
    weak = site.weak
    yield Fault("cut replicas off from PostgreSQL", PAST_A_GRACE, cut(weak.to_postgres))
    yield Fault("cut replicas off from the broker", PAST_A_GRACE, cut(weak.to_broker))
    yield Fault("cut a node off from the others", PAST_A_GRACE, cut(weak.to_last_node))
    yield Fault("cut the hubs off", A_WHILE, cut(weak.from_hubs))
    if disk := weak.postgres_disk:
        yield Fault("fill PostgreSQL's disk", PAST_A_GRACE, postgres_full(site, disk, homes[0].api))
    if disk := weak.first_node_disk:
        yield Fault("fill a node's disk", PAST_A_GRACE, node_full(site.nodes[0], disk))
    yield from _whole_outages(site, fleet)


def each_kind(site: Installation, fleet: Fleet, homes: Sequence[Household]) -> Iterator[Fault]:
    firsts, seconds = zip(*site.replicas.values(), strict=True)
    yield from _whole_outages(site, fleet)
    yield Fault("kill a replica of each service", BRIEFLY, killed(*firsts))
    yield Fault("pause the other replicas", A_WHILE, paused(*seconds))
    yield Fault("cut a node off from the others", BRIEFLY, cut(site.weak.to_last_node))
    if disk := site.weak.postgres_disk:
        yield Fault("fill PostgreSQL's disk", BRIEFLY, postgres_full(site, disk, homes[0].api))


def _whole_outages(site: Installation, fleet: Fleet) -> Iterator[Fault]:
    yield Fault("stop the whole broker", PAST_A_GRACE, stopped(*site.nodes))
    yield Fault("restart PostgreSQL", BRIEFLY, postgres_stopped(site.postgres))
    yield Fault("drop all devices at once", A_WHILE, dropped(fleet))


@asynccontextmanager
async def killed(*processes: Process) -> AsyncIterator[None]:
    for process in processes:
        process.kill()
    yield
    await asyncio.gather(*(process.start() for process in processes))


@asynccontextmanager
async def stopped(*processes: Process) -> AsyncIterator[None]:
    await asyncio.gather(*(process.stop() for process in processes))
    yield
    await asyncio.gather(*(process.start() for process in processes))


@asynccontextmanager
async def paused(*processes: Process) -> AsyncIterator[None]:
    with ExitStack() as stack:
        for process in processes:
            stack.enter_context(process.paused())
        yield


@asynccontextmanager
async def postgres_stopped(postgres: LocalPostgres) -> AsyncIterator[None]:
    await asyncio.to_thread(postgres.stop)
    yield
    await asyncio.to_thread(postgres.start)


@asynccontextmanager
async def postgres_frozen(postgres: LocalPostgres) -> AsyncIterator[None]:
    with parts.frozen(postgres):
        yield


@asynccontextmanager
async def cut(link: Link | None) -> AsyncIterator[None]:
    assert link
    with link.cut():
        yield


@asynccontextmanager
async def postgres_full(site: Installation, disk: Disk, api: Gateways) -> AsyncIterator[None]:
    """Begins once a write has been refused. PostgreSQL stops if its log has no room."""

    async def is_refused() -> bool:
        home = {"name": "Filler".ljust(200, "x"), **LONDON}
        answer = await api.post(f"{site.gateway_urls[0]}/properties", json=home)
        assert answer.status_code in (201, 503), answer.text
        return not answer.is_success and (answer.json()["reason"] == "disk_full" or has_stopped())

    def has_stopped() -> bool:
        return not is_listening(site.postgres.port)

    with disk.full():
        await eventually(is_refused, parts.PATIENCE_SECONDS, 0)
        yield
    if has_stopped():
        await asyncio.to_thread(site.postgres.start)


@asynccontextmanager
async def node_full(node: Process, disk: Disk) -> AsyncIterator[None]:
    """nats-server switches JetStream off when its disk is full, until it is started again."""
    with disk.full():
        await eventually(lambda: "no space left" in node.log.read_text(), parts.PATIENCE_SECONDS)
        yield
    await node.stop()
    await node.start()


@asynccontextmanager
async def dropped(fleet: Fleet) -> AsyncIterator[None]:
    """As when a load balancer fails: every connection closes, and none can be made."""
    ports = list(fleet.ports)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        fleet.ports[:] = [closed.getsockname()[1]]
        for device in (*fleet.living, *fleet.doomed):
            device.drop()
        yield
    fleet.ports[:] = ports


@asynccontextmanager
async def hub_cut_short(home: Household) -> AsyncIterator[None]:
    """Kills the hub just after a write. The outage is the home's own, so it may be notified."""
    before = home.writes(BY_HAND)
    await eventually(lambda: home.writes(BY_HAND) > before, parts.PATIENCE_SECONDS, 0.005)
    start = time.time()
    async with killed(home.hub):
        yield
    await home.run()
    home.record.deaths[home.hub_id].append(Death(start, time.time()))
