"""How far the replicas have come in calling the roll: a lap of the homes, and a place in it."""

from typing import NamedTuple

from sqlalchemy import select, tuple_
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis.database import insert
from hearthbeat_routines.store import homes
from hearthbeat_routines.tables import roll_call


class PollPosition(NamedTuple):
    lap: int
    after: str


async def one_lap_on(connection: AsyncConnection) -> PollPosition:
    """Where the call will be once every home has been called again."""
    first = insert(connection, roll_call).values(id=1, lap=0, after="")
    await connection.execute(first.on_conflict_do_nothing())
    now = (await connection.execute(select(roll_call))).one()
    return PollPosition(now.lap + 1, now.after)


async def take_next(
    connection: AsyncConnection, goal: PollPosition, limit: int
) -> list[str] | None:
    """The homes that this replica is to call, or None once the call has reached `goal`."""
    short = tuple_(roll_call.c.lap, roll_call.c.after) < tuple(goal)
    now = (await connection.execute(select(roll_call).where(short).with_for_update())).first()
    if now is None:
        return None
    ids = await homes.ids_after(connection, now.after, limit)
    reached = PollPosition(now.lap, ids[-1]) if len(ids) == limit else PollPosition(now.lap + 1, "")
    await connection.execute(roll_call.update().values(reached._asdict()))
    return ids
