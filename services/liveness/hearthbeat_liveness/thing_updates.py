"""Applies a route's listings and reports to its things, alike for a hub, a node and a connector."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial

from sqlalchemy import select

from hearthbeat.liveness.v1.thing_events_pb2 import ThingEvent
from hearthbeat_chassis.ids import new_id
from hearthbeat_liveness import tables
from hearthbeat_liveness.core import clock, evidence, inventory, recheck, report_readings
from hearthbeat_liveness.core import route as health
from hearthbeat_liveness.core.evidence import KeepReadings, Report
from hearthbeat_liveness.core.inventory import Listing, Reconciled
from hearthbeat_liveness.core.jobs import is_fulfilled
from hearthbeat_liveness.core.thing import Thing
from hearthbeat_liveness.readings import packer
from hearthbeat_liveness.store import drafts, jobs, rooms, routes, thing_events, things
from hearthbeat_liveness.store.drafts import RouteDraft
from hearthbeat_liveness.store.home import Chore, Home
from hearthbeat_model.connectors import MAX_THINGS
from hearthbeat_model.run import ActionResult


async def take_listings(home: Home, route: str, listings: Sequence[Listing]) -> Reconciled:
    def mint(listing: Listing) -> Thing:
        identity = (new_id("thing"), home.id, route, listing.address)
        return Thing(*identity, listing.name, listing.traits, listing.hub_route)

    # A home may have hundreds of nodes, which all list their things when the power comes back.
    column = tables.things.c
    known = await things.of_home(home.connection, home.id, column.route == route)
    present = {thing.address for thing in known if thing.left_at is None}
    has_newcomers = any(listing.address not in present for listing in listings)
    elsewhere = await things.count(home, column.route != route) if has_newcomers else 0
    result = inventory.reconcile(known, route, listings, mint, home.now, elsewhere)

    wanted = {listing.address: listing.room for listing in listings if listing.room}
    placed = {it.id: wanted[it.address] for it in result.joined if it.address in wanted}
    room_ids = await rooms.ids_for(home, list(placed.values())) if placed else {}
    joined = [
        replace(it, room_id=room_ids[placed[it.id]]) if it.id in placed else it
        for it in result.joined
    ]
    thing_events.announce_moves(home, joined, ThingEvent.KIND_CLAIMED)
    await things.add(home, joined)
    await things.save(home, result.changed, [thing.id for thing in result.changed])
    home.rearranged |= bool(result.changed)
    if result.joined or result.changed:
        await _erase_longest_gone(home)
    return result


async def _erase_longest_gone(home: Home) -> None:
    """A route that keeps inventing addresses must not grow the home without end."""
    column = tables.things.c
    gone = select(column.id).where(column.home_id == home.id, ~things.PRESENT)
    surplus = gone.order_by(column.left_at.desc(), column.id.desc()).offset(MAX_THINGS)
    if ids := (await home.connection.scalars(surplus)).all():
        await packer.erase(home, ids)
        await things.erase(home, ids)


async def take_reports(
    home: Home, route: str, reports: Sequence[Report], suspects: Sequence[str] = ()
) -> dict[str, Thing]:
    """Apply and store reports. Returns the known things that were named, by address."""
    draft = RouteDraft(home, route, [*(report.address for report in reports), *suspects])
    await drafts.load([draft])
    changed = await weigh_reports(draft, reports, suspects)
    await drafts.save([draft])
    if changed:
        await confirm_fulfilled_jobs(home, {it.id: draft.things[it.address] for it in changed})
    return draft.things


async def weigh_reports(
    draft: RouteDraft,
    reports: Sequence[Report],
    suspects: Sequence[str] = (),
    silent: Sequence[str] = (),
    overdue: Sequence[str] = (),
    said_at: datetime | None = None,
) -> list[Thing]:
    """Apply the rules of evidence to a draft, and return the things that they changed."""
    home = draft.home
    named = [*[report.address for report in reports], *suspects, *silent, *overdue]
    for address in named if reports else ():
        if (thing := draft.things.get(address)) and thing.route_down:
            latest = max(report.made for report in reports)
            await draft.change_health(partial(health.working, at=latest))
            break
    before = draft.things
    after = {a: clock.redated(before[a], home.now) for a in named if a in before}
    for place, report in enumerate(reports):
        if thing := after.get(report.address):
            heard = after[report.address] = evidence.reported(thing, report)
            if report.keep is not KeepReadings.NONE and (
                it := report_readings.of_report(thing, heard, report, place)
            ):
                home.noted.append(it)
    for address in suspects:
        if address in after:
            after[address] = recheck.suspected(after[address], home.now)
            home.chores.add(Chore.RECHECK)
    for address in silent:
        if address in after:
            after[address] = evidence.found_silent(after[address], said_at or home.now)
    for address in overdue:
        if address in after:
            after[address] = evidence.found_overdue(after[address], said_at or home.now)
    changed, shown = [], set()
    for address, thing in after.items():
        if worth_showing := evidence.is_worth_showing(before[address], thing):
            shown.add(thing.id)
        if worth_showing or thing != before[address]:
            changed.append(thing)
    draft.change(changed, shown)
    return changed


async def route_works(home: Home, route: str, at: datetime) -> None:
    await routes.change(home, route, lambda known: health.working(known, at))


async def route_refuses(home: Home, route: str, reason: str | None, at: datetime) -> None:
    await routes.change(
        home, route, lambda known: health.refusing(known, reason or "provider_down", at)
    )


async def confirm_fulfilled_jobs(home: Home, reported: Mapping[str, Thing]) -> None:
    """Confirm the open jobs that waited for these things to be ready, or to finish moving."""
    column = tables.jobs.c
    open_jobs = await jobs.of_home(
        home, jobs.OPEN, column.thing_id.in_(list(reported)), column.deadline > home.now
    )
    done = [job for job in open_jobs if is_fulfilled(job, reported[job.thing_id], home.now)]
    await jobs.finish(home, [job.ending(ActionResult.CONFIRMED) for job in done])
