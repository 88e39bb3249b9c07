"""Keeps the hub's copies of the home's variables and people up to date.

A `hold` message carries what the hub lacks, and is repeated until the hub's `held` answer matches.
A hub sends its health on each connection and is then sent `hold` again, since it may have lost its
disk or be another hub.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime, timedelta

from hearthbeat_liveness import tables
from hearthbeat_liveness.core import own_things_sync as rules
from hearthbeat_liveness.core.own_things_sync import SyncRecord
from hearthbeat_liveness.core.thing import Thing
from hearthbeat_liveness.store import sync_records, things
from hearthbeat_liveness.store.drafts import RouteDraft
from hearthbeat_liveness.store.home import Chore, Home, Store
from hearthbeat_liveness.sweeps import sweep
from hearthbeat_model.features import Feature
from hearthbeat_model.own_things import VALUE, is_own
from hearthbeat_model.thing_messages import Held, Hold, OwnThing, Whereabouts

# With the most choices, this many variables still fit the broker's limit on a payload.
THINGS_PER_MESSAGE = 20


def hub_is_too_old(home: Home) -> bool:
    """Whether the hub cannot hold variables.

    A hub with no inventory yet is assumed to be able to.
    """
    listed = (home.row.hub_features or {}).get(home.row.hub_id)
    return listed is not None and Feature.VARIABLES not in listed


async def pass_on(home: Home, record: SyncRecord) -> None:
    """Record that a variable or a person has changed, and send the change to the hub."""
    await sync_records.save(home, [rules.changed(record, home.now)])
    await offer(home)


async def offer(home: Home) -> None:
    """Send the hub whatever it lacks, and restart the retries."""
    await home.update(hold_since=home.now)
    await _send(home)
    home.chores.add(Chore.HOLD)


async def check(home: Home) -> None:
    """Check that the hub still has its copies, unless the home never had a variable or a person."""
    if home.row.hold_since:
        await offer(home)


async def repeat_due(store: Store) -> timedelta | None:
    async def repeat(home: Home) -> None:
        if home.row.hold_at and home.row.hold_at <= home.now:  # Or another replica came first.
            await _send(home)

    return await sweep(store, tables.homes.c.hold_at, repeat)


async def take(draft: RouteDraft, message: Held, at: datetime) -> None:
    """Apply the hub's `held` message, which lists the stamps that it has."""
    home = draft.home
    before = await sync_records.of_home(home)
    held = {address: stamp for address, stamp in message.stamps.items() if is_own(address)}
    after = {
        address: rules.acknowledged(record, held.get(address), home.now)
        for address, record in ({a: SyncRecord(a, stamp=None) for a in held} | before).items()
        if record.stamp is not None or address in held
    }
    await sync_records.replace_all(home, before, after)
    unsettled = [record for record in after.values() if not record.is_settled]
    async with draft.in_database():
        if any(_needs_new_offer(before.get(record.address), record) for record in unsettled):
            await offer(home)
            return
        await _show(home, after)
    # An answer to an earlier question may be from before the hub lost its disk.
    if not unsettled and home.row.hold_at and at >= home.row.hold_since:
        await home.update(hold_at=None)


def _needs_new_offer(before: SyncRecord | None, unsettled: SyncRecord) -> bool:
    """Whether the `hold` that is already on its way to the hub lacks this change."""
    return before is None or before.is_settled or before.stamp != unsettled.stamp


async def _send(home: Home) -> None:
    hub_id, before = home.row.hub_id, await sync_records.of_home(home)
    if hub_id is None or hub_is_too_old(home):
        await _show(home, before)
        await home.update(hold_at=None)
        return
    after = {a: rules.meant_for(record, hub_id, home.now) for a, record in before.items()}
    await sync_records.replace_all(home, before, after)
    things = await _show(home, after)
    lacking = [
        (things[a], record) for a, record in after.items() if record.stamp and not record.is_settled
    ]
    followed = await _followed(home, [thing for thing, _ in lacking])
    wanted = [_for_hub(thing, record, followed) for thing, record in lacking]
    home.for_hub += _messages(wanted, [a for a, record in after.items() if record.stamp is None])
    await home.update(hold_at=rules.next_try(home.row.hold_since, home.now))


async def _show(home: Home, known: Mapping[str, SyncRecord]) -> dict[str, Thing]:
    """Have each thing's status say whether the hub has it. Returns the things, by address."""
    by_address = {
        it.address: it for it in await things.of_home(home.connection, home.id, things.OWN)
    }
    too_old, changed = hub_is_too_old(home), []
    for address, thing in by_address.items():
        if own := thing.traits.own:
            keeping = rules.keeping(known[address], home.row.hub_id, hub_is_too_old=too_old)
            if keeping is not own.keeping:
                changed.append(thing.with_own(replace(own, keeping=keeping)))
    await things.save(home, changed, [thing.id for thing in changed])
    return by_address


async def _followed(home: Home, people: list[Thing]) -> dict[str | None, str]:
    """The addresses of the things that `people` follow, by id.

    Things that have left are included, since they may return.
    """
    if not (
        ids := [it.traits.own.follows for it in people if it.traits.own and it.traits.own.follows]
    ):
        return {}
    found = await things.of_home(home.connection, home.id, tables.things.c.id.in_(ids))
    return {thing.id: thing.address for thing in found}


def _for_hub(thing: Thing, record: SyncRecord, followed: Mapping[str | None, str]) -> OwnThing:
    assert thing.traits.own is not None
    assert record.stamp is not None
    trail = record.trail
    return OwnThing(
        address=thing.address,
        stamp=record.stamp,
        tenure=record.tenure,
        limit=thing.traits.limits.get(VALUE),
        value=thing.state.get(VALUE),
        follows=followed.get(thing.traits.own.follows),
        whereabouts=Whereabouts(
            place=trail.place, place_since=trail.place_since, home_since=trail.home_since
        )
        if trail
        else None,
    )


def _messages(things: list[OwnThing], drop: list[str]) -> Iterator[Hold]:
    """The `hold` messages. There is always at least one, since its answer says what the hub has."""
    yield Hold(things=tuple(things[:THINGS_PER_MESSAGE]), drop=tuple(drop))
    for start in range(THINGS_PER_MESSAGE, len(things), THINGS_PER_MESSAGE):
        yield Hold(things=tuple(things[start : start + THINGS_PER_MESSAGE]))
