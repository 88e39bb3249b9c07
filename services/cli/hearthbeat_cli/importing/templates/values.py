"""What is known of an expression before it runs, and how that is written in our templates."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import Any

from hearthbeat_cli.importing.faults import Unsupported
from hearthbeat_cli.importing.folder.includes import Withheld
from hearthbeat_cli.importing.readings import Reading, Scale, ValueKind
from hearthbeat_model.template_engine import TemplateFault, Unknown, is_cheap, render
from hearthbeat_model.templates import LONGEST_TEMPLATE

MOST_CASES = 64


class Level(IntEnum):
    """How tightly an expression binds."""

    CHOICE = auto()
    OR = auto()
    AND = auto()
    NOT = auto()
    COMPARISON = auto()
    SUM = auto()
    JOIN = auto()
    PRODUCT = auto()
    POWER = auto()
    SIGN = auto()
    FILTER = auto()
    ATOM = auto()


@dataclass(frozen=True)
class Const:
    """A value that is known at import time."""

    value: Any
    is_undefined: bool = False
    rendered: str | None = field(default=None, compare=False)
    """The text that a template gave, which is what an action that takes text is handed."""


@dataclass(frozen=True)
class Code:
    """An expression in Hearthbeat's template language, whose value only a run knows."""

    text: str
    kind: ValueKind = ValueKind.ANY
    level: Level = Level.ATOM
    bare: "Code | None" = None
    """The expression without the `default` or the `string` filter that was added to it."""
    state_of: Reading | None = field(default=None, compare=False)
    """Set if the expression is the text of this reading, which `bare` holds."""
    tests: Reading | None = field(default=None, compare=False)
    """Set if the expression tells which of this reading's two states holds."""
    terms: tuple["Code", ...] = field(default=(), compare=False)
    """Tests that are true whenever this expression is."""
    unscaled: "tuple[Scale, Code] | None" = field(default=None, compare=False)
    """Set if the expression is this reading, converted to Home Assistant's scale."""
    is_float: bool = field(default=False, compare=False)
    """Whether Home Assistant would print a whole value with `.0`."""
    attribute: str = ""
    """The attribute that this reads, which the hub carries only if it is one plain value."""

    def __post_init__(self) -> None:
        if len(self.text) > LONGEST_TEMPLATE:
            raise Unsupported(f"A template comes to more than {LONGEST_TEMPLATE} characters.")

    def at(self, level: int) -> str:
        return self.text if self.level >= level else f"({self.text})"


@dataclass(frozen=True)
class Choice:
    """One of two values, by a test that only a run can answer. `size` counts all nested cases."""

    test: Code
    then: "Value"
    otherwise: "Value"
    size: int = 2


@dataclass(frozen=True)
class Text:
    """What a template prints, in order."""

    pieces: tuple["Value", ...]


@dataclass(frozen=True)
class Items:
    """A list whose members are known. Each is in it while the test beside it holds."""

    members: tuple[tuple["Value", "Value"], ...]


@dataclass(frozen=True)
class Record:
    parts: Mapping[Any, "Value"]


@dataclass(frozen=True)
class Moment:
    timestamp: "Value"
    is_local: bool = True
    part: str = ""
    """`date` or `time`, if it is only that."""


@dataclass(frozen=True)
class Span:
    seconds: "Value"


@dataclass(frozen=True)
class Object:
    """An object of Home Assistant's, such as a state. Only its parts can be translated."""

    name: str
    part: Callable[[str], "Value"] = field(compare=False)


Value = Const | Code | Choice | Text | Items | Record | Moment | Span | Object
TRUE, FALSE, NONE, UNDEFINED = Const(True), Const(False), Const(None), Const(None, True)
NOW = Moment(Code("now.timestamp", ValueKind.NUMBER))


def literal(value: Any) -> str:
    match value:
        case Withheld():
            raise Unsupported(value.why)
        case None | bool():
            return str(value).lower()
        case int() | float() if math.isfinite(value):
            return repr(value)
        case str():
            plain = json.dumps(value, ensure_ascii=False)
            return plain if "'" in value or '"' in value else f"'{plain[1:-1]}'"
        case list() | tuple():
            return f"[{', '.join(map(literal, value))}]"
        case dict():
            return "{" + ", ".join(f"{literal(k)}: {literal(v)}" for k, v in value.items()) + " }"
    raise Unsupported("A template holds a value that cannot be written out.")


