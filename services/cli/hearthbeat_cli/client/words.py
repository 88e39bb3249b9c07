"""The API's values as people say them."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta, tzinfo

from rich.text import Text

from hearthbeat_cli.client.resources import Attention
from hearthbeat_cli.client.terminal import styled
from hearthbeat_model.field_row import FieldRow, Prominence
from hearthbeat_model.fields import FIELDS, row_of
from hearthbeat_model.state import TOGGLE, FieldType, Limit, Value
from hearthbeat_model.wanted_state import By

_MARKS = {
    word: (mark, style)
    for mark, style, words in (
        ("●", "green", "online ready"),
        ("✓", "green", "succeeded confirmed already_satisfied accepted held agreed"),
        ("✗", "bold red", "offline failed jammed cannot_run fault"),
        ("?", "yellow", "not_heard_from not_checked unconfirmed not_known"),
        ("!", "bold red", "alarm"),
        ("!", "yellow", "warning differed"),
        ("~", "", "changed"),
        ("…", "cyan", "queued running under_way watching"),
    )
    for word in words.split()
}


def plain(word: str) -> str:
    return word.replace("_", " ")


def verdict(word: str) -> Text:
    """A status or a result: a mark and a word, so that it reads without colour."""
    mark, style = _MARKS.get(word, ("–", "dim"))
    return styled(f"{mark} {plain(word)}", style)


def concerns(items: Iterable[Attention]) -> list[tuple[Text, str]]:
    return [(verdict(it.severity), it.explanation) for it in items]


def count(number: int, noun: str) -> str:
    plural = f"{noun}s".replace("persons", "people")
    return f"{number:,} {noun if number == 1 else plural}"


def state(fields: Mapping[str, Value | By], limits: Mapping[str, Limit] | None = None) -> str:
    rows = [row_of(field, (limits or {}).get(field)) for field in fields]
    rows.sort(key=lambda row: row.name not in FIELDS or row.type is not FieldType.BOOLEAN)
    phrases = dict.fromkeys(_phrase(row, fields[row.name]) for row in rows)
    return ", ".join(filter(None, phrases))


def _phrase(row: FieldRow, value: Value | By) -> str:
    if isinstance(value, By):
        return f"{row.label} {'up' if value.by > 0 else 'down'} {row.quantity(abs(value.by))}"
    if row.toggles and value == TOGGLE:
        return TOGGLE
    return "" if value is False and row.prominence is Prominence.IF_TRUE else row.said(value)


def moment(at: datetime | None, zone: tzinfo) -> str:
    """A time on the home's clock, with the date unless it is today."""
    if at is None:
        return "never"
    local = at.astimezone(zone)
    today = local.date() == datetime.now(zone).date()
    return f"{local:%H:%M:%S}" if today else f"{local:%a} {local.day} {local:%b %H:%M:%S}"


def span(length: timedelta) -> str:
    seconds = length.total_seconds()
    if seconds < 60:
        return f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"
    return "{} min {} s".format(*divmod(round(seconds), 60))
