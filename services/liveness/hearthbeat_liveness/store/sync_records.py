"""Loads and saves the records of which variables and people the hub has."""

from collections.abc import Iterable, Mapping

from pydantic import TypeAdapter
from sqlalchemy import select

from hearthbeat_chassis.database import insert
from hearthbeat_liveness.core.own_things_sync import SyncRecord
from hearthbeat_liveness.store.home import Home
from hearthbeat_liveness.tables import own_things as table

_RECORD = TypeAdapter(SyncRecord)


async def of_home(home: Home) -> dict[str, SyncRecord]:
    """The home's records, by address."""
    rows = await home.connection.execute(select(table).where(table.c.home_id == home.id))
    return {row.address: _RECORD.validate_python(row._asdict()) for row in rows}


async def get(home: Home, address: str) -> SyncRecord:
    own = select(table).where(table.c.home_id == home.id, table.c.address == address)
    return _RECORD.validate_python((await home.connection.execute(own)).one()._asdict())


async def save(home: Home, records: Iterable[SyncRecord]) -> None:
    rows = [_RECORD.dump_python(record, mode="json") | {"home_id": home.id} for record in records]
    if rows:
        new = insert(home.connection, table)
        others = {column.key: new.excluded[column.key] for column in table.c[2:]}
        upsert = new.on_conflict_do_update(index_elements=list(table.primary_key), set_=others)
        await home.connection.execute(upsert, rows)


async def replace_all(
    home: Home, before: Mapping[str, SyncRecord], after: Mapping[str, SyncRecord]
) -> None:
    await save(home, (record for address, record in after.items() if record != before.get(address)))
    if gone := before.keys() - after.keys():
        own = (table.c.home_id == home.id, table.c.address.in_(gone))
        await home.connection.execute(table.delete().where(*own))
