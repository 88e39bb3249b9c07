"""Python's dates and durations, which our templates hold as seconds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from hearthbeat_cli.importing.faults import Unsupported
from hearthbeat_cli.importing.readings import ValueKind
from hearthbeat_cli.importing.templates.operators import arithmetic
from hearthbeat_cli.importing.templates.values import (
    FALSE,
    NOW,
    Code,
    Const,
    Level,
    Moment,
    Span,
    Value,
    filtered,
    listed,
)

UNITS = {
    "days": 86400, "seconds": 1, "microseconds": 1e-6, "milliseconds": 1e-3, "minutes": 60,
    "hours": 3600, "weeks": 604_800,
}  # fmt: skip
_PARTS = {"year": "%Y", "month": "%m", "day": "%d", "hour": "%H", "minute": "%M", "second": "%S"}
_OF_NOW = {"%H:%M": "now.time", "%Y-%m-%d": "now.date"}
_PRINTED = {"": "%Y-%m-%d %H:%M:%S", "date": "%Y-%m-%d", "time": "%H:%M:%S"}


def formatted(moment: Moment, form: Value) -> Value:
    is_now = moment.timestamp == NOW.timestamp and moment.is_local
    if is_now and isinstance(form, Const) and form.value in _OF_NOW:
        return Code(_OF_NOW[form.value], ValueKind.TEXT)
    zone = () if moment.is_local else (FALSE,)
    return filtered(moment.timestamp, "timestamp_custom", form, *zone, kind=ValueKind.TEXT)


def printed(moment: Moment) -> Value:
    return formatted(moment, Const(_PRINTED[moment.part]))


def _number(moment: Moment, form: str) -> Value:
    return filtered(formatted(moment, Const(form)), "int", kind=ValueKind.NUMBER)


def part_of(value: Moment | Span, name: object) -> Value:
    if isinstance(value, Span) and name in ("days", "seconds"):
        whole = arithmetic(value.seconds, "//", Const(1))
        return arithmetic(whole, "//" if name == "days" else "%", Const(86400))
    if isinstance(value, Moment) and name in _PARTS:
        return (
            Code(f"now.{name}", ValueKind.NUMBER)
            if value == NOW
            else _number(value, _PARTS[str(name)])
        )
    raise Unsupported(f"A template reads {name} of a date or a duration.")


def method_of(
    value: Moment | Span, name: str, arguments: Sequence[Value], named: Mapping[str, Value]
) -> Value:
    match value, name, arguments:
        case Span(), "total_seconds", []:
            return value.seconds
        case Moment(), "timestamp", []:
            return value.timestamp
        case Moment(), "strftime", [form]:
            return formatted(value, form)
        case Moment(), "isoweekday", []:
            return _number(value, "%u")
        case Moment(), "weekday", []:
            return arithmetic(_number(value, "%u"), "-", Const(1))
        case Moment(), "isocalendar", []:
            return listed(*(_number(value, form) for form in ("%G", "%V", "%u")))
        case Moment(), "date" | "time", []:
            return replace(value, part=name)
        case Moment(), "astimezone", []:
            return replace(value, is_local=True)
        case Moment(part=""), "isoformat", []:
            spelling = "timestamp_local" if value.is_local else "timestamp_utc"
            return filtered(value.timestamp, spelling, kind=ValueKind.TEXT)
        case Moment(), "isoformat", []:
            return printed(value)
        case Moment(), "replace", [] if named.keys() <= {"hour", "minute", "second", "microsecond"}:
            moved = value.timestamp
            for unit in (it for it in named if it != "microsecond"):
                by = arithmetic(named[unit], "-", part_of(value, unit))
                moved = arithmetic(moved, "+", arithmetic(by, "*", Const(UNITS[f"{unit}s"])))
            return replace(value, timestamp=moved)
    raise Unsupported(f"A template uses {name}() of a date or a duration.")


def span(amounts: Mapping[str, Value]) -> Span:
    total: Value = Const(0)
    for unit, amount in amounts.items():
        total = arithmetic(total, "+", arithmetic(amount, "*", Const(UNITS[unit])))
    return Span(total)


def today_at(time: Value) -> Moment:
    if isinstance(time, Const):
        time = Const(":".join(part.zfill(2) for part in str(time.value).split(":")))
    day = Code("now.date ~ ' '", ValueKind.TEXT, Level.JOIN)
    return Moment(filtered(arithmetic(day, "~", time), "as_timestamp", kind=ValueKind.NUMBER))
