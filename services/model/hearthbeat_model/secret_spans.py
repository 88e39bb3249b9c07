"""Which parts of a text may be secrets. Nobody marks them, so what is in doubt counts as one."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple


class TextKind(Enum):
    """What a text is, which says how much of it to suspect."""

    URL = auto()
    HEADER = auto()
    QUERY = auto()
    DATA = auto()
    SECRET = auto()


class Span(NamedTuple):
    start: int
    end: int
    slot: str
    """What the secret is the value of, such as a header's name."""


_SECRET_NAME = re.compile(
    r"token|secret|passw|passcode|passphrase|credential|webhook|authoriz|signature|cookie"
    r"|(?:api|app|access|auth|user|private)key|(?:user|pin|access)code"
    r"|(?<![a-z])(?:key|code|pin|pass|pwd|pw|auth|sig|session|bearer|jwt|otp|psk)s?(?![a-z])"
)
_OPEN_HEADERS = re.compile(
    r"accept(?:-.*)?|content-(?:type|language)|user-agent|cache-control|(?:x-)?(?:title|priority|tags)"
)
_PROSE_NAMES = ("message", "msg", "text", "title", "subject")
_HARMLESS = re.compile(r"-?\d{0,3}(?:\.\d{1,2})?|on|off|toggle|true|false|yes|no|open|close|json")
_SCHEME = re.compile(r"(?:Bearer|Basic|Token) +(?=\S)", re.IGNORECASE)
_AFTER_A_SCHEME = re.compile(r"\bBearer +([^\s\"'<]+)")
_TOKEN = re.compile(r"[\w+/=.:-]{20,}", re.ASCII)
_RANDOM_RUN = re.compile(r"(?<![a-z0-9])(?=[a-z]*\d)(?=\d*[a-z])[a-z0-9]{16}", re.IGNORECASE)
_AN_ID = re.compile(r"(?:^|_)ids?$|entit")

_URL = re.compile(r"\b[a-z]{2,10}://[^\s\"'<>]+", re.IGNORECASE)
_URL_PARTS = re.compile(r"[^/]*//(?:([^/?#]*)@)?([^/?#]*)([^?#]*)(.*)", re.DOTALL)
_WORD = re.compile(r"[A-Z]?[a-z]{0,15}(?:[A-Z][a-z]{2,15}){0,3}\d{0,2}|[A-Z]{1,5}|\d{1,4}")
_LONGEST_PLAIN_SEGMENT = 40
# The path of a webhook's address is a secret, since whoever knows it can use the webhook.
_HOOK = re.compile(r"hook|ntfy", re.IGNORECASE)

_QUOTED = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_NAMED = re.compile(r"""(?<![\w.-])([\w.-]++)\\?["']?\s*+[:=>]\s*+""")
_VALUE = re.compile(rf"""{_QUOTED}|\\"[^\\]*+\\"|\{{[^}}]*+\}}|\[[^\]]*+\]|[^\s,&;}}<"']+""")
_TAG = re.compile(rf"\{{[{{%](?:{_QUOTED}|[^'\"])*?[}}%]\}}(?!\}})|\{{\{{[^'\"]*?\}}\}}", re.DOTALL)
_LITERAL = re.compile(rf"{_QUOTED}|\b\d{{4,}}\b")
# Stands for each character of a template's tags, whose results are not known here.
_COMPUTED = "\x00"


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()))


def secret_spans(text: str, kind: TextKind, name: str, *, is_template: bool) -> list[Span]:
    """The spans that may be secrets, in order and without overlaps.

    Inside a template's tags, only quoted texts and long numbers are ever secret.
    """
    tags = list(_TAG.finditer(text)) if is_template else []
    outline = _TAG.sub(lambda tag: _COMPUTED * len(tag[0]), text) if tags else text
    found = [span for tag in tags for span in _in_a_tag(text, *tag.span())]
    for region in _regions(outline, kind, name):
        for run in re.compile(r"[^\x00]+" if tags else r"(?s).+").finditer(outline, *region[:2]):
            found += [Span(*run.span(), region.slot)] if run[0].strip() else []
        for tag in (tag for tag in tags if region.start <= tag.start() < region.end):
            found += (_literal(it, region.slot) for it in _LITERAL.finditer(text, *tag.span()))
    apart: list[Span] = []
    for span in sorted(found, key=lambda span: (span.start, -span.end)):
        if apart and span.start < apart[-1].end:
            apart[-1] = apart[-1]._replace(end=max(span.end, apart[-1].end))
        elif span.start < span.end:
            apart.append(span)
    return apart


