"""What a connector says and takes, and the routines' effects that become its jobs."""

from datetime import datetime, timedelta

from hearthbeat_chassis.errors import INVALID, NOT_FOUND
from hearthbeat_liveness import news, signals, tables
from hearthbeat_liveness.core import jobs as rules
from hearthbeat_liveness.core.endpoint import HUB
from hearthbeat_liveness.core.evidence import Report
from hearthbeat_liveness.core.inventory import from_connector
from hearthbeat_liveness.core.jobs import AnyOperation, Job
from hearthbeat_liveness.errors import TOO_MANY_ENDPOINTS
from hearthbeat_liveness.store import endpoints, jobs
from hearthbeat_liveness.store.home import Home, Store
from hearthbeat_model import connectors
from hearthbeat_model.connectors import MAX_ENDPOINTS, Answer, Declaration, Push
from hearthbeat_model.run import ActionResult
from hearthbeat_model.state import ReadOutcome, State


async def declare(home: Home, route: str, declaration: Declaration) -> None:
    seen: set[str] = set()
    for index, declared in enumerate(declaration.endpoints):
        if declared.address in seen:
            raise INVALID(f"endpoints[{index}].address", why="is already used by another endpoint")
        seen.add(declared.address)
    result = await news.take_listings(home, route, list(map(from_connector, declaration.endpoints)))
    if result.turned_away:
        raise TOO_MANY_ENDPOINTS("endpoints", limit=MAX_ENDPOINTS, over=result.turned_away)


async def remove(home: Home, route: str) -> None:
    await news.take_listings(home, route, [])
    open_jobs = await jobs.of_home(home, jobs.OPEN, tables.jobs.c.route == route)
    await jobs.finish(
        home, [j.ending(ActionResult.UNCONFIRMED, "connector_removed") for j in open_jobs]
    )


async def push(home: Home, route: str, pushed: Push) -> list[str]:
    """Returns the addresses that the connector has not declared."""
    reports = [_report(item.address, item.state, home.now) for item in pushed.states]
    known = await news.take_reports(home, route, reports, pushed.suspects)
    return sorted({*(report.address for report in reports), *pushed.suspects} - known.keys())


async def take(store: Store, property_id: str, route: str, wait: timedelta) -> list[connectors.Job]:
    until = store.now() + wait
    async with signals.listening(store.bus.client, jobs.queue_key(property_id, route)) as pause:
        while True:
            async with store.read() as connection:
                waiting = await jobs.any_waiting(connection, property_id, route, store.now())
            if waiting:
                async with store.home(property_id) as home:
                    taken = await jobs.take(home, route)
                if taken:
                    return [_handed_out(job, store.now()) for job in taken]
            if store.now() >= until:
                return []
            await pause(until)


async def answer(home: Home, route: str, job_id: str, given: Answer) -> None:
    named = await jobs.of_home(home, tables.jobs.c.id == job_id)
    job = next((j for j in named if j.route == route and j.operation.kind != "ready"), None)
    if job is None or job.taken_at is None:
        raise NOT_FOUND(what="job")
    in_time = job.result is None and home.now < job.deadline
    if given.outcome is ReadOutcome.STATE and (given.state or job.operation.kind == "read"):
        # All that is known of a late or repeated answer is that it followed the job.
        report = _report(job.address, given.state, home.now if in_time else job.taken_at)
        await news.take_reports(home, route, [report])
    if in_time:
        endpoint = await endpoints.get(home.connection, job.endpoint_id)
        assumed = endpoint is not None and endpoint.traits.assumed_state
        await jobs.finish(home, [rules.answered(job, given, assumed)])


async def start_effect(
    home: Home, effect_id: str, endpoint_id: str, operation: AnyOperation, deadline: datetime
) -> None:
    if await jobs.of_home(home, tables.jobs.c.id == effect_id):
        return
    found = await endpoints.get(home.connection, endpoint_id)
    endpoint = found if found and found.property_id == home.id and found.route != HUB else None
    job = Job(
        property_id=home.id,
        id=effect_id,
        address=endpoint.address if endpoint else "",
        endpoint_id=endpoint_id,
        route=endpoint.route if endpoint else HUB,
        operation=operation,
        created_at=home.now,
        deadline=deadline,
        waiter=None,
    )
    if endpoint:
        await jobs.add(home, [rules.admitted(job, endpoint, home.now)])
    else:
        await jobs.add(home, [job.ending(ActionResult.FAILED, "missing_thing")])


def _report(address: str, state: State, at: datetime) -> Report:
    """A lock that says where its bolt is, and nothing of a jam, is no longer jammed."""
    unjammed: State = {"lock.jammed": False} if "lock.locked" in state else {}
    return Report(address, unjammed | state, at)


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
