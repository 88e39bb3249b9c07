"""Which of a home's devices need attention."""

from collections.abc import Iterable

from hearthbeat.common.v1.common_pb2 import (
    SEVERITY_FAULT,
    STATUS_OFFLINE,
    SUBJECT_DEVICE,
    Attention,
)
from hearthbeat.ingest.v1.ingest_pb2 import Device


def items(devices: Iterable[Device]) -> list[Attention]:
    return [
        Attention(
            severity=SEVERITY_FAULT,
            reason="offline",
            subject=SUBJECT_DEVICE,
            subject_id=device.id,
            name=device.name,
            explanation=f"{device.name}: {device.explanation}",
            since=device.last_seen,
        )
        for device in devices
        if device.status == STATUS_OFFLINE
    ]
