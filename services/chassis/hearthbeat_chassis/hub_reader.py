"""Reading the shared streams: acknowledge after the commit, outlast outages, set poison aside."""

import json
import logging
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from datetime import datetime, timedelta
from typing import TypeVar

from nats.aio.msg import Msg
from pydantic import TypeAdapter, ValidationError

from hearthbeat_chassis import set_aside, times
from hearthbeat_chassis.bus import Bus
from hearthbeat_chassis.consumers import LANES, _consume, _original
from hearthbeat_chassis.hub_batch import FromHub, Policy
from hearthbeat_chassis.set_aside import Original, Replay
from hearthbeat_model.clock_messages import Echo, EchoReply
from hearthbeat_model.run_messages import Notice, RunReport
from hearthbeat_model.thing_messages import (
    CommandAnswer,
    CommandAnswers,
    Inventory,
    ReadAnswer,
    States,
)
from hearthbeat_model.topics import MAX_PAYLOAD_BYTES, Channel

REMEMBERED = 50_000
CLOCK_SKEW = timedelta(seconds=3)
# These record the past. Any other message of a hub asks for an act or describes the present.
_WORTH_REPLAYING = (Inventory, States, ReadAnswer, CommandAnswer, CommandAnswers, RunReport, Notice)

log = logging.getLogger(__name__)
_Up = TypeVar("_Up")


async def consume_hubs(
    bus: Bus,
    service: str,
    channel: Channel,
    messages: TypeAdapter[_Up],
    store: Callable[[list[FromHub[_Up]]], Awaitable[None]],
    policy: Policy[_Up],
) -> None:
    """Hand each hub message to one replica of `service`, having answered the echoes.

    A hub repeats a message until it is answered, so a backlog would feed itself. A copy that was
    sent before the first was handled has been answered with it, and is dropped.
    """
    handled_at: OrderedDict[int, datetime] = OrderedDict()

    async def handle(delivery: Msg) -> None:
        hub_id = delivery.subject.partition(".")[2]
        if hub_id == "tick" or len(delivery.data) > MAX_PAYLOAD_BYTES:
            return  # Both are for ingest, which shows the second on the hub.
        content, at, now = hash((hub_id, delivery.data)), delivery.metadata.timestamp, times.now()
        if at + CLOCK_SKEW < handled_at.get(content, at):
            return
        try:
            message = _read(messages, delivery.data)
        except ValidationError as error:
            first = error.errors()[0]
            log.warning("unreadable message from hub %s: %r", hub_id, (first["loc"], first["type"]))
            await set_aside.keep(bus, service, _original(delivery), hub_id)
            return
        if isinstance(message, Echo):
            await bus.send(hub_id, channel, EchoReply(nonce=message.nonce, time=times.now()))
        else:
            await store([FromHub(hub_id, at, message)])
        handled_at[content] = now
        if len(handled_at) > REMEMBERED:
            handled_at.popitem(last=False)

    async def replay(original: Original) -> Replay:
        message = _read(messages, original.payload)
        if not isinstance(message, _WORTH_REPLAYING):
            return Replay.OUTDATED
        await store([FromHub(original.subject.partition(".")[2], original.at, message)])
        return Replay.REPLAYED

    await set_aside.accept_offers(bus, service, channel, replay)
    await _consume(bus, channel.name, service, handle, subjects=None, lanes=LANES)


def _read(messages: TypeAdapter[_Up], payload: bytes) -> _Up:
    """A name with a stray byte or half a surrogate pair must not cost the whole message."""
    try:
        return messages.validate_json(payload)
    except ValidationError as error:
        if error.errors()[0]["type"] != "json_invalid":
            raise
        try:
            text = json.dumps(json.loads(payload.decode(errors="replace")), ensure_ascii=False)
        except (ValueError, RecursionError):
            raise error from None
    return messages.validate_json(text.encode(errors="replace"))
