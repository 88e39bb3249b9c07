"""What the compiler puts in a home's set, and what can be read back from it."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from hearthbeat_model import installed

Entry = installed.InstalledTrigger | installed.InstalledCondition | installed.InstalledStep


@dataclass(frozen=True)
class Contents:
    """An installed set without its heading."""

    things: tuple[installed.Thing, ...] = ()
    routines: tuple[installed.InstalledRoutine, ...] = ()
    withheld: tuple[str, ...] = ()
    left_out: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For each routine, the things that there is no room for. The hub is not told."""

    def under(self, heading: installed.InstalledSet) -> bytes:
        parts = {"things": self.things, "routines": self.routines, "withheld": self.withheld}
        return heading.model_copy(update=parts).encode()

    def thing_ids(self, routine: installed.InstalledRoutine) -> frozenset[str]:
        entries = (*routine.when, *routine.only, *routine.do)
        return frozenset(self.things[n].id for entry in entries for n in numbers(entry))

    def fingerprints(self, salt: str) -> dict[str, str]:
        """Each changes with its routine and those that it nests, however things are numbered."""
        found: dict[str, str] = {}
        for routine in self.routines:
            parts: list[object] = [salt, routine.v]
            for entry in (*routine.when, *routine.only, *routine.do):
                parts += [entry.k, *(tuple(self.things[n]) for n in numbers(entry))]
                if isinstance(entry, installed.Call):
                    parts.append(found[entry.id])
                elif isinstance(entry, installed.Writes):
                    parts += [[write.set for write in entry.w], entry.ready and entry.ready.text]
                    # Left out when absent, so that the fingerprints of older routines stay.
                    parts += [entry.transition_seconds] * (entry.transition_seconds is not None)
            found[routine.id] = hashlib.sha256(ascii(parts).encode()).hexdigest()[:12]
        return found


def numbers(entry: Entry) -> Iterator[int]:
    match entry:
        case installed.Press() | installed.Reading():
            yield entry.t
        case installed.Presence() | installed.Effects():
            yield from entry.t
        case installed.Writes():
            yield from (number for write in entry.w for number in write.things)
            yield from entry.ready.t if entry.ready else ()
