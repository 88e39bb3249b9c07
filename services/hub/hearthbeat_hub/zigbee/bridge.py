"""What Zigbee2MQTT says about itself under `bridge/`: devices, groups and failures."""

import json
import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import BaseModel, StringConstraints, TypeAdapter, ValidationError
from pydantic_core import to_json

from hearthbeat_hub.route import Skipped
from hearthbeat_hub.zigbee.exposes import Layout, lay_out
from hearthbeat_hub.zigbee.field import Expose
from hearthbeat_model.state import ReadOutcome

log = logging.getLogger(__name__)

FAILURE = re.compile(r"(?:z2m: )?Publish '(get|set)' '([^']*)' to '(.*?)' failed: (.*)", re.DOTALL)
NO_CONVERTER = re.compile("No converter available for 'get' '([^']*)'")
NO_CONVERTER_ON = re.compile("No converter available for '([^']*)' on '(.*?)': \\(\"\"\\)")
# The coordinator could not send, which says nothing about the device.
RADIO_TROUBLE = re.compile(
    "SRSP|BUFFER_FULL|MEM_ERROR|TABLE_FULL|NO_RESOURCES|TRANSACTION_OVERFLOW|CHANNEL_ACCESS_FAILURE"
    "|BUSY|Failed to send request|not been initialized"
)
NOT_THE_RADIO = re.compile(r"\(Status '|out of range|Cannot read prop|is missing|must be a")


class Definition(BaseModel):
    vendor: str | None = None
    model: str | None = None
    description: str | None = None
    options: list[object] | None = None
    exposes: list[object] | None = None


class Endpoint(BaseModel):
    name: str | None = None
    configured_reportings: list[object] = []


class DeviceEntry(BaseModel):
    """One item of `bridge/devices`, as Zigbee2MQTT writes it."""

    ieee_address: Annotated[str, StringConstraints(pattern="^0x[0-9a-fA-F]{1,16}$")]
    friendly_name: Annotated[str, StringConstraints(pattern=r"^[^+#\x00]+$", max_length=4096)]
    type: str | None = None
    power_source: str | None = None
    disabled: bool | None = None
    definition: Definition | None = None
    endpoints: dict[str, Endpoint] | None = None


@dataclass(frozen=True, slots=True)
class Listing:
    """What the hub keeps of a device in `bridge/devices`."""

    ieee: str
    name: str
    vendor: str
    model: str
    sleepy: bool
    layout: Layout
    hides_failures: bool
    """The device's converter logs nothing when a read fails. Hue lamps are like this."""
    fades: bool
    """The device has a `transition` option.

    Tuya's converters refuse a whole write that holds one.
    """
    may_chatter: bool
    """The device may send, unasked, a message that is not about the field that is being read."""
    gangs: Mapping[int, str] = field(default_factory=dict)
    """The names of the device's Zigbee endpoints, by number. Zigbee2MQTT 1 gives none."""


@dataclass(frozen=True, slots=True)
class Coordinator:
    ieee: str


@dataclass(frozen=True, slots=True)
class Unreadable:
    """A device that is still there, but is being interviewed or is described wrongly."""

    ieee: str
    skipped: Skipped | None = None


class Member(BaseModel):
    ieee_address: str
    endpoint: int | None = None


class GroupEntry(BaseModel):
    id: int
    friendly_name: str = ""
    members: list[Member] = []


class Subject(BaseModel):
    ieee_address: str = ""


class BridgeEvent(BaseModel):
    type: str
    data: Subject = Subject()


class LogLine(BaseModel):
    level: str
    message: str


@dataclass(frozen=True, slots=True)
class Failure:
    """A `/get` or `/set` that went wrong. `key` comes without its gang's suffix.

    `name` is empty when Zigbee2MQTT does not say which device it has no converter for.
    """

    is_write: bool
    key: str
    name: str
    outcome: ReadOutcome
    sent: bool = True


