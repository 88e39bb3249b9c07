"""Where a device's firmware version is read from, and when a group's offline rate stands out."""

import json

import pytest

from hearthbeat_ingest.core import reports
from hearthbeat_ingest.core.offline_rates import StatusCounts, stands_out

INFO = {"Module": "Sonoff Basic", "Version": "14.3.0(release-tasmota)"}


@pytest.mark.parametrize(
    ("kind", "topic", "payload", "version"),
    [
        ("node", "telemetry", {"firmware": " 1.4.2\r\n"}, "1.4.2"),
        ("battery", "telemetry", {"firmware": 12}, "12"),
        ("node", "telemetry", {"firmware": "x" * 5000}, "x" * 64),
        ("node", "telemetry", {"firmware": True}, None),
        ("node", "telemetry", {"firmware": {"major": 1}}, None),
        ("node", "telemetry", {"firmware": "1\0"}, None),
        ("node", "telemetry", {"firmware": "\x1b[2J"}, None),
        ("node", "telemetry", {"firmware": " "}, None),
        ("hub", "firmware", b"\xef\xbb\xbf0.4.0\n", "0.4.0"),
        ("hub", "firmware", b"\xff", None),
        ("tasmota", "tele.INFO1", {"Info1": INFO}, "14.3.0(release-tasmota)"),
        ("tasmota", "tele.INFO1", INFO, "14.3.0(release-tasmota)"),
        ("tasmota", "tele.INFO1", {"Info1": 3}, None),
        ("tasmota", "tele.INFO1", b"[" * 2000, None),
        ("shelly", "announce", {"gen": 2, "ver": "1.4.4"}, "1.4.4"),
        ("generic", "announce", {"ver": "1.4.4"}, None),
        ("esphome", "sensor.firmware.state", b"2024.6.1 Jul  3 2024, 09:15:02", "2024.6.1"),
        ("esphome", "sensor.esphome_version.state", b"2026.1.0 (config hash 0x1a)", "2026.1.0"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_version_is_one_short_line_and_its_message_is_a_sign_of_life(
    kind, topic, payload, version
):
    sent = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    report = reports.read(kind, [(topic, sent, 5.0)])
    assert (report.firmware, report.last_seen, report.unreadable) == (version, 5.0, 0)


def test_the_latest_version_counts_though_a_heartbeat_without_one_follows():
    published = [("firmware", b"1", 1.0), ("firmware", b"2", 2.0), ("telemetry", b"{}", 3.0)]
    assert reports.read("hub", published).firmware == "2"


@pytest.mark.parametrize(
    ("group", "rest", "marked"),
    [
        (StatusCounts(800, 200), StatusCounts(9800, 200), True),
        (StatusCounts(10, 10), StatusCounts(98, 2), True),
        (StatusCounts(0, 19), StatusCounts(9800, 200), False),  # Too few.
        (StatusCounts(28, 2), StatusCounts(9800, 200), False),  # Chance.
        (StatusCounts(97_500, 2500), StatusCounts(882_000, 18_000), False),  # Sure, but slight.
        (StatusCounts(980, 20, not_heard_from=5000), StatusCounts(9800, 200), False),
        (StatusCounts(500, 500), StatusCounts(), False),  # Nothing to compare with.
    ],
)
def test_a_group_stands_out_only_when_it_is_surely_and_much_worse(group, rest, marked):
    whole = StatusCounts(group.online + rest.online, group.offline + rest.offline)
    assert stands_out(group, whole) == marked
