"""MiniJinja, with what Home Assistant adds to Jinja.

Its limit on steps (`FUEL`) does not bound all its work, so call it through templates.py.
"""

import json
from collections.abc import Callable, Mapping
from functools import cache
from typing import TYPE_CHECKING

from hearthbeat_model.jinja.conversions import forgiving, reads_as_number, rounded, to_bool, to_int
from hearthbeat_model.jinja.values import TemplateFault

if TYPE_CHECKING:
    from minijinja import Environment

__all__ = ["TemplateFault", "check_syntax", "run"]

LONGEST_RESULT = 16_384
FUEL = 10_000
# Other failures only mean that this message is not the kind that the template is for.
_FAULTS = ("OutOfFuel", "UnknownFilter", "UnknownFunction", "UnknownTest")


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
        "bool": forgiving(to_bool),
        "float": forgiving(float),
        "iif": lambda test, yes=True, no=False: yes if test else no,
        "int": to_int,
        "is_number": reads_as_number,
    }
    filters: dict[str, Callable[..., object]] = both | {
        "from_json": forgiving(json.loads),
        "is_defined": _defined,
        "multiply": lambda value, by: float(value) * by,
        "round": rounded,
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
        tests={"is_number": reads_as_number},
    )


# Home Assistant adds these to Jinja, or gives them a meaning of its own.


def _defined(value: object) -> object:
    if value is None:
        raise ValueError("the message lacks this value")
    return value


def _truncate(text: str, length: int = 255, *_: object, **__: object) -> str:
    return text[:length]
