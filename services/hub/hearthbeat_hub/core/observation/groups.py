"""Groups: which things each one reaches, and the state and the verdict that follow from theirs.

A group reports no state of its own. It is on while any member is, so a toggle switches a half-lit
room off, and its levels are the average of the members that are on.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import fmean
from typing import TypeVar

from hearthbeat_model.fields import row_of
from hearthbeat_model.run import ActionResult, MemberResult
from hearthbeat_model.state import State
from hearthbeat_model.thing_messages import ThingInfo

# Keeps a run's report inside the broker's limit.
MOST_MEMBERS_NAMED = 100

_Value = TypeVar("_Value")


class Groups:
    def __init__(self, things: Iterable[ThingInfo]) -> None:
        info = {thing.address: thing for thing in things}
        self.members = {address: it.members for address, it in info.items() if it.members}
        self.holding: dict[str, list[str]] = {}
        """The groups that each member is in."""
        for group, members in self.members.items():
            for member in members:
                self.holding.setdefault(member, []).append(group)
        self._plugs = {m for m in self.holding if m in info and "light.on" not in info[m].fields}

    def own_field(self, member: str, field: str) -> str:
        """The member's name for a group's field. A plug among lamps goes on and off with them."""
        return "switch.on" if field == "light.on" and member in self._plugs else field

    def shares(self, group: str, wanted: Mapping[str, _Value]) -> dict[str, dict[str, _Value]]:
        """What a write to the group asks of each member."""
        return {
            member: {self.own_field(member, field): value for field, value in wanted.items()}
            for member in self.members[group]
        }

    def combined(self, fields: Iterable[str], states: Mapping[str, State]) -> State:
        """A group's state, from the states of those members that count."""
        found: State = {}
        for field in fields:
            own = {m: s[name] for m, s in states.items() if (name := self.own_field(m, field)) in s}
            lit = [value for m, value in own.items() if states[m].get("light.on") is not False]
            if not own:
                continue
            if row_of(field).toggles:
                found[field] = any(value is True for value in own.values())
            elif numbers := [value for value in lit or own.values() if not isinstance(value, str)]:
                found[field] = round(fmean(numbers))
            else:
                found[field] = (lit or list(own.values()))[0]
        return found


class MemberTally:
    """Combines the members' results for one write into the group's result."""

    def __init__(
        self,
        members: Sequence[str],
        on_members: Callable[[tuple[MemberResult, ...]], None],
        on_verdict: Callable[[ActionResult, str | None], None],
    ) -> None:
        self._members = members
        self._on_members = on_members
        self._on_verdict = on_verdict
        self._found: dict[str, MemberResult] = {}

    def add(self, member: str, result: ActionResult, reason: str | None) -> None:
        self._found[member] = MemberResult(address=member, result=result, reason=reason)
        if len(self._found) < len(self._members):
            return
        results = {each.result for each in self._found.values()}
        settled = {ActionResult.CONFIRMED, ActionResult.SUPERSEDED}
        if results <= settled:
            overtaken = ActionResult.SUPERSEDED in results
            self._on_verdict(ActionResult.SUPERSEDED if overtaken else ActionResult.CONFIRMED, None)
            return
        others = [self._found[m] for m in self._members if self._found[m].result not in settled]
        self._on_members(tuple(others[:MOST_MEMBERS_NAMED]))
        worst = ActionResult.FAILED if ActionResult.FAILED in results else ActionResult.UNCONFIRMED
        self._on_verdict(worst, "members_unconfirmed")
