"""Checks a person's command to a thing, a room or a home, and finds the things that it goes to."""

from typing import TYPE_CHECKING

from pydantic import TypeAdapter

from hearthbeat.liveness.v1 import liveness_pb2 as pb
from hearthbeat_chassis.errors import INVALID, NOT_FOUND
from hearthbeat_liveness import tables
from hearthbeat_liveness.core.jobs import is_addressed, standing_for
from hearthbeat_liveness.core.route import NODE_LEFT
from hearthbeat_liveness.core.thing import Thing
from hearthbeat_liveness.direct_requests import DirectRequest
from hearthbeat_liveness.errors import INVALID_VALUE, UNSUPPORTED_FIELD
from hearthbeat_liveness.request_checks import valid_field
from hearthbeat_liveness.store import things
from hearthbeat_liveness.store.home import Store
from hearthbeat_model.own_things import VALUE
from hearthbeat_model.run import ActionResult
from hearthbeat_model.wanted_state import Order, Set, WantedState, can_fade, misfit

if TYPE_CHECKING:
    from hearthbeat.ingest.v1.ingest_pb2_grpc import IngestServiceAsyncStub

_SET: TypeAdapter[WantedState] = TypeAdapter(Set)


async def to_thing(
    store: Store, ingest: "IngestServiceAsyncStub", thing: Thing, request: pb.CommandEndpointRequest
) -> pb.CommandOutcome:
    order = _order(request)
    for name, value in order.set.items():
        if name not in thing.traits.fields:
            offered = ", ".join(thing.traits.fields) or "nothing"
            raise UNSUPPORTED_FIELD(f"set.{name}", name=name, offered=offered)
        if takes := misfit(name, value, thing.traits.limits.get(name)):
            raise INVALID_VALUE(f"set.{name}", name=name, takes=takes)
    direct = DirectRequest(store, ingest, thing.home_id)
    [outcome] = await direct.command(thing.id, [thing], order, request.idempotency_key)
    # A released node's things are about to be erased, and the answer must not depend on when.
    if (outcome.result, outcome.reason) == (ActionResult.FAILED, NODE_LEFT):
        raise NOT_FOUND(what="thing")
    return outcome


async def to_group(
    store: Store,
    ingest: "IngestServiceAsyncStub",
    home_id: str,
    room_id: str | None,
    request: pb.CommandGroupRequest,
) -> list[pb.CommandOutcome]:
    """Command every enabled thing that the order applies to, in one room or in the whole home."""
    order = _order(request)
    if VALUE in order.set:
        raise INVALID(f"set.{VALUE}", why="can be set on only one variable at a time")
    where = [things.PRESENT, tables.things.c.enabled]
    if room_id:
        where.append(tables.things.c.room_id == room_id)
    async with store.read() as connection:
        named = await things.of_home(connection, home_id, *where)
    direct = DirectRequest(store, ingest, home_id)
    members = await direct.at(list({a for thing in named for a in thing.traits.members}))
    targets = [it for it in standing_for(named, members) if is_addressed(it, order.set)]
    return await direct.command(room_id or home_id, targets, order, request.idempotency_key)


def _order(request: pb.CommandEndpointRequest | pb.CommandGroupRequest) -> Order:
    wanted = valid_field("set", _SET.validate_json, request.set_json)
    seconds = request.transition_seconds if request.HasField("transition_seconds") else None
    return Order(set=wanted, transition_seconds=seconds if can_fade(wanted) else None)
