"""Asks the platform for effects on connectors' things, one at a time per run and per thing."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from math import inf

from hearthbeat_hub.core.clocks.platform_clock import PlatformClock
from hearthbeat_hub.core.delivery.confirmer import OnVerdict
from hearthbeat_hub.core.turn import Turn
from hearthbeat_model.connectors import Operation, ReadyOperation, SayOperation
from hearthbeat_model.run import ActionResult
from hearthbeat_model.run_messages import EffectAnswer, EffectRequest
from hearthbeat_model.topics import Channel

EFFECT = timedelta(seconds=15).total_seconds()
READY = timedelta(minutes=10).total_seconds()
SPEECH = timedelta(seconds=30).total_seconds()
SPEECH_PER_CHARACTER = timedelta(milliseconds=100).total_seconds()
# The platform answers at the deadline at the latest; this is for that answer's journey.
ANSWER = timedelta(seconds=3).total_seconds()


@dataclass(eq=False, slots=True)
class Effect:
    """One operation on a connector's thing, such as speech, which the platform carries out."""

    owner: object
    run_id: str
    routine_id: str
    thing_id: str
    operation: Operation
    on_verdict: OnVerdict
    on_sending: Callable[[], None] = lambda: None
    deadline: float = inf


@dataclass(eq=False, slots=True)
class _Asked:
    id: str
    effect: Effect
    deadline: float
    request: EffectRequest | None = None
    sendings: int = 0
    withdrawn: bool = False


def _time_allowed(operation: Operation) -> float:
    if isinstance(operation, SayOperation):
        return SPEECH + SPEECH_PER_CHARACTER * len(operation.text)
    return READY if isinstance(operation, ReadyOperation) else EFFECT


class ConnectorEffects:
    def __init__(self, turn: Turn, clock: PlatformClock) -> None:
        self._turn = turn
        self._clock = clock
        self._queue: deque[Effect] = deque()
        self._asked: dict[str, _Asked] = {}
        self._current: list[Effect] = []

    def submit(self, effect: Effect, *, urgent: bool = False) -> None:
        if isinstance(effect.operation, ReadyOperation):
            # Watching a machine does nothing to it, so it holds nothing up.
            self._ask(effect)
            return
        if urgent:
            same_run = sum(queued.run_id == effect.run_id for queued in self._queue)
            self._queue.insert(same_run, effect)
        else:
            self._queue.append(effect)
        self._turn.soon(self._serve)

    def withdraw(self, owner: object) -> None:
        """Ask nothing more for this owner. What the platform already has may still happen."""
        self._queue = deque(effect for effect in self._queue if effect.owner is not owner)
        for asked in [asked for asked in self._asked.values() if asked.effect.owner is owner]:
            asked.withdrawn = True
            waiting = self._turn.messages
            self._turn.messages = [it for it in waiting if it[1] is not asked.request]
            if asked.sendings == len(waiting) - len(self._turn.messages):
                # The request never left, so no answer will come to free its thing.
                self._end(asked, ActionResult.NOT_STARTED, None)

    def connected(self) -> None:
        for asked in self._asked.values():
            self._clock.once_known(partial(self._begin, asked))

    def answered(self, answer: EffectAnswer) -> None:
        if asked := self._asked.get(answer.id):
            self._end(asked, answer.result, answer.reason)

    def _serve(self) -> None:
        runs = {effect.run_id for effect in self._current}
        things = {effect.thing_id for effect in self._current}
        for effect in list(self._queue):
            free = effect.run_id not in runs and effect.thing_id not in things
            runs.add(effect.run_id)
            # Writes to a thing keep their order. Speech that has not begun holds no speaker.
            if free or not isinstance(effect.operation, SayOperation):
                things.add(effect.thing_id)
            if free:
                self._queue.remove(effect)
                self._current.append(effect)
                self._ask(effect)

    def _ask(self, effect: Effect) -> None:
        turn = self._turn
        deadline = min(effect.deadline, turn.now + _time_allowed(effect.operation))
        asked = _Asked(turn.new_id(), effect, deadline)
        self._asked[asked.id] = asked
        if not turn.connected:
            self._give_up_at(asked, turn.now, "platform_unreachable")
            return
        effect.on_sending()
        self._give_up_at(asked, asked.deadline, "platform_unreachable")
        self._clock.once_known(partial(self._begin, asked))

    def _begin(self, asked: _Asked) -> None:
        if asked.id not in self._asked:
            return
        effect = asked.effect
        if asked.request is None:
            asked.request = EffectRequest(
                id=asked.id,
                run_id=effect.run_id,
                routine_id=effect.routine_id,
                thing_id=effect.thing_id,
                operation=effect.operation,
                expires_at=self._clock.date_of(asked.deadline),
            )
            spoken = isinstance(effect.operation, SayOperation)
            due = asked.deadline + self._clock.uncertainty + ANSWER
            self._give_up_at(asked, due, "playback_unconfirmed" if spoken else "no_answer")
        self._turn.repeat((asked, "repeat"), partial(self._send, asked, asked.request))

    def _send(self, asked: _Asked, request: EffectRequest) -> None:
        if not asked.withdrawn:
            asked.sendings += 1
            self._turn.send(Channel.RUNS, request)

    def _give_up_at(self, asked: _Asked, due: float, reason: str) -> None:
        self._turn.timers.set(
            asked, due, lambda: self._end(asked, ActionResult.UNCONFIRMED, reason)
        )

    def _end(self, asked: _Asked, result: ActionResult, reason: str | None) -> None:
        del self._asked[asked.id]
        self._turn.timers.cancel(asked)
        self._turn.timers.cancel((asked, "repeat"))
        if asked.effect in self._current:
            self._current.remove(asked.effect)
            self._turn.soon(self._serve)
        if not asked.withdrawn:
            asked.effect.on_verdict(result, reason)
