"""What Zigbee2MQTT says about itself under `bridge/`: devices, settings and failures."""

import json
import logging
import re
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, StringConstraints, TypeAdapter, ValidationError
from pydantic_core import to_json

from hearthbeat_hub.zigbee.codecs import number
from hearthbeat_hub.zigbee.exposes import Expose, Layout, lay_out
from hearthbeat_model.state import ReadOutcome

log = logging.getLogger(__name__)

FAILURE = re.compile(r"(?:z2m: )?Publish '(get|set)' '([^']*)' to '(.*?)' failed: (.*)", re.DOTALL)
# The coordinator could not send, which says nothing about the device.
RADIO_TROUBLE = re.compile(
    "SRSP|BUFFER_FULL|MEM_ERROR|TABLE_FULL|NO_RESOURCES|TRANSACTION_OVERFLOW|CHANNEL_ACCESS_FAILURE"
    "|BUSY|Failed to send request|not been initialized"
)


class Definition(BaseModel):
    vendor: str | None = None
    model: str | None = None
    exposes: list[object] | None = None


class Entry(BaseModel):
    ieee_address: Annotated[str, StringConstraints(pattern="^0x[0-9a-fA-F]{1,16}$")]
    friendly_name: Annotated[str, StringConstraints(pattern=r"^[^+#\x00]+$", max_length=4096)]
    type: str | None = None
    power_source: str | None = None
    disabled: bool | None = None
    definition: Definition | None = None


@dataclass(frozen=True, slots=True)
class Listing:
    """A device in `bridge/devices`."""

    ieee: str
    name: str
    vendor: str
    model: str
    sleepy: bool
    layout: Layout


@dataclass(frozen=True, slots=True)
class Unreadable:
    """A device that is still there, but is being interviewed or is described wrongly."""

    ieee: str


class Options(BaseModel):
    optimistic: bool | None = None
    transition: object = None


class Advanced(BaseModel):
    cache_state: bool = True
    output: str = "json"
    adapter_concurrent: int | None = None


class Settings(BaseModel):
    """The `config` of `bridge/info`. Whatever is not stated has Zigbee2MQTT's default."""

    advanced: Advanced = Advanced()
    device_options: Options = Options()
    devices: dict[str, Options] = {}
    groups: dict[str, Options] = {}

    def echoes(self, ieee: str) -> bool:
        own = self.devices.get(ieee, self.device_options).optimistic
        return (self.device_options.optimistic if own is None else own) is not False

    def fade_seconds(self, ieee: str) -> float:
        own = self.devices.get(ieee, self.device_options).transition
        return max(number(self.device_options.transition if own is None else own) or 0, 0)


class Info(BaseModel):
    config: Settings = Settings()


class Member(BaseModel):
    ieee_address: str


class Group(BaseModel):
    id: int
    members: list[Member] = []


class LogLine(BaseModel):
    level: str
    message: str


@dataclass(frozen=True, slots=True)
class Failure:
    """A `/get` or `/set` that went wrong. `key` comes without its gang's suffix."""

    is_write: bool
    key: str
    name: str
    outcome: ReadOutcome


EXPOSES = TypeAdapter(list[Expose])
GROUPS = TypeAdapter(list[Group])


def parse_devices(payload: bytes) -> list[Listing | Unreadable]:
    """Each device is reduced as it is parsed: the whole list would take 30 MB for 500 of them."""
    layouts: dict[bytes, Layout] = {}

    def reduce(raw: dict[str, Any]) -> object:
        if "ieee_address" not in raw or "friendly_name" not in raw:
            return raw
        try:
            return _listing(Entry.model_validate(raw), layouts)
        except ValueError as error:
            cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
            log.warning("Zigbee2MQTT describes %.80r wrongly: %s", raw["friendly_name"], cause)
            return Unreadable(str(raw["ieee_address"]))

    entries = json.loads(payload, object_hook=reduce)
    if not isinstance(entries, list):
        raise ValueError("it is not a list")
    return [entry for entry in entries if isinstance(entry, Listing | Unreadable)]


def _listing(entry: Entry, layouts: dict[bytes, Layout]) -> Listing | Unreadable | None:
    if entry.type == "Coordinator" or entry.disabled:
        return None
    if not entry.definition or not entry.definition.exposes:
        return Unreadable(entry.ieee_address)
    exposes = to_json(entry.definition.exposes)
    if exposes not in layouts:
        layouts[exposes] = lay_out(EXPOSES.validate_json(exposes))
    power = (entry.power_source or "unknown").lower()
    on_battery = power == "battery" or (power == "unknown" and entry.type == "EndDevice")
    return Listing(
        ieee=entry.ieee_address,
        name=entry.friendly_name,
        vendor=entry.definition.vendor or "",
        model=entry.definition.model or "",
        sleepy=on_battery and not layouts[exposes].is_lock,
        layout=layouts[exposes],
    )


def parse_failure(line: LogLine) -> Failure | None:
    if line.level != "error" or not (found := FAILURE.match(line.message)):
        return None
    verb, key, name, error = found.groups()
    if RADIO_TROUBLE.search(error):
        outcome = ReadOutcome.BUSY
    elif "ZCL command" in error and "(Status '" not in error:
        outcome = ReadOutcome.NO_ANSWER
    else:
        # The device answered with a status, or a converter threw before anything was sent.
        outcome = ReadOutcome.REFUSED
    return Failure(verb == "set", key, name, outcome)


def says_online(payload: bytes) -> bool:
    """Version 1 sends the bare word, and version 2 `{"state": "online"}`."""
    return b"online" in payload
