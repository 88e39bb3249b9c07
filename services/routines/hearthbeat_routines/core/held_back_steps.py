"""When the hub is full, keeps the old form of each part of a routine that grew with the home."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TypeVar

from pydantic import BaseModel
from pydantic_core import to_json

from hearthbeat_model import installed
from hearthbeat_model.routine_tree import EntryRole
from hearthbeat_routines.core.entry_tree import lists_of

_Holder = TypeVar("_Holder", bound=BaseModel)


def no_longer(
    new: installed.InstalledRoutine, old: installed.InstalledRoutine, known_things: int
) -> installed.InstalledRoutine:
    """`new`, with each part that is longer than in `old` put back as it was.

    Both are the same version of one routine. `old` names only things numbered below `known_things`.
    """
    numbers = {
        "reads": [source.t for source in new.reads.values()],
        "labels": [number for number, _ in new.labels],
        "texts": [],
    }
    grown = {
        name: getattr(old, name)
        for name, used in numbers.items()
        if max(used, default=-1) >= known_things
        or len(to_json(getattr(new, name))) > len(to_json(getattr(old, name)))
    }
    return _held(new, old, known_things).model_copy(update=grown)


def jobs_lost(
    wanted: installed.InstalledRoutine, kept: installed.InstalledRoutine
) -> Iterator[int]:
    """The numbers of the things for which `kept` does less than `wanted`."""
    for whole, held in zip(installed.steps_of(wanted), installed.steps_of(kept), strict=True):
        yield from (number for number, _ in _jobs(whole) - _jobs(held))
    yield from (source.t for key, source in wanted.reads.items() if key not in kept.reads)


def _held(new: _Holder, old: _Holder, known_things: int) -> _Holder:
    """Steps are compared one for one. A list of triggers or conditions is kept or taken whole."""

    def step(now: installed.InstalledStep, was: installed.InstalledStep) -> BaseModel:
        if lists_of(type(now)):
            return _held(now, was, known_things)
        grown = _has_grown([now], [was], known_things)
        return _narrowed(was, set(installed.numbers_in(now))) if grown else now

    parts = {}
    for name, role in lists_of(type(new)).items():
        now, was = getattr(new, name), getattr(old, name)
        if role in (EntryRole.STEP, EntryRole.BRANCH):
            parts[name] = tuple(step(*pair) for pair in zip(now, was, strict=True))
        elif _has_grown(now, was, known_things):
            parts[name] = was
    return new.model_copy(update=parts)


def _has_grown(
    now: Sequence[installed.Entry], was: Sequence[installed.Entry], known_things: int
) -> bool:
    groups = (entry for entry in now if isinstance(entry, installed.Group))
    inside = (entry for group in groups for entry in installed.entries_of(group))
    numbers = (number for entry in (*now, *inside) for number in installed.numbers_in(entry))
    strangers = any(number >= known_things for number in numbers)
    return strangers or _length(now) > _length(was)


def _length(entries: Iterable[installed.Entry]) -> int:
    return sum(len(entry.model_dump_json(exclude_defaults=True).encode()) + 1 for entry in entries)


def _narrowed(step: installed.InstalledStep, to: Collection[int]) -> installed.InstalledStep:
    """Limit an old step to the things in `to`, so that a disabled or moved thing is left alone."""

    def among(things: Iterable[int]) -> tuple[int, ...]:
        return tuple(number for number in things if number in to)

    match step:
        case installed.Effects():
            return step.model_copy(update={"t": among(step.t)})
        case installed.Writes() | installed.Remember():
            parts = (part._replace(things=among(part.things)) for part in step.w)
            update: dict[str, object] = {"w": tuple(part for part in parts if part.things)}
            if isinstance(step, installed.Writes) and step.ready:
                update["ready"] = step.ready.model_copy(update={"t": among(step.ready.t)})
            return step.model_copy(update=update)
    return step


def _jobs(step: installed.InstalledStep) -> set[tuple[int, str]]:
    """Pairs of a thing that the step acts on and a field that it sets or remembers, or ""."""
    parts = step.w if isinstance(step, installed.Writes | installed.Remember) else ()
    fields = {(n, field) for things, named in parts for n in things for field in named}
    return fields | {(number, "") for number in installed.numbers_in(step)}
