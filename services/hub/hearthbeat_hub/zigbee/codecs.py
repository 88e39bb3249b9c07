"""Each kind of value, between Zigbee2MQTT's units and ours.

`decode` gives None for what is no reading (null, "n/a"). `encode` raises ValueError for what the
device cannot take. `same` compares a wanted value with a reported one at the device's resolution.
"""

import math
import struct
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import ClassVar

from hearthbeat_model import colour
from hearthbeat_model.agreement import agrees, attainable
from hearthbeat_model.readings import LOW_BATTERY_PERCENT
from hearthbeat_model.state import Limit, Value

Payload = Mapping[str, object]

LONGEST_TEXT = 200
# A colour this close to a white, in CIE xy, is that white.
WHITE_DISTANCE = 0.008
# The state of a Hue bulb in white mode: flags, on, level, mireds, x, y.
HUE_WHITE = struct.Struct("<HBBHHH")
HUE_WHITE_FLAGS = 0b1111


def number(raw: object) -> float | None:
    """A finite number, which some converters spell as text."""
    if isinstance(raw, str):
        try:
            raw = float(raw)
        except ValueError:
            return None
    if isinstance(raw, bool) or not isinstance(raw, int | float):
        return None
    return raw if -1e15 < raw < 1e15 else None


def _wanted_number(value: Value) -> float:
    if (wanted := number(value)) is None:
        raise ValueError("not a number")
    return wanted


@dataclass(frozen=True, slots=True)
class Codec:
    """Text, or a choice among `values`."""

    key: ClassVar[str] = ""
    """The name of the field whose tolerance `same` uses."""
    values: tuple[str, ...] = ()

    @property
    def limit(self) -> Limit | None:
        return Limit(choices=self.values) if self.values else None

    def decode(self, raw: object, message: Payload) -> Value | None:
        return raw[:LONGEST_TEXT] if isinstance(raw, str) else number(raw)

    def encode(self, value: Value) -> object:
        for choice in self.values:
            if choice.casefold() == str(value).strip().casefold():
                return choice
        raise ValueError("not one of the device's choices")

    def same(self, wanted: Value, reported: Value) -> bool:
        self.encode(wanted)  # Raises for a value that the device cannot take, and so cannot have.
        return agrees(self.key, wanted, reported, self.limit)


@dataclass(frozen=True, slots=True)
class Mode(Codec):
    """Some thermostats list `heat`, and report it as `manual`."""

    def decode(self, raw: object, message: Payload) -> Value | None:
        renamed = raw == "manual" and raw not in self.values and "heat" in self.values
        return "heat" if renamed else Codec.decode(self, raw, message)


@dataclass(frozen=True, slots=True)
class Choice(Codec):
    """A choice that the hub shows as text, although the device may take it as a number."""

    raw: tuple[object, ...] = ()

    @classmethod
    def among(cls, values: Iterable[object]) -> "Choice":
        words = {str(value): value for value in values if value not in (None, "")}
        return cls(tuple(words), tuple(words.values()))

    def decode(self, raw: object, message: Payload) -> Value | None:
        return str(raw)[:LONGEST_TEXT] if isinstance(raw, Value) and raw != "" else None

    def encode(self, value: Value) -> object:
        return self.raw[self.values.index(str(Codec.encode(self, value)))]


