"""Asking Zigbee2MQTT to let devices join.

It counts the seconds from when it gets to the request, and MQTT cannot recall a message. So a
request to open leaves only after a prompt health check, and one that is then not answered in time
has a request to close sent behind it.
"""

import math
from dataclasses import dataclass
from datetime import timedelta

from pydantic import BaseModel
from pydantic_core import to_json

from hearthbeat_hub.message_flow import PING_WAIT, Flow
from hearthbeat_hub.route import PairingAnswered, RouteEvent
from hearthbeat_model.thing_messages import LONGEST_PAIRING
from hearthbeat_mqtt.message import Message

ANSWER_WAIT = timedelta(seconds=2).total_seconds()
SILENT = "zigbee2mqtt_not_answering"


class _Response(BaseModel):
    status: str
    error: str = ""
    transaction: object = None


@dataclass(slots=True)
class _Request:
    token: str
    until: float | None
    began: float
    due: float
    seconds: int | None = None
    """The duration that was sent to Zigbee2MQTT, or None until the request has been sent."""


class Pairing:
    def __init__(self, base: str, outbox: list[Message], flow: Flow) -> None:
        self._topic = f"{base}/bridge/request/permit_join"
        self._outbox = outbox
        self._flow = flow
        self._open: _Request | None = None
        self._given_up: str | None = None
        """The token of the last request to open, if it went unanswered."""

    @property
    def due(self) -> float:
        return self._open.due if self._open else math.inf

    def ask(self, token: str, until: float | None, now: float) -> list[RouteEvent]:
        events = self._end("pairing_overtaken")
        self._open = request = _Request(token, until, now, now + PING_WAIT)
        if until is None:
            self._send(request, 0, now)
        else:
            self._flow.check(now)
        return events

    def checked(self, asked_at: float, now: float) -> list[RouteEvent]:
        """A health check has come back. If it was prompt, send the waiting request to open."""
        request = self._open
        if not request or request.until is None or request.seconds is not None:
            return []
        if asked_at < request.began or now > request.due:
            return []
        if (seconds := min(round(request.until - now), LONGEST_PAIRING)) < 1:
            return self._end("expired")
        self._send(request, seconds, now)
        return []

    def responded(self, payload: bytes, now: float) -> list[RouteEvent]:
        response = _Response.model_validate_json(payload)
        if self._open and response.transaction == self._open.token:
            if now > self._open.due:
                return self.tick(now)
            return self._end(None if response.status == "ok" else "pairing_refused", response.error)
        if self._given_up and response.transaction == self._given_up:
            # Zigbee2MQTT works on requests side by side, so the close may have finished first.
            self._given_up = None
            self._publish(0, "")
        return []

    def tick(self, now: float) -> list[RouteEvent]:
        if not (request := self._open) or now < request.due:
            return []
        if request.seconds:
            self._given_up = request.token
            self._publish(0, "")
        return self._end(SILENT)

    def _send(self, request: _Request, seconds: int, now: float) -> None:
        request.seconds, request.due = seconds, now + ANSWER_WAIT
        if seconds:
            self._given_up = None
        self._publish(seconds, request.token)

    def _publish(self, seconds: int, token: str) -> None:
        # Version 2 reads only `time`. Version 1 needs `value`, and without `time` stays open.
        body = {"value": seconds > 0, "time": seconds, "transaction": token}
        self._outbox.append(Message(self._topic, to_json(body)))

    def _end(self, reason: str | None, detail: str = "") -> list[RouteEvent]:
        request, self._open = self._open, None
        if request is None:
            return []
        seconds = 0 if reason else request.seconds or 0
        return [PairingAnswered(request.token, seconds, reason, detail)]
