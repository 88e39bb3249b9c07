"""The six checks. They compare what the hubs and the platform do and say with the house's truth."""

import json
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from math import inf

from hearthbeat_model.run import ActionResult, Cause, Run, RunStatus
from hearthbeat_model.run_messages import Chunk
from hearthbeat_model.thing_messages import CommandAnswer
from hearthbeat_routines.core.results import Kind, Notification
from tests.simulation.author import Act, Line
from tests.simulation.house import DOOR, SPEAKER, House
from tests.simulation.world import World

# A hub counts from its first try, which an outage may have kept from leaving.
SPEECH_PATIENCE = 3.0
ROUNDING = 0.01


class Check(StrEnum):
    REPEAT = "no write is repeated"
    BARRIER = "nothing crosses a barrier"
    TWICE = "no run id executes twice"
    PARTIAL = "no partial set executes"
    TRUTH = "every confirmation is true"
    RESULT = "every run ends with one result"


class Violation(Exception):
    def __init__(self, check: Check, detail: str) -> None:
        super().__init__(f"broke “{check}”: {detail}")
        self.check = check


@dataclass(frozen=True)
class Actor:
    """One execution of a run."""

    run_id: str
    hub_id: str
    born: float
    """When the hub made its record of the run."""
    routine_id: str
    version: int
    cause: Cause


@dataclass
class _Trail:
    actor: Actor
    acts: dict[Act, float] = field(default_factory=dict)
    """When each was done."""
    furthest: int = -1
    at: float = -inf
    """When it last did anything."""
    may_be_forgotten: bool = False


