"""Runs the refreshes that the platform schedules itself, in a limited number of homes at once."""

import logging
from collections.abc import Awaitable, Callable, Coroutine
from datetime import timedelta
from typing import Any

from hearthbeat_chassis.errors import Problem
from hearthbeat_liveness import tables
from hearthbeat_liveness.core import recheck
from hearthbeat_liveness.core.thing import HUB, Thing
from hearthbeat_liveness.store import things
from hearthbeat_liveness.store.home import Chore, Home, Store
from hearthbeat_liveness.sweeps import sweep

# After an outage thousands of homes can be due, and each refresh uses the database every second.
HOMES_AT_ONCE = 100

log = logging.getLogger(__name__)


class Rechecks:
    def __init__(
        self,
        store: Store,
        refresh: Callable[[list[Thing]], Awaitable[object]],
        spawn: Callable[[Coroutine[Any, Any, None]], object],
    ) -> None:
        self._store = store
        self._refresh = refresh
        self._spawn = spawn
        self._places = HOMES_AT_ONCE

    async def start_due(self) -> timedelta | None:
        """Start the due rechecks.

        Those over the limit stay unclaimed, for another replica to take.
        """
        if not self._places:
            return None
        due = tables.things.c.recheck_at
        return await sweep(self._store, due, self._claim, most_homes=self._places)

    async def _claim(self, home: Home) -> None:
        soon = home.now + recheck.GATHER_SUSPECTS
        due = tables.things.c.recheck_at <= soon
        if found := await things.of_home(home.connection, home.id, due):
            claimed = [recheck.claimed(thing, soon) for thing in found]
            await things.save(home, claimed, columns=things.EVIDENCE)
            if home.is_searched:  # Reads of dead things would take the radio from the hub's search.
                claimed = [it for it in claimed if not (it.unreachable_since and it.route == HUB)]
            if claimed:
                self._places -= 1
                self._spawn(self._run(claimed))

    async def _run(self, due: list[Thing]) -> None:
        try:
            await self._refresh(due)
        except Problem as problem:
            log.warning("a recheck in %s was given up: %s", due[0].home_id, problem.detail)
        self._places += 1
        self._store.wake[Chore.RECHECK].set()
