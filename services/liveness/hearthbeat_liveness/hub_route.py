"""What the assigned hub says: its inventory and health, its things' states, and its answers."""

from datetime import datetime, timedelta
from functools import partial

from sqlalchemy import select

from hearthbeat_chassis.database import insert
from hearthbeat_chassis.hub_batch import FromHub
from hearthbeat_liveness import news, tables
from hearthbeat_liveness.core import route as health
from hearthbeat_liveness.core.clock import outranks
from hearthbeat_liveness.core.endpoint import HUB
from hearthbeat_liveness.core.evidence import Report, is_disputed
from hearthbeat_liveness.core.inventory import from_hub
from hearthbeat_liveness.core.jobs import UNANSWERED, Job
from hearthbeat_liveness.core.text import one_line
from hearthbeat_liveness.salvage import NO_ADDRESS
from hearthbeat_liveness.store import endpoints, jobs, routes
from hearthbeat_liveness.store.home import Chore, Home, Store
from hearthbeat_liveness.tables import inventory_parts as parts
from hearthbeat_model.document import Message
from hearthbeat_model.state import ReadOutcome, State
from hearthbeat_model.thing_messages import (
    CommandAnswer,
    CommandAnswers,
    Health,
    HealthStored,
    Inventory,
    InventoryStored,
    ReadAnswer,
    Resync,
    States,
    StatesStored,
    ThingsUp,
)
from hearthbeat_model.topics import Channel


async def receive(store: Store, delivery: FromHub[ThingsUp]) -> None:
    """Raises `not_found` for a hub that is not assigned. It repeats itself once it is."""
    message, at = delivery.message, delivery.at
    replies: list[Message] = []
    async with store.home_of_hub(delivery.hub_id) as home:
        match message:
            case Inventory():
                replies = await _take_inventory(home, message, at)
            case States():
                await _take_states(home, message, at)
                replies = [StatesStored(id=message.id)]
            case Health():
                await _take_health(home, message, at)
                replies = [HealthStored(id=message.id)]
            case ReadAnswer():
                await _take_read_answer(home, message, at)
            case CommandAnswer():
                await _take_command_answer(home, message, at)
            case CommandAnswers():
                for answer in message.answers:
                    await _take_command_answer(home, answer, at)
    if replies:
        await store.bus.send(delivery.hub_id, Channel.THINGS, *replies)


async def _take_inventory(home: Home, message: Inventory, at: datetime) -> list[Message]:
    if outranks(home.row.inventory_at, at, home.now):
        return []  # Delivered late or again. If the hub still means it, it sends it anew.
    whole = await _assemble(home, message, at)
    if not whole:
        return []
    listings = [from_hub(thing) for part in whole for thing in part.things]
    usable = [listing for listing in listings if listing.address != NO_ADDRESS]
    result = await news.take_listings(home, HUB, usable)
    await home.update(inventory_at=at, resync_at=None)
    left_out = [*result.turned_away, *(it.name for it in listings if it.address == NO_ADDRESS)]
    await routes.change(home, HUB, lambda known: health.leaving_out(known, left_out, home.now))
    # Reports of the newcomers may have come first, and been dropped as unknown. Asked before it
    # hears that this inventory is stored, the hub need not send another.
    behind = result.joined or result.changed or home.row.resync_at
    return [*([Resync()] if behind else []), InventoryStored(id=message.id)]


async def _assemble(home: Home, message: Inventory, at: datetime) -> list[Inventory]:
    """Keep this part, and return every part in order once all are here."""
    connection, own = home.connection, parts.c.property_id == home.id
    inventory_id = one_line(message.id)
    same = parts.c.inventory_id == inventory_id
    await connection.execute(parts.delete().where(own, ~same, parts.c.at < at))
    part = insert(connection, parts).values(
        property_id=home.id,
        inventory_id=inventory_id,
        part=min(message.part, message.parts),
        at=at,
        message=message.model_dump_json(),
    )
    await connection.execute(part.on_conflict_do_nothing())
    held = select(parts.c.part).where(own, same, parts.c.part < message.parts)
    if len((await connection.execute(held)).all()) < message.parts:
        return []
    texts = await connection.scalars(held.with_only_columns(parts.c.message).order_by(parts.c.part))
    whole = [Inventory.model_validate_json(text) for text in texts]
    await connection.execute(parts.delete().where(own, same))
    return whole


async def _take_states(home: Home, message: States, at: datetime) -> None:
    report = partial(Report, resynced_at=home.row.inventory_at)
    reports = [
        report(r.address, r.state, at, timedelta(milliseconds=r.age_ms), r.unknown, r.ignored)
        for r in message.reports
    ]
    known = await news.take_reports(
        home, HUB, reports, message.suspects, message.silent, silent_at=at
    )
    if any(r.address in known and is_disputed(known[r.address], r) for r in reports):
        await home.update(behind_since=home.now, resync_at=home.row.resync_at or home.now)
        home.chores.add(Chore.RESYNC)


async def _take_health(home: Home, message: Health, at: datetime) -> None:
    troubles = [
        health.Trouble(t.reason, at - timedelta(milliseconds=t.age_ms), t.route_down)
        for t in message.troubles
    ]
    await routes.change(home, HUB, lambda known: health.admitting(known, troubles, at, home.now))


async def _take_read_answer(home: Home, message: ReadAnswer, at: datetime) -> None:
    results = {result.address: result for result in message.results}
    asked = await _asked(home, message.id, list(results), "read")
    good = [r for r in message.results if r.outcome is ReadOutcome.STATE]
    reports = [_answer(r.address, r.state, asked.get(r.address), at) for r in good]
    await news.take_reports(home, HUB, reports)
    outcomes = {result.outcome: _reason(result.reason) for result in message.results}
    if ReadOutcome.NO_ANSWER in outcomes or "cannot_be_read" in outcomes.values():
        await news.route_works(home, HUB, at)
    elif ReadOutcome.PROVIDER_DOWN in outcomes and not good:
        await news.route_refuses(home, HUB, outcomes[ReadOutcome.PROVIDER_DOWN], at)
    ended = [
        job.ending(results[address].outcome, _reason(results[address].reason))
        for address, job in asked.items()
        if not job.result
    ]
    await jobs.finish(home, ended)


async def _take_command_answer(home: Home, message: CommandAnswer, at: datetime) -> None:
    job = (await _asked(home, message.id, [message.address], "set")).get(message.address)
    if message.state:
        await news.take_reports(home, HUB, [_answer(message.address, message.state, job, at)])
    if job and not job.result:
        await jobs.finish(home, [job.ending(message.result, _reason(message.reason))])
    if job and message.reason in UNANSWERED:
        await endpoints.have_refreshed(home, tables.endpoints.c.id == job.endpoint_id)


async def _asked(home: Home, job_id: str, addresses: list[str], kind: str) -> dict[str, Job]:
    column = tables.jobs.c
    found = await jobs.of_home(home, column.id == one_line(job_id), column.address.in_(addresses))
    return {job.address: job for job in found if job.route == HUB and job.operation.kind == kind}


def _answer(address: str, state: State, job: Job | None, at: datetime) -> Report:
    """An answer that was held up or repeated was made by its job's deadline, not on arrival."""
    if job is None:
        return Report(address, state, at)
    return Report(address, state, at, max(at - job.deadline, timedelta()), asked_at=job.created_at)


def _reason(given: str | None) -> str | None:
    return one_line(given or "") or None
