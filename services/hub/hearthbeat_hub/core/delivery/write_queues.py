"""One queue of writes for each device. Every routine and direct command goes through it.

A write leaves when it is at the head of its queue and the device is ready for it. A lock is ready
when its last job has a verdict. Any other device is ready for the same run's next write when it has
answered the last, and for anyone else's at once: a person who changes their mind need not wait.

A write to a group stands in the queue of every member, and leaves when all are ready for it. It
neither passes another job nor is passed, so the queues never wait for each other.

An unlock leaves only straight after a round trip through the route. A stalled route would keep the
command, and open the door whenever it recovered.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from enum import Enum, auto
from functools import partial
from itertools import starmap
from math import inf

from hearthbeat_hub.core.delivery.confirmer import Confirmer, OnVerdict
from hearthbeat_hub.core.delivery.write_values import WriteValues
from hearthbeat_hub.core.observation.groups import MemberTally
from hearthbeat_hub.core.observation.locks import Locks
from hearthbeat_hub.core.observation.things import LOCKED, Things, replaced_by
from hearthbeat_hub.core.turn import Turn, WriteCall
from hearthbeat_hub.route import Pong, ReadFinished
from hearthbeat_hub.routes import Routes
from hearthbeat_model.run import ActionResult, MemberResult
from hearthbeat_model.state import ReadOutcome, State
from hearthbeat_model.wanted_state import (
    WantedState,
    can_fade,
    definite,
    depends_on_state,
    without_levels_if_off,
)

# An unlock that is held up for longer fails as `too_late`, since whoever wanted it may have gone.
LATEST_UNLOCK = timedelta(seconds=30).total_seconds()
# How long a round trip through the route clears an unlock to leave.
CLEARANCE = timedelta(seconds=2).total_seconds()
MOST_PINGS = 2
LONGEST_HOLD = timedelta(seconds=2).total_seconds()
# How long a toggle of a group waits for its members to say how they stand.
MEMBERS_WAIT = timedelta(seconds=1).total_seconds()
# After a power cut the hub is up before Zigbee2MQTT, with routines already due.
ROUTE_START = timedelta(seconds=60).total_seconds()


class _Stage(Enum):
    NEW = auto()
    READING = auto()
    READ = auto()
    PINGING = auto()
    WRITING = auto()


@dataclass(eq=False, slots=True)
class WriteJob:
    """One write to a thing or a group, from when it is queued until it is sent."""

    owner: str
    address: str
    set: WantedState
    due: float
    """When the write would have left had nothing held it up."""
    on_verdict: OnVerdict
    before_sending: Callable[[State], None]
    after_sending: Callable[[], None] = lambda: None
    on_members: Callable[[tuple[MemberResult, ...]], None] = lambda _: None
    """Called before a group's verdict, with the members that did not confirm the write."""
    fade: float | None = None
    chain: int = 0
    urgent: bool = False
    """The job goes ahead of those in its queue that have not begun."""
    gates: bool = False
    """Later steps depend on this write's confirmation."""
    deadline: float = inf
    """Only a direct command has a deadline."""
    devices: tuple[str, ...] = ()
    """The devices in whose queues the job stands."""
    to_group: bool = False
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

    def passes(self, earlier: "WriteJob") -> bool:
        """Whether this job may go ahead of `earlier`. An earlier job for the same thing would undo
        this one, so it is passed only if this one replaces it.
        """
        if not self.urgent or earlier.urgent or earlier.stage is not _Stage.NEW:
            return False
        if self.to_group or earlier.to_group:
            return False
        return earlier.address != self.address or (
            not any(starmap(depends_on_state, self.set.items()))
            and earlier.set.keys() <= replaced_by(self.set).keys()
        )


