"""Replaces a thing: checks what routines would lose, asks liveness, and then moves the routines.

Once liveness has committed, the routines are moved even if this request fails: liveness's event
makes the layout stale, and `installer.rearrange` moves them.
"""

import asyncio
from dataclasses import dataclass
from typing import TYPE_CHECKING

from hearthbeat.liveness.v1.liveness_pb2 import GetEndpointRequest, ReplaceEndpointRequest
from hearthbeat.routines.v1.routines_pb2 import ReplaceThingRequest
from hearthbeat_chassis.errors import NOT_FOUND, Problem, ProblemKind
from hearthbeat_records import scope
from hearthbeat_routines import installer
from hearthbeat_routines.core import thing_replacement
from hearthbeat_routines.core.description import several
from hearthbeat_routines.core.layout import Replacement
from hearthbeat_routines.errors import ROUTINES_WOULD_BREAK
from hearthbeat_routines.store import homes, routines
from hearthbeat_routines.store.locked_home import lock_home
from hearthbeat_streams.runtime import Runtime

if TYPE_CHECKING:
    from hearthbeat.liveness.v1.liveness_pb2_grpc import LivenessServiceAsyncStub


@dataclass(frozen=True)
class Replacer:
    runtime: Runtime
    liveness: "LivenessServiceAsyncStub"

    async def replace(self, request: ReplaceThingRequest) -> None:
        home_id = await self._home_of_new(request)
        await self._catch_up(home_id)
        by_owner = scope.permits(request.owner_scope, home_id)
        async with self.runtime.database.read() as connection:
            home = await homes.load(connection, home_id)
            layout = await homes.layout(connection, home_id)
            rows = await routines.of_home(connection, home_id)
        if request.with_id not in layout.things:
            raise NOT_FOUND("withId", what="thing")

        def find_losses() -> list[str]:
            planned = Replacement(layout.revision + 1, request.id, request.with_id, by_owner)
            definitions, limits = list(map(routines.definition, rows)), home.installation.limits
            return thing_replacement.losses(planned, definitions, layout, limits, home.contents)

        in_use = any(request.id in row.definition + row.assessment for row in rows)
        checks = in_use and not request.force and request.id != request.with_id
        if checks and (losses := await asyncio.to_thread(find_losses)):
            name = layout.things[request.with_id].name
            raise ROUTINES_WOULD_BREAK("withId", name=name, losses=several(losses))
        await self.liveness.ReplaceEndpoint(
            ReplaceEndpointRequest(
                scope=request.scope,
                id=request.id,
                with_id=request.with_id,
                by_owner=by_owner,
                name_in_routines=layout.former_things.get(request.id, "") if in_use else "",
            )
        )
        await self._catch_up(home_id)

    async def _home_of_new(self, request: ReplaceThingRequest) -> str:
        """The new thing's home. The old thing may have gone, and be known only to routines."""
        try:
            found = await self.liveness.GetEndpoint(
                GetEndpointRequest(scope=request.scope, id=request.with_id)
            )
        except Problem as problem:
            if problem.kind is ProblemKind.NOT_FOUND:
                raise NOT_FOUND("withId", what="thing") from None
            raise
        return found.endpoint.property_id

    async def _catch_up(self, home_id: str) -> None:
        layout = await installer.fetch_layout(self.liveness, home_id)
        async with lock_home(self.runtime, home_id) as locked:
            await installer.rearrange(locked, layout)
