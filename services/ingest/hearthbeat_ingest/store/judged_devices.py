"""Loads devices with whatever their status depends on, and judges them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any, NamedTuple

from sqlalchemy import Row, Select, bindparam, or_, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_ingest.core import network_cut
from hearthbeat_ingest.core.evidence import DeviceEvidence
from hearthbeat_ingest.core.gaps import ListeningRecord, Span, joined
from hearthbeat_ingest.core.kinds import DeviceKind
from hearthbeat_ingest.core.status import (
    NEAR_A_GAP,
    Status,
    StatusReason,
    StatusSubject,
    Verdict,
    away_since,
    judge,
    subject_of,
)
from hearthbeat_ingest.store import gap_records, network_cuts
from hearthbeat_ingest.store.device_writes import evidence_of
from hearthbeat_ingest.tables import EVIDENCE, devices, homes, relay_absences

# How soon a silence that a network cut may explain is judged again.
RECONSIDER = timedelta(seconds=2).total_seconds()


class DeviceRow(NamedTuple):
    """A device's row, less its evidence. A field of a `Row` takes ten times as long to read."""

    id: str
    home_id: str
    name: str
    kind: str
    grace_seconds: int | None
    relay_id: str | None
    created_at: float
    refused_at: float
    refusal: str | None
    swept_status: str
    swept_since: float
    hub_voice: str | None
    relay_voice: str | None
    telemetry: str | None
    firmware: str | None
    mishaps: str | None
    health: str | None
    serial: str | None
    model: str | None
    batch_id: str | None
    claimed_at: float | None
    released_at: float | None
    time_zone: str | None
    self_hosted: bool | None
    hub_id: str | None

    @property
    def is_home_hub(self) -> bool:
        return self.id == self.hub_id


# One statement, so that the evidence is as complete as `heard_to` says.
DEVICES = select(
    *((devices if name in devices.c else homes).c[name] for name in DeviceRow._fields),
    gap_records.HEARD_TO,
    *EVIDENCE,
).select_from(devices.outerjoin(homes, homes.c.id == devices.c.home_id))
_ONE: Select[Any] = DEVICES.where(devices.c.id == bindparam("device"))


class JudgedDevice(NamedTuple):
    """A device's row, what the status rules were given, and what they decided."""

    row: DeviceRow
    subject: StatusSubject
    verdict: Verdict


async def one(connection: AsyncConnection, device_id: str, clock: float) -> JudgedDevice | None:
    rows = (await connection.execute(_ONE, {"device": device_id})).all()
    return next(iter(await _judged(connection, rows, clock)), None)


async def many(connection: AsyncConnection, query: Select[Any], clock: float) -> list[JudgedDevice]:
    """Judge the devices that `query` finds. The query must be built on `DEVICES`."""
    return await _judged(connection, (await connection.execute(query)).all(), clock)


async def not_plainly_well(
    connection: AsyncConnection, home_id: str, clock: float
) -> list[JudgedDevice]:
    """Load a home's devices, except those that are online with nothing else to say of them."""
    doubt = or_(
        devices.c.swept_status != Status.ONLINE,
        devices.c.sweep_at <= clock,
        devices.c.mishaps.is_not(None),
        devices.c.refused_at > devices.c.session_start,
        devices.c.kind == DeviceKind.HUB,
    )
    return await many(connection, DEVICES.where(devices.c.home_id == home_id, doubt), clock)


async def _judged(
    connection: AsyncConnection, rows: Sequence[Row[Any]], clock: float
) -> list[JudgedDevice]:
    if not rows:
        return []
    listening = ListeningRecord(rows[0].heard_to)
    width = len(DeviceRow._fields)
    judged = [
        _judge(DeviceRow._make(row[:width]), evidence_of(row), listening, clock) for row in rows
    ]
    # Gaps and relays only ever excuse a device, so one that needs no excuse needs no more queries.
    doubted = {
        index: each
        for index, each in enumerate(judged)
        if each.verdict.status is not Status.ONLINE
        and each.verdict.reason != StatusReason.NEVER_HEARD
    }
    if doubted:
        oldest = min(each.subject.evidence.last_seen for each in doubted.values()) - 2 * NEAR_A_GAP
        listening = ListeningRecord(
            listening.heard_to, await gap_records.gaps_since(connection, oldest)
        )
        relay_ids = {each.row.relay_id for each in doubted.values() if each.row.relay_id}
        away = await _absences(connection, relay_ids, oldest, listening.heard_to)
        for index, (row, subject, _) in doubted.items():
            absences = away.get(row.relay_id or "", ())
            judged[index] = _judge(row, subject.evidence, listening, clock, absences)
        await _excuse_blackouts(connection, judged, listening, clock)
    return judged


async def _excuse_blackouts(
    connection: AsyncConnection,
    judged: list[JudgedDevice],
    listening: ListeningRecord,
    clock: float,
) -> None:
    """Judge again the silent devices with a short grace, allowing for a network cut.

    A cut begins before the timeouts that make it a gap, and a short grace can end in between.
    """
    now = listening.heard_to
    silences = {
        index: Span(subject.last_evidence, verdict.since)
        for index, (row, subject, verdict) in enumerate(judged)
        if verdict.reason is StatusReason.SILENT
        and subject.grace < network_cut.SHORT_GRACE
        and row.swept_status != Status.OFFLINE
    }
    if not silences:
        return
    sessions = await network_cuts.sample(connection, Span(min(silences.values()).start, now))
    for index, silence in silences.items():
        row, subject, _ = judged[index]
        cut_off_until = subject.evidence.timed_out_at
        in_a_gap = any(gap.start <= cut_off_until <= gap.end for gap in listening.gaps)
        if not (in_a_gap and silence.start < cut_off_until):
            if not network_cut.may_explain(sessions, silence, now):
                continue
            cut_off_until = now
        gaps = joined([*listening.gaps, Span(silence.start, cut_off_until)])
        verdict = judge(subject, ListeningRecord(now, gaps), clock)
        if cut_off_until == now:
            verdict = replace(verdict, holds_until=now + RECONSIDER)
        judged[index] = JudgedDevice(row, subject, verdict)


def _judge(
    row: DeviceRow,
    evidence: DeviceEvidence,
    listening: ListeningRecord,
    clock: float,
    away: Sequence[Span] = (),
) -> JudgedDevice:
    subject = subject_of(evidence, row.kind, row.grace_seconds, away)
    return JudgedDevice(row, subject, judge(subject, listening, clock))


async def _absences(
    connection: AsyncConnection, relay_ids: set[str], since: float, now: float
) -> dict[str, list[Span]]:
    away: dict[str, list[Span]] = defaultdict(list)
    if not relay_ids:
        return away
    # The present absence first: if it ends meanwhile, the second query finds it among the past.
    relays = select(*devices.c["id", "kind", "grace_seconds"], *EVIDENCE)
    for relay in await connection.execute(relays.where(devices.c.id.in_(relay_ids))):
        left = away_since(subject_of(evidence_of(relay), relay.kind, relay.grace_seconds), now)
        if left is not None:
            away[relay.id].append(Span(left, math.inf))
    past = select(relay_absences).where(
        relay_absences.c.relay_id.in_(relay_ids), relay_absences.c.ends_at > since
    )
    for absence in await connection.execute(past):
        away[absence.relay_id].append(Span(absence.starts_at, absence.ends_at))
    return away
