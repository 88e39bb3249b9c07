"""A home claims a factory device by the code on its label."""

import asyncio
import time
from dataclasses import dataclass
from datetime import UTC, timedelta
from typing import Any, assert_never

from sqlalchemy import Row, exists, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat.ingest.v1.ingest_pb2 import Device, DeviceClaimed
from hearthbeat_chassis.database import Database
from hearthbeat_chassis.errors import UNAVAILABLE
from hearthbeat_ingest import errors, render
from hearthbeat_ingest.broker.nodes import BrokerNodes, NoAnswer
from hearthbeat_ingest.core import access, claim_codes, hub_erasure, possession
from hearthbeat_ingest.core.evidence import NEVER
from hearthbeat_ingest.core.gaps import Span
from hearthbeat_ingest.core.kinds import DeviceKind
from hearthbeat_ingest.core.possession import Proof
from hearthbeat_ingest.core.status import StatusReason
from hearthbeat_ingest.factory import releases
from hearthbeat_ingest.store import gap_records, judged_devices, registry
from hearthbeat_ingest.store.device_writes import ColumnValues, update_each
from hearthbeat_ingest.store.judged_devices import JudgedDevice
from hearthbeat_ingest.tables import NO_HOME, devices, status_changes
from hearthbeat_streams import event_outbox

# How long a claim waits for ingest to read the connections that were made before it.
CATCHING_UP = timedelta(seconds=2.5).total_seconds()
_LOOK_AGAIN = timedelta(milliseconds=100).total_seconds()


@dataclass(frozen=True)
class Claim:
    home_id: str
    code: str
    name: str | None
    by_owner: bool
    idempotency_key: str

    @property
    def key_digest(self) -> str | None:
        key = self.idempotency_key
        return access.hashed(f"claim {self.home_id} {key}") if key else None


async def claim(database: Database, nodes: BrokerNodes, wanted: Claim) -> Device:
    labelled = select(*devices.c["id", "home_id", "released_at", "creation_key"]).where(
        devices.c.claim_code_hash == claim_codes.hashed(wanted.code)
    )
    async with database.read() as connection:
        seen = _known((await connection.execute(labelled)).first(), wanted.code)
    is_resold = seen.released_at and seen.home_id == NO_HOME
    broker_starts = await _catch_up(database, nodes) if is_resold else []

    async with database.write() as connection:
        home = await registry.lock_living_home(connection, wanted.home_id)
        row = _known((await connection.execute(labelled.with_for_update())).first(), wanted.code)
        now = time.time()
        judged = await _judged(connection, row.id, now)
        if wanted.key_digest and row.creation_key == wanted.key_digest:
            if wanted.name not in (None, judged.row.name):
                raise errors.CLAIM_KEY_REUSED("Idempotency-Key")
            return render.device(judged, now)
        await _require_unused_key(connection, wanted)
        if row.home_id != NO_HOME:
            raise errors.ALREADY_HERE() if row.home_id == home.id else errors.ALREADY_CLAIMED()
        if row.released_at:
            await _require_proof(connection, judged, row.released_at, broker_starts, now)
        return await _move_in(connection, home, judged, wanted, now)


def _known(row: Row[Any] | None, code: str) -> Row[Any]:
    if row is not None:
        return row
    if (typed := len(claim_codes.plain(code))) != claim_codes.LENGTH:
        raise errors.CODE_OF_WRONG_LENGTH("claimCode", length=claim_codes.LENGTH, typed=typed)
    raise errors.UNKNOWN_CODE("claimCode")


async def _catch_up(database: Database, nodes: BrokerNodes) -> list[Span]:
    """Wait until ingest has read the connections that were made before now.

    Give the times at which the broker's nodes started, as outages.
    """
    try:
        census = await nodes.census()
    except NoAnswer as error:
        raise UNAVAILABLE(what="broker") from error
    give_up_at = time.monotonic() + CATCHING_UP
    while time.monotonic() < give_up_at:
        async with database.read() as connection:
            if (await connection.scalar(select(gap_records.HEARD_TO)) or NEVER) >= census.at:
                break
        await asyncio.sleep(_LOOK_AGAIN)
    return [Span(start, start) for start in census.starts]


async def _require_unused_key(connection: AsyncConnection, wanted: Claim) -> None:
    used = select(exists().where(devices.c.creation_key == wanted.key_digest))
    if wanted.key_digest and await connection.scalar(used):
        raise errors.CLAIM_KEY_REUSED("Idempotency-Key")


async def _require_proof(
    connection: AsyncConnection,
    judged: JudgedDevice,
    released_at: float,
    broker_starts: list[Span],
    now: float,
) -> None:
    since = now - possession.FRESH_FOR - possession.RECONNECTING
    outages = [*await gap_records.gaps_since(connection, since), *broker_starts]
    row, evidence = judged.row, judged.subject.evidence
    empties_itself = (
        row.kind == DeviceKind.HUB and hub_erasure.last_forgotten(row.telemetry) is not None
    )
    # A release disconnects a hub that erases itself, because the hub starts over. It also
    # disconnects a relay, which loses its right to speak for the home's hubs.
    disconnects = empties_itself or row.kind == DeviceKind.RELAY
    is_back = evidence.session_start > released_at
    if empties_itself and is_back and hub_erasure.is_owed(row.telemetry, released_at):
        raise errors.HUB_NOT_EMPTIED()
    proof = possession.judge(evidence, released_at, outages, now, release_disconnects=disconnects)
    match proof:
        case Proof.NO_FRESH_START:
            raise errors.FRESH_START_NEEDED(minutes=round(possession.FRESH_FOR / 60))
        case Proof.FOLLOWS_AN_OUTAGE:
            raise errors.ANOTHER_START_NEEDED(minutes=round(possession.RECONNECTING / 60))
        case Proof.GIVEN:
            pass
        case _:
            assert_never(proof)


async def _move_in(
    connection: AsyncConnection, home: Row[Any], judged: JudgedDevice, wanted: Claim, now: float
) -> Device:
    row, evidence = judged.row, judged.subject.evidence
    at = releases.after(row.released_at, now)
    change: ColumnValues = {}
    # What a released device sent before its fresh start may come from its last home.
    if row.released_at:
        change |= releases.blank(row)
        if evidence.last_seen < evidence.session_start:
            change["last_seen"] = NEVER
    if wanted.name:
        change |= registry.naming(wanted.name)
    change |= {
        "home_id": home.id,
        "claimed_at": at,
        "creation_key": wanted.key_digest,
        "swept_since": max(at, row.swept_since),
        "sweep_at": NEVER,
    }
    await update_each(connection, {row.id: change})
    await registry.forget_history(connection, [row.id])
    if row.kind == DeviceKind.HUB:
        await registry.offer_hub(connection, home, row.id, by_owner=wanted.by_owner)

    judged = await _judged(connection, row.id, now)
    device, stamp = render.device(judged, now), render.timestamp(at)
    # The home's history opens with the present status. If the sweep has not seen that status yet,
    # the sweep records it instead.
    verdict = judged.verdict
    if verdict.status == row.swept_status and verdict.reason is not StatusReason.NEVER_HEARD:
        entry = registry.history_entry(device, stamp.ToDatetime(UTC))
        await connection.execute(status_changes.insert(), entry)
    event = DeviceClaimed(property_id=home.id, device_id=row.id, at=stamp, device=device)
    await event_outbox.announce(connection, event)
    return device


async def _judged(connection: AsyncConnection, device_id: str, now: float) -> JudgedDevice:
    judged = await judged_devices.one(connection, device_id, now)
    assert judged is not None, "its row is locked"
    return judged
