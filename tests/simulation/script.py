"""What a routine promises, worked out without the compiler: its loops unrolled, as a graph."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from hearthbeat_model.run import Cause
from hearthbeat_model.state import Value

Act = tuple[str, Value]
"""A thing, and the value that it is given or the words that it says."""


@dataclass(eq=False)
class Part:
    """Lines that a run may pass over, such as a branch or a nested routine."""

    taken: Callable[[Cause], bool] | None = None
    """Whether a run with that cause goes in, where that can be foretold."""
    rivals: list["Part"] = field(default_factory=list)
    """No run is in both."""


@dataclass(frozen=True)
class Line:
    act: Act | None
    barrier: bool
    seconds: float
    """How long the line waits, unless `unless` has happened."""
    unless: str | None
    longest: float
    after: tuple[int, ...]
    """The lines that come straight before this one."""
    before_it: frozenset[int]
    parts: frozenset[Part]


class Script:
    def __init__(self, *, overlaps: bool) -> None:
        self.overlaps = overlaps
        """The routine's runs may go on side by side."""
        self.lines: list[Line] = []
        self.positions: dict[Act, int] = {}
        self.by_window: dict[str, bool] = {}
        """The paths of the `if` steps that ask for the window, and whether for it to be open."""
        self.heads: tuple[int, ...] = ()
        self.parts: frozenset[Part] = frozenset()

    def add(
        self,
        act: Act | None = None,
        *,
        barrier: bool = False,
        seconds: float = 0,
        unless: str | None = None,
        longest: float = 0,
    ) -> None:
        earlier = frozenset(self.heads).union(*(self.lines[n].before_it for n in self.heads))
        longest = max(seconds, longest)
        line = Line(act, barrier, seconds, unless, longest, self.heads, earlier, self.parts)
        if act:
            assert act not in self.positions, f"{act} was written twice"
            self.positions[act] = len(self.lines)
        self.heads = (len(self.lines),)
        self.lines.append(line)

    @contextmanager
    def inside(self, part: Part | None) -> Iterator[None]:
        outer = self.parts
        self.parts = outer | {part} if part else outer
        yield
        self.parts = outer

    def side_by_side(self, writers: Collection[Callable[[], object]]) -> None:
        start, ends = self.heads, set()
        for write in writers:
            self.heads = start
            write()
            ends.update(self.heads)
        self.heads = tuple(sorted(ends))

    def least_time(self, start: int, end: int, waits: Callable[[Line], float]) -> float:
        """The time between two lines, along the slowest way."""
        times = {start: 0.0}
        for n in sorted(self.lines[end].before_it | {end}):
            line = self.lines[n]
            if n > start and (ways := [times[it] for it in line.after if it in times]):
                times[n] = max(ways) + waits(line)
        return times[end]
