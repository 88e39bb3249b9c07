"""Stores the sightings from a person's phone. A phone is identified by the hash of its secret."""

from dataclasses import replace
from datetime import datetime

from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat.liveness.v1 import liveness_pb2 as pb
from hearthbeat_chassis.errors import NOT_FOUND
from hearthbeat_chassis.times import from_timestamp
from hearthbeat_liveness import own_things_sync, tables
from hearthbeat_liveness.core import whereabouts
from hearthbeat_liveness.core.report_readings import NotedReadings
from hearthbeat_liveness.core.spans import moment_of
from hearthbeat_liveness.core.text import one_line
from hearthbeat_liveness.core.thing import Thing
from hearthbeat_liveness.core.whereabouts import Sighting
from hearthbeat_liveness.store import sync_records, things
from hearthbeat_liveness.store.home import Store
from hearthbeat_model.own_things import AT_HOME, HOME, LONGEST_PLACE, PLACE
from hearthbeat_model.state import State

_RECORD, _THING = tables.own_things.c, tables.things.c
_PEOPLE = things.SELECT.where(
    things.OWN, _RECORD.home_id == _THING.home_id, _RECORD.address == _THING.address
)


async def find(store: Store, phone_hash: str) -> pb.FindPhoneResponse:
    async with store.read() as connection:
        person = await _person(connection, phone_hash)
    user_id = person.traits.own.user_id if person.traits.own else None
    return pb.FindPhoneResponse(property_id=person.home_id, person_id=person.id, user_id=user_id)


async def report(store: Store, phone_hash: str, sent: pb.Sighting) -> None:
    """Store a sighting. The state shows at once, but only a change of place is sent to the hub."""
    async with store.home((await find(store, phone_hash)).property_id) as home:
        person = await _person(home.connection, phone_hash)
        record = await sync_records.get(home, person.address)
        trail = whereabouts.after(record.trail, _sighting(sent, home.now), home.now)
        if trail is None or trail == record.trail:
            return
        state: State = {HOME: trail.place == AT_HOME, PLACE: trail.place}
        person = replace(person, state=state, state_updated_at=trail.seen_at, restored=False)
        await things.save(home, [person], [person.id], things.EVIDENCE)
        if record.trail and record.trail.place == trail.place:
            await sync_records.save(home, [replace(record, trail=trail)])
        else:
            home.noted.append(NotedReadings(person.id, moment_of(trail.place_since), state))
            await own_things_sync.pass_on(home, replace(record, trail=trail))


async def _person(connection: AsyncConnection, phone_hash: str) -> Thing:
    found = await connection.execute(_PEOPLE.where(_RECORD.phone_hash == phone_hash))
    if person := next(map(things.from_row, found), None):
        return person
    raise NOT_FOUND(what="phone address")


def _sighting(sent: pb.Sighting, now: datetime) -> Sighting:
    def name(given: str) -> str | None:
        return one_line(given, LONGEST_PLACE) or None

    return Sighting(
        at=from_timestamp(sent.at) if sent.HasField("at") else now,
        place=name(sent.place),
        distance=sent.distance if sent.HasField("distance") else None,
        accuracy=sent.accuracy,
        regions=tuple(filter(None, map(name, sent.regions))),
        entered=name(sent.entered),
        left=name(sent.left),
    )
