"""Stores a node's inventory. An unclaimed node's inventory is kept until a home claims the node."""

from dataclasses import replace
from datetime import datetime

from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_liveness import tables, thing_updates
from hearthbeat_liveness.core import node as rules
from hearthbeat_liveness.core import route as health
from hearthbeat_liveness.core.clock import outranks
from hearthbeat_liveness.core.inventory import from_node
from hearthbeat_liveness.core.node import Node
from hearthbeat_liveness.core.thing import node_route_id
from hearthbeat_liveness.hub_message_parser import NO_ADDRESS
from hearthbeat_liveness.store import routes
from hearthbeat_liveness.store.home import Home
from hearthbeat_liveness.store.inventory_parts import InventoryParts
from hearthbeat_model.document import Message
from hearthbeat_model.thing_messages import Inventory, InventoryStored, Resync


def parts_of(connection: AsyncConnection, node: Node) -> InventoryParts:
    return InventoryParts(connection, tables.node_parts.c.node_id, node.id, node.home_id)


async def take_part(
    parts: InventoryParts,
    node: Node,
    home: Home | None,
    message: Inventory,
    at: datetime,
    now: datetime,
) -> tuple[Node, list[Message]]:
    """Returns the node as it is afterwards, and the replies to it."""
    if outranks(node.inventory_at, at, now) or not (whole := await parts.add(message, at)):
        return node, []
    # Reports of newcomers may have come first, and been dropped as unknown.
    behind = node.resyncs is not None
    if home:
        await parts.clear()
        behind |= await take_whole(home, node.id, whole)
    after = replace(rules.caught_up(node), inventory_at=at, features=list(whole[0].features))
    stored = InventoryStored(id=whole[0].id, keeps_readings=True)
    return after, [*([Resync()] if behind else []), stored]


async def take_whole(home: Home, node_id: str, whole: list[Inventory]) -> bool:
    """Apply a complete inventory, and return whether it changed the home's things."""
    route = node_route_id(node_id)
    # A group's members are listed too, and a command to their room would write to them twice.
    things = [(thing, part) for part in whole for thing in part.things if not thing.members]
    listings = [from_node(thing, node_id, part.features) for thing, part in things]
    usable = [listing for listing in listings if listing.address != NO_ADDRESS]
    result = await thing_updates.take_listings(home, route, usable)
    left_out = [*result.turned_away, *(it.name for it in listings if it.address == NO_ADDRESS)]
    await routes.change(home, route, lambda known: health.leaving_out(known, left_out, home.now))
    return bool(result.joined or result.changed)
