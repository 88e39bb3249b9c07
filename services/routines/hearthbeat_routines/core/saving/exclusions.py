"""An app that knows nothing of a room step's exclusions must not drop them by saving it."""

from collections import defaultdict

from hearthbeat_model.routine import RoomStep
from hearthbeat_model.state import capability_of
from hearthbeat_routines.core.entry_paths import place
from hearthbeat_routines.core.lowering import Definition
from hearthbeat_routines.core.refusals import RefusalReason, Refused

_Target = tuple[str | None, str]
"""A room, and a capability that a step sets there."""


def check_exclusions_kept(previous: Definition, edited: Definition) -> None:
    """Refuse more steps without `excludeThingIds` than before, where a step had exclusions.

    Steps are counted, because one branch may exclude a lamp that another branch does not.
    """
    guarded, was_open = _room_steps(previous)
    for target, paths in _room_steps(edited)[1].items():
        if target in guarded and len(paths) > len(was_open[target]):
            path = next(path for path in paths if path not in was_open[target])
            raise Refused(
                RefusalReason.EXCLUSIONS_WOULD_BE_DROPPED,
                f"{path}.excludeThingIds",
                f"{place(path)} would no longer leave some things in its room unchanged. "
                "Send excludeThingIds again to keep that, or [] to clear it.",
            )


def _room_steps(definition: Definition) -> tuple[set[_Target], dict[_Target, list[str]]]:
    """The targets that have exclusions, and by target the paths of steps with no such field."""
    guarded, silent = set(), defaultdict(list)
    for path, _, step, _ in definition.entries:
        if isinstance(step, RoomStep):
            for capability in dict.fromkeys(map(capability_of, step.set)):
                if step.exclude_thing_ids:
                    guarded.add((step.room_id, capability))
                elif step.exclude_thing_ids is None:
                    silent[step.room_id, capability].append(path)
    return guarded, silent
