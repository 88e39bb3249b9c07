"""What the compiler puts in a home's set, and what can be read back from it."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from hearthbeat_model import installed


@dataclass(frozen=True)
class Contents:
    """An installed set without its heading, which is its version, home, epoch and place."""

    things: tuple[installed.Thing, ...] = ()
    routines: tuple[installed.InstalledRoutine, ...] = ()
    withheld: tuple[str, ...] = ()
    """Routines that the hub once held and that still exist, but are not in this set."""
    left_out: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For each routine, the things that there is no room for. The hub is not told."""

    def under(self, heading: installed.InstalledSet) -> bytes:
        """The encoded set: these contents under `heading`."""
        parts = {
            "things": self.things,
            "routines": tuple(it for it in self.routines if not it.shadow),
            "shadows": tuple(it for it in self.routines if it.shadow),
            "withheld": self.withheld,
        }
        return heading.model_copy(update=parts).encode()

    def thing_ids(self, routine: installed.InstalledRoutine) -> frozenset[str]:
        return frozenset(self.things[number].id for number in installed.numbers_of(routine))

    def fingerprints(self, salt: str) -> dict[str, str]:
        """A hash for each routine, by id.

        It changes with the routine and those that it nests, but not with the numbering of things.
        """
        found: dict[str, str] = {}
        for routine in self.routines:
            parts = [salt, routine.v, *self._from_the_home(routine, found)]
            found[routine.id] = hashlib.sha256(ascii(parts).encode()).hexdigest()[:12]
        return found

    def _from_the_home(
        self, routine: installed.InstalledRoutine, nested: Mapping[str, str]
    ) -> Iterator[object]:
        """The parts of a routine that can change without an edit.

        An absent part yields nothing, so that fingerprints stored by older releases stay valid.
        """
        for entry in installed.entries_of(routine):
            yield entry.k
            yield from (tuple(self.things[number]) for number in installed.numbers_in(entry))
            if isinstance(entry, installed.Call):
                yield nested[entry.id]
            elif isinstance(entry, installed.Writes):
                yield [write.set for write in entry.w]
                yield entry.ready and entry.ready.text
                if entry.transition_seconds is not None:
                    yield entry.transition_seconds
            elif isinstance(entry, installed.Remember):
                yield [kept.fields for kept in entry.w]
        yield from ((key, *self.things[it.t], it.field) for key, it in routine.reads.items())
        yield from routine.texts.items()
        yield from (name for _, name in routine.labels)
