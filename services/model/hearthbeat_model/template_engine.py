"""Works out a routine's templates from data alone, with no clock and no chance.

Only a template that `is_cheap` has a bound on its time and memory here. The hub runs the others in
a process that has limits.
"""

import json
import re
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, assert_never
from urllib.parse import quote

from hearthbeat_model.jinja import conversions, library, operators
from hearthbeat_model.jinja.expressions import ABSENT, UseKind
from hearthbeat_model.jinja.library import Function
from hearthbeat_model.jinja.statements import Program, program_of
from hearthbeat_model.jinja.tokens import Unreadable
from hearthbeat_model.jinja.values import (
    Meter,
    Missing,
    TemplateFault,
    Unknown,
    as_json,
    as_text,
    fits,
    kind_of,
    tidy,
    too_much_work,
)

if TYPE_CHECKING:
    from minijinja import Environment
    from pydantic import JsonValue

__all__ = [
    "Escape",
    "Renderer",
    "TemplateFault",
    "Unknown",
    "as_text",
    "compile_program",
    "holds",
    "is_cheap",
    "paths_read",
    "render",
    "spells_json",
]

FUEL = 20_000
_ZONE = "now.zone"
# Stands in MiniJinja's output for each printed value. No template's own text can hold it.
_HOLE = "\x00"
_JSON_BEGINS = re.compile(r'\s*(?:\{[\s\x00]*"|\[[\s\x00]*["{\],])')
_IN_A_JSON_STRING = re.compile(r'\\.|"', re.DOTALL)


class Escape(Enum):
    """What is done to each value that a template prints. Its own text stays as it is."""

    NONE = auto()
    URL = auto()
    JSON = auto()
    """For the inside of a string. Between a document's strings, a value is one JSON value."""


Renderer = Callable[[str, Mapping[str, "JsonValue"], Escape], "JsonValue"]


@lru_cache(maxsize=4096)
def paths_read(source: str) -> frozenset[str]:
    """The paths that a template reads, such as `hall.temperature`.

    A path such as `trigger.json` stands for all that is below it.
    """
    try:
        program = program_of(source)
    except Unreadable:
        return frozenset()
    zoned = any(use.name in library.IN_THE_HOMES_ZONE for use in program.uses)
    return frozenset((*program.reads, _ZONE) if zoned else program.reads)


@lru_cache(maxsize=4096)
def is_cheap(source: str) -> bool:
    """Whether no part of the template runs twice, and every part counts its work."""
    try:
        program = program_of(source)
    except Unreadable:
        return True
    return not program.repeats and library.UNMETERED.isdisjoint(use[:2] for use in program.uses)


def spells_json(source: str) -> bool:
    """Whether the template's literal text begins a JSON object or list.

    That text may follow a `set` or stand inside an `if`.
    """
    try:
        texts = program_of(source).texts
    except Unreadable:
        return False
    return bool(_JSON_BEGINS.match(_HOLE.join(texts)))


def render(
    source: str, variables: Mapping[str, "JsonValue"], escape: Escape = Escape.NONE
) -> "JsonValue":
    """The template's text, or the value itself if it prints one value and nothing else.

    Raises `Unknown` or `TemplateFault`.
    """
    program, rendering = _runnable(source), _Rendering(variables)
    token = _rendering.set(rendering)
    try:
        outline = _engine().render_str(program.text).strip()
        is_lone = outline == _HOLE and not (program.texts or program.prints_in_a_loop)
        if is_lone and escape is not Escape.URL:
            result: JsonValue = rendering.printed[0][0]
        else:
            result = _filled(outline, rendering.printed, escape)
        text = as_text(result)
        fits(len(text))
        text.encode()
    except (TemplateFault, Unknown, MemoryError):
        raise
    except Exception as error:  # MiniJinja passes on Python's own, as for a list that is a key.
        raise _fault(error) from None
    finally:
        _rendering.reset(token)
    return result


def holds(result: "JsonValue") -> bool:
    """What a template's result means as a test. Nothing at all is false."""
    try:
        return conversions.to_bool(result) if isinstance(result, str) and result else bool(result)
    except ValueError:
        raise TemplateFault("the template gives text that is neither true nor false") from None


def compile_program(program: Program) -> None:
    """Raises `TemplateFault`. A program has no arithmetic that MiniJinja could work out early."""
    from minijinja import Environment, TemplateError

    try:
        Environment(debug=False).add_template("checked", program.text)
    except TemplateError as error:
        raise _fault(error) from None


@lru_cache(maxsize=1024)
def _runnable(source: str) -> Program:
    try:
        program = program_of(source)
    except Unreadable as error:
        raise TemplateFault(f"the template cannot be read: {error.why}") from None
    for use in program.uses:
        if use.name not in library.OFFERED[use.role]:
            raise TemplateFault(f"this hub does not have the {use.role} {use.name}")
    return program


