"""Checks that the things, rooms and routines that a routine names exist, and are the right kind."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from hearthbeat_model import routine as written
from hearthbeat_model.state import Capability, capability_of
from hearthbeat_routines.core.description import listed
from hearthbeat_routines.core.entry_paths import place
from hearthbeat_routines.core.layout import Layout
from hearthbeat_routines.core.lowering import Definition
from hearthbeat_routines.core.ranges import FieldTest
from hearthbeat_routines.core.refusals import RefusalReason, Refused
from hearthbeat_routines.core.thing_references import things_named

_NEEDS: Mapping[type[BaseModel], Capability] = {
    written.ButtonTrigger: Capability.BUTTON,
    written.MusicStep: Capability.SPEAKER,
    written.SecurityStep: Capability.SECURITY,
}
_LISTS_OF_ROOMS = {"room_ids": "roomIds", "ready_room_ids": "readyRoomIds"}


@dataclass(frozen=True)
class _Reference:
    path: str
    what: Literal["thing", "room", "routine"]
    id: str
    one_of: frozenset[str] = frozenset()
    """The thing must have one of these capabilities."""


def check_references(
    edited: Definition,
    previous: Definition | None,
    layout: Layout,
    routines: Mapping[str, Definition],
) -> None:
    inherited = (
        {(old.what, old.id, old.one_of) for old in _references(previous)} if previous else ()
    )
    known = {"thing": layout.things, "room": layout.rooms, "routine": routines}
    for reference in _references(edited):
        what, id = reference.what, reference.id
        if (what, id, reference.one_of) in inherited:
            continue
        if id not in known[what]:
            name = layout.name_of(id)
            which = f"“{name}”, which is not a {what}" if name else f"a {what} that is not"
            detail = f"{place(reference.path)} names {which} in this home. Choose another."
            raise Refused(RefusalReason(f"unknown_{what}"), reference.path, detail)
        if reference.one_of and reference.one_of.isdisjoint(layout.things[id].capabilities):
            raise Refused(
                RefusalReason.WRONG_CAPABILITY,
                reference.path,
                f"{place(reference.path)} needs a {_kinds(sorted(reference.one_of), 'or')}, but "
                f"“{layout.things[id].name}” is a {_kinds(layout.things[id].capabilities, 'and')}. "
                "Choose another thing.",
            )


def _kinds(capabilities: Sequence[str], conjunction: str) -> str:
    return listed((it.replace("_", " ") for it in capabilities), conjunction) or "thing of no kind"


def _references(definition: Definition) -> Iterator[_Reference]:
    for name, id in definition.routine.names.items():
        yield _Reference(f"names.{name}", "thing", id)
    for path, _, entry, _ in definition.entries:
        if isinstance(entry, written.RoomStep):
            for index, id in enumerate(entry.exclude_thing_ids or ()):
                capabilities = frozenset(map(capability_of, entry.set))
                yield _Reference(f"{path}.excludeThingIds[{index}]", "thing", id, capabilities)
        elif isinstance(entry, written.RoutineStep):
            yield _Reference(f"{path}.routineId", "routine", entry.routine_id)
        for key, id in things_named(entry):
            for one_of in [frozenset([need]) for need in _needs(entry)] or [frozenset()]:
                yield _Reference(f"{path}.{key}", "thing", id, one_of)
        if room_id := vars(entry).get("room_id"):
            yield _Reference(f"{path}.roomId", "room", room_id)
        for name, key in _LISTS_OF_ROOMS.items():
            for index, id in enumerate(vars(entry).get(name) or ()):
                yield _Reference(f"{path}.{key}[{index}]", "room", id)


def _needs(entry: BaseModel) -> list[str]:
    """The capabilities that each of the entry's things must have."""
    if isinstance(entry, FieldTest):
        return [capability_of(entry.field)]
    if isinstance(entry, written.ThingStep):
        return sorted(set(map(capability_of, entry.set)))
    return [_NEEDS[type(entry)]] if type(entry) in _NEEDS else []
