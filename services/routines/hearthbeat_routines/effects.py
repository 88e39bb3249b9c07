"""The cloud-effect relay: a hub's request goes to liveness once, and its outcome comes back."""

import logging
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING

from sqlalchemy import select

from hearthbeat.liveness.v1.liveness_pb2 import EffectFinished, StartEffectRequest
from hearthbeat_chassis import times
from hearthbeat_chassis.errors import Kind, Problem
from hearthbeat_chassis.runtime import Runtime
from hearthbeat_model.run import ActionResult
from hearthbeat_model.run_messages import EffectAnswer, EffectRequest
from hearthbeat_model.topics import Channel
from hearthbeat_routines.core import grants
from hearthbeat_routines.store import homes, runs
from hearthbeat_routines.tables import effects
from hearthbeat_routines.visit import Visit, derived_id, visiting

if TYPE_CHECKING:
    from hearthbeat.liveness.v1.liveness_pb2_grpc import LivenessServiceAsyncStub

# The longest effect is the ten minutes that a coffee machine may take.
LONGEST_EFFECT = timedelta(minutes=11)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Relay:
    runtime: Runtime
    liveness: "LivenessServiceAsyncStub"

    async def request(self, property_id: str, hub_id: str, request: EffectRequest) -> None:
        id = derived_id("fx", hub_id, request.id)
        async with visiting(self.runtime, property_id) as visit:
            answer = await _admit(visit, id, hub_id, request)
            if answer:
                visit.messages.append((hub_id, answer))
                return
        effect = StartEffectRequest(
            id=id,
            property_id=property_id,
            endpoint_id=request.thing_id,
            operation_json=request.operation.model_dump_json(),
            deadline=times.to_timestamp(min(request.expires_at, visit.now + LONGEST_EFFECT)),
        )
        try:
            await self.liveness.StartEffect(effect)
        except Problem as problem:
            if problem.kind in (Kind.UNAVAILABLE, Kind.INTERNAL):
                # The hub asks again. Waiting here would hold up its results, and other hubs'.
                log.warning("could not start effect %s: %s", id, problem.detail)
            else:
                await self._answer(id, ActionResult.FAILED, problem.reason)

    async def finished(self, event: EffectFinished) -> None:
        await self._answer(
            event.id, ActionResult(event.outcome.result), event.outcome.reason or None
        )

    async def _answer(self, id: str, result: ActionResult, reason: str | None) -> None:
        async with self.runtime.database.write() as connection:
            row = (await connection.execute(select(effects).where(effects.c.id == id))).first()
            if row is None or row.answer:
                return
            answer = EffectAnswer(id=row.request_id, result=result, reason=reason)
            await connection.execute(
                effects.update().where(effects.c.id == id).values(answer=answer.model_dump_json())
            )
        await self.runtime.bus.send(row.hub_id, Channel.RUNS, answer)


async def _admit(visit: Visit, id: str, hub_id: str, request: EffectRequest) -> EffectAnswer | None:
    """The answer, if there already is one. None when the effect is to be started."""
    connection = visit.connection
    if known := (await connection.execute(select(effects).where(effects.c.id == id))).first():
        return EffectAnswer.model_validate_json(known.answer) if known.answer else None
    home = await homes.installation(connection, visit.property_id)
    granted = await homes.grants(connection, visit.property_id)
    run = await runs.find(connection, request.run_id)
    entry = (
        runs.ENTRY.validate_json(run.entry)
        if run and run.property_id == visit.property_id
        else None
    )
    answer = None
    if hub_id != home.holder or not grants.allows(granted, request, entry, visit.now):
        answer = EffectAnswer(id=request.id, result=ActionResult.FAILED, reason="not_permitted")
    elif request.expires_at <= visit.now:
        answer = EffectAnswer(id=request.id, result=ActionResult.UNCONFIRMED, reason="expired")
    await connection.execute(
        effects.insert().values(
            id=id,
            property_id=visit.property_id,
            hub_id=hub_id,
            request_id=request.id,
            created_at=visit.now,
            answer=answer and answer.model_dump_json(),
        )
    )
    return answer
