"""Asking a home's hub to rehearse a routine. Nothing is stored, and nothing is executed here."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from typing import TYPE_CHECKING

from nats.errors import Error as NatsError

from hearthbeat.common.v1.common_pb2 import Scope
from hearthbeat.ingest.v1.ingest_pb2 import GetHubRequest
from hearthbeat_chassis import times
from hearthbeat_chassis.bus import outages_as_problems
from hearthbeat_chassis.errors import INVALID, NOT_FOUND, Problem
from hearthbeat_chassis.ids import new_id
from hearthbeat_model.features import Feature
from hearthbeat_model.rehearsal import RehearsalRequest
from hearthbeat_model.rehearsal_messages import ANSWER_WITHIN, Refusal, Rehearse, Rehearsed
from hearthbeat_model.topics import MAX_PAYLOAD_BYTES, Channel
from hearthbeat_records import scope as scopes
from hearthbeat_routines import installer, secret_masks
from hearthbeat_routines.core import attention, saving
from hearthbeat_routines.core.installation import Installation
from hearthbeat_routines.core.layout import Layout
from hearthbeat_routines.core.lowering import Definition
from hearthbeat_routines.core.refusals import Refused
from hearthbeat_routines.core.rehearsal import script, wording
from hearthbeat_routines.errors import NO_REHEARSAL, NOT_EXECUTABLE, OWNERS_ONLY, to_problem
from hearthbeat_routines.starter import why_unreachable
from hearthbeat_routines.store import homes, routines
from hearthbeat_streams.platform_bus import PlatformBus
from hearthbeat_streams.runtime import Runtime

if TYPE_CHECKING:
    from hearthbeat.ingest.v1.ingest_pb2_grpc import IngestServiceAsyncStub
    from hearthbeat.liveness.v1.liveness_pb2_grpc import LivenessServiceAsyncStub

WAIT = ANSWER_WITHIN + timedelta(seconds=3)
# The most rehearsals for one home on one replica, which bounds the compiling. The hub enforces the
# overall limit.
MOST_AT_ONCE = 4

_REFUSALS = {
    Refusal.BUSY: "too_many_rehearsals",
    Refusal.TOO_MUCH: "rehearsal_too_large",
    Refusal.FAILED: "rehearsal_failed",
}


@dataclass(frozen=True)
class Rehearser:
    runtime: Runtime
    liveness: "LivenessServiceAsyncStub"
    ingest: "IngestServiceAsyncStub"
    _open: Counter[str] = field(default_factory=Counter)

    async def rehearse(self, home_id: str, asked: RehearsalRequest, owners: Scope) -> str:
        """Returns a `Rehearsal` as JSON."""
        if self._open[home_id] >= MOST_AT_ONCE:
            raise NO_REHEARSAL["too_many_rehearsals"]()
        self._open[home_id] += 1
        try:
            return await self._rehearse(home_id, asked, scopes.permits(owners, home_id))
        except Refused as refused:
            raise to_problem(refused) from None
        finally:
            self._open.subtract([home_id])
            if not self._open[home_id]:
                del self._open[home_id]

    async def _rehearse(self, home_id: str, asked: RehearsalRequest, by_owner: bool) -> str:
        if asked.routine is None and asked.routine_id is None:
            raise INVALID("routine", why="is required, unless routineId names a saved one")
        start, end = window = script.window(asked, times.now())
        played, layout, home = await self._script(home_id, asked, by_owner)
        hub_id = await self._hub(home)
        assessment = played.assessments[played.routine_id]
        if assessment.obstacle:
            name = played.definitions[played.routine_id].routine.name
            raise NOT_EXECUTABLE(why=attention.why_not(name, assessment, assessment.obstacle))
        installed = played.set_for(home)
        request = Rehearse(
            id=new_id("reh"),
            routine_id=played.routine_id,
            set=installed.encode().decode(),
            addresses=tuple(thing.address for thing in installed.things if thing.address),
            start=start,
            end=end,
        )
        if len(request.encode()) > MAX_PAYLOAD_BYTES:
            raise NO_REHEARSAL["rehearsal_too_large"](what="routine")
        parts = await _exchange(self.runtime.bus, hub_id, request)
        if (findings := parts[-1].findings) is None:
            reason = _REFUSALS[parts[-1].refusal or Refusal.FAILED]
            raise NO_REHEARSAL[reason](what="time")

        def word() -> str:
            runs = (run for part in parts for run in part.runs)
            found = wording.rehearsal(played, layout, installed.zone, window, runs, findings)
            return found.model_dump_json()

        return await asyncio.to_thread(word)

    async def _script(
        self, home_id: str, asked: RehearsalRequest, by_owner: bool
    ) -> tuple[script.Script, Layout, Installation]:
        database, draft = self.runtime.database, asked.routine
        if draft:
            with _in_the_routine():
                draft = await secret_masks.restored(database, home_id, draft, by_owner=by_owner)
                if draft.security_consent and not by_owner:
                    raise OWNERS_ONLY("securityConsent")
        fetched = await installer.fetch_layout(self.liveness, home_id)
        async with database.read() as connection:
            rows = await routines.of_home(connection, home_id)
            home = await homes.load(connection, home_id)
            known = await homes.layout(connection, home_id)
        saved = next((row for row in rows if row.id == asked.routine_id), None)
        if asked.routine_id and saved is None:
            raise NOT_FOUND(what="routine")
        id, version = (saved.id, saved.version + 1) if saved else (new_id("rtn"), 1)

        def compile() -> tuple[script.Script, Layout, Installation]:
            layout = fetched.after(known, lambda id: any(id in row.definition for row in rows))
            definitions, limits = [routines.definition(it) for it in rows], home.installation.limits
            if draft:
                edited = Definition(id, version, draft, by_owner)
                with _in_the_routine():
                    saving.save(edited, definitions, layout, limits, home.contents)
                definitions.append(edited)
            found = script.script(id, definitions, layout, home.installation)
            return found, layout, home.installation

        return await asyncio.to_thread(compile)

    async def _hub(self, home: Installation) -> str:
        hub = await self.ingest.GetHub(GetHubRequest(property_id=home.property_id))
        if not hub.HasField("device"):
            raise NO_REHEARSAL["no_hub"]()
        why = why_unreachable(hub)
        # Until the hub has taken over, the stored features are another hub's, or a guess.
        if not why and not (home.owner == hub.device.id and home.installed and home.place):
            why = "The hub has not yet taken over this home's routines"
        if why:
            raise NO_REHEARSAL["hub_offline"](why=why)
        if Feature.REHEARSAL not in home.limits.features:
            raise NO_REHEARSAL["hub_too_old"]()
        return hub.device.id


@contextmanager
def _in_the_routine() -> Iterator[None]:
    """Prefix an error's field with `routine.`, since the routine is one part of this request."""
    try:
        yield
    except (Refused, Problem) as error:
        problem = to_problem(error) if isinstance(error, Refused) else error
        problem.field = problem.field and f"routine.{problem.field}"
        raise problem from None


