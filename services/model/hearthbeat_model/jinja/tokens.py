"""A template's text, cut into plain text and tags, and a tag into its words."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple


class Unreadable(ValueError):
    """A syntax error, at the offset `at` in the template's source."""

    def __init__(self, why: str, at: int) -> None:
        super().__init__(why)
        self.why, self.at = why, at


class TokenKind(Enum):
    NAME = auto()
    NUMBER = auto()
    STRING = auto()
    SIGN = auto()
    END = auto()


class Token(NamedTuple):
    kind: TokenKind
    text: str
    """The token's text. For a string, its value without quotes or escapes."""
    at: int


class Tag:
    """The tokens of one `{{ }}` or `{% %}`, to be taken in order."""

    def __init__(self, tokens: list[Token], *, prints: bool) -> None:
        self._tokens, self._position, self.prints = tokens, 0, prints

    def peek(self, ahead: int = 0) -> Token:
        return self._tokens[min(self._position + ahead, len(self._tokens) - 1)]

    def next(self) -> Token:
        token = self.peek()
        self._position += 1
        return token

    def skip(self, count: int) -> None:
        self._position += count

    def sees(self, *words: str, ahead: int = 0) -> bool:
        token = self.peek(ahead)
        return token.kind in (TokenKind.NAME, TokenKind.SIGN) and token.text in words

    def take(self, *words: str) -> str | None:
        return self.next().text if self.sees(*words) else None

    def expect(self, word: str) -> None:
        if not self.take(word):
            raise self.unexpected(f"“{word}”")

    def name(self) -> str:
        if self.peek().kind is not TokenKind.NAME:
            raise self.unexpected("a name")
        return self.next().text

    def finish(self) -> None:
        if self.peek().kind is not TokenKind.END:
            raise self.unexpected("“}}”" if self.prints else "“%}”")

    def unexpected(self, wanted: str) -> Unreadable:
        token = self.peek()
        found = "quoted text" if token.kind is TokenKind.STRING else f"“{token.text}”"
        return Unreadable(f"expected {wanted}, but found {found}", token.at)


_OPENING = re.compile(r"\{([{%#])([-+]?)")
_CLOSING = {"{": re.compile(r"([-+]?)\}\}"), "%": re.compile(r"([-+]?)%\}")}
_COMMENT_END = re.compile(r"(-?)#\}")
_RAW = re.compile(r"\s*raw\s*(-?)%\}")
_RAW_END = re.compile(r"\{%([-+]?)\s*endraw\s*(-?)%\}")
_SPACE = re.compile(r"[\s\ufeff]*")
_TOKEN = re.compile(
    r"""(?P<NAME>[A-Za-z_][A-Za-z0-9_]*)
    | (?P<NUMBER>(?<=\.)[0-9]+ | 0[xX][0-9a-fA-F]+
        | [0-9]+(?:_[0-9]+)*(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)
    | (?P<STRING>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")
    | (?P<SIGN>//|\*\*|[=!<>]=|[-+*/%.,:~|=<>()\[\]{}])""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|.)", re.DOTALL)
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", "\\": "\\", "'": "'", '"': '"'}
_HINTS = {
    **dict.fromkeys("'\"", "this quote is never closed"),
    **dict.fromkeys("‘’“”„", "text needs straight quotes, ' or \""),
    "&": "write “and” in place of “&&”",
    "!": "write “not” in place of “!”",
    "?": "write “A if TEST else B” in place of “?”",
}


def pieces(source: str) -> Iterator[str | Tag]:
    """Comments are dropped, and so is the white space that a `-` in a tag asks to drop."""
    at, trims = 0, False
    while opening := _OPENING.search(source, at):
        yield _trimmed(source[at : opening.start()], trims, opening[2] == "-")
        if opening[1] == "#":
            closing = _found(_COMMENT_END, source, opening, "comment")
        elif opening[1] == "%" and (raw := _RAW.match(source, opening.end())):
            closing = _found(_RAW_END, source, raw, "raw")
            yield _trimmed(source[raw.end() : closing.start()], raw[1] == "-", closing[1] == "-")
        else:
            tag, closing = _tag(source, opening)
            yield tag
        at, trims = closing.end(), closing.groups()[-1] == "-"
    yield _trimmed(source[at:], trims, False)


def _trimmed(text: str, start: bool, end: bool) -> str:
    text = text.lstrip() if start else text
    return text.rstrip() if end else text


def _found(end: re.Pattern[str], source: str, opening: re.Match[str], what: str) -> re.Match[str]:
    if closing := end.search(source, opening.end()):
        return closing
    raise Unreadable(f"this {what} is never closed", opening.start())


def _tag(source: str, opening: re.Match[str]) -> tuple[Tag, re.Match[str]]:
    tokens: list[Token] = []
    at, braces = opening.end(), 0
    while (space := _SPACE.match(source, at)) and (at := space.end()) < len(source):
        if braces <= 0 and (closing := _CLOSING[opening[1]].match(source, at)):
            tokens.append(Token(TokenKind.END, closing[0], at))
            return Tag(tokens, prints=opening[1] == "{"), closing
        if not (word := _TOKEN.match(source, at)):
            raise Unreadable(_HINTS.get(source[at], f"{source[at]!r} has no meaning here"), at)
        kind = TokenKind[str(word.lastgroup)]
        tokens.append(Token(kind, _unquoted(word) if kind is TokenKind.STRING else word[0], at))
        braces += (word[0] == "{") - (word[0] == "}")
        at = word.end()
    raise Unreadable(f"this “{opening[0][:2]}” is never closed", opening.start())


def _unquoted(string: re.Match[str]) -> str:
    """As in Python, a backslash that escapes nothing stays, which regular expressions rely on."""

    def meant(escape: re.Match[str]) -> str:
        code = escape[1]
        return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPED.get(code, escape[0])

    try:
        return (
            _ESCAPE.sub(meant, string[0][1:-1]).encode("utf-16", "surrogatepass").decode("utf-16")
        )
    except UnicodeError:
        raise Unreadable("this text holds half a character", string.start()) from None
