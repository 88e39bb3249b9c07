"""What a gateway knows of one watched home: which news is next, and which is out of date."""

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
# News that is further behind means a frozen replica, or a database whose clock was set back.
LONGEST_OVERTAKING = timedelta(seconds=2)

# An event's resources, each with its id. With none, the data is an empty object.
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
_BY_NAME = {event.DESCRIPTOR.full_name: event for event in _SHOWN}


class UpdateMissed(Exception):
    """The home's screens have to read their lists again."""


def frame(name: str, data: bytes) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (name.encode(), data)


def recipients_of(news: ScreenNews) -> Collection[str]:
    """The only users who may see it. With none, all who see the home may."""
    event = _BY_NAME.get(news.event.TypeName())
    if event is NotificationFiled:
        return NotificationFiled.FromString(news.event.value).notification.recipients
    if event is NotificationRemoved:
        return NotificationRemoved.FromString(news.event.value).recipients
    return ()


class WatchedHome:
    def __init__(self) -> None:
        self.is_shown = False
        """A screen may have read its lists, so every sender must already be sending."""
        self.sequences: dict[str, int] = {}
        self._revisions: OrderedDict[tuple[str, str], int] = OrderedDict()

    def frames(self, news: ScreenNews) -> bytes:
        """The server-sent events that `news` makes."""
        last = self.sequences.get(news.sender)
        if self.is_shown and last != news.sequence - 1:
            raise UpdateMissed
        self.sequences[news.sender] = news.sequence
        if (event := _BY_NAME.get(news.event.TypeName())) is None:
            return b""
        name, resources = _SHOWN[event]
        if resources is None:
            return frame(name, b"{}")
        kind = name.removesuffix("_removed")  # So that a late filing cannot undo a removal.
        return b"".join(
            frame(name, render(resource))
            for id, resource in resources(event.FromString(news.event.value))
            if self._is_latest((kind, id), news.revision)
        )

    def _is_latest(self, resource: tuple[str, str], revision: int) -> bool:
        """One replica's news can overtake another's."""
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
