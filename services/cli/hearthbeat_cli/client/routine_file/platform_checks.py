"""The platform's own checks of values, names and templates, made before anything is saved."""

from hearthbeat_cli.client.homes import Home, hub_address
from hearthbeat_model.routine import Routine
from hearthbeat_routines.core.layout import Layout, Thing
from hearthbeat_routines.core.lowering import Definition
from hearthbeat_routines.core.refusals import Refused
from hearthbeat_routines.core.saving import check_wording


def layout_of(home: Home) -> Layout:
    things = (
        Thing(
            id=it.id,
            name=it.name,
            capabilities=tuple(it.capabilities),
            address=hub_address(it),
            fields=tuple(it.fields),
            room_id=it.room_id,
            actions=tuple(it.actions),
            readings=tuple(it.readings),
            limits=it.limits,
            reported=tuple(it.state),
        )
        for it in home.things.values()
    )
    return Layout(0, {id: it.name for id, it in home.rooms.items()}, {it.id: it for it in things})


def refusal(routine: Routine, saved: Routine | None, layout: Layout) -> Refused | None:
    previous = Definition("", 1, saved) if saved else None
    try:
        check_wording(Definition("", 1, routine), previous, layout)
    except Refused as refused:
        return refused
    return None
