"""Turns devices, troubles and set-aside messages into the protobuf messages that callers see."""

from collections.abc import Sequence
from datetime import UTC
from zoneinfo import ZoneInfo

from google.protobuf.timestamp_pb2 import Timestamp

from hearthbeat.common.v1 import common_pb2
from hearthbeat.ingest.v1 import ingest_pb2
from hearthbeat_ingest import attention
from hearthbeat_ingest.attention import Trouble
from hearthbeat_ingest.core.access import ADVICE
from hearthbeat_ingest.core.explanation import explain
from hearthbeat_ingest.core.gaps import Span
from hearthbeat_ingest.core.kinds import DeviceKind
from hearthbeat_ingest.core.mishaps import OtherTrouble
from hearthbeat_ingest.core.status import Status, StatusReason
from hearthbeat_ingest.store.judged_devices import JudgedDevice
from hearthbeat_model.topics import topic_prefix
from hearthbeat_streams.set_aside import SetAsideMessage

STATUSES: dict[str, common_pb2.Status.ValueType] = {
    status: common_pb2.Status.Value(f"STATUS_{status.name}") for status in Status
}
KINDS: dict[str, ingest_pb2.DeviceKind.ValueType] = {
    kind: ingest_pb2.DeviceKind.Value(f"DEVICE_KIND_{kind.name}") for kind in DeviceKind
}


def timestamp(time: float) -> Timestamp:
    seconds, microseconds = divmod(round(time * 1e6), 1_000_000)
    return Timestamp(seconds=seconds, nanos=microseconds * 1000)


def span(gap: Span) -> common_pb2.Span:
    return common_pb2.Span(start=timestamp(gap.start), end=timestamp(gap.end))


def device(judged: JudgedDevice, now: float) -> ingest_pb2.Device:
    row, subject, verdict = judged
    last_seen = subject.evidence.last_seen
    troubles = [*attention.stated_by_hub(judged), *attention.beside_status(judged, now)]
    sentences = [_status_in_words(judged, now), *(each.sentence for each in troubles)]
    view = ingest_pb2.Device(
        id=row.id,
        property_id=row.home_id,
        name=row.name,
        kind=KINDS[row.kind],
        status=STATUSES[verdict.status],
        reason=verdict.reason,
        explanation=" ".join(sentences),
        last_seen=timestamp(last_seen) if last_seen else None,
        connected=verdict.status is Status.ONLINE,
        telemetry_json=row.telemetry,
        firmware=row.firmware,
        grace_seconds=row.grace_seconds,
        relay_id=row.relay_id,
        topic_prefix=topic_prefix(row.id),
        created_at=timestamp(row.created_at),
        serial=row.serial,
        model=row.model,
        batch_id=row.batch_id,
        claimed_at=timestamp(row.claimed_at) if row.claimed_at else None,
        troubles=[
            ingest_pb2.Trouble(reason=reason, explanation=sentence, since=timestamp(since))
            for _, reason, sentence, since in troubles
        ],
    )
    if voice := row.relay_voice if row.self_hosted else row.hub_voice:
        view.voice = ingest_pb2.Voice.Value(f"VOICE_{voice.upper()}")
    if row.refusal:
        advice = ADVICE[row.refusal].format(id=row.id)
        view.last_refusal.CopyFrom(
            ingest_pb2.Refusal(at=timestamp(row.refused_at), reason=row.refusal, explanation=advice)
        )
        view.last_refusal.resolved = not attention.standing_refusal(judged)
    return view


def weight(judged: JudgedDevice) -> int:
    """About how many bytes the device adds to a page."""
    return len(judged.row.telemetry or "") + 4 * len(judged.row.name) + 500


def attention_items(
    found: Sequence[tuple[JudgedDevice, Trouble]], now: float
) -> list[common_pb2.Attention]:
    listed, rest = found[: attention.MOST_LISTED], found[attention.MOST_LISTED :]
    items = [attention_item(judged, trouble, now) for judged, trouble in listed]
    if rest:
        count = len({judged.row.id for judged, _ in rest})
        devices = "1 more device needs" if count == 1 else f"{count:,} more devices need"
        items.append(
            common_pb2.Attention(
                severity=rest[0][1].severity,
                reason=OtherTrouble.MORE_DEVICES,
                subject=common_pb2.SUBJECT_DEVICE,
                name="Other devices",
                explanation=f"{devices} attention. The list of devices has each one.",
                since=timestamp(min(trouble.since for _, trouble in rest)),
            )
        )
    return items


def attention_item(judged: JudgedDevice, trouble: Trouble, now: float) -> common_pb2.Attention:
    return common_pb2.Attention(
        severity=trouble.severity,
        reason=trouble.reason,
        subject=common_pb2.SUBJECT_DEVICE,
        subject_id=judged.row.id,
        name=judged.row.name,
        explanation=f"{judged.row.name}: {trouble.sentence or _status_in_words(judged, now)}",
        since=timestamp(trouble.since),
    )


def kept(message: SetAsideMessage) -> ingest_pb2.SetAside:
    return ingest_pb2.SetAside(
        id=str(message.sequence),
        service=message.service,
        subject=message.original.subject,
        device_id=message.device_id,
        received_at=timestamp(message.original.at.timestamp()),
    )


def _status_in_words(judged: JudgedDevice, now: float) -> str:
    row, subject, verdict = judged
    refusal = attention.standing_refusal(judged)
    if refusal and verdict.reason is StatusReason.NEVER_HEARD:
        return refusal
    words = explain(verdict, subject, ZoneInfo(row.time_zone) if row.time_zone else UTC, now)
    return f"{words} {refusal}" if refusal and verdict.status is not Status.ONLINE else words