async def pass_on(bus: PlatformBus, hub_id: str, part: Rehearsed) -> None:
    """Publish a part of a hub's answer for whichever replica is waiting for it."""
    with suppress(NatsError):
        await bus.client.publish(_subject(hub_id, part.id), part.encode())


async def _exchange(bus: PlatformBus, hub_id: str, request: Rehearse) -> list[Rehearsed]:
    """Send the request and return the answer's parts in order.

    Parts may arrive through several replicas, and more than once.
    """
    parts: dict[int, Rehearsed] = {}
    with outages_as_problems():
        subscription = await bus.client.subscribe(_subject(hub_id, request.id))
    try:
        await bus.send(hub_id, Channel.RUNS, request)
        async with asyncio.timeout(WAIT.total_seconds()):
            while True:
                part = Rehearsed.model_validate_json((await subscription.next_msg(None)).data)
                parts[part.part] = part
                if parts.keys() >= set(range(part.parts)):
                    return [parts[number] for number in range(part.parts)]
    except (TimeoutError, NatsError):
        raise NO_REHEARSAL["hub_no_reply"]() from None
    finally:
        with suppress(NatsError):
            await subscription.unsubscribe()


def _subject(hub_id: str, request_id: str) -> str:
    return f"routines.rehearsal.{hub_id}.{request_id}"
