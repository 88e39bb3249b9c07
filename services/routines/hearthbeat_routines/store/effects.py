"""The cloud effects that hubs have asked for, each with its answer once there is one."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis.prepared import Prepared, among
from hearthbeat_model.run import ActionResult
from hearthbeat_model.run_messages import EffectAnswer, EffectRequest
from hearthbeat_routines.store.locked_home import derived_id
from hearthbeat_routines.tables import effects

_ANSWERS = Prepared(select(effects.c.id, effects.c.answer).where(among(effects.c.id, "ids")))
_ADD = Prepared(effects.insert())


@dataclass(frozen=True)
class Effect:
    home_id: str
    hub_id: str
    request: EffectRequest
    asked_at: datetime

    @property
    def id(self) -> str:
        return id_of(self.hub_id, self.request)


def id_of(hub_id: str, request: EffectRequest) -> str:
    return derived_id("fx", hub_id, request.id)


async def answers(
    connection: AsyncConnection, ids: Collection[str]
) -> dict[str, EffectAnswer | None]:
    """The stored answer, or None, for each of these effects that was asked for before."""
    rows = await _ANSWERS.rows(connection, ids=ids) if ids else ()
    return {id: EffectAnswer.model_validate_json(text) if text else None for id, text in rows}


async def add(
    connection: AsyncConnection, new: Sequence[tuple[Effect, EffectAnswer | None]]
) -> None:
    rows = [
        {
            "id": effect.id,
            "home_id": effect.home_id,
            "hub_id": effect.hub_id,
            "request_id": effect.request.id,
            "created_at": effect.asked_at,
            "answer": answer and answer.model_dump_json(),
        }
        for effect, answer in new
    ]
    await _ADD.run_many(connection, rows)


async def answer(
    connection: AsyncConnection, id: str, result: ActionResult, reason: str | None
) -> tuple[str, EffectAnswer] | None:
    """Store an answer and return it with its hub's id, unless the effect is unknown or answered."""
    unanswered = select(effects).where(effects.c.id == id, effects.c.answer.is_(None))
    if (row := (await connection.execute(unanswered.with_for_update())).first()) is None:
        return None
    given = EffectAnswer(id=row.request_id, result=result, reason=reason)
    await connection.execute(
        effects.update().where(effects.c.id == id).values(answer=given.model_dump_json())
    )
    return row.hub_id, given
