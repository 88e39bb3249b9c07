"""What the service does about other services' events. No handler calls another service."""

from functools import partial

from hearthbeat.gateway.v1.events_pb2 import PropertyChanged, PropertyDeleted
from hearthbeat.ingest.v1.ingest_pb2 import DeviceDeleted, DeviceReleased, HubAssigned
from hearthbeat.liveness.v1.liveness_pb2 import EffectFinished, HomeChanged
from hearthbeat_routines import installing
from hearthbeat_routines.core import admission, installation
from hearthbeat_routines.effects import Relay
from hearthbeat_routines.layouts import Follower
from hearthbeat_routines.store import homes, recording, retention
from hearthbeat_routines.store.visit import visiting
from hearthbeat_streams.consumers import EventHandlers
from hearthbeat_streams.runtime import Runtime


def handlers(runtime: Runtime, relay: Relay, layouts: Follower) -> EventHandlers:
    return {
        PropertyChanged: partial(_home_changed, runtime),
        PropertyDeleted: partial(_home_deleted, runtime),
        HubAssigned: partial(_hub_assigned, runtime),
        DeviceDeleted: partial(_device_deleted, runtime),
        DeviceReleased: partial(_device_released, runtime),
        HomeChanged: layouts.note,
        EffectFinished: relay.finished,
    }


async def _home_changed(runtime: Runtime, event: PropertyChanged) -> None:
    place = installation.Place(event.revision, event.time_zone, event.latitude, event.longitude)
    async with visiting(runtime, event.property_id) as visit:
        await installing.advance(visit, place)


async def _home_deleted(runtime: Runtime, event: PropertyDeleted) -> None:
    await retention.forget_history(runtime.database, event.property_id)
    async with visiting(runtime, event.property_id) as visit:
        await installing.advance(visit, installation.HomeDeleted())
        await homes.erase(visit.connection, event.property_id, visit.now)
    runtime.database.scrub()


async def _hub_assigned(runtime: Runtime, event: HubAssigned) -> None:
    assignment = installation.Assignment(event.revision, event.device_id or None)
    async with visiting(runtime, event.property_id) as visit:
        await installing.assign(visit, assignment)


async def _device_deleted(runtime: Runtime, event: DeviceDeleted) -> None:
    async with visiting(runtime, event.property_id) as visit:
        hub = await homes.note_hub(visit.connection, event.device_id, deleted_at=visit.now)
        if hub.home_id:
            await installing.advance(visit, installation.HubDeleted(hub.id))
            await recording.advance(visit, admission.HubLost(hub.id))


async def _device_released(runtime: Runtime, event: DeviceReleased) -> None:
    """To its home a released hub is as a deleted one, but any home may claim it again."""
    hub_id = event.device_id
    async with visiting(runtime, event.property_id) as visit:
        assignment = visit.installation.assignment
        if assignment.hub_id == hub_id and assignment.revision > event.hub_revision:
            return  # This home has claimed it again.
        await homes.forget_hub(visit.connection, hub_id, event.property_id)
        await installing.advance(visit, installation.HubDeleted(hub_id))
        await recording.advance(visit, admission.HubLost(hub_id))
