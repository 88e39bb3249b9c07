"""Moving one routine to the other side, shadow or live, with the routines that it runs."""

from collections.abc import Iterator, Sequence

from hearthbeat_cli.client import shadow_switch
from hearthbeat_cli.client.homes import Home
from hearthbeat_cli.client.routine_file import writer
from hearthbeat_cli.client.routine_file.entries import references
from hearthbeat_cli.importing.live.routines_file import unused_name, with_ids
from hearthbeat_model.routine import SavedRoutine, ThingStep, steps_of


def below(home: Home, id: str) -> list[str]:
    """The routine's id, and the ids of all the routines that it runs at any depth."""
    return shadow_switch.reached([id], lambda id: shadow_switch.children_of(home.routines[id]))


def partners(home: Home, ids: Sequence[str], *, shadow: bool) -> list[str]:
    """The other imported routines that must move along with these.

    Two routines are tied if one runs the other. They are also tied if they share a variable that
    either sets, since Home Assistant's helper and the home's variable do not follow each other.
    """
    peers = [
        id
        for id, it in home.routines.items()
        if shadow_switch.is_automation(it) and it.shadow == shadow
    ]
    nested = {id: below(home, id) for id in (*ids, *peers)}
    uses = {id: {it for n in nested[id] for it in references(home.routines[n])} for id in nested}
    sets = {id: {it for n in nested[id] for it in variables_set(home, n)} for id in nested}

    def are_tied(one: str, other: str) -> bool:
        return other in nested[one] or bool(sets[one] & uses[other])

    def tied_to(id: str) -> Iterator[str]:
        return (it for it in peers if are_tied(id, it) or are_tied(it, id))

    return [it for it in shadow_switch.reached(ids, tied_to) if it not in ids]


def variables_set(home: Home, id: str) -> Iterator[str]:
    for _, step in steps_of(home.routines[id]):
        if isinstance(step, ThingStep):
            yield from {step.thing_id} & home.variable_names.entries.keys()


def move(home: Home, ids: Sequence[str], id: str, *, shadow: bool) -> None:
    """Move a routine to shadow or live in one edit, so that it moves whole or not at all.

    A script that routines other than `ids` still run is copied to the other side, once.
    """
    routine = home.routines[id]
    if routine.shadow == shadow:
        return
    movers = {it for each in ids for it in below(home, each)}
    if movers.issuperset(shadow_switch.family_of(home, id)):
        shadow_switch.switch(home, routine, shadow=shadow, withRelatives=True)
        return
    steps = writer.essence(with_ids(writer.essence(routine), _copies(home, routine)))["do"]
    shadow_switch.switch(home, routine, shadow=shadow, do=steps)


def _copies(home: Home, parent: SavedRoutine) -> dict[str, str]:
    """For each routine that `parent` runs, find or make a copy on the other side."""
    found = {}
    for id in dict.fromkeys(shadow_switch.children_of(parent)):
        child = home.routines[id]
        # The copy gets no triggers, since they would act beside the child's own original.
        plain = writer.essence(child) | {"shadow": not child.shadow, "when": []}
        plain["original"] = "" if shadow_switch.is_automation(child) else child.original
        copy = with_ids(plain, _copies(home, child))
        body = writer.essence(copy)
        same = (
            it for it in home.routines.values() if writer.essence(it) | {"name": child.name} == body
        )
        if (made := next(same, None)) is None:
            taken = (it.name for it in home.routines.values())
            body["name"] = unused_name(child.name, taken, "copy")
            made = home.api.send(SavedRoutine, "POST", f"{home.path}/routines", body)
            home.routines[made.id] = made
        found[id] = made.id
    return found
