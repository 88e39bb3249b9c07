"""Loading and saving nodes. Whoever changes one locks its home first, and then the node."""

from collections.abc import AsyncIterator, Collection, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, fields
from typing import Any

from sqlalchemy import ColumnElement, bindparam, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis.prepared import Prepared, among
from hearthbeat_liveness.core.node import Node
from hearthbeat_liveness.store.home import IN_LOCK_ORDER, Chore, Home, Store
from hearthbeat_liveness.tables import homes, nodes

_SELECT = select(*(nodes.c[each.name] for each in fields(Node))).order_by(nodes.c.id)
_NAMED = Prepared(_SELECT.where(among(nodes.c.id, "ids")))
_LOCKED = Prepared(_SELECT.where(among(nodes.c.id, "ids")).with_for_update())
_HOMES = Prepared(IN_LOCK_ORDER.where(among(homes.c.home_id, "ids"), ~homes.c.deleted))
_UPDATE = nodes.update().where(nodes.c.id == bindparam("key"))


@dataclass
class LockedNodes:
    """Some nodes and their homes, in one transaction."""

    connection: AsyncConnection
    nodes: dict[str, Node]
    """By id. Changed nodes are stored when the transaction ends."""
    homes: dict[str, Home] = field(default_factory=dict)
    """By id. A deleted home is missing."""


async def named(connection: AsyncConnection, ids: Iterable[str]) -> dict[str, Node]:
    return {row.id: Node(*row) for row in await _NAMED.rows(connection, ids=list(ids))}


async def of_home(home: Home, *where: ColumnElement[bool]) -> list[Node]:
    own = _SELECT.where(nodes.c.home_id == home.id, *where)
    return [Node(*row) for row in await home.connection.execute(own)]


async def save(connection: AsyncConnection, changed: Iterable[Node]) -> None:
    if rows := [vars(node) | {"key": node.id} for node in changed]:
        await connection.execute(_UPDATE, rows)


@asynccontextmanager
async def locked(
    store: Store, node_ids: Collection[str], home_ids: Collection[str]
) -> AsyncIterator[LockedNodes]:
    """Lock homes and then nodes.

    Since it was last read, a node may have moved to a home that is not in `home_ids`.
    """
    held: LockedNodes

    async def lock(connection: AsyncConnection) -> list[Any]:
        nonlocal held
        home_rows = await _HOMES.rows(connection, ids=list(home_ids))
        rows = await _LOCKED.rows(connection, ids=list(node_ids))
        held = LockedNodes(connection, {row.id: Node(*row) for row in rows})
        return home_rows

    async with store.homes(lock) as its_homes:
        held.homes, before = {home.id: home for home in its_homes}, dict(held.nodes)
        yield held
        changed = [node for node in held.nodes.values() if node != before[node.id]]
        await save(held.connection, changed)
    if any(node.resync_at for node in changed):
        store.wake[Chore.RESYNC_NODES].set()
