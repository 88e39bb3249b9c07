"""The values in a routine's steps that its things do not take."""

from collections.abc import Iterator
from typing import NamedTuple

from hearthbeat_model.routine import RoomStep, Routine, ThingStep
from hearthbeat_model.state import Value
from hearthbeat_model.wanted import By
from hearthbeat_routines.core.layout import Layout, Thing


class Misfit(NamedTuple):
    step: int
    thing: Thing
    field: str
    value: Value | By
    takes: str
    """What the thing takes instead, in words."""
    by_all: bool
    """Nothing else in the step takes the value either."""


def misfits(routine: Routine, layout: Layout) -> Iterator[Misfit]:
    for index, step in enumerate(routine.do):
        if isinstance(step, ThingStep) and step.thing_id in layout.things:
            things = [layout.things[step.thing_id]]
        elif isinstance(step, RoomStep):
            excluded = set(step.exclude_thing_ids or ())
            things = [it for it in layout.members(step.room_id) if it.id not in excluded]
        else:
            continue
        for field, value in step.set.items():
            asked = [(it, it.misfit(field, value)) for it in things if field in it.fields]
            by_all = all(takes for _, takes in asked)
            for thing, takes in asked:
                if takes:
                    yield Misfit(index, thing, field, value, takes, by_all)
