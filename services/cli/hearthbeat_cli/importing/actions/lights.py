"""Translates the data of `light.turn_on`, `turn_off` and `toggle` into a lamp's fields."""

import colorsys
from functools import partial
from typing import Any

from hearthbeat_cli.importing.actions.request import ActionRequest, NoStep, ours
from hearthbeat_cli.importing.durations import number_of
from hearthbeat_cli.importing.readings import Scale, ValueKind
from hearthbeat_cli.importing.templates.conversion import data_of, text_of
from hearthbeat_cli.importing.templates.operators import arithmetic, compared
from hearthbeat_cli.importing.templates.values import (
    FALSE,
    NONE,
    TRUE,
    Code,
    Const,
    Value,
    filtered,
    spread,
)

_OF_255 = Scale(2.55)
_LEVELS = {"brightness": _OF_255, "brightness_pct": Scale()}
_STEPS = {"brightness_step": _OF_255, "brightness_step_pct": Scale()}
_WHITES = ("color_temp_kelvin", "kelvin", "color_temp")
_COLOURS = ("rgb_color", "hs_color", "color_name")
# The commonest CSS colour names. An action with any other name stays a `call` step.
_NAMED = {
    "red": "ff0000", "green": "008000", "blue": "0000ff", "white": "ffffff", "yellow": "ffff00",
    "orange": "ffa500", "purple": "800080", "pink": "ffc0cb", "cyan": "00ffff", "lime": "00ff00",
    "magenta": "ff00ff", "gold": "ffd700", "violet": "ee82ee",
}  # fmt: skip
DATA = (*_LEVELS, *_STEPS, *_WHITES, *_COLOURS, "effect", "transition")


def wanted(request: ActionRequest) -> dict[str, Any]:
    request.takes(*(("transition",) if request.service == "turn_off" else DATA))
    if request.service == "turn_off":
        return {"light.on": False}
    data, draft = request.data, request.draft
    found: dict[str, Any] = {"light.on": "toggle" if request.service == "toggle" else True}
    for key in data.keys() & _LEVELS.keys():
        shines = spread(data[key], partial(_shines, request))
        if shines == FALSE:
            return {"light.on": False}
        if shines != TRUE and request.service != "toggle":
            found["light.on"] = data_of(shines)
        level = spread(data[key], partial(_level, scale=_LEVELS[key]))
        found["light.brightness"] = data_of(level)
    for key in data.keys() & _STEPS.keys():
        by = round(float(request.known(key)) / _STEPS[key].factor)
        found = {"light.brightness": {"by": by}} | (found if by > 0 else {})
        if by < 0:
            draft.changed("Dimming stops at 1%, where Home Assistant switches the lamp off.")
    for key in data.keys() & set(_WHITES):
        white = number_of(data[key])
        if key != "color_temp_kelvin":
            draft.remark(f"{key} is taken as it was meant. Today's Home Assistant refuses it.")
        kelvin = arithmetic(Const(1_000_000), "//", white) if key == "color_temp" else white
        found["light.colorTemp"] = data_of(
            ours(kelvin, digits=0) if type(kelvin) is Const else kelvin
        )
    for key in data.keys() & set(_COLOURS):
        found["light.color"] = _colour(key, request.known(key))
    return found | ({"light.effect": text_of(data["effect"])} if "effect" in data else {})


def _anothers(value: Value) -> Code | None:
    """Our own reading of another lamp's brightness, if the value is just that reading."""
    is_one = (
        isinstance(value, Code) and value.unscaled and value.unscaled[0].factor == _OF_255.factor
    )
    return value.unscaled[1] if isinstance(value, Code) and value.unscaled and is_one else None


def _shines(request: ActionRequest, level: Value) -> Value:
    if _anothers(level) or level == NONE:
        return TRUE
    return compared(request.draft, number_of(level), ">", Const(0))


def _level(value: Value, scale: Scale) -> Value:
    if scale == _OF_255 and (same := _anothers(value)):
        return same
    if value == NONE:
        return value
    percent = ours(value, scale, digits=0)
    if isinstance(percent, Const):
        return Const(min(max(percent.value, 1), 100))
    return filtered(percent, "clamp", Const(1), Const(100), kind=ValueKind.NUMBER)


def _colour(key: str, given: Any) -> str:
    if key == "color_name":
        if (name := str(given).replace(" ", "").lower()) not in _NAMED:
            raise NoStep
        return f"#{_NAMED[name]}"
    if key == "hs_color":
        shares = colorsys.hsv_to_rgb(float(given[0]) / 360, float(given[1]) / 100, 1)
        given = [round(it * 255) for it in shares]
    return "#" + bytes(int(it) for it in given).hex()
