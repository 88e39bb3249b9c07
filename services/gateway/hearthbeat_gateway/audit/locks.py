"""Whether a request works a lock, and what the locks then answered."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import timedelta

from pydantic import BaseModel

from hearthbeat.common.v1.common_pb2 import Scope
from hearthbeat.liveness.v1.liveness_pb2 import CommandOutcome
from hearthbeat.routines.v1.routines_pb2 import GetRunRequest
from hearthbeat_chassis.errors import Problem, ProblemKind
from hearthbeat_gateway.audit import store, subjects
from hearthbeat_gateway.audit.actions import SubjectKind
from hearthbeat_gateway.audit.entries import UNKNOWN, LockResult
from hearthbeat_gateway.web.handler import GatewayParts
from hearthbeat_model.routine import CallStep, RoomStep, RoutineStep, ThingStep
from hearthbeat_model.routine_tree import walk
from hearthbeat_model.run import Action, ActionResult, Run

LOCKED = "lock.locked"
RUN_CHECK_INTERVAL = timedelta(seconds=30)

_HOME_ASSISTANT_LOCKS = "lock."
_WORKED = (ActionResult.CONFIRMED, ActionResult.ALREADY_SATISFIED)
_EVERYTHING = Scope(everything=True)


def verb(wanted: Mapping[str, object]) -> str:
    value = wanted[LOCKED]
    return "lock" if value is True else "unlock" if value is False else "toggle the lock"


async def are_worked_by(parts: GatewayParts, scope: Scope, *routines: BaseModel) -> bool:
    """Whether any step of these routines or patches, or of those that they run, works a lock."""
    waiting, seen = list(routines), set()
    while waiting:
        for _, _, step, _ in walk(waiting.pop()):
            match step:
                case ThingStep() | RoomStep() if LOCKED in step.set:
                    return True
                case CallStep() if step.action.startswith(_HOME_ASSISTANT_LOCKS):
                    return True
                case RoutineStep(routine_id=id) if id not in seen:
                    seen.add(id)
                    if nested := (
                        await subjects.find(parts, scope, SubjectKind.ROUTINE, id)
                    ).routine:
                        waiting.append(nested)
    return False


async def answers(
    parts: GatewayParts, scope: Scope, outcomes: Iterable[CommandOutcome]
) -> list[LockResult]:
    """The result for each lock among the things that a command reached."""
    results = []
    for outcome in outcomes:
        thing = subjects.FoundSubject(outcome.endpoint_id, is_lock=True)
        # A result is worth keeping even if the thing's name cannot be read.
        with suppress(Problem):
            thing = await subjects.find(parts, scope, SubjectKind.THING, outcome.endpoint_id)
        if thing.is_lock:
            name = thing.name or outcome.endpoint_id
            results.append(LockResult(thing_id=thing.id, name=name, result=outcome.result))
    return results


def worst(results: Iterable[str]) -> str | None:
    """The first result that is not a success, or else the first."""
    return min(results, key=lambda result: result in _WORKED, default=None)


async def settle_runs(parts: GatewayParts, home_id: str | None = None) -> None:
    """Fill in the result of each entry that started a run with a lock in it, once the run ends."""
    for entry_id, run_id in await store.awaiting_runs(parts.database, home_id):
        try:
            stored = await parts.peers.routines.GetRun(GetRunRequest(scope=_EVERYTHING, id=run_id))
        except Problem as problem:
            if problem.kind is not ProblemKind.NOT_FOUND:
                return
            await store.settle(parts.database, entry_id, store.EntryResult(UNKNOWN))
            continue
        run = Run.model_validate_json(stored.run_json)
        if run.status.finished:
            actions = (action for step in run.steps for action in step.actions)
            locks = [_result_of(action) for action in actions if _is_for_a_lock(action)]
            await store.settle(
                parts.database, entry_id, store.EntryResult(run.status, run.reason, locks)
            )


def _is_for_a_lock(action: Action) -> bool:
    return LOCKED in (action.set or ()) or (action.target or "").startswith(_HOME_ASSISTANT_LOCKS)


def _result_of(action: Action) -> LockResult:
    name = action.thing_name or action.target or action.thing_id or "A lock"
    return LockResult(thing_id=action.thing_id, name=name, result=action.result or UNKNOWN)
