"""Reads Jinja's expressions, notes what they use, and writes them again as chains of filters.

`hall.temperature + 1` becomes `none|_read("hall.temperature")|_sure|_work("+", 1)`. The
filters that begin with `_` are those of `template_engine`.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple, TypeVar

from hearthbeat_model.jinja.tokens import Tag, TokenKind, Unreadable

DEEPEST = 24
CONSTANTS = ("true", "false", "none", "True", "False", "None")
KEYWORDS = ("and", "or", "not", "in", "is", "if", "else")
ABSENT = "__absent"
"""The name under which MiniJinja holds a `Missing`, to put in place of its own undefined."""

_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=", "in")
_LEVELS = (("+", "-"), ("~",), ("*", "/", "//", "%"), ("**",))
# These filters take a function's name as the argument at this position.
_NAMING = {"map": 0, "select": 0, "reject": 0, "selectattr": 1, "rejectattr": 1}

_Item = TypeVar("_Item")


class UseKind(StrEnum):
    FUNCTION = "function"
    FILTER = "filter"
    TEST = "test"
    METHOD = "method"


class Use(NamedTuple):
    """One use of a function, filter, test or method in a template."""

    role: UseKind
    name: str
    arguments: int | None = None
    """How many come by position, counting the value before a filter. None if it cannot be told."""
    keywords: tuple[str, ...] = ()


@dataclass
class Notes:
    """What a template reads, uses and compares, collected for the checks at save."""

    reads: list[str] = field(default_factory=list)
    uses: list[Use] = field(default_factory=list)
    compared: list[tuple[str, str | float]] = field(default_factory=list)
    """Each path that is compared with a fixed text or number, with that value."""


class Code(NamedTuple):
    """One expression, rewritten for MiniJinja."""

    text: str
    """The rewritten source. A filter can follow it without brackets."""
    may_miss: bool = False
    """The expression may give `Missing`."""
    path: str | None = None
    """The reading's path, if the expression is nothing but a reading."""
    fixed: str | float | None = None
    """The value, if the expression is nothing but a text or a number."""
    last_filter: str | None = None

    @property
    def sure(self) -> str:
        """The source, made to raise `Unknown` where it would give `Missing`."""
        return f"{self.text}|_sure" if self.may_miss else self.text


class Arguments(NamedTuple):
    given: list[Code]
    named: dict[str, Code]

    def written(self, *first: str, may_miss: bool = False) -> str:
        given = (code.text if may_miss else code.sure for code in self.given)
        named = (f"{key}={it.text if may_miss else it.sure}" for key, it in self.named.items())
        return f"({', '.join((*first, *given, *named))})"


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


