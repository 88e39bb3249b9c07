"""Each home's key for masks, and the secrets that the masks in a request stand for."""

import asyncio
from secrets import token_bytes
from typing import Any

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis.database import Database
from hearthbeat_chassis.errors import INVALID
from hearthbeat_model import secrets
from hearthbeat_model.routine import OutwardStep, Routine, steps_of
from hearthbeat_routines import tables
from hearthbeat_routines.core.refusals import RefusalReason, Refused
from hearthbeat_routines.errors import to_problem
from hearthbeat_routines.store import homes, routines

_KEY_BYTES = 32


async def restored(
    database: Database, home_id: str, routine: Routine, *, by_owner: bool
) -> Routine:
    """The routine with each mask replaced by the saved secret that it stands for.

    A non-owner is refused before anything is compared, or they could test guesses at a secret.
    """
    outward = (path for path, step in steps_of(routine) if isinstance(step, OutwardStep))
    if (path := next(outward, None)) is None:
        return routine
    if not by_owner:
        detail = "Only an owner may save a routine with a call, publish or http step. Ask one to."
        raise to_problem(Refused(RefusalReason.FORBIDDEN, path, detail))
    key = await key_of(database, home_id)
    async with database.read() as connection:
        rows = await routines.of_home(connection, home_id)
    saved = (routines.definition(it).routine for it in rows if secrets.may_hold(it.definition))
    try:
        return await asyncio.to_thread(secrets.restored, routine, saved, key)
    except secrets.UnknownMask as error:
        raise INVALID(error.field, why=error.why) from None


async def preview(database: Database, home_id: str, routine: Routine) -> dict[str, Any]:
    """The routine with its secrets masked, as it would read back if an owner saved it."""
    whole = await restored(database, home_id, routine, by_owner=True)
    return await asyncio.to_thread(secrets.masked, whole, await key_of(database, home_id))


async def key_of(database: Database, home_id: str) -> bytes:
    """The home's key for masks, made on first use. It never changes, so exports stay valid."""
    async with database.read() as connection:
        key = await _stored_key(connection, home_id)
    if key is None:
        async with database.write() as connection:
            await homes.hold(connection, home_id)
            key = await _stored_key(connection, home_id) or token_bytes(_KEY_BYTES).hex()
            home = tables.homes.update().where(tables.homes.c.home_id == home_id)
            await connection.execute(home.values(mask_key=key))
    return bytes.fromhex(key)


async def _stored_key(connection: AsyncConnection, home_id: str) -> str | None:
    query = select(tables.homes.c.mask_key).where(tables.homes.c.home_id == home_id)
    key: str | None = await connection.scalar(query)
    return key
