"""Checks that the platform hears of each leak, even one that ended before the hub could report."""

from collections import Counter
from collections.abc import Collection

from hearthbeat_model.thing_messages import States
from tests.simulation.checks import Check, Violation
from tests.simulation.house import LEAK
from tests.simulation.world import World


class Alarms:
    def __init__(self, world: World) -> None:
        self._world = world
        self._dry: dict[str, bool] = {}
        """Whether each hub is sure to hold the cellar as dry, so that a leak is a change for it."""
        self._untold: Counter[str] = Counter()
        self._messages: set[str] = set()

    def heard(self, hub_id: str, *, wet: bool, saved: bool) -> None:
        if wet and saved and self._dry.get(hub_id, True):
            self._world.note("house: leaks that a hub heard", hub_id)
            self._untold[hub_id] += 1
        self._dry[hub_id] = saved and not wet

    def saves_lost(self, hub_id: str) -> None:
        self._dry[hub_id] = False

    def told(self, hub_id: str, message: States) -> None:
        if message.id not in self._messages:
            self._messages.add(message.id)
            self._untold[hub_id] -= any(report.state.get(LEAK) for report in message.reports)

    def close(self, deleted_hubs: Collection[str]) -> None:
        for hub_id, count in self._untold.items():
            if count > 0 and hub_id not in deleted_hubs:
                raise Violation(Check.ALARM, f"{hub_id} kept {count} leaks to itself")
