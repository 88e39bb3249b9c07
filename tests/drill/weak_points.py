"""The links and disks that a drill builds into its installation, in order to break them."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from tests.drill.disks import Disk
from tests.drill.network import Link


@dataclass(frozen=True)
class WeakPoints:
    """Where a link or a disk is None, the installation connects directly or uses a plain folder."""

    to_postgres: Link | None = None
    """The link from the first replica of each service to PostgreSQL."""
    to_broker: Link | None = None
    """The link from the same replicas to the broker."""
    to_last_node: Link | None = None
    """The link between the last broker node and the others."""
    from_hubs: Link | None = None
    """The hubs' link, which also balances their load, since a hub knows one broker address."""
    postgres_disk: Disk | None = None
    first_node_disk: Disk | None = None


@asynccontextmanager
async def weak_points(*, with_disks: bool) -> AsyncIterator[WeakPoints]:
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        yield WeakPoints(
            to_postgres=await enter(Link()),
            to_broker=await enter(Link()),
            to_last_node=await enter(Link()),
            from_hubs=await enter(Link()),
            postgres_disk=stack.enter_context(Disk()) if with_disks else None,
            first_node_disk=stack.enter_context(Disk()) if with_disks else None,
        )
