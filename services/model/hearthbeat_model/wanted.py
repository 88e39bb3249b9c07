"""The `set` of a command or a step: what any thing may be asked for, and what one thing takes."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import AfterValidator, Field, ValidationError

from hearthbeat_model.fields import SETTABLE, is_settable, row_of, spelled
from hearthbeat_model.state import TOGGLE, Limit, State, Value

MAX_SET = 32
_MOST_NAMED = 12


def _settable(wanted: dict[str, Value]) -> dict[str, Value]:
    checked: dict[str, Value] = {}
    for key, given in wanted.items():
        if not is_settable(field := spelled(key)):
            known = ", ".join(SETTABLE)
            raise ValueError(f"{key[:100]!r} cannot be set; use {known} or setting.<name>")
        if field in checked:
            raise ValueError(f"{field} is given twice")
        row, value = row_of(field), given
        if isinstance(value, str):
            value = value.strip().lower() if row.pattern or row.toggles else value.strip()
        if not row.accepts(value):
            why = {"error": ValueError(f"{field} must be {row.expected}")}
            raise ValidationError.from_exception_data(
                "Set", [{"type": "value_error", "loc": (field,), "input": given, "ctx": why}]
            )
        checked[field] = value
    return checked


Set = Annotated[
    dict[str, Value],
    Field(min_length=1, max_length=MAX_SET, examples=[{"light.on": True, "light.brightness": 80}]),
    AfterValidator(_settable),
]


def choice_for(value: Value, limit: Limit | None) -> str | None:
    """The thing's own spelling of a choice."""
    choices = (limit and limit.choices) or ()
    if value in choices:
        return str(value)
    return next((it for it in choices if it.casefold() == str(value).casefold()), None)


def misfit(field: str, value: Value, limit: Limit | None) -> str | None:
    """What a thing with this limit takes, in words, if it does not take `value`."""
    row = row_of(field, limit)
    if limit is None or row.clamped or (row.toggles and value == TOGGLE):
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


def in_its_spelling(wanted: State, limits: Mapping[str, Limit]) -> State:
    return {field: choice_for(value, limits.get(field)) or value for field, value in wanted.items()}
