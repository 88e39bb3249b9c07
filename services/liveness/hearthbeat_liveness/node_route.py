"""Stores nodes' messages, which arrive in the hubs' stream and use the hubs' protocol."""

import logging
from collections.abc import Collection, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING

from hearthbeat.ingest.v1.ingest_pb2 import DEVICE_KIND_NODE, GetDevicesRequest
from hearthbeat_chassis.errors import Problem
from hearthbeat_liveness import (
    hub_answers,
    hub_health,
    hub_route,
    node_inventory,
    node_moves,
    thing_updates,
)
from hearthbeat_liveness.core import node as rules
from hearthbeat_liveness.core import route as health
from hearthbeat_liveness.core.clock import SKEW
from hearthbeat_liveness.core.node import Node
from hearthbeat_liveness.core.thing import node_route_id
from hearthbeat_liveness.hub_answers import AnsweredJobs
from hearthbeat_liveness.readings import recounts
from hearthbeat_liveness.store import drafts, nodes
from hearthbeat_liveness.store.drafts import RouteDraft
from hearthbeat_liveness.store.home import Store
from hearthbeat_model.document import Message
from hearthbeat_model.features import Feature
from hearthbeat_model.state import Capability
from hearthbeat_model.thing_messages import (
    CommandAnswer,
    CommandAnswers,
    Health,
    Inventory,
    ReadAnswer,
    Recount,
    States,
    ThingsUp,
)
from hearthbeat_model.topics import Channel
from hearthbeat_streams.hub_batch import FromHub

if TYPE_CHECKING:
    from hearthbeat.ingest.v1.ingest_pb2_grpc import IngestServiceAsyncStub

# Every other message waits while ingest is asked about a new sender.
LONGEST_LOOKUP = timedelta(seconds=1)
PAUSE_AFTER_FAILED_LOOKUP = timedelta(seconds=5)

log = logging.getLogger(__name__)


@dataclass
class _Share:
    """One node's share of a batch. A node that is in no home has no draft."""

    node: Node
    draft: RouteDraft | None = None
    asked: AnsweredJobs | None = None
    deliveries: list[FromHub[ThingsUp]] = field(default_factory=list)
    replies: list[Message] = field(default_factory=list)


class Receiver:
    """Stores a batch from the `things` stream: the hubs' messages, and then the nodes'."""

    def __init__(self, store: Store, ingest: "IngestServiceAsyncStub") -> None:
        self._store = store
        self._ingest = ingest
        self._lookup_failed_at: datetime | None = None

    async def receive(self, batch: Sequence[FromHub[ThingsUp]]) -> None:
        if not (others := await hub_route.receive(self._store, batch)):
            return
        senders = {delivery.hub_id for delivery in others}
        stored = await self._stored(senders)
        unknown = [node for id in senders if not (node := stored.get(id, Node(id))).is_node]
        if unknown and await self._look_up(unknown):
            stored = await self._stored(senders)
        if known := {id: node for id, node in stored.items() if node.is_node}:
            await _store(self._store, known, others)

    async def _stored(self, ids: Collection[str]) -> dict[str, Node]:
        async with self._store.read() as connection:
            return await nodes.named(connection, ids)

    async def _look_up(self, unknown: Sequence[Node]) -> bool:
        """Ask ingest about unknown senders, and place those that are nodes.

        While ingest is away the senders get no reply, and so repeat their messages.
        """
        ids, failed_at = [node.id for node in unknown], self._lookup_failed_at
        if failed_at and abs(self._store.now() - failed_at) < PAUSE_AFTER_FAILED_LOOKUP:
            return False
        try:
            found = await self._ingest.GetDevices(
                GetDevicesRequest(ids=ids), timeout=LONGEST_LOOKUP.total_seconds()
            )
        except Problem as problem:
            log.warning("%d senders could not be looked up: %s", len(ids), problem.detail)
            self._lookup_failed_at = self._store.now()
            return False
        in_homes = {device.id for device in found.items if device.property_id}
        placements = [
            *(rules.departure(it) for it in unknown if it.home_id and it.id not in in_homes),
            *(node_moves.placement_of(it) for it in found.items if it.kind == DEVICE_KIND_NODE),
        ]
        await node_moves.place(self._store, placements)
        return bool(placements)


