"""What Home Assistant adds to Jinja, or gives a meaning of its own, to convert values."""

import math
from collections.abc import Callable
from typing import Any

NO_DEFAULT = object()


def forgiving(convert: Callable[[Any], object]) -> Callable[..., object]:
    """Gives a conversion an optional `default`, which it returns instead of failing."""

    def converted(value: object, default: object = NO_DEFAULT) -> object:
        try:
            return convert(value)
        except (ValueError, TypeError):
            if default is NO_DEFAULT:
                raise
            return default

    return converted


def to_int(value: object, default: object = NO_DEFAULT, base: int = 10) -> object:
    def whole(value: Any) -> int:
        try:
            return int(value, base) if isinstance(value, str) else int(value)
        except ValueError:
            return int(float(value))

    return forgiving(whole)(value, default)


def to_bool(value: object) -> bool:
    word = str(value).strip().lower()
    if word in ("true", "yes", "on", "enable", "false", "no", "off", "disable"):
        return word in ("true", "yes", "on", "enable")
    return float(word) != 0


def rounded(
    value: object, precision: int = 0, method: str = "common", default: object = NO_DEFAULT
) -> object:
    def nearest(value: Any) -> float:
        number, scale = float(value), 10.0**precision
        if method in ("ceil", "floor"):
            number = (math.ceil if method == "ceil" else math.floor)(number * scale) / scale
        else:
            number = round(number * 2) / 2 if method == "half" else round(number, precision)
        return number if precision else int(number)

    return forgiving(nearest)(value, default)


def reads_as_number(value: Any) -> bool:
    try:
        return math.isfinite(float(value))
    except (ValueError, TypeError):
        return False
