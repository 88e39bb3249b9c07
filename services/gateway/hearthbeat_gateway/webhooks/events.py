"""Turns the services' internal events into the public ones that webhooks send."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from google.protobuf.message import Message
from pydantic_core import to_json

from hearthbeat.common.v1.common_pb2 import STATUS_OFFLINE, STATUS_ONLINE
from hearthbeat.ingest.v1.ingest_pb2 import (
    Device,
    DeviceClaimed,
    DeviceReleased,
    DeviceStatusChanged,
    UnclaimedStatusChanged,
)
from hearthbeat.liveness.v1.thing_events_pb2 import ThingEvent, ThingEvents
from hearthbeat.routines.v1.run_events_pb2 import RunFinished
from hearthbeat_chassis.times import from_timestamp
from hearthbeat_gateway.webhooks.documents import EventKind

StatusChange = DeviceStatusChanged | UnclaimedStatusChanged

# `not_heard_from` has no event: it means that the platform or a relay is silent, not the device.
DEVICE_KINDS = {STATUS_ONLINE: EventKind.DEVICE_ONLINE, STATUS_OFFLINE: EventKind.DEVICE_OFFLINE}
_THING_KINDS = {
    ThingEvent.KIND_ONLINE: EventKind.THING_ONLINE,
    ThingEvent.KIND_OFFLINE: EventKind.THING_OFFLINE,
    ThingEvent.KIND_CLAIMED: EventKind.THING_CLAIMED,
    ThingEvent.KIND_RELEASED: EventKind.THING_RELEASED,
    ThingEvent.KIND_ALARM_RAISED: EventKind.ALARM_RAISED,
    ThingEvent.KIND_ALARM_CLEARED: EventKind.ALARM_CLEARED,
}


@dataclass(frozen=True)
class WebhookEvent:
    kind: EventKind
    at: datetime
    home_id: str
    """Empty for a device that is in no home."""
    data: Mapping[str, str | None]

    @property
    def queue(self) -> str:
        """Events with the same queue keep their order."""
        return self.home_id or str(self.data["deviceId"])

    @property
    def body(self) -> str:
        data = {"propertyId": self.home_id or None, **self.data}
        return to_json({"type": self.kind, "timestamp": self.at, "data": data}).decode()


def _device(device: Device) -> dict[str, str | None]:
    return {
        "deviceId": device.id,
        "serial": device.serial or None,
        "model": device.model or None,
        "name": device.name,
    }


def _status_changed(change: StatusChange) -> list[WebhookEvent]:
    device = change.device
    if (kind := DEVICE_KINDS.get(device.status)) is None:
        return []
    data = _device(device) | {"reason": device.reason}
    return [WebhookEvent(kind, from_timestamp(change.at), device.property_id, data)]


def _claimed(claim: DeviceClaimed) -> list[WebhookEvent]:
    at = from_timestamp(claim.at)
    return [WebhookEvent(EventKind.DEVICE_CLAIMED, at, claim.property_id, _device(claim.device))]


def _released(release: DeviceReleased) -> list[WebhookEvent]:
    data = {"deviceId": release.device_id, "serial": release.serial, "model": release.model}
    return [
        WebhookEvent(
            EventKind.DEVICE_RELEASED, from_timestamp(release.at), release.property_id, data
        )
    ]


def _of_things(told: ThingEvents) -> list[WebhookEvent]:
    def data(event: ThingEvent) -> dict[str, str | None]:
        details = {"field": event.field, "reason": event.reason}
        ids = {"endpointId": event.endpoint_id, "deviceId": event.device_id or None}
        return {**ids, "name": event.name, **{key: it for key, it in details.items() if it}}

    return [
        WebhookEvent(
            _THING_KINDS[event.kind], from_timestamp(told.at), told.property_id, data(event)
        )
        for event in told.events
        # A newer service may send kinds that this gateway does not know.
        if event.kind in _THING_KINDS
    ]


def _run_finished(run: RunFinished) -> list[WebhookEvent]:
    data = {
        "runId": run.run_id,
        "routineId": run.routine_id,
        "status": run.status,
        "cause": run.cause,
        "reason": run.reason or None,
    }
    return [WebhookEvent(EventKind.RUN_FINISHED, from_timestamp(run.at), run.property_id, data)]


PUBLIC_FORMS: Mapping[type[Message], Callable[[Any], list[WebhookEvent]]] = {
    DeviceStatusChanged: _status_changed,
    UnclaimedStatusChanged: _status_changed,
    DeviceClaimed: _claimed,
    DeviceReleased: _released,
    ThingEvents: _of_things,
    RunFinished: _run_finished,
}
