"""A device's text as a field's value, and back.

`decode` gives None, or raises `ValueError`, for text that says nothing about the field.
"""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol

from hearthbeat_model import colour
from hearthbeat_model.state import Value

LONGEST_TEXT = 255
# What Home Assistant takes for "no value".
_NOTHING = frozenset({"", "None"})


class Decoder(Hashable, Protocol):
    def decode(self, text: str) -> Value | None: ...


class Codec(Decoder, Protocol):
    def encode(self, value: Value) -> Value: ...


def number(text: str | float) -> int | float:
    value = float(text)
    if not math.isfinite(value):
        raise ValueError("not a number")
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


@dataclass(frozen=True, slots=True)
class Words:
    """Fixed texts, each with its meaning."""

    meanings: tuple[tuple[str, Value], ...]

    def decode(self, text: str) -> Value | None:
        return next((value for word, value in self.meanings if word == text), None)

    def encode(self, value: Value) -> Value:
        for word, meaning in self.meanings:
            if meaning == value:
                return word
        raise ValueError("no word for it")


def flag(true: str, false: str) -> Words:
    return Words(((true, True), (false, False)))


@dataclass(frozen=True, slots=True)
class Text:
    choices: tuple[str, ...] | None = None

    def decode(self, text: str) -> Value | None:
        if self.choices is not None:
            return text if text in self.choices else None
        return None if text in _NOTHING else text[:LONGEST_TEXT].replace("\x00", "")

    def encode(self, value: Value) -> Value:
        return value


@dataclass(frozen=True, slots=True)
class NumberOrText:
    def decode(self, text: str) -> Value | None:
        try:
            return number(text)
        except ValueError:
            return None if text.lower() in ("nan", "inf", "-inf") else Text().decode(text)


@dataclass(frozen=True, slots=True)
class Number:
    """The field's value is the device's times `factor`, plus `offset`."""

    factor: float = 1
    offset: float = 0

    def decode(self, text: str) -> Value | None:
        if (self.factor, self.offset) == (1, 0):
            return number(text)
        return number(round(number(text) * self.factor + self.offset, 4))

    def encode(self, value: Value) -> Value:
        if (self.factor, self.offset) == (1, 0):
            return number(value)
        return number(round((float(value) - self.offset) / self.factor, 1))


def celsius(unit: str) -> Number:
    degrees = {"F": Number(5 / 9, -160 / 9), "K": Number(1, -273.15)}
    return degrees.get(unit.lstrip("°").upper(), Number())


@dataclass(frozen=True, slots=True)
class Percent:
    """A percentage for the hub, and a number between `zero` and `full` for the device."""

    zero: float = 0
    full: float = 100
    is_level: bool = False
    """The value is a brightness or a speed, and so at least 1. Being off is another field."""
    in_steps: bool = False
    """For a fan with a few speeds: a percentage is rounded up to the next speed."""

    def __post_init__(self) -> None:
        if self.zero == self.full:
            raise ValueError("a range has two equal ends")

    def decode(self, text: str) -> Value | None:
        share = (number(text) - self.zero) * 100 / (self.full - self.zero)
        if self.is_level and share <= 0:
            return None
        share = min(max(share, self.is_level), 100)
        return math.floor(share) if self.in_steps else round(float(share))

    def encode(self, value: Value) -> Value:
        exact = self.zero + float(value) * (self.full - self.zero) / 100
        whole = math.ceil(exact) if self.in_steps else round(exact)
        return max(whole, round(self.zero) + 1) if self.is_level else whole


@dataclass(frozen=True, slots=True)
class White:
    """A colour temperature in kelvin, which most lamps count in mireds."""

    in_kelvin: bool = False

    def decode(self, text: str) -> Value | None:
        value = number(text)
        return None if value < 1 else round(value if self.in_kelvin else 1e6 / value)

    def encode(self, value: Value) -> Value:
        return round(float(value) if self.in_kelvin else 1e6 / float(value))


class Colour(Enum):
    """A colour, which the device writes as numbers with commas between them."""

    HS = auto()
    XY = auto()
    RGB = auto()

    def decode(self, text: str) -> Value | None:
        first, second, *rest = map(number, text.split(","))
        if self is Colour.HS:
            return colour.from_hue_saturation(first, second)
        if self is Colour.XY:
            return colour.from_xy(first, second) if 0 <= first <= 1 and 0 < second <= 1 else None
        blue, *whites = rest
        channels = [max(channel + sum(whites), 0) for channel in (first, second, blue)]
        if not (most := max(channels)):
            return None
        return "#" + bytes(round(channel * 255 / most) for channel in channels).hex()

    def encode(self, value: Value) -> Value:
        return ",".join(map(str, self.parts(value)))

    def parts(self, value: Value) -> tuple[float, ...]:
        hue, saturation = colour.to_hue_saturation(str(value))
        if self is Colour.RGB:
            channels = bytes.fromhex(str(value)[1:])
            return tuple(round(channel * 255 / max(channels)) for channel in channels)
        return (hue, saturation) if self is Colour.HS else colour.to_xy(str(value))
