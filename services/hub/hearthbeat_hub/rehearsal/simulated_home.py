"""The home as a rehearsal has it, and the route that leads there. No I/O.

A thing does as it is told, at once, and stays so until the journal has it change.
"""

from collections.abc import Callable, Iterable, Sequence

from hearthbeat_hub.core.observation.groups import Groups
from hearthbeat_hub.core.observation.things import CONSEQUENCE, LOCKED
from hearthbeat_hub.instant_route import InstantRoute
from hearthbeat_hub.own_route import OwnRoute
from hearthbeat_hub.route import ReadFinished, Reported, RouteEvent, WriteFailed
from hearthbeat_model.own_things import VALUE, is_own
from hearthbeat_model.state import ReadOutcome, State, Value
from hearthbeat_model.thing_messages import ThingInfo


class SimulatedHome:
    """The states of the things in a rehearsal, and the writes that the journal may yet repeat."""

    def __init__(self, things: Iterable[ThingInfo], now: Callable[[], float]) -> None:
        self.info = {thing.address: thing for thing in things}
        self.groups = Groups(self.info.values())
        self.states: dict[str, State] = {address: {} for address in self.info}
        self.offline: set[str] = set()
        self._now = now
        self._echoes: dict[tuple[str, str], list[tuple[Value, float]]] = {}

    def obey(self, address: str, set: State, fade: float) -> list[RouteEvent]:
        is_group, now = address in self.groups.members, self._now()
        shares = self.groups.shares(address, set) if is_group else {address: set}
        reports: list[RouteEvent] = []
        for each, share in shares.items():
            if each in self.offline or each not in self.info:
                continue
            self.states[each].update(share)
            reports.append(Reported(each, share))
            for field, value in share.items():
                self._awaited(each, field).append((value, now + CONSEQUENCE + fade))
        return reports

    def expects_echo(self, address: str, field: str) -> bool:
        return bool(self._awaited(address, field))

    def is_echo(self, address: str, field: str, value: Value) -> bool:
        """Whether a recorded change is what a rehearsed write has just done.

        A routine that was live made the same write for real, and it must not count twice.
        """
        awaited = self._awaited(address, field)
        place = next((n for n, (written, _) in enumerate(awaited) if written == value), None)
        del awaited[: len(awaited) if place is None else place + 1]
        return place is not None

    def _awaited(self, address: str, field: str) -> list[tuple[Value, float]]:
        awaited = self._echoes.setdefault((address, field), [])
        while awaited and awaited[0][1] < self._now():
            del awaited[0]
        return awaited


class SimulatedRoute(InstantRoute):
    """Takes the place of one of the hub's routes, and leads to a `SimulatedHome`."""

    def __init__(self, home: SimulatedHome) -> None:
        self._home = home

    def write(
        self, address: str, set: State, now: float, fade: float | None = None
    ) -> list[RouteEvent]:
        thing = self._home.info.get(address)
        if is_own(address):
            return self._write_own(address, thing, set, now)
        if thing is None or not set.keys() <= {*thing.fields}:
            reason = "unsupported_field" if thing else "unknown_thing"
            return [WriteFailed(address, tuple(set), reason, sent=False)]
        reports = self._home.obey(address, set, fade or 0)
        # Any thing but a lock is read straight after a write, and that one report is enough.
        return reports if LOCKED in set else []

    def read(self, token: str, address: str, fields: Sequence[str], now: float) -> list[RouteEvent]:
        if address in self._home.offline:
            return [ReadFinished(token, address, ReadOutcome.NO_ANSWER, {}, "no_answer")]
        known = self._home.states.get(address, {})
        if not (state := {field: known[field] for field in fields or known if field in known}):
            return [ReadFinished(token, address, ReadOutcome.REFUSED, {}, "cannot_be_read")]
        return [Reported(address, state), ReadFinished(token, address, ReadOutcome.STATE, state)]

    def _write_own(
        self, address: str, thing: ThingInfo | None, set: State, now: float
    ) -> list[RouteEvent]:
        """The real route for variables decides what fits one."""
        own = OwnRoute()
        if thing:
            own.things[address] = thing
            own.values = {address: ""} if VALUE in thing.fields else {}
        [answer] = own.write(address, set, now)
        if isinstance(answer, Reported):
            return self._home.obey(address, answer.state, 0)
        return [answer]
