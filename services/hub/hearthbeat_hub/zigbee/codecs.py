"""Each kind of value, between Zigbee2MQTT's units and ours.

`decode` gives None for what is no reading (null, "n/a"). `encode` raises ValueError for what the
device cannot take. `same` compares a wanted value with a reported one at the device's resolution.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from hearthbeat_hub.zigbee import colour
from hearthbeat_model.state import Value

Payload = Mapping[str, object]

LONGEST_TEXT = 200
# Lamps convert to units of their own and back.
MIRED_TOLERANCE = 1
# Lamps clip a colour to their gamut and report the result. This is a distance in CIE xy.
COLOUR_TOLERANCE = 0.03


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

    values: tuple[str, ...] = ()

    def decode(self, raw: object, message: Payload) -> Value | None:
        return raw[:LONGEST_TEXT] if isinstance(raw, str) else number(raw)

    def encode(self, value: Value) -> object:
        for choice in self.values:
            if choice.casefold() == str(value).strip().casefold():
                return choice
        raise ValueError("not one of the device's choices")

    def same(self, wanted: Value, reported: Value) -> bool:
        return self.encode(wanted) == self.encode(reported)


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


@dataclass(frozen=True, slots=True)
class Bolt(Binary):
    """Written as `state` and read from `lock_state`, since a jam comes with `"state": "UNLOCK"`."""

    def decode(self, raw: object, message: Payload) -> Value | None:
        return True if raw == "locked" else False if raw == "unlocked" else None


@dataclass(frozen=True, slots=True)
class Between(Codec):
    def decode(self, raw: object, message: Payload) -> Value | None:
        return True if raw == "not_fully_locked" else None


@dataclass(frozen=True, slots=True)
class OpenOrClosed(Codec):
    """The position of a cover that knows only its two ends."""

    def decode(self, raw: object, message: Payload) -> Value | None:
        return 100 if raw == "OPEN" else 0 if raw == "CLOSE" else None

    def encode(self, value: Value) -> object:
        if _wanted_number(value) not in (0, 100):
            raise ValueError("this cover takes only 0 and 100")
        return "OPEN" if value else "CLOSE"


@dataclass(frozen=True, slots=True)
class Number(Codec):
    low: float = -math.inf
    high: float = math.inf
    step: float = 1

    def decode(self, raw: object, message: Payload) -> Value | None:
        return number(raw)

    def encode(self, value: Value) -> object:
        wanted = _wanted_number(value)
        if not self.low <= wanted <= self.high:
            raise ValueError("outside the device's range")
        stepped = round(round(wanted / self.step) * self.step, 4)
        return int(stepped) if stepped == int(stepped) else stepped


@dataclass(frozen=True, slots=True)
class Brightness(Codec):
    top: float = 254

    def decode(self, raw: object, message: Payload) -> Value | None:
        level = number(raw)
        return None if level is None else min(max(round(level * 100 / self.top), 1), 100)

    def encode(self, value: Value) -> object:
        return round(min(max(_wanted_number(value), 1), 100) * self.top / 100)


@dataclass(frozen=True, slots=True)
class ColourTemperature(Codec):
    """Kelvin as mireds. Outside its own mode the reading is only Zigbee2MQTT's estimate."""

    mode_property: str = "color_mode"
    low: float = 150
    high: float = 500

    def decode(self, raw: object, message: Payload) -> Value | None:
        mireds = number(raw)
        if mireds is None or not 50 <= mireds <= 1000:
            return None
        return None if message.get(self.mode_property) in ("xy", "hs") else round(1e6 / mireds)

    def encode(self, value: Value) -> int:
        return round(min(max(1e6 / max(_wanted_number(value), 1), self.low), self.high))

    def same(self, wanted: Value, reported: Value) -> bool:
        return abs(self.encode(wanted) - self.encode(reported)) <= MIRED_TOLERANCE


@dataclass(frozen=True, slots=True)
class Colour(Codec):
    mode_property: str = "color_mode"
    takes_xy: bool = True

    def decode(self, raw: object, message: Payload) -> Value | None:
        mode = message.get(self.mode_property)
        if not isinstance(raw, dict) or mode == "color_temp":
            return None
        x, y, hue, saturation = (number(raw.get(key)) for key in ("x", "y", "hue", "saturation"))
        if hue is not None and saturation is not None and (mode == "hs" or x is None):
            return colour.from_hue_saturation(hue, saturation)
        if x is not None and y is not None and 0 <= x <= 1 and 0 < y <= 1:
            return colour.from_xy(x, y)
        return None

    def encode(self, value: Value) -> object:
        if self.takes_xy:
            return dict(zip(("x", "y"), colour.to_xy(str(value)), strict=True))
        return dict(zip(("hue", "saturation"), colour.to_hue_saturation(str(value)), strict=True))

    def same(self, wanted: Value, reported: Value) -> bool:
        return math.dist(colour.to_xy(str(wanted)), colour.to_xy(str(reported))) <= COLOUR_TOLERANCE
