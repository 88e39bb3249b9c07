"""Keeps this service's copy of each home's rooms and things up to date. Liveness owns them.

An event only marks a home's layout as stale. A separate task fetches it, so that no event handler
waits for liveness.
"""

import asyncio
import logging
from dataclasses import dataclass, field
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from hearthbeat.liveness.v1.liveness_pb2 import HomeChanged
from hearthbeat_chassis import times
from hearthbeat_chassis.errors import Problem, ProblemKind
from hearthbeat_chassis.periodic import OUTAGE_PAUSE, every
from hearthbeat_routines import installer
from hearthbeat_routines.store import stale_layouts
from hearthbeat_routines.store.locked_home import lock_home
from hearthbeat_streams.runtime import Runtime

if TYPE_CHECKING:
    from hearthbeat.liveness.v1.liveness_pb2_grpc import LivenessServiceAsyncStub

# Polling only finds the work of a replica that died, since an event wakes its own replica.
INTERVAL = timedelta(seconds=5)
# How long a replica has for the homes that it has claimed.
CLAIM = timedelta(seconds=10)
HOMES_AT_ONCE = 8
AFTER_A_FAULT = timedelta(minutes=1)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LayoutFollower:
    runtime: Runtime
    liveness: "LivenessServiceAsyncStub"
    _wake: asyncio.Event = field(default_factory=asyncio.Event)

    async def note(self, event: HomeChanged) -> None:
        async with self.runtime.database.write() as connection:
            await stale_layouts.note(connection, event.property_id, event.revision, times.now())
        self._wake.set()

    async def keep_up(self) -> None:
        await every(INTERVAL, self._fetch_due, self._wake)

    async def _fetch_due(self) -> timedelta | None:
        database, now = self.runtime.database, times.now()
        async with database.read() as connection:
            soonest = await stale_layouts.next_due(connection)
        if soonest is None or soonest > now:
            return soonest - now if soonest else None
        async with database.write() as connection:
            claimed = await stale_layouts.claim(connection, now, now + CLAIM, HOMES_AT_ONCE)
        followed = await asyncio.gather(*map(self._follow, claimed))
        pauses = {row.home_id: pause for row, pause in zip(claimed, followed, strict=True) if pause}
        if pauses:
            async with database.write() as connection:
                for home_id, pause in pauses.items():
                    await stale_layouts.postpone(connection, home_id, times.now() + pause)
        return timedelta(0) if len(pauses) < len(claimed) else OUTAGE_PAUSE

    async def _follow(self, stale: Any) -> timedelta | None:
        """Fetch and apply one home's layout. Returns the pause before a retry, if one is needed."""
        try:
            try:
                layout = await installer.fetch_layout(self.liveness, stale.home_id)
            except Problem as problem:
                if problem.kind is not ProblemKind.NOT_FOUND:
                    raise
                layout = None
            async with lock_home(self.runtime, stale.home_id) as locked:
                if layout:
                    await installer.rearrange(locked, layout)
                await stale_layouts.settle(locked.connection, stale.home_id, stale.revision)
        except Exception as error:
            if isinstance(error, Problem) and error.kind is ProblemKind.UNAVAILABLE:
                return OUTAGE_PAUSE
            log.exception("could not follow the changes of %s", stale.home_id)
            return AFTER_A_FAULT
        return None
