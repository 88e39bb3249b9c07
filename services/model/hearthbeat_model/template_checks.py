"""Finds the mistakes that show when a template is saved. Nothing here runs the template."""

import inspect
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches

from hearthbeat_model.jinja import library
from hearthbeat_model.jinja.expressions import CONSTANTS, KEYWORDS, Use, UseKind
from hearthbeat_model.jinja.home_assistant_hints import HABITS
from hearthbeat_model.jinja.statements import Program, normalised, program_of
from hearthbeat_model.jinja.tokens import Unreadable
from hearthbeat_model.template_engine import TemplateFault, compile_program

_OF_A_TRIGGER = (
    *("id", "kind", "thingId", "name", "field", "value", "previous"),
    *("action", "topic", "payload", "json", "event", "data"),
)
BUILT_IN: Mapping[str, tuple[str, ...]] = {
    "now": (
        *("year", "month", "day", "hour", "minute", "second"),
        *("weekday", "date", "time", "timestamp", "zone"),
    ),
    "sun": ("up", "elevation", "azimuth", "sunrise", "sunset"),
    "trigger": _OF_A_TRIGGER,
    "wait": ("met", *_OF_A_TRIGGER),
    "repeat": ("index", "item"),
}
"""The names that every routine has, with their parts."""
HELD = "held"
RESERVED = frozenset((*BUILT_IN, HELD, *CONSTANTS, *KEYWORDS, "loop"))
"""No thing or value of a routine may have one of these names."""

_WITH_PARTS_OF_THEIR_OWN = ("json", "data", "item")
_BOOLEANS = ("sun.up", "wait.met")
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_MOST_LISTED = 15


@dataclass(frozen=True)
class TemplateScope:
    """What a template can read at its place in a routine."""

    things: Mapping[str, Collection[str] | None] = field(default_factory=dict)
    """The readings of each of the routine's `names`. None allows any, for a thing that has gone."""
    values: Collection[str] = ()
    """The names that earlier `let` steps gave."""
    booleans: Collection[str] = ()
    """The readings that are true or false, such as `lamp.on`."""
    in_loop: bool = False
    after_wait: bool = False
    has_trigger: bool = True


def check(source: str, known: TemplateScope, *, test: bool) -> None:
    """Raises `ValueError`, with words that follow the name of the field that holds the template."""
    try:
        program = program_of(source)
    except Unreadable as error:
        raise ValueError(f"cannot be read at {_place(source, error.at)}: {error.why}") from None
    for use in program.uses:
        _check_use(use)
    for path in program.reads:
        _check_path(path.split("."), known)
    for path, fixed in program.compared:
        _check_comparison(path, fixed, known)
    for name in program.set_in_a_branch:
        if name in known.values:
            raise ValueError(
                f"sets {name} inside an if, which hides the routine's own {name}: use another name"
            )
    if test:
        _check_test(program)
    try:
        compile_program(program)
    except TemplateFault as fault:
        raise ValueError(f"cannot be read: {fault}") from None


def _place(source: str, at: int) -> str:
    *earlier, line = normalised(source)[:at].split("\n")
    character = f"character {len(line) + 1}"
    return f"line {len(earlier) + 1}, {character}" if "\n" in source.strip() else character


def _check_test(program: Program) -> None:
    if not program.has_tags:
        raise ValueError("is only text, so it never changes: put the test between {{ and }}")
    if not program.prints and not program.texts:
        raise ValueError("gives nothing, so it never holds: put the test between {{ and }}")
    if program.prints and program.always_has_text:
        raise ValueError(
            "gives text, and not true or false: put the whole test between one {{ and }}"
        )


def _check_use(use: Use) -> None:
    offered = library.OFFERED[use.role]
    if use.name not in offered:
        if use.name in HABITS:
            raise ValueError(f"uses {use.name}, which is Home Assistant's. {HABITS[use.name]}")
        if use.role is not UseKind.FILTER and use.name in library.OFFERED[UseKind.FILTER]:
            hint = f" It is a filter: write VALUE | {use.name}"
        elif use.role is UseKind.FILTER and use.name in library.OFFERED[UseKind.TEST]:
            hint = f" It is a test: write VALUE is {use.name}"
        else:
            hint = _nearest(use.name, offered)
        raise ValueError(f"uses the {use.role} {use.name}, which does not exist.{hint}")
    if (function := offered[use.name]) and use.arguments is not None:
        count = use.arguments + (use.name in library.IN_THE_HOMES_ZONE)
        try:
            inspect.signature(function).bind(*range(count), **dict.fromkeys(use.keywords))
        except TypeError as error:
            raise ValueError(f"gives {use.name} the wrong arguments: {error}") from None


