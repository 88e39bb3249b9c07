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
    DEVICE_OFFLINE = "device.offline"
    DEVICE_CLAIMED = "device.claimed"
    DEVICE_RELEASED = "device.released"
    THING_ONLINE = "thing.online"
    THING_OFFLINE = "thing.offline"
    ALARM_RAISED = "alarm.raised"
    ALARM_CLEARED = "alarm.cleared"
    RUN_FINISHED = "run.finished"

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        """The API's routes call a thing an endpoint."""
        return super()._missing_(str(value).lower().replace("endpoint.", "thing."))


class DeliveryState(Word):
    PENDING = "pending"
    DELIVERED = "delivered"
    FAILED = "failed"


class WebhookStatus(Word):
    WORKING = "working"
    FAILING = "failing"
    PAUSED = "paused"
    NEEDS_SECRET = "needs_secret"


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


Url = Annotated[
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
    url: Url = Field(description="Where each event is posted.")
    kinds: Kinds = Field(list(EventKind), description="The types of event to send; all by default.")


class WebhookPatch(Document):
    url: Url | None = Field(None, description="Pending events also go to the new address.")
    kinds: Kinds | None = Field(None, description="The types of event to send from now on.")
    enabled: bool | None = Field(None, strict=True, description="While false, its events wait.")


class Webhook(Document):
    id: str
    url: str
    kinds: list[EventKind]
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
    attempts: int = Field(description="Since it was queued or last replayed.")
    last_attempt_at: datetime | None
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
