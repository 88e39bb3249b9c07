"""A household's edits to a thing: changing its name, room or settings, and deleting it."""

from dataclasses import replace

from hearthbeat.liveness.v1 import liveness_pb2 as pb
from hearthbeat_chassis.errors import INVALID
from hearthbeat_liveness import own_things
from hearthbeat_liveness.core import evidence, inventory
from hearthbeat_liveness.core.thing import Thing
from hearthbeat_liveness.readings import packer
from hearthbeat_liveness.request_checks import still_there, valid_name
from hearthbeat_liveness.store import rooms, things
from hearthbeat_liveness.store.home import Home


async def update(home: Home, thing_id: str, request: pb.UpdateEndpointRequest) -> Thing:
    before = after = await still_there(home, thing_id)
    if request.HasField("name"):
        name = valid_name(request.name)
        after = replace(after, name=name, named_by_household=True)
    if request.HasField("room_id"):
        own = {room.id for room in await rooms.of_home(home.connection, home.id)}
        if request.room_id and request.room_id not in own:
            raise INVALID("roomId", why="must be the id of a room in this home, or null")
        after = replace(after, room_id=request.room_id or None)
    if request.HasField("on_wall_switch"):
        after = replace(after, on_wall_switch=request.on_wall_switch)
    if request.HasField("enabled"):
        after = evidence.switched(after, request.enabled, home.now)
    if after != before:
        await things.save(home, [after], [after.id])
        home.rearranged = True
    return after


async def delete(home: Home, thing: Thing) -> None:
    """Erase the thing's history and readings. Its id is kept, in case its route lists it again."""
    await things.erase_history(home, [thing.id])
    await packer.erase(home, [thing.id])
    await things.save(home, [inventory.forgotten(thing, home.now)])
    if thing.traits.own:
        await own_things.remove(home, thing)
    home.rearranged = True
