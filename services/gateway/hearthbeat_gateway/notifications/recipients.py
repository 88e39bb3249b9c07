"""A routine may address a notification only to the home's members, whom the gateway alone knows."""

from collections.abc import Iterator

from hearthbeat.routines.v1.routines_pb2 import GetRoutineRequest
from hearthbeat_gateway.access import AppCaller, UserCaller
from hearthbeat_gateway.errors import UNKNOWN_MEMBER
from hearthbeat_gateway.store import members
from hearthbeat_gateway.web.handler import Call
from hearthbeat_model.routine import NotifyStep, Routine, RoutinePatch, SavedRoutine
from hearthbeat_model.routine_tree import walk


async def check_new(
    call: Call[UserCaller] | Call[UserCaller | AppCaller], routine: Routine
) -> None:
    if named := list(_named_in(routine)):
        _require(named, await members.ids(call.database, call.home_id))


async def check_edit(
    call: Call[UserCaller], routine_id: str, patch: Routine | RoutinePatch
) -> None:
    """Check an edit's recipients. One who is in the saved routine may stay, even after leaving."""
    if named := list(_named_in(patch)):
        request = GetRoutineRequest(scope=call.scope, id=routine_id)
        found = await call.peers.routines.GetRoutine(request)
        saved = SavedRoutine.model_validate_json(found.routine_json)
        present = await members.ids(call.database, saved.property_id)
        _require(named, present | {id for _, id in _named_in(saved)})


def _named_in(routine: Routine | RoutinePatch) -> Iterator[tuple[str, str]]:
    for path, _, entry, _ in walk(routine):
        if isinstance(entry, NotifyStep):
            for index, id in enumerate(entry.recipients or ()):
                yield f"{path}.recipients[{index}]", id


def _require(named: list[tuple[str, str]], allowed: set[str]) -> None:
    for field, id in named:
        if id not in allowed:
            raise UNKNOWN_MEMBER(field)
