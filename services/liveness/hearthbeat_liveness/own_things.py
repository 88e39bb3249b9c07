"""Making, changing and deleting variables and people."""

from dataclasses import replace

from pydantic_core import to_json

from hearthbeat.liveness.v1 import liveness_pb2 as pb
from hearthbeat_chassis.errors import INVALID, NOT_FOUND, Problem, parse
from hearthbeat_liveness import own_things_sync, tables
from hearthbeat_liveness.core.own_things_sync import SyncRecord
from hearthbeat_liveness.core.thing import HUB, OwnTraits, Thing, Traits
from hearthbeat_liveness.errors import HUB_TOO_OLD, TOO_MANY_OF_A_KIND, TOO_MANY_THINGS
from hearthbeat_liveness.readings import packer
from hearthbeat_liveness.store import sync_records, things
from hearthbeat_liveness.store.home import Home
from hearthbeat_model import own_things as own
from hearthbeat_model.connectors import MAX_THINGS
from hearthbeat_model.own_things import VALUE
from hearthbeat_model.state import Capability
from hearthbeat_model.variables import Variable, VariablePatch
from hearthbeat_model.wanted_state import as_held, misfit

_COLUMN = tables.things.c
_PEOPLE = (things.OWN, _COLUMN.address.startswith(own.PERSON_PREFIX))


async def add_variable(home: Home, id: str, name: str, variable: Variable) -> None:
    await _require_room(home, own.VARIABLE_PREFIX, own.MOST_VARIABLES, "variables")
    thing = _minted(home, own.VARIABLE_PREFIX, id, name, _traits_of(variable, OwnTraits()))
    thing = replace(thing, state={VALUE: variable.initial}, state_updated_at=home.now)
    await things.add(home, [thing])
    await own_things_sync.pass_on(home, SyncRecord(thing.address, stamp=0))


async def change_variable(home: Home, thing: Thing, patch: VariablePatch) -> None:
    if thing.traits.own is None or (before := thing.traits.own.variable) is None:
        raise NOT_FOUND(what="variable")
    asked, value = patch.model_dump(exclude_unset=True), thing.state[VALUE]
    try:
        after = parse(Variable, to_json(vars(before) | asked | {"initial": value}).decode())
    except Problem as problem:
        if problem.field != "initial":
            raise
        why = f"Its present value, {value}, would no longer be allowed. Set another one first."
        raise INVALID(why=why) from None
    if misfit(VALUE, before.initial, after.limit) is None:
        after = after.model_copy(update={"initial": as_held(before.initial, after.limit)})
    if after != before:
        await _save(home, replace(thing, traits=_traits_of(after, thing.traits.own)))
        await own_things_sync.pass_on(home, await sync_records.get(home, thing.address))


async def add_person(home: Home, id: str, name: str, changes: pb.PersonChanges) -> None:
    await _require_room(home, own.PERSON_PREFIX, own.MOST_PEOPLE, "people")
    blank = _minted(
        home, own.PERSON_PREFIX, id, name, Traits((Capability.PERSON,), own=OwnTraits())
    )
    person, record = await _with_changes(home, blank, SyncRecord(blank.address, stamp=0), changes)
    await things.add(home, [person])
    await own_things_sync.pass_on(home, record)


async def change_person(home: Home, person: Thing, changes: pb.PersonChanges) -> None:
    if not own.is_person(person.address) or person.traits.own is None:
        raise NOT_FOUND(what="person")
    record = await sync_records.get(home, person.address)
    person, record = await _with_changes(home, person, record, changes)
    await _save(home, person)
    await own_things_sync.pass_on(home, record)


async def remove(home: Home, thing: Thing) -> None:
    await sync_records.save(home, [SyncRecord(thing.address, stamp=None)])
    await own_things_sync.offer(home)


