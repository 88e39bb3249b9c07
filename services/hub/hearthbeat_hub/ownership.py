"""The retained mark on the home's broker that says which hub runs the home."""

import math
from datetime import timedelta

from hearthbeat_hub.route import OwnerMark, RouteEvent
from hearthbeat_model import document
from hearthbeat_mqtt.message import Message

# Time for a newer owner's retained mark to arrive before ours could overwrite it.
LISTEN_FIRST = timedelta(seconds=1).total_seconds()


class _Mark(document.Message):
    hub_id: str
    epoch: int


class Ownership:
    """Reads the mark, and publishes this hub's own unless the broker has one at least as new."""

    def __init__(self, base: str, outbox: list[Message]) -> None:
        self.topic = f"hearthbeat/{base}/owner"
        self.due = math.inf
        self._outbox = outbox
        self._ours: OwnerMark | None = None
        self._seen: OwnerMark | None = None
        self._may_publish = False

    def connected(self, now: float) -> None:
        self._seen, self._may_publish, self.due = None, False, now + LISTEN_FIRST

    def disconnected(self) -> None:
        self._may_publish, self.due = False, math.inf

    def claim(self, mark: OwnerMark) -> None:
        self._ours = mark
        self._publish()

    def receive(self, payload: bytes) -> list[RouteEvent]:
        if not payload:
            self._seen = None
            self._publish()
            return []
        mark = _Mark.model_validate_json(payload)
        self._seen = seen = OwnerMark(mark.hub_id, mark.epoch)
        self._publish()
        return [seen]

    def tick(self, now: float) -> None:
        if self.due <= now:
            self._may_publish, self.due = True, math.inf
            self._publish()

    def _publish(self) -> None:
        ours, seen = self._ours, self._seen
        if self._may_publish and ours and (seen is None or seen.epoch < ours.epoch):
            self._seen = ours
            payload = _Mark(hub_id=ours.hub_id, epoch=ours.epoch).model_dump_json(by_alias=True)
            self._outbox.append(Message(self.topic, payload, retain=True))
