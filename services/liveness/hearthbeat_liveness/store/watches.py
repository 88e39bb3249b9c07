"""The watches on a home's devices and things."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from sqlalchemy import ClauseElement, ColumnElement, select

from hearthbeat_chassis.prepared import Insert, Prepared
from hearthbeat_liveness.core.incidents import Watch, WatchChange, observed
from hearthbeat_liveness.store import keys
from hearthbeat_liveness.store.home import Chore, Home
from hearthbeat_liveness.tables import watches

_COLUMNS = [watches.c[field.name] for field in fields(Watch)]
_AT_KEYS = Prepared(
    select(watches.c.home_id, *_COLUMNS).where(keys.AtKeys(watches.c.home_id, watches.c.subject_id))
)


def _upsert(insert: Insert) -> ClauseElement:
    new = insert(watches)
    return new.on_conflict_do_update(
        index_elements=list(watches.primary_key),
        set_={column.key: new.excluded[column.key] for column in _COLUMNS},
    )


_SAVE = Prepared(_upsert)


def _watch(row: Any) -> Watch:
    values = {column.key: getattr(row, column.key) for column in _COLUMNS}
    return Watch(**{**values, "flips": tuple(row.flips)})


async def load(home: Home, where: ColumnElement[bool]) -> dict[str, Watch]:
    own = select(*_COLUMNS).where(watches.c.home_id == home.id, where)
    return {row.subject_id: _watch(row) for row in await home.connection.execute(own)}


async def save(home: Home, changed: Sequence[Watch]) -> None:
    await _SAVE.run_many(home.connection, [vars(w) | {"home_id": home.id} for w in changed])


async def observe(home: Home, changes: Sequence[WatchChange]) -> None:
    await observe_all([(home, change) for change in changes])


async def observe_all(changes: Sequence[tuple[Home, WatchChange]]) -> list[WatchChange]:
    """Apply changes to their watches, which may be in several homes of one transaction.

    Returns the changes that are a watch's first, or that turn it between up and down.
    """
    if not changes:
        return []
    connection = changes[0][0].connection
    known = {(home.id, c.subject_id): Watch(c.subject_id) for home, c in changes}
    for row in await _AT_KEYS.rows(connection, keys=keys.listed(known)):
        known[row.home_id, row.subject_id] = _watch(row)
    new = []
    for home, change in changes:
        key = home.id, change.subject_id
        before = known[key]
        known[key] = observed(before, change, home.now)
        if before.changed_at is None or known[key].down != before.down:
            new.append(change)
        if known[key].due_at:
            home.chores.add(Chore.TELL)
    rows = [vars(watch) | {"home_id": id} for (id, _), watch in known.items()]
    await _SAVE.run_many(connection, rows)
    return new


async def drop(home: Home, subject_ids: Sequence[str]) -> None:
    if subject_ids:
        own = (watches.c.home_id == home.id, watches.c.subject_id.in_(subject_ids))
        await home.connection.execute(watches.delete().where(*own))
