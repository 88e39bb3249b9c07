"""Every filter, function, test and method that a routine's template may use.

The work of each one written here is proportional to its input, and each checks before it makes
anything much larger. The names in `UNMETERED` give no such promise.
"""

import json
import math
import re
import statistics
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from hearthbeat_model.jinja import conversions, operators, times
from hearthbeat_model.jinja.conversions import forgiving
from hearthbeat_model.jinja.expressions import UseKind
from hearthbeat_model.jinja.values import (
    MOST_WORK,
    Missing,
    TemplateFault,
    Unknown,
    as_json,
    as_text,
    fits,
    is_number,
    tidy,
    too_much_work,
)

Function = Callable[..., object]
_MOST_TO_STRIP = 100


def _items(given: tuple[Any, ...]) -> list[Any]:
    """`max(a, b)` and `max([a, b])` are the same."""
    items = given[0] if len(given) == 1 else given
    if not isinstance(items, list | tuple):
        raise TypeError
    return list(items)


def _of_some(work: Callable[[list[Any]], object]) -> Function:
    def worked(first: object, *more: object) -> object:
        items = _items((first, *more))
        return work(items) if items else Missing("an item of an empty list")

    return worked


def _finite(value: Any) -> float:
    if not math.isfinite(number := float(value)):
        raise ValueError
    return number


def _clamp(value: float, low: float, high: float) -> object:
    if not all(map(is_number, (value, low, high))):
        raise TypeError
    return max(low, min(high, value))


def _default(value: object, default_value: object = "", boolean: bool = False) -> object:
    lacking = value is None or isinstance(value, Missing)
    return default_value if lacking or (boolean and not value) else value


def _iif(test: object, if_true: object = True, if_false: object = False) -> object:
    if isinstance(test, Missing):
        raise Unknown(test.path)
    return if_true if test else if_false


def _range(first: int, *more: int) -> list[int]:
    numbers = range(*map(tidy, (first, *more)))
    if len(numbers) > MOST_WORK:
        raise too_much_work()
    return list(numbers)


def _join(items: Any, d: str = "") -> str:
    words = [as_text(item) for item in (items if isinstance(items, dict) else _items((items,)))]
    fits(sum(map(len, words)) + len(d) * (len(words) - 1))
    return d.join(words)


def _replace(value: object, old: object, new: object, count: int = -1) -> str:
    text, old, new = as_text(value), as_text(old), as_text(new)
    found = text.count(old) if count < 0 else min(count, text.count(old))
    fits(len(text) + found * (len(new) - len(old)))
    return text.replace(old, new, count)


def _stripping(strip: Callable[[str, str | None], str]) -> Function:
    def stripped(value: object, characters: str | None = None) -> str:
        if len(characters or "") > _MOST_TO_STRIP:
            raise too_much_work()
        return strip(as_text(value), characters)

    return stripped


def _split(value: object, sep: str | None = None, maxsplit: int = -1) -> list[str]:
    return as_text(value).split(sep, maxsplit)


def _truncate(value: object, length: int = 255, killwords: bool = False, end: str = "...") -> str:
    if len(text := as_text(value)) <= length:
        return text
    text = text[: max(0, length - len(end))]
    return (text if killwords else text.rsplit(" ", 1)[0]) + end


def _urlencode(value: object) -> str:
    if isinstance(value, dict):
        return "&".join(f"{_urlencode(key)}={_urlencode(part)}" for key, part in value.items())
    return quote(as_text(value), safe="")


def _pattern(find: str, ignorecase: bool) -> re.Pattern[str]:
    try:
        return re.compile(find, re.IGNORECASE if ignorecase else 0)
    except re.error:
        raise TemplateFault("the template has a regular expression that is not valid") from None


def _regex_match(value: object, find: str, ignorecase: bool = False) -> bool:
    return bool(_pattern(find, ignorecase).match(as_text(value)))


def _regex_search(value: object, find: str, ignorecase: bool = False) -> bool:
    return bool(_pattern(find, ignorecase).search(as_text(value)))


def _regex_replace(value: object, find: str, replace: str = "", ignorecase: bool = False) -> str:
    return _pattern(find, ignorecase).sub(replace, as_text(value))


def _regex_findall(value: object, find: str, ignorecase: bool = False) -> list[Any]:
    return _pattern(find, ignorecase).findall(as_text(value))


def _comparing(sign: str) -> Function:
    return lambda value, other: operators.compare(value, sign, other)


def _of_text(change: Callable[[str], object]) -> Function:
    return lambda value: change(as_text(value))


def _affix(has: Callable[[str, Any], bool]) -> Function:
    return lambda text, part: has(as_text(text), part if isinstance(part, str) else tuple(part))


IN_THE_HOMES_ZONE: dict[str, Function] = {
    "as_timestamp": times.as_timestamp,
    "timestamp_custom": times.timestamp_custom,
    "timestamp_local": times.timestamp_local,
}
"""These functions are given `now.zone` before their own arguments."""

