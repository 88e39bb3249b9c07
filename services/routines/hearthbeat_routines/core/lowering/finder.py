"""Finding the things and rooms that a routine names, and noting those that the home lacks."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import StrEnum, auto

from hearthbeat_model import installed
from hearthbeat_model.reasons import explain
from hearthbeat_model.routine import NotExecutable
from hearthbeat_routines.core.layout import Layout, Thing

# No thing has this address, so a hub fails a write to it at once, with or without the internet.
NOWHERE = "-"


class Lack(StrEnum):
    MISSING_THING = auto()
    """The routine runs only in part, because a thing that it names has left the home."""
    MISSING_ROOM = auto()
    """The routine runs only in part, because a room that it names was deleted."""
    LOST_CAPABILITY = auto()
    """The routine runs only in part, because a thing can no longer do what it asks."""
    NO_SPEAKER = auto()
    """The routine speaks or plays music in a room that has no speaker."""
    NO_SENSOR = auto()
    """The routine asks about presence where there is no occupancy sensor."""
    LEFT_OUT = auto()
    """The routine leaves out new things, which would overfill the hub or pass the action limit."""


@dataclass(frozen=True)
class Gap:
    """A thing or a room that a routine needs and cannot use, with the reason."""

    lack: Lack
    id: str
    """The id of the thing or the room."""
    name: str

    @property
    def explanation(self) -> str:
        return explain(self.lack, self.name)


class ThingTable:
    """Numbers things in the order in which routines first use them."""

    def __init__(self, rows: Iterable[installed.Thing] = ()) -> None:
        self.rows = list(rows)
        self._numbers = {row.id: number for number, row in enumerate(self.rows)}

    def number(self, things: Iterable[Thing]) -> tuple[int, ...]:
        return tuple(self.number_one(thing) for thing in things)

    def number_one(self, thing: Thing) -> int:
        if thing.id not in self._numbers:
            self._numbers[thing.id] = len(self.rows)
            self.rows.append(installed.Thing(thing.id, thing.address))
        return self._numbers[thing.id]


class Finder:
    """Looks up one routine's things and rooms, and collects the gaps and obstacles that it meets.

    The things that are `left_out` are treated as if they were disabled.
    """

    def __init__(self, layout: Layout, table: ThingTable, left_out: Collection[str]) -> None:
        self.layout = layout
        self.table = table
        self.left_out = left_out
        self.obstacles: set[NotExecutable] = set()
        self.gaps: list[Gap] = []
        self.stopped_by: list[Gap] = []
        self.waiting: list[Gap] = []
        """The things that were left out, which never stop a routine."""

    def stop_for_gaps_from(self, first: int) -> None:
        """Mark the gaps from index `first` on as gaps that stop the routine."""
        self.stopped_by += self.gaps[first:]

    def watched(self, thing_id: str, *needs: str) -> list[Thing]:
        """The thing, for a hub to read, or nothing if it is gone or cannot serve."""
        if not self._can(thing_id, *needs):
            return []
        thing = self.layout.things[thing_id]
        if thing.address is None:
            self.obstacles.add(NotExecutable.CLOUD_STATE)
        return [thing]

    def on_the_hub(self, things: Collection[Thing]) -> list[Thing]:
        """The things that a hub can read. Having only unreadable things is an obstacle."""
        readable = [thing for thing in things if thing.address is not None]
        if things and not readable:
            self.obstacles.add(NotExecutable.CLOUD_STATE)
        return readable

    def target(self, thing_id: str, *needs: str, essential: bool = False) -> list[Thing]:
        """What a step that names a thing acts on, whether or not that can succeed."""
        self._can(thing_id, *needs)
        named = [self.layout.things.get(thing_id) or stand_in(thing_id)]
        return enabled(named) if essential else self.acting(named)

    def acting(self, things: Iterable[Thing]) -> list[Thing]:
        return [thing for thing in enabled(things) if self.has_room_for(thing)]

    def has_room_for(self, thing: Thing) -> bool:
        if waits := thing.id in self.left_out:
            self.waiting.append(Gap(Lack.LEFT_OUT, thing.id, thing.name or "A thing"))
        return not waits

    def is_deleted(self, room_id: str | None) -> bool:
        if deleted := room_id is not None and room_id not in self.layout.rooms:
            self.lacks(Lack.MISSING_ROOM, room_id)
        return deleted

    def lacks(self, lack: Lack, id: str | None) -> None:
        unnamed = "that it uses" if lack is Lack.MISSING_ROOM else "A thing that it uses"
        name = self.layout.name_of(id) or unnamed if id else "This home"
        self.gaps.append(Gap(lack, id or "", name))

    def _can(self, thing_id: str, *needs: str) -> bool:
        thing = self.layout.things.get(thing_id)
        if thing and all(map(thing.has, needs)):
            return True
        self.lacks(Lack.LOST_CAPABILITY if thing else Lack.MISSING_THING, thing_id)
        return False


def stand_in(id: str) -> Thing:
    """A placeholder whose action fails, for a missing thing or a room with nothing to act on."""
    return Thing(id, name="", capabilities=(), address=NOWHERE, room_id=id)


def enabled(things: Iterable[Thing]) -> list[Thing]:
    return [thing for thing in things if thing.enabled]
