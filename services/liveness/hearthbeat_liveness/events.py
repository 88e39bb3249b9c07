"""Handlers of other services' events. Each tolerates repeats and any order."""

from datetime import datetime
from functools import partial
from zoneinfo import ZoneInfo

from hearthbeat.common.v1.common_pb2 import STATUS_OFFLINE, STATUS_ONLINE
from hearthbeat.gateway.v1.events_pb2 import PropertyChanged, PropertyDeleted
from hearthbeat.gateway.v1.people_pb2 import MemberRemoved
from hearthbeat.ingest.v1.ingest_pb2 import (
    DEVICE_KIND_NODE,
    DeviceClaimed,
    DeviceDeleted,
    DeviceReleased,
    DeviceStatusChanged,
    HubAssigned,
)
from hearthbeat.routines.v1.routines_pb2 import WritesUnanswered
from hearthbeat_chassis.times import from_timestamp
from hearthbeat_liveness import node_moves, own_things, own_things_sync, tables
from hearthbeat_liveness.core import route as health
from hearthbeat_liveness.core.incidents import Watch, WatchChange
from hearthbeat_liveness.core.node import Placement
from hearthbeat_liveness.core.thing import HUB, OF_A_NODE
from hearthbeat_liveness.store import nodes, routes, things, watches
from hearthbeat_liveness.store.home import Chore, Store, unless_gone
from hearthbeat_model.thing_messages import Resync
from hearthbeat_model.topics import Channel
from hearthbeat_streams.consumers import EventHandlers


def handlers(store: Store) -> EventHandlers:
    return {
        PropertyChanged: partial(unless_gone, _home_changed, store),
        PropertyDeleted: partial(unless_gone, _home_deleted, store),
        MemberRemoved: partial(unless_gone, _member_removed, store),
        HubAssigned: partial(unless_gone, _hub_assigned, store),
        DeviceStatusChanged: partial(unless_gone, _device_status_changed, store),
        DeviceDeleted: partial(unless_gone, _device_deleted, store),
        DeviceClaimed: partial(_device_claimed, store),
        DeviceReleased: partial(unless_gone, _device_released, store),
        WritesUnanswered: partial(unless_gone, _writes_unanswered, store),
    }


async def _home_changed(store: Store, event: PropertyChanged) -> None:
    zone = ZoneInfo(event.time_zone)
    async with store.home(event.property_id) as home:
        if event.revision > home.row.home_revision:
            await home.update(home_revision=event.revision, time_zone=zone.key)


async def _home_deleted(store: Store, event: PropertyDeleted) -> None:
    async with store.home(event.property_id) as home:
        await home.erase()
    store.database.scrub()


async def _member_removed(store: Store, event: MemberRemoved) -> None:
    async with store.home(event.property_id) as home:
        await own_things.member_removed(home, event.user_id, erased=event.erased)
    if event.erased:
        store.database.scrub()


async def _hub_assigned(store: Store, event: HubAssigned) -> None:
    async with store.home(event.property_id) as home:
        if event.revision < home.row.hub_revision:
            return
        if event.device_id != home.row.hub_id:
            for route in await routes.of_hub(home):
                await routes.forget(home, route.id)
            await home.update(hub_since=home.now, recount_since=None)
        await home.update(hub_revision=event.revision, hub_id=event.device_id or None)
        await own_things_sync.check(home)
    if event.device_id:
        await store.bus.send(event.device_id, Channel.THINGS, Resync())


async def _device_status_changed(store: Store, event: DeviceStatusChanged) -> None:
    device = event.device
    # `not_heard_from` is the platform's or a relay's silence, and says nothing of the device.
    is_known = device.status in (STATUS_ONLINE, STATUS_OFFLINE)
    if not is_known and device.kind != DEVICE_KIND_NODE:
        return
    down, at = device.status == STATUS_OFFLINE, from_timestamp(event.at)
    async with store.home(device.property_id) as home:
        if device.id == home.row.hub_id:
            route = await routes.change(
                home, HUB, lambda known: health.with_status(known, down, at, home.now)
            )
            if down and route.lost:
                return  # The household already knows that the hub's things are out of reach.
            if not down and home.row.resync_at:
                await home.update(resync_at=home.now)
                home.chores.add(Chore.RESYNC)
        elif device.kind == DEVICE_KIND_NODE:
            await node_moves.status_changed(home, device.id, device.status, at)
        if is_known:
            change = WatchChange(device.id, device.name, down, device.explanation, at)
            await watches.observe(home, [change])


async def _writes_unanswered(store: Store, event: WritesUnanswered) -> None:
    """Refresh the things that did not answer a routine's write, even if the hub suspects none."""
    column = tables.things.c
    named = column.id.in_(list(event.endpoint_ids))
    sent_to = (column.route == HUB) | column.route.startswith(OF_A_NODE)
    async with store.home(event.property_id) as home:
        await things.have_refreshed(home, named & sent_to)


async def _device_claimed(store: Store, event: DeviceClaimed) -> None:
    if event.device.kind == DEVICE_KIND_NODE:
        await node_moves.place(store, [node_moves.placement_of(event.device)])


async def _device_released(store: Store, event: DeviceReleased) -> None:
    await _device_left(store, event.property_id, event.device_id, from_timestamp(event.at))


async def _device_deleted(store: Store, event: DeviceDeleted) -> None:
    await _device_left(store, event.property_id, event.device_id, store.now())


async def _device_left(store: Store, home_id: str, device_id: str, at: datetime) -> None:
    """Remove a device from its home.

    A blank watch dated now stays behind, so that a late status event changes nothing.
    """
    await node_moves.place(store, [Placement(device_id, None, at)])
    if not home_id:
        return  # The device was waiting to be claimed.
    async with store.home(home_id) as home:
        if not await nodes.of_home(home, tables.nodes.c.id == device_id):  # Not claimed again.
            await node_moves.leave(home, device_id)
            await watches.save(home, [Watch(device_id, changed_at=home.now)])
