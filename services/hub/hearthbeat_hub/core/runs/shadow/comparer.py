"""Watching whether a thing gets to the state that a shadow run would have given it.

It uses only what the hub hears anyway, and never reads the thing. "The other system" below is
whatever still controls the home, such as Home Assistant.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from math import inf

from hearthbeat_hub.core.evaluation.scope import FieldOf
from hearthbeat_hub.core.runs.context import RunContext
from hearthbeat_hub.core.runs.record import ActionRecord
from hearthbeat_model.agreement import agrees
from hearthbeat_model.fields import row_of
from hearthbeat_model.own_things import is_own
from hearthbeat_model.run import Agreement
from hearthbeat_model.state import State, Value, capability_of
from hearthbeat_model.wanted_state import (
    WantedState,
    definite,
    depends_on_state,
    without_levels_if_off,
)

# How much later the other system may get a thing there. A cover also has to travel.
LATER = timedelta(seconds=30).total_seconds()
LATER_FOR_A_COVER = timedelta(minutes=2).total_seconds()
# A thing that changed this lately has had its toggle or its step from the other system already.
EARLIER = timedelta(seconds=2).total_seconds()
# A thing that is there already must stay this long, or the other system did the opposite.
STAY = timedelta(seconds=3).total_seconds()


@dataclass(eq=False, slots=True)
class _Comparison:
    outcome: ActionRecord
    aims: dict[FieldOf, Value]
    then: Callable[[], None]


class Comparer:
    def __init__(self, context: RunContext) -> None:
        self._turn = context.turn
        self._things = context.things
        self._reachability = context.reachability
        self._dependants = context.triggers.dependants
        self._staying: list[_Comparison] = []
        """The comparisons whose things were already in the wanted state, and must stay in it."""

    def watch(
        self,
        outcome: ActionRecord,
        address: str | None,
        wanted: WantedState,
        fade: float | None,
        then: Callable[[], None],
    ) -> None:
        """Set the action's `agreement`. If that has to wait, call `then` once it is set."""
        aims = self._aims(address, wanted) if address else None
        if not aims:
            outcome.agreement = Agreement.UNKNOWN
            return
        # Earlier comparisons of these fields count as agreed: the thing stayed in their state until
        # the routine itself wanted another.
        for earlier in [it for it in self._staying if not aims.keys().isdisjoint(it.aims)]:
            self._end(earlier, Agreement.AGREED)
        turn, new = self._turn, _Comparison(outcome, aims, then)
        outcome.agreement = Agreement.WATCHING
        travels = any(capability_of(name) == "cover" for name in wanted)
        later = (LATER_FOR_A_COVER if travels else LATER) + (fade or 0)
        turn.timers.set(new, turn.now + later, lambda: self._end(new, self._agreement(new)))
        self._dependants.add(new, aims.keys(), lambda _: self._look(new))
        if self._agreement(new) is Agreement.AGREED:
            self._staying.append(new)
            turn.timers.set((new, "stay"), turn.now + STAY, lambda: self._stayed(new))

    def _aims(self, address: str, wanted: WantedState) -> dict[FieldOf, Value] | None:
        things = self._things
        if (info := things.info.get(address)) is None:
            return None
        powers = {power for name in wanted if (power := row_of(name).level_of)}
        now = ((name, things.reading(address, name)) for name in (*wanted, *powers))
        present = {name: value for name, value in now if value is not None}
        done = {
            name: present[name]
            for name, value in wanted.items()
            if name in present
            and depends_on_state(name, value, info.limits.get(name))
            and (held := things.held(address, name)) is not None
            and held < EARLIER
        }
        if (state := definite({**wanted, **done}, present, info.limits)) is None:
            return None
        lit: State = {power: True for it in state if (power := row_of(it).level_of) and state[it]}
        state = without_levels_if_off({f: True for f in lit if f in info.fields} | state)
        shares = {address: state}
        if address in things.groups.members:
            shares = things.groups.shares(address, state)
        return {
            (each, name): value
            for each, share in shares.items()
            for name, value in share.items()
            if each == address or things.can_set(each, name)
        }

    def _known(self, address: str, name: str) -> Value | None:
        """The thing's last report, or None if it may have changed unseen since."""
        in_doubt = not is_own(address) and (
            self._things.reported_at(address, name) == -inf or address in self._reachability.offline
        )
        return None if in_doubt else self._things.reading(address, name)

    def _misses(self, comparison: _Comparison) -> State:
        found: State = {}
        for (address, name), aim in comparison.aims.items():
            info, known = self._things.info.get(address), self._known(address, name)
            limit = info.limits.get(name) if info else None
            if known is not None and not agrees(name, aim, known, limit):
                found[name] = known
        return found

    def _agreement(self, comparison: _Comparison) -> Agreement:
        if self._misses(comparison):
            return Agreement.DIFFERED
        unknown = any(self._known(*reading) is None for reading in comparison.aims)
        return Agreement.UNKNOWN if unknown else Agreement.AGREED

    def _look(self, comparison: _Comparison) -> None:
        if comparison not in self._staying and self._agreement(comparison) is Agreement.AGREED:
            self._end(comparison, Agreement.AGREED)

    def _stayed(self, comparison: _Comparison) -> None:
        self._staying.remove(comparison)
        self._look(comparison)

    def _end(self, comparison: _Comparison, agreement: Agreement) -> None:
        if comparison in self._staying:
            self._staying.remove(comparison)
        self._turn.timers.cancel(comparison)
        self._turn.timers.cancel((comparison, "stay"))
        self._dependants.remove(comparison)
        comparison.outcome.agreement = agreement
        if agreement is Agreement.DIFFERED:
            comparison.outcome.found = self._misses(comparison)
        comparison.then()