async def member_removed(home: Home, user_id: str, *, erased: bool = False) -> None:
    """Unlink a removed member from their person, who stays for the household's routines.

    An `erased` member's whereabouts are deleted too.
    """
    for person in await things.of_home(home.connection, home.id, *_PEOPLE):
        if person.traits.own and person.traits.own.user_id == user_id:
            unplaced = await _forget_whereabouts(home, person) if erased else person
            await change_person(home, unplaced, pb.PersonChanges(user_id="", phone_hash=""))


async def _forget_whereabouts(home: Home, person: Thing) -> Thing:
    await packer.erase(home, [person.id])
    await sync_records.save(
        home, [replace(await sync_records.get(home, person.address), trail=None)]
    )
    return replace(person, state={}, field_times={}, state_updated_at=None)


async def thing_replaced(home: Home, old_id: str, new: Thing) -> None:
    people = await things.of_home(home.connection, home.id, *_PEOPLE)
    followers = {person.traits.own.follows: person for person in people if person.traits.own}
    if old_id in followers and new.id not in followers and _can_be_followed(new):
        await change_person(home, followers[old_id], pb.PersonChanges(follows=new.id))


async def _require_room(home: Home, prefix: str, most: int, what: str) -> None:
    if own_things_sync.hub_is_too_old(home):
        raise HUB_TOO_OLD(what=what)
    if await things.count(home, things.OWN, _COLUMN.address.startswith(prefix)) >= most:
        raise TOO_MANY_OF_A_KIND(limit=most, what=what)
    if await things.count(home) >= MAX_THINGS:
        raise TOO_MANY_THINGS(limit=MAX_THINGS, over=1)


def _minted(home: Home, prefix: str, id: str, name: str, traits: Traits) -> Thing:
    return Thing(id, home.id, HUB, prefix + id, name, traits, named_by_household=True)


def _traits_of(variable: Variable, before: OwnTraits) -> Traits:
    own = replace(before, variable=variable)
    return Traits((Capability.VARIABLE,), (VALUE,), {VALUE: variable.limit}, own=own)


def _can_be_followed(thing: Thing) -> bool:
    traits = thing.traits
    return thing.route == HUB and traits.own is None and Capability.PERSON in traits.capabilities


async def _with_changes(
    home: Home, person: Thing, record: SyncRecord, changes: pb.PersonChanges
) -> tuple[Thing, SyncRecord]:
    """Apply changes to a person.

    A person has a phone or a followed thing, never both. No two people share a member or a followed
    thing.
    """
    before = after = person.traits.own or OwnTraits()
    if changes.follows and changes.phone_hash:
        raise INVALID("follows", why="cannot be given for a person whose phone reports")
    if changes.HasField("user_id"):
        after = replace(after, user_id=changes.user_id or None)
    if changes.HasField("follows") or changes.phone_hash:
        after = replace(after, follows=changes.follows or None)
    if changes.HasField("phone_hash") or changes.follows:
        after = replace(after, has_phone=bool(changes.phone_hash))
        trail = record.trail and replace(record.trail, has_home_region=False)
        record = replace(record, phone_hash=changes.phone_hash or None, trail=trail)
    if after.follows and after.follows != before.follows:
        followed = await things.get(home.connection, after.follows)
        if followed is None or followed.home_id != home.id or not _can_be_followed(followed):
            why = "must be the id of a Home Assistant person or tracker that this home's hub has"
            raise INVALID("follows", why=why)
        person = replace(person, state={}, field_times={}, state_updated_at=None)
        record = replace(record, trail=None)
    for other in await things.of_home(home.connection, home.id, *_PEOPLE):
        if other.id != person.id and (theirs := other.traits.own):
            if after.user_id and after.user_id == theirs.user_id:
                raise INVALID("userId", why=f"is a member who is already the person {other.name}")
            if after.follows and after.follows == theirs.follows:
                raise INVALID("follows", why=f"is a thing that {other.name} already follows")
    return person.with_own(after), record


async def _save(home: Home, thing: Thing) -> None:
    await things.save(home, [thing], [thing.id])
    home.rearranged = True
