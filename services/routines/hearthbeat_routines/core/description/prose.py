"""The small parts of sentences: lists, lengths of time, quotations and templates."""

import json
from collections.abc import Iterable, Sequence
from datetime import time

from pydantic import JsonValue

from hearthbeat_model.templates import Template, source_of
from hearthbeat_model.typed_input import clock_text

MAX_NAMED = 10
MAX_SENTENCES = 4
# The most characters quoted from a template or a piece of data.
LONGEST_QUOTE = 200
# The most characters spent on one inner list of conditions, triggers or steps (an "outline").
LONGEST_OUTLINE = 120

_DAY = 86400


def sentence(text: str) -> str:
    """Add a capital and a full stop. A first word such as iPad or now.hour keeps its case."""
    word = text.partition(" ")[0]
    first = text[0].upper() if word.islower() and "." not in word else text[0]
    return f"{first}{text[1:]}."


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def listed(items: Iterable[str], conjunction: str = "and") -> str:
    words = list(items)
    if len(words) > MAX_NAMED:
        words[MAX_NAMED - 1 :] = [f"{len(words) - MAX_NAMED + 1} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def several(sentences: Iterable[str]) -> str:
    """Join the distinct sentences, up to `MAX_SENTENCES`, and count the rest."""
    distinct = list(dict.fromkeys(sentences))
    if len(distinct) > MAX_SENTENCES:
        distinct[MAX_SENTENCES - 1 :] = [f"There are {len(distinct) - MAX_SENTENCES + 1} more."]
    return " ".join(distinct)


def outlined(phrases: Iterable[str]) -> Sequence[str]:
    """The leading phrases that fit in `LONGEST_OUTLINE`. Later ones are never computed."""
    shown: list[str] = []
    room = LONGEST_OUTLINE
    for phrase in phrases:
        if (room := room - len(phrase)) < 0 or len(shown) == MAX_SENTENCES:
            break
        shown.append(phrase)
    return shown


def shortened(text: str, length: int = LONGEST_QUOTE) -> str:
    return text if len(text) <= length else f"{text[: length - 1].rstrip()}…"


def source(text: str) -> str:
    """A template's text, on one line."""
    return shortened(" ".join(text.split()))


def plain(value: int | str | Template) -> str:
    return source(value.template) if isinstance(value, Template) else str(value)


def quoted(text: str | Template) -> str:
    return f"“{plain(text)}”"


def datum(value: JsonValue) -> str:
    if (template := source_of(value)) is not None:
        return source(template)
    if isinstance(value, str):
        return quoted(source(value))
    return shortened(json.dumps(value, ensure_ascii=False))


def clock(at: time | Template) -> str:
    return plain(at) if isinstance(at, Template) else clock_text(at)


def duration(seconds: int | Template) -> str:
    if isinstance(seconds, Template):
        return f"{plain(seconds)} seconds"
    days, rest = divmod(seconds, _DAY) if seconds >= 2 * _DAY else (0, seconds)
    counts = {"day": days, "hour": rest // 3600, "minute": rest // 60 % 60, "second": rest % 60}
    return listed(counted(count, unit) for unit, count in counts.items() if count)


def held(seconds: int | Template | None) -> str:
    return f" for {duration(seconds)}" if seconds else ""


def shifted(minutes: int, moment: str) -> str:
    if not minutes:
        return moment
    return f"{duration(abs(minutes) * 60)} {'after' if minutes > 0 else 'before'} {moment}"
