"""The gRPC surface of the routines service."""

import asyncio
import json
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import AwareDatetime, Field, TypeAdapter
from sqlalchemy import Row

from hearthbeat.common.v1.common_pb2 import Scope
from hearthbeat.routines.v1 import routines_pb2 as pb
from hearthbeat.routines.v1.routines_pb2_grpc import RoutinesServiceServicer
from hearthbeat_chassis import paging
from hearthbeat_chassis.database import Database
from hearthbeat_chassis.errors import INVALID, NOT_FOUND, parse
from hearthbeat_model.document import Id
from hearthbeat_model.rehearsal import RehearsalRequest
from hearthbeat_model.routine import Match, Routine, RoutinePatch
from hearthbeat_model.run import Start
from hearthbeat_records.scope import require
from hearthbeat_routines import installer, secret_masks
from hearthbeat_routines.editor import Editor
from hearthbeat_routines.presenter import Presenter
from hearthbeat_routines.rehearser import Rehearser
from hearthbeat_routines.replacer import Replacer
from hearthbeat_routines.starter import Starter
from hearthbeat_routines.store import homes, routines, runs

MAX_SENTENCE = 1000

_ROUTINE_KEY: TypeAdapter[int] = TypeAdapter(Annotated[int, Field(ge=0, lt=2**62)])
_RUN_KEY = TypeAdapter(tuple[AwareDatetime, Id])


