"""Starting a run by hand, and cancelling one."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from sqlalchemy import Row
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat.common.v1.common_pb2 import STATUS_ONLINE
from hearthbeat.ingest.v1.ingest_pb2 import GetHubRequest, GetHubResponse
from hearthbeat_chassis import times
from hearthbeat_chassis.errors import INVALID, NOT_FOUND, Problem
from hearthbeat_model.routine import NotExecutable
from hearthbeat_model.run import Run, RunStatus, Start
from hearthbeat_model.topics import HUB_HEARD_WITHIN
from hearthbeat_routines import installer
from hearthbeat_routines.core import admission, attention
from hearthbeat_routines.core.description import listed
from hearthbeat_routines.core.installation import Assignment
from hearthbeat_routines.errors import HUB_OFFLINE, KEY_REUSED, NOT_EXECUTABLE, RUN_FINISHED
from hearthbeat_routines.store import routines, run_ledger, runs
from hearthbeat_routines.store.locked_home import LockedHome, derived_id, lock_home
from hearthbeat_streams.runtime import Runtime

if TYPE_CHECKING:
    from hearthbeat.ingest.v1.ingest_pb2_grpc import IngestServiceAsyncStub

# How long a request waits for the hub's receipt, or for a cancelled run to end. A connected hub
# takes moments, so a start straight after a save works.
HUB_PATIENCE = timedelta(seconds=2)
LOOK_AGAIN = timedelta(milliseconds=40)


@dataclass(frozen=True)
class Starter:
    runtime: Runtime
    ingest: "IngestServiceAsyncStub"

    async def start(self, routine: Row[Any], start: Start, idempotency_key: str) -> Run:
        key = derived_id("key", routine.id, idempotency_key) if idempotency_key else None
        if key:
            async with self.runtime.database.read() as connection:
                if earlier := await _replayed(connection, key, start):
                    return earlier
        if start.trigger_id is not None:
            _require_trigger(routine, start.trigger_id)
        if obstacle := routines.assessment(routine).obstacle:
            raise _not_executable(routine, obstacle)
        hub = await self.ingest.GetHub(GetHubRequest(property_id=routine.home_id))
        if why := why_unreachable(hub):
            raise HUB_OFFLINE(why=why)
        assignment = Assignment(hub.revision, hub.device.id)
        request = admission.Requested(secrets.token_hex(16), routine.id, start)
        async for _ in _patiently():
            async with lock_home(self.runtime, routine.home_id) as locked:
                run = await _admit(locked, assignment, request, key)
            if run:
                return run
        raise _not_executable(routine, NotExecutable.AWAITING_RECEIPT)

    async def cancel(self, row: Row[Any]) -> Run:
        run = runs.ENTRY.validate_json(row.entry).run
        if run.status.finished and run.status is not RunStatus.CANCELLED:
            raise RUN_FINISHED(status=run.status)
        async with lock_home(self.runtime, row.home_id) as locked:
            if locked.installation.deleted:
                raise NOT_FOUND(what="run")
            await run_ledger.advance(locked, admission.CancelRequested(run.id))
        async for _ in _patiently():
            async with self.runtime.database.read() as connection:
                run = runs.ENTRY.validate_json(
                    (await runs.find(connection, run.id) or row).entry
                ).run
            if run.status.finished:
                break
        return run


async def _admit(
    locked: LockedHome, assignment: Assignment, request: admission.Requested, key: str | None
) -> Run | None:
    """Queue the run, or return None while the hub has not yet confirmed the routine."""
    if key and (earlier := await _replayed(locked.connection, key, request.start)):
        return earlier
    if assignment.revision > locked.installation.assignment.revision:
        await installer.assign(locked, assignment)
    if locked.installation.obstacle(request.routine_id):
        return None
    stored = runs.StartColumns(
        key, request.start.model_dump_json(exclude_none=True), run_ledger.current_trace()
    )
    outcome = await run_ledger.advance(locked, request, stored)
    return next(entry.run for entry in outcome.entries if entry.run.id == request.run_id)


async def _replayed(connection: AsyncConnection, key: str, start: Start) -> Run | None:
    if (row := await runs.find_by_key(connection, key)) is None:
        return None
    if Start.model_validate_json(row.start) != start:
        raise KEY_REUSED(other="a start with another force, cause or triggerId")
    return runs.ENTRY.validate_json(row.entry).run


def _require_trigger(row: Row[Any], id: str) -> None:
    ids = dict.fromkeys(trigger.id for trigger in routines.definition(row).routine.when)
    if id not in ids:
        known = listed((f"“{each}”" for each in ids if each), "or") or "and none has one"
        raise INVALID("triggerId", why=f"must be the id of one of the routine's triggers, {known}")


def why_unreachable(hub: GetHubResponse) -> str | None:
    if not hub.HasField("device"):
        return "This home has no hub"
    if hub.device.status != STATUS_ONLINE:
        return "The hub is not online"
    if times.now() - times.from_timestamp(hub.device.last_seen) > HUB_HEARD_WITHIN:
        return f"The hub has not been heard for over {HUB_HEARD_WITHIN.seconds} s"
    return None


def _not_executable(row: Row[Any], obstacle: NotExecutable) -> Problem:
    name, assessment = routines.brief(row).name, routines.assessment(row)
    return NOT_EXECUTABLE(why=attention.why_not(name, assessment, obstacle))


async def _patiently() -> AsyncIterator[None]:
    """Yield at once, and then repeatedly until `HUB_PATIENCE` has passed."""
    deadline = times.now() + HUB_PATIENCE
    yield
    while times.now() < deadline:
        await asyncio.sleep(LOOK_AGAIN.total_seconds())
        yield
