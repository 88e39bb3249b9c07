"""Finding the device that a caller names, and locking it for a change."""

import time
from typing import Any, NamedTuple

from sqlalchemy import Row, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat.common.v1.common_pb2 import Scope
from hearthbeat_chassis.errors import NOT_FOUND
from hearthbeat_ingest.store import judged_devices, registry
from hearthbeat_ingest.tables import NO_HOME, devices
from hearthbeat_model.document import is_id
from hearthbeat_records import scope


class LockedDevice(NamedTuple):
    """A device and its home, if it has one, with the transaction that has locked both."""

    connection: AsyncConnection
    home: Row[Any] | None
    judged: judged_devices.JudgedDevice


async def find(
    connection: AsyncConnection, device_id: str, allowed: Scope | None = None
) -> judged_devices.JudgedDevice:
    if is_id(device_id) and (found := await judged_devices.one(connection, device_id, time.time())):
        if allowed is not None:
            scope.require(allowed, found.row.home_id, "device")
        return found
    raise NOT_FOUND(what="device")


async def hold(connection: AsyncConnection, device_id: str, allowed: Scope) -> LockedDevice:
    home_id, home = (await find(connection, device_id, allowed)).row.home_id, None
    if home_id != NO_HOME:
        home = await registry.lock_living_home(connection, home_id)
    locking = select(devices.c.home_id).where(devices.c.id == device_id).with_for_update()
    if await connection.scalar(locking) != home_id:  # It was claimed or released meanwhile.
        raise NOT_FOUND(what="device")
    return LockedDevice(connection, home, await find(connection, device_id))
