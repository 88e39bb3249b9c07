"""Which cloud effects a hub may ask for: those that its installed routines hold.

An install does not disturb the run in progress, so a grant that a new set drops is only retired:
it still serves the runs that began before.
"""

import hashlib
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta

from hearthbeat_model import installed
from hearthbeat_model.connectors import Operation, ReadyOperation, SayOperation, SetOperation
from hearthbeat_model.routine import MAX_STEPS
from hearthbeat_model.run import ActionResult
from hearthbeat_model.run_messages import EffectAnswer, EffectRequest
from hearthbeat_model.state import TOGGLE, Value
from hearthbeat_model.wanted import By
from hearthbeat_routines.core.admission import Entry
from hearthbeat_routines.core.contents import Contents

LONGEST_RUN = MAX_STEPS * timedelta(hours=1)
# A coffee machine that nothing waits for is announced after its run has ended.
AFTER_THE_RUN = timedelta(minutes=15)

Grants = Mapping[str, datetime | None]
"""When each was retired, if it was."""


def revise(grants: Grants, contents: Contents, *, in_sync: bool, now: datetime) -> Grants:
    """Until its receipt comes, the hub may hold either the old set or the new."""
    kept = {
        key: retired or (now if in_sync else None)
        for key, retired in grants.items()
        if retired is None or now - retired < LONGEST_RUN
    }
    routines = {routine.id: routine for routine in contents.routines}
    for id in routines:
        for number, operation in _effects(routines[id], routines, contents):
            kept |= dict.fromkeys(_keys(id, contents.things[number].id, operation))
    return kept


def allows(grants: Grants, request: EffectRequest, entry: Entry | None, now: datetime) -> bool:
    def granted(key: str) -> bool:
        if key not in grants or (retired := grants[key]) is None:
            return key in grants
        ended = entry.run.finished_at if entry else None
        return (
            entry is not None
            and entry.created_at <= retired
            and now - (ended or now) < AFTER_THE_RUN
        )

    keys = list(_keys(request.routine_id, request.thing_id, request.operation))
    return bool(keys) and all(map(granted, keys))


def refusal(
    grants: Grants, request: EffectRequest, entry: Entry | None, now: datetime
) -> EffectAnswer | None:
    """None when the effect is to be started."""
    if not allows(grants, request, entry, now):
        return EffectAnswer(id=request.id, result=ActionResult.FAILED, reason="not_permitted")
    if request.expires_at <= now:
        return EffectAnswer(id=request.id, result=ActionResult.UNCONFIRMED, reason="expired")
    return None


def _effects(
    routine: installed.InstalledRoutine,
    routines: Mapping[str, installed.InstalledRoutine],
    contents: Contents,
) -> Iterator[tuple[int, Operation]]:
    for step in routine.do:
        if isinstance(step, installed.Call):
            yield from _effects(routines[step.id], routines, contents)
        elif isinstance(step, installed.Effects):
            yield from ((number, step.op) for number in step.t)
        elif isinstance(step, installed.Writes):
            for numbers, wanted in step.w:
                for number in (n for n in numbers if contents.things[n].address is None):
                    yield number, SetOperation(kind="set", set=wanted)
                    if step.ready:
                        yield number, ReadyOperation(kind="ready")
            if step.ready:
                words = SayOperation(kind="say", text=step.ready.text)
                yield from ((number, words) for number in step.ready.t)


def _keys(routine_id: str, thing_id: str, operation: Operation) -> Iterator[str]:
    """A `set` has one for each field, since the hub merges writes and resolves toggles."""
    if isinstance(operation, SetOperation):
        parts = [
            f"{field}={_exact(each)!r}"
            for field, value in operation.set.items()
            for each in ((True, False) if value == TOGGLE else (value,))
        ]
    else:
        parts = [operation.model_dump_json()]
    for part in parts:
        yield hashlib.sha256(f"{routine_id} {thing_id} {part}".encode()).hexdigest()[:24]


def _exact(value: Value | By) -> object:
    """The same for 10 and 10.0."""
    if isinstance(value, By):
        return ("by", float(value.by))
    return value if isinstance(value, bool | str) else float(value)
