"""Documents that every message of a home needs, parsed once for each text that they have had."""

from collections import OrderedDict
from typing import Generic, TypeVar

from pydantic import TypeAdapter

# For each kind of document. Parsed, they take several times as much memory.
REMEMBERED_CHARACTERS = 4 * 2**20

_Document = TypeVar("_Document")


class ParseCache(Generic[_Document]):
    """The key is the stored text, so no replica can hold an outdated one. Never change a result."""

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
