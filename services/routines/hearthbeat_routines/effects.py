"""Forwards a hub's requests for cloud effects to liveness, and sends the outcomes back.

A cloud effect is an action on a thing that the hub cannot reach, such as a connector's.
"""

import logging
from dataclasses import dataclass, field
from datetime import timedelta
from typing import TYPE_CHECKING

from hearthbeat.liveness.v1.liveness_pb2 import EffectFinished, StartEffectRequest
from hearthbeat_chassis import times
from hearthbeat_chassis.errors import Problem, ProblemKind
from hearthbeat_model.run import ActionResult
from hearthbeat_model.topics import Channel
from hearthbeat_routines.store import effects
from hearthbeat_routines.store.effects import Effect
from hearthbeat_streams.runtime import Runtime

if TYPE_CHECKING:
    from hearthbeat.liveness.v1.liveness_pb2_grpc import LivenessServiceAsyncStub

# The longest effect is the ten minutes that a coffee machine may take.
LONGEST_EFFECT = timedelta(minutes=11)
# The most effects that wait for one home. A hub repeats a request until it is answered, so a
# request that does not fit is not lost.
MAX_WAITING = 2000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class EffectForwarder:
    runtime: Runtime
    liveness: "LivenessServiceAsyncStub"
    _waiting: dict[str, dict[str, Effect]] = field(default_factory=dict)
    """The effects not yet passed to liveness, by home id and effect id."""

    def start(self, effect: Effect) -> None:
        """Queue the effect and return. Each home has its own queue, which is sent in order."""
        if (line := self._waiting.get(effect.home_id)) is None:
            line = self._waiting[effect.home_id] = {}
            self.runtime.spawn(self._start_all(effect.home_id))
        if len(line) < MAX_WAITING:
            line.setdefault(effect.id, effect)

    async def finished(self, event: EffectFinished) -> None:
        await self._answer(
            event.id, ActionResult(event.outcome.result), event.outcome.reason or None
        )

    async def _start_all(self, home_id: str) -> None:
        line = self._waiting[home_id]
        while line:
            effect = line.pop(next(iter(line)))
            try:
                await self._start(effect)
            except Problem as problem:
                log.warning("could not start effect %s: %s", effect.id, problem.detail)
                if problem.kind is ProblemKind.UNAVAILABLE:
                    line.clear()  # The hub asks again for each.
        del self._waiting[home_id]

    async def _start(self, effect: Effect) -> None:
        # A repeated request may carry any deadline at all, so the deadline is clamped.
        earliest, latest = effect.asked_at - LONGEST_EFFECT, effect.asked_at + LONGEST_EFFECT
        request = StartEffectRequest(
            id=effect.id,
            property_id=effect.home_id,
            endpoint_id=effect.request.thing_id,
            operation_json=effect.request.operation.model_dump_json(),
            deadline=times.to_timestamp(min(max(effect.request.expires_at, earliest), latest)),
        )
        try:
            await self.liveness.StartEffect(request)
        except Problem as problem:
            if problem.kind in (ProblemKind.UNAVAILABLE, ProblemKind.INTERNAL):
                raise
            await self._answer(effect.id, ActionResult.FAILED, problem.reason)

    async def _answer(self, id: str, result: ActionResult, reason: str | None) -> None:
        async with self.runtime.database.write() as connection:
            answered = await effects.answer(connection, id, result, reason)
        if answered:
            await self.runtime.bus.send(answered[0], Channel.RUNS, answered[1])
