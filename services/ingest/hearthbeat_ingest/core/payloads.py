"""Reading what devices publish and what the broker reports about their sessions."""

import json
from datetime import datetime

from pydantic_core import from_json, to_json

from hearthbeat_ingest.core import evidence
from hearthbeat_ingest.core.evidence import DeviceEvidence
from hearthbeat_ingest.core.mishaps import Mishap

MAX_TELEMETRY_BYTES = 8 * 1024
MAX_TELEMETRY_DEPTH = 24
_LONGEST_AVAILABILITY_BYTES = 1024
_MEANS_ONLINE = {"online": True, "true": True, "offline": False, "false": False}
# The broker's reasons for a disconnect. A goodbye is a close or a timeout, and never a takeover, a
# protocol error or a shutdown.
_TIMEOUTS = {"Read Error", "Write Error", "Stale Connection"}
_GOODBYES = {"Client Closed", "Kicked", *_TIMEOUTS}
_MISHAPS = {
    "Duplicate Client ID": Mishap.TAKEOVER,
    "Maximum Message Payload Exceeded": Mishap.TOO_LARGE,
}


def says_online(payload: bytes) -> bool | None:
    """Read an availability payload. None when it says neither."""
    if len(payload) > _LONGEST_AVAILABILITY_BYTES:
        return None
    text = payload.decode("utf-8-sig", errors="replace").strip().lower()
    if text.startswith("{"):
        try:
            text = str(from_json(text).get("state")).lower()
        except ValueError:
            return None
    return _MEANS_ONLINE.get(text.strip('"'))


def heartbeat(payload: bytes) -> tuple[str, object] | None:
    """Give a heartbeat as strict JSON, and its `firmware`. None when it is not fit to show."""
    if len(payload) > MAX_TELEMETRY_BYTES:
        return None
    try:
        document = from_json(payload.removeprefix(b"\xef\xbb\xbf"))
    except ValueError:
        return None
    may_be_deep = payload.count(b"{") + payload.count(b"[") > MAX_TELEMETRY_DEPTH
    if not isinstance(document, dict) or (may_be_deep and _depth(document) > MAX_TELEMETRY_DEPTH):
        return None
    # Firmware prints NaN for a sensor that failed; writing it out again makes that a null.
    return to_json(document, inf_nan_mode="null").decode(), document.get("firmware")


def _depth(value: object) -> int:
    if isinstance(value, dict):
        value = list(value.values())
    return 1 + max(map(_depth, value), default=0) if isinstance(value, list) else 0


def session_event(payload: bytes, at: float) -> tuple[str, DeviceEvidence] | None:
    """Read the broker's report of a connect or disconnect. None if it is not of an MQTT client."""
    event = json.loads(payload)
    client = event["client"]
    if "client_id" not in client:
        return None
    reason = event.get("reason")
    fact = evidence.session(
        broker_time(client["start"]), at if reason in _GOODBYES else evidence.NEVER
    )
    if reason in _TIMEOUTS:
        fact = fact._replace(timed_out_at=at)
    return client["client_id"], fact


def session_mishap(payload: bytes) -> Mishap | None:
    """Give the mishap that ended a session, if any. `session_event` must have read the payload."""
    return _MISHAPS.get(json.loads(payload).get("reason")) if b'"reason"' in payload else None


def broker_time(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()