def code(value: Value) -> Code:
    match value:
        case Code():
            return value
        case Const(value=it):
            kinds = {
                bool: ValueKind.BOOLEAN,
                int: ValueKind.NUMBER,
                float: ValueKind.NUMBER,
                str: ValueKind.TEXT,
            }
            text = literal(it)
            level = Level.SIGN if text.startswith("-") else Level.ATOM
            return Code(text, kinds.get(type(it), ValueKind.ANY), level)
        case Choice():
            then, otherwise = code(value.then), code(value.otherwise)
            text = f"{then.at(Level.OR)} if {value.test.at(Level.OR)} else {otherwise.text}"
            return Code(
                text, then.kind if then.kind is otherwise.kind else ValueKind.ANY, Level.CHOICE
            )
        case Text(pieces=pieces):
            texts = [code(it).at(Level.PRODUCT) for it in pieces]
            return Code(" ~ ".join(["''"] * (2 - len(texts)) + texts), ValueKind.TEXT, Level.JOIN)
        case Items(members=members):
            if all(test == TRUE for test, _ in members):
                return Code(f"[{', '.join(code(it).text for _, it in members)}]")
            lists = (choice(test, listed(it), Const([]), merge=False) for test, it in members)
            return Code(" + ".join(code(it).at(Level.JOIN) for it in lists), level=Level.SUM)
        case Record(parts=parts):
            pairs = (f"{literal(key)}: {code(part).text}" for key, part in parts.items())
            return Code("{" + ", ".join(pairs) + " }")
        case Moment() | Span():
            raise Unsupported("A template uses a date or a duration in a way that has no match.")
    raise Unsupported(f"A template uses {value.name} as a whole, and not one of its parts.")


def is_float(value: Value) -> bool:
    if isinstance(value, Const):
        return isinstance(value.value, float)
    return isinstance(value, Code) and value.is_float


def strict(value: Value) -> Code:
    """The expression without its default, for where Home Assistant too fails on a missing value."""
    it = code(value)
    return it.bare if it.bare and not it.state_of else it


def listed(*values: Value) -> Items:
    return Items(tuple((TRUE, it) for it in values))


def settled(value: Value) -> Value:
    """Turn a list or a mapping that holds only constants into one constant."""
    if isinstance(value, Items):
        known = [it for test, part in value.members if test == TRUE for it in [settled(part)]]
        if len(known) == len(value.members) and all(isinstance(it, Const) for it in known):
            return Const([it.value for it in known if isinstance(it, Const)])
    if isinstance(value, Record):
        parts = {key: settled(part) for key, part in value.parts.items()}
        if all(isinstance(it, Const) for it in parts.values()):
            return Const({key: it.value for key, it in parts.items() if isinstance(it, Const)})
    return value


def truth(value: Value) -> Const | Code:
    """The value as a test, in the way that `if` takes it."""
    match value := settled(value):
        case Const():
            return Const(bool(value.value))
        case Object() | Moment():
            return TRUE
        case Choice() if truth(value.otherwise) == FALSE:
            return both(value.test, value.then)
        case Choice():
            found = choice(value.test, truth(value.then), truth(value.otherwise))
            return found if isinstance(found, Const) else code(found)
    return code(value)


def negated(value: Value) -> Const | Code:
    if isinstance(it := truth(value), Const):
        return Const(not it.value)
    if it.level is Level.NOT and it.bare:
        return it.bare
    bare = it if it.kind is ValueKind.BOOLEAN else None
    return Code(f"not {it.at(Level.FILTER)}", ValueKind.BOOLEAN, Level.NOT, bare=bare)


def both(*values: Value) -> Const | Code:
    return _joined(values, "and", Level.AND, TRUE)


def either(*values: Value) -> Const | Code:
    return _joined(values, "or", Level.OR, FALSE)


