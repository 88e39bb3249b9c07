"""Handles a connector's calls: its declaration, its states, its polls for jobs and its answers."""

from datetime import datetime, timedelta

from hearthbeat_chassis.errors import INVALID, NOT_FOUND
from hearthbeat_liveness import signals, tables, thing_updates
from hearthbeat_liveness.core import jobs as rules
from hearthbeat_liveness.core import route as health
from hearthbeat_liveness.core.evidence import Report
from hearthbeat_liveness.core.inventory import from_connector
from hearthbeat_liveness.core.jobs import Job
from hearthbeat_liveness.core.text import one_line
from hearthbeat_liveness.core.thing import Traits
from hearthbeat_liveness.errors import TOO_MANY_THINGS
from hearthbeat_liveness.store import jobs, routes, things
from hearthbeat_liveness.store.home import Home, Store
from hearthbeat_model import connectors
from hearthbeat_model.connectors import MAX_THINGS, Answer, Declaration, Push, PushedState
from hearthbeat_model.run import ActionResult
from hearthbeat_model.state import ReadOutcome, State


async def declare(home: Home, route: str, declaration: Declaration) -> None:
    seen: set[str] = set()
    for index, declared in enumerate(declaration.endpoints):
        if declared.address in seen:
            raise INVALID(f"endpoints[{index}].address", why="is already used by another thing")
        seen.add(declared.address)
    result = await thing_updates.take_listings(
        home, route, list(map(from_connector, declaration.endpoints))
    )
    if result.turned_away:
        raise TOO_MANY_THINGS("endpoints", limit=MAX_THINGS, over=len(result.turned_away))


async def remove(home: Home, route: str) -> None:
    await thing_updates.take_listings(home, route, [])
    await routes.forget(home, route)
    open_jobs = await jobs.of_home(home, jobs.OPEN, tables.jobs.c.route == route)
    await jobs.finish(
        home, [j.ending(ActionResult.UNCONFIRMED, "connector_removed") for j in open_jobs]
    )


async def push(home: Home, route: str, pushed: Push) -> list[str]:
    """Returns the addresses that the connector has not declared."""
    reports = [_report(item.address, item, home.now) for item in pushed.states]
    known = await thing_updates.take_reports(home, route, reports, pushed.suspects)
    return sorted({*(report.address for report in reports), *pushed.suspects} - known.keys())


async def take(store: Store, home_id: str, route: str, wait: timedelta) -> list[connectors.Job]:
    until = store.now() + wait
    await _record_poll(store, home_id, route)
    async with signals.subscribed(store.bus.client, jobs.queue_key(home_id, route)) as pause:
        while True:
            async with store.read() as connection:
                waiting = await jobs.any_waiting(connection, home_id, route, store.now())
            if waiting:
                async with store.home(home_id) as home:
                    taken = await jobs.take(home, route)
                if taken:
                    return [_handed_out(job, store.now()) for job in taken]
            if store.now() >= until:
                return []
            await pause(until)


async def _record_poll(store: Store, home_id: str, route: str) -> None:
    async with store.read() as connection:
        known = await routes.get(connection, home_id, route)
    if health.poll_needs_recording(known, store.now()):
        async with store.home(home_id) as home:
            await routes.change(home, route, lambda known: health.polling(known, home.now))
            # A connector has no resync, so after a restore its things are read.
            behind_since = home.row.behind_since
            if behind_since and (known.polled_at is None or known.polled_at < behind_since):
                await things.have_refreshed(home, tables.things.c.route == route)


async def answer(home: Home, route: str, job_id: str, given: Answer) -> None:
    named = await jobs.of_home(home, tables.jobs.c.id == job_id)
    job = next((j for j in named if j.route == route and j.operation.kind != "ready"), None)
    if job is None or job.taken_at is None:
        raise NOT_FOUND(what="job")
    in_time = job.result is None and job.reason is None and home.now < job.deadline
    says_something = given.state or given.unknown or job.operation.kind == "read"
    if given.outcome is ReadOutcome.STATE and says_something:
        # A late or repeated answer is dated when the job was taken, the earliest that it can be
        # from.
        report = _report(job.address, given, home.now if in_time else job.taken_at)
        await thing_updates.take_reports(home, route, [report])
    if in_time:
        thing = await things.get(home.connection, job.thing_id)
        judged = rules.answered(job, given, thing.traits if thing else Traits(()))
        await jobs.finish(home, [judged])
        await _follow_up(home, judged, given)


async def _follow_up(home: Home, job: Job, given: Answer) -> None:
    thing = tables.things.c.id == job.thing_id
    if given.outcome is ReadOutcome.PROVIDER_DOWN and job.operation.kind == "read":
        await thing_updates.route_refuses(home, job.route, one_line(given.reason or ""), home.now)
    elif given.outcome is ReadOutcome.NO_ANSWER and job.operation.kind == "read":
        await thing_updates.route_works(home, job.route, home.now)
    elif given.outcome in (ReadOutcome.NO_ANSWER, ReadOutcome.PROVIDER_DOWN) or not job.result:
        await things.have_refreshed(home, thing)


def _report(address: str, said: PushedState | Answer, at: datetime) -> Report:
    """A lock that says where its bolt is, and nothing of a jam, is no longer jammed."""
    unjammed: State = {"lock.jammed": False} if "lock.locked" in said.state else {}
    return Report(address, unjammed | said.state, at, unknown=said.unknown)


def _handed_out(job: Job, now: datetime) -> connectors.Job:
    return connectors.Job.model_validate(
        {
            "id": job.id,
            "address": job.address,
            "operation": job.operation,
            "deadline": job.deadline,
            "seconds_left": (job.deadline - now).total_seconds(),
        }
    )
