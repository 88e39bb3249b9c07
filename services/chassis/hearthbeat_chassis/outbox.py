"""Events that commit with the change they announce, and then go to the bus at least once."""

import json
import uuid
from datetime import timedelta

from google.protobuf.message import Message
from opentelemetry import propagate
from sqlalchemy import BigInteger, Column, Integer, LargeBinary, MetaData, Table, Text, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis.bus import MESSAGE_ID, Bus, event_subject
from hearthbeat_chassis.database import ANNOUNCED, Database

# Only for rows left behind by a replica that died: a commit wakes its own relay.
SWEEP_INTERVAL = timedelta(seconds=5)
BATCH = 200
# The broker's limit on a payload, less room for headers.
MAX_EVENT_BYTES = 250 * 1024

OUTBOX = Table(
    "outbox",
    MetaData(),
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("subject", Text, nullable=False),
    Column("headers", Text, nullable=False),
    Column("payload", LargeBinary, nullable=False),
    sqlite_autoincrement=True,
)


async def announce(connection: AsyncConnection, *events: Message) -> None:
    if events:
        await connection.execute(OUTBOX.insert(), [_row(event) for event in events])
        connection.info[ANNOUNCED] = True


async def relay(database: Database, bus: Bus) -> None:
    """Publish what is waiting. Replicas may both publish a row; the stream drops the repeat."""
    while True:
        async with database.read() as connection:
            waiting = select(OUTBOX).order_by(OUTBOX.c.id).limit(BATCH)
            rows = (await connection.execute(waiting)).all()
        if not rows:
            return
        for row in rows:
            await bus.store(row.subject, row.payload, json.loads(row.headers))
        async with database.write() as connection:
            await connection.execute(OUTBOX.delete().where(OUTBOX.c.id.in_(r.id for r in rows)))
        if len(rows) < BATCH:
            return


def _row(event: Message) -> dict[str, str | bytes]:
    payload = event.SerializeToString()
    if len(payload) > MAX_EVENT_BYTES:
        raise ValueError(f"{type(event).__name__} of {len(payload)} bytes would block the outbox")
    headers = {MESSAGE_ID: uuid.uuid4().hex}
    propagate.inject(headers)
    return {
        "subject": event_subject(type(event)),
        "headers": json.dumps(headers),
        "payload": payload,
    }
