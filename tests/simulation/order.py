"""The checks that a run keeps to its script: its order, its waits and its branches."""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import inf

from hearthbeat_model.run import Run, RunStatus, StepOutcome
from tests.simulation.checks import Actor, Check, Violation
from tests.simulation.house import OUTSIDE, PUT_BACK, SPEAKER, WINDOW, House
from tests.simulation.script import Act, Line, Part, Script


@dataclass
class Trail:
    actor: Actor
    script: Script
    acts: dict[Act, float] = field(default_factory=dict)
    """When each was done."""
    entered: set[Part] = field(default_factory=set)
    at: float = -inf
    """When it last did anything."""
    may_be_forgotten: bool = False

    def has_passed(self, line: Line) -> bool:
        """Whether a run that is beyond the line is sure to have taken it."""
        cause = self.actor.cause
        return all(it in self.entered or (it.taken and it.taken(cause)) for it in line.parts)


def check_branches(trail: Trail, line: Line) -> None:
    for part in line.parts:
        if (part.taken and not part.taken(trail.actor.cause)) or trail.entered & {*part.rivals}:
            raise Violation(Check.BRANCH, f"{trail.actor} did {line.act}, in a branch not taken")
    trail.entered |= line.parts


def check_barriers(
    trail: Trail,
    position: int,
    house: House,
    elapsed: Callable[[float], float],
    is_over: Callable[[Act], bool],
) -> None:
    """`elapsed` gives the most that the hub may take to have passed since a moment."""
    actor, script = trail.actor, trail.script
    lines, before_it = script.lines, script.lines[position].before_it
    for act, at in trail.acts.items():
        done = script.positions[act]

        def waits(line: Line, at: float = at) -> float:
            cut_short = line.unless and house.may_have_ended_a_wait(line.unless, since=at)
            return line.seconds if trail.has_passed(line) and not cut_short else 0

        if done in before_it:
            if elapsed(at) < script.least_time(done, position, waits):
                raise Violation(Check.BARRIER, f"{actor} cut a wait short before line {position}")
        elif position in lines[done].before_it:
            between = (lines[n] for n in lines[done].before_it if position in lines[n].before_it)
            if any(
                it.barrier and trail.has_passed(it)
                for it in (lines[position], *between, lines[done])
            ):
                raise Violation(Check.BARRIER, f"{actor} went back to line {position}")
    for line in (lines[n] for n in before_it):
        if line.act and line.barrier and trail.has_passed(line) and not is_over(line.act):
            raise Violation(Check.BARRIER, f"{actor} did not wait for {line.act}")


def check_history(run: Run, script: Script, house: House) -> None:
    """A branch follows from a reading that was true, and a run that succeeded left nothing out."""
    for entry in run.trace:
        if (wants_open := script.by_window.get(entry.path)) is not None and entry.tests:
            reading = entry.tests[-1].seen[0].value
            held = reading is not None and bool(reading) == wants_open
            invented = reading is not None and not house.has_held(WINDOW, reading)
            if invented or held != (entry.outcome is StepOutcome.THEN):
                raise Violation(Check.BRANCH, f"{run.id} took {entry.outcome} on {reading}")
    if run.status is not RunStatus.SUCCEEDED:
        return
    actions = (action for step in run.steps for action in step.actions)
    told = {(it.thing_id, value) for it in actions for value in (it.set or {}).values()}
    for line in script.lines:
        is_a_write = line.act and line.act[0] not in (SPEAKER, OUTSIDE, PUT_BACK[0])
        sure = all(part.taken and part.taken(run.cause) for part in line.parts)
        if is_a_write and sure and line.act not in told:
            raise Violation(Check.BRANCH, f"{run.id} succeeded without {line.act}")