def _joined(values: tuple[Value, ...], word: str, level: Level, neutral: Const) -> Const | Code:
    tests = [it for it in map(truth, values) if it != neutral]
    codes = list(dict.fromkeys(it for it in tests if isinstance(it, Code)))
    if any(isinstance(it, Const) for it in tests):
        return Const(not neutral.value)
    if len(codes) < 2:
        return codes[0] if codes else neutral
    terms = tuple(codes) if neutral == TRUE else ()
    kind = ValueKind.BOOLEAN if all(it.kind is ValueKind.BOOLEAN for it in codes) else ValueKind.ANY
    return Code(f" {word} ".join(it.at(level) for it in codes), kind, level, terms=terms)


def is_boolean(value: Value) -> bool:
    if isinstance(value, Const):
        return isinstance(value.value, bool)
    return isinstance(value, Code) and value.kind is ValueKind.BOOLEAN


def choice(test: Value, then: Value, otherwise: Value, *, merge: bool = True) -> Value:
    if isinstance(test := truth(test), Const):
        return then if test.value else otherwise
    then = _given_that((test, *test.terms), then)
    if isinstance(otherwise, Choice) and otherwise.test == test:
        otherwise = otherwise.otherwise
    if then == otherwise and is_boolean(then) == is_boolean(otherwise):
        return then
    if test.kind is ValueKind.BOOLEAN and is_boolean(then) and is_boolean(otherwise):
        if isinstance(then, Const):
            return either(test, otherwise) if then.value else both(negated(test), otherwise)
        if isinstance(otherwise, Const):
            return either(negated(test), then) if otherwise.value else both(test, then)
    # A loop that adds to a list would otherwise double the expression with each pass.
    if merge and isinstance(then, Items) and isinstance(otherwise, Items):
        before = len(otherwise.members)
        if then.members[:before] == otherwise.members:
            added = ((both(test, its), it) for its, it in then.members[before:])
            return Items((*otherwise.members, *added))
    size = sum(it.size if isinstance(it, Choice) else 1 for it in (then, otherwise))
    if size > MOST_CASES:
        raise Unsupported(f"A template has more than {MOST_CASES} cases.")
    return Choice(test, then, otherwise, size)


def _given_that(tests: tuple[Code, ...], value: Value) -> Value:
    if isinstance(value, Choice) and value.test in tests:
        return _given_that(tests, value.then)
    if isinstance(value, Text):
        return Text(tuple(_given_that(tests, it) for it in value.pieces))
    return value


def spread(value: Value, work: Callable[[Value], Value]) -> Value:
    """Does the work on each case of a choice."""
    if isinstance(value, Choice):
        return choice(value.test, spread(value.then, work), spread(value.otherwise, work))
    return work(value)


def cases(value: Value) -> Iterator[Value]:
    if isinstance(value, Choice):
        yield from cases(value.then)
        yield from cases(value.otherwise)
    else:
        yield value


def is_known(value: Value) -> bool:
    """Whether every case of the value is a constant."""
    return all(isinstance(settled(it), Const) for it in cases(value))


def worked(write: Callable[..., Code], *operands: Value) -> Value:
    """The expression that `write` makes, or its result if the operands are constants."""
    choices = [it for it in operands if isinstance(it, Choice)]
    if not all(map(is_known, operands)) or math.prod(it.size for it in choices) > MOST_CASES:
        return write(*operands)
    if choices:
        at = operands.index(choices[0])
        return spread(choices[0], lambda it: worked(write, *operands[:at], it, *operands[at + 1 :]))
    written = write(*operands)
    source = f"{{{{ {written.text} }}}}"
    try:
        return Const(render(source, {})) if is_cheap(source) else written
    except (TemplateFault, Unknown):
        return written


def filtered(value: Value, name: str, *arguments: Value, kind: ValueKind = ValueKind.ANY) -> Value:
    def write(subject: Value, *more: Value) -> Code:
        inside = f"({', '.join(code(it).text for it in more)})" if more else ""
        return Code(f"{code(subject).at(Level.FILTER)} | {name}{inside}", kind, Level.FILTER)

    return worked(write, value, *arguments)
