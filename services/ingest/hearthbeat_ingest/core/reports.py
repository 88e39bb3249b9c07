"""Turns one device's deliveries into what they say about it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pydantic import ValidationError

from hearthbeat_ingest.core import evidence, firmware, payloads
from hearthbeat_ingest.core.evidence import NEVER, DeviceEvidence
from hearthbeat_ingest.core.kinds import HABITS, DeviceKind
from hearthbeat_model.voice import VOICE, VoiceReport

# The subject under the device's prefix, the payload and the broker's stamp.
Published = tuple[str, bytes, float]
# Stands in for a payload that was set aside.
UNREADABLE = b"?"
_AVAILABILITY_TOPICS = {habits.availability for habits in HABITS.values()}


@dataclass(slots=True)
class DeviceReport:
    """What one device's messages in one batch say about it."""

    # The latest message from a living device.
    last_seen: float = NEVER
    # Evidence other than a plain sign of life, such as availability payloads.
    facts: list[DeviceEvidence] = field(default_factory=list)
    telemetry: str | None = None
    firmware: str | None = None
    # When the latest heartbeat came, if it cannot be shown.
    bad_heartbeat_at: float = NEVER
    voice: str | None = None
    # The voice states that a relay reported for its hubs, by hub id.
    relayed_voices: dict[str, str] = field(default_factory=dict)
    unreadable: int = 0


def read(kind: str, published: Sequence[Published]) -> DeviceReport:
    """Read from the newest, so that a heartbeat which is already replaced is never parsed."""
    report = DeviceReport()
    availability = HABITS[kind].availability
    for topic, payload, at in reversed(published):
        if not payload:
            continue
        if payload == UNREADABLE:
            report.unreadable += 1
        elif topic == "telemetry":
            if report.telemetry is None:
                if heartbeat := payloads.heartbeat(payload):
                    report.telemetry, stated = heartbeat
                    if stated is not None:
                        report.firmware = report.firmware or firmware.version(stated)
                else:
                    report.unreadable += 1
                    report.bad_heartbeat_at = max(report.bad_heartbeat_at, at)
        elif topic == availability:
            online = payloads.says_online(payload)
            if online is None:
                report.unreadable += 1
            else:
                report.facts.append(evidence.availability(at, online=online))
                continue
        elif _is_stray_will(topic, payload):
            continue
        elif topic in firmware.TOPICS:
            report.firmware = report.firmware or firmware.stated_on(kind, topic, payload)
        elif topic == VOICE and kind == DeviceKind.HUB:
            report.voice = report.voice or _voice(payload)
        elif (
            topic.startswith(f"{VOICE}.")
            and kind == DeviceKind.RELAY
            and (voice := _voice(payload))
        ):
            report.relayed_voices.setdefault(topic.removeprefix(f"{VOICE}."), voice)
        report.last_seen = max(report.last_seen, at)
    return report


def _is_stray_will(topic: str, payload: bytes) -> bool:
    """Whether this is a last will on the wrong topic, which must not count as a sign of life."""
    suspect = topic in _AVAILABILITY_TOPICS or b"offline" in payload[:32].lower()
    return suspect and payloads.says_online(payload) is False


def _voice(payload: bytes) -> str | None:
    try:
        voice = VoiceReport.model_validate_json(payload)
    except ValidationError:
        return None
    if not voice.room_enabled:
        return "off_for_room"
    return "listening" if voice.listening else "muted"
