"""Finding one value's text in a message."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from pydantic_core import from_json

from hearthbeat_hub.discovery import templates

Keys = tuple[str | int, ...]


class Payload:
    """A message, parsed at most once for all that read it."""

    def __init__(self, raw: bytes) -> None:
        self.text = raw.decode(errors="replace")
        self.allowance = templates.Allowance()

    @cached_property
    def document(self) -> object:
        """The parsed message, or None if it is not JSON."""
        try:
            return from_json(self.text)
        except ValueError:
            return None

    @cached_property
    def variables(self) -> Mapping[str, object]:
        if self.document is None:
            return {"value": self.text}
        return {"value": self.text, "value_json": self.document}


def within(document: object, *keys: str | int) -> object:
    """What lies at the end of the keys, or None."""
    for key in keys:
        if isinstance(document, dict):
            document = document.get(key)
        elif isinstance(document, list) and isinstance(key, int) and key < len(document):
            document = document[key]
        else:
            return None
    return document


@dataclass(frozen=True, slots=True)
class Rendered:
    """A template's result, or with no template the whole message."""

    template: str | None = None
    variables: tuple[tuple[str, float], ...] = ()
    member: str | None = None
    """If the result is a JSON object, the value is this member of it."""

    def find(self, payload: Payload) -> str | None:
        text: str | None = payload.text
        if self.template is not None:
            variables = {**dict(self.variables), **payload.variables}
            text = templates.render(self.template, variables, payload.allowance)
        if self.member and text and text.startswith("{"):
            return JsonPath((self.member,)).find(Payload(text.encode()))
        return text


@dataclass(frozen=True, slots=True)
class JsonPath:
    """A value in a JSON message, spelled as Python spells it."""

    keys: Keys
    parts: Keys = ()
    """The members that together make the value, which are joined with commas."""
    only_if: tuple[Keys, tuple[object, ...]] | None = None
    """Another place in the message, and the values that it may hold.

    None stands for a missing one.
    """
    unless: tuple[Keys, tuple[object, ...]] | None = None

    def find(self, payload: Payload) -> str | None:
        document = payload.document
        if (value := within(document, *self.keys)) is None:
            return None
        if self.only_if and within(document, *self.only_if[0]) not in self.only_if[1]:
            return None
        if self.unless and within(document, *self.unless[0]) in self.unless[1]:
            return None
        if self.parts:
            return ",".join(str(within(value, part)) for part in self.parts)
        return None if isinstance(value, dict | list) else str(value)
