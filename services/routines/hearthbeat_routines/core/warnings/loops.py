"""Routines whose writes or messages can come round to trigger them again."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import product

from hearthbeat_model import installed
from hearthbeat_model.outward_values import topic_matches
from hearthbeat_model.routine import RoutineWarning
from hearthbeat_model.state import TOGGLE, Value
from hearthbeat_model.templates import Template
from hearthbeat_model.wanted_state import By
from hearthbeat_routines.core.description import listed
from hearthbeat_routines.core.readings import paths_in
from hearthbeat_routines.core.warning_reasons import WarningReason
from hearthbeat_routines.core.warnings.contradictions import compares

_Routines = Mapping[str, installed.InstalledRoutine]
_Outcome = Value | None
"""What a write leaves a field at. None for a value that is known only in the run."""


def loop_warnings(
    routines: _Routines, runnable: Collection[str], names: Mapping[str, str]
) -> dict[str, list[RoutineWarning]]:
    live = [it for id, it in routines.items() if id in runnable and it.enabled and not it.shadow]
    listeners = _Listeners(live)
    # Sets of routines are bit masks, which keeps the closure quick where all trigger all.
    ids = sorted(listeners.ids)
    bit = {id: 1 << n for n, id in enumerate(ids)}
    reach = dict.fromkeys(ids, 0)
    for id in ids:
        for other in listeners.started_by(id, list(_steps(routines[id], routines))):
            reach[id] |= bit[other]
    for between, id in product(ids, ids):
        if reach[id] & bit[between]:
            reach[id] |= reach[between]
    warnings = {}
    for id in (id for id in ids if reach[id] & bit[id]):
        ring = [
            f"“{names[o]}”" for o in ids if o != id and reach[id] & bit[o] and reach[o] & bit[id]
        ]
        what = f"and {listed(ring)} can trigger each other" if ring else "can trigger itself"
        text = f"This routine {what} in a loop. The hub cuts such a chain after five runs."
        warnings[id] = [RoutineWarning(reason=WarningReason.LOOP, text=text)]
    return warnings


class _Listeners:
    """The triggers that a routine's own steps could fire, each with its routine's id."""

    def __init__(self, routines: Sequence[installed.InstalledRoutine]) -> None:
        self.ids: set[str] = set()
        self._of_fields: dict[installed.Source, list[tuple[str, installed.InstalledTrigger]]]
        self._of_fields = defaultdict(list)
        self._of_topics: dict[str, list[tuple[str, str | None]]] = defaultdict(list)
        for routine in routines:
            for trigger in routine.when:
                for source in _watched(trigger, routine):
                    self._of_fields[source].append((routine.id, trigger))
                    self.ids.add(routine.id)
                if isinstance(trigger, installed.MqttMessage):
                    self._of_topics[trigger.topic].append((routine.id, trigger.payload))
                    self.ids.add(routine.id)

    def started_by(self, id: str, steps: Sequence[installed.InstalledStep]) -> Iterator[str]:
        for source, outcomes in _writes(steps).items():
            for other, trigger in self._of_fields.get(source, ()):
                if _fires(trigger, source, outcomes, again=other == id):
                    yield other
        for message in (step for step in steps if isinstance(step, installed.Publish)):
            known = isinstance(message.payload, str)
            for topic in (it for it in self._of_topics if topic_matches(it, message.topic)):
                for other, payload in self._of_topics[topic]:
                    if not known or payload in (None, message.payload):
                        yield other


def _watched(
    trigger: installed.InstalledTrigger, routine: installed.InstalledRoutine
) -> Iterator[installed.Source]:
    if isinstance(trigger, installed.Reading | installed.Change):
        yield installed.Source(trigger.t, trigger.field)
    if routine.reads:
        keys = (path.removeprefix("held.") for path in paths_in(trigger))
        yield from (routine.reads[key] for key in keys if key in routine.reads)


def _fires(
    trigger: installed.InstalledTrigger,
    source: installed.Source,
    outcomes: Collection[_Outcome],
    *,
    again: bool,
) -> bool:
    """Whether the writes can fire the trigger. `again` means that it is the writer's own trigger.

    A routine whose writes always give its own trigger the same answer does not fire it again.
    """
    if (
        isinstance(trigger, installed.Reading)
        and (trigger.t, trigger.field) == source
        and not isinstance(trigger.value, Template)
    ):
        answers = {compares(it, trigger.op, trigger.value) for it in outcomes if it is not None}
        return None in outcomes or (True in answers and (not again or False in answers))
    return (
        not again or len(outcomes) > 1 or any(it in outcomes for it in (None, math.inf, -math.inf))
    )


def _steps(
    routine: installed.InstalledRoutine, routines: _Routines
) -> Iterator[installed.InstalledStep]:
    for step in installed.steps_of(routine):
        yield from (
            _steps(routines[step.id], routines) if isinstance(step, installed.Call) else [step]
        )


def _writes(steps: Sequence[installed.InstalledStep]) -> Mapping[installed.Source, set[_Outcome]]:
    written: dict[installed.Source, set[_Outcome]] = defaultdict(set)
    restored = {step.name for step in steps if isinstance(step, installed.Restore)}
    for step in steps:
        if isinstance(step, installed.Writes):
            for things, wanted in step.w:
                for thing, field in product(things, wanted):
                    written[installed.Source(thing, field)].update(_outcomes(wanted[field]))
        elif isinstance(step, installed.Remember) and step.name in restored:
            for things, fields in step.w:
                for thing, field in product(things, fields):
                    written[installed.Source(thing, field)].add(None)
    return written


def _outcomes(value: Value | By | Template) -> Sequence[_Outcome]:
    """A relative value can cross any threshold that lies in its direction."""
    if isinstance(value, Template):
        return (None,)
    if isinstance(value, By):
        return (math.copysign(math.inf, value.by),)
    return (True, False) if value == TOGGLE else (value,)
