"""One thing takes another's place: its name, its room, its history and its readings.

Each keeps its own id and evidence. The routines service finds the replacement in `GetHome`, in the
same revision as its effects, and moves the routines.
"""

from dataclasses import replace
from typing import Any

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat.liveness.v1 import liveness_pb2 as pb
from hearthbeat_chassis.errors import INVALID, NOT_FOUND
from hearthbeat_liveness import own_things, render, tables
from hearthbeat_liveness.core import evidence, inventory, status
from hearthbeat_liveness.core.text import one_line
from hearthbeat_liveness.core.thing import Thing
from hearthbeat_liveness.errors import ALREADY_REPLACED
from hearthbeat_liveness.readings import packer
from hearthbeat_liveness.store import rooms, things
from hearthbeat_liveness.store.home import Home
from hearthbeat_liveness.tables import replacements, status_changes
from hearthbeat_model.document import MAX_NAME_LENGTH
from hearthbeat_records import scope

REPLACED = " (replaced)"
MOST_LISTED = 2000

_NEWEST_FIRST = replacements.c.revision.desc()


async def replace_thing(home: Home, new: Thing, request: pb.ReplaceEndpointRequest) -> None:
    if request.id == new.id:
        raise INVALID("withId", why="must be another thing than the one that it replaces")
    old = await _find_old(home, request)
    latest = select(replacements).where(
        replacements.c.home_id == home.id, replacements.c.old_id == request.id
    )
    earlier = (await home.connection.execute(latest.order_by(_NEWEST_FIRST).limit(1))).first()
    if earlier and _is_as_replaced(old, earlier):
        if earlier.new_id != new.id:
            raise ALREADY_REPLACED(id=earlier.new_id)
        return
    if old is None and not request.name_in_routines:
        raise NOT_FOUND(what="thing")

    name = (old and old.name.removesuffix(REPLACED)) or one_line(request.name_in_routines)
    own_rooms = {room.id for room in await rooms.of_home(home.connection, home.id)}
    new = replace(
        evidence.switched(new, True, home.now),
        name=name or new.name,
        named_by_household=bool(name) or new.named_by_household,
        room_id=old.room_id if old and old.room_id in own_rooms else new.room_id,
        on_wall_switch=(old and old.on_wall_switch) or new.on_wall_switch,
    )
    await things.save(home, [new], [new.id])
    if old:
        await _move_history(home, old, new)
        await packer.hand_over(home, old, new)
        await things.save(home, [_retired(old, home)], [old.id])
    await own_things.thing_replaced(home, request.id, new)
    await home.connection.execute(
        replacements.insert().values(
            home_id=home.id,
            revision=home.row.revision + 1,
            old_id=request.id,
            new_id=new.id,
            by_owner=request.by_owner,
            at=home.now,
        )
    )
    home.rearranged = True


async def of_home(connection: AsyncConnection, home_id: str) -> list[pb.Replacement]:
    """The home's latest replacements, oldest first."""
    own = select(replacements).where(replacements.c.home_id == home_id)
    rows = (await connection.execute(own.order_by(_NEWEST_FIRST).limit(MOST_LISTED))).all()
    return [
        pb.Replacement(revision=r.revision, old_id=r.old_id, new_id=r.new_id, by_owner=r.by_owner)
        for r in reversed(rows)
    ]


async def _find_old(home: Home, request: pb.ReplaceEndpointRequest) -> Thing | None:
    """Find the thing to be replaced. A thing that has left is found until it is pruned."""
    named = things.SELECT.where(tables.things.c.id == request.id)
    old = next(map(things.from_row, await home.connection.execute(named)), None)
    if old and old.home_id != home.id:
        scope.require(request.scope, old.home_id, "thing")
        raise INVALID("withId", why="must be a thing in the same home")
    return old


def _is_as_replaced(old: Thing | None, earlier: Any) -> bool:
    """Whether the old thing is still retired, and has not been put to use again."""
    if old is None or old.left_at == earlier.at:
        return True
    return not old.enabled and old.name.endswith(REPLACED)


def _retired(old: Thing, home: Home) -> Thing:
    """Disable the old thing if its route still lists it, since deleting it would not last."""
    if old.left_at:
        return inventory.forgotten(old, home.now)
    return replace(
        evidence.switched(old, False, home.now),
        name=old.name.removesuffix(REPLACED)[: MAX_NAME_LENGTH - len(REPLACED)] + REPLACED,
        named_by_household=True,
        room_id=None,
        recorded_status=None,
    )


async def _move_history(home: Home, old: Thing, new: Thing) -> None:
    """Give the new thing the old thing's status history up to now, in place of its own."""
    connection, changes = home.connection, status_changes.c
    past = (changes.subject_id == old.id, changes.at < home.now)
    was_deleted = not old.name
    if was_deleted or await connection.scalar(select(changes.at).where(*past).limit(1)) is None:
        return
    await things.erase_history(home, [new.id])
    await connection.execute(status_changes.update().where(*past).values(subject_id=new.id))
    reason = status.judge(new, home.now)
    explanation = status.explain(new, reason, home.zone, home.now)
    await connection.execute(
        status_changes.insert().values(
            subject_id=new.id,
            at=home.now,
            status=render.status(reason.status),
            reason=reason.value,
            explanation=f"The thing was replaced. {explanation}",
        )
    )
