"""Detects a restored database and catches up, and tracks outages of this service and the gateway.

A counter goes up every few seconds, in the database and then in the broker. If the broker's is
ahead or missing, the database may be from a backup, and hubs and nodes are asked to resync.
"""

import logging
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from sqlalchemy import Row, func, literal, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis.database import Instant, insert
from hearthbeat_chassis.errors import Problem
from hearthbeat_chassis.periodic import every
from hearthbeat_liveness import tables
from hearthbeat_liveness.core import node
from hearthbeat_liveness.core.thing import OF_A_NODE
from hearthbeat_liveness.store import nodes
from hearthbeat_liveness.store.home import IN_LOCK_ORDER, Chore, Home, Store
from hearthbeat_liveness.store.things import OWN
from hearthbeat_liveness.sweeps import sweep
from hearthbeat_liveness.tables import homes, things
from hearthbeat_model.thing_messages import Resync
from hearthbeat_model.topics import Channel
from hearthbeat_streams import checkpoint, consumers

INTERVAL = timedelta(seconds=2)
# A longer time between checkpoints is an outage of this service.
PAUSE = timedelta(seconds=15)
# A snapshot of the whole machine takes the broker back too, and shows only as a long pause.
LONG_PAUSE = timedelta(minutes=5)
# The gateway counts as away after three missed check-ins.
GATEWAY_PAUSE = timedelta(seconds=30)
RESYNCS_A_SECOND = 50
SHORTEST_RETRY = timedelta(seconds=3)
LONGEST_RETRY = timedelta(hours=1)

_SERVICE = "liveness"

log = logging.getLogger(__name__)


async def keep_taking(store: Store, replicas: int) -> None:
    """Take checkpoints until stopped.

    The final checkpoint puts the broker ahead of every backup that was made while the service ran.
    """
    try:
        await every(INTERVAL, partial(take, store, replicas))
    finally:
        with suppress(Problem):  # If this hangs, the runtime cancels again.
            await take(store, replicas, stopping=True)


async def take(
    store: Store, replicas: int, *, starting: bool = False, stopping: bool = False
) -> None:
    alone = starting and not await consumers.are_being_consumed(store.bus, _SERVICE)
    advance = partial(_advance, store, alone=alone, stopping=stopping)
    await checkpoint.take(store.bus, _SERVICE, replicas, advance)


async def _advance(store: Store, copied: int | None, *, alone: bool, stopping: bool) -> int:
    async with store.write() as connection:
        now, only = store.now(), select(tables.checkpoint).with_for_update()
        if (last := (await connection.execute(only)).first()) is None:
            first = insert(connection, tables.checkpoint).values(
                id=1, number=0, at=now, resumed_at=now
            )
            await connection.execute(first.on_conflict_do_nothing())
            last = (await connection.execute(only)).one()
        restored, away = copied is None or copied > last.number, abs(now - last.at)
        # A backup from the last moment before a crash has the same count as the broker.
        crashed = alone and not last.stopped
        if restored or crashed or away > LONG_PAUSE:
            await _start_catching_up(connection, now, min(last.at, now))
            store.wake[Chore.RESYNC].set()
            store.wake[Chore.RESYNC_NODES].set()
        if restored:
            never_stale = OWN | things.c.route.startswith(OF_A_NODE)
            fresh = things.update().where(things.c.stale_at.is_not(None) | never_stale)
            await connection.execute(fresh.values(restored=True, stale_at=now))
            # A node may have been sold since the backup, and the events of that are gone.
            await connection.execute(tables.nodes.update().values(is_node=False))
        number: int = max(last.number, copied or 0) + 1
        resumed_at = now if restored or away > PAUSE else last.resumed_at
        await connection.execute(
            tables.checkpoint.update().values(
                number=number, at=now, resumed_at=resumed_at, stopped=stopping
            )
        )
    return number


async def _start_catching_up(connection: AsyncConnection, now: datetime, since: datetime) -> None:
    in_order = IN_LOCK_ORDER.with_only_columns(homes.c.home_id).where(~homes.c.deleted)
    living = homes.update().where(homes.c.home_id.in_(in_order.correlate(None)))
    recount_since = func.coalesce(homes.c.recount_since, literal(since, Instant))
    behind = living.values(behind_since=now, resync_at=now, recount_since=recount_since)
    if count := (await connection.execute(behind)).rowcount:
        log.info("the stored states may be behind, so %d homes are asked for theirs again", count)
    in_homes = tables.nodes.update().where(tables.nodes.c.home_id.is_not(None))
    await connection.execute(in_homes.values(resyncs=0, resync_at=now))


async def unbroken(connection: AsyncConnection, since: datetime, now: datetime) -> bool:
    """Whether the service has run with no outage from `since` until `now`."""
    last = (await connection.execute(select(tables.checkpoint))).first()
    return last is not None and last.resumed_at <= since and now - last.at <= PAUSE


async def gateway_checks_in(store: Store) -> None:
    async with store.write() as connection:
        last = (await connection.execute(select(tables.checkpoint).with_for_update())).first()
        now = store.now()
        since = _gateway_since(last, now)
        await connection.execute(
            tables.checkpoint.update().values(gateway_at=now, gateway_since=since)
        )


async def gateway_since(connection: AsyncConnection, now: datetime) -> datetime:
    """Since when connectors have been able to poll, or `now` while they cannot."""
    return _gateway_since((await connection.execute(select(tables.checkpoint))).first(), now)


def _gateway_since(last: Row[Any] | None, now: datetime) -> datetime:
    if last is None or last.gateway_at is None or abs(now - last.gateway_at) > GATEWAY_PAUSE:
        return now
    since: datetime = last.gateway_since
    return since


async def resync_due(store: Store) -> timedelta | None:
    """Ask each hub again, ever more rarely, until its inventory shows that it has heard."""

    async def ask(home: Home) -> None:
        if home.row.resync_at is None or home.row.resync_at > home.now:
            return  # Another replica came first.
        if home.row.hub_id is None:
            await home.update(resync_at=None)
            return
        pause = min(max((home.now - home.row.behind_since) / 2, SHORTEST_RETRY), LONGEST_RETRY)
        await home.update(resync_at=home.now + pause)
        await store.bus.send(home.row.hub_id, Channel.THINGS, Resync())

    pause = await sweep(store, homes.c.resync_at, ask, most_homes=RESYNCS_A_SECOND)
    return None if pause is None else max(pause, timedelta(seconds=1))


async def resync_due_nodes(store: Store) -> timedelta | None:
    due = tables.nodes.c.resync_at

    async def ask(home: Home) -> None:
        behind = await nodes.of_home(home, due <= home.now)
        await nodes.save(home.connection, [node.asked(each, home.now) for each in behind])
        for each in behind:
            await store.bus.send(each.id, Channel.THINGS, Resync())

    pause = await sweep(store, due, ask, most_homes=RESYNCS_A_SECOND)
    return None if pause is None else max(pause, timedelta(seconds=1))
