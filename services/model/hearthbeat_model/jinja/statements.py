"""Reads a whole template, with its `if`, `for`, `set` and `macro`, into a program for MiniJinja."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from hearthbeat_model.jinja.expressions import (
    CONSTANTS,
    DEEPEST,
    KEYWORDS,
    Expressions,
    Notes,
    Use,
    quoted,
)
from hearthbeat_model.jinja.tokens import Tag, Unreadable, pieces

_ELSEWHERE = ("include", "import", "from", "extends", "block")


class Program(NamedTuple):
    """A template rewritten for MiniJinja, with the facts that were learnt while reading it."""

    text: str
    reads: tuple[str, ...]
    uses: tuple[Use, ...]
    compared: tuple[tuple[str, str | float], ...]
    set_in_a_branch: tuple[str, ...]
    """The template's own names that get a value in only some of its branches."""
    has_tags: bool
    texts: tuple[str, ...]
    """The literal text outside the tags that the template may print, other than white space."""
    always_has_text: bool
    prints: bool
    repeats: bool
    """The template has a loop or a macro, so a part of it may run more than once."""
    prints_in_a_loop: bool


@lru_cache(maxsize=1024)
def program_of(source: str) -> Program:
    """Raises `Unreadable`. Nothing is evaluated, so this is quick for any template."""
    return _Writer().program(normalised(source))


def normalised(source: str) -> str:
    return source.removeprefix("\ufeff").replace("\r\n", "\n")


@dataclass
class _Block:
    word: str
    at: int
    names: set[str] = field(default_factory=set)
    """The names that are set inside the block. An `if` has no scope of its own."""
    has_else: bool = False