# Each of these is both a function and a filter.
_EITHER_WAY: dict[str, Function] = IN_THE_HOMES_ZONE | {
    "abs": lambda value: abs(value),
    "average": _of_some(statistics.fmean),
    "bool": forgiving(conversions.to_bool),
    "clamp": _clamp,
    "clock": times.clock,
    "cos": lambda value: math.cos(value),
    "duration": times.duration,
    "float": forgiving(_finite),
    "iif": _iif,
    "int": conversions.to_int,
    "is_number": conversions.reads_as_number,
    "log": lambda value, base=math.e: math.log(value, base),
    "max": _of_some(max),
    "median": _of_some(statistics.median),
    "min": _of_some(min),
    "minutes": times.minutes,
    "round": conversions.rounded,
    "sin": lambda value: math.sin(value),
    "sqrt": lambda value: math.sqrt(value),
    "timestamp_utc": times.timestamp_utc,
}
_CASES: dict[str, Function] = {
    "capitalize": _of_text(str.capitalize),
    "lower": _of_text(str.lower),
    "title": _of_text(str.title),
    "upper": _of_text(str.upper),
}
_FILTERS: dict[str, Function | None] = {
    **_EITHER_WAY,
    **_CASES,
    **dict.fromkeys(("length", "count"), lambda items: len(items)),
    **dict.fromkeys(("tojson", "to_json"), as_json),
    "d": None,
    "default": _default,
    "first": lambda items: operators.part(list(items), 0),
    "format": operators.percent_format,
    "from_json": forgiving(json.loads),
    "items": lambda mapping: list(dict.items(mapping)),
    "join": _join,
    "last": lambda items: operators.part(list(items), -1),
    "list": lambda items: list(items),
    "multiply": lambda value, by: operators.work(_finite(value), "*", by),
    "pluralize": lambda count, one="", many="s": one if count == 1 else many,
    "replace": _replace,
    "reverse": lambda items: items[::-1],
    "split": _split,
    "string": as_text,
    "sum": lambda items: sum(items),
    "trim": _stripping(str.strip),
    "truncate": _truncate,
    "urlencode": _urlencode,
}
_UNMETERED_FILTERS: dict[str, Function | None] = {
    **dict.fromkeys(("map", "select", "reject", "selectattr", "rejectattr")),
    **dict.fromkeys(("sort", "dictsort", "unique")),
    "regex_findall": _regex_findall,
    "regex_match": _regex_match,
    "regex_replace": _regex_replace,
    "regex_search": _regex_search,
}
_TESTS: dict[str, Function | None] = {
    **dict.fromkeys(("none", "true", "false", "boolean", "number", "string", "mapping")),
    **dict.fromkeys(("sequence", "iterable", "even", "odd", "divisibleby")),
    **dict.fromkeys(("eq", "equalto", "=="), _comparing("==")),
    **dict.fromkeys(("ne", "!="), _comparing("!=")),
    **dict.fromkeys(("lt", "<"), _comparing("<")),
    **dict.fromkeys(("le", "<="), _comparing("<=")),
    **dict.fromkeys(("gt", ">"), _comparing(">")),
    **dict.fromkeys(("ge", ">="), _comparing(">=")),
    "contains": lambda whole, part: operators.compare(part, "in", whole),
    "defined": lambda value: value is not None and not isinstance(value, Missing),
    "in": _comparing("in"),
    "is_number": conversions.reads_as_number,
    "list": lambda value: isinstance(value, list | tuple),
    "undefined": lambda value: value is None or isinstance(value, Missing),
}
_UNMETERED_TESTS: dict[str, Function | None] = {"match": _regex_match, "search": _regex_search}
_METHODS: dict[str, Function | None] = {
    **_CASES,
    "endswith": _affix(str.endswith),
    "format": operators.brace_format,
    "get": lambda mapping, key, default=None: _default(operators.part(mapping, key), default),
    "items": lambda mapping: list(dict.items(mapping)),
    "join": lambda between, items: _join(items, between),
    "keys": lambda mapping: list(dict.keys(mapping)),
    "lstrip": _stripping(str.lstrip),
    "replace": _replace,
    "rstrip": _stripping(str.rstrip),
    "split": _split,
    "startswith": _affix(str.startswith),
    "strip": _stripping(str.strip),
    "values": lambda mapping: list(dict.values(mapping)),
}

OFFERED: dict[UseKind, dict[str, Function | None]] = {
    UseKind.FUNCTION: {**_EITHER_WAY, "dict": lambda **it: it, "range": _range, "namespace": None},
    UseKind.FILTER: _FILTERS | _UNMETERED_FILTERS,
    UseKind.TEST: _TESTS | _UNMETERED_TESTS,
    UseKind.METHOD: _METHODS,
}
"""Every name that a template may use. None means that MiniJinja's own version is used."""
UNMETERED = frozenset(
    {(UseKind.FILTER, name) for name in _UNMETERED_FILTERS}
    | {(UseKind.TEST, name) for name in _UNMETERED_TESTS}
    | {(UseKind.FUNCTION, "namespace")}
)
