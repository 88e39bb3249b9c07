"""Webhooks and their deliveries, as the API takes and shows them."""

from datetime import UTC, datetime
from typing import Annotated, Self

import httpx
from pydantic import AfterValidator, AwareDatetime, Field, JsonValue, StringConstraints

from hearthbeat_model.document import Document, Id, Word

MAX_URL_LENGTH = 2000
_MAX_PORT = 65535


class EventKind(Word):
    DEVICE_ONLINE = "device.online"
    """A device is first heard, or is back. With `deviceId`, `serial`, `model`, `name`, `reason`."""
    DEVICE_OFFLINE = "device.offline"
    """A device's status becomes `offline`. With the same fields."""
    DEVICE_CLAIMED = "device.claimed"
    """A home claims a device. With `deviceId`, `serial`, `model`, `name`."""
    DEVICE_RELEASED = "device.released"
    """A device leaves its home. With `deviceId`, `serial`, `model`."""
    THING_ONLINE = "thing.online"
    """A thing first reports, or is back. With `endpointId`, `deviceId`, `name`, `reason`."""
    THING_OFFLINE = "thing.offline"
    """A thing's status becomes `offline`. With the same fields."""
    THING_CLAIMED = "thing.claimed"
    """A node's thing enters a home, at the claim or when the node first lists it. With
    `endpointId`, `deviceId`, `name`.
    """
    THING_RELEASED = "thing.released"
    """A node's thing is erased, because the node has left a home that still exists. With the same
    fields.
    """
    ALARM_RAISED = "alarm.raised"
    """A thing reports smoke, carbon monoxide, gas or a leak. With `endpointId`, `deviceId`, `name`,
    `field`."""
    ALARM_CLEARED = "alarm.cleared"
    """A thing reports that its alarm has ended. With the same fields."""
    RUN_FINISHED = "run.finished"
    """A run has its result, or a late report changes its status. With `runId`, `routineId`,
    `status`, `cause`, `reason`."""

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        """Accept `endpoint.` for `thing.`, since the API's paths call a thing an endpoint."""
        return super()._missing_(str(value).lower().replace("endpoint.", "thing."))


class DeliveryState(Word):
    PENDING = "pending"
    """The receiver has not yet accepted the event."""
    DELIVERED = "delivered"
    """The receiver accepted the event."""
    FAILED = "failed"
    """The event was given up or skipped. It can be replayed while it is kept."""


class WebhookStatus(Word):
    WORKING = "working"
    """The receiver accepts what is sent."""
    FAILING = "failing"
    """Attempts are failing, and `lastError` says how."""
    PAUSED = "paused"
    """Staff paused it, or its receiver answered 410. Its events wait."""
    NEEDS_SECRET = "needs_secret"
    """Its secret cannot be read with the present key, so it needs a new one."""


def _receiver(text: str) -> str:
    wrong = ValueError("must be an http or https address, such as https://example.org/events")
    try:
        url = httpx.URL(text)
        host = url.host
    except (httpx.InvalidURL, UnicodeError):
        raise wrong from None
    has_gaps = any(character.isspace() for character in text)
    if has_gaps or url.scheme not in ("http", "https") or not host:
        raise wrong
    if url.port is not None and not 0 < url.port <= _MAX_PORT:
        raise ValueError(f"must have a port from 1 to {_MAX_PORT}")
    if url.userinfo:
        raise ValueError("must have no user name or password: the signature shows who is sending")
    return text


def _each_once(kinds: list[EventKind]) -> list[EventKind]:
    return list(dict.fromkeys(kinds))


ReceiverUrl = Annotated[
    str,
    StringConstraints(strip_whitespace=True, max_length=MAX_URL_LENGTH),
    AfterValidator(_receiver),
    Field(examples=["https://example.org/events"]),
]
Kinds = Annotated[list[EventKind], Field(min_length=1, max_length=100), AfterValidator(_each_once)]
Moment = Annotated[
    AwareDatetime, Field(ge=datetime(1970, 1, 1, tzinfo=UTC), lt=datetime(3000, 1, 1, tzinfo=UTC))
]


class NewWebhook(Document):
    url: ReceiverUrl = Field(description="Where each event is posted.")
    kinds: Kinds = Field(list(EventKind), description="The types of event to send; all by default.")


class WebhookPatch(Document):
    url: ReceiverUrl | None = Field(None, description="Pending events also go to the new address.")
    kinds: Kinds | None = Field(None, description="The types of event to send from now on.")
    enabled: bool | None = Field(None, strict=True, description="While false, its events wait.")


class Webhook(Document):
    id: str
    url: str
    """Where events are sent."""
    kinds: list[EventKind]
    """The kinds of event that it gets."""
    enabled: bool = Field(description="While false, its events wait. An answer of 410 clears it.")
    status: WebhookStatus = Field(
        description="`failing`: its latest attempt failed. `needs_secret`: the gateway's secret "
        "key has changed, so nothing can be signed."
    )
    last_error: str | None = Field(description="Why its latest attempt failed, if it did.")
    pending: int = Field(description="How many events it has yet to deliver.")
    failed: int = Field(description="How many it has given up on. They can be replayed.")
    created_at: datetime


class WebhookWithSecret(Webhook):
    secret: str = Field(description="Verifies its signatures. Only this answer shows it.")


class Delivery(Document):
    id: str = Field(description="Sent as `webhook-id`, the same in every attempt and replay.")
    state: DeliveryState
    """How far the event has come."""
    attempts: int = Field(description="Since it was queued or last replayed.")
    last_attempt_at: datetime | None
    """When it was last sent."""
    last_error: str | None = Field(description="Why its latest attempt failed, if it did.")
    next_attempt_at: datetime | None = Field(
        description="The soonest. Null while it is being sent, or is behind an earlier event."
    )
    event: dict[str, JsonValue] = Field(description="The body that is posted.")


class Selection(Document):
    since: Moment | None = Field(None, description="Only events with this `timestamp` or later.")
    until: Moment | None = Field(None, description="Only events before this time.")
    property_id: Id | None = Field(None, description="Only this home's events.")
    state: DeliveryState | None = Field(None, description="Only deliveries in this state.")


class Replayed(Document):
    count: int = Field(description="How many events are to be sent again.")
