"""Stores a batch of hubs' messages from the broker, and acknowledges them to the hubs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from hearthbeat_liveness import (
    hub_answers,
    hub_health,
    hub_inventory,
    own_things_sync,
    pairing,
    thing_updates,
)
from hearthbeat_liveness.core import batch_policy, incidents
from hearthbeat_liveness.core.evidence import KeepReadings, Report, is_disputed
from hearthbeat_liveness.core.thing import HUB
from hearthbeat_liveness.hub_answers import AnsweredJobs
from hearthbeat_liveness.readings import recounts
from hearthbeat_liveness.store import drafts
from hearthbeat_liveness.store.drafts import RouteDraft
from hearthbeat_liveness.store.home import Chore, Home, Store
from hearthbeat_model.document import Message
from hearthbeat_model.features import Feature
from hearthbeat_model.thing_messages import (
    CommandAnswer,
    CommandAnswers,
    Health,
    HealthStored,
    Held,
    Inventory,
    PairAnswer,
    ReadAnswer,
    Recount,
    RecountStored,
    States,
    StatesStored,
    ThingsUp,
)
from hearthbeat_model.topics import Channel
from hearthbeat_streams.hub_batch import BatchPolicy, FromHub

# History and watches keep one change for each moment, so each message gets its own.
MOMENT = timedelta(microseconds=1)
# The shortest time between two resyncs that disputed reports cause.
RESYNC_PAUSE = timedelta(seconds=30)
_MILLISECOND = timedelta(milliseconds=1)

POLICY: BatchPolicy[ThingsUp] = BatchPolicy(
    is_urgent=batch_policy.is_urgent,
    looks_urgent=batch_policy.looks_like_alarm,
    merge=lambda older, newer: batch_policy.merged(
        older.message, newer.message, newer.at - older.at
    ),
)


@dataclass
class _Hub:
    """One hub's share of a batch."""

    id: str
    draft: RouteDraft
    asked: AnsweredJobs
    deliveries: list[FromHub[ThingsUp]] = field(default_factory=list)
    replies: list[Message] = field(default_factory=list)


async def receive(store: Store, batch: Sequence[FromHub[ThingsUp]]) -> list[FromHub[ThingsUp]]:
    """Store a batch in one transaction, with the same few statements for any number of reports.

    Returns the messages that are not from a home's hub. A hub that is not assigned gets no reply,
    and so repeats itself until it is.
    """
    async with store.homes_of_hubs({delivery.hub_id for delivery in batch}) as homes:
        hubs = _sort_by_hub(batch, homes)
        await drafts.load([hub.draft for hub in hubs])
        await hub_answers.load_jobs([hub.asked for hub in hubs])
        for hub in hubs:
            for delivery in hub.deliveries:
                await _apply(hub, delivery)
        await drafts.save([hub.draft for hub in hubs])
        await hub_answers.finish_jobs([hub.asked for hub in hubs])
    await _acknowledge(store, hubs)
    for delivery in batch:
        if isinstance(delivery.message, PairAnswer):
            await pairing.pass_on(store, delivery.hub_id, delivery.message)
    assigned = {hub.id for hub in hubs}
    return [delivery for delivery in batch if delivery.hub_id not in assigned]


def _sort_by_hub(batch: Sequence[FromHub[ThingsUp]], homes: Sequence[Home]) -> list[_Hub]:
    """Group a batch by hub, noting the things and jobs that each names so that only those load."""
    hubs = {}
    for home in homes:
        id = home.row.hub_id
        dates_readings = Feature.READINGS in (home.row.hub_features or {}).get(id, ())
        hubs[id] = _Hub(id, RouteDraft(home, HUB), AnsweredJobs(home, HUB, dates_readings))
    for delivery in batch:
        if hub := hubs.get(delivery.hub_id):
            hub.deliveries.append(delivery)
            hub.draft.addresses.update(name_things(delivery.message, hub.asked))
    return list(hubs.values())


