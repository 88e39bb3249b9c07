"""Reads and commands that the platform asks for, outside any routine."""

from datetime import timedelta
from functools import partial

from hearthbeat_hub.core.clocks.platform_clock import PlatformClock
from hearthbeat_hub.core.delivery.write_queues import WriteJob, WriteQueues
from hearthbeat_hub.core.observation.locks import Locks
from hearthbeat_hub.core.observation.things import JAMMED, Things
from hearthbeat_hub.core.platform.thing_reporter import THINGS_PER_MESSAGE
from hearthbeat_hub.core.turn import Stored, Turn, restore
from hearthbeat_hub.route import ReadFinished
from hearthbeat_model.run import ActionResult, MemberResult
from hearthbeat_model.state import ReadOutcome, State
from hearthbeat_model.thing_messages import (
    Command,
    CommandAnswer,
    CommandAnswers,
    Read,
    ReadAnswer,
    ReadResult,
)
from hearthbeat_model.topics import Channel

# An answer leaves this long before the platform stops waiting for it.
ANSWER_MARGIN = timedelta(milliseconds=300).total_seconds()
# An id is remembered until this long after its deadline.
MEMORY = timedelta(seconds=60).total_seconds()
# Results that come this close together share a message.
GATHER = timedelta(milliseconds=20).total_seconds()

ANSWERS_PER_MESSAGE = 100


class DirectRequests:
    def __init__(
        self,
        turn: Turn,
        clock: PlatformClock,
        things: Things,
        locks: Locks,
        write_queues: WriteQueues,
        stored: Stored,
    ) -> None:
        self._turn = turn
        self._clock = clock
        self._things = things
        self._locks = locks
        self._write_queues = write_queues
        self._answers: dict[str, CommandAnswer | None] = {}
        self._unconfirmed: dict[str, tuple[MemberResult, ...]] = {}
        self._open = 0
        self._ready: list[CommandAnswer] = []
        self._reading: dict[str, set[str]] = {}
        self._results: dict[str, list[ReadResult]] = {}
        for id, answer in restore(stored, "command/", CommandAnswer):
            self._answers[id] = answer
            self._forget_after(id, turn.now)

    def read(self, read: Read) -> None:
        self._clock.once_known(partial(self._read, read))

    def command(self, command: Command) -> None:
        self._clock.once_known(partial(self._command, command))

    def _read(self, read: Read) -> None:
        if read.id in self._reading or not read.addresses:
            return
        self._reading[read.id], self._results[read.id] = set(read.addresses), []
        expired = self._turn.now >= self._clock.steady(read.expires_at)
        for address in dict.fromkeys(read.addresses):
            if expired:
                self._clock.check()
                refusal = ReadFinished("", address, ReadOutcome.REFUSED, {}, "expired")
                self._read_finished(read.id, refusal)
            else:
                self._things.read(address, (), partial(self._read_finished, read.id))

    def _read_finished(self, id: str, end: ReadFinished) -> None:
        state = self._locks.public(end.address, end.state)
        self._results[id].append(
            ReadResult(
                address=end.address, outcome=end.outcome, state=state, reason=end.reason or None
            )
        )
        self._reading[id].remove(end.address)
        if not self._reading[id] or len(self._results[id]) == THINGS_PER_MESSAGE:
            self._send_results(id)
        elif ("read", id) not in self._turn.timers:
            due = self._turn.now + GATHER
            self._turn.timers.set(("read", id), due, lambda: self._send_results(id))

    def _send_results(self, id: str) -> None:
        self._turn.timers.cancel(("read", id))
        self._turn.send(Channel.THINGS, ReadAnswer(id=id, results=tuple(self._results[id])))
        self._results[id] = []
        if not self._reading[id]:
            del self._reading[id], self._results[id]

    def _command(self, command: Command) -> None:
        if command.id in self._answers:
            if answer := self._answers[command.id]:
                self._tell(answer)
            return
        self._open += 1
        deadline = self._clock.steady(command.expires_at) - ANSWER_MARGIN
        self._answers[command.id] = None
        self._forget_after(command.id, max(deadline, self._turn.now))
        if self._turn.now >= deadline:
            self._clock.check()
            self._answer(command, ActionResult.FAILED, "expired")
            return
        job = WriteJob(
            owner=command.id,
            address=command.address,
            set=command.set,
            fade=command.transition_seconds,
            due=self._turn.now,
            deadline=deadline,
            before_sending=partial(self._write_ahead, command),
            on_verdict=partial(self._answer, command),
            on_members=partial(self._unconfirmed.__setitem__, command.id),
        )
        self._write_queues.submit(job)

    def _write_ahead(self, command: Command, _: State) -> None:
        """Save the answer that a repeat of the command gets, if the hub dies before the result."""
        self._keep(command, ActionResult.UNCONFIRMED, "interrupted", {})
        self._turn.durable = True

    def _answer(self, command: Command, result: ActionResult, reason: str | None) -> None:
        state = {
            field: value
            for field in (*command.set, JAMMED)
            if result is ActionResult.CONFIRMED
            and (value := self._things.fresh_reading(command.address, field)) is not None
        }
        answer = self._answers[command.id] = self._keep(command, result, reason, state)
        self._open -= 1
        self._tell(answer)

    def _tell(self, answer: CommandAnswer) -> None:
        """Queue an answer. It waits to share a message only while other commands are open."""
        self._ready.append(answer)
        if len(self._ready) == ANSWERS_PER_MESSAGE:
            self._send_answers()
        elif not self._open:
            self._turn.afterwards("answers", self._send_answers)
        elif "answers" not in self._turn.timers:
            self._turn.timers.set("answers", self._turn.now + GATHER, self._send_answers)

    def _send_answers(self) -> None:
        self._turn.timers.cancel("answers")
        ready, self._ready = tuple(self._ready), []
        if ready:
            message = ready[0] if len(ready) == 1 else CommandAnswers(answers=ready)
            self._turn.send(Channel.THINGS, message)

    def _keep(
        self, command: Command, result: ActionResult, reason: str | None, state: State
    ) -> CommandAnswer:
        answer = CommandAnswer(
            id=command.id,
            address=command.address,
            result=result,
            reason=reason,
            state=state,
            members=self._unconfirmed.pop(command.id, None),
        )
        self._turn.save(f"command/{command.id}", answer)
        return answer

    def _forget_after(self, id: str, deadline: float) -> None:
        def forget() -> None:
            del self._answers[id]
            self._turn.save(f"command/{id}", None)

        self._turn.timers.set(("command", id), deadline + MEMORY, forget)
