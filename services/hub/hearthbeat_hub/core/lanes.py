"""The only way to a device: one queue each, shared by routines and direct commands.

A write leaves when it is at the head of its queue and the device is ready for it. A lock is ready
when its last job has a verdict. Any other device is ready for the same run's next write when it has
answered the last, and for anyone else's at once: a person's second thought overtakes their first.

An unlock leaves only straight after a round trip through the route. A route that stands still would
keep the command, and open the door whenever it woke.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from enum import Enum, auto
from itertools import starmap
from math import inf

from hearthbeat_hub.core.evidence import Evidence, Verdict
from hearthbeat_hub.core.locks import Locks
from hearthbeat_hub.core.things import LOCKED, Things, replaced_by
from hearthbeat_hub.core.turn import Turn, WriteCall
from hearthbeat_hub.route import Pong, ReadFinished
from hearthbeat_hub.routes import Routes
from hearthbeat_model.fields import row_of
from hearthbeat_model.run import ActionResult
from hearthbeat_model.state import RIVAL_FIELDS, ReadOutcome, State, Value
from hearthbeat_model.wanted import By, Wanted, definite, depends_on_state, without_levels_if_off

LATEST_UNLOCK = timedelta(seconds=30).total_seconds()
# How long a round trip through the route clears an unlock to leave.
CLEARANCE = timedelta(seconds=2).total_seconds()
MOST_PINGS = 2
LONGEST_HOLD = timedelta(seconds=2).total_seconds()
# After a power cut the hub is up before Zigbee2MQTT, with routines already due.
ROUTE_START = timedelta(seconds=60).total_seconds()


class _Stage(Enum):
    NEW = auto()
    READING = auto()
    READ = auto()
    PINGING = auto()
    WRITING = auto()


@dataclass(eq=False, slots=True)
class Job:
    owner: str
    address: str
    set: Wanted
    due: float
    """When it would have left had nothing held it up."""
    on_verdict: Verdict
    before_sending: Callable[[State], None]
    after_sending: Callable[[], None] = lambda: None
    fade: float | None = None
    chain: int = 0
    urgent: bool = False
    """It goes ahead of the jobs in its queue that have not begun."""
    gates: bool = False
    """Later steps depend on its confirmation."""
    deadline: float = inf
    """Only a direct command has one."""
    stage: _Stage = _Stage.NEW
    read_failure: str = ""
    unreadable: bool = False
    pings: int = 0
    cleared_until: float = -inf

    @property
    def direct(self) -> bool:
        return self.deadline < inf

    @property
    def unlocks(self) -> bool:
        return self.set.get(LOCKED) is False

    def passes(self, earlier: "Job") -> bool:
        """A job for the same thing would undo it afterwards, so is passed only to be replaced."""
        if not self.urgent or earlier.urgent or earlier.stage is not _Stage.NEW:
            return False
        return earlier.address != self.address or (
            not any(starmap(depends_on_state, self.set.items()))
            and earlier.set.keys() <= replaced_by(self.set).keys()
        )


class Lanes:
    def __init__(
        self,
        turn: Turn,
        routes: Routes,
        things: Things,
        locks: Locks,
        evidence: Evidence,
        on_no_answer: Callable[[str], None],
    ) -> None:
        self._on_no_answer = on_no_answer
        self._turn = turn
        self._routes = routes
        self._things = things
        self._locks = locks
        self._evidence = evidence
        self._queues: dict[str, deque[Job]] = {}
        self._busy_with: dict[str, Job] = {}
        self._leaving: deque[tuple[str, Job, State]] = deque()
        for name in routes.by_name:
            self.expect_route(name)

    def submit(self, job: Job) -> None:
        device = self._routes.to(job.address).device_of(job.address)
        queue = self._queues.setdefault(device, deque())
        place = len(queue)
        while place and job.passes(earlier := queue[place - 1]):
            place -= 1
            if earlier.address == job.address:
                self._end(device, earlier, ActionResult.SUPERSEDED, None)
        queue.insert(place, job)
        if job.direct:
            self._turn.timers.set(job, job.deadline, lambda: self._expire(device, job))
        self._wake(device)

    def withdraw(self, owner: str) -> None:
        for device, queue in self._queues.items():
            for job in [j for j in queue if j.owner == owner and j.stage is not _Stage.WRITING]:
                queue.remove(job)
                self._wake(device)

    def are_busy(self) -> bool:
        """Whether a write is about to leave, or its device has yet to answer it."""
        waiting = (queue[0].address for queue in self._queues.values() if queue)
        return bool(self._busy_with) or any(self._routes.to(address).up for address in waiting)

    def expect_route(self, name: str) -> None:
        """It is down, and may be about to come up: routines wait for that."""
        if ("route_start", name) not in self._turn.timers:
            due = self._turn.now + ROUTE_START
            self._turn.timers.set(("route_start", name), due, lambda: self.route_started(name))

    def route_started(self, name: str) -> None:
        self._turn.timers.cancel(("route_start", name))
        for device in self._queues:
            self._wake(device)

    def lock_changed(self, address: str) -> None:
        self._wake(self._routes.to(address).device_of(address))

    def written(self, refusal: str | None) -> None:
        """The oldest write call has been made, and has left unless the route refused it."""
        device, job, sent = self._leaving.popleft()
        if refusal:
            self._end(device, job, ActionResult.FAILED, refusal)
            return
        self._remove(device, job)
        self._busy_with[device] = job
        if LOCKED in sent:
            self._locks.doubt(job.address)
            self._turn.timers.cancel(("hold", device))
        else:
            due = self._turn.now + LONGEST_HOLD
            self._turn.timers.set(("hold", device), due, lambda: self._release(device, job))
        self._things.wrote(job.address, sent, job.chain, job.fade or 0)
        job.after_sending()
        self._evidence.gather(
            job.address,
            sent,
            job.deadline,
            lambda: self._release(device, job),
            job.on_verdict,
            gates=job.gates,
            fade=job.fade,
        )

    def _wake(self, device: str) -> None:
        self._turn.soon(lambda: self._serve(device))

    def _serve(self, device: str) -> None:
        if not (queue := self._queues.get(device)):
            self._queues.pop(device, None)
            return
        job, ahead = queue[0], self._busy_with.get(device)
        if job.stage in (_Stage.READING, _Stage.PINGING, _Stage.WRITING):
            return
        if ahead and (LOCKED in ahead.set or ahead.owner == job.owner):
            return
        if self._turn.now >= job.deadline:
            self._expire(device, job)
        elif not self._routes.to(job.address).up:
            awaited = ("route_start", self._routes.name_of(job.address)) in self._turn.timers
            if job.direct or not awaited:
                self._end(device, job, ActionResult.FAILED, "route_down")
        elif LOCKED not in job.set or self._motor_may_run(device, job):
            self._resolve(device, job)

    def _motor_may_run(self, device: str, job: Job) -> bool:
        if job.unlocks and self._turn.now - job.due > LATEST_UNLOCK:
            self._end(device, job, ActionResult.FAILED, "too_late")
        elif self._locks.is_at_rest(job.address) or self._cannot_say(job):
            return not job.unlocks or self._route_is_flowing(device, job)
        elif self._locks.is_moving(job.address):
            pass
        elif job.stage is _Stage.NEW:
            self._read_first(device, job, [LOCKED])
        elif self._locks.is_jammed(job.address):
            self._end(device, job, ActionResult.JAMMED, "jammed")
        else:
            self._end(device, job, ActionResult.FAILED, job.read_failure or "lock_state_unknown")
        return False

    def _cannot_say(self, job: Job) -> bool:
        """A lock that cannot be read might otherwise never be driven."""
        stuck = self._locks.is_jammed(job.address) or self._locks.is_moving(job.address)
        return job.unreadable and not stuck

    def _route_is_flowing(self, device: str, job: Job) -> bool:
        stage = job.stage

        def finished(pong: Pong) -> None:
            job.stage = stage
            if pong.answered:
                job.cleared_until = self._turn.now + CLEARANCE
            self._wake(device)

        if self._turn.now <= job.cleared_until:
            return True
        if job.pings == MOST_PINGS:
            self._end(device, job, ActionResult.FAILED, "route_stalled")
        else:
            job.stage, job.pings = _Stage.PINGING, job.pings + 1
            self._things.ping(job.address, finished)
        return False

    def _resolve(self, device: str, job: Job) -> None:
        """Make every value definite, leave out what is already so, and send the rest."""
        awaited = self._evidence.awaited(job.address)
        present, guessed = self._present(job)
        if guessed and job.stage is _Stage.NEW:
            self._read_first(device, job, guessed)
            return
        info = self._things.info.get(job.address)
        wanted = definite(without_levels_if_off(job.set), present, info.limits if info else {})
        if wanted is None:
            self._end(device, job, ActionResult.FAILED, job.read_failure or "state_unknown")
            return
        wanted = without_levels_if_off(wanted)
        needed = wanted if job.direct else self._needed(job.address, wanted, awaited)
        for name, value in wanted.items():
            power = row_of(name).level_of
            if power and self._may_be_off(job.address, power, skipping=name not in needed):
                needed = {power: True, name: value} | needed
        if not needed:
            self._end(device, job, ActionResult.ALREADY_SATISFIED, None)
            return
        job.stage = _Stage.WRITING
        job.before_sending(wanted)
        self._turn.timers.cancel(job)
        self._leaving.append((device, job, needed))
        latest = self._turn.monotonic_of(job.cleared_until) if job.unlocks else None
        self._turn.calls.append(WriteCall(job.address, needed, latest, job.fade))

    def _present(self, job: Job) -> tuple[State, list[str]]:
        """What its toggles and relative values start from, and which of that is only a guess."""
        things, address = self._things, job.address
        present: State = {}
        guessed = []
        for name, value in job.set.items():
            if not depends_on_state(name, value):
                continue
            relative = isinstance(value, By)
            just_sent = self._evidence.just_sent(address, arriving=relative)
            power = row_of(name).level_of
            for field in (name, power) if power and things.can_set(address, power) else (name,):
                known = just_sent.get(field, things.fresh_reading(address, field))
                if known is None:
                    guessed.append(field)
                    known = things.likeliest(address, field)
                if known is not None:
                    present[field] = known
        return present, list(dict.fromkeys(guessed))

    def _may_be_off(self, address: str, power: str, *, skipping: bool) -> bool:
        """A level switches a lamp on, and a lamp that is off goes on reporting its old level."""
        known = self._things.fresh_reading if skipping else self._things.reading
        return self._things.can_set(address, power) and known(address, power) is not True

    def _needed(self, address: str, wanted: State, awaited: State) -> State:
        def already_so(name: str, value: Value) -> bool:
            if name == LOCKED or name in awaited:
                return False
            reading = self._things.fresh_reading(address, name)
            # A tolerance would swallow a small step. Only colours never read back as written.
            if name in RIVAL_FIELDS and reading is not None:
                return self._routes.to(address).matches(address, name, value, reading)
            return reading == value

        if not self._routes.to(address).trusts_already_so(address):
            return wanted
        return {name: value for name, value in wanted.items() if not already_so(name, value)}

    def _read_first(self, device: str, job: Job, fields: list[str]) -> None:
        def finished(end: ReadFinished) -> None:
            job.stage = _Stage.READ
            # These say more than "unknown": there is no such thing, or no way to it.
            if end.reason in ("unknown_thing", "route_down"):
                job.read_failure = end.reason
            job.unreadable = end.reason == "cannot_be_read"
            if end.outcome is ReadOutcome.NO_ANSWER:
                self._on_no_answer(job.address)
            self._wake(device)

        job.stage = _Stage.READING
        self._things.read(job.address, fields, finished)

    def _expire(self, device: str, job: Job) -> None:
        self._end(device, job, ActionResult.FAILED, "expired")

    def _release(self, device: str, job: Job) -> None:
        if self._busy_with.get(device) is job:
            del self._busy_with[device]
            self._turn.timers.cancel(("hold", device))
            self._wake(device)

    def _remove(self, device: str, job: Job) -> None:
        self._queues[device].remove(job)
        self._turn.timers.cancel(job)
        self._wake(device)

    def _end(self, device: str, job: Job, result: ActionResult, reason: str | None) -> None:
        self._remove(device, job)
        job.on_verdict(result, reason)
