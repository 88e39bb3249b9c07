"""Feeds events to the core and carries out its work: first saves, then calls, then messages.

The caller supplies the I/O, as an `Outside`.
"""

from collections.abc import Iterable, Mapping
from typing import Protocol, assert_never

from hearthbeat_hub.core.hub import Event, Hub, Loaded, Written
from hearthbeat_hub.core.turn import (
    IoCall,
    LoadCall,
    Now,
    PairCall,
    PingCall,
    ReachCall,
    ReadCall,
    WriteCall,
)
from hearthbeat_hub.outward import Interests, OutwardRequest, RequestEnded
from hearthbeat_hub.route import OwnerMark, WriteFailed
from hearthbeat_hub.routes import Routes
from hearthbeat_model.document import Message
from hearthbeat_model.run import ActionResult
from hearthbeat_model.topics import Channel


class Outside(Protocol):
    """The disk and the network, or a simulation of them that may raise to imitate a crash."""

    def now(self) -> Now: ...

    def save(self, records: Mapping[str, bytes | None], *, durable: bool) -> None: ...

    def load(self, prefix: str, limit: int) -> Mapping[str, bytes]: ...

    def send(self, channel: Channel, message: Message) -> None: ...

    def reach(self, token: str, request: OutwardRequest) -> None:
        """Make the request once. Its `RequestEnded` comes back as an event, in a later pump."""

    def listen(self, interests: Interests) -> None: ...

    def flush_route(self) -> None:
        """Send the routes' pending messages."""


def pump(hub: Hub, routes: Routes, outside: Outside, events: Iterable[Event], now: Now) -> None:
    for event in events:
        hub.handle(event, now)
    while work := hub.work():
        if work.records:
            outside.save(work.records, durable=work.durable)
            # A flush can take long, and a wait counts from when the writes before it really left.
            now = outside.now()
        answers = [answer for call in work.calls for answer in _make(call, routes, outside, now)]
        if work.calls:
            outside.flush_route()
        for channel, message in work.messages:
            outside.send(channel, message)
        for answer in answers:
            hub.handle(answer, now)
    outside.flush_route()


def _make(call: IoCall, routes: Routes, outside: Outside, now: Now) -> Iterable[Event]:
    match call:
        case WriteCall(latest=float() as latest) if outside.now().monotonic > latest:
            return [Written("too_late")]
        case WriteCall():
            events = routes.to(call.address).write(call.address, call.set, now.monotonic, call.fade)
            refusal = next((e for e in events if isinstance(e, WriteFailed) and not e.sent), None)
            rest = [event for event in events if event is not refusal]
            return [Written(refusal.reason if refusal else None), *rest]
        case PingCall():
            return routes.to(call.address).ping(call.token, now.monotonic)
        case ReadCall():
            return routes.to(call.address).read(
                call.token, call.address, call.fields, now.monotonic
            )
        case PairCall():
            return call.route.pair(call.token, call.until, now.monotonic)
        case LoadCall():
            return [Loaded(outside.load(call.prefix, call.limit))]
        case ReachCall() if outside.now().monotonic > call.latest:
            return [RequestEnded(call.token, ActionResult.FAILED, "too_late")]
        case ReachCall():
            outside.reach(call.token, call.request)
            return []
        case Interests():
            outside.listen(call)
            return []
        case OwnerMark():
            routes.mark_owner(call)
            return []
        case _:
            assert_never(call)
