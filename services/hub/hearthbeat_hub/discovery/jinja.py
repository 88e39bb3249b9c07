"""MiniJinja, with what Home Assistant adds to Jinja. Its fuel does not bound all its work."""

import json
import math
from collections.abc import Callable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from minijinja import Environment

LONGEST_RESULT = 16_384
FUEL = 10_000
# Other failures only mean that this message is not the kind that the template is for.
_FAULTS = ("OutOfFuel", "UnknownFilter", "UnknownFunction", "UnknownTest")
_NO_DEFAULT = object()


class TemplateFault(ValueError):
    """The template itself is at fault, whatever the message."""


def check_syntax(source: str) -> None:
    from minijinja import TemplateError

    try:
        # The compiler works out constant parts, and these two operators can make them huge.
        _engine().add_template("checked", source.replace("*", "/").replace("~", "/"))
    except TemplateError as error:
        raise TemplateFault(f"a template cannot be read: {error.detail}") from None


def run(source: str, variables: Mapping[str, object]) -> str | None:
    """The result, or None if the template does not fit these values."""
    engine = _engine()
    try:
        result = engine.render_str(source, **variables)
    except (RuntimeError, ValueError, TypeError, ArithmeticError, LookupError) as error:
        if getattr(error, "kind", None) in _FAULTS:
            cause = str(error.args[0]).partition(" (in ")[0]
            raise TemplateFault(f"a template cannot be run: {cause}") from None
        return None
    if len(result) > LONGEST_RESULT:
        raise TemplateFault(f"a template gives more than {LONGEST_RESULT} characters")
    return result.strip()


@cache
def _engine() -> "Environment":
    # The import takes 6 MB, which a home with no templates need not spend.
    from minijinja import Environment

    both: dict[str, Callable[..., object]] = {
        "bool": _forgiving(_bool),
        "float": _forgiving(float),
        "iif": lambda test, yes=True, no=False: yes if test else no,
        "int": _int,
        "is_number": _is_number,
    }
    filters: dict[str, Callable[..., object]] = both | {
        "from_json": _forgiving(json.loads),
        "is_defined": _defined,
        "multiply": lambda value, by: float(value) * by,
        "round": _round,
        "to_json": lambda value, **_: json.dumps(value, separators=(",", ":"), default=list),
        "tojson": lambda value, *_, **__: json.dumps(value, sort_keys=True, default=list),
        "truncate": _truncate,
    }
    functions: dict[str, Callable[..., object]] = both | {"max": max, "min": min}
    return Environment(
        fuel=FUEL,
        debug=False,
        filters=filters,
        globals=functions,
        tests={"is_number": _is_number},
    )


# Home Assistant adds these to Jinja, or gives them a meaning of its own.


def _forgiving(convert: Callable[[Any], object]) -> Callable[..., object]:
    def converted(value: object, default: object = _NO_DEFAULT) -> object:
        try:
            return convert(value)
        except (ValueError, TypeError):
            if default is _NO_DEFAULT:
                raise
            return default

    return converted


def _int(value: object, default: object = _NO_DEFAULT, base: int = 10) -> object:
    def whole(value: Any) -> int:
        try:
            return int(value, base) if isinstance(value, str) else int(value)
        except ValueError:
            return int(float(value))

    return _forgiving(whole)(value, default)


def _bool(value: object) -> bool:
    word = str(value).strip().lower()
    if word in ("true", "yes", "on", "enable", "false", "no", "off", "disable"):
        return word in ("true", "yes", "on", "enable")
    return float(word) != 0


def _round(
    value: object, precision: int = 0, method: str = "common", default: object = _NO_DEFAULT
) -> object:
    def rounded(value: Any) -> float:
        number, scale = float(value), 10.0**precision
        if method in ("ceil", "floor"):
            number = (math.ceil if method == "ceil" else math.floor)(number * scale) / scale
        else:
            number = round(number * 2) / 2 if method == "half" else round(number, precision)
        return number if precision else int(number)

    return _forgiving(rounded)(value, default)


def _is_number(value: Any) -> bool:
    try:
        return math.isfinite(float(value))
    except (ValueError, TypeError):
        return False


def _defined(value: object) -> object:
    if value is None:
        raise ValueError("the message lacks this value")
    return value


def _truncate(text: str, length: int = 255, *_: object, **__: object) -> str:
    return text[:length]
