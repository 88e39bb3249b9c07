"""Tells a jammed lock from a bolt in motion. Both report "between"; a jam keeps doing so."""

from collections.abc import Callable
from datetime import timedelta

from hearthbeat_hub.core.observation.things import JAMMED, LOCKED, Things
from hearthbeat_hub.core.turn import Turn
from hearthbeat_hub.route import LOCK_BETWEEN
from hearthbeat_model.state import State

MOVEMENT = timedelta(seconds=8).total_seconds()


class Locks:
    def __init__(self, turn: Turn, things: Things, on_jam: Callable[[str], None]) -> None:
        self._turn = turn
        self._things = things
        self._on_jam = on_jam
        self._at_rest: set[str] = set()

    def is_jammed(self, address: str) -> bool:
        return self._things.reading(address, JAMMED) is True

    def is_moving(self, address: str) -> bool:
        return ("jam", address) in self._turn.timers

    def is_at_rest(self, address: str) -> bool:
        """Whether the lock last reported locked or unlocked, and no later report can be missing."""
        return address in self._at_rest

    def doubt(self, address: str) -> None:
        self._at_rest.discard(address)

    def follow(self, address: str, state: State, *, live: bool) -> State:
        """Take note of a lock's report, and return it in the form that `public` gives."""
        if LOCKED in state:
            (self._at_rest.add if live else self._at_rest.discard)(address)
            self._turn.timers.cancel(("jam", address))
        elif LOCK_BETWEEN in state:
            self._at_rest.discard(address)
            self._things.forget(address, LOCKED)
            if not self.is_jammed(address) and not self.is_moving(address):
                due = self._turn.now + MOVEMENT
                self._turn.timers.set(("jam", address), due, lambda: self._on_jam(address))
        return self.public(address, state)

    def public(self, address: str, state: State) -> State:
        """The route's state with `lock.jammed` in place of "between"."""
        if LOCKED in state:
            return {**state, JAMMED: False}
        if LOCK_BETWEEN not in state:
            return state
        rest = {field: value for field, value in state.items() if field != LOCK_BETWEEN}
        return {**rest, JAMMED: True} if self.is_jammed(address) else rest