class Expressions:
    """A recursive-descent parser for the expressions of one tag, from the loosest operator down."""

    def __init__(self, tag: Tag, notes: Notes, is_local: Callable[[str], bool]) -> None:
        self._tag, self._notes, self._is_local, self._depth = tag, notes, is_local, 0

    def whole(self) -> Code:
        with self._deeper():
            code = self.either()
            while self._tag.take("if"):
                test = self.either()
                other = self.whole() if self._tag.take("else") else Code("none")
                text = f"({code.text} if {test.sure} else {other.text})"
                code = Code(text, code.may_miss or other.may_miss)
            return code

    def either(self) -> Code:
        """An expression that stops before an `if`."""
        return self._joined("or", lambda: self._joined("and", self._negation))

    @contextmanager
    def _deeper(self) -> Iterator[None]:
        if self._depth >= DEEPEST:
            raise Unreadable(f"this is nested more than {DEEPEST} deep", self._tag.peek().at)
        self._depth += 1
        yield
        self._depth -= 1

    def _joined(self, word: str, read: Callable[[], Code]) -> Code:
        parts = [read()]
        while self._tag.take(word):
            parts.append(read())
        if len(parts) == 1:
            return parts[0]
        return Code(f"({f' {word} '.join(part.sure for part in parts)})")

    def _negation(self) -> Code:
        if not self._tag.take("not"):
            return self._comparison()
        with self._deeper():
            return Code(f"(not {self._negation().sure})")

    def _comparison(self) -> Code:
        first = left = self._arithmetic()
        rest = []
        while sign := self._tag.take(*_COMPARISONS, "not"):
            if sign == "not":
                self._tag.expect("in")
                sign = "not in"
            right = self._arithmetic()
            for one, other in ((left, right), (right, left)) if "in" not in sign else ():
                if one.path and other.fixed is not None:
                    self._notes.compared.append((one.path, other.fixed))
            rest += [quoted(sign), right.sure]
            left = right
        return Code(f"{first.sure}|_compare({', '.join(rest)})") if rest else first

    def _arithmetic(self, level: int = 0) -> Code:
        if level == len(_LEVELS):
            return self._filtered(self._signed())
        code = self._arithmetic(level + 1)
        while sign := self._tag.take(*_LEVELS[level]):
            code = Code(f"{code.sure}|_work({quoted(sign)}, {self._arithmetic(level + 1).sure})")
        return code

    def _signed(self) -> Code:
        if not (sign := self._tag.take("-", "+")):
            return self._followed(self._primary())
        with self._deeper():
            return Code(f"0|_work({quoted(sign)}, {self._signed().sure})")

    def _filtered(self, code: Code) -> Code:
        while sign := self._tag.take("|", "is"):
            code = self._filter(code) if sign == "|" else self._test(code)
        return code

    def _filter(self, code: Code) -> Code:
        name, arguments = self._tag.name(), self._arguments()
        self._note(UseKind.FILTER, name, arguments)
        if name in ("default", "d"):
            return Code(f"{code.text}|default{arguments.written(may_miss=True)}", may_miss=True)
        if name == "iif":
            return Code(f"{code.sure}|iif{arguments.written(may_miss=True)}", may_miss=True)
        if name in _NAMING and (named := arguments.given[_NAMING[name] :]):
            if not isinstance(function := named[0].fixed, str):
                raise Unreadable(f"{name} needs a name in quotes", self._tag.peek().at)
            self._notes.uses.append(
                Use(UseKind.FILTER if name == "map" else UseKind.TEST, function)
            )
        text = f"{code.sure}|{name}{arguments.written()}|_kept"
        return Code(text, may_miss=True, last_filter=name)

    def _test(self, code: Code) -> Code:
        negation = "not " if self._tag.take("not") else ""
        name = self._tag.name()
        name = name.lower() if name in CONSTANTS else name
        bare = self._tag.peek().kind in (
            TokenKind.NAME,
            TokenKind.NUMBER,
            TokenKind.STRING,
        ) or self._tag.sees("[")
        if bare and not self._tag.sees(*KEYWORDS):
            arguments = Arguments([self._followed(self._primary())], {})
        else:
            arguments = self._arguments()
        self._note(UseKind.TEST, name, arguments)
        value = code.text if name in ("defined", "undefined") else code.sure
        return Code(f"({value} is {negation}{name}{arguments.written()})")

    def _followed(self, code: Code) -> Code:
        """`code` with any attributes, subscripts, slices and method calls that follow it."""
        while sign := self._tag.take(".", "["):
            if sign == "[":
                code = self._subscript(code)
            elif self._tag.peek().kind is TokenKind.NUMBER:
                code = Code(f"{code.text}|_part({self._primary().text})", may_miss=True)
            elif self._tag.sees("(", ahead=1):
                name, arguments = self._tag.name(), self._arguments()
                self._notes.uses.append(Use(UseKind.METHOD, name))
                code = Code(f"{code.sure}|_method{arguments.written(quoted(name))}")
            else:
                name = self._tag.name()
                text = f"{code.text}|_part({quoted(name)}, {quoted(f'the part {name}')})"
                code = Code(text, may_miss=True)
        return code

    def _subscript(self, code: Code) -> Code:
        bounds = [Code("none") if self._tag.sees(":") else self.whole()]
        while len(bounds) < 3 and self._tag.take(":"):
            bounds.append(Code("none") if self._tag.sees(":", "]") else self.whole())
        self._tag.expect("]")
        if len(bounds) == 1:
            return Code(f"{code.text}|_part({bounds[0].sure})", may_miss=True)
        return Code(f"{code.sure}|_slice({', '.join(bound.sure for bound in bounds)})")

    def _primary(self) -> Code:
        tag, token = self._tag, self._tag.peek()
        if token.kind is TokenKind.STRING:
            text = ""
            while tag.peek().kind is TokenKind.STRING:
                text += tag.next().text
            return Code(quoted(text), fixed=text)
        if token.kind is TokenKind.NUMBER:
            number = _number(tag.next().text, token.at)
            return Code(repr(number), fixed=number)
        if token.kind is TokenKind.NAME and not tag.sees(*KEYWORDS):
            return self._named(tag.name())
        if tag.take("["):
            return Code(f"[{', '.join(self._listed(']', lambda: self.whole().sure))}]")
        if tag.take("{"):
            return Code(f"({{ {', '.join(self._listed('}', self._pair))} }})")
        if not tag.take("("):
            raise tag.unexpected("a value")
        if tag.take(")"):
            return Code("[]")
        first = self.whole()
        if not tag.take(","):
            tag.expect(")")
            return first
        return Code(f"[{', '.join([first.sure, *self._listed(')', lambda: self.whole().sure)])}]")

    def _named(self, name: str) -> Code:
        if name in CONSTANTS:
            return Code(name.lower())
        if self._tag.sees("("):
            return self._call(name)
        if not self._is_local(name):
            return self._reading([name])
        if name == "loop":
            self._tag.expect(".")
            name = f"loop.{self._tag.name()}"
        return Code(_kept(name, name), may_miss=True)

    def _call(self, name: str) -> Code:
        arguments = self._arguments()
        if self._is_local(name):
            return Code(f"{name}{arguments.written()}|_kept")
        self._note(UseKind.FUNCTION, name, arguments)
        if name == "namespace":
            return Code(f"namespace{arguments.written()}")
        written = arguments.written(quoted(name), may_miss=name == "iif")
        return Code(f"none|_call{written}", may_miss=True)

    def _reading(self, parts: list[str]) -> Code:
        tag = self._tag
        while True:
            part = tag.peek(1)
            if tag.sees(".") and part.kind is TokenKind.NAME and not tag.sees("(", ahead=2):
                tag.skip(2)
            elif tag.sees("[") and part.kind is TokenKind.STRING and tag.sees("]", ahead=2):
                if not part.text.isidentifier():
                    break
                tag.skip(3)
            else:
                break
            parts.append(part.text)
        self._notes.reads.append(path := ".".join(parts))
        return Code(f"none|_read({quoted(path)})", may_miss=True, path=path)

    def _pair(self) -> str:
        key = self.whole()
        self._tag.expect(":")
        return f"{key.sure}: {self.whole().sure}"

    def _listed(self, closing: str, read: Callable[[], _Item]) -> list[_Item]:
        items = []
        while not self._tag.take(closing):
            items.append(read())
            if not self._tag.take(",") and not self._tag.sees(closing):
                raise self._tag.unexpected(f"“,” or “{closing}”")
        return items

    def _arguments(self) -> Arguments:
        arguments, tag = Arguments([], {}), self._tag

        def read() -> None:
            if tag.sees("=", ahead=1) or arguments.named:
                key = tag.name()
                tag.expect("=")
                arguments.named[key] = self.whole()
            else:
                arguments.given.append(self.whole())

        if tag.take("("):
            self._listed(")", read)
        return arguments

    def _note(self, role: UseKind, name: str, arguments: Arguments) -> None:
        count = len(arguments.given) + (role is not UseKind.FUNCTION)
        self._notes.uses.append(Use(role, name, count, tuple(arguments.named)))


def _kept(text: str, path: str) -> str:
    """`d` is still MiniJinja's own `default`, the only thing that can see its undefined."""
    return f"{text}|d({ABSENT})|_kept({quoted(path)})"


def _number(text: str, at: int) -> float:
    if text[:2] in ("0x", "0X"):
        number: float = int(text, 16)
    else:
        number = int(text) if text.replace("_", "").isdigit() else float(text)
    if number >= 2**63:
        raise Unreadable("this number is too large", at)
    return number