Listed = Listing | Unreadable | Coordinator
_Layouts = dict[tuple[bytes, str], Layout]
EXPOSES = TypeAdapter(list[Expose])
GROUPS = TypeAdapter(list[GroupEntry])


def parse_devices(payload: bytes) -> list[Listed]:
    """Parse `bridge/devices`.

    Each device is reduced as soon as it is parsed, because the whole list would take 30 MB for 500
    devices.
    """
    layouts: _Layouts = {}

    def reduce(raw: dict[str, Any]) -> object:
        if "ieee_address" not in raw or "friendly_name" not in raw:
            return raw
        try:
            return _listing(DeviceEntry.model_validate(raw), layouts)
        except ValueError as error:
            cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
            log.warning("Zigbee2MQTT describes %.80r wrongly: %s", raw["friendly_name"], cause)
            return Unreadable(
                str(raw["ieee_address"]), Skipped(str(raw["friendly_name"]), str(cause))
            )

    entries = json.loads(payload, object_hook=reduce)
    if not isinstance(entries, list):
        raise ValueError("it is not a list")
    return [entry for entry in entries if isinstance(entry, Listed)]


def _listing(entry: DeviceEntry, layouts: _Layouts) -> Listed | None:
    if entry.type == "Coordinator":
        return Coordinator(entry.ieee_address)
    if entry.disabled:
        return None
    if not entry.definition or not entry.definition.exposes:
        return Unreadable(entry.ieee_address)
    model = exposes, description = (
        to_json(entry.definition.exposes),
        entry.definition.description or "",
    )
    if model not in layouts:
        layouts[model] = lay_out(EXPOSES.validate_json(exposes), description)
    power = (entry.power_source or "unknown").lower()
    on_battery = power == "battery" or (power == "unknown" and entry.type == "EndDevice")
    return Listing(
        ieee=entry.ieee_address,
        name=entry.friendly_name,
        vendor=entry.definition.vendor or "",
        model=entry.definition.model or "",
        sleepy=on_battery and not layouts[model].is_lock,
        layout=layouts[model],
        hides_failures=b'"hue_native_control"' in to_json(entry.definition.options),
        fades=b'"transition"' in to_json(entry.definition.options),
        may_chatter=_may_chatter(entry, layouts[model]),
        gangs={
            int(n): e.name for n, e in (entry.endpoints or {}).items() if e.name and n.isdecimal()
        },
    )


def _may_chatter(entry: DeviceEntry, layout: Layout) -> bool:
    fields = [field for gang in layout.gangs.values() for field in gang.values()]
    if entry.endpoints is None or any(field.sensed for field in fields):
        return True
    reported = sum(len(endpoint.configured_reportings) for endpoint in entry.endpoints.values())
    # What a plain plug reports is its one field, and that is as good as an answer.
    return reported > (1 if len(fields) == 1 else 0)


def parse_failure(line: LogLine) -> Failure | None:
    if found := NO_CONVERTER.search(line.message):
        return Failure(False, found[1], "", ReadOutcome.REFUSED, sent=False)
    if found := NO_CONVERTER_ON.search(line.message):
        return Failure(False, found[1], found[2], ReadOutcome.REFUSED, sent=False)
    if not (found := FAILURE.match(line.message)):
        return None
    verb, key, name, error = found.groups()
    if RADIO_TROUBLE.search(error):
        outcome = ReadOutcome.BUSY
    elif "ZCL command" in error and not NOT_THE_RADIO.search(error):
        outcome = ReadOutcome.NO_ANSWER
    else:
        # The device answered with a status, or a converter threw before anything was sent.
        outcome = ReadOutcome.REFUSED
    return Failure(verb == "set", key, name, outcome)


def says_online(payload: bytes) -> bool:
    """Zigbee2MQTT 1 sends the bare word, and version 2 sends `{"state": "online"}`."""
    return b"online" in payload
