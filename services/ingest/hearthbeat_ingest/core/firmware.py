"""The firmware version that a device says it runs, wherever its kind of firmware says it."""

import re
from collections.abc import Callable

from pydantic_core import from_json

from hearthbeat_ingest.core.kinds import DeviceKind

MAX_LENGTH = 64
_LONGEST_PAYLOAD_BYTES = 2048
# ESPHome's `version` sensor adds details of the build, which no two devices would share.
_ESPHOME_BUILD = re.compile(r" (\(config hash |[A-Z][a-z]{2} +\d+ \d{4}, ).*")


def version(stated: object) -> str | None:
    """Give a text or a number as one short line, or None when it cannot be shown as one."""
    if type(stated) not in (str, int, float):
        return None
    line = " ".join(str(stated).split())[:MAX_LENGTH].rstrip()
    return line if line and line.isprintable() else None


def stated_on(kind: str, topic: str, payload: bytes) -> str | None:
    """Read a message on one of `TOPICS`."""
    own_kind, read = TOPICS[topic]
    if own_kind not in (None, kind) or len(payload) > _LONGEST_PAYLOAD_BYTES:
        return None
    try:
        return version(read(payload.decode("utf-8-sig")))
    except ValueError:
        return None


def _member(name: str, *, inside: str | None = None) -> Callable[[str], object]:
    """Make a reader of one JSON member. `inside` may be missing, as it is in older Tasmota."""

    def read(text: str) -> object:
        document = from_json(text)
        if isinstance(document, dict):
            document = document.get(inside, document)
        return document.get(name) if isinstance(document, dict) else None

    return read


def _without_build(text: str) -> str:
    return _ESPHOME_BUILD.sub("", text)


# The kind of device that uses each topic (None for any), and the reader of its payload. Topics are
# under the device's prefix, spelled as NATS subjects.
TOPICS: dict[str, tuple[DeviceKind | None, Callable[[str], object]]] = {
    "firmware": (None, str),
    "tele.INFO1": (DeviceKind.TASMOTA, _member("Version", inside="Info1")),
    "sensor.firmware.state": (DeviceKind.ESPHOME, _without_build),
    "sensor.esphome_version.state": (DeviceKind.ESPHOME, _without_build),
    "announce": (DeviceKind.SHELLY, _member("ver")),
}
