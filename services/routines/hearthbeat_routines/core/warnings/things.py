"""Warnings about what a routine asks of its things."""

from collections.abc import Iterator

from hearthbeat_model import routine as written
from hearthbeat_model.routine import RoutineWarning
from hearthbeat_model.routine_tree import EntryRole, PlacedEntry
from hearthbeat_model.state import Capability, capability_of
from hearthbeat_routines.core.description import listed, several
from hearthbeat_routines.core.layout import Layout, Thing
from hearthbeat_routines.core.lowering import Definition
from hearthbeat_routines.core.ranges import FieldTest, misfits, tested_by
from hearthbeat_routines.core.readings import NAME, field_for, readings_in, readings_of
from hearthbeat_routines.core.thing_references import things_named
from hearthbeat_routines.core.warning_reasons import WarningReason


def thing_warnings(definition: Definition, layout: Layout) -> Iterator[RoutineWarning]:
    if disabled := {it.id: f"“{it.name}”" for it in _disabled(definition, layout)}:
        text = f"Left out while disabled: {listed(disabled.values())}."
        yield RoutineWarning(reason=WarningReason.DISABLED_THING, text=text)
    if unsupported := dict(_not_settable(definition, layout)):
        text = f"Not known to be settable, so likely to fail: {listed(unsupported.values())}."
        yield RoutineWarning(reason=WarningReason.UNSUPPORTED_FIELD, text=text)
    if unset := dict.fromkeys(_set_by_no_member(definition, layout)):
        text = f"Left out, since nothing there is known to take it: {listed(unset)}."
        yield RoutineWarning(reason=WarningReason.UNSUPPORTED_FIELD, text=text)
    if unseen := {it.id: f"“{it.name}”" for it in _not_remembered(definition, layout)}:
        text = f"Not remembered, since the hub cannot see it: {listed(unseen.values())}."
        yield RoutineWarning(reason=WarningReason.UNSUPPORTED_FIELD, text=text)
    if refused := [
        f"On “{it.thing.name}”, {it.field} must be {it.takes}."
        for it in misfits(definition, layout)
    ]:
        yield RoutineWarning(reason=WarningReason.INVALID_VALUE, text=several(refused))
    for text in dict.fromkeys(_never_reported(definition, layout)):
        yield RoutineWarning(reason=WarningReason.NEVER_REPORTED, text=text)


def _disabled(definition: Definition, layout: Layout) -> Iterator[Thing]:
    entries = definition.entries if layout.has_disabled else ()
    for found in (it for it in entries if it.role is not EntryRole.CONDITION):
        ids = [id for _, id in things_named(found.entry)]
        if found.role is EntryRole.TRIGGER:
            ids += [id for id, _ in _read_by_templates(found, definition)]
        things = (layout.things[id] for id in ids if id in layout.things)
        yield from (thing for thing in things if not thing.enabled)


def _not_settable(definition: Definition, layout: Layout) -> Iterator[tuple[object, str]]:
    for _, _, step, _ in definition.entries:
        if isinstance(step, written.ThingStep) and (thing := layout.things.get(step.thing_id)):
            for field in sorted(step.set.keys() - thing.fields) if thing.enabled else ():
                yield (thing.id, field), f"{field} on “{thing.name}”"


def _set_by_no_member(definition: Definition, layout: Layout) -> Iterator[str]:
    asked = dict.fromkeys(
        (step.room_id, field)
        for _, _, step, _ in definition.entries
        if isinstance(step, written.RoomStep) and (not step.room_id or step.room_id in layout.rooms)
        for field in step.set
    )
    for room_id, field in asked:
        if not any(field in thing.fields for thing in layout.members(room_id)):
            yield f"{field} in {f'“{layout.rooms[room_id]}”' if room_id else 'the whole home'}"


def _not_remembered(definition: Definition, layout: Layout) -> Iterator[Thing]:
    for _, _, step, _ in definition.entries:
        if isinstance(step, written.RememberStep) and step.room_id:
            members = layout.members(step.room_id)
            yield from (it for it in members if it.address is None and it.restorable and it.enabled)


def _never_reported(definition: Definition, layout: Layout) -> Iterator[str]:
    """Models' lists can be incomplete, so a likely typo is no reason to refuse a routine."""
    for found in definition.entries:
        entry = found.entry
        if isinstance(entry, written.ButtonTrigger):
            button = layout.things.get(entry.thing_id)
            if button and entry.action.casefold() not in map(str.casefold, button.actions):
                yield from _not_listed(button, entry.action, button.actions)
        elif isinstance(entry, FieldTest) and capability_of(entry.field) == Capability.SENSOR:
            for thing in (it for it in tested_by(entry, layout) if entry.field not in it.readings):
                yield from _not_listed(thing, entry.field, thing.readings)
        elif isinstance(entry, written.StatusTrigger):
            things = (layout.things[id] for id in entry.things if id in layout.things)
            for thing in (thing for thing in things if not thing.goes_offline):
                what = "on a wall switch" if thing.on_wall_switch else "no device of its own"
                yield f"“{thing.name}” is {what}, so it never counts as going offline or returning."
        for id, reading in _read_by_templates(found, definition):
            sensor = layout.things.get(id)
            if sensor and reading not in readings_of(sensor) and field_for(sensor, reading):
                yield from _not_listed(sensor, reading, sensor.readings)


def _not_listed(thing: Thing, awaited: str, known: tuple[str, ...]) -> Iterator[str]:
    if known:
        yield f"“{thing.name}” is not known to report {awaited}. It has {listed(known)}."


def _read_by_templates(found: PlacedEntry, definition: Definition) -> Iterator[tuple[str, str]]:
    names = definition.routine.names
    for name, reading in readings_in(found.entry, names) if names else ():
        if reading != NAME:
            yield names[name], reading
