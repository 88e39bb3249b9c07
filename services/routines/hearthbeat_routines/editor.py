"""Creating, changing and deleting routines."""

import asyncio
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import ValidationError
from sqlalchemy import Row

from hearthbeat.common.v1.common_pb2 import Scope
from hearthbeat_chassis.errors import INVALID, NOT_FOUND
from hearthbeat_chassis.ids import new_id
from hearthbeat_model.routine import Routine, RoutinePatch
from hearthbeat_model.wording import reworded
from hearthbeat_records import scope as scopes
from hearthbeat_routines import installer, secret_masks
from hearthbeat_routines.core import admission, installation, saving
from hearthbeat_routines.core.compiler import Compiled
from hearthbeat_routines.core.lowering import Definition
from hearthbeat_routines.core.refusals import RefusalReason, Refused
from hearthbeat_routines.core.saving.shadows import switched_with
from hearthbeat_routines.errors import KEY_REUSED, OWNERS_ONLY, to_problem
from hearthbeat_routines.store import homes, routines, run_ledger
from hearthbeat_routines.store.locked_home import LockedHome, derived_id, lock_home
from hearthbeat_streams.runtime import Runtime

if TYPE_CHECKING:
    from hearthbeat.liveness.v1.liveness_pb2_grpc import LivenessServiceAsyncStub

_Result = TypeVar("_Result")
_NOT_FIELDS = {"version", "with_relatives"}


@dataclass(frozen=True)
class Editor:
    runtime: Runtime
    liveness: "LivenessServiceAsyncStub"

    async def create(
        self, home_id: str, routine: Routine, owners: Scope, idempotency_key: str
    ) -> Row[Any]:
        key = derived_id("key", home_id, idempotency_key) if idempotency_key else None
        by_owner = scopes.permits(owners, home_id)
        database = self.runtime.database
        routine = await secret_masks.restored(database, home_id, routine, by_owner=by_owner)
        return await self._save(home_id, Definition(new_id("rtn"), 1, routine, by_owner), key)

    async def update(self, row: Row[Any], patch: RoutinePatch, owners: Scope) -> Row[Any]:
        if patch.version not in (None, row.version):
            raise to_problem(_conflict(row.version))
        given = patch.model_dump(mode="json", exclude_unset=True, exclude=_NOT_FIELDS)
        changes = {name: value for name, value in given.items() if value is not None}
        saved = routines.definition(row).routine
        try:
            routine = Routine.model_validate(json.loads(row.definition) | changes)
        except ValidationError as error:
            # Each field is valid alone, so the error is a conflict between a new field and a saved
            # one.
            fault = error.errors()[0]
            raise INVALID(str(fault["loc"][0]), why=reworded(fault["msg"])) from None
        database, by_owner = self.runtime.database, scopes.permits(owners, row.home_id)
        if patch.do is not None:
            routine = await secret_masks.restored(database, row.home_id, routine, by_owner=by_owner)
        if routine.model_dump_json() != saved.model_dump_json():
            # Consent is given to one version, so an edit that does not repeat it withdraws it.
            routine = routine.model_copy(update={"security_consent": bool(patch.security_consent)})
        elif not (by_owner and routines.assessment(row).needs_an_owner):
            return row
        edited = Definition(row.id, row.version + 1, routine, by_owner)
        return await self._save(row.home_id, edited, with_relatives=bool(patch.with_relatives))

    async def delete(self, found: Row[Any]) -> None:
        async with lock_home(self.runtime, found.home_id) as locked:
            connection = locked.connection
            rows = await routines.of_home(connection, found.home_id)
            if (row := next((row for row in rows if row.id == found.id), None)) is None:
                return
            layout = locked.layout
            home = await homes.load(connection, row.home_id)
            limits = home.installation.limits
            compiled = await _check(
                rows, lambda all: saving.delete(row.id, all, layout, limits, home.contents)
            )
            await routines.delete(connection, row, locked.now)
            await _install(locked, [other for other in rows if other is not row], compiled)

    async def _save(
        self,
        home_id: str,
        edited: Definition,
        key: str | None = None,
        *,
        with_relatives: bool = False,
    ) -> Row[Any]:
        if edited.routine.security_consent and not edited.by_owner:
            raise OWNERS_ONLY("securityConsent")
        fetched = await installer.fetch_layout(self.liveness, home_id)
        async with lock_home(self.runtime, home_id) as locked:
            connection = locked.connection
            if key and (earlier := await routines.find_by_key(connection, key)):
                if (
                    earlier.version == 1
                    and routines.definition(earlier).routine.model_dump()
                    != edited.routine.model_dump()
                ):
                    raise KEY_REUSED(other=f"another routine, “{routines.brief(earlier).name}”")
                return earlier
            await installer.rearrange(locked, fetched)
            home = await homes.load(connection, home_id)
            if home.installation.deleted:
                raise NOT_FOUND(what="home")
            rows = await routines.of_home(connection, home_id)
            row = next((row for row in rows if row.id == edited.id), None)
            if (row.version if row else 0) != edited.version - 1:
                raise to_problem(_conflict(row.version)) if row else NOT_FOUND(what="routine")
            layout, limits = locked.layout, home.installation.limits
            switched = await _check(rows, partial(switched_with, edited)) if with_relatives else {}
            others = list(switched.values())
            compiled = await _check(
                rows, lambda all: saving.save(edited, all, layout, limits, home.contents, others)
            )

            for other in (it for it in rows if it.id in switched):
                assessment = compiled.assessments[other.id]
                await routines.update(connection, other, switched[other.id], assessment, locked.now)
            assessment = compiled.assessments[edited.id]
            if row:
                await routines.update(connection, row, edited, assessment, locked.now)
            else:
                position = rows[-1].position + 1 if rows else 1
                await routines.add(connection, home_id, edited, assessment, position, key)
            await _install(locked, rows, compiled)
            saved = await routines.find(connection, edited.id)
        assert saved
        return saved


async def _install(locked: LockedHome, rows: Sequence[Row[Any]], compiled: Compiled) -> None:
    """Store and install an edit's result. `rows` are the remaining routines, as before the edit."""
    await installer.reassess(locked, rows, compiled, edit=True)
    await installer.advance(locked, installation.Tick(), compiled.contents)
    await run_ledger.advance(locked, admission.Tick())
    installer.announce_change(locked)


async def _check(rows: Sequence[Row[Any]], check: Callable[[list[Definition]], _Result]) -> _Result:
    """Run `check` in a thread, since a full home takes long enough to hold up other requests."""
    try:
        return await asyncio.to_thread(lambda: check([routines.definition(row) for row in rows]))
    except Refused as refused:
        raise to_problem(refused) from None


def _conflict(version: int) -> Refused:
    detail = f"Someone else has changed this routine, which is now at version {version}."
    return Refused(
        RefusalReason.EDIT_CONFLICT, "version", f"{detail} Read it again and repeat the edit."
    )
