"""Switches routines between shadow and live.

Routines that run one another form a family, and a family has to switch together.
"""

from collections.abc import Callable, Iterable, Sequence

from hearthbeat_cli.client.changes import Change
from hearthbeat_cli.client.homes import Home
from hearthbeat_cli.client.names import quoted
from hearthbeat_cli.client.routine_file.faults import Faults
from hearthbeat_cli.client.routine_file.reader import FileContents, FileRoutine
from hearthbeat_cli.client.routine_file.yaml_tree import Fault
from hearthbeat_model.routine import Routine, RoutineStep, SavedRoutine, steps_of


def is_automation(routine: Routine) -> bool:
    return routine.original.startswith("automation.")


def children_of(routine: Routine) -> list[str]:
    return [step.routine_id for _, step in steps_of(routine) if isinstance(step, RoutineStep)]


def reached(ids: Iterable[str], neighbours: Callable[[str], Iterable[str]]) -> list[str]:
    """The given ids, and every id that can be reached from them through `neighbours`."""
    found = list(dict.fromkeys(ids))
    for id in found:
        found += [it for it in dict.fromkeys(neighbours(id)) if it not in found]
    return found


def family_of(home: Home, id: str) -> list[str]:
    children = {id: children_of(it) for id, it in home.routines.items()}
    return reached([id], lambda id: (*children[id], *(it for it in children if id in children[it])))


def switch(home: Home, routine: SavedRoutine, *, shadow: bool, **more: object) -> SavedRoutine:
    """Switch one routine. The security consent is repeated, or the edit would withdraw it."""
    body = {
        "shadow": shadow,
        "version": routine.version,
        "securityConsent": routine.security_consent,
    }
    return home.api.send(SavedRoutine, "PATCH", f"/routines/{routine.id}", body | more)


def refuse_to_switch_imports(home: Home, contents: FileContents) -> None:
    """Refuse a file that switches an imported routine without its original.

    A file from before the routine went live would leave both the routine and its original off.
    """
    faults = []
    for wanted in contents.routines:
        saved, shadow = home.routines.get(wanted.id), wanted.routine.shadow
        if saved and is_automation(saved) and wanted.routine.original and saved.shadow != shadow:
            text = (
                f"{quoted(saved.name)} is {'in shadow' if saved.shadow else 'live'} now, and its "
                f"original must be switched with it. Write shadow: {str(saved.shadow).lower()}, or "
                f"first run: hearthbeat import {'hand-back' if shadow else 'go-live'}"
            )
            faults.append(Fault(wanted.line_of("shadow"), text))
    if faults:
        raise Faults(faults)


def switch_families(home: Home, changes: Sequence[Change]) -> Home:
    """Switch each family that the file switches whole, since no member could go first.

    This switches the saved versions, so a family goes live here only if the file changes nothing
    else in it. Otherwise the platform's refusal says what stands in the way.
    """
    wanted = {it.id: it.wanted.routine for it in changes if isinstance(it.wanted, FileRoutine)}
    for id, routine in wanted.items():
        if id in home.routines and home.routines[id].shadow != routine.shadow:
            family = family_of(home, id)
            agreed = all(it in wanted and wanted[it].shadow == routine.shadow for it in family)
            if len(family) > 1 and agreed and (routine.shadow or _as_saved(changes, family)):
                switch(home, home.routines[id], shadow=routine.shadow, withRelatives=True)
                home = home.reread()
    return home


def _as_saved(changes: Sequence[Change], ids: Sequence[str]) -> bool:
    lines = (line for it in changes if it.id in ids for line in it.diff if line[0] in "+-")
    return all(line == "- shadow: true" for line in lines)
