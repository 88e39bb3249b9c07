"""The one place that writes evidence, `lastSeen` included, for every kind of message."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, TypeVar

from sqlalchemy import Row, bindparam, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis.database import insert
from hearthbeat_chassis.prepared import Prepared, among
from hearthbeat_ingest import metrics
from hearthbeat_ingest.core import health, mishaps, reports
from hearthbeat_ingest.core.evidence import FIELDS, NEVER, DeviceEvidence, message
from hearthbeat_ingest.core.health import HubHealth
from hearthbeat_ingest.core.kinds import DeviceKind
from hearthbeat_ingest.core.mishaps import Mishap
from hearthbeat_ingest.core.status import Status, away_since, goodbyes, subject_of, when_to_ask
from hearthbeat_ingest.tables import EVIDENCE, devices, relay_absences

# Few enough that a read never waits long behind the work on one query's rows.
IDS_PER_QUERY = 500

ColumnValues = dict[str, object]
_Item = TypeVar("_Item")

# Every writer of many devices locks them in this order, so none can deadlock another.
_LOCK = Prepared(
    select(
        *devices.c["id", "kind", "swept_status", "mishaps", "firmware", "grace_seconds"], *EVIDENCE
    )
    .where(among(devices.c.id, "ids"))
    .order_by(devices.c.id)
    .with_for_update()
)
_ONE_DEVICE = devices.update().where(devices.c.id == bindparam("device"))
_UPDATE = Prepared(_ONE_DEVICE)


@dataclass
class DeviceInputs:
    """What has arrived about devices and has yet to be stored, by device id."""

    # The messages that each device published under its prefix.
    published: dict[str, list[reports.Published]] = field(default_factory=lambda: defaultdict(list))
    facts: dict[str, list[DeviceEvidence]] = field(default_factory=lambda: defaultdict(list))
    # When a hub last spoke to another service.
    heard: dict[str, float] = field(default_factory=dict)
    mishaps: dict[str, list[tuple[float, Mishap]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    health: dict[str, HubHealth] = field(default_factory=dict)


def evidence_of(row: Row[Any]) -> DeviceEvidence:
    """Take the evidence from a row whose last columns are `EVIDENCE`."""
    return DeviceEvidence._make(row[-len(FIELDS) :])


def in_chunks(ids: Sequence[_Item]) -> Iterator[Sequence[_Item]]:
    return (ids[start : start + IDS_PER_QUERY] for start in range(0, len(ids), IDS_PER_QUERY))


async def record(connection: AsyncConnection, inputs: DeviceInputs) -> None:
    """Lock the devices that `inputs` names, and merge the inputs into their rows."""
    unregistered = {*inputs.published, *inputs.facts, *inputs.heard, *inputs.mishaps}
    changes: dict[str, ColumnValues] = {}
    relayed_voices: list[ColumnValues] = []
    unreadable = 0
    for ids in in_chunks(sorted(unregistered)):
        for row in await _LOCK.rows(connection, ids=ids):
            device_id, kind, swept_status, tallies, firmware, _, last_seen = row[:7]
            unregistered.remove(device_id)
            report = reports.read(kind, inputs.published.get(device_id, ()))
            unreadable += report.unreadable
            if device_id in inputs.heard:
                report.last_seen = max(report.last_seen, inputs.heard[device_id])
            report.facts += inputs.facts.get(device_id, ())
            if report.facts or kind == DeviceKind.RELAY:
                change = await _merge(connection, row, [*report.facts, message(report.last_seen)])
            else:
                change = {"last_seen": max(last_seen, report.last_seen)}
            # An online device that is heard again needs no early sweep. The sweep will see the new
            # time when the device is next due.
            if swept_status != Status.ONLINE:
                change["sweep_at"] = NEVER
            if report.telemetry:
                change["telemetry"] = report.telemetry
            if report.firmware and report.firmware != firmware:
                change["firmware"] = report.firmware
            if tallies or report.bad_heartbeat_at or device_id in inputs.mishaps:
                change |= _count_mishaps(row, report, inputs.mishaps.get(device_id, []))
            if device_id in inputs.health:
                change["health"] = health.dump(inputs.health[device_id])
            if report.voice:
                change["hub_voice"] = report.voice
            for hub_id, voice in report.relayed_voices.items():
                relayed_voices.append({"device": hub_id, "relay": device_id, "relay_voice": voice})
            changes[device_id] = change

    await update_each(connection, changes)
    if relayed_voices:
        its_own_hub = _ONE_DEVICE.where(devices.c.relay_id == bindparam("relay"))
        await connection.execute(its_own_hub, relayed_voices)
    if strays := sum(len(inputs.published.get(device_id, ())) for device_id in unregistered):
        metrics.DROPPED.add(strays, {"cause": "unregistered"})
    if unreadable:
        metrics.DROPPED.add(unreadable, {"cause": "unreadable"})


async def update_each(connection: AsyncConnection, changes: Mapping[str, ColumnValues]) -> None:
    """Write locked rows, with one statement for each set of columns, to spare unchanged indexes."""
    by_columns: dict[tuple[str, ...], list[ColumnValues]] = defaultdict(list)
    for device_id, change in changes.items():
        if change:
            by_columns[tuple(change)].append({**change, "device": device_id})
    for rows in by_columns.values():
        await _UPDATE.run_many(connection, rows)


def _count_mishaps(
    row: Row[Any], report: reports.DeviceReport, new: list[tuple[float, Mishap]]
) -> ColumnValues:
    tallies = before = mishaps.load(row.mishaps)
    # A battery device may fall asleep without closing its session, and then take it over.
    if row.kind == DeviceKind.BATTERY:
        new = [each for each in new if each[1] is not Mishap.TAKEOVER]
    if report.bad_heartbeat_at:
        new = [*new, (report.bad_heartbeat_at, Mishap.BAD_HEARTBEAT)]
    elif report.telemetry:
        tallies = mishaps.without(tallies, Mishap.BAD_HEARTBEAT)
    now = max([report.last_seen, *(at for at, _ in new)])
    if now:
        tallies = mishaps.unexpired(
            mishaps.added(tallies, new, is_hub=row.kind == DeviceKind.HUB), now
        )
    change: ColumnValues = {"mishaps": mishaps.dump(tallies)} if tallies != before else {}
    if mishaps.untold(tallies, now):
        change["sweep_at"] = NEVER
    return change


async def _merge(
    connection: AsyncConnection, row: Row[Any], facts: list[DeviceEvidence]
) -> ColumnValues:
    before = evidence_of(row)
    after = reduce(DeviceEvidence.merge, facts, before)
    subject = subject_of(after, row.kind, row.grace_seconds)
    change: ColumnValues = {
        name: new for name, old, new in zip(FIELDS, before, after, strict=True) if new != old
    }
    if goodbyes(after):
        change["sweep_at"] = NEVER
    if goodbyes(after) or goodbyes(before) or "asked_at" in change:
        change["ask_at"] = when_to_ask(subject)

    if row.kind == DeviceKind.RELAY:
        now = max(after)
        left = away_since(subject_of(before, row.kind, row.grace_seconds), now)
        if left is not None and left != away_since(subject, now):
            absence = {"relay_id": row.id, "starts_at": left, "ends_at": now}
            add = insert(connection, relay_absences).on_conflict_do_nothing()
            await connection.execute(add, absence)
    return change
