"""Asking a home's hub to let new devices join. Nothing is stored: the hub keeps the time."""

import asyncio
import zlib
from contextlib import suppress
from datetime import timedelta
from typing import TYPE_CHECKING

from nats.errors import Error as NatsError
from sqlalchemy import select

from hearthbeat.common.v1.common_pb2 import STATUS_OFFLINE
from hearthbeat.ingest.v1.ingest_pb2 import Device, GetHubRequest
from hearthbeat.liveness.v1 import liveness_pb2 as pb
from hearthbeat_chassis.bus import outages_as_problems
from hearthbeat_chassis.ids import new_id
from hearthbeat_chassis.times import from_timestamp
from hearthbeat_liveness.core.jobs import hub_refusal
from hearthbeat_liveness.core.route import STARTING, outage
from hearthbeat_liveness.core.text import one_line
from hearthbeat_liveness.core.thing import HUB, OF_THE_HUB
from hearthbeat_liveness.store import routes
from hearthbeat_liveness.store.home import Store
from hearthbeat_liveness.tables import homes
from hearthbeat_model import reasons
from hearthbeat_model.features import Feature
from hearthbeat_model.thing_messages import Pair, PairAnswer, RoutePairing
from hearthbeat_model.topics import Channel

if TYPE_CHECKING:
    from hearthbeat.ingest.v1.ingest_pb2_grpc import IngestServiceAsyncStub

# The hub must begin within `EXPIRES_AFTER`. It then needs up to 4 s, so pairing never opens after
# `WAIT` has passed.
EXPIRES_AFTER = timedelta(seconds=4)
WAIT = timedelta(seconds=9)


async def ask(
    store: Store, ingest: "IngestServiceAsyncStub", home_id: str, seconds: int
) -> pb.PairResponse:
    found = await ingest.GetHub(GetHubRequest(property_id=home_id))
    if not found.HasField("device"):
        return _not_done("no_hub")
    if refusal := await _refusal(store, home_id, found.device):
        return _not_done(refusal)
    if (answer := await _exchange(store, found.device.id, seconds)) is None:
        return _not_done("hub_no_reply")
    if not answer.routes:
        return _not_done("no_zigbee_route")
    each = [_rendered(route) for route in answer.routes]
    failed = [route for route in each if not route.agreed]
    return pb.PairResponse(
        agreed=not failed,
        seconds=max(route.seconds for route in each),
        reason=failed[0].reason if failed else None,
        explanation=" ".join(route.explanation for route in failed) or None,
        routes=each,
    )


async def pass_on(store: Store, hub_id: str, answer: PairAnswer) -> None:
    """Publish the hub's answer to whichever replica waits for it."""
    with suppress(NatsError):
        await store.bus.client.publish(_subject(hub_id, answer.id), answer.encode())


async def _refusal(store: Store, home_id: str, hub: Device) -> str | None:
    now = store.now()
    seen = from_timestamp(hub.last_seen) if hub.HasField("last_seen") else None
    if refusal := hub_refusal(hub.status == STATUS_OFFLINE, seen, now):
        return refusal
    own = select(homes).where(homes.c.home_id == home_id, homes.c.inventory_at.is_not(None))
    async with store.read() as connection:
        if row := (await connection.execute(own)).first():
            features = (row.hub_features or {hub.id: ()}).get(hub.id)
            if features is not None:
                return None if Feature.PAIRING in features else "hub_cannot_pair"
        # A hub lists nothing, not even its features, until one of its routes has come up.
        every = await routes.of_home(connection, home_id)
    its_routes = (route for route in every if route.id == HUB or route.id.startswith(OF_THE_HUB))
    troubles = filter(None, (outage(route, now) for route in its_routes))
    return next((trouble.reason for trouble in troubles), STARTING)


async def _exchange(store: Store, hub_id: str, seconds: int) -> PairAnswer | None:
    now = store.now()
    pair = Pair(id=new_id("pair"), seconds=seconds, asked_at=now, expires_at=now + EXPIRES_AFTER)
    with outages_as_problems():
        subscription = await store.bus.client.subscribe(_subject(hub_id, pair.id))
    try:
        await store.bus.send(hub_id, Channel.THINGS, pair)
        async with asyncio.timeout(WAIT.total_seconds()):
            return PairAnswer.model_validate_json((await subscription.next_msg(None)).data)
    except TimeoutError:
        return None
    finally:
        with suppress(NatsError):
            await subscription.unsubscribe()


def _subject(hub_id: str, request_id: str) -> str:
    return f"liveness.pairing.{hub_id}.{zlib.crc32(request_id.encode())}"


def _not_done(reason: str) -> pb.PairResponse:
    return pb.PairResponse(reason=reason, explanation=reasons.explain(reason, name="pairing"))


def _rendered(answer: RoutePairing) -> pb.RoutePairing:
    route, reason = one_line(answer.route) or None, one_line(answer.reason or "")
    if not reason:
        return pb.RoutePairing(route=route, agreed=True, seconds=answer.seconds)
    words = reasons.explain(reason, name="pairing")
    if detail := one_line(answer.detail):
        words += f" It said: {detail}"
    words = f"{route}: {words}" if route else words
    return pb.RoutePairing(route=route, reason=reason, explanation=words)