async def _store(store: Store, known: dict[str, Node], batch: Sequence[FromHub[ThingsUp]]) -> None:
    """Store a batch in one transaction, with the same few statements for any number of reports."""
    home_ids = {node.home_id for node in known.values() if node.home_id}
    async with nodes.locked(store, known, home_ids) as held:
        shares = _sort_by_node(batch, held)
        its_drafts = [share.draft for share in shares if share.draft]
        asked = [share.asked for share in shares if share.asked]
        await drafts.load(its_drafts)
        await hub_answers.load_jobs(asked)
        for share in shares:
            for delivery in share.deliveries:
                if isinstance(delivery.message, Inventory):
                    await _take_inventory(held, share, delivery.message, delivery.at, store.now())
                else:
                    await _apply(share, delivery)
                    share.replies += hub_route.acknowledgements(delivery)
            held.nodes[share.node.id] = share.node
        await drafts.save(its_drafts)
        await hub_answers.finish_jobs(asked)
        for draft in its_drafts:
            await _end_waits_for_coffee(draft)
    for share in shares:
        if share.replies:
            await store.bus.send(share.node.id, Channel.THINGS, *share.replies)


def _sort_by_node(batch: Sequence[FromHub[ThingsUp]], held: nodes.LockedNodes) -> list[_Share]:
    """Group a batch by node.

    A node that has just moved is left out, since its new home asks it for a resync.
    """
    shares = {}
    for node in held.nodes.values():
        if node.home_id is None:
            shares[node.id] = _Share(node)
        elif home := held.homes.get(node.home_id):
            route = node_route_id(node.id)
            asked = AnsweredJobs(home, route, dates_readings=Feature.READINGS in node.features)
            shares[node.id] = _Share(node, RouteDraft(home, route), asked)
    for delivery in batch:
        if share := shares.get(delivery.hub_id):
            share.deliveries.append(delivery)
            if share.draft and share.asked:
                share.draft.addresses.update(hub_route.name_things(delivery.message, share.asked))
    return list(shares.values())


async def _take_inventory(
    held: nodes.LockedNodes, share: _Share, message: Inventory, at: datetime, now: datetime
) -> None:
    parts, home = node_inventory.parts_of(held.connection, share.node), None
    async with AsyncExitStack() as stack:
        if share.draft:
            home = share.draft.home
            home.now += hub_route.MOMENT
            await stack.enter_async_context(share.draft.in_database())
        share.node, replies = await node_inventory.take_part(
            parts, share.node, home, message, at, now
        )
    share.replies += replies


async def _apply(share: _Share, delivery: FromHub[ThingsUp]) -> None:
    draft, asked, moved_at = share.draft, share.asked, share.node.moved_at
    message, at = delivery.message, delivery.at
    if draft is None or asked is None or (moved_at and at < moved_at):
        return  # No home is to have what the node said before that home claimed it.
    draft.home.now += hub_route.MOMENT
    # A journal's dates are allowed some skew, which must not reach back past the claim.
    journal_since = moved_at and moved_at + SKEW
    match message:
        case States():
            await _take_states(share, draft, message, at, journal_since)
        case Recount():
            await recounts.take(draft, message, journal_since)
        case Health():
            troubles = [
                # A node's own routes have no health records, and one of them being down does not
                # cut off all of the node's things.
                hub_health.trouble_of(each, at, route_down=each.route_down and not each.route)
                for each in message.troubles
            ]
            admit = partial(health.admitting, admitted=troubles, at=at, now=draft.home.now)
            await draft.change_health(admit)
        case ReadAnswer():
            await hub_answers.take_read(draft, asked, message, at)
        case CommandAnswer():
            await hub_answers.take_command(draft, asked, message, at)
        case CommandAnswers():
            for answer in message.answers:
                await hub_answers.take_command(draft, asked, answer, at)


async def _take_states(
    share: _Share, draft: RouteDraft, message: States, at: datetime, journal_since: datetime | None
) -> None:
    node, now = share.node, draft.home.now
    said = hub_route.reports_of(draft, message, at, node.inventory_at)
    reports = [rules.for_its_home(report, node) for report in said]
    if await hub_route.weigh(draft, message, reports, at, journal_since) and node.resyncs is None:
        rested_at = min(node.inventory_at or now, now) + hub_route.RESYNC_PAUSE
        share.node = rules.behind(node, max(rested_at, now))


async def _end_waits_for_coffee(draft: RouteDraft) -> None:
    things = draft.things.values()
    if machines := {
        it.id: it for it in things if Capability.COFFEE_MACHINE in it.traits.capabilities
    }:
        await thing_updates.confirm_fulfilled_jobs(draft.home, machines)