def _regions(text: str, kind: TextKind, name: str) -> Iterator[Span]:
    if kind is TextKind.URL:
        yield from _in_a_url(text, 0, len(text))
    elif (
        kind is TextKind.SECRET
        or (kind is TextKind.HEADER and not _OPEN_HEADERS.fullmatch(name.lower()))
        or (kind is TextKind.QUERY and _is_secret_query(name, text))
        or (_TOKEN.fullmatch(text) and _is_random(text) and not _AN_ID.search(name.lower()))
    ):
        scheme = _SCHEME.match(text)
        yield Span(scheme.end() if scheme else 0, len(text), name.lower())
    else:
        yield from _in_prose(text, 0, len(text))


def _is_random(text: str) -> bool:
    return "://" not in text and bool(_RANDOM_RUN.search(text))


def _is_secret_query(name: str, value: str) -> bool:
    if is_secret_name(name):
        return True
    return name.lower() not in _PROSE_NAMES and not _HARMLESS.fullmatch(value.lower())


def _in_prose(text: str, start: int, end: int) -> Iterator[Span]:
    """Text may be JSON, a form or XML, and may hold addresses."""
    for url in _URL.finditer(text, start, end):
        yield from _in_a_url(text, *url.span())
    for token in _AFTER_A_SCHEME.finditer(text, start, end):
        yield Span(*token.span(1), "bearer")
    at = start
    while named := _NAMED.search(text, at, end):
        at = named.end()
        if is_secret_name(named[1]) and (value := _VALUE.match(text, at, end)):
            quote = 2 if value[0].startswith('\\"') else int(value[0][0] in "\"'")
            yield Span(at + quote, value.end() - quote, named[1].lower())
            at = value.end()


def _in_a_url(text: str, start: int, end: int) -> Iterator[Span]:
    if not (parts := _URL_PARTS.match(text, start, end)):
        return
    if parts[1]:
        yield Span(*parts.span(1), "login")
    is_hook = bool(_HOOK.search(parts[2]))
    for segment in re.compile(r"[^/]+").finditer(text, *parts.span(3)):
        written = segment[0].replace(_COMPUTED, "")
        is_words = all(map(_WORD.fullmatch, re.split(r"[-_.,]|%20", written)))
        if is_hook or not is_words or len(written) > _LONGEST_PLAIN_SEGMENT:
            yield Span(*segment.span(), "path")
        is_hook = is_hook or bool(_HOOK.search(written)) or is_secret_name(written)
    for pair in re.compile(r"(?:([^?#&=]*)=)?([^#&]*)").finditer(text, parts.start(4) + 1, end):
        if _is_secret_query(name := pair[1] or "", pair[2]):
            yield Span(*pair.span(2), name.lower())


def _in_a_tag(text: str, start: int, end: int) -> Iterator[Span]:
    for named in _NAMED.finditer(text, start, end):
        if is_secret_name(named[1]) and (value := _LITERAL.match(text, named.end(), end)):
            yield _literal(value, named[1].lower())
    for literal in _LITERAL.finditer(text, start, end):
        for span in _in_prose(text, *_literal(literal, "")[:2]):
            yield span._replace(slot=f"{span.slot} in a tag")


def _literal(found: re.Match[str], slot: str) -> Span:
    quote = int(found[0][0] in "\"'")
    return Span(found.start() + quote, found.end() - quote, f"{slot} in a tag")
