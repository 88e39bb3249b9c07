"""Arithmetic, comparisons and the parts of values. Each refuses what makes no sense."""

import math
import operator
import re
from collections.abc import Callable
from string import Formatter
from typing import Any

from hearthbeat_model.jinja.values import (
    MOST_WORK,
    Missing,
    TemplateFault,
    as_text,
    fits,
    is_number,
    kind_of,
    tidy,
    too_much_work,
)

_ARITHMETIC: dict[str, Callable[[Any, Any], object]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": math.pow,
}
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_PERCENT_FIELD = re.compile(
    r"%(?:%|[-+ 0#]*\d{0,2}(?:\.\d{1,2})?([sdifFeEgGxXo])|(.|$))", re.DOTALL
)
_MOST_FIELDS = 30
_WIDE = re.compile(r"\d{4}|(?!0)\d{3}")


def work(left: Any, sign: str, right: Any) -> object:
    if isinstance(left, int | float) and isinstance(right, int | float) and sign != "~":
        try:
            result = _ARITHMETIC[sign](left, right)
        except ZeroDivisionError:
            raise TemplateFault("the template divides by zero") from None
        return tidy(result) if sign == "**" else result
    match left, sign, right:
        case (_, "~", _):
            return as_text(left) + as_text(right)
        case (str(), "+", str()):
            return left + right
        case (list() | tuple(), "+", list() | tuple()):
            return [*left, *right]
        case (str() | list(), "*", int()):
            if len(left) * right > MOST_WORK:
                raise too_much_work()
            return left * right
        case (str(), "%", _):
            return percent_format(left, *(right if isinstance(right, list | tuple) else [right]))
    raise _mismatch(left, sign, right)


def compare(left: Any, *rest: Any) -> bool:
    """`rest` is a sign and a value, once or more."""
    for sign, right in zip(rest[::2], rest[1::2], strict=True):
        if not _holds(tidy(left), sign, tidy(right)):
            return False
        left = right
    return True


def _holds(left: Any, sign: str, right: Any) -> bool:
    if sign in ("==", "!="):
        return bool(left == right) is (sign == "==")
    if sign in ("in", "not in"):
        if isinstance(right, list):
            return (left in right) is (sign == "in")
        if isinstance(right, dict | str) and (isinstance(left, str) or is_number(left)):
            return (as_text(left) in right) is (sign == "in")
    elif kind_of(left) == kind_of(right) in ("a number", "text", "a list"):
        return bool(_ORDERS[sign](left, right))
    raise _mismatch(left, sign, right)


def _mismatch(left: object, sign: str, right: object) -> TemplateFault:
    kinds = kind_of(left), kind_of(right)
    hint = ". Make a number with “| float”, or join text with “~”" if "text" in kinds else ""
    return TemplateFault(f"the template uses “{sign}” on {kinds[0]} and {kinds[1]}{hint}")


def part(whole: Any, key: Any, called: str = "a part of a value") -> object:
    key = tidy(key)
    if isinstance(whole, Missing):
        return whole
    if isinstance(whole, dict) and isinstance(key, str | int | float):
        for spelling in (key, as_text(key)):
            if spelling in whole:
                return whole[spelling]
    if isinstance(whole, list | tuple | str) and isinstance(key, int):
        return whole[key] if -len(whole) <= key < len(whole) else Missing("an item past the end")
    return Missing(called)


def sliced(whole: Any, *bounds: Any) -> object:
    return whole[slice(*map(tidy, bounds))]


def _has_few_fields(pattern: str, signs: str) -> None:
    if any(str.count(pattern, sign) > _MOST_FIELDS for sign in signs):
        raise TemplateFault(f"the template has a format with more than {_MOST_FIELDS} fields")


def percent_format(pattern: str, *given: object) -> str:
    _has_few_fields(pattern, "%")
    values, length = iter(given), len(pattern)

    def filled(field: re.Match[str]) -> str:
        nonlocal length
        if field[0] == "%%":
            return "%"
        if not field[1] or isinstance(value := next(values, Missing("")), Missing):
            raise TemplateFault("the template has a format that does not fit its values")
        text = field[0] % (as_text(value) if field[1] == "s" else tidy(value),)
        fits(length := length + len(text))
        return text

    return _PERCENT_FIELD.sub(filled, pattern)


def brace_format(pattern: str, /, *given: object, **named: object) -> str:
    """Like `str.format`, except that a field cannot reach an attribute of a value."""
    _has_few_fields(pattern, "{}")
    text, position = "", 0
    for before, name, form, _ in Formatter().parse(pattern):
        text += before
        if name is not None:
            value = named[name] if name.isidentifier() else given[int(name or position)]
            if _WIDE.search(form or ""):
                raise TemplateFault("the template has a format that is more than 99 wide")
            text += format(tidy(value), form) if form else as_text(value)
            position += 1
        fits(len(text))
    return text
