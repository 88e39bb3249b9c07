"""What the service does about other services' events. No handler calls another service."""

from functools import partial

from hearthbeat.gateway.v1.events_pb2 import PropertyChanged, PropertyDeleted
from hearthbeat.ingest.v1.ingest_pb2 import DeviceDeleted, DeviceReleased, HubAssigned
from hearthbeat.liveness.v1.liveness_pb2 import EffectFinished, HomeChanged
from hearthbeat_routines import installer
from hearthbeat_routines.core import admission, installation
from hearthbeat_routines.effects import EffectForwarder
from hearthbeat_routines.layouts import LayoutFollower
from hearthbeat_routines.store import homes, retention, run_ledger
from hearthbeat_routines.store.locked_home import lock_home
from hearthbeat_streams.consumers import EventHandlers
from hearthbeat_streams.runtime import Runtime


def handlers(
    runtime: Runtime, forwarder: EffectForwarder, layouts: LayoutFollower
) -> EventHandlers:
    return {
        PropertyChanged: partial(_home_changed, runtime),
        PropertyDeleted: partial(_home_deleted, runtime),
        HubAssigned: partial(_hub_assigned, runtime),
        DeviceDeleted: partial(_device_deleted, runtime),
        DeviceReleased: partial(_device_released, runtime),
        HomeChanged: layouts.note,
        EffectFinished: forwarder.finished,
    }


async def _home_changed(runtime: Runtime, event: PropertyChanged) -> None:
    place = installation.Place(event.revision, event.time_zone, event.latitude, event.longitude)
    async with lock_home(runtime, event.property_id) as locked:
        await installer.advance(locked, place)


async def _home_deleted(runtime: Runtime, event: PropertyDeleted) -> None:
    await retention.forget_history(runtime.database, event.property_id)
    async with lock_home(runtime, event.property_id) as locked:
        await installer.advance(locked, installation.HomeDeleted())
        await homes.erase(locked.connection, event.property_id, locked.now)
    runtime.database.scrub()


async def _hub_assigned(runtime: Runtime, event: HubAssigned) -> None:
    assignment = installation.Assignment(event.revision, event.device_id or None)
    async with lock_home(runtime, event.property_id) as locked:
        await installer.assign(locked, assignment)


async def _device_deleted(runtime: Runtime, event: DeviceDeleted) -> None:
    async with lock_home(runtime, event.property_id) as locked:
        hub = await homes.note_hub(locked.connection, event.device_id, deleted_at=locked.now)
        if hub.home_id:
            await installer.advance(locked, installation.HubDeleted(hub.id))
            await run_ledger.advance(locked, admission.HubLost(hub.id))


async def _device_released(runtime: Runtime, event: DeviceReleased) -> None:
    """The home treats a released hub as deleted, but any home may claim the hub again."""
    hub_id = event.device_id
    async with lock_home(runtime, event.property_id) as locked:
        assignment = locked.installation.assignment
        if assignment.hub_id == hub_id and assignment.revision > event.hub_revision:
            return  # This home has claimed it again.
        await homes.forget_hub(locked.connection, hub_id, event.property_id)
        await installer.advance(locked, installation.HubDeleted(hub_id))
        await run_ledger.advance(locked, admission.HubLost(hub_id))
