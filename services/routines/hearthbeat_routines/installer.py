"""Runs `core/installation.py` against the database, and compiles again when a home changes."""

import asyncio
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter
from sqlalchemy import Row

from hearthbeat.liveness.v1 import liveness_pb2
from hearthbeat.liveness.v1.liveness_pb2 import GetHomeRequest
from hearthbeat.routines.v1.routines_pb2 import HubEmptied, RoutinesChanged
from hearthbeat_model.state import OCCUPANCY, FieldLimits
from hearthbeat_routines.core import admission, attention, grants, installation, thing_replacement
from hearthbeat_routines.core.abilities import Abilities
from hearthbeat_routines.core.compiler import EDITION, Compiled, compile_home
from hearthbeat_routines.core.contents import Contents
from hearthbeat_routines.core.installation import Assignment, Installation
from hearthbeat_routines.core.layout import Layout, Replacement, Thing
from hearthbeat_routines.core.lowering import Definition
from hearthbeat_routines.store import homes, routines, run_ledger
from hearthbeat_routines.store.locked_home import LockedHome

if TYPE_CHECKING:
    from hearthbeat.liveness.v1.liveness_pb2_grpc import LivenessServiceAsyncStub


@dataclass(frozen=True)
class InstallResult:
    home: homes.StoredHome
    for_runs: Sequence[admission.AdmissionInput]
    """The inputs that the caller must pass on to the admission core."""
    compiled: bool
    """The routines were compiled again, so their stored assessments may have changed."""


async def fetch_layout(liveness: "LivenessServiceAsyncStub", home_id: str) -> Layout:
    home = await liveness.GetHome(GetHomeRequest(property_id=home_id))
    rooms = {room.id: room.name for room in home.rooms}
    things = {found.id: _thing(found) for found in home.endpoints}
    replaced = (Replacement(r.revision, r.old_id, r.new_id, r.by_owner) for r in home.replacements)
    return Layout(home.revision, rooms, things, replacements=tuple(replaced))


async def advance(
    locked: LockedHome,
    input: installation.InstallationInput,
    contents: Contents | None = None,
    layout: Layout | None = None,
) -> None:
    """Apply `input` to the home's installation, and then its consequences to the home's runs.

    `contents` and `layout` are given when the caller has just compiled the home.
    """
    home = await homes.load(locked.connection, locked.home_id)
    for consequence in (await learn(locked, home, input, contents, layout)).for_runs:
        await run_ledger.advance(locked, consequence)


async def learn(
    locked: LockedHome,
    home: homes.StoredHome,
    input: installation.InstallationInput,
    contents: Contents | None = None,
    layout: Layout | None = None,
) -> InstallResult:
    """Like `advance`, for a caller that has loaded the home and will update its runs itself."""
    before = home.installation
    outdated = contents is None and before.edition != EDITION
    if contents is None:
        contents = home.contents
    outcome = installation.advance(before, contents, input, locked.now)
    compiled = (outdated or outcome.facts.limits != before.limits) and not outcome.facts.deleted
    if compiled:
        fitted = await _recompile(locked, layout or locked.layout, outcome.facts.limits, contents)
        if fitted != contents:
            contents, outcome = fitted, installation.advance(before, fitted, input, locked.now)

    after = replace(outcome.facts, edition=EDITION)
    oldest_run = None
    if grants.any_are_old(home.grants, locked.now):
        ended_since = locked.now - grants.AFTER_THE_RUN
        oldest_run = await homes.oldest_open_run(locked.connection, locked.home_id, ended_since)
    granted = grants.revise(
        home.grants, contents, in_sync=after.in_sync, now=locked.now, oldest_run=oldest_run
    )
    updated = (
        homes.StoredHome(after) if after.deleted else homes.StoredHome(after, contents, granted)
    )
    if layout or updated != home or isinstance(input, installation.Tick):
        await locked.save(updated, layout)
    locked.messages.extend(outcome.messages)
    if outcome.emptied:
        locked.events.append(HubEmptied(property_id=locked.home_id, device_id=outcome.emptied))
    if after.deleted:
        return InstallResult(updated, (), compiled)
    if (
        replace(after, sent_at=before.sent_at, attempts=before.attempts, due_at=before.due_at)
        != before
    ):
        announce_change(locked)
    if outcome.restored:
        briefs = await routines.briefs(locked.connection, locked.home_id)
        names = {id: brief.name for id, brief in briefs.items()}
        locked.tell(attention.after_restore(outcome.restored, names))
    if text := attention.hub_worsening(before, after, contents):
        locked.tell(text)
    return InstallResult(updated, list(_for_runs(before, outcome, input)), compiled)


