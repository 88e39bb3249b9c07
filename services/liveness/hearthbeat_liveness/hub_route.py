"""The way of a batch of hubs' messages, from the broker to the database and back to the hubs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from hearthbeat_chassis.hub_batch import FromHub, Policy
from hearthbeat_liveness import holding, hub_answers, hub_health, hub_inventory, news, pairing
from hearthbeat_liveness.core import incidents, merging
from hearthbeat_liveness.core.endpoint import HUB
from hearthbeat_liveness.core.evidence import Keep, Report, is_disputed
from hearthbeat_liveness.hub_answers import Asked
from hearthbeat_liveness.readings import recounts
from hearthbeat_liveness.store import drafts
from hearthbeat_liveness.store.drafts import Draft
from hearthbeat_liveness.store.home import Chore, Home, Store
from hearthbeat_model.document import Message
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

# History and watches keep one change for each moment, so each message gets its own.
_MOMENT = timedelta(microseconds=1)
# How long after one dispute the resync for another waits.
RESYNC_PAUSE = timedelta(seconds=30)

POLICY: Policy[ThingsUp] = Policy(
    is_urgent=merging.is_urgent,
    looks_urgent=merging.looks_like_alarm,
    merge=lambda older, newer: merging.merged(older.message, newer.message, newer.at - older.at),
)


@dataclass
class _Hub:
    """One hub's share of a batch."""

    id: str
    draft: Draft
    asked: Asked
    deliveries: list[FromHub[ThingsUp]] = field(default_factory=list)
    replies: list[Message] = field(default_factory=list)


async def receive(store: Store, batch: Sequence[FromHub[ThingsUp]]) -> None:
    """One transaction. Reports and answers take the same few statements, however many they are.

    A hub that is not assigned gets no reply, and so repeats itself until it is.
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


def _sort_by_hub(batch: Sequence[FromHub[ThingsUp]], homes: Sequence[Home]) -> list[_Hub]:
    """Also notes the things and jobs that each hub names, so that only those are loaded."""
    hubs = {h.row.hub_id: _Hub(h.row.hub_id, Draft(h, HUB), Asked(h)) for h in homes}
    for delivery in batch:
        if hub := hubs.get(delivery.hub_id):
            hub.deliveries.append(delivery)
            hub.draft.addresses.update(_name_things(delivery.message, hub.asked))
    return list(hubs.values())


def _name_things(message: ThingsUp, asked: Asked) -> Iterator[str]:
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
        draft.home.now += _MOMENT
    match message:
        case States():
            await _take_states(draft, message, at)
            hub.replies += [StatesStored(id=m.id) for m in delivery.merged if isinstance(m, States)]
            hub.replies.append(StatesStored(id=message.id))
        case Recount():
            await recounts.take(draft, message)
            hub.replies.append(RecountStored(id=message.id))
        case Inventory():
            hub.replies += await hub_inventory.take_part(draft, message, at)
        case Health():
            await hub_health.take(draft, message, at)
            hub.replies.append(HealthStored(id=message.id))
            if draft.home.row.hold_since:
                async with draft.in_database():
                    await holding.offer(draft.home)
        case Held():
            await holding.take(draft, message, at)
        case ReadAnswer():
            await hub_answers.take_read(draft, hub.asked, message, at)
        case CommandAnswer():
            await hub_answers.take_command(draft, hub.asked, message, at)
        case CommandAnswers():
            for answer in message.answers:
                await hub_answers.take_command(draft, hub.asked, answer, at)


async def _take_states(draft: Draft, message: States, at: datetime) -> None:
    home, known, resynced_at = draft.home, draft.things, draft.home.row.inventory_at
    reports = [
        Report(
            address=r.address,
            state=r.state,
            arrived=at,
            age=timedelta(milliseconds=r.age_ms),
            unknown=r.unknown,
            ignored=r.ignored,
            resynced_at=resynced_at,
            keep=Keep.ALL if r.at is None and r.readings is None else Keep.NONE,
        )
        for r in message.reports
        if not (r.address in known and known[r.address].traits.is_told_to_the_hub)
    ]
    for r in message.reports:
        if dated := r.readings if r.at is None else [(r.at, r.state)]:
            recounts.note(draft, r.address, dated)
    disputed = any(r.address in known and is_disputed(known[r.address], r) for r in reports)
    await news.weigh_reports(draft, reports, message.suspects, message.silent, message.overdue, at)
    if message.searching_ms is not None:
        searching = min(timedelta(milliseconds=message.searching_ms), incidents.LONGEST_HOLD)
        await home.update(searching_until=at + searching)
    if disputed:
        await _ask_for_resync(home)


async def _ask_for_resync(home: Home) -> None:
    """An overloaded platform sees many disputes, and each resync adds to its load."""
    if home.row.resync_at is None:
        last = min(home.row.behind_since or home.now - RESYNC_PAUSE, home.now)
        await home.update(behind_since=home.now, resync_at=max(last + RESYNC_PAUSE, home.now))
        home.chores.add(Chore.RESYNC)


async def _acknowledge(store: Store, hubs: Sequence[_Hub]) -> None:
    for hub in hubs:
        if hub.replies:
            await store.bus.send(hub.id, Channel.THINGS, *hub.replies)
