"""How far the replicas have come in asking every hub for its receipt. See `receipt_poll.py`."""

from typing import NamedTuple

from sqlalchemy import select, tuple_
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis.database import insert
from hearthbeat_routines.store import homes
from hearthbeat_routines.tables import roll_call


class PollPosition(NamedTuple):
    """The number of the pass over all homes, and the id of the last home taken in that pass."""

    lap: int
    after: str


async def one_lap_on(connection: AsyncConnection) -> PollPosition:
    """The position that the poll will have once every home has been asked again."""
    first = insert(connection, roll_call).values(id=1, lap=0, after="")
    await connection.execute(first.on_conflict_do_nothing())
    now = (await connection.execute(select(roll_call))).one()
    return PollPosition(now.lap + 1, now.after)


async def take_next(
    connection: AsyncConnection, goal: PollPosition, limit: int
) -> list[str] | None:
    """The next homes for this replica to ask, or None once the poll has reached `goal`."""
    short = tuple_(roll_call.c.lap, roll_call.c.after) < tuple(goal)
    now = (await connection.execute(select(roll_call).where(short).with_for_update())).first()
    if now is None:
        return None
    ids = await homes.ids_after(connection, now.after, limit)
    reached = PollPosition(now.lap, ids[-1]) if len(ids) == limit else PollPosition(now.lap + 1, "")
    await connection.execute(roll_call.update().values(reached._asdict()))
    return ids
