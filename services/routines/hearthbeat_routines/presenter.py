"""Routines and runs as callers see them, and the list of what needs attention."""

import asyncio
import json
import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from sqlalchemy import Row

from hearthbeat.common.v1 import common_pb2 as common
from hearthbeat.liveness.v1.liveness_pb2 import GetHomeRequest
from hearthbeat_chassis import times
from hearthbeat_chassis.database import Database
from hearthbeat_chassis.errors import Problem
from hearthbeat_model import secrets
from hearthbeat_model.routine import Routine
from hearthbeat_model.run import Run
from hearthbeat_routines import secret_masks
from hearthbeat_routines.core import attention, results, sanitizer
from hearthbeat_routines.core.attention import Ailment, Trouble
from hearthbeat_routines.core.compiler import Assessment
from hearthbeat_routines.core.installation import Installation
from hearthbeat_routines.store import homes, routines, runs

if TYPE_CHECKING:
    from hearthbeat.liveness.v1.liveness_pb2_grpc import LivenessServiceAsyncStub

# Routines can be read while liveness is away, without the warnings that come from it.
LIVENESS_PATIENCE = timedelta(milliseconds=500)
# After a failed call, reads skip liveness for this many times as long as the call took.
LIVENESS_REST = 10

_DEFAULTS = {
    field.alias or name: field.get_default(call_default_factory=True)
    for name, field in Routine.model_fields.items()
    if not field.is_required() and name != "original"
}

log = logging.getLogger(__name__)


@dataclass
class Presenter:
    database: Database
    liveness: "LivenessServiceAsyncStub"
    _rested_at: float = 0

    async def routines(self, rows: Sequence[Row[Any]]) -> list[str]:
        """One home's routines, each as the JSON of a `SavedRoutine`."""
        if not rows:
            return []
        async with self.database.read() as connection:
            home = await homes.installation(connection, rows[0].home_id)
        assessments = [routines.assessment(row) for row in rows]
        uses_things = any(assessment.uses for assessment in assessments)
        ailments = await self._ailments_if_quick(home.property_id) if uses_things else {}
        written = await self._written(rows)
        return [_saved(*it, home, ailments) for it in zip(rows, written, assessments, strict=True)]

    async def runs(self, rows: Sequence[Row[Any]]) -> list[Run]:
        """One home's runs. Any stored with impossible dates or without sentences is mended here."""
        found = [
            sanitizer.dated(runs.ENTRY.validate_json(row.entry).run, row.stored_at) for row in rows
        ]
        bare = [run for run in found if run.steps and run.steps[0].description is None]
        if not bare:
            return found
        async with self.database.read() as connection:
            layout = await homes.layout(connection, rows[0].home_id)
            known = await routines.known(connection, {run.routine_id for run in bare}, bare)
        versions, completed = known[rows[0].home_id].versions, {}
        for run in bare:
            version = versions.get((run.routine_id, run.routine_version))
            completed[run.id] = results.completed(
                run, version.description if version else None, layout
            )
        return [completed.get(run.id, run) for run in found]

    async def attention(self, home_id: str) -> list[common.Attention]:
        async with self.database.read() as connection:
            rows = await routines.of_home(connection, home_id)
            home = await homes.installation(connection, home_id)
        ailments = await self._ailments(home_id) if rows else {}
        return list(_attention(rows, home, ailments))

    async def _written(self, rows: Sequence[Row[Any]]) -> list[dict[str, Any]]:
        """The routines as they were written, except that their secrets are masked."""
        if not any(secrets.may_hold(row.definition) for row in rows):
            return [json.loads(row.definition) for row in rows]
        key = await secret_masks.key_of(self.database, rows[0].home_id)
        return await asyncio.to_thread(lambda: [_masked(row, key) for row in rows])

    async def _ailments_if_quick(self, home_id: str) -> dict[str, Ailment]:
        if (began := time.monotonic()) < self._rested_at:
            return {}
        try:
            return await self._ailments(home_id, timeout=LIVENESS_PATIENCE.total_seconds())
        except Problem as problem:
            log.warning("could not ask after the things of %s: %s", home_id, problem.detail)
            self._rested_at = began + (time.monotonic() - began) * LIVENESS_REST
            return {}

    async def _ailments(self, home_id: str, **options: Any) -> dict[str, Ailment]:
        request = GetHomeRequest(property_id=home_id, ailing_only=True)
        home = await self.liveness.GetHome(request, **options)
        found = {}
        for thing in (thing for thing in home.endpoints if thing.enabled):
            if thing.status == common.STATUS_OFFLINE and not thing.on_wall_switch:
                known = thing.HasField("unreachable_since")
                since = times.from_timestamp(thing.unreachable_since) if known else None
                found[thing.id] = Ailment(thing.name, "offline", since)
            elif json.loads(thing.state_json or "{}").get("lock.jammed") is True:
                found[thing.id] = Ailment(thing.name, "jammed")
        return found


def _masked(row: Row[Any], key: bytes) -> dict[str, Any]:
    if secrets.may_hold(row.definition):
        return secrets.masked(routines.definition(row).routine, key)
    return dict(json.loads(row.definition))


def _saved(
    row: Row[Any],
    written: Mapping[str, Any],
    assessment: Assessment,
    home: Installation,
    ailments: Mapping[str, Ailment],
) -> str:
    obstacle, name = assessment.obstacle or home.obstacle(row.id), written["name"]
    passing = attention.ailing(name, assessment, ailments)
    saved = {
        "id": row.id,
        "propertyId": row.home_id,
        "version": row.version,
        **_DEFAULTS,
        **written,
        "runsIn": assessment.runs_in,
        "executable": obstacle is None,
        "notExecutableReason": obstacle,
        "notExecutableExplanation": obstacle and attention.why_not(name, assessment, obstacle),
        "description": assessment.description.model_dump(),
        "warnings": [
            *(warning.model_dump() for warning in assessment.warnings),
            *({"reason": trouble.reason, "text": trouble.explanation} for trouble in passing),
        ],
    }
    if written.get("shadow"):
        saved["tally"] = routines.tally(row).model_dump()
    return json.dumps(saved, ensure_ascii=False, separators=(",", ":"))


def _attention(
    rows: Sequence[Row[Any]], home: Installation, ailments: Mapping[str, Ailment]
) -> Iterator[common.Attention]:
    now = times.now()
    if trouble := attention.of_hub(home, now):
        yield _item(trouble, common.SUBJECT_DEVICE, home.holder or "", "The hub")
    for row in rows:
        name, assessment = routines.brief(row).name, routines.assessment(row)
        for trouble in attention.of_routine(row.id, name, assessment, home, ailments, now):
            yield _item(trouble, common.SUBJECT_ROUTINE, row.id, name)


def _item(
    trouble: Trouble, subject: common.Subject.ValueType, id: str, name: str
) -> common.Attention:
    return common.Attention(
        severity=common.SEVERITY_FAULT if trouble.is_fault else common.SEVERITY_WARNING,
        reason=trouble.reason,
        subject=subject,
        subject_id=id,
        name=name,
        explanation=trouble.explanation,
        since=times.to_timestamp(trouble.since),
    )