def _check_path(parts: list[str], known: TemplateScope) -> None:
    name, path = parts[0], ".".join(parts)
    if name in BUILT_IN:
        _check_built_in(parts, known)
    elif name == HELD:
        if len(parts) != 3:
            raise ValueError(f"reads {path}: write held.NAME.reading, such as held.door.open")
        if parts[1] not in known.things:
            hint = _nearest(parts[1], known.things)
            raise ValueError(f"reads {path}, but {parts[1]} is not among the names.{hint}")
        if parts[2] == "name":
            raise ValueError(f"reads {path}, but a thing's name is not a reading")
        _check_reading(parts[1:], known)
    elif name in known.things:
        _check_reading(parts, known)
    elif name not in known.values:
        if name in HABITS:
            raise ValueError(f"reads {name}, which is Home Assistant's. {HABITS[name]}")
        hint = _nearest(name, (*known.things, *known.values, *BUILT_IN, HELD)) or (
            " Add a thing to names, give a value with an earlier let, or put text in quotes"
        )
        raise ValueError(f"reads {name}, which the routine does not name.{hint}")


def _check_reading(parts: list[str], known: TemplateScope) -> None:
    name, path, readings = parts[0], ".".join(parts), known.things[parts[0]]
    if len(parts) == 1:
        example = min(readings or ["name"])
        raise ValueError(f"uses the thing {name} itself: read a part, such as {name}.{example}")
    if readings is not None and parts[1] not in (*readings, "name"):
        hint = _choices(name, parts[1], (*sorted(readings), "name"))
        raise ValueError(f"reads {path}, but {name} has no reading {parts[1]}.{hint}")
    if len(parts) > 2:
        raise ValueError(f"reads {path}, but {name}.{parts[1]} has no parts")


def _check_built_in(parts: list[str], known: TemplateScope) -> None:
    name, path = parts[0], ".".join(parts)
    if name == "repeat" and not known.in_loop:
        raise ValueError(f"reads {path} outside a repeat step")
    if name == "wait" and not known.after_wait:
        raise ValueError(f"reads {path}, but no wait_for step comes before it")
    if name == "trigger" and not known.has_trigger:
        raise ValueError(f"reads {path} in a trigger, before any has fired")
    if len(parts) == 1:
        if name in ("now", "sun", "repeat"):
            raise ValueError(f"uses {name} itself: read a part.{_listed(BUILT_IN[name])}")
    elif parts[1] not in BUILT_IN[name]:
        if habit := HABITS.get(f"{name}.{parts[1]}"):
            raise ValueError(f"reads {name}.{parts[1]}, which is Home Assistant's. {habit}")
        hint = _choices(name, parts[1], BUILT_IN[name])
        raise ValueError(f"reads {path}, but {name} has no part {parts[1]}.{hint}")
    elif len(parts) > 2 and parts[1] not in _WITH_PARTS_OF_THEIR_OWN:
        hints = {"event": f". Its data is {name}.data", "payload": f". As JSON it is {name}.json"}
        raise ValueError(
            f"reads {path}, but {name}.{parts[1]} has no parts{hints.get(parts[1], '')}"
        )


def _check_comparison(path: str, fixed: str | float, known: TemplateScope) -> None:
    """Refuses comparisons that would always be false, with nothing to tell the author why."""
    if isinstance(fixed, str) and path in (*known.booleans, *_BOOLEANS):
        raise ValueError(
            f"compares {path} with text, but it is true or false: write {path}, or not {path}"
        )
    if path == "now.weekday" and fixed not in _WEEKDAYS:
        raise ValueError(f"compares {path} with something other than {', '.join(_WEEKDAYS)}")
    if path in ("now.time", "sun.sunrise", "sun.sunset") and str(fixed).find(":") != 2:
        raise ValueError(f"compares {path} with something other than a time such as '07:30'")


def _nearest(word: str, among: Iterable[str], before: str = "") -> str:
    spellings = {name.lower(): name for name in among}
    found = get_close_matches(word.lower(), spellings, n=1)
    return f" Did you mean {before}{spellings[found[0]]}?" if found else ""


def _choices(name: str, word: str, among: Collection[str]) -> str:
    return _nearest(word, among, f"{name}.") or _listed(among)


def _listed(names: Collection[str]) -> str:
    more = ", and more" if len(names) > _MOST_LISTED else ""
    return f" It has {', '.join(list(names)[:_MOST_LISTED])}{more}"
