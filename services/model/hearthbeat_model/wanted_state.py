"""The `set` of a command or a step: what any thing may be asked for, and what one thing takes."""

import math
import unicodedata
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Annotated, TypeAlias, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, ValidationInfo

from hearthbeat_model.document import Document
from hearthbeat_model.features import Feature
from hearthbeat_model.field_row import LARGEST_NUMBER
from hearthbeat_model.fields import SETTABLE, is_settable, row_of, spelled
from hearthbeat_model.state import TOGGLE, FieldName, FieldType, Limit, State, Value, capability_of
from hearthbeat_model.templates import LONGEST_TEMPLATE, Computable, Template
from hearthbeat_model.time_of_day import clock_text, clock_time
from hearthbeat_model.typed_input import NOT_A_BOOLEAN

MAX_SET = 32
LONGEST_FADE = 3600
_MOST_NAMED = 12
_POWERS = frozenset(row.level_of for row in SETTABLE.values() if row.level_of)
_Value = TypeVar("_Value")


class By(Document):
    """A change from whatever the value is at the time. It stops at the end of the thing's range."""

    by: int | float
    """How much to add, or to take away if negative."""


WantedState: TypeAlias = dict[FieldName, Value | By]
"""A `State` that may also hold toggles and relative values."""
StepWantedState: TypeAlias = dict[FieldName, Value | By | Template]
"""A `WantedState` that may also hold templates."""


def _fault(field: str, given: object, expected: str) -> ValidationError:
    why = {"error": ValueError(f"{field} must be {expected}")}
    return ValidationError.from_exception_data(
        "Set", [{"type": "value_error", "loc": (field,), "input": given, "ctx": why}]
    )


def _relative(field: str, given: dict[object, object]) -> By:
    row = row_of(field)
    if row.type not in (FieldType.NUMBER, None):
        raise _fault(field, given, row.expected)
    span = row.range[1] - row.range[0] if row.range else LARGEST_NUMBER
    match [(str(key).strip().lower(), amount) for key, amount in given.items()]:
        case [("by", int() | float() as amount)] if (
            not isinstance(amount, bool)
            and 0 < abs(amount) <= span
            and (not row.whole or amount == int(amount))
        ):
            return By(by=amount)
    kind = "a whole number" if row.whole else "a number"
    within = f" from -{span:g} to {span:g}" if row.range else ""
    raise _fault(field, given, f'{{"by": N}} to be relative, with N {kind}{within} other than 0')


def _settable(wanted: object, *, computable: bool = False) -> object:
    if not isinstance(wanted, dict) or len(wanted) > MAX_SET:
        return wanted
    checked: StepWantedState = {}
    for key, given in wanted.items():
        if not is_settable(field := spelled(str(key))):
            known = ", ".join(SETTABLE)
            raise ValueError(f"{str(key)[:100]!r} cannot be set; use {known} or setting.<name>")
        if field in checked:
            raise ValueError(f"{field} is given twice")
        row, value = row_of(field), given
        if computable and isinstance(value, dict | Template) and "template" in dict(value):
            try:
                checked[field] = Template.model_validate(value)
            except ValidationError:
                expected = f'{{"template": TEXT}}, with 1 to {LONGEST_TEMPLATE} characters of text'
                raise _fault(field, given, expected) from None
            continue
        if isinstance(value, dict | By):
            checked[field] = _relative(field, dict(value))
            continue
        if isinstance(value, str):
            is_a_word = row.pattern or row.type is FieldType.BOOLEAN
            value = value.strip().lower() if is_a_word else value.strip()
        if not isinstance(value, Value) or not row.accepts(value):
            raise _fault(field, given, row.expected)
        checked[field] = value
    return checked


Set = Annotated[
    dict[str, Value | By],
    Field(min_length=1, max_length=MAX_SET, examples=[{"light.on": True, "light.brightness": 80}]),
    BeforeValidator(_settable),
]
StepSet = Annotated[
    dict[str, Value | By | Template],
    Field(min_length=1, max_length=MAX_SET, examples=[{"light.on": True, "light.brightness": 80}]),
    BeforeValidator(partial(_settable, computable=True)),
]


def can_fade(fields: Iterable[str]) -> bool:
    return any(row_of(field).fades for field in fields)


def _has_something_to_fade(seconds: _Value, info: ValidationInfo) -> _Value:
    if "set" in info.data and not can_fade(info.data["set"]):
        fading = ", ".join(field for field, row in SETTABLE.items() if row.fades)
        raise ValueError(f"is only for a set that holds one of {fading}")
    return seconds


_Seconds = Annotated[
    float,
    Field(ge=0, le=LONGEST_FADE, description="How long lamps take to get there."),
    NOT_A_BOOLEAN,
]
TransitionSeconds = Annotated[_Seconds, AfterValidator(_has_something_to_fade)]
StepTransition = Annotated[Computable[_Seconds], AfterValidator(_has_something_to_fade)]