def _for_runs(
    before: Installation,
    outcome: installation.InstallationOutcome,
    input: installation.InstallationInput,
) -> Iterator[admission.AdmissionInput]:
    if before.holder and installation.was_reset(before, outcome.facts):
        yield admission.HubLost(before.holder, deleted=False)
    if isinstance(input, installation.Received):
        restored = bool(outcome.restored)
        yield admission.Receipted(input.hub_id, input.receipt.runs, restored, input.arrived_at)


async def assign(locked: LockedHome, assignment: Assignment) -> None:
    # An assignment that comes late must not take back a hub that another home has claimed since.
    if assignment.hub_id and assignment.revision >= locked.installation.assignment.revision:
        hub = await homes.note_hub(locked.connection, assignment.hub_id, home_id=locked.home_id)
        if hub.deleted_at:
            assignment = Assignment(assignment.revision)
    former_owner = locked.installation.owner
    await advance(locked, assignment)
    # With no new hub there is no `Tick`: a deleted hub's runs must end as lost, through the
    # `DeviceDeleted` event, which may come after this one.
    if former_owner and assignment.hub_id:
        await run_ledger.advance(locked, admission.Tick())


async def rearrange(locked: LockedHome, fetched: Layout) -> None:
    """Store a newly fetched layout, apply its replacements of things, and compile again."""
    known = locked.layout
    unchanged = fetched == replace(
        known, former_things={}, former_rooms={}, replacements=fetched.replacements
    )
    if unchanged or fetched.revision < known.revision or locked.installation.deleted:
        return
    home = await homes.load(locked.connection, locked.home_id)
    rows = await routines.of_home(locked.connection, locked.home_id)
    layout = fetched.after(known, lambda id: any(id in row.definition for row in rows))
    replaced = [each for each in fetched.replacements if each.revision > known.revision]
    contents = await _recompile(locked, layout, home.installation.limits, home.contents, replaced)
    await advance(locked, installation.Tick(), contents, layout)
    if replaced:
        await run_ledger.advance(locked, admission.Tick())


async def reassess(
    locked: LockedHome, rows: Sequence[Row[Any]], compiled: Compiled, *, edit: bool
) -> None:
    """Store what the compiler has made of `rows`, and tell the household what has got worse."""
    if changed := await routines.reassess(locked.connection, rows, compiled):
        announce_change(locked)
        changes = {
            row.id: (routines.assessment(row), compiled.assessments[row.id]) for row in changed
        }
        names = {row.id: routines.brief(row).name for row in changed}
        if text := attention.worsening(changes, names, edit=edit):
            locked.tell(text)


def announce_change(locked: LockedHome) -> None:
    if (update := RoutinesChanged(property_id=locked.home_id)) not in locked.screen_updates:
        locked.screen_updates.append(update)


async def _recompile(
    locked: LockedHome,
    layout: Layout,
    limits: Abilities,
    standing: Contents,
    replaced: Sequence[Replacement] = (),
) -> Contents:
    rows = await routines.of_home(locked.connection, locked.home_id)

    def compile_all() -> tuple[list[Definition], Compiled]:
        definitions = thing_replacement.moved(list(map(routines.definition, rows)), replaced)
        return definitions, compile_home(definitions, layout, limits, standing)

    definitions, compiled = await asyncio.to_thread(compile_all)
    for row, moved in zip(rows, definitions, strict=True):
        if moved.version != row.version:
            assessment = compiled.assessments[row.id]
            await routines.update(locked.connection, row, moved, assessment, locked.now)
            announce_change(locked)
    await reassess(locked, rows, compiled, edit=False)
    return compiled.contents


_LIMITS: TypeAdapter[FieldLimits] = TypeAdapter(FieldLimits)


def _thing(thing: liveness_pb2.Endpoint) -> Thing:
    state = json.loads(thing.state_json or "{}")
    return Thing(
        id=thing.id,
        name=thing.name,
        capabilities=tuple(thing.capabilities),
        address=None if thing.connector_id or thing.device_id else thing.address,
        fields=tuple(thing.fields),
        room_id=thing.room_id or None,
        enabled=thing.enabled,
        senses_occupancy=OCCUPANCY in state or OCCUPANCY in thing.readings,
        not_numbers=tuple(sorted(k for k, value in state.items() if isinstance(value, bool | str))),
        actions=tuple(thing.actions),
        readings=tuple(thing.readings),
        members=tuple(thing.members),
        reported=tuple(sorted(state)),
        on_wall_switch=thing.on_wall_switch,
        limits=_LIMITS.validate_json(thing.limits_json or "{}"),
    )