class _Writer:
    def __init__(self) -> None:
        self._notes = Notes()
        self._blocks = [_Block("", 0)]
        self._set_in_a_branch: list[str] = []
        self._preamble = ""
        self._texts: list[str] = []
        self._always_has_text = False
        self._prints = self._repeats = self._prints_in_a_loop = False

    def program(self, source: str) -> Program:
        found = list(pieces(source))
        text = "".join(self._tag(it) if isinstance(it, Tag) else self._text(it) for it in found)
        if (block := self._blocks[-1]).word:
            raise Unreadable(f"this “{block.word}” has no “end{block.word}”", block.at)
        return Program(
            self._preamble + text,
            tuple(dict.fromkeys(self._notes.reads)),
            tuple(dict.fromkeys(self._notes.uses)),
            tuple(self._notes.compared),
            tuple(self._set_in_a_branch),
            has_tags=any(isinstance(it, Tag) for it in found),
            texts=tuple(self._texts),
            always_has_text=self._always_has_text,
            prints=self._prints,
            repeats=self._repeats,
            prints_in_a_loop=self._prints_in_a_loop,
        )

    def _inside(self, *words: str) -> bool:
        return any(block.word in words for block in self._blocks)

    def _is_local(self, name: str) -> bool:
        return any(name in block.names for block in self._blocks)

    def _text(self, text: str) -> str:
        if text.strip() and not self._inside("macro", "set"):
            self._texts.append(text)
        self._always_has_text |= bool(text.strip()) and len(self._blocks) == 1
        return f"{{{{ {quoted(text)} }}}}" if text else ""

    def _tag(self, tag: Tag) -> str:
        values = Expressions(tag, self._notes, self._is_local)
        text = self._output(values) if tag.prints else f"{{% {self._statement(tag, values)} %}}"
        tag.finish()
        return text

    def _output(self, values: Expressions) -> str:
        code = values.whole()
        if self._inside("macro", "set"):
            return f"{{{{ {code.sure}|string }}}}"
        self._prints = True
        self._prints_in_a_loop |= self._inside("for")
        return f"{{{{ {code.sure}|_print({str(code.last_filter == 'urlencode').lower()}) }}}}"

    def _statement(self, tag: Tag, values: Expressions) -> str:
        at, word, block = tag.peek().at, tag.name(), self._blocks[-1]
        match word:
            case "if":
                self._open(_Block(word, at))
                return f"if {values.whole().sure}"
            case "elif" if block.word == "if" and not block.has_else:
                return f"elif {values.whole().sure}"
            case "else" if block.word in ("if", "for") and not block.has_else:
                block.has_else, block.names = True, set()
                return word
            case "for":
                return self._for(tag, values, at)
            case "break" | "continue" if self._inside("for"):
                return word
            case "set":
                return self._set(tag, values, at)
            case "macro":
                return self._macro(tag, values, at)
            case _ if block.word and word == f"end{block.word}":
                self._blocks.pop()
                return word
            case _ if word in _ELSEWHERE:
                raise Unreadable(f"a template stands alone, so it cannot use “{word}”", at)
            case _ if word in ("elif", "else", "break", "continue") or word.startswith("end"):
                hint = f", where “end{block.word}” is still to come" if block.word else ""
                raise Unreadable(f"“{word}” is out of place here{hint}", at)
        raise Unreadable(f"expected if, elif, else, for, set or macro, but found “{word}”", at)

    def _open(self, block: _Block) -> None:
        if len(self._blocks) > DEEPEST:
            raise Unreadable(f"this is nested more than {DEEPEST} deep", block.at)
        self._blocks.append(block)

    def _for(self, tag: Tag, values: Expressions, at: int) -> str:
        names = _new_names(tag)
        tag.expect("in")
        items = values.either()
        self._open(_Block("for", at, {*names, "loop"}))
        self._repeats = True
        test = f" if {values.whole().sure}" if tag.take("if") else ""
        return f"for {', '.join(names)} in {items.sure}{test}"

    def _set(self, tag: Tag, values: Expressions, at: int) -> str:
        names = _new_names(tag)
        if len(names) == 1 and tag.take("."):
            if not self._is_local(names[0]):
                raise Unreadable("only a part of a namespace() can be set", at)
            part = tag.name()
            tag.expect("=")
            return f"set {names[0]}.{part} = {values.whole().sure}"
        if not tag.take("="):
            self._declare(names)
            self._open(_Block("set", at))
            return f"set {', '.join(names)}"
        given = [values.whole()]
        while tag.take(","):
            given.append(values.whole())
        self._declare(names)
        if len(given) > 1:
            return f"set {', '.join(names)} = [{', '.join(value.sure for value in given)}]"
        # One name may stand for a missing reading, which fails only where it is used.
        return f"set {', '.join(names)} = {given[0].text if len(names) == 1 else given[0].sure}"

    def _macro(self, tag: Tag, values: Expressions, at: int) -> str:
        self._declare([name := _new_name(tag)])
        block, parameters = _Block("macro", at), []
        tag.expect("(")
        while not tag.take(")"):
            block.names.add(parameter := _new_name(tag))
            parameters.append(f"{parameter}={values.whole().sure}" if tag.take("=") else parameter)
            if not tag.sees(")"):
                tag.expect(",")
        self._open(block)
        self._repeats = True
        return f"macro {name}({', '.join(parameters)})"

    def _declare(self, names: list[str]) -> None:
        if self._blocks[-1].word == "if":
            for name in (name for name in names if not self._is_local(name)):
                if name in self._notes.reads:  # Keep the routine's value if the `if` is skipped.
                    self._preamble += f"{{% set {name} = none|_read({quoted(name)}) %}}"
                else:
                    self._set_in_a_branch.append(name)
        next(it for it in reversed(self._blocks) if it.word != "if").names.update(names)


def _new_name(tag: Tag) -> str:
    at, name = tag.peek().at, tag.name()
    if name in (*CONSTANTS, *KEYWORDS, "loop", "self") or name.startswith("__"):
        raise Unreadable(f"“{name}” cannot be given a value", at)
    return name


def _new_names(tag: Tag) -> list[str]:
    names = [_new_name(tag)]
    while tag.take(","):
        names.append(_new_name(tag))
    return names
