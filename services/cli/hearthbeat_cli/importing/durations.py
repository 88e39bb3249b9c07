"""Durations and times of day, in each of Home Assistant's spellings."""

import re
from typing import Any

from hearthbeat_cli.importing.draft import RoutineDraft, given
from hearthbeat_cli.importing.faults import Unsupported
from hearthbeat_cli.importing.folder.yaml_file import Sexagesimal
from hearthbeat_cli.importing.readings import ValueKind
from hearthbeat_cli.importing.templates import times
from hearthbeat_cli.importing.templates.conversion import data_of, value_of
from hearthbeat_cli.importing.templates.operators import arithmetic, compared
from hearthbeat_cli.importing.templates.values import (
    Const,
    Record,
    Span,
    Text,
    Value,
    choice,
    code,
    filtered,
    spread,
)
from hearthbeat_model.time_of_day import clock_text, clock_time

_PERIOD = re.compile(r"([-+]?)(\d+):(\d+)(?::(\d+(?:\.\d*)?))?")


def seconds_of(draft: RoutineDraft, config: Any) -> Value:
    return spread(value_of(draft, config), lambda it: _seconds(draft, it))


def _seconds(draft: RoutineDraft, value: Value) -> Value:
    match value:
        case Const(value=dict() as amounts):
            return _seconds(draft, Record({unit: Const(it) for unit, it in amounts.items()}))
        case Record(parts=parts) if parts.keys() <= times.UNITS.keys():
            return times.span({unit: number_of(it) for unit, it in parts.items()}).seconds
        case Const(value=str() as text) if found := _PERIOD.fullmatch(text.strip()):
            total = int(found[2]) * 3600 + int(found[3]) * 60 + float(found[4] or 0)
            return Const(-total if found[1] == "-" else total)
        case Const():
            return number_of(value)
        case Span():
            return value.seconds
    if code(value).kind is ValueKind.NUMBER:
        return value
    as_clock = arithmetic(filtered(value, "minutes", kind=ValueKind.NUMBER), "*", Const(60))
    if isinstance(value, Text):
        return _of_a_clock(value) or as_clock
    return choice(
        compared(draft, Const(":"), "in", filtered(value, "string")), as_clock, number_of(value)
    )


def _of_a_clock(text: Text) -> Value | None:
    """The seconds in text such as `00:{{ minutes }}:00`, where a part need not have two digits."""
    parts: list[Value] = []
    for piece in text.pieces:
        is_written = isinstance(piece, Const)
        parts += [Const(it) for it in str(piece.value).split(":") if it] if is_written else [piece]  # type: ignore[union-attr]
    if len(parts) != 1 + sum(str(it.value).count(":") for it in text.pieces if type(it) is Const):
        return None
    units = zip(("hours", "minutes", "seconds"), map(number_of, parts), strict=False)
    return times.span(dict(units)).seconds if len(parts) in (2, 3) else None


def number_of(value: Value) -> Value:
    def one(it: Value) -> Value:
        if not isinstance(it, Const):
            return (
                it
                if code(it).kind is ValueKind.NUMBER
                else filtered(it, "float", kind=ValueKind.NUMBER)
            )
        if it.value is None:
            return it
        try:
            number = float(given(it.value))
        except (TypeError, ValueError):
            raise Unsupported(f"{str(it.value)[:60]!r} stands where a number must.") from None
        return Const(int(number) if number.is_integer() else number)

    return spread(value, one)


def whole_seconds(draft: RoutineDraft, seconds: Value, least: int = 0) -> Any:
    if not isinstance(seconds, Const):
        return data_of(seconds)
    if (whole := max(round(seconds.value), least)) != seconds.value:
        draft.changed(f"{seconds.value:g} s becomes {whole} s, since times are whole seconds here.")
    return whole


def hold_of(draft: RoutineDraft, config: Any) -> dict[str, Any]:
    """`for`, as a trigger's or a condition's own key."""
    seconds = whole_seconds(draft, seconds_of(draft, config)) if config else 0
    return {"forSeconds": seconds} if seconds else {}


def offset_minutes(draft: RoutineDraft, config: Any) -> int:
    if not isinstance(seconds := seconds_of(draft, config or 0), Const):
        raise Unsupported("An offset is a template.")
    if (minutes := round(seconds.value / 60)) * 60 != seconds.value:
        draft.changed(f"An offset of {seconds.value:g} s becomes {minutes} whole minutes.")
    return int(minutes)


def time_of_day(draft: RoutineDraft, config: Any) -> str | None:
    """The time of day as text, or None if the value is no time, and so may be an entity."""
    if isinstance(config, Sexagesimal):
        why = "YAML reads it as a number, which Home Assistant refuses"
        draft.changed(f"{config.text} is taken as a time. With no quotes, {why}.")
        config = config.text
    at = clock_time(":".join(part.zfill(2) for part in str(given(config)).strip().split(":")))
    return None if at is None else clock_text(at)
