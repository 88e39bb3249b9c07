"""A cache of parsed JSON columns, for the documents that every message of a home needs."""

from collections import OrderedDict
from typing import Generic, TypeVar

from pydantic import TypeAdapter

# The most text that each cache keeps. Parsed documents take several times as much memory.
REMEMBERED_CHARACTERS = 4 * 2**20

_Document = TypeVar("_Document")


class ParseCache(Generic[_Document]):
    """Keyed by the stored text, so it is never stale. Results are shared: do not change them."""

    def __init__(self, kind: type[_Document]) -> None:
        self._adapter = TypeAdapter(kind)
        self._known: OrderedDict[str, _Document] = OrderedDict()
        self._characters = 0

    def read(self, text: str) -> _Document:
        if (document := self._known.get(text)) is not None:
            self._known.move_to_end(text)
            return document
        document = self._known[text] = self._adapter.validate_json(text)
        self._characters += len(text)
        while self._characters > REMEMBERED_CHARACTERS:
            self._characters -= len(self._known.popitem(last=False)[0])
        return document

    def write(self, document: _Document, *, exclude_defaults: bool = False) -> str:
        return self._adapter.dump_json(document, exclude_defaults=exclude_defaults).decode()
