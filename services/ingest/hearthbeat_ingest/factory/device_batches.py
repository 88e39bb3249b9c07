"""Making a batch of devices: all of them or none, once however often the request is repeated.

Passwords and claim codes are derived from the request's key, and only hashes of all three are
stored. So a repeat of the request gets the same ones, and a copy of the database gives none.
"""

import asyncio
import hmac
import json
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic import TypeAdapter
from sqlalchemy import Row, select, tuple_
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat.common.v1.common_pb2 import Page
from hearthbeat.ingest.v1 import ingest_pb2 as pb
from hearthbeat_chassis import paging
from hearthbeat_chassis.database import Database, lock
from hearthbeat_chassis.errors import NOT_FOUND
from hearthbeat_chassis.ids import new_id
from hearthbeat_ingest import errors, render
from hearthbeat_ingest.core import access, claim_codes
from hearthbeat_ingest.core.evidence import NEVER
from hearthbeat_ingest.core.kinds import DeviceKind
from hearthbeat_ingest.core.status import Status
from hearthbeat_ingest.store import registry
from hearthbeat_ingest.store.device_writes import ColumnValues, in_chunks
from hearthbeat_ingest.store.registration import KEY_LIFE
from hearthbeat_ingest.tables import NO_HOME, batches, devices
from hearthbeat_model.document import is_id
from hearthbeat_model.serials import repeats

# As many serials as fit in a problem's detail.
MOST_NAMED = 4
# The key of the lock that keeps two batches from both finding a serial free.
_MAKING = "making a batch"
_BY_AGE = TypeAdapter(tuple[float, str])


@dataclass(frozen=True)
class NewBatch:
    model: str
    kind: DeviceKind
    serials: Sequence[str]
    idempotency_key: str

    @property
    def digest(self) -> str:
        return access.hashed(json.dumps([self.model, self.kind, self.serials]))


class DeviceSecrets(NamedTuple):
    serial: str
    id: str
    password: str
    claim_code: str


async def make(database: Database, wanted: NewBatch) -> tuple[pb.Batch, list[DeviceSecrets]]:
    if again := [index for _, index in repeats(wanted.serials)]:
        raise errors.SERIAL_REPEATED(f"serials[{again[0]}]", serials=_named(wanted.serials, again))
    key, now = wanted.idempotency_key or secrets.token_hex(), time.time()
    batch_id = new_id("batch")
    made, rows = await asyncio.to_thread(_prepare, wanted, key, batch_id, now)
    async with database.write() as connection:
        await lock(connection, _MAKING)
        made_before = select(batches).where(batches.c.creation_key == access.hashed(key))
        if batch := (await connection.execute(made_before)).first():
            return _shown(batch), await _repeat(connection, batch, wanted, now)
        await _require_free(connection, wanted.serials)
        adding = batches.insert().values(
            id=batch_id,
            model=wanted.model,
            kind=wanted.kind,
            size=len(rows),
            created_at=now,
            creation_key=access.hashed(key),
            request_digest=wanted.digest,
        )
        batch = (await connection.execute(adding.returning(batches))).one()
        for chunk in in_chunks(rows):
            await connection.execute(devices.insert(), chunk)
            await asyncio.sleep(0)  # SQLite's statements run on the loop, and reads are waiting.
    return _shown(batch), made


async def listed(database: Database, page: Page) -> pb.ListBatchesResponse:
    order = (batches.c.created_at, batches.c.id)
    query = select(batches).order_by(*(column.desc() for column in order))
    if last := paging.after(page, _BY_AGE):
        query = query.where(tuple_(*order) < last)
    async with database.read() as connection:
        found = (await connection.execute(query.limit(paging.size(page) + 1))).all()
    rows, token = paging.cut(page, found, lambda row: (row.created_at, row.id))
    return pb.ListBatchesResponse(items=map(_shown, rows), next_page_token=token)


async def delete(database: Database, batch_id: str) -> None:
    """Undo a batch that was a mistake, or whose answer was lost, and free its serials."""
    own = devices.c.batch_id == batch_id
    held = select(*devices.c["serial", "home_id", "released_at"]).where(own)
    async with database.write() as connection:
        removal = batches.delete().where(batches.c.id == batch_id)
        if not is_id(batch_id) or not (await connection.execute(removal)).rowcount:
            raise NOT_FOUND(what="batch")
        for row in await connection.execute(held.order_by(devices.c.id).with_for_update()):
            if row.home_id != NO_HOME or row.released_at:
                raise errors.BATCH_IN_USE(serial=row.serial)
        await registry.erase(connection, own, time.time())


def _prepare(
    wanted: NewBatch, key: str, batch_id: str, now: float
) -> tuple[list[DeviceSecrets], list[ColumnValues]]:
    made = [_derive(key, serial, new_id("dev")) for serial in wanted.serials]
    shared: ColumnValues = {
        "home_id": NO_HOME,
        "kind": wanted.kind,
        "model": wanted.model,
        "batch_id": batch_id,
        "created_at": now,
        "swept_status": Status.NOT_HEARD_FROM,
        "swept_since": NEVER,
    }
    return made, [
        {
            "id": each.id,
            "serial": each.serial,
            "folded_serial": registry.folded(each.serial),
            "password_hash": access.hashed(each.password),
            "claim_code_hash": claim_codes.hashed(each.claim_code),
            **registry.factory_naming(wanted.model, each.serial),
            **shared,
        }
        for each in made
    ]


def _derive(key: str, serial: str, device_id: str) -> DeviceSecrets:
    code = hmac.digest(key.encode(), f"claim code {device_id}".encode(), "sha256")
    password = access.repeatable_password(key, device_id)
    return DeviceSecrets(serial, device_id, password, claim_codes.from_bytes(code))


async def _repeat(
    connection: AsyncConnection, batch: Row[Any], wanted: NewBatch, now: float
) -> list[DeviceSecrets]:
    """Derive an earlier batch's secrets again, for a repeat of its request."""
    if batch.request_digest != wanted.digest or now - batch.created_at > KEY_LIFE:
        raise errors.BATCH_KEY_REUSED("Idempotency-Key")
    own = select(*devices.c["serial", "id", "password_hash"]).where(devices.c.batch_id == batch.id)
    working = {}
    for serial, device_id, password_hash in await connection.execute(own):
        made = _derive(wanted.idempotency_key, serial, device_id)
        if access.hashed(made.password) == password_hash:
            working[serial] = made
    if len(working) != batch.size:
        raise errors.BATCH_KEY_REUSED("Idempotency-Key")
    return [working[serial] for serial in wanted.serials]


async def _require_free(connection: AsyncConnection, serials: Sequence[str]) -> None:
    indexes = {registry.folded(serial): index for index, serial in enumerate(serials)}
    taken: list[int] = []
    for chunk in in_chunks(list(indexes)):
        known = select(devices.c.folded_serial).where(devices.c.folded_serial.in_(chunk))
        taken += (indexes[folded] for folded in await connection.scalars(known))
    if taken:
        raise errors.SERIAL_TAKEN(f"serials[{min(taken)}]", serials=_named(serials, sorted(taken)))


def _named(serials: Sequence[str], indexes: Sequence[int]) -> str:
    named, rest = indexes[:MOST_NAMED], len(indexes) - MOST_NAMED
    return ", ".join(serials[index] for index in named) + (f" and {rest:,} more" * (rest > 0))


def _shown(row: Row[Any]) -> pb.Batch:
    return pb.Batch(
        id=row.id,
        model=row.model,
        kind=render.KINDS[row.kind],
        size=row.size,
        created_at=render.timestamp(row.created_at),
    )
