"""The periodic check of routes: it notifies of lasting troubles, and probes refusing routes."""

from datetime import timedelta
from typing import TYPE_CHECKING

from sqlalchemy import func, select

from hearthbeat.ingest.v1.ingest_pb2 import ListGapsRequest
from hearthbeat_chassis.times import to_timestamp
from hearthbeat_liveness import checkpoints, tables
from hearthbeat_liveness.core import route as rules
from hearthbeat_liveness.store import routes, things
from hearthbeat_liveness.store.home import Home, Store
from hearthbeat_liveness.sweeps import sweep

if TYPE_CHECKING:
    from hearthbeat.ingest.v1.ingest_pb2_grpc import IngestServiceAsyncStub

# After the platform's own outage, hubs and connectors get this long to say how they are.
SETTLE = timedelta(seconds=40)

_DUE = tables.routes.c.due_at


async def look_at_due(store: Store, ingest: "IngestServiceAsyncStub") -> timedelta | None:
    now = store.now()
    async with store.read() as connection:
        first = await connection.scalar(select(func.min(_DUE)))
        if first is None or first > now:
            return None if first is None else first - now
        if not await checkpoints.unbroken(connection, now - SETTLE, now):
            return None
    if (await ingest.ListGaps(ListGapsRequest(since=to_timestamp(now - SETTLE)))).gaps:
        return None
    return await sweep(store, _DUE, _look)


async def _look(home: Home) -> None:
    gateway_since = await checkpoints.gateway_since(home.connection, home.now)
    for before in await routes.of_home(home.connection, home.id, home.now >= _DUE):
        after = rules.looked_at(before, gateway_since, home.now)
        await routes.save(home, before, after)
        if after.probed_at != before.probed_at:
            await _probe(home, after.id)


async def _probe(home: Home, route: str) -> None:
    """Ask the thing that was heard last, which is the likeliest to be well."""
    askable = [
        thing
        for thing in await routes.things_of(home, route)
        if thing.can_be_read and not thing.unreachable_since
    ]
    askable.sort(key=lambda it: it.state_updated_at.timestamp() if it.state_updated_at else 0)
    if askable:
        await things.have_refreshed(home, tables.things.c.id == askable[-1].id)
    else:  # No thing could show that the route is back, so assume that it is.
        await routes.change(home, route, lambda known: rules.working(known, home.now))
