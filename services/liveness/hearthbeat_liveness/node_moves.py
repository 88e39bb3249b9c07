"""Moves a node between homes. Its listed things join with it, and are erased when it leaves."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial

from hearthbeat.common.v1.common_pb2 import (
    STATUS_NOT_HEARD_FROM,
    STATUS_OFFLINE,
    STATUS_ONLINE,
    Status,
)
from hearthbeat.ingest.v1.ingest_pb2 import Device
from hearthbeat.liveness.v1.thing_events_pb2 import ThingEvent
from hearthbeat_chassis.database import insert
from hearthbeat_chassis.times import from_timestamp
from hearthbeat_liveness import node_inventory, tables
from hearthbeat_liveness.core import node as rules
from hearthbeat_liveness.core import route as health
from hearthbeat_liveness.core.node import Node, Placement
from hearthbeat_liveness.core.thing import node_route_id
from hearthbeat_liveness.readings import packer
from hearthbeat_liveness.store import jobs, nodes, routes, thing_events, things, watches
from hearthbeat_liveness.store.home import Chore, Home, Store
from hearthbeat_model.run import ActionResult


def placement_of(node: Device) -> Placement:
    claimed = node.property_id and node.HasField("claimed_at")
    return Placement(
        node.id,
        node.property_id or None,
        from_timestamp(node.claimed_at) if claimed else None,
        is_node=True,
        offline_since=from_timestamp(node.last_seen) if node.status == STATUS_OFFLINE else None,
    )


async def place(store: Store, placements: Sequence[Placement]) -> None:
    """Apply placements. A placement that is older than the node's last move changes nothing."""
    while placements:
        ids = sorted(each.device_id for each in placements)
        home_ids = {each.home_id for each in placements if each.home_id}
        async with store.write() as connection:
            # A placement can overtake the event that announces its home.
            for key, wanted in ((tables.homes.c.home_id, home_ids), (tables.nodes.c.id, ids)):
                if rows := [{key.key: id} for id in sorted(wanted)]:
                    new = insert(connection, key.table).on_conflict_do_nothing()
                    await connection.execute(new, rows)
            before = await nodes.named(connection, ids)
        home_ids |= {node.home_id for node in before.values() if node.home_id}
        overtaken = []
        async with nodes.locked(store, ids, home_ids) as held:
            for placement in placements:
                node = held.nodes.get(placement.device_id)
                if node is None or node.home_id not in (None, *held.homes):
                    overtaken.append(placement)
                else:
                    held.nodes[node.id] = await _place(store, held, node, placement)
        placements = overtaken


async def _place(store: Store, held: nodes.LockedNodes, node: Node, placement: Placement) -> Node:
    node = replace(node, is_node=node.is_node or placement.is_node)
    if (home := held.homes.get(placement.home_id or "")) is None:
        placement = replace(placement, home_id=None)
    if not rules.is_move(node, placement):
        return node
    parts = node_inventory.parts_of(held.connection, node)
    if node.home_id:
        await leave(held.homes[node.home_id], node.id)
    elif home and (whole := await parts.latest()):
        await node_inventory.take_whole(home, node.id, whole)
    await parts.clear()
    if home and (since := placement.offline_since):
        await status_changed(home, node.id, STATUS_OFFLINE, since)
    return rules.moved(node, placement, store.now())


async def status_changed(home: Home, node_id: str, status: Status.ValueType, at: datetime) -> None:
    """Apply a node's status to its things.

    A node that is back online is asked again for any resync that it has not answered.
    """
    down, unheard = status == STATUS_OFFLINE, status == STATUS_NOT_HEARD_FROM
    follow = partial(health.with_status, offline=down, unheard=unheard, at=at, now=home.now)
    await routes.change(home, node_route_id(node_id), follow)
    column = tables.nodes.c
    owing = (column.id == node_id, column.resyncs.is_not(None))
    if status == STATUS_ONLINE and (behind := await nodes.of_home(home, *owing)):
        await nodes.save(home.connection, [rules.behind(rules.caught_up(behind[0]), home.now)])
        home.chores.add(Chore.RESYNC_NODES)


async def leave(home: Home, node_id: str) -> None:
    """Erase the node's things, with their readings and history, and end their open jobs."""
    route = node_route_id(node_id)
    open_jobs = await jobs.of_home(home, jobs.OPEN, tables.jobs.c.route == route)
    await jobs.finish(
        home, [j.ending(ActionResult.UNCONFIRMED, health.NODE_LEFT) for j in open_jobs]
    )
    leaving = await things.of_home(home.connection, home.id, tables.things.c.route == route)
    if ids := [thing.id for thing in leaving]:
        thing_events.announce_moves(home, leaving, ThingEvent.KIND_RELEASED)
        await packer.erase(home, ids)
        await things.erase(home, ids)
        await watches.drop(home, ids)
        home.rearranged = True
    await routes.forget(home, route)
    spans = tables.route_spans
    await home.connection.execute(
        spans.delete().where(spans.c.home_id == home.id, spans.c.route == route)
    )
