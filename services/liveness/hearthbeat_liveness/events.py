"""What other services announce. Each handler tolerates repeats and any order."""

from functools import partial
from zoneinfo import ZoneInfo

from hearthbeat.common.v1.common_pb2 import STATUS_OFFLINE, STATUS_ONLINE
from hearthbeat.gateway.v1.events_pb2 import PropertyChanged, PropertyDeleted
from hearthbeat.ingest.v1.ingest_pb2 import DeviceDeleted, DeviceStatusChanged, HubAssigned
from hearthbeat_chassis.consumers import EventHandlers
from hearthbeat_chassis.times import from_timestamp
from hearthbeat_liveness.core.incidents import Change, Watch
from hearthbeat_liveness.store import watches
from hearthbeat_liveness.store.home import Store, unless_gone
from hearthbeat_model.thing_messages import Resync
from hearthbeat_model.topics import Channel


def handlers(store: Store) -> EventHandlers:
    return {
        PropertyChanged: partial(unless_gone, _property_changed, store),
        PropertyDeleted: partial(unless_gone, _property_deleted, store),
        HubAssigned: partial(unless_gone, _hub_assigned, store),
        DeviceStatusChanged: partial(unless_gone, _device_status_changed, store),
        DeviceDeleted: partial(unless_gone, _device_deleted, store),
    }


async def _property_changed(store: Store, event: PropertyChanged) -> None:
    zone = ZoneInfo(event.time_zone)
    async with store.home(event.property_id) as home:
        if event.revision > home.row.property_revision:
            await home.update(property_revision=event.revision, time_zone=zone.key)


async def _property_deleted(store: Store, event: PropertyDeleted) -> None:
    async with store.home(event.property_id) as home:
        await home.erase()


async def _hub_assigned(store: Store, event: HubAssigned) -> None:
    async with store.home(event.property_id) as home:
        if event.revision < home.row.hub_revision:
            return
        await home.update(hub_revision=event.revision, hub_id=event.device_id or None)
    if event.device_id:
        await store.bus.send(event.device_id, Channel.THINGS, Resync())


async def _device_status_changed(store: Store, event: DeviceStatusChanged) -> None:
    device = event.device
    # `not_heard_from` is the platform's or a relay's silence, and says nothing of the device.
    if device.status in (STATUS_ONLINE, STATUS_OFFLINE):
        down, at = device.status == STATUS_OFFLINE, from_timestamp(event.at)
        async with store.home(device.property_id) as home:
            await watches.observe(
                home, [Change(device.id, device.name, down, device.explanation, at)]
            )


async def _device_deleted(store: Store, event: DeviceDeleted) -> None:
    """A blank watch dated now stays behind, so that a late status event changes nothing."""
    async with store.home(event.property_id) as home:
        await watches.save(home, [Watch(event.device_id, changed_at=home.now)])
