"""Numbered commands and their answers on one connection."""

import codecs
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

from pydantic import JsonValue

from hearthbeat_hub.route import RouteEvent

# How Home Assistant begins an answer that is a list. Any other spelling is parsed whole.
_LIST = re.compile(rb'\{"id": ?(\d+), ?"type": ?"result", ?"success": ?true, ?"result": ?\[')
_BETWEEN = re.compile(r"[\s,]*")
_PIECE = 16 * 1024


@dataclass(frozen=True, slots=True)
class CommandAnswer:
    result: Any
    """A list may come as an iterator, so that thousands of entries are never all in memory."""
    error: str = ""
    message: str = ""


OnAnswer = Callable[[CommandAnswer, float], list[RouteEvent]]
OnEvent = Callable[[str, dict[str, Any], bool, float], list[RouteEvent]]
"""Takes an event's kind, its data, whether a user's call made it, and the time."""


class Conversation:
    def __init__(self, on_event: OnEvent) -> None:
        self._on_event = on_event
        self._ids = count(1)
        self._outbox: list[str] = []
        self._waiting: dict[int, OnAnswer] = {}

    def send(self, kind: str, then: OnAnswer | None = None, /, **arguments: JsonValue) -> int:
        self._outbox.append(json.dumps({"id": (id := next(self._ids)), "type": kind, **arguments}))
        if then:
            self._waiting[id] = then
        return id

    def drain(self) -> list[str]:
        texts, self._outbox = self._outbox, []
        return texts

    def end(self) -> None:
        """Drop all that is unsent or unanswered, so that nothing carries over to the next
        connection.
        """
        self._outbox.clear()
        self._waiting.clear()

    def receive(self, data: bytes, now: float) -> list[RouteEvent]:
        """Handle one message. Raises `ValueError` for one that Home Assistant would not send."""
        if start := _LIST.match(data):
            entries = _entries(memoryview(data)[start.end() :])
            return self._answered(int(start[1]), CommandAnswer(entries), now)
        match json.loads(data):
            case {"event": {"event_type": str(kind), "data": dict(told), **rest}}:
                by_call = isinstance(it := rest.get("context"), dict) and bool(it.get("user_id"))
                return self._on_event(kind, told, by_call, now)
            case {"id": int(id), "error": {"code": code, "message": message}}:
                return self._answered(id, CommandAnswer(None, str(code), str(message)), now)
            case {"id": int(id), "type": "result" | "pong", **rest}:
                return self._answered(id, CommandAnswer(rest.get("result")), now)
        raise ValueError("it is neither an answer nor an event")

    def _answered(self, id: int, answer: CommandAnswer, now: float) -> list[RouteEvent]:
        then = self._waiting.pop(id, None)
        return then(answer, now) if then else []


def _entries(data: memoryview) -> Iterator[object]:
    """Parse a list's entries one at a time, from `data` that begins just inside the list.

    Decoded as one string, the data could take four times its size.
    """
    parser, decoder = json.JSONDecoder(), codecs.getincrementaldecoder("utf-8")()
    text, at = "", 0
    while True:
        gap = _BETWEEN.match(text, at)
        assert gap
        if text.startswith("]", at := gap.end()):
            return
        try:
            entry, at = parser.raw_decode(text, at)
        except ValueError:
            if not data:
                raise
            # Doubling keeps the time for one very long entry in proportion to it.
            size = max(_PIECE, len(text) - at)
            text, at, data = text[at:] + decoder.decode(data[:size]), 0, data[size:]
        else:
            yield entry
