"""Turns one home's screen updates into server-sent events, and notices lost or overtaken ones."""

import json
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterable
from datetime import timedelta
from typing import Any

from google.protobuf.message import Message

from hearthbeat.common.v1.screens_pb2 import ScreenNews
from hearthbeat.gateway.v1.events_pb2 import (
    MembersChanged,
    NotificationFiled,
    NotificationRemoved,
    PropertyChanged,
    PropertyDeleted,
)
from hearthbeat.ingest.v1.ingest_pb2 import (
    DeviceClaimed,
    DeviceDeleted,
    DeviceReleased,
    DeviceStatusChanged,
    HubAssigned,
)
from hearthbeat.liveness.v1.liveness_pb2 import EndpointsChanged, HomeChanged
from hearthbeat.routines.v1.routines_pb2 import GetRunResponse, RoutinesChanged, RunChanged
from hearthbeat_gateway.web.proto_json import render

REMEMBERED_RESOURCES = 5000
# An update that is further behind means a frozen replica, or a database whose clock was set back.
LONGEST_OVERTAKING = timedelta(seconds=2)

# Gives the resources in an update, each with its id. If None, the data is an empty object.
_Resources = Callable[[Any], Iterable[tuple[str, Message]]] | None

_SHOWN: dict[type[Message], tuple[str, _Resources]] = {
    DeviceStatusChanged: ("device", lambda e: [(e.device.id, e.device)]),
    EndpointsChanged: ("endpoint", lambda e: [(each.id, each) for each in e.endpoints]),
    RunChanged: (
        "run",
        lambda e: [(json.loads(e.run_json)["id"], GetRunResponse(run_json=e.run_json))],
    ),
    NotificationFiled: ("notification", lambda e: [(e.notification.id, e.notification)]),
    NotificationRemoved: ("notification_removed", lambda e: [(e.id, e)]),
    HomeChanged: ("home", None),
    DeviceDeleted: ("home", None),
    DeviceClaimed: ("home", None),
    DeviceReleased: ("home", None),
    PropertyChanged: ("home", None),
    PropertyDeleted: ("home", None),
    MembersChanged: ("home", None),
    RoutinesChanged: ("routines", None),
    HubAssigned: ("routines", None),
}
_BY_NAME = {message_type.DESCRIPTOR.full_name: message_type for message_type in _SHOWN}


class UpdateMissed(Exception):
    """A screen update was lost, so the home's consoles have to read their lists again."""


def frame(name: str, data: bytes) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (name.encode(), data)


def recipients_of(update: ScreenNews) -> Collection[str]:
    """The only users who may see the update. If it is empty, all who see the home may."""
    message_type = _BY_NAME.get(update.event.TypeName())
    if message_type is NotificationFiled:
        return NotificationFiled.FromString(update.event.value).notification.recipients
    if message_type is NotificationRemoved:
        return NotificationRemoved.FromString(update.event.value).recipients
    return ()


class WatchedHome:
    """The last sequence number from each sender, and the last revision shown of each resource."""

    def __init__(self) -> None:
        self.is_shown = False
        """True once a console may have read its lists. From then on, no update may be missing."""
        self.sequences: dict[str, int] = {}
        self._revisions: OrderedDict[tuple[str, str], int] = OrderedDict()

    def frames(self, update: ScreenNews) -> bytes:
        """The server-sent events for one screen update. Raises `UpdateMissed` after a gap."""
        last = self.sequences.get(update.sender)
        if self.is_shown and last != update.sequence - 1:
            raise UpdateMissed
        self.sequences[update.sender] = update.sequence
        if (message_type := _BY_NAME.get(update.event.TypeName())) is None:
            return b""
        name, resources = _SHOWN[message_type]
        if resources is None:
            return frame(name, b"{}")
        # A removal shares its notification's revision, so a late filing cannot undo it.
        kind = name.removesuffix("_removed")
        return b"".join(
            frame(name, render(resource))
            for id, resource in resources(message_type.FromString(update.event.value))
            if self._is_latest((kind, id), update.revision)
        )

    def _is_latest(self, resource: tuple[str, str], revision: int) -> bool:
        """Whether no newer revision has been shown. One replica's update can overtake another's."""
        behind = timedelta(microseconds=self._revisions.get(resource, revision) - revision)
        if behind > LONGEST_OVERTAKING:
            raise UpdateMissed
        if behind > timedelta():
            return False
        self._revisions[resource] = revision
        self._revisions.move_to_end(resource)
        if len(self._revisions) > REMEMBERED_RESOURCES:
            self._revisions.popitem(last=False)
        return True
