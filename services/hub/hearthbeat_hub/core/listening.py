"""Counting the time for which the hub could have heard a sleepy thing, across restarts."""

from collections.abc import Callable
from datetime import timedelta

from hearthbeat_hub.core.things import Things
from hearthbeat_hub.core.turn import Record, Stored, Turn

SILENCE = timedelta(days=1).total_seconds()
# A restart loses at most this much listening, which only delays a verdict.
SAVE_EVERY = timedelta(minutes=10).total_seconds()


class _Total(Record):
    seconds: float = 0


class Listening:
    def __init__(
        self, turn: Turn, things: Things, stored: Stored, on_silent: Callable[[str], None]
    ) -> None:
        self._turn = turn
        self._things = things
        self._on_silent = on_silent
        saved = _Total.model_validate_json(stored.get("listening", b"{}")).seconds
        self._total = max([saved, *(known.listened for known in things.known.values())])
        self._since: float | None = None
        self._told: dict[str, float] = {}

    @property
    def seconds(self) -> float:
        return self._total + (0 if self._since is None else self._turn.now - self._since)

    def set(self, *, listening: bool) -> None:
        self._total, self._since = self.seconds, self._turn.now if listening else None
        self.review()

    def retell(self) -> None:
        self._told = {}
        self.review()

    def review(self) -> None:
        seconds = self.seconds
        heard = {
            address: self._things.known[address].listened
            for address, info in self._things.info.items()
            if info.sleepy
        }
        silent = {address: at for address, at in heard.items() if seconds - at >= SILENCE}
        for address, at in silent.items():
            if self._told.get(address) != at:
                self._on_silent(address)
        self._told = silent
        self._turn.timers.cancel("listening")
        if heard:
            self._turn.save("listening", _Total(seconds=seconds))
            if self._since is not None:
                self._turn.timers.set("listening", self._turn.now + SAVE_EVERY, self.review)