@dataclass(frozen=True, slots=True)
class Speed(Codec):
    """A fan's named speeds, slowest first, as equal shares of 100%."""

    @property
    def limit(self) -> Limit:
        return Limit(min=100 // len(self.values), max=100, step=100 / len(self.values))

    def decode(self, raw: object, message: Payload) -> Value | None:
        if raw not in self.values:
            return 0 if raw == "off" else None
        return round(100 * (self.values.index(str(raw)) + 1) / len(self.values))

    def encode(self, value: Value) -> object:
        count = len(self.values)
        return self.values[min(max(round(_wanted_number(value) * count / 100), 1), count) - 1]

    def same(self, wanted: Value, reported: Value) -> bool:
        return self.decode(self.encode(wanted), {}) == reported


@dataclass(frozen=True, slots=True)
class Binary(Codec):
    on: object = True
    off: object = False

    def decode(self, raw: object, message: Payload) -> Value | None:
        return True if raw == self.on else False if raw == self.off else None

    def encode(self, value: Value) -> object:
        if not isinstance(value, bool):
            raise ValueError("not true or false")
        return self.on if value else self.off


# A Zigbee warning device has to be given a length. Zigbee2MQTT's own `alarm` gives this one.
WARNING = Binary(
    on={"mode": "emergency", "level": "very_high", "duration": 300},
    off={"mode": "stop", "strobe": False, "duration": 0},
)


@dataclass(frozen=True, slots=True)
class Bolt(Binary):
    """A lock's bolt.

    It is written as `state` but read from `lock_state`, because a jam comes with `"state":
    "UNLOCK"`.
    """

    def decode(self, raw: object, message: Payload) -> Value | None:
        return True if raw == "locked" else False if raw == "unlocked" else None


@dataclass(frozen=True, slots=True)
class Between(Codec):
    """True while a lock's bolt is neither locked nor unlocked."""

    def decode(self, raw: object, message: Payload) -> Value | None:
        return True if raw == "not_fully_locked" else None


@dataclass(frozen=True, slots=True)
class FlagSource:
    """A Zigbee property that can raise a flag, such as smoke or a low battery.

    It does so with a value in `raised` or, if `raised` is empty, by being a low percentage.
    """

    name: str
    raised: tuple[object, ...] = ()
    lowered: tuple[object, ...] = ()

    def shown(self, message: Payload) -> bool | None:
        raw = message.get(self.name)
        if self.raised:
            return True if raw in self.raised else False if raw in self.lowered else None
        percent = number(raw)
        return None if percent is None else percent <= LOW_BATTERY_PERCENT


@dataclass(frozen=True, slots=True)
class AnyFlagSource(Codec):
    """A flag that is true while any of its sources raises it."""

    sources: tuple[FlagSource, ...] = ()

    def decode(self, raw: object, message: Payload) -> Value | None:
        shown = {source.shown(message) for source in self.sources}
        return True if True in shown else False if False in shown else None


@dataclass(frozen=True, slots=True)
class OpenOrClosed(Codec):
    """The position of a cover that knows only its two ends."""

    @property
    def limit(self) -> Limit:
        return Limit(min=0, max=100, step=100)

    def decode(self, raw: object, message: Payload) -> Value | None:
        return 100 if raw == "OPEN" else 0 if raw == "CLOSE" else None

    def encode(self, value: Value) -> object:
        if _wanted_number(value) not in (0, 100):
            raise ValueError("this cover takes only 0 and 100")
        return "OPEN" if value else "CLOSE"


@dataclass(frozen=True, slots=True)
class Number(Codec):
    low: float | None = None
    high: float | None = None
    step: float | None = 1

    @property
    def limit(self) -> Limit:
        return Limit(min=self.low, max=self.high, step=self.step)

    def decode(self, raw: object, message: Payload) -> Value | None:
        return number(raw)

    def encode(self, value: Value) -> object:
        wanted = _wanted_number(value)
        if (self.low is not None and wanted < self.low) or (
            self.high is not None and wanted > self.high
        ):
            raise ValueError("outside the device's range")
        stepped = attainable(self.key, wanted, self.limit)
        return int(stepped) if stepped == int(stepped) else stepped


@dataclass(frozen=True, slots=True)
class Position(Number):
    key = "cover.position"


@dataclass(frozen=True, slots=True)
class Setpoint(Number):
    key = "thermostat.target"


@dataclass(frozen=True, slots=True)
class Brightness(Codec):
    key = "light.brightness"
    top: float = 254

    def decode(self, raw: object, message: Payload) -> Value | None:
        level = number(raw)
        return None if level is None else min(max(round(level * 100 / self.top), 1), 100)

    def encode(self, value: Value) -> object:
        return round(min(max(_wanted_number(value), 1), 100) * self.top / 100)


@dataclass(frozen=True, slots=True)
class ColourTemperature(Codec):
    """Kelvin for the hub, mireds for the lamp.

    In colour mode the lamp's value is ignored, because it is old or only Zigbee2MQTT's estimate.
    """

    key = "light.colorTemp"
    suffix: str = ""
    """The suffix of the lamp's Zigbee properties, which names its gang."""
    low: float = 150
    high: float = 500

    @property
    def limit(self) -> Limit:
        return Limit(min=round(1e6 / self.high), max=round(1e6 / self.low))

    def decode(self, raw: object, message: Payload) -> Value | None:
        mireds = number(raw)
        if mireds is None or not 50 <= mireds <= 1000:
            return None
        mode, xy = message.get(f"color_mode{self.suffix}"), _xy(message.get(f"color{self.suffix}"))
        if mode == "xy" and xy:
            near = math.dist(xy, colour.white_xy(1e6 / mireds)) <= WHITE_DISTANCE
            return round(1e6 / mireds) if near or _is_hue_white(message, xy) else None
        return None if mode in ("xy", "hs") else round(1e6 / mireds)

    def encode(self, value: Value) -> int:
        return round(min(max(1e6 / max(_wanted_number(value), 1), self.low), self.high))


@dataclass(frozen=True, slots=True)
class Colour(Codec):
    key = "light.color"
    suffix: str = ""
    takes_xy: bool = True

    def decode(self, raw: object, message: Payload) -> Value | None:
        mode = message.get(f"color_mode{self.suffix}")
        if not isinstance(raw, dict) or mode == "color_temp":
            return None
        xy = _xy(raw)
        hue, saturation = (number(raw.get(key, raw.get(key[0]))) for key in ("hue", "saturation"))
        if hue is not None and saturation is not None and (mode == "hs" or xy is None):
            return colour.from_hue_saturation(hue, saturation)
        return colour.from_xy(*xy) if xy and not _is_hue_white(message, xy) else None

    def encode(self, value: Value) -> object:
        if self.takes_xy:
            return dict(zip(("x", "y"), colour.to_xy(str(value)), strict=True))
        return dict(zip(("hue", "saturation"), colour.to_hue_saturation(str(value)), strict=True))


def _xy(raw: object) -> tuple[float, float] | None:
    x, y = (number(raw.get(axis)) if isinstance(raw, dict) else None for axis in "xy")
    return (x, y) if x is not None and y is not None and 0 <= x <= 1 and 0 < y <= 1 else None


def _is_hue_white(message: Payload, xy: tuple[float, float]) -> bool:
    """A Hue bulb in white mode also gives that white's xy, so Zigbee2MQTT calls the mode `xy`.

    The bulb's own bytes tell, unless they are cached ones, which hold another xy.
    """
    try:
        flags, _, _, _, x, y = HUE_WHITE.unpack_from(bytes.fromhex(str(message["philips_raw"])))
    except (KeyError, ValueError, struct.error):
        return False
    is_current = math.dist(xy, (x / 0xFFFF, y / 0xFFFF)) < 0.0002
    return is_current and flags & HUE_WHITE_FLAGS == HUE_WHITE_FLAGS
