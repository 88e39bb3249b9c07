"""Registering a device, once however often the request is repeated."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sqlalchemy import Row, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_ingest import errors
from hearthbeat_ingest.core import access
from hearthbeat_ingest.core.kinds import DeviceKind
from hearthbeat_ingest.store import judged_devices, registry
from hearthbeat_ingest.store.device_writes import update_each
from hearthbeat_ingest.tables import devices

# An idempotency key can fetch the password again, so it lasts no longer than a retry can need.
KEY_LIFE = timedelta(days=1).total_seconds()


@dataclass(frozen=True)
class NewDevice:
    home_id: str
    name: str
    kind: DeviceKind
    grace_seconds: int | None
    relay_id: str | None
    by_owner: bool
    idempotency_key: str


async def create(
    connection: AsyncConnection, wanted: NewDevice, secret: str, now: float
) -> tuple[str, str]:
    """Give the device's id and its password."""
    home = await registry.lock_living_home(connection, wanted.home_id)
    key = access.hashed(f"{home.id} {wanted.idempotency_key}") if wanted.idempotency_key else None
    made_before = select(devices).where(devices.c.creation_key == key)
    if key and (row := (await connection.execute(made_before)).first()):
        return row.id, await _repeat(connection, row, wanted, secret, now)

    password = access.new_password()
    device_id = await registry.add(
        connection, home.id, wanted.name, wanted.kind, wanted.grace_seconds, password, now
    )
    if key:
        password = access.repeatable_password(secret, device_id + wanted.idempotency_key)
        change = {"creation_key": key, "password_hash": access.hashed(password)}
        await update_each(connection, {device_id: dict(change)})
    if wanted.kind is DeviceKind.HUB:
        await registry.offer_hub(connection, home, device_id, by_owner=wanted.by_owner)
    if wanted.relay_id and (hub := await judged_devices.one(connection, device_id, now)):
        await registry.set_relay(connection, hub.row, wanted.relay_id, now)
    return device_id, password


async def _repeat(
    connection: AsyncConnection, row: Row[Any], wanted: NewDevice, secret: str, now: float
) -> str:
    asked = (wanted.name, wanted.kind, wanted.grace_seconds, wanted.relay_id)
    is_old = now - row.created_at > KEY_LIFE
    if is_old or asked != (row.name, row.kind, row.grace_seconds, row.relay_id):
        raise errors.KEY_REUSED("Idempotency-Key")
    password = access.repeatable_password(secret, row.id + wanted.idempotency_key)
    if access.hashed(password) != row.password_hash:
        # A restart may bring a new secret. A password that was used or replaced must stand.
        if row.session_start or row.access_revision > 1:
            raise errors.KEY_REUSED("Idempotency-Key")
        await update_each(connection, {row.id: {"password_hash": access.hashed(password)}})
    return password
