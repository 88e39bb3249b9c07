"""A routine's totals, counting the things in its rooms and the routines that it nests."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from hearthbeat_model import installed
from hearthbeat_model.routine import MAX_RUN_LENGTH, NotExecutable
from hearthbeat_routines.core.contents import Contents
from hearthbeat_routines.core.lengths import (
    Lengths,
    actions_of,
    fade_of,
    lengths_of,
    remembered,
)
from hearthbeat_routines.core.lowering import Gap, Lowered


@dataclass(frozen=True)
class Expansion:
    actions: int
    steps: int
    """Both `steps` and `actions` count every branch, and count a loop's steps once."""
    lengths: Lengths
    loops: bool
    fade_seconds: int
    """The longest fade, which the run's result waits for even when no step does."""
    cloud: bool
    secures: bool
    """The routine, or one that it nests, has a security step."""
    reaches_out: bool
    """The routine, or one that it nests, has a call, publish or http step."""
    obstacles: frozenset[NotExecutable]
    uses: frozenset[str]
    gaps: tuple[Gap, ...]
    stopped_by: tuple[Gap, ...]

    @property
    def size(self) -> int:
        """What the budget counts. Steps count too, so that nesting cannot multiply waits."""
        return max(self.actions, self.steps)

    @property
    def overrun(self) -> int:
        """How far its loops can take a run past the length at which a hub ends it."""
        return max(self.lengths.work - MAX_RUN_LENGTH, 0) if self.loops else 0


def expand(own: Lowered, draft: Contents, others: Mapping[str, Expansion]) -> Expansion:
    """Add up a routine's totals. `others` must have those of the routines that it nests."""
    found = list(installed.steps_of(own.routine))
    calls = [step.id for step in found if isinstance(step, installed.Call)]
    nested = [others[id] for id in calls]
    steps = [step for step in found if not isinstance(step, installed.Call)]
    kept = remembered(steps)
    return Expansion(
        actions=sum(actions_of(step, kept) for step in steps) + sum(it.actions for it in nested),
        steps=len(steps) + sum(it.steps for it in nested),
        lengths=lengths_of(own.routine.do, kept, {id: others[id].lengths for id in calls}),
        loops=any(step.k == "repeat" for step in steps) or any(it.loops for it in nested),
        fade_seconds=max([*map(math.ceil, map(fade_of, steps)), *(n.fade_seconds for n in nested)]),
        cloud=any(_is_cloud(step, draft.things) for step in steps) or any(n.cloud for n in nested),
        secures=any(step.k == "security" for step in steps) or any(it.secures for it in nested),
        reaches_out=any(isinstance(step, installed.Outward) for step in steps)
        or any(it.reaches_out for it in nested),
        obstacles=own.obstacles.union(*(it.obstacles for it in nested)),
        uses=draft.thing_ids(own.routine).union(*(it.uses for it in nested)),
        gaps=tuple(dict.fromkeys(chain(own.gaps, *(it.gaps for it in nested)))),
        stopped_by=tuple(dict.fromkeys(chain(own.stopped_by, *(it.stopped_by for it in nested)))),
    )


def _is_cloud(step: installed.InstalledStep, things: Sequence[installed.Thing]) -> bool:
    """Whether the step needs the platform. The hub does call, publish and http steps itself."""
    if isinstance(step, installed.Writes):
        return any(things[n].address is None for write in step.w for n in write.things)
    return isinstance(step, installed.Notify | installed.Effects)