class WriteQueues:
    def __init__(
        self,
        turn: Turn,
        routes: Routes,
        things: Things,
        locks: Locks,
        confirmer: Confirmer,
        on_no_answer: Callable[[str], None],
    ) -> None:
        self._on_no_answer = on_no_answer
        self._turn = turn
        self._routes = routes
        self._things = things
        self._locks = locks
        self._confirmer = confirmer
        self._values = WriteValues(routes, things, confirmer)
        self._queues: dict[str, deque[WriteJob]] = {}
        self._busy_with: dict[str, WriteJob] = {}
        self._leaving: deque[tuple[WriteJob, State]] = deque()
        for name in routes.by_name:
            self.expect_route(name)

    def submit(self, job: WriteJob) -> None:
        job.to_group = self.is_group(job.address)
        reached = self._things.groups.members.get(job.address, (job.address,))
        job.devices = device, *others = tuple(dict.fromkeys(map(self._device_of, reached)))
        for other in others:
            self._queues.setdefault(other, deque()).append(job)
        queue = self._queues.setdefault(device, deque())
        place = len(queue)
        while place and job.passes(earlier := queue[place - 1]):
            place -= 1
            if earlier.address == job.address:
                self._end(earlier, ActionResult.SUPERSEDED, None)
        queue.insert(place, job)
        if job.direct:
            self._turn.timers.set(job, job.deadline, lambda: self._expire(job))
        self._wake(device)

    def is_group(self, address: str | None) -> bool:
        return address in self._things.groups.members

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
        """Note that the route is down and may be about to come up.

        Routines' writes wait for that.
        """
        if ("route_start", name) not in self._turn.timers:
            due = self._turn.now + ROUTE_START
            self._turn.timers.set(("route_start", name), due, lambda: self.route_started(name))

    def route_started(self, name: str) -> None:
        self._turn.timers.cancel(("route_start", name))
        for device in self._queues:
            self._wake(device)

    def lock_changed(self, address: str) -> None:
        self._wake(self._device_of(address))

    def written(self, refusal: str | None) -> None:
        """The oldest write call has been made, and has left unless the route refused it."""
        job, sent = self._leaving.popleft()
        if refusal:
            self._end(job, ActionResult.FAILED, refusal)
            return
        self._remove(job)
        job.after_sending()
        if not self.is_group(job.address):
            self._watch(job, job.address, sent, job.fade, job.on_verdict)
            return
        fade, shares = job.fade, self._things.groups.shares(job.address, sent)
        if fade is None and can_fade(sent):
            fade = self._routes.to(job.address).fade_seconds(job.address)
        tally = MemberTally(list(shares), job.on_members, job.on_verdict)
        for member, share in shares.items():
            self._watch(job, member, share, fade, partial(tally.add, member))

    def _watch(
        self, job: WriteJob, address: str, sent: State, fade: float | None, on_verdict: OnVerdict
    ) -> None:
        device = self._device_of(address)
        release = partial(self._release, device, job)
        self._busy_with[device] = job
        if LOCKED in sent:
            self._locks.doubt(address)
            self._turn.timers.cancel(("hold", device))
        else:
            self._turn.timers.set(("hold", device), self._turn.now + LONGEST_HOLD, release)
        self._things.wrote(address, sent, job.chain, job.fade or 0)
        self._confirmer.gather(
            address, sent, job.deadline, release, on_verdict, gates=job.gates, fade=fade
        )

    def _device_of(self, address: str) -> str:
        return self._routes.to(address).device_of(address)

    def _wake(self, device: str) -> None:
        self._turn.soon(lambda: self._serve(device))

    def _serve(self, device: str) -> None:
        if not (queue := self._queues.get(device)):
            self._queues.pop(device, None)
            return
        job = queue[0]
        if job.stage in (_Stage.READING, _Stage.PINGING, _Stage.WRITING):
            return
        for each in job.devices:
            ahead = self._busy_with.get(each)
            if ahead and (LOCKED in ahead.set or ahead.owner == job.owner):
                return
            if self._queues[each][0] is not job:
                return
        if self._turn.now >= job.deadline:
            self._expire(job)
        elif not self._routes.to(job.address).up:
            awaited = ("route_start", self._routes.name_of(job.address)) in self._turn.timers
            if job.direct or not awaited:
                self._end(job, ActionResult.FAILED, "route_down")
        elif LOCKED not in job.set or self._motor_may_run(device, job):
            self._resolve(device, job)

    def _motor_may_run(self, device: str, job: WriteJob) -> bool:
        if job.unlocks and self._turn.now - job.due > LATEST_UNLOCK:
            self._end(job, ActionResult.FAILED, "too_late")
        elif self._locks.is_at_rest(job.address) or self._cannot_say(job):
            return not job.unlocks or self._route_is_flowing(device, job)
        elif self._locks.is_moving(job.address):
            pass
        elif job.stage is _Stage.NEW:
            self._read_first(device, job, [LOCKED])
        elif self._locks.is_jammed(job.address):
            self._end(job, ActionResult.JAMMED, "jammed")
        else:
            self._end(job, ActionResult.FAILED, job.read_failure or "lock_state_unknown")
        return False

    def _cannot_say(self, job: WriteJob) -> bool:
        """Whether to drive a lock whose state is unknown. One that cannot be read might otherwise
        never be driven.
        """
        stuck = self._locks.is_jammed(job.address) or self._locks.is_moving(job.address)
        return job.unreadable and not stuck

    def _route_is_flowing(self, device: str, job: WriteJob) -> bool:
        stage = job.stage

        def finished(pong: Pong) -> None:
            job.stage = stage
            if pong.answered:
                job.cleared_until = self._turn.now + CLEARANCE
            self._wake(device)

        if self._turn.now <= job.cleared_until:
            return True
        if job.pings == MOST_PINGS:
            self._end(job, ActionResult.FAILED, "route_stalled")
        else:
            job.stage, job.pings = _Stage.PINGING, job.pings + 1
            self._things.ping(job.address, finished)
        return False

    def _resolve(self, device: str, job: WriteJob) -> None:
        """Make every value definite, leave out what is already so, and send the rest."""
        present, guessed = self._values.present(job.address, job.set)
        if guessed and job.stage is _Stage.NEW:
            if job.address in guessed:
                self._read_first(device, job, guessed[job.address])
            else:
                self._read_members_first(device, job, guessed)
            return
        info = self._things.info.get(job.address)
        wanted = definite(without_levels_if_off(job.set), present, info.limits if info else {})
        if wanted is None:
            self._end(job, ActionResult.FAILED, job.read_failure or "state_unknown")
            return
        wanted = without_levels_if_off(wanted)
        needed = self._values.needed(job.address, wanted, direct=job.direct)
        if not needed:
            self._end(job, ActionResult.ALREADY_SATISFIED, None)
            return
        job.stage = _Stage.WRITING
        job.before_sending(wanted)
        self._turn.timers.cancel(job)
        self._leaving.append((job, needed))
        latest = self._turn.monotonic_of(job.cleared_until) if job.unlocks else None
        self._turn.calls.append(WriteCall(job.address, needed, latest, job.fade))

    def _read_first(self, device: str, job: WriteJob, fields: list[str]) -> None:
        def finished(end: ReadFinished) -> None:
            job.stage = _Stage.READ
            # These reasons say more than "unknown": there is no such thing, or no way to it.
            if end.reason in ("unknown_thing", "route_down"):
                job.read_failure = end.reason
            job.unreadable = end.reason == "cannot_be_read"
            if end.outcome is ReadOutcome.NO_ANSWER:
                self._on_no_answer(job.address)
            self._wake(device)

        job.stage = _Stage.READING
        self._things.read(job.address, fields, finished)

    def _read_members_first(self, device: str, job: WriteJob, fields: dict[str, list[str]]) -> None:
        unanswered = set(fields)

        def go_on() -> None:
            self._turn.timers.cancel((job, "members"))
            if job.stage is _Stage.READING:
                job.stage = _Stage.READ
                self._wake(device)

        def finished(end: ReadFinished) -> None:
            if end.outcome is ReadOutcome.NO_ANSWER:
                self._on_no_answer(end.address)
            unanswered.discard(end.address)
            if not unanswered:
                go_on()

        job.stage = _Stage.READING
        self._turn.timers.set((job, "members"), self._turn.now + MEMBERS_WAIT, go_on)
        for member, own in fields.items():
            self._things.read(member, own, finished)

    def _expire(self, job: WriteJob) -> None:
        self._end(job, ActionResult.FAILED, "expired")

    def _release(self, device: str, job: WriteJob) -> None:
        if self._busy_with.get(device) is job:
            del self._busy_with[device]
            self._turn.timers.cancel(("hold", device))
            self._wake(device)

    def _remove(self, job: WriteJob) -> None:
        self._turn.timers.cancel(job)
        for device in job.devices:
            self._queues[device].remove(job)
            self._wake(device)

    def _end(self, job: WriteJob, result: ActionResult, reason: str | None) -> None:
        self._remove(job)
        job.on_verdict(result, reason)
