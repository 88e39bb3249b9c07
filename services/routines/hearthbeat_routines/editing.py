"""Creating, changing, deleting and showing routines."""

import asyncio
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from sqlalchemy import Row

from hearthbeat.common.v1.common_pb2 import Scope
from hearthbeat_chassis import scope as scopes
from hearthbeat_chassis.errors import NOT_FOUND, parse
from hearthbeat_chassis.ids import new_id
from hearthbeat_chassis.runtime import Runtime
from hearthbeat_model.routine import Routine, RoutinePatch
from hearthbeat_routines import installing, recording
from hearthbeat_routines.core import admission, installation, saving
from hearthbeat_routines.core.installation import Installation
from hearthbeat_routines.core.lowering import Definition
from hearthbeat_routines.core.refusals import Reason, Refused
from hearthbeat_routines.errors import OWNERS_ONLY, to_problem
from hearthbeat_routines.store import homes, routines
from hearthbeat_routines.visit import visiting

if TYPE_CHECKING:
    from hearthbeat.liveness.v1.liveness_pb2_grpc import LivenessServiceAsyncStub

_DEFAULTS = {
    field.alias: field.default for field in Routine.model_fields.values() if not field.is_required()
}

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Editor:
    runtime: Runtime
    liveness: "LivenessServiceAsyncStub"

    async def create(self, property_id: str, routine: Routine, owners: Scope) -> str:
        return await self._save(property_id, Definition(new_id("rtn"), 1, routine), owners)

    async def update(self, row: Row[Any], patch: RoutinePatch, owners: Scope) -> str:
        if patch.version not in (None, row.version):
            raise to_problem(_conflict(row.version))
        given = patch.model_dump(mode="json", exclude_unset=True, exclude={"version"})
        changes = {name: value for name, value in given.items() if value is not None}
        saved = routines.definition(row).routine
        routine = parse(Routine, json.dumps(json.loads(row.definition) | changes))
        if routine.model_dump_json() == saved.model_dump_json():
            async with self.runtime.database.read() as connection:
                return shown(row, await homes.installation(connection, row.property_id))
        # Consent is given to one version, so an edit that does not repeat it withdraws it.
        routine = routine.model_copy(update={"security_consent": bool(patch.security_consent)})
        return await self._save(
            row.property_id, Definition(row.id, row.version + 1, routine), owners
        )

    async def delete(self, row: Row[Any]) -> None:
        async with visiting(self.runtime, row.property_id) as visit:
            connection = visit.connection
            rows = await routines.of_home(connection, row.property_id)
            layout = await homes.layout(connection, row.property_id)
            limits = (await homes.installation(connection, row.property_id)).limits
            compiled = await _check(rows, lambda all: saving.delete(row.id, all, layout, limits))
            await routines.delete(connection, row, visit.now)
            await routines.reassess(connection, [r for r in rows if r.id != row.id], compiled)
            home = await installing.advance(visit, installation.Tick(), compiled.contents)
            await recording.advance(visit, home, admission.Tick())
            await installing.announce_change(visit)

    async def _save(self, property_id: str, edited: Definition, owners: Scope) -> str:
        if edited.routine.security_consent and not scopes.permits(owners, property_id):
            raise OWNERS_ONLY("securityConsent")
        fetched = await installing.fetch_layout(self.liveness, property_id)
        async with visiting(self.runtime, property_id) as visit:
            connection = visit.connection
            home = await homes.installation(connection, property_id)
            if home.deleted:
                raise NOT_FOUND(what="property")
            rows = await routines.of_home(connection, property_id)
            version = next((row.version for row in rows if row.id == edited.id), 0)
            if version != edited.version - 1:
                raise to_problem(_conflict(version)) if version else NOT_FOUND(what="routine")
            known = await homes.layout(connection, property_id)
            layout = fetched if fetched.revision >= known.revision else known
            compiled = await _check(rows, lambda all: saving.save(edited, all, layout, home.limits))

            position = rows[-1].position + 1 if rows else 1
            await routines.save(
                connection, property_id, edited, compiled.assessments[edited.id], position
            )
            await routines.reassess(connection, [r for r in rows if r.id != edited.id], compiled)
            home = await installing.advance(visit, installation.Tick(), compiled.contents, layout)
            await recording.advance(visit, home, admission.Tick())
            await installing.announce_change(visit)
            row = await routines.find(connection, edited.id)
        assert row
        return shown(row, home)


def shown(row: Row[Any], home: Installation) -> str:
    """A SavedRoutine, whose triggers, conditions and steps read as they were written."""
    assessment = json.loads(row.assessment)
    obstacle = assessment["obstacle"] or home.obstacle(row.id)
    saved = {
        "id": row.id,
        "propertyId": row.property_id,
        "version": row.version,
        **_DEFAULTS,
        **json.loads(row.definition),
        "runsIn": assessment["runs_in"],
        "executable": obstacle is None,
        "notExecutableReason": obstacle,
        "description": assessment["description"],
        "warnings": assessment["warnings"],
    }
    return json.dumps(saved, ensure_ascii=False, separators=(",", ":"))


async def _check(rows: Sequence[Row[Any]], check: Callable[[list[Definition]], _Result]) -> _Result:
    """In a thread, since a full home takes long enough to hold up every other request."""
    try:
        return await asyncio.to_thread(lambda: check([routines.definition(row) for row in rows]))
    except Refused as refused:
        raise to_problem(refused) from None


def _conflict(version: int) -> Refused:
    detail = f"Someone else has changed this routine, which is now at version {version}."
    return Refused(Reason.EDIT_CONFLICT, "version", f"{detail} Read it again and repeat the edit.")