def name_things(message: ThingsUp, asked: AnsweredJobs) -> Iterator[str]:
    """Yield the addresses that a message names, and add the jobs that it answers to `asked`."""
    if isinstance(message, States):
        for report in message.reports:
            yield report.address
        yield from message.suspects
        yield from message.silent
        yield from message.overdue
    elif isinstance(message, Recount):
        yield from message.readings
    else:
        for job_id, address in hub_answers.answered(message):
            asked.named.add((job_id, address))
            yield address


async def _apply(hub: _Hub, delivery: FromHub[ThingsUp]) -> None:
    draft, message, at = hub.draft, delivery.message, delivery.at
    if delivery is not hub.deliveries[0]:
        draft.home.now += MOMENT
    match message:
        case States():
            await _take_states(draft, message, at)
        case Recount():
            await recounts.take(draft, message, draft.home.row.hub_since)
        case Inventory():
            hub.replies += await hub_inventory.take_part(draft, message, at)
        case Health():
            await hub_health.take(draft, message, at)
            if draft.home.row.hold_since:
                async with draft.in_database():
                    await own_things_sync.offer(draft.home)
        case Held():
            await own_things_sync.take(draft, message, at)
        case ReadAnswer():
            await hub_answers.take_read(draft, hub.asked, message, at)
        case CommandAnswer():
            await hub_answers.take_command(draft, hub.asked, message, at)
        case CommandAnswers():
            for answer in message.answers:
                await hub_answers.take_command(draft, hub.asked, answer, at)
    hub.replies += acknowledgements(delivery)


def acknowledgements(delivery: FromHub[ThingsUp]) -> list[Message]:
    """The replies to a message, except to an inventory, whose replies depend on what it changed."""
    match message := delivery.message:
        case States():
            told = (*delivery.merged, message)
            return [StatesStored(id=each.id) for each in told if isinstance(each, States)]
        case Recount():
            return [RecountStored(id=message.id)]
        case Health():
            return [HealthStored(id=message.id)]
    return []


async def _take_states(draft: RouteDraft, message: States, at: datetime) -> None:
    home = draft.home
    reports = reports_of(draft, message, at, home.row.inventory_at)
    disputed = await weigh(draft, message, reports, at, home.row.hub_since)
    if message.searching_ms is not None:
        searching = min(timedelta(milliseconds=message.searching_ms), incidents.LONGEST_HOLD)
        await home.update(searching_until=at + searching)
    if disputed:
        await _ask_for_resync(home)


def reports_of(
    draft: RouteDraft, message: States, at: datetime, resynced_at: datetime | None
) -> list[Report]:
    known = draft.things
    return [
        Report(
            address=r.address,
            state=r.state,
            arrived=at,
            age=r.age_ms * _MILLISECOND,
            unknown=r.unknown,
            ignored=r.ignored,
            resynced_at=resynced_at,
            keep=KeepReadings.ALL if r.at is None and r.readings is None else KeepReadings.NONE,
        )
        for r in message.reports
        if not (r.address in known and known[r.address].traits.is_told_to_the_hub)
    ]


async def weigh(
    draft: RouteDraft,
    message: States,
    reports: Sequence[Report],
    at: datetime,
    joined_at: datetime | None,
) -> bool:
    """Apply a `states` message. Returns whether a report is disputed, which needs a resync."""
    known = draft.things
    for r in message.reports:
        if dated := r.readings if r.at is None else [(r.at, r.state)]:
            recounts.note(draft, r.address, dated, joined_at)
    disputed = any(r.address in known and is_disputed(known[r.address], r) for r in reports)
    await thing_updates.weigh_reports(
        draft, reports, message.suspects, message.silent, message.overdue, at
    )
    return disputed


async def _ask_for_resync(home: Home) -> None:
    """Schedule a resync, after a pause.

    An overloaded platform sees many disputes, and each resync adds to its load.
    """
    if home.row.resync_at is None:
        last = min(home.row.behind_since or home.now - RESYNC_PAUSE, home.now)
        await home.update(behind_since=home.now, resync_at=max(last + RESYNC_PAUSE, home.now))
        home.chores.add(Chore.RESYNC)


async def _acknowledge(store: Store, hubs: Sequence[_Hub]) -> None:
    for hub in hubs:
        if hub.replies:
            await store.bus.send(hub.id, Channel.THINGS, *hub.replies)
