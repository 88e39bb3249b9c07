"""Adding the services' events to the webhooks' queues, each once, in the stream's order."""

import hashlib
import logging
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from google.protobuf.message import DecodeError, Message
from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat.common.v1.common_pb2 import STATUS_NOT_HEARD_FROM
from hearthbeat_chassis.bus import MESSAGE_ID
from hearthbeat_chassis.database import Database, insert
from hearthbeat_chassis.prepared import Prepared, among
from hearthbeat_chassis.puller import Delivery as Stored
from hearthbeat_gateway import tables
from hearthbeat_gateway.tables import webhook_last_statuses as last_statuses
from hearthbeat_gateway.tables import webhook_position as position
from hearthbeat_gateway.webhooks import queues
from hearthbeat_gateway.webhooks.documents import EventKind
from hearthbeat_gateway.webhooks.events import (
    DEVICE_KINDS,
    PUBLIC_FORMS,
    StatusChange,
    WebhookEvent,
)
from hearthbeat_gateway.webhooks.queues import QueueStage
from hearthbeat_gateway.webhooks.retries import TRIED_FOR
from hearthbeat_streams.platform_bus import event_subject

# A webhook gets the events that follow its creation, and the broker's clock may be behind ours.
CLOCK_SLACK = timedelta(seconds=1)

log = logging.getLogger(__name__)

_BY_SUBJECT = {event_subject(source): source for source in PUBLIC_FORMS}
_POSITION = Prepared(select(position))
_WEBHOOKS = Prepared(select(*tables.webhooks.c["id", "kinds", "created_at"]))
_HOMES = Prepared(select(tables.homes.c.id).where(among(tables.homes.c.id, "ids")))
_LAST_STATUSES = Prepared(select(last_statuses).where(among(last_statuses.c.device_id, "ids")))
_ADD = Prepared(lambda insert: insert(tables.webhook_deliveries).on_conflict_do_nothing())

_Read = list[tuple[Stored, Message]]


async def take(database: Database, batch: Sequence[Stored], now: datetime) -> bool:
    """Queue a batch of events, and return whether the sender may have new work.

    It also may if another replica has queued the same batch first.
    """
    if not (read := list(_decoded(batch))):
        return False
    async with queues.changing(database) as connection:
        number = 0
        for last in await _POSITION.rows(connection):
            number = last.number
            # Skip what was already taken. Both tests are needed: a broker that lost its latest
            # messages uses their sequence numbers again, and a clock can be put back.
            read = [(s, m) for s, m in read if s.sequence > last.sequence or s.at > last.stored_at]
        if not read:
            return True
        named = {_home_of(message) for _, message in read}
        homes = {"", *(row.id for row in await _HOMES.rows(connection, ids=named))}
        real, remembered = await _real_changes(connection, read, homes)
        rows = list(_deliveries(real, await _WEBHOOKS.rows(connection), homes))
        for number_of_row, row in enumerate(rows, number + 1):
            row |= {"number": number_of_row, "expires_at": now + TRIED_FOR}
        await _ADD.run_many(connection, rows)
        await queues.advance(connection, ((row["webhook_id"], row["queue"]) for row in rows), now)
        # The position is saved only with other changes, so without webhooks most events cost no
        # write.
        if rows or remembered:
            await _save_position(connection, read[-1][0], number + len(rows))
    return bool(rows)


def _decoded(batch: Sequence[Stored]) -> Iterator[tuple[Stored, Message]]:
    for stored in batch:
        if source := _BY_SUBJECT.get(stored.subject):
            try:
                yield stored, source.FromString(stored.payload)
            except DecodeError:
                log.error("no webhook gets an unreadable event on %s", stored.subject)


def _home_of(message: Any) -> str:
    return str((message.device if isinstance(message, StatusChange) else message).property_id)


async def _real_changes(
    connection: AsyncConnection, read: _Read, homes: Collection[str]
) -> tuple[_Read, bool]:
    """Leave out each device that comes back from `not_heard_from` with the status that it had.

    Also says whether anything was stored.
    """
    doubted = {
        message.device.id
        for _, message in read
        if isinstance(message, StatusChange)
        and STATUS_NOT_HEARD_FROM in (message.previous, message.device.status)
    }
    rows = await _LAST_STATUSES.rows(connection, ids=doubted) if doubted else []
    before = {row.device_id: (row.home_id, row.status) for row in rows}
    last, real = dict(before), []
    for stored, message in read:
        if isinstance(message, StatusChange) and message.device.property_id in homes:
            device = message.device
            if device.status == STATUS_NOT_HEARD_FROM and message.previous in DEVICE_KINDS:
                last[device.id] = device.property_id, message.previous
            elif message.previous == STATUS_NOT_HEARD_FROM and device.id in last:
                if last[device.id] == (device.property_id, device.status):
                    continue
                last[device.id] = device.property_id, device.status
        real.append((stored, message))
    changed = [
        {"device_id": id, "home_id": home, "status": status}
        for id, (home, status) in last.items()
        if before.get(id) != (home, status)
    ]
    if changed:
        new = insert(connection, last_statuses)
        upsert = new.on_conflict_do_update(index_elements=["device_id"], set_=dict(new.excluded))
        await connection.execute(upsert, changed)
    return real, bool(changed)


def _deliveries(
    read: _Read, webhooks: Sequence[Any], homes: Collection[str]
) -> Iterator[dict[str, Any]]:
    wishes = [(w.id, w.kinds.split(), (w.created_at - CLOCK_SLACK).timestamp()) for w in webhooks]
    for stored, message in read if webhooks else ():
        for place, told in enumerate(PUBLIC_FORMS[type(message)](message)):
            if (event := _unless_erased(told, homes)) is None:
                continue
            delivery = {
                "id": _id_of(stored, place),
                "queue": event.queue,
                "at": event.at,
                "body": event.body,
                "stage": QueueStage.BEHIND.value,
                "attempts": 0,
            }
            for id, kinds, since in wishes:
                if event.kind in kinds and stored.at >= since:
                    yield delivery | {"webhook_id": id}


def _unless_erased(event: WebhookEvent, homes: Collection[str]) -> WebhookEvent | None:
    """Of a deleted home, only the release of its devices is told, and without naming the home."""
    if event.home_id in homes:
        return event
    return replace(event, home_id="") if event.kind is EventKind.DEVICE_RELEASED else None


def _id_of(stored: Stored, place: int) -> str:
    """A delivery's id, made from the outbox's header, so an event published twice has one id."""
    source = (stored.headers or {}).get(MESSAGE_ID) or f"{stored.sequence} {stored.at}"
    return "msg_" + hashlib.sha256(f"{source} {place}".encode()).hexdigest()[:32]


async def _save_position(connection: AsyncConnection, last: Stored, number: int) -> None:
    values = {"sequence": last.sequence, "stored_at": last.at, "number": number}
    new = insert(connection, position).values(id=1, **values)
    await connection.execute(new.on_conflict_do_update(index_elements=["id"], set_=values))
