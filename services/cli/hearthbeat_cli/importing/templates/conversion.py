"""Converts a configuration's values, templates included, to `Value`s, and those to JSON."""

import ast
import re
from dataclasses import replace
from typing import Any

from hearthbeat_cli.importing.draft import RoutineDraft, given
from hearthbeat_cli.importing.folder.yaml_file import Sexagesimal
from hearthbeat_cli.importing.helper_variables import is_true
from hearthbeat_cli.importing.readings import ValueKind
from hearthbeat_cli.importing.templates.entities import optional
from hearthbeat_cli.importing.templates.operators import arithmetic, compared
from hearthbeat_cli.importing.templates.tree import output_of
from hearthbeat_cli.importing.templates.values import (
    TRUE,
    UNDEFINED,
    Choice,
    Code,
    Const,
    Items,
    Level,
    Record,
    Text,
    Value,
    cases,
    choice,
    code,
    filtered,
    is_boolean,
    is_known,
    listed,
    settled,
    spread,
    truth,
)
from hearthbeat_model.own_things import PLACE

_OPENS = re.compile(r"\{[{%#]")
_NUMBER = re.compile(r"[+-]?(?!0\d)\d*(?:\.\d*)?")


def is_template(value: Any) -> bool:
    return isinstance(value, str) and _OPENS.search(value) is not None


def value_of(draft: RoutineDraft, config: Any) -> Value:
    """Evaluate configuration with templates in it. Each gets the type that its text suggests."""
    match config:
        case str() if is_template(config):
            return _result(output_of(draft, config))
        case list():
            return settled(listed(*(value_of(draft, it) for it in config)))
        case dict():
            return settled(Record({key: value_of(draft, it) for key, it in config.items()}))
    return Const(config)


def test_of(draft: RoutineDraft, config: Any, *, lax: bool = False) -> Const | Code:
    """A template as a test that its result is `true`. With `lax`, `on` or `1` will do too."""

    def holds(value: Value) -> Value:
        if is_boolean(value):
            return value
        if isinstance(value, Const):
            is_number = isinstance(value.value, int | float)
            word = str(given(value.value)).strip().lower()
            return Const(word == "true" or (lax and (is_true(word) or (is_number and word != "0"))))
        if lax:
            return filtered(value, "bool", Const(False), kind=ValueKind.BOOLEAN)
        text = filtered(filtered(filtered(value, "string"), "trim"), "lower", kind=ValueKind.TEXT)
        return compared(draft, text, "==", Const("true"))

    return truth(spread(value_of(draft, config), holds))


def _result(output: Value) -> Value:
    if isinstance(output, Choice):
        return choice(output.test, _result(output.then), _result(output.otherwise))
    if not isinstance(output, Text):
        return _typed(output)
    pieces = _trimmed([_plain(it) for it in output.pieces])
    if len(pieces) < 2:
        return _result(pieces[0]) if pieces else Const("")
    return Text(tuple(pieces))


def _plain(piece: Value) -> Value:
    piece = settled(piece)
    is_blank = isinstance(piece, Choice) and all(map(_is_blank, cases(piece)))
    return Const(" ") if is_blank else Const("") if piece == UNDEFINED else piece


def _is_blank(value: Value) -> bool:
    if isinstance(value, Text):
        return all(_is_blank(_plain(it)) for it in value.pieces)
    return isinstance(value, Const) and isinstance(value.value, str) and not value.value.strip()


def _trimmed(given_pieces: list[Value]) -> list[Value]:
    pieces: list[Value] = []
    for it in given_pieces:
        if isinstance(it, Const) and pieces and isinstance(last := pieces[-1], Const):
            pieces[-1] = Const(f"{given(last.value)}{given(it.value)}")
        else:
            pieces.append(it)
    for end, strip in ((0, str.lstrip), (-1, str.rstrip)):
        if pieces and isinstance(it := pieces[end], Const) and isinstance(it.value, str):
            pieces[end] = Const(strip(it.value))
    return [it for it in pieces if it != Const("")]


def _typed(value: Value) -> Value:
    if isinstance(value, Code) and value.state_of and value.bare:
        is_spelt_otherwise = value.state_of.field == PLACE or value.state_of.kind is ValueKind.TIME
        return value if is_spelt_otherwise else value.bare
    if (
        isinstance(value, Code)
        and value.bare
        and not value.attribute
        and value == optional(value.bare.text)
    ):
        # A part that is not there prints as nothing.
        return replace(value, text=f"{value.bare.text} | default('')")
    if not (isinstance(value, Const) and isinstance(value.value, str)):
        return value
    text = value.value.strip()
    try:
        read = ast.literal_eval(text) if len(text) < 2000 else text
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return Const(text)
    is_odd_number = type(read) in (int, float) and not _NUMBER.fullmatch(text)
    is_kept = isinstance(read, int | float | list | dict | None) and not is_odd_number
    return Const(read, rendered=text) if is_kept else Const(text)


def spelt_out(value: Value) -> Value:
    """Text such as `light.turn_{{ state }}` as a choice between whole texts, if it is one."""

    def joined(it: Value) -> Value:
        if not isinstance(it, Text):
            return it
        text: Value = Const("")
        for piece in map(spelt_out, it.pieces):
            text = arithmetic(text, "~", piece)
        return spread(text, _typed) if is_known(text) else it

    return spread(value, joined)


def source_of(value: Value) -> str:
    match value:
        case Text(pieces=pieces):
            return "".join(map(_printed, pieces))
        case Choice() if any(isinstance(it, Text) for it in cases(value)):
            return _printed(value)
    return f"{{{{ {code(value).text} }}}}"


def _printed(piece: Value) -> str:
    match piece:
        case Text():
            return source_of(piece)
        case Const(value=str() as text) if "{" not in text:
            return text
        case Const() if piece != UNDEFINED:
            return source_of(Const(str(given(piece.value))))
        case Choice() if any(isinstance(it, Text) for it in cases(piece)):
            then, rest = _printed(piece.then), _printed(piece.otherwise)
            if rest.startswith("{% if ") and isinstance(piece.otherwise, Choice):
                return f"{{% if {piece.test.text} %}}{then}{{% el{rest[3:]}"
            otherwise = f"{{% else %}}{rest}" if rest else ""
            return f"{{% if {piece.test.text} %}}{then}{otherwise}{{% endif %}}"
        case Code(is_float=True):
            point = f"'.0' if {piece.at(Level.PRODUCT)} % 1 == 0 else ''"
            return f"{source_of(piece)}{{{{ {point} }}}}"
        case Code(kind=ValueKind.BOOLEAN):
            return source_of(choice(piece, Const("True"), Const("False")))
    return source_of(_typed(piece))


def data_of(value: Value) -> Any:
    """JSON, with `{"template": …}` for what only the run knows."""
    match value:
        case Const(value=dict() as parts):
            return {str(key): data_of(Const(it)) for key, it in parts.items()}
        case Const(value=list() | tuple() as items):
            return [data_of(Const(it)) for it in items]
        case Const(value=it):
            return int(it) if isinstance(it, Sexagesimal) else given(it)
        case Record(parts=named):
            return {str(key): data_of(it) for key, it in named.items()}
        case Items(members=members) if all(test == TRUE for test, _ in members):
            return [data_of(it) for _, it in members]
    return {"template": source_of(value)}


def text_of(value: Value) -> Any:
    return str(given(value.value)) if isinstance(value, Const) else {"template": source_of(value)}
