"""Which cloud effects a hub may ask for: only those that its installed routines contain.

A step's value can be computed, so a grant names a thing and a field, or a kind of operation. Grants
for locks and alarms name the value too, so that permission to lock never allows unlocking.

An install does not disturb the run in progress, so a grant that a new set drops is only retired: it
still serves the runs that began before.
"""

import hashlib
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta

from hearthbeat_model import installed
from hearthbeat_model.connectors import Operation, SecurityOperation, SetOperation
from hearthbeat_model.run import ActionResult
from hearthbeat_model.run_messages import EffectAnswer, EffectRequest
from hearthbeat_model.state import TOGGLE, Capability, Value, capability_of
from hearthbeat_model.templates import Template
from hearthbeat_model.wanted_state import By
from hearthbeat_routines.core.admission import RunEntry
from hearthbeat_routines.core.contents import Contents

# How long a retired grant stays with no run that needs it, since a cut-off hub may yet report one.
KEPT_UNUSED = timedelta(days=11)
# A coffee machine that nothing waits for is announced after its run has ended.
AFTER_THE_RUN = timedelta(minutes=15)

Grants = Mapping[str, datetime | None]
"""By each grant's key, when the grant was retired. None for a grant that is in force."""


def revise(
    grants: Grants,
    contents: Contents,
    *,
    in_sync: bool,
    now: datetime,
    oldest_run: datetime | None = None,
) -> Grants:
    """The grants for `contents`, with the earlier grants that may still be needed.

    Grants are retired only once the hub is `in_sync`, since until then it may hold either set.
    `oldest_run` is the start of the oldest run that may still ask for an effect. It matters only if
    `any_are_old`.
    """
    kept = {
        key: retired or (now if in_sync else None)
        for key, retired in grants.items()
        if retired is None or now - retired < KEPT_UNUSED or (oldest_run or now) <= retired
    }
    routines = {routine.id: routine for routine in contents.routines}
    for id in (id for id, routine in routines.items() if not routine.shadow):
        for number, what in _effects(routines[id], routines, contents):
            kept[_key(id, contents.things[number].id, what)] = None
    return kept


def any_are_old(grants: Grants, now: datetime) -> bool:
    return any(retired and now - retired >= KEPT_UNUSED for retired in grants.values())


def allows(grants: Grants, request: EffectRequest, entry: RunEntry | None, now: datetime) -> bool:
    def granted(what: str) -> bool:
        key = _key(request.routine_id, request.thing_id, what)
        if key not in grants or (retired := grants[key]) is None:
            return key in grants
        ended = entry.run.finished_at if entry else None
        return (
            entry is not None
            and entry.created_at <= retired
            and now - (ended or now) < AFTER_THE_RUN
        )

    parts = list(_asked(request.operation))
    return bool(parts) and all(granted(general) or granted(exact) for general, exact in parts)


def refusal(
    grants: Grants, request: EffectRequest, entry: RunEntry | None, now: datetime
) -> EffectAnswer | None:
    """The answer that refuses the request, or None if the effect is to be started."""
    if not allows(grants, request, entry, now):
        return EffectAnswer(id=request.id, result=ActionResult.FAILED, reason="not_permitted")
    if request.expires_at <= now:
        return EffectAnswer(id=request.id, result=ActionResult.UNCONFIRMED, reason="expired")
    return None


def _effects(
    routine: installed.InstalledRoutine,
    routines: Mapping[str, installed.InstalledRoutine],
    contents: Contents,
) -> Iterator[tuple[int, str]]:
    for step in installed.steps_of(routine):
        if isinstance(step, installed.Call):
            yield from _effects(routines[step.id], routines, contents)
        elif isinstance(step, installed.Effects):
            exact = isinstance(step.op, SecurityOperation)
            yield from ((n, step.op.model_dump_json() if exact else step.op.kind) for n in step.t)
        elif isinstance(step, installed.Writes):
            for numbers, wanted in step.w:
                for number in (n for n in numbers if contents.things[n].address is None):
                    yield from ((number, it) for part in wanted.items() for it in _to_set(*part))
                    if step.ready:
                        yield number, "ready"
            yield from ((number, "say") for number in (step.ready.t if step.ready else ()))


def _to_set(field: str, value: Value | By | Template) -> list[str]:
    if capability_of(field) != Capability.LOCK:
        return [field]
    values = (True, False) if isinstance(value, Template) else (value,)
    return [_exactly(field, each) for each in values]


def _asked(operation: Operation) -> Iterator[tuple[str, str]]:
    """For each part of the operation, the general and the exact grant that would allow it.

    A `set` is checked field by field, because the hub merges writes.
    """
    if isinstance(operation, SetOperation):
        for field, value in operation.set.items():
            for each in (True, False) if value == TOGGLE else (value,):
                yield field, _exactly(field, each)
    else:
        yield operation.kind, operation.model_dump_json()


def _exactly(field: str, value: Value | By) -> str:
    """The text of a grant for one value. It is the same for 10 and 10.0."""
    if isinstance(value, By):
        return f"{field}={('by', float(value.by))!r}"
    return f"{field}={value if isinstance(value, bool | str) else float(value)!r}"


def _key(routine_id: str, thing_id: str, what: str) -> str:
    return hashlib.sha256(f"{routine_id} {thing_id} {what}".encode()).hexdigest()[:24]