@dataclass(frozen=True)
class RoutinesService(RoutinesServiceServicer):
    database: Database
    editor: Editor
    starter: Starter
    presenter: Presenter
    replacer: Replacer
    rehearser: Rehearser

    async def CreateRoutine(
        self, request: pb.CreateRoutineRequest, _: Any
    ) -> pb.CreateRoutineResponse:
        routine = parse(Routine, request.routine_json)
        row = await self.editor.create(
            request.property_id, routine, request.owner_scope, request.idempotency_key
        )
        [saved] = await self.presenter.routines([row])
        return pb.CreateRoutineResponse(routine_json=saved)

    async def GetRoutine(self, request: pb.GetRoutineRequest, _: Any) -> pb.GetRoutineResponse:
        row = await self._routine(request.scope, request.id)
        [saved] = await self.presenter.routines([row])
        return pb.GetRoutineResponse(routine_json=saved)

    async def ListRoutines(
        self, request: pb.ListRoutinesRequest, _: Any
    ) -> pb.ListRoutinesResponse:
        after, limit = paging.after(request.page, _ROUTINE_KEY) or 0, paging.size(request.page) + 1
        async with self.database.read() as connection:
            rows = await routines.of_home(connection, request.property_id, after, limit)
        rows, token = paging.cut(
            request.page,
            rows,
            lambda row: row.position,
            lambda row: len((row.definition + row.assessment).encode()),
        )
        items = await self.presenter.routines(rows)
        return pb.ListRoutinesResponse(items_json=items, next_page_token=token)

    async def UpdateRoutine(
        self, request: pb.UpdateRoutineRequest, _: Any
    ) -> pb.UpdateRoutineResponse:
        row = await self._routine(request.scope, request.id)
        patch = parse(RoutinePatch, request.patch_json)
        [saved] = await self.presenter.routines(
            [await self.editor.update(row, patch, request.owner_scope)]
        )
        return pb.UpdateRoutineResponse(routine_json=saved)

    async def DeleteRoutine(
        self, request: pb.DeleteRoutineRequest, _: Any
    ) -> pb.DeleteRoutineResponse:
        await self.editor.delete(await self._routine(request.scope, request.id))
        return pb.DeleteRoutineResponse()

    async def MaskRoutine(self, request: pb.MaskRoutineRequest, _: Any) -> pb.MaskRoutineResponse:
        routine = parse(Routine, request.routine_json)
        masked = await secret_masks.preview(self.database, request.property_id, routine)
        return pb.MaskRoutineResponse(masked_json=json.dumps(masked))

    async def Rehearse(self, request: pb.RehearseRequest, _: Any) -> pb.RehearseResponse:
        asked = parse(RehearsalRequest, request.rehearsal_request_json)
        rehearsal = await self.rehearser.rehearse(request.property_id, asked, request.owner_scope)
        return pb.RehearseResponse(rehearsal_json=rehearsal)

    async def MatchText(self, request: pb.MatchTextRequest, _: Any) -> pb.MatchTextResponse:
        if len(request.text) > MAX_SENTENCE:
            raise INVALID("text", why=f"must be at most {MAX_SENTENCE} characters")
        layout = await installer.fetch_layout(self.editor.liveness, request.property_id)
        async with self.database.read() as connection:
            briefs = await routines.briefs(connection, request.property_id)

        def find() -> Match:
            from hearthbeat_routines.core.text_match import match  # hassil is slow to import.

            return match(request.text, briefs, layout)

        return pb.MatchTextResponse(match_json=(await asyncio.to_thread(find)).model_dump_json())

    async def GetInstall(self, request: pb.GetInstallRequest, _: Any) -> pb.GetInstallResponse:
        async with self.database.read() as connection:
            home = await homes.installation(connection, request.property_id)
        return pb.GetInstallResponse(
            device_id=home.assignment.hub_id,
            desired_version=home.desired.version,
            installed_version=home.installed.version if home.owner and home.installed else None,
            in_sync=home.in_sync,
        )

    async def ListAttention(
        self, request: pb.ListAttentionRequest, _: Any
    ) -> pb.ListAttentionResponse:
        return pb.ListAttentionResponse(items=await self.presenter.attention(request.property_id))

    async def ReplaceThing(
        self, request: pb.ReplaceThingRequest, _: Any
    ) -> pb.ReplaceThingResponse:
        await self.replacer.replace(request)
        return pb.ReplaceThingResponse()

    async def StartRun(self, request: pb.StartRunRequest, _: Any) -> pb.StartRunResponse:
        routine = await self._routine(request.scope, request.routine_id)
        start = parse(Start, request.start_json or "{}")
        run = await self.starter.start(routine, start, request.idempotency_key)
        return pb.StartRunResponse(id=run.id, status=run.status)

    async def GetRun(self, request: pb.GetRunRequest, _: Any) -> pb.GetRunResponse:
        [run] = await self.presenter.runs([await self._run(request.scope, request.id)])
        return pb.GetRunResponse(run_json=run.model_dump_json())

    async def ListRuns(self, request: pb.ListRunsRequest, _: Any) -> pb.ListRunsResponse:
        routine = await self._routine(request.scope, request.routine_id)
        before, limit = paging.after(request.page, _RUN_KEY), paging.size(request.page) + 1
        async with self.database.read() as connection:
            rows = await runs.history(connection, routine.home_id, routine.id, before, limit)
        rows, token = paging.cut(
            request.page, rows, lambda row: (row.created_at, row.id), lambda row: len(row.entry)
        )
        items = [run.model_dump_json() for run in await self.presenter.runs(rows)]
        return pb.ListRunsResponse(items_json=items, next_page_token=token)

    async def CancelRun(self, request: pb.CancelRunRequest, _: Any) -> pb.CancelRunResponse:
        run = await self.starter.cancel(await self._run(request.scope, request.id))
        return pb.CancelRunResponse(run_json=run.model_dump_json())

    async def _routine(self, scope: Scope, id: str) -> Row[Any]:
        async with self.database.read() as connection:
            row = await routines.find(connection, id) if id.isprintable() else None
        return _permitted(scope, row, "routine")

    async def _run(self, scope: Scope, id: str) -> Row[Any]:
        async with self.database.read() as connection:
            row = await runs.find(connection, id) if id.isprintable() else None
        return _permitted(scope, row, "run")


def _permitted(scope: Scope, row: Row[Any] | None, what: str) -> Row[Any]:
    if row is None:
        raise NOT_FOUND(what=what)
    require(scope, row.home_id, what)
    return row
