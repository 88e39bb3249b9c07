"""The route to the hub's variables and people. It is always up, and answers at once.

It holds only what a write or a read needs. `core/platform/own_things.py` fills it, and saves it to
disk.
"""

from collections.abc import Sequence

from hearthbeat_hub.instant_route import InstantRoute
from hearthbeat_hub.route import ReadFinished, Reported, RouteEvent, WriteFailed
from hearthbeat_model.own_things import VALUE, is_person
from hearthbeat_model.state import ReadOutcome, State, Value
from hearthbeat_model.thing_messages import ThingInfo
from hearthbeat_model.wanted_state import as_held, misfit


class OwnRoute(InstantRoute):
    def __init__(self) -> None:
        self.things: dict[str, ThingInfo] = {}
        self.values: dict[str, Value] = {}
        """Each variable's value. It is kept here too, since the core learns of a write only after
        the other calls of its turn.
        """

    def write(
        self, address: str, set: State, now: float, fade: float | None = None
    ) -> list[RouteEvent]:
        if address not in self.things:
            reason = "not_on_hub"
        elif address not in self.values or set.keys() != {VALUE}:
            reason = "unsupported_field"
        elif misfit(VALUE, set[VALUE], limit := self.things[address].limits[VALUE]):
            reason = "invalid_value"
        else:
            value = self.values[address] = as_held(set[VALUE], limit)
            return [Reported(address, {VALUE: value})]
        return [WriteFailed(address, tuple(set), reason, sent=False)]

    def read(self, token: str, address: str, fields: Sequence[str], now: float) -> list[RouteEvent]:
        if address not in self.values:
            reason = "cannot_be_read" if is_person(address) else "not_on_hub"
            return [ReadFinished(token, address, ReadOutcome.REFUSED, {}, reason)]
        state = {VALUE: self.values[address]}
        return [Reported(address, state), ReadFinished(token, address, ReadOutcome.STATE, state)]
