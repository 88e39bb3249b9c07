"""A judged device as callers see it."""

from datetime import UTC
from zoneinfo import ZoneInfo

from google.protobuf.timestamp_pb2 import Timestamp

from hearthbeat.common.v1 import common_pb2
from hearthbeat.ingest.v1 import ingest_pb2
from hearthbeat_ingest.access import ADVICE
from hearthbeat_ingest.explanation import explain
from hearthbeat_ingest.kinds import Kind
from hearthbeat_ingest.listening import Span
from hearthbeat_ingest.status import Reason, Status
from hearthbeat_ingest.store.reading import Judged
from hearthbeat_model.topics import topic_prefix

STATUSES: dict[str, common_pb2.Status.ValueType] = {
    status: common_pb2.Status.Value(f"STATUS_{status.name}") for status in Status
}
KINDS: dict[str, ingest_pb2.DeviceKind.ValueType] = {
    kind: ingest_pb2.DeviceKind.Value(f"DEVICE_KIND_{kind.name}") for kind in Kind
}


def timestamp(time: float) -> Timestamp:
    seconds, microseconds = divmod(round(time * 1e6), 1_000_000)
    return Timestamp(seconds=seconds, nanos=microseconds * 1000)


def span(gap: Span) -> common_pb2.Span:
    return common_pb2.Span(start=timestamp(gap.start), end=timestamp(gap.end))


def device(judged: Judged, now: float) -> ingest_pb2.Device:
    row, subject, verdict = judged
    zone = ZoneInfo(row.time_zone) if row.time_zone else UTC
    last_seen = subject.evidence.last_seen
    view = ingest_pb2.Device(
        id=row.id,
        property_id=row.property_id,
        name=row.name,
        kind=KINDS[row.kind],
        status=STATUSES[verdict.status],
        reason=verdict.reason,
        explanation=explain(verdict, subject, zone, now),
        last_seen=timestamp(last_seen) if last_seen else None,
        connected=verdict.status is Status.ONLINE,
        telemetry_json=row.telemetry,
        grace_seconds=row.grace_seconds,
        relay_id=row.relay_id,
        topic_prefix=topic_prefix(row.id),
        created_at=timestamp(row.created_at),
    )
    if voice := row.relay_voice if row.self_hosted else row.hub_voice:
        view.voice = ingest_pb2.Voice.Value(f"VOICE_{voice.upper()}")
    if row.refusal:
        advice = ADVICE[row.refusal].format(id=row.id)
        view.last_refusal.CopyFrom(
            ingest_pb2.Refusal(at=timestamp(row.refused_at), reason=row.refusal, explanation=advice)
        )
        if verdict.reason is Reason.NEVER_HEARD and row.refused_at > subject.evidence.session_start:
            view.explanation = f"It tried to connect and was refused. {advice}"
    return view
