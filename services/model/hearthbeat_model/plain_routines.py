"""Whether a routine uses only what a hub without the feature `language` can run.

Such a hub ignores a field that it does not know. So the table lists what it does know, and any
kind or field that is added to `installed.py` counts as new without being named here. That keeps it
only from hubs without `language`, so an addition still needs a feature of its own.
"""

from collections.abc import Mapping
from functools import cache

from pydantic import BaseModel

from hearthbeat_model import installed
from hearthbeat_model.connectors import SecurityOperation
from hearthbeat_model.wanted_state import By

_PLAIN: Mapping[type[BaseModel], str] = {
    installed.InstalledRoutine: "id v when only do enabled urgent origin",
    installed.At: "k at",
    installed.Sun: "k event offset",
    installed.Press: "k t action",
    installed.Reading: "k t field op value hold",
    installed.Presence: "k t occupied hold",
    installed.Window: "k after before",
    installed.Days: "k days",
    installed.Daylight: "k up",
    installed.Writes: "k w transition_seconds confirm ready",
    installed.Announcement: "t text wait",
    installed.Wait: "k s",
    installed.Notify: "k text",
    installed.Effects: "k t op",
    installed.Speech: "kind text",
    installed.Music: "kind action media volume",
    installed.Call: "k id",
    SecurityOperation: "kind mode",
    By: "by",
}


def is_plain(routine: installed.InstalledRoutine) -> bool:
    """Judges the routine itself, and not the routines that it nests."""
    return _is_plain(routine)


def _is_plain(value: object) -> bool:
    if isinstance(value, str | int | None):  # The commonest case, so it is tested first.
        return True
    if isinstance(value, tuple):
        return all(map(_is_plain, value))
    if isinstance(value, dict):
        return all(map(_is_plain, value.values()))
    if not isinstance(value, BaseModel):
        return True
    if type(value) not in _PLAIN:
        return False
    newer = _newer_defaults(type(value))
    return all(
        part == newer[name] if name in newer else _is_plain(part)
        for name, part in vars(value).items()
    )


@cache
def _newer_defaults(kind: type[BaseModel]) -> Mapping[str, object]:
    """The defaults of the fields that an old hub lacks. A field at its default is not sent."""
    return {
        name: field.get_default(call_default_factory=True)
        for name, field in kind.model_fields.items()
        if name not in _PLAIN[kind].split()
    }
