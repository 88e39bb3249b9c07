"""The values in a routine's steps that its things do not take, and tests that could never hold."""

from collections.abc import Iterator
from typing import NamedTuple

from hearthbeat_model import routine as written
from hearthbeat_model.fields import row_of
from hearthbeat_model.own_things import VALUE
from hearthbeat_model.state import FieldType, Limit, Value
from hearthbeat_model.templates import Template
from hearthbeat_model.wanted_state import By, misfit
from hearthbeat_routines.core.layout import Layout, Thing
from hearthbeat_routines.core.lowering import Definition

FieldTest = written.StateTest | written.StateTrigger | written.ChangeTrigger


class Misfit(NamedTuple):
    path: str
    thing: Thing
    field: str
    value: Value | By
    takes: str
    """What the thing takes instead, in words."""
    by_all: bool
    """Nothing else in the step takes the value either."""


def misfits(definition: Definition, layout: Layout) -> Iterator[Misfit]:
    """The literal values that do not fit their things. The hub checks computed values itself."""
    for path, _, entry, _ in definition.entries:
        if isinstance(entry, written.ThingStep | written.RoomStep):
            yield from _in_a_step(path, entry, layout)
        elif isinstance(entry, written.StateTest | written.StateTrigger) and entry.field == VALUE:
            yield from _in_a_test(path, entry, layout)


def tested_by(test: FieldTest, layout: Layout) -> list[Thing]:
    ids = (test.thing_id,) if isinstance(test, written.StateTest) else test.things
    return [layout.things[id] for id in ids if id in layout.things]


def is_no_number(thing: Thing, field: str) -> bool:
    if field == VALUE:
        return row_of(field, thing.limits.get(field)).type not in (FieldType.NUMBER, None)
    return field in thing.not_numbers


def _in_a_step(
    path: str, step: written.ThingStep | written.RoomStep, layout: Layout
) -> Iterator[Misfit]:
    if isinstance(step, written.RoomStep):
        excluded = set(step.exclude_thing_ids or ())
        things = [it for it in layout.members(step.room_id) if it.id not in excluded]
    else:
        things = [layout.things[step.thing_id]] if step.thing_id in layout.things else []
    for field, value in step.set.items():
        if not isinstance(value, Template):
            asked = [(it, it.misfit(field, value)) for it in things if field in it.fields]
            by_all = all(takes for _, takes in asked)
            for thing, takes in asked:
                if takes:
                    yield Misfit(f"{path}.set.{field}", thing, field, value, takes, by_all)


def _in_a_test(
    path: str, test: written.StateTest | written.StateTrigger, layout: Layout
) -> Iterator[Misfit]:
    """A variable may be compared with a number outside its range, but not with another type."""
    values = {"value": test.value, "from": getattr(test, "from_", None)}
    for variable in tested_by(test, layout):
        limit = variable.limits.get(VALUE) or Limit()
        kind = Limit(type=limit.type, choices=limit.choices)
        for key, value in values.items():
            if value is None or isinstance(value, Template):
                continue
            is_flag = kind.type is FieldType.BOOLEAN and not isinstance(value, bool)
            if takes := "true or false" if is_flag else misfit(VALUE, value, kind):
                yield Misfit(f"{path}.{key}", variable, VALUE, value, takes, True)
