"""The checks. They compare what the hubs and the platform do and say with the house's truth."""

import json
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial
from math import inf

from hearthbeat_model.run import ActionResult, Cause, Run, RunStatus
from hearthbeat_model.run_messages import Chunk
from hearthbeat_model.thing_messages import CommandAnswer
from hearthbeat_routines.core.results import (
    UNKNOWN_ROUTINE,
    Notification,
    NotificationType,
    notification,
)
from tests.simulation.alarms import Alarms
from tests.simulation.author import EVERY
from tests.simulation.checks import Actor, Check, Violation
from tests.simulation.house import BLIND, DOOR, OUTSIDE, PUT_BACK, SPEAKER, House
from tests.simulation.order import Trail, check_barriers, check_branches, check_history
from tests.simulation.punctuality import ECHO_ERROR, Punctuality
from tests.simulation.script import Act, Script
from tests.simulation.world import World

# A hub counts from its first try, which an outage may have kept from leaving.
SPEECH_PATIENCE = 3.0
ROUNDING = 0.01


@dataclass(frozen=True)
class Books:
    """What the platform had recorded at one moment."""

    history: Mapping[str, Run]
    failures_told: Mapping[str, int]


class Auditor:
    def __init__(
        self, world: World, house: House, scripts: Mapping[tuple[str, int], Script]
    ) -> None:
        self._world = world
        self._house = house
        self._scripts = scripts
        self.punctuality = Punctuality(world)
        self.alarms = Alarms(world)
        self._power_cuts: list[tuple[str, float, bool]] = []
        self._rolled_back: set[str] = set()
        self._trails: dict[str, Trail] = {}
        self._commands: dict[str, tuple[Act, float]] = {}
        self._starts: Counter[tuple[str, str, Cause]] = Counter()
        self._chunks: dict[tuple[str, int], dict[int, dict[int, str]]] = {}
        self._answered: set[tuple[str, Act]] = set()
        self._history: dict[str, Run] = {}
        self._failures_told: Counter[str] = Counter()
        self._latest_runs: dict[tuple[str, str], str] = {}
        self._put_back: set[Act] = set()
        self.boots: Counter[str] = Counter()
        self.assignments: Counter[str] = Counter()
        """How often each hub has been given the home."""

    # What the hubs do

    def acted(self, actor: Actor, act: Act) -> None:
        self._world.note("acts: of runs", actor.run_id, *act)
        if (script := self._scripts.get((actor.routine_id, actor.version))) is None:
            raise Violation(Check.PARTIAL, f"{actor} is of a version that nobody wrote")
        if (trail := self._trails.get(actor.run_id)) is None:
            trail = self._trails[actor.run_id] = Trail(actor, script)
            self._check_occasion(actor)
            if actor.cause is Cause.TIME:
                self.punctuality.timed_run(actor)
        if trail.actor != actor:
            raise Violation(Check.TWICE, f"{trail.actor}, and then {actor}")
        if act[0] == BLIND and (self._house.has_held(*act) or act in self._put_back):
            self._put_back.add(act)
            act = PUT_BACK
        if act in trail.acts:
            raise Violation(Check.REPEAT, f"{actor} did {act} again")
        self._check_motor(actor.hub_id, act)
        if (position := script.positions.get(act)) is None:
            raise Violation(Check.PARTIAL, f"{actor} did {act}, which nobody wrote")
        self._check_overlap(trail)
        check_branches(trail, script.lines[position])
        elapsed, is_over = partial(self._elapsed, actor.hub_id), partial(self._is_over, trail)
        check_barriers(trail, position, self._house, elapsed, is_over)
        trail.acts[act] = trail.at = self._world.now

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
        actor, lines = trail.actor, trail.script.lines
        before = [lines[n] for n in lines[trail.script.positions[act]].before_it]
        rebooted = bool(self._cuts_since(actor.hub_id, actor.occasion or actor.born))
        self.punctuality.run_unlocks(actor, before, rebooted=rebooted)

    def installed(self, hub_id: str, data: bytes) -> None:
        version = json.loads(data)["version"]
        self._world.note("sets installed", hub_id, version)
        sent = self._chunks.get((hub_id, version), {}).values()
        if data.decode() not in ("".join(text for _, text in sorted(s.items())) for s in sent):
            raise Violation(Check.PARTIAL, f"{hub_id} holds a version {version} that was not sent")

    def answered(self, run_id: str, act: Act) -> None:
        self._answered.add((run_id, act))

    def power_cut(self, hub_id: str, *, down_since: float, clock_leaps: bool) -> None:
        """Note a power cut. `down_since` is earlier than now for a hub that was killed and is only
        just starting.
        """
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
        if run != before and (script := self._scripts.get((run.routine_id, run.routine_version))):
            check_history(run, script, self._house)
        accepted = sum(it.result is ActionResult.ACCEPTED for s in run.steps for it in s.actions)
        if accepted > sum(id == run.id and act[0] == OUTSIDE for id, act in self._answered):
            raise Violation(Check.TRUTH, f"{run.id} says accepted of what nobody took")
        for action in (action for step in run.steps for action in step.actions):
            if action.set:
                assert action.thing_id, "a claim about no thing cannot be checked"
                [value] = action.set.values()
                act = action.thing_id, value
                self._check_claim(run.id, action.result, act, trail.acts if trail else {})

    def command_answered(self, answer: CommandAnswer, act: Act) -> None:
        done = dict([self._commands[answer.id]]) if answer.id in self._commands else {}
        self._check_claim(answer.id, answer.result, act, done)

    def told(self, notice: Notification) -> None:
        self._failures_told[notice.source_id] += notice.kind is NotificationType.FAILED

    def close(self, deleted_hubs: Collection[str]) -> None:
        """The final checks, made once the faults have stopped and everything has come to rest."""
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
        # Runs that fail alike by the minute share a source, which the gateway tells of once.
        failed = (run for run in self._history.values() if run.status is RunStatus.FAILED)
        owed = Counter(notification(run, UNKNOWN_ROUTINE).source_id for run in failed)
        if owed != self._failures_told:
            raise Violation(Check.RESULT, f"{owed} failed, and {+self._failures_told} were told")
        for id, run in self._history.items():
            self._world.note(f"runs: by cause {run.cause}")
            self._world.note(f"runs: {run.status} {run.reason or ''}".strip(), id)
            for entry in run.trace:
                self._world.note(f"steps: {entry.kind} {entry.outcome or ''}".strip())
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
            Cause.TEMPLATE: self._house.openings,
            Cause.CHANGE: self._house.moves,
            Cause.MQTT: self._house.messages,
            Cause.EVENT: self._house.messages,
            Cause.PRESENCE: self._house.arrivals,
            Cause.START: self.boots[actor.hub_id],
            Cause.TIME: self.assignments[actor.hub_id],
            # A power cut may be taken for longer than it was, and so bring one beat forward.
            Cause.EVERY: self._world.now / EVERY
            + self.assignments[actor.hub_id]
            + len(self._cuts_since(actor.hub_id, 0)),
        }
        key = actor.hub_id, actor.routine_id, actor.cause
        self._starts[key] += 1
        if self._starts[key] > occasions.get(actor.cause, inf):
            raise Violation(Check.REPEAT, f"{actor} is for an occasion that has had its run")

    def _check_motor(self, hub_id: str, act: Act) -> None:
        if act[0] == DOOR and self._house.jammed_by == hub_id:
            raise Violation(Check.REPEAT, f"{hub_id} drove the lock that it had jammed")

    def _check_overlap(self, trail: Trail) -> None:
        actor = trail.actor
        latest = self._latest_runs.get(key := (actor.hub_id, actor.routine_id))
        if trail.acts and latest != actor.run_id and not trail.script.overlaps:
            raise Violation(Check.OVERLAP, f"{actor} went on after {latest} had acted")
        self._latest_runs[key] = actor.run_id

    def _elapsed(self, hub_id: str, since: float) -> float:
        slack = ROUNDING
        if cuts := self._cuts_since(hub_id, since):
            # With no platform, no hub can tell time that passed from a leap that it never saw.
            slack = inf if any(cuts) else self.punctuality.downtime_error
        return self._world.now - since + slack

    def _is_over(self, trail: Trail, act: Act) -> bool:
        """Whether a write has happened, or speech or a request has been answered or given up on."""
        done = trail.acts.get(act)
        if act[0] not in (SPEAKER, OUTSIDE):
            return self._house.has_held(*act, since=done or 0)
        answered = (trail.actor.run_id, act) in self._answered
        return done is None or answered or self._world.now - done >= SPEECH_PATIENCE

    def _check_claim(
        self, id: str, result: ActionResult | None, act: Act, done: Mapping[Act, float]
    ) -> None:
        if act[0] == BLIND and PUT_BACK in done:
            done = {act: done[PUT_BACK]}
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