def _fault(error: Exception) -> TemplateFault:
    detail = getattr(error, "detail", None) or "it handles a value that it cannot use"
    out_of_fuel = getattr(error, "kind", None) == "OutOfFuel"
    if out_of_fuel or isinstance(error, RecursionError) or "recursion" in detail:
        return too_much_work()
    return TemplateFault(f"the template fails: {detail}")


def _filled(outline: str, printed: list[tuple[Any, bool]], escape: Escape) -> str:
    fits(len(outline))
    text, *texts = outline.split(_HOLE)
    is_document = escape is Escape.JSON and text.startswith(("{", "["))
    in_string = _turns(text)
    for (value, is_encoded), after in zip(printed, texts, strict=True):
        if is_document and not in_string:
            text += _one_json_value(value)
        else:
            text += value if is_encoded and escape is Escape.URL else _escaped(value, escape)
        text += after
        in_string ^= _turns(after)
        fits(len(text))
    return text


def _turns(text: str) -> bool:
    """Whether the text enters or leaves a JSON string."""
    return _IN_A_JSON_STRING.findall(text).count('"') % 2 == 1


def _escaped(value: object, escape: Escape) -> str:
    text = as_text(value)
    match escape:
        case Escape.NONE:
            return text
        case Escape.URL:
            if text in (".", ".."):  # Servers follow these up a path even when they are encoded.
                raise TemplateFault("the template puts only dots into an address")
            return quote(text, safe="")
        case Escape.JSON:
            return as_json(text)[1:-1]
        case _:
            assert_never(escape)


def _one_json_value(value: object) -> str:
    """Text that is JSON already, such as `21.5` or what `tojson` gave, needs no quotes."""
    if isinstance(value, str):
        try:
            json.dumps(json.loads(value), allow_nan=False)
        except ValueError:
            return as_json(value)
        return value
    return as_json(value)


@dataclass
class _Rendering:
    variables: Mapping[str, "JsonValue"]
    meter: Meter = field(default_factory=Meter)
    printed: list[tuple[Any, bool]] = field(default_factory=list)
    """Each printed value, and whether `urlencode` has just made it."""


_rendering: ContextVar[_Rendering] = ContextVar("rendering")


def _read(_: None, path: str) -> object:
    value: object = _rendering.get().variables
    for name in path.split("."):
        if not isinstance(value, Mapping) or name not in value:
            return Missing(path)
        value = value[name]
    return value


def _sure(value: object) -> object:
    if isinstance(value, Missing):
        raise Unknown(value.path)
    return value


def _kept(value: object, path: str = "") -> object:
    """Gives a nameless `Missing` the path that the template used, for the error's sake."""
    return Missing(path) if isinstance(value, Missing) and not value.path else value


def _print(value: object, is_encoded: bool) -> str:
    rendering = _rendering.get()
    rendering.meter.count(value)
    rendering.printed.append((tidy(value), is_encoded and value not in (".", "..")))
    return _HOLE


def _metered(name: str, function: Function) -> Function:
    def run(*given: object, **named: object) -> object:
        rendering = _rendering.get()
        zone = (_sure(_read(None, _ZONE)),) if name in library.IN_THE_HOMES_ZONE else ()
        try:
            result = function(*zone, *given, **named)
        except (TemplateFault, Unknown, MemoryError, RecursionError):
            raise
        except Exception:
            kind = kind_of(given[0]) if given else "nothing"
            raise TemplateFault(f"{name} cannot use what it is given ({kind})") from None
        rendering.meter.count(result)
        return result

    return run


def _own(role: UseKind) -> dict[str, Callable[..., Any]]:
    return {name: _metered(name, it) for name, it in library.OFFERED[role].items() if it}


@cache
def _engine() -> "Environment":
    # The import takes 6 MB, which a home with no templates need not spend.
    from minijinja import Environment

    functions, methods = _own(UseKind.FUNCTION), _own(UseKind.METHOD)
    inner: dict[str, Function] = {
        "_read": _metered("a reading", _read),
        "_kept": _metered("a name", _kept),
        "_part": _metered("a part", operators.part),
        "_slice": _metered("a slice", operators.sliced),
        "_work": _metered("arithmetic", operators.work),
        "_compare": _metered("a comparison", operators.compare),
        "_call": lambda _, name, /, *given, **named: functions[name](*given, **named),
        "_method": lambda it, name, /, *given, **named: methods[name](it, *given, **named),
        "_sure": _sure,
        "_print": _print,
    }
    return Environment(
        fuel=FUEL,
        debug=False,
        undefined_behavior="strict",
        pycompat=False,
        filters=_own(UseKind.FILTER) | inner,
        tests=_own(UseKind.TEST),
        globals={ABSENT: Missing("")},
    )