class Order(Document):
    """The body of a command."""

    set: Set
    """The values to set, by field, such as `{"light.on": true}`."""
    transition_seconds: TransitionSeconds | None = None
    """How long a lamp that can fade should take."""


def features_for(wanted: Mapping[str, object], transition_seconds: object) -> list[Feature]:
    """The features that a hub needs to carry out this `set`."""
    relative = [Feature.RELATIVE_VALUES] * has_relative(wanted)
    return relative + [Feature.FADES] * (transition_seconds is not None)


def without_levels_if_off(wanted: dict[str, _Value]) -> dict[str, _Value]:
    """Drops the other fields of a lamp or fan being switched off, as they would switch it on."""
    off = tuple(f"{capability_of(power)}." for power in _POWERS if wanted.get(power) is False)
    if not off:
        return wanted
    return {f: value for f, value in wanted.items() if f in _POWERS or not f.startswith(off)}


def has_relative(wanted: Mapping[str, object]) -> bool:
    return any(isinstance(value, By) for value in wanted.values())


def depends_on_state(field: str, value: Value | By, limit: Limit | None = None) -> bool:
    """Whether the value is a toggle or is relative.

    For a variable whose `limit` is not given, the text "toggle" is taken for a toggle.
    """
    if isinstance(value, str):
        return row_of(field, limit).is_toggle(value)
    return isinstance(value, By)


def definite(
    wanted: WantedState, state: Mapping[str, Value], limits: Mapping[str, Limit]
) -> State | None:
    """Works out toggles and relative values from `state`. None if `state` lacks a needed value.

    A lamp that is off counts as at 0%, and dimming it further leaves it off.
    """
    found: State = {}
    for field, value in wanted.items():
        present = state.get(field)
        if not isinstance(value, By):
            if depends_on_state(field, value, limits.get(field)):
                if not isinstance(present, bool):
                    return None
                value = not present
            found[field] = as_held(value, limits.get(field))
            continue
        if (power := row_of(field).level_of) and state.get(power) is False:
            if value.by < 0 and wanted.get(power) not in (True, TOGGLE):
                continue
            present = 0
        if present is None or isinstance(present, bool | str):
            return None
        aim = _moved(field, present, value.by, limits.get(field) or Limit())
        # A thing may stand outside the range that it can be set to, as in frost protection.
        if (aim - present) * value.by >= 0 or (power and present == 0):
            found[field] = aim
    return found


def _moved(field: str, present: float, by: float, limit: Limit) -> float:
    """Moves by at least one of the thing's own steps, or a three-speed fan would never move."""
    row, step = row_of(field), max(limit.step or 0, 0)
    aim = present + math.copysign(max(abs(by), step), by)
    if step and math.isfinite(aim / step):
        aim = round(aim / step) * step
    low, high = row.range or (-LARGEST_NUMBER, LARGEST_NUMBER)
    low = low if limit.min is None else max(low, limit.min)
    high = high if limit.max is None else min(high, limit.max)
    aim = round(min(max(aim, low), high), 0 if row.whole else 4)
    return int(aim) if aim == int(aim) else aim


def choice_for(value: Value, limit: Limit | None) -> str | None:
    """The thing's own spelling of a choice."""
    choices = (limit and limit.choices) or ()
    if value in choices:
        return str(value)
    return next((it for it in choices if _folded(it) == _folded(str(value))), None)


def _folded(text: str) -> str:
    """Keyboards differ in how they spell an accent."""
    return unicodedata.normalize("NFC", text).casefold()


def as_held(value: Value, limit: Limit | None) -> Value:
    """The value as a thing with this limit spells it: its own choice, or `7:05` as `07:05`."""
    if limit and limit.type is FieldType.TIME and (at := clock_time(value)) is not None:
        return clock_text(at)
    return choice_for(value, limit) or value


def misfit(field: str, value: Value | By, limit: Limit | None) -> str | None:
    """What a thing with this limit takes, in words, if it does not take `value`."""
    row = row_of(field, limit)
    if isinstance(value, By) and row.type not in (FieldType.NUMBER, None):
        return "a definite value, since it is not a number"
    if limit is None or row.clamped or isinstance(value, By) or row.is_toggle(value):
        return None
    if limit.choices:
        if choice_for(value, limit) is not None:
            return None
        more = len(limit.choices) - _MOST_NAMED
        return f"one of {', '.join(limit.choices[:_MOST_NAMED])}" + f" or {more} more" * (more > 0)
    if not row.accepts(value):
        return row.expected
    if isinstance(value, bool | str):
        return None
    low, high = limit.min, limit.max
    if low is not None and high is not None:
        if limit.step == high - low and value not in (low, high):
            return f"{low:g} or {row.quantity(high)}"
        return None if low <= value <= high else f"from {low:g} to {row.quantity(high)}"
    if low is not None and value < low:
        return f"at least {row.quantity(low)}"
    return f"at most {row.quantity(high)}" if high is not None and value > high else None
