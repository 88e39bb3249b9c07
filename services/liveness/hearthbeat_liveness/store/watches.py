"""The watches on a home's devices and endpoints."""

from collections.abc import Sequence
from dataclasses import fields

from sqlalchemy import ColumnElement, select

from hearthbeat_chassis.database import insert
from hearthbeat_liveness.core.incidents import Change, Watch, observed
from hearthbeat_liveness.store.home import Chore, Home
from hearthbeat_liveness.tables import watches

_FIELDS = [field.name for field in fields(Watch)]


async def load(home: Home, where: ColumnElement[bool]) -> dict[str, Watch]:
    query = select(*(watches.c[name] for name in _FIELDS))
    found = await home.connection.execute(query.where(watches.c.property_id == home.id, where))
    return {row.subject_id: Watch(**{**row._asdict(), "flips": tuple(row.flips)}) for row in found}


async def save(home: Home, changed: Sequence[Watch]) -> None:
    if changed:
        new = insert(home.connection, watches)
        upsert = new.on_conflict_do_update(
            index_elements=list(watches.primary_key),
            set_={name: new.excluded[name] for name in _FIELDS},
        )
        await home.connection.execute(upsert, [vars(w) | {"property_id": home.id} for w in changed])


async def observe(home: Home, changes: Sequence[Change]) -> None:
    if changes:
        known = await load(home, watches.c.subject_id.in_([c.subject_id for c in changes]))
        after = [
            observed(known.get(c.subject_id, Watch(c.subject_id)), c, home.now) for c in changes
        ]
        await save(home, after)
        if any(watch.due_at for watch in after):
            home.chores.add(Chore.TELL)


async def drop(home: Home, subject_ids: Sequence[str]) -> None:
    if subject_ids:
        own = (watches.c.property_id == home.id, watches.c.subject_id.in_(subject_ids))
        await home.connection.execute(watches.delete().where(*own))
