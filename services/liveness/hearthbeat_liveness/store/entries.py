"""The entries of a home's variables and people, which say how far the hub has them."""

from collections.abc import Iterable, Mapping

from pydantic import TypeAdapter
from sqlalchemy import select

from hearthbeat_chassis.database import insert
from hearthbeat_liveness.core.holding import Entry
from hearthbeat_liveness.store.home import Home
from hearthbeat_liveness.tables import own_things as table

_ENTRY = TypeAdapter(Entry)


async def of_home(home: Home) -> dict[str, Entry]:
    """By address."""
    rows = await home.connection.execute(select(table).where(table.c.home_id == home.id))
    return {row.address: _ENTRY.validate_python(row._asdict()) for row in rows}


async def get(home: Home, address: str) -> Entry:
    own = select(table).where(table.c.home_id == home.id, table.c.address == address)
    return _ENTRY.validate_python((await home.connection.execute(own)).one()._asdict())


async def save(home: Home, entries: Iterable[Entry]) -> None:
    rows = [_ENTRY.dump_python(entry, mode="json") | {"home_id": home.id} for entry in entries]
    if rows:
        new = insert(home.connection, table)
        others = {column.key: new.excluded[column.key] for column in table.c[2:]}
        upsert = new.on_conflict_do_update(index_elements=list(table.primary_key), set_=others)
        await home.connection.execute(upsert, rows)


async def replace_all(home: Home, before: Mapping[str, Entry], after: Mapping[str, Entry]) -> None:
    await save(home, (entry for address, entry in after.items() if entry != before.get(address)))
    if gone := before.keys() - after.keys():
        own = (table.c.home_id == home.id, table.c.address.in_(gone))
        await home.connection.execute(table.delete().where(*own))
