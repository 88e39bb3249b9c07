"""Messages that could not be handled: keeping them, and offering them to their service again."""

import hashlib
import logging
import zlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from urllib.parse import quote, unquote

from nats.aio.msg import Msg
from nats.errors import NoRespondersError
from nats.js.errors import NotFoundError
from opentelemetry import metrics

from hearthbeat.ingest.v1.ingest_pb2 import MessageSetAside
from hearthbeat_chassis import times
from hearthbeat_chassis.bus import MESSAGE_ID, REQUEST_TIMEOUT, outages_as_problems
from hearthbeat_chassis.errors import UNAVAILABLE
from hearthbeat_chassis.outbox import MAX_EVENT_BYTES
from hearthbeat_chassis.puller import Delivery
from hearthbeat_streams.platform_bus import SET_ASIDE, PlatformBus, event_subject

ATTEMPTS = 3
LONGEST_SUBJECT = 1024
_SUBJECT, _TIME, _DEVICE, _ENCODING = "Original-Subject", "Original-Time", "Device", "Encoding"

log = logging.getLogger(__name__)
_counter = metrics.get_meter(__name__).create_counter(
    "hearthbeat.messages.set_aside", description="Messages that could not be handled"
)


@dataclass(frozen=True)
class OriginalMessage:
    """A message as it first arrived."""

    subject: str
    payload: bytes
    at: datetime
    """When the broker stored it. A replay keeps this time, so the message does not look new."""


@dataclass(frozen=True)
class SetAsideMessage:
    """The copy of a message in the stream SET_ASIDE."""

    sequence: int
    service: str
    device_id: str | None
    original: OriginalMessage


class ReplayResult(StrEnum):
    REPLAYED = "replayed"
    # The message meant something only when it was sent, or a newer one has replaced it.
    OUTDATED = "outdated"
    FAILED = "failed"
    # The message has expired, or an earlier call dealt with it.
    GONE = "gone"


def original_of(delivery: Delivery) -> OriginalMessage:
    return OriginalMessage(
        delivery.subject, delivery.payload, datetime.fromtimestamp(delivery.at, UTC)
    )


async def keep(
    bus: PlatformBus, service: str, original: OriginalMessage, device_id: str | None
) -> None:
    """Store a copy of a message, and tell ingest which device sent it.

    The id is a digest, so the broker drops the copy if a hub soon repeats the message.
    """
    payload, headers = _packed(original)
    digest = hashlib.sha256(f"{service} {original.subject} ".encode() + payload).hexdigest()
    headers[MESSAGE_ID] = digest
    if device_id:
        headers[_DEVICE] = device_id
    await bus.store(f"set_aside.{service}", payload, headers)
    if device_id:
        event = MessageSetAside(device_id=device_id, at=times.to_timestamp(times.now()))
        subject = event_subject(MessageSetAside)
        await bus.store(subject, event.SerializeToString(), {MESSAGE_ID: digest})
    _counter.add(1)


async def first_from(bus: PlatformBus, sequence: int) -> SetAsideMessage | None:
    with outages_as_problems():
        try:
            found = await bus.jetstream.get_msg(SET_ASIDE, sequence, "set_aside.>", next=True)
        except NotFoundError:
            return None
    assert found.seq and found.subject and found.time
    headers = found.headers or {}
    original = _unpacked(found.data or b"", {_TIME: found.time.isoformat(), **headers})
    return SetAsideMessage(
        found.seq, found.subject.partition(".")[2], headers.get(_DEVICE), original
    )


async def forget(bus: PlatformBus, kept: SetAsideMessage) -> None:
    with outages_as_problems():
        await bus.jetstream.delete_msg(SET_ASIDE, kept.sequence)


async def offer(bus: PlatformBus, kept: SetAsideMessage) -> ReplayResult:
    """Ask one replica of the service that set a message aside to try it again."""
    payload, headers = _packed(kept.original)
    subject = _replay_subject(kept.service, kept.original.subject.partition(".")[0])
    with outages_as_problems():
        try:
            answer = await bus.client.request(
                subject, payload, REQUEST_TIMEOUT.seconds, headers=headers
            )
        except (NoRespondersError, TimeoutError) as error:
            raise UNAVAILABLE(what=f"{kept.service} service") from error
    return ReplayResult(answer.data.decode())


async def accept_offers(
    bus: PlatformBus,
    service: str,
    root: str,
    replay: Callable[[OriginalMessage], Awaitable[ReplayResult]],
) -> None:
    """Answer offers of the messages whose subjects begin with the token `root`."""

    async def answer(request: Msg) -> None:
        try:
            result = await replay(_unpacked(request.data, request.headers or {}))
        except Exception:
            log.exception("could not replay a message")
            result = ReplayResult.FAILED
        await request.respond(result.encode())

    await bus.client.subscribe(_replay_subject(service, root), queue=service, cb=answer)


def _replay_subject(service: str, root: str) -> str:
    return f"replay.{service}.{root}"


def _packed(original: OriginalMessage) -> tuple[bytes, dict[str, str]]:
    """Compress or cut the payload to leave room for the headers.

    A copy that the broker refused would block a stream.
    """
    payload = original.payload
    headers = {_SUBJECT: quote(original.subject)[:LONGEST_SUBJECT], _TIME: original.at.isoformat()}
    if len(payload) > MAX_EVENT_BYTES and len(small := zlib.compress(payload)) <= MAX_EVENT_BYTES:
        return small, headers | {_ENCODING: "zlib"}
    return payload[:MAX_EVENT_BYTES], headers


def _unpacked(data: bytes, headers: dict[str, str]) -> OriginalMessage:
    payload = zlib.decompress(data) if _ENCODING in headers else data
    return OriginalMessage(
        unquote(headers[_SUBJECT]), payload, datetime.fromisoformat(headers[_TIME])
    )
