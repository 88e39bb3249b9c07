"""What is wrong with a device.

Its explanation, its home's list of what needs attention, and notifications are all made from these
troubles.
"""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import NamedTuple, assert_never

from hearthbeat.common.v1.common_pb2 import SEVERITY_FAULT, SEVERITY_WARNING, Severity
from hearthbeat_ingest.core import health, mishaps
from hearthbeat_ingest.core.access import ADVICE
from hearthbeat_ingest.core.kinds import DeviceKind
from hearthbeat_ingest.core.mishaps import Mishap, OtherTrouble, Tally
from hearthbeat_ingest.core.status import Status, StatusReason
from hearthbeat_ingest.store.judged_devices import DeviceRow, JudgedDevice
from hearthbeat_model import reasons
from hearthbeat_model.topics import MAX_PAYLOAD_BYTES
from hearthbeat_streams.hub_queue import RATE

MOST_LISTED = 50
# How long a refusal matters for a device that is connected all the same.
STRAY_REFUSAL = timedelta(minutes=10).total_seconds()


class Trouble(NamedTuple):
    severity: Severity.ValueType
    reason: str
    # Empty if the explanation of the device's status already describes the trouble.
    sentence: str
    since: float


def of_home(devices: Iterable[JudgedDevice], now: float) -> list[tuple[JudgedDevice, Trouble]]:
    """List a home's troubles, worst first.

    Within a severity the home's hub comes first, since everything else depends on it.
    """
    found = [
        (judged, trouble)
        for judged in devices
        for trouble in (*_of_status(judged, now), *beside_status(judged, now))
    ]
    return sorted(
        found, key=lambda each: (each[1].severity, not each[0].row.is_home_hub, -each[1].since)
    )


def beside_status(judged: JudgedDevice, now: float) -> Iterator[Trouble]:
    """Give the troubles that a device can have whatever its status."""
    row, subject, _ = judged
    for mishap, tally in mishaps.troubling(mishaps.load(row.mishaps), now).items():
        severity = SEVERITY_FAULT if mishap is Mishap.TAKEOVER else SEVERITY_WARNING
        yield Trouble(severity, mishap, _describe(mishap, tally, row), tally.since)
    # A board behind a relay never connects, and could run no routines.
    is_old_board = row.relay_id and not subject.evidence.session_start
    if row.kind == DeviceKind.HUB and not row.is_home_hub and not is_old_board:
        cause = "Another hub is this home's hub" if row.hub_id else "It is not the home's hub yet"
        sentence = (
            f"{cause}, so this one runs no routines and its things are not listed. "
            "An owner can assign it or delete it."
        )
        yield Trouble(SEVERITY_WARNING, OtherTrouble.HUB_NOT_ASSIGNED, sentence, row.created_at)


def stated_by_hub(judged: JudgedDevice) -> Iterator[Trouble]:
    """Give the troubles that a hub reports about itself, for its own explanation only.

    Liveness is the service that lists them and notifies the home.
    """
    row, subject, verdict = judged
    if verdict.status is Status.ONLINE:
        for reason, since in health.troubles(row.health, subject.evidence.session_start).items():
            yield Trouble(SEVERITY_FAULT, reason, reasons.explain(reason, row.name), since)


def standing_refusal(judged: JudgedDevice) -> str | None:
    """Give the advice for a refusal, unless a later connection was let in."""
    row, subject, _ = judged
    if row.refusal and row.refused_at > subject.evidence.session_start:
        return f"It tried to connect and was refused. {ADVICE[row.refusal].format(id=row.id)}"
    return None


def _of_status(judged: JudgedDevice, now: float) -> Iterator[Trouble]:
    row, _, verdict = judged
    refusal = standing_refusal(judged)
    if verdict.status is Status.OFFLINE:
        yield Trouble(SEVERITY_FAULT, "offline", "", verdict.since)
    elif verdict.status is Status.NOT_HEARD_FROM and refusal:
        yield Trouble(SEVERITY_FAULT, "connection_refused", "", row.refused_at)
    elif verdict.reason is StatusReason.NEVER_HEARD:
        severity = SEVERITY_FAULT if row.is_home_hub else SEVERITY_WARNING
        yield Trouble(severity, verdict.reason, "", row.created_at)
    elif verdict.status is Status.NOT_HEARD_FROM:
        yield Trouble(SEVERITY_WARNING, verdict.reason, "", verdict.since)
    elif refusal and now - row.refused_at < STRAY_REFUSAL:
        yield Trouble(SEVERITY_WARNING, "connection_refused", refusal, row.refused_at)


def _describe(mishap: Mishap, tally: Tally, row: DeviceRow) -> str:
    messages = "A message" if tally.number == 1 else f"{tally.number} messages"
    match mishap:
        case Mishap.TAKEOVER if row.kind == DeviceKind.HUB:
            return (
                "Two hubs are using its credentials and keep cutting each other off, as when a "
                "copy of its folder runs on another machine. Stop one of them."
            )
        case Mishap.TAKEOVER:
            return (
                "New connections keep cutting off its old ones: two devices share its "
                "credentials, or it keeps restarting or losing its network."
            )
        case Mishap.SET_ASIDE:
            return (
                f"{messages} from it could not be handled and had to be set aside. "
                "The platform's operator can try again with `hearthbeat set-aside replay`."
            )
        case Mishap.TOO_LARGE:
            return (
                f"{messages} from it went over the limit of {MAX_PAYLOAD_BYTES // 1024} KiB and "
                "had to be dropped. Make it send less at a time."
            )
        case Mishap.BAD_HEARTBEAT:
            return (
                "Its latest heartbeat is not shown. "
                "Make it send a JSON object of at most 8 KiB and 24 levels."
            )
        case Mishap.HELD_BACK:
            return (
                f"It is sending more than {RATE} messages a second, so its reports are merged or "
                "held back, and may show late. If this lasts, look for a thing that reports "
                "without pause or a routine that keeps starting."
            )
        case _:
            assert_never(mishap)
