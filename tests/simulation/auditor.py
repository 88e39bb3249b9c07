"""The checks. They compare what the hubs and the platform do and say with the house's truth."""

import json
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf

from hearthbeat_model.run import ActionResult, Cause, Run, RunStatus
from hearthbeat_model.run_messages import Chunk
from hearthbeat_model.thing_messages import CommandAnswer
from hearthbeat_routines.core.results import Kind, Notification
from tests.simulation.alarms import Alarms
from tests.simulation.author import Act, Line
from tests.simulation.checks import Actor, Check, Violation
from tests.simulation.house import DOOR, SPEAKER, House
from tests.simulation.punctuality import ECHO_ERROR, Punctuality
from tests.simulation.world import World

# A hub counts from its first try, which an outage may have kept from leaving.
SPEECH_PATIENCE = 3.0
ROUNDING = 0.01


@dataclass
class _Trail:
    actor: Actor
    acts: dict[Act, float] = field(default_factory=dict)
    """When each was done."""
    furthest: int = -1
    at: float = -inf
    """When it last did anything."""
    may_be_forgotten: bool = False


@dataclass(frozen=True)
class Books:
    """What the platform had recorded at one moment."""

    history: Mapping[str, Run]
    failures_told: Mapping[str, int]


class Auditor:
    def __init__(
        self, world: World, house: House, scripts: Mapping[tuple[str, int], Sequence[Line]]
    ) -> None:
        self._world = world
        self._house = house
        self._scripts = scripts
        self.punctuality = Punctuality(world)
        self.alarms = Alarms(world)
        self._power_cuts: list[tuple[str, float, bool]] = []
        self._rolled_back: set[str] = set()
        self._trails: dict[str, _Trail] = {}
        self._commands: dict[str, tuple[Act, float]] = {}
        self._starts: Counter[tuple[str, str, Cause]] = Counter()
        self._chunks: dict[tuple[str, int], dict[int, dict[int, str]]] = {}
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
            if actor.cause is Cause.TIME:
                self.punctuality.timed_run(actor)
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

    def spoke(self, actor: Actor, text: str, time_left: float) -> None:
        """A request whose time a stall has used up is one that the run has given up on."""
        if time_left >= SPEECH_PATIENCE + self.punctuality.platform_error + ECHO_ERROR:
            self.acted(actor, (SPEAKER, text))

    def commanded(self, hub_id: str, id: str, act: Act) -> None:
        self._world.note("acts: of direct commands", id, *act)
        if id in self._commands:
            raise Violation(Check.REPEAT, f"the command {id} did {act} again")
        self._check_motor(hub_id, act)
        self._commands[id] = act, self._world.now

    def arrived(self, owner: str, act: Act) -> None:
        """A write has got through the route, and the device has it."""
        if act != (DOOR, False):
            return
        if (trail := self._trails.get(owner)) is None:
            self.punctuality.command_unlocks(owner)
            return
        actor = trail.actor
        script = self._scripts[actor.routine_id, actor.version]
        before = script[: [line.act for line in script].index(act)]
        rebooted = bool(self._cuts_since(actor.hub_id, actor.occasion or actor.born))
        self.punctuality.run_unlocks(actor, before, rebooted=rebooted)

    def installed(self, hub_id: str, data: bytes) -> None:
        version = json.loads(data)["version"]
        self._world.note("sets installed", hub_id, version)
        sent = self._chunks.get((hub_id, version), {}).values()
        if data.decode() not in ("".join(text for _, text in sorted(s.items())) for s in sent):
            raise Violation(Check.PARTIAL, f"{hub_id} holds a version {version} that was not sent")

    def speech_answered(self, run_id: str, text: str) -> None:
        self._answered_speech.add((run_id, (SPEAKER, text)))

    def power_cut(self, hub_id: str, *, down_since: float, clock_leaps: bool) -> None:
        """`down_since` is earlier than now for a hub that was killed and is only just starting."""
        self._power_cuts.append((hub_id, self._world.now, clock_leaps))
        # A press is flushed only after its first writes, so a cut at that moment leaves no history.
        for trail in self._trails.values():
            if (trail.actor.hub_id, trail.actor.cause) == (hub_id, Cause.BUTTON):
                trail.may_be_forgotten |= down_since - trail.at < ROUNDING

    # What the platform does

    def issued(self, hub_id: str, chunk: Chunk) -> None:
        # A restored platform may give a version's number to another set.
        sets = self._chunks.setdefault((hub_id, chunk.version), {})
        sets.setdefault(chunk.crc, {})[chunk.index] = chunk.text

    def books(self) -> Books:
        return Books(dict(self._history), dict(self._failures_told))

    def restored(self, books: Books) -> None:
        """A result that was stored after the backup is gone, since its hub has let go of it."""
        self._rolled_back |= {
            id
            for id, run in self._history.items()
            if run.status.finished and run != books.history.get(id)
        }
        self._history, self._failures_told = dict(books.history), Counter(books.failures_told)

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
        self.alarms.close(deleted_hubs)
        for id, trail in self._trails.items():
            run = self._history.get(id)
            if id in self._rolled_back:
                if run and not run.steps and run.status is not RunStatus.UNCONFIRMED:
                    raise Violation(Check.RESULT, f"{trail.actor} acted, but history says {run!r}")
                continue
            if run is None and not (trail.may_be_forgotten or trail.actor.hub_id in deleted_hubs):
                raise Violation(Check.RESULT, f"{trail.actor} acted and is not in history")
            if run and not run.steps and trail.actor.hub_id not in deleted_hubs:
                raise Violation(Check.RESULT, f"{trail.actor} acted, but history says {run!r}")
            if run:
                self.recorded(run)
        for id, run in self._history.items():
            if self._failures_told[id] != (run.status is RunStatus.FAILED):
                told = self._failures_told[id]
                raise Violation(Check.RESULT, f"{id} is {run.status}, told as failed {told} times")
            self._world.note(f"runs: by cause {run.cause}")
            self._world.note(f"runs: {run.status} {run.reason or ''}".strip(), id)
            for action in (action for step in run.steps for action in step.actions):
                self._world.note(f"actions: {action.result}")

    def _cuts_since(self, hub_id: str, since: float) -> list[bool]:
        """For each power cut, whether the clock leapt forward in it."""
        return [leaps for id, at, leaps in self._power_cuts if id == hub_id and at >= since]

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
        slack = ROUNDING
        if cuts := self._cuts_since(actor.hub_id, trail.at):
            # With no platform, no hub can tell time that passed from a leap that it never saw.
            slack = inf if any(cuts) else self.punctuality.downtime_error
        if now - trail.at < waits - slack:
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