class Auditor:
    def __init__(
        self, world: World, house: House, scripts: Mapping[tuple[str, int], Sequence[Line]]
    ) -> None:
        self._world = world
        self._house = house
        self._scripts = scripts
        self._trails: dict[str, _Trail] = {}
        self._commands: dict[str, tuple[Act, float]] = {}
        self._starts: Counter[tuple[str, str, Cause]] = Counter()
        self._chunks: dict[tuple[str, int], dict[int, str]] = {}
        self._answered_speech: set[tuple[str, Act]] = set()
        self._history: dict[str, Run] = {}
        self._failures_told: Counter[str] = Counter()
        self.assignments: Counter[str] = Counter()
        """How often each hub has been given the home."""

    # What the hubs do

    def acted(self, actor: Actor, act: Act) -> None:
        self._world.note("acts: of runs", actor.run_id, *act)
        if (trail := self._trails.get(actor.run_id)) is None:
            trail = self._trails[actor.run_id] = _Trail(actor)
            self._check_occasion(actor)
        if trail.actor != actor:
            raise Violation(Check.TWICE, f"{trail.actor}, and then {actor}")
        if act in trail.acts:
            raise Violation(Check.REPEAT, f"{actor} did {act} again")
        self._check_motor(actor.hub_id, act)
        script = self._scripts.get((actor.routine_id, actor.version), ())
        position = next((n for n, line in enumerate(script) if line.act == act), None)
        if position is None:
            raise Violation(Check.PARTIAL, f"{actor} did {act}, which nobody wrote")
        self._check_barriers(trail, script, position)
        trail.acts[act] = trail.at = self._world.now
        trail.furthest = max(trail.furthest, position)

    def commanded(self, hub_id: str, id: str, act: Act) -> None:
        self._world.note("acts: of direct commands", id, *act)
        if id in self._commands:
            raise Violation(Check.REPEAT, f"the command {id} did {act} again")
        self._check_motor(hub_id, act)
        self._commands[id] = act, self._world.now

    def installed(self, hub_id: str, data: bytes) -> None:
        version = json.loads(data)["version"]
        self._world.note("sets installed", hub_id, version)
        sent = self._chunks.get((hub_id, version), {})
        if data.decode() != "".join(text for _, text in sorted(sent.items())):
            raise Violation(Check.PARTIAL, f"{hub_id} holds a version {version} that was not sent")

    def speech_answered(self, run_id: str, text: str) -> None:
        self._answered_speech.add((run_id, (SPEAKER, text)))

    def power_cut(self, hub_id: str) -> None:
        """A press is not flushed before its first writes, so it may leave no history."""
        for trail in self._trails.values():
            if (trail.actor.hub_id, trail.actor.cause) == (hub_id, Cause.BUTTON):
                trail.may_be_forgotten = True

    # What the platform does

    def issued(self, hub_id: str, chunk: Chunk) -> None:
        self._chunks.setdefault((hub_id, chunk.version), {})[chunk.index] = chunk.text

    def recorded(self, run: Run) -> None:
        before, self._history[run.id] = self._history.get(run.id), run
        if before and before != run and before.status.finished and not _is_doubt(before):
            raise Violation(Check.RESULT, f"{before!r} became {run!r}")
        trail = self._trails.get(run.id)
        for action in (action for step in run.steps for action in step.actions):
            if action.thing_id and action.set:
                [value] = action.set.values()
                act = action.thing_id, value
                self._check_claim(run.id, action.result, act, trail.acts if trail else {})

    def command_answered(self, answer: CommandAnswer, act: Act) -> None:
        done = dict([self._commands[answer.id]]) if answer.id in self._commands else {}
        self._check_claim(answer.id, answer.result, act, done)

    def told(self, notification: Notification) -> None:
        self._failures_told[notification.source_id] += notification.kind is Kind.FAILED

    def close(self, deleted_hubs: Collection[str]) -> None:
        """Once the faults have stopped and everything has come to rest."""
        for id, trail in self._trails.items():
            run = self._history.get(id)
            if run is None and not (trail.may_be_forgotten or trail.actor.hub_id in deleted_hubs):
                raise Violation(Check.RESULT, f"{trail.actor} acted and is not in history")
            if run and not run.steps and trail.actor.hub_id not in deleted_hubs:
                raise Violation(Check.RESULT, f"{trail.actor} acted, but history says {run!r}")
            if run:
                self.recorded(run)
        for id, run in self._history.items():
            if not run.status.finished:
                raise Violation(Check.RESULT, f"{id} is still {run.status}")
            if self._failures_told[id] != (run.status is RunStatus.FAILED):
                told = self._failures_told[id]
                raise Violation(Check.RESULT, f"{id} is {run.status}, told as failed {told} times")
            self._world.note(f"runs: by cause {run.cause}")
            self._world.note(f"runs: {run.status} {run.reason or ''}".strip(), id)
            for action in (action for step in run.steps for action in step.actions):
                self._world.note(f"actions: {action.result}")

    def _check_occasion(self, actor: Actor) -> None:
        """A second run for one occasion repeats its writes, though under another id."""
        occasions = {
            Cause.BUTTON: self._house.presses,
            Cause.STATE: self._house.openings,
            Cause.TIME: self.assignments[actor.hub_id],
        }
        key = actor.hub_id, actor.routine_id, actor.cause
        self._starts[key] += 1
        if self._starts[key] > occasions.get(actor.cause, inf):
            raise Violation(Check.REPEAT, f"{actor} is for an occasion that has had its run")

    def _check_motor(self, hub_id: str, act: Act) -> None:
        if act[0] == DOOR and self._house.jammed_by == hub_id:
            raise Violation(Check.REPEAT, f"{hub_id} drove the lock that it had jammed")

    def _check_barriers(self, trail: _Trail, script: Sequence[Line], position: int) -> None:
        actor, now = trail.actor, self._world.now
        # Conditions may have skipped a nested routine, unless one of its steps was seen.
        if not (script[position].nested or any(s.nested and s.act in trail.acts for s in script)):
            script = [Line() if line.nested else line for line in script]
        if any(line.barrier for line in script[position : trail.furthest + 1]):
            raise Violation(Check.BARRIER, f"{actor} went back to step {position}")
        waits = sum(line.seconds for line in script[trail.furthest + 1 : position])
        if now - trail.at < waits - ROUNDING:
            raise Violation(Check.BARRIER, f"{actor} cut a wait short before step {position}")
        for line in script[:position]:
            if line.act and line.barrier and not self._is_over(trail, line.act):
                raise Violation(Check.BARRIER, f"{actor} did not wait for {line.act}")

    def _is_over(self, trail: _Trail, act: Act) -> bool:
        """Whether a write has happened, or speech has been answered or given up on."""
        done = trail.acts.get(act)
        if act[0] != SPEAKER:
            return self._house.has_held(*act, since=done or 0)
        answered = (trail.actor.run_id, act) in self._answered_speech
        return done is None or answered or self._world.now - done >= SPEECH_PATIENCE

    def _check_claim(
        self, id: str, result: ActionResult | None, act: Act, done: Mapping[Act, float]
    ) -> None:
        match result:
            case ActionResult.CONFIRMED:
                true = act in done and self._house.has_held(*act, since=done[act])
            case ActionResult.ALREADY_SATISFIED:
                true = act not in done and self._house.has_held(*act)
            case ActionResult.NOT_STARTED:
                true = act not in done
            case _:
                true = True
        if not true:
            raise Violation(Check.TRUTH, f"{id} says {result} of {act}")


def _is_doubt(run: Run) -> bool:
    """What the platform says when it does not know, and which the hub's own word may replace."""
    lost = run.reason in ("hub_lost", "result_lost", "restored")
    return lost or (run.reason == "no_answer" and not run.steps)
