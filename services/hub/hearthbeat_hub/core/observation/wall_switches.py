"""Detects a lamp on a wall switch: it misses a read, and later says that it has powered up."""

from collections.abc import Callable
from datetime import timedelta

from hearthbeat_hub.core.observation.things import Things
from hearthbeat_hub.core.turn import Turn
from hearthbeat_hub.routes import Routes
from hearthbeat_model.state import Capability

# Devices whose power returns within this time were on one switch, one fuse or one supply.
TOGETHER = timedelta(seconds=15).total_seconds()
MOST_LAMPS_ON_A_SWITCH = 12


class WallSwitches:
    def __init__(
        self, turn: Turn, routes: Routes, things: Things, on_marked: Callable[[], None]
    ) -> None:
        self._turn = turn
        self._routes = routes
        self._things = things
        self._on_marked = on_marked
        self._missing: set[str] = set()
        self._back: dict[str, bool] = {}
        """The things that have just powered up, each with whether it had missed a read."""

    def missed(self, address: str) -> None:
        self._missing.add(address)

    def forget(self, address: str) -> None:
        """Forget a miss, because the thing was heard, or because its route went down, as it does
        when the whole home loses power.
        """
        self._missing.discard(address)

    def powered_up(self, address: str) -> None:
        if not self._back:
            self._turn.timers.set("powered_up", self._turn.now + TOGETHER, self._weigh)
        self._back[address] = self._back.get(address, False) or address in self._missing

    def _weigh(self) -> None:
        back, self._back, info = self._back, {}, self._things.info
        mains = [info[address] for address in back if address in info and not info[address].sleepy]
        devices = {self._routes.to(thing.address).device_of(thing.address) for thing in mains}
        only_lamps = all(Capability.LIGHT in thing.capabilities for thing in mains)
        if only_lamps and len(devices) <= MOST_LAMPS_ON_A_SWITCH:
            marked = [self._things.had_power_cut(it.address) for it in mains if back[it.address]]
            if any(marked):
                self._on_marked()
