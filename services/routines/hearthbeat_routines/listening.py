"""What the service does about hubs' messages, other services' events and the passing of time."""

import logging
from dataclasses import dataclass
from datetime import datetime, timedelta

from opentelemetry import metrics

from hearthbeat.gateway.v1.events_pb2 import PropertyChanged, PropertyDeleted
from hearthbeat.ingest.v1.ingest_pb2 import DeviceDeleted, HubAssigned
from hearthbeat.liveness.v1.liveness_pb2 import EffectFinished, HomeChanged
from hearthbeat_chassis import set_aside, times
from hearthbeat_chassis.consumers import EventHandlers
from hearthbeat_chassis.hub_batch import FromHub
from hearthbeat_chassis.runtime import Runtime
from hearthbeat_model import run_messages as wire
from hearthbeat_model.topics import Channel
from hearthbeat_routines import installing, recording
from hearthbeat_routines.core import admission, installation, results, screening
from hearthbeat_routines.effects import Relay
from hearthbeat_routines.settings import NAME
from hearthbeat_routines.store import homes, routines, runs
from hearthbeat_routines.visit import Visit, visiting

# No due time is set nearer than this, so a sweep sees each in time to sleep until it.
SWEEP_INTERVAL = min(installation.FIRST_RETRY, admission.REPEAT_PAUSE)
SWEEP_BATCH = 100

log = logging.getLogger(__name__)
_queue_depth = metrics.get_meter(__name__).create_gauge(
    "hearthbeat.runs.queued", description="Starts by hand that no hub has accepted yet."
)


@dataclass(frozen=True)
class Listener:
    runtime: Runtime
    relay: Relay

    @property
    def handlers(self) -> EventHandlers:
        return {
            PropertyChanged: self._property_changed,
            PropertyDeleted: self._property_deleted,
            HubAssigned: self._hub_assigned,
            DeviceDeleted: self._device_deleted,
            HomeChanged: self._home_changed,
            EffectFinished: self.relay.finished,
        }

    async def hear(self, batch: list[FromHub[screening.Heard]]) -> None:
        for delivery in batch:
            await self._hear_one(delivery)

    async def _hear_one(self, delivery: FromHub[screening.Heard]) -> None:
        async with self.runtime.database.read() as connection:
            hub = await homes.hub(connection, delivery.hub_id)
        if hub is None or hub.property_id is None:
            return
        if isinstance(delivery.message, screening.UnreadableReport | screening.UnreadableNotice):
            log.warning("hub %s sent a %s that cannot be read", hub.id, delivery.message.type)
            subject, bus = f"{Channel.RUNS}.{hub.id}", self.runtime.bus
            original = set_aside.Original(subject, delivery.message.encode(), delivery.at)
            await set_aside.keep(bus, NAME, original, hub.id)
            await bus.send(hub.id, Channel.RUNS, delivery.message.answer)
        elif isinstance(delivery.message, wire.EffectRequest):
            await self.relay.request(hub.property_id, hub.id, delivery.message)
        else:
            async with visiting(self.runtime, hub.property_id) as visit:
                await _hear(visit, hub.id, delivery.message, delivery.at)

    async def sweep(self) -> timedelta | None:
        """Tick the homes that are due, and say how soon the next one is."""
        database, now = self.runtime.database, times.now()
        async with database.read() as connection:
            next_run, queued = await runs.backlog(connection)
            next_install = await homes.next_due(connection)
            _queue_depth.set(queued)
            soonest = min(filter(None, (next_run, next_install)), default=None)
            if soonest is None or soonest > now:
                return soonest - now if soonest else None
            installs = await homes.due(connection, now, SWEEP_BATCH)
            queues = await runs.due(connection, now, SWEEP_BATCH)
        for property_id in installs:
            async with visiting(self.runtime, property_id) as visit:
                await installing.advance(visit, installation.Tick())
        for property_id in queues:
            async with visiting(self.runtime, property_id) as visit:
                home = await homes.installation(visit.connection, property_id)
                await recording.advance(visit, home, admission.Tick())
        return timedelta(0)

    async def _property_changed(self, event: PropertyChanged) -> None:
        place = installation.Place(event.revision, event.time_zone, event.latitude, event.longitude)
        async with visiting(self.runtime, event.property_id) as visit:
            await installing.advance(visit, place)

    async def _property_deleted(self, event: PropertyDeleted) -> None:
        async with visiting(self.runtime, event.property_id) as visit:
            await installing.advance(visit, installation.HomeDeleted())
            await homes.erase(visit.connection, event.property_id, visit.now)

    async def _hub_assigned(self, event: HubAssigned) -> None:
        async with visiting(self.runtime, event.property_id) as visit:
            await installing.assign(
                visit, installation.Assignment(event.revision, event.device_id or None)
            )

    async def _device_deleted(self, event: DeviceDeleted) -> None:
        async with visiting(self.runtime, event.property_id) as visit:
            hub = await homes.note_hub(visit.connection, event.device_id, deleted_at=visit.now)
            if hub.property_id:
                home = await installing.advance(visit, installation.HubDeleted(hub.id))
                await recording.advance(visit, home, admission.HubLost(hub.id))

    async def _home_changed(self, event: HomeChanged) -> None:
        async with self.runtime.database.read() as connection:
            known = await homes.layout(connection, event.property_id)
            deleted = (await homes.installation(connection, event.property_id)).deleted
        if event.revision > known.revision and not deleted:
            layout = await installing.fetch_layout(self.relay.liveness, event.property_id)
            async with visiting(self.runtime, event.property_id) as visit:
                await installing.rearrange(visit, layout)


async def _hear(visit: Visit, hub_id: str, message: wire.RunsUp, at: datetime) -> None:
    home = await homes.installation(visit.connection, visit.property_id)
    match message:
        case wire.Receipt():
            await installing.advance(visit, installation.Received(hub_id, message, at))
        case wire.Free():
            await recording.advance(visit, home, admission.HubReady(hub_id))
        case wire.OfferAnswer():
            await recording.advance(visit, home, admission.Answered(hub_id, message))
        case wire.RunReport() if home.deleted:
            stored = wire.RunStored(run_id=message.run.id, sequence=message.sequence)
            visit.messages.append((hub_id, stored))
        case wire.RunReport():
            # Read again under the home's lock, since another replica may be deleting it.
            former = None if hub_id == home.holder else await homes.hub(visit.connection, hub_id)
            deleted = bool(former and former.deleted_at)
            report = message.model_copy(update={"run": screening.dated(message.run, at)})
            await recording.advance(visit, home, admission.Reported(hub_id, report, deleted))
        case wire.Notice():
            if not home.deleted:
                await visit.notify(await _message(visit, message))
            visit.messages.append((hub_id, wire.NoticeStored(id=message.id)))


async def _message(visit: Visit, notice: wire.Notice) -> results.Notification:
    briefs = await routines.briefs(visit.connection, visit.property_id, [notice.routine_id])
    layout = await homes.layout(visit.connection, visit.property_id)
    name = briefs.get(notice.routine_id, results.UNKNOWN_ROUTINE).name
    return results.message(notice, name, layout.name_of(notice.thing_id or ""))
