"""Finds the name and the home of what a request acts on, before the request changes them."""

from dataclasses import dataclass
from typing import assert_never

from sqlalchemy import Column, ColumnElement, select

from hearthbeat.common.v1.common_pb2 import Scope
from hearthbeat.ingest.v1.ingest_pb2 import GetDeviceRequest
from hearthbeat.liveness.v1.liveness_pb2 import GetEndpointRequest, GetRoomRequest
from hearthbeat.routines.v1.routines_pb2 import GetRoutineRequest, GetRunRequest
from hearthbeat_chassis.errors import Problem, ProblemKind
from hearthbeat_gateway.accounts.credentials import digest
from hearthbeat_gateway.audit.actions import SubjectKind
from hearthbeat_gateway.tables import developer_apps, homes, links
from hearthbeat_gateway.web.handler import GatewayParts
from hearthbeat_model.routine import SavedRoutine
from hearthbeat_model.run import Run
from hearthbeat_model.state import Capability


@dataclass(frozen=True)
class FoundSubject:
    id: str | None = None
    name: str | None = None
    home_id: str | None = None
    routine: SavedRoutine | None = None
    is_lock: bool = False


async def find(parts: GatewayParts, scope: Scope, subject: SubjectKind, id: str) -> FoundSubject:
    """Look the subject up. If the caller cannot reach it, only its id is returned.

    Refusing the request is left to the handler.
    """
    try:
        return await _find(parts, scope, subject, id)
    except Problem as problem:
        if problem.kind in (ProblemKind.NOT_FOUND, ProblemKind.FORBIDDEN):
            return FoundSubject(id)
        raise


async def _find(parts: GatewayParts, scope: Scope, subject: SubjectKind, id: str) -> FoundSubject:
    peers = parts.peers
    match subject:
        case SubjectKind.HOME:
            return FoundSubject(id, await _name(parts, homes.c.name, id), id)
        case SubjectKind.APP:
            return FoundSubject(id, await _name(parts, developer_apps.c.name, id))
        case SubjectKind.INVITATION:
            invitation = await _invitation(parts, links.c.id == id)
            return invitation or FoundSubject(id)
        case SubjectKind.USER:
            # No name is stored, so the log shows an address only while the account has it.
            return FoundSubject(id)
        case SubjectKind.ROOM:
            room = (await peers.liveness.GetRoom(GetRoomRequest(scope=scope, id=id))).room
            return FoundSubject(id, room.name, room.property_id)
        case SubjectKind.DEVICE:
            device = (await peers.ingest.GetDevice(GetDeviceRequest(scope=scope, id=id))).device
            return FoundSubject(id, device.name, device.property_id or None)
        case SubjectKind.THING | SubjectKind.VARIABLE | SubjectKind.PERSON:
            found = await peers.liveness.GetEndpoint(GetEndpointRequest(scope=scope, id=id))
            thing = found.endpoint
            is_lock = Capability.LOCK in thing.capabilities
            return FoundSubject(id, thing.name, thing.property_id, is_lock=is_lock)
        case SubjectKind.ROUTINE:
            saved = await peers.routines.GetRoutine(GetRoutineRequest(scope=scope, id=id))
            routine = SavedRoutine.model_validate_json(saved.routine_json)
            return FoundSubject(id, routine.name, routine.property_id, routine)
        case SubjectKind.RUN:
            stored = await peers.routines.GetRun(GetRunRequest(scope=scope, id=id))
            run = Run.model_validate_json(stored.run_json)
            of_routine = await find(parts, scope, SubjectKind.ROUTINE, run.routine_id)
            return FoundSubject(id, of_routine.name, of_routine.home_id)
        case _:
            assert_never(subject)


async def home_invited_to(parts: GatewayParts, code: str) -> str | None:
    invitation = await _invitation(parts, links.c.code_hash == digest(code))
    return invitation.home_id if invitation else None


async def _invitation(parts: GatewayParts, which: ColumnElement[bool]) -> FoundSubject | None:
    query = select(links).where(which, links.c.home_id.is_not(None))
    async with parts.database.read() as connection:
        row = (await connection.execute(query)).first()
    return FoundSubject(row.id, row.email, row.home_id) if row else None


async def _name(parts: GatewayParts, column: Column[str], id: str) -> str | None:
    async with parts.database.read() as connection:
        name: str | None = await connection.scalar(select(column).where(column.table.c.id == id))
    return name
