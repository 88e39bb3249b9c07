"""Carrying values between helpers and variables at a handover, since neither follows the other."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from hearthbeat_cli.client.exits import Exit, Stop
from hearthbeat_cli.client.homes import Home
from hearthbeat_cli.client.names import fold, quoted
from hearthbeat_cli.client.resources import CommandOutcome, Thing
from hearthbeat_cli.client.routine_file.entries import references
from hearthbeat_cli.client.terminal import Terminal, bold
from hearthbeat_cli.importing.directory import domain_of
from hearthbeat_cli.importing.helper_variables import ITS_LAST_RUN, ITS_SWITCH
from hearthbeat_cli.importing.live import shadow_moves
from hearthbeat_cli.importing.live.originals import HomeAssistantApi
from hearthbeat_model.own_things import VALUE
from hearthbeat_model.routine import Routine
from hearthbeat_model.run import ActionResult
from hearthbeat_model.state import Value
from hearthbeat_model.variables import Variable, VariableType

_TYPES = {
    "input_boolean": VariableType.BOOLEAN,
    "input_number": VariableType.NUMBER,
    "counter": VariableType.NUMBER,
    "input_select": VariableType.CHOICE,
    "input_text": VariableType.TEXT,
    "input_datetime": VariableType.TIME,
}
# What an import adds to a name that is taken.
_MARK = re.compile(r"( \d+)?( \(imported( \d+)?\))?$")
_BY_HAND = (
    "Nothing was changed. Check the routines' variables with `hearthbeat variable list`, "
    "set any that is wrong, and add --keep-variables."
)


def switch_of(home: Home, routine: Routine) -> Thing | None:
    """The variable that holds whether the routine is on, if others switch or test that."""
    return home.things.get(routine.names.get(ITS_SWITCH, ""))


def _stale(home: Home, assistant: HomeAssistantApi, ids: Sequence[str]) -> dict[str, Value]:
    """Home Assistant's value for each variable of these routines that differs. Raises `Stop`."""

    def used_by(routines: Sequence[str]) -> set[str]:
        below = (it for id in routines for it in shadow_moves.below(home, id))
        return {it for id in below for it in references(home.routines[id])}

    live = [id for id, it in home.routines.items() if not it.shadow]
    # An earlier try carried these before it moved anything, and they may have changed since.
    carried = used_by([id for id in ids if id in live])
    # A routine in shadow keeps the time of its last run by itself.
    stamps = {it.names.get(ITS_LAST_RUN) for it in home.routines.values()}
    owners = {it.names.get(ITS_SWITCH): it for it in home.routines.values()}
    found: dict[str, Value] = {}
    states = assistant.states()
    for id in sorted((used_by(ids) - carried - stamps) & home.variable_names.entries.keys()):
        thing, value = home.things[id], None
        if (owner := owners.get(id)) is None:
            value = _helpers_value(thing, states)
        elif not owner.shadow:
            continue
        elif original := assistant.original_of(owner):
            value = original.is_on
        if value is None:
            raise _refusal(thing, "stands for an automation that Home Assistant no longer has")
        if value != thing.state.get(VALUE):
            if id in used_by(live):
                raise _refusal(thing, "differs from Home Assistant's, and a live routine uses it")
            found[id] = value
    return found


def carry(out: Terminal, home: Home, assistant: HomeAssistantApi, ids: Sequence[str]) -> None:
    """Give variables their helpers' values, while the routines are in shadow and cannot act."""
    values = _stale(home, assistant, ids)
    for id, value in values.items():
        name = home.things[id].name
        out.line("Giving ", bold(name), " the value that it has in Home Assistant…")
        body = {"set": {VALUE: value}}
        answer = home.api.send(CommandOutcome, "POST", f"/endpoints/{id}/commands", body)
        if answer.result in (ActionResult.FAILED, ActionResult.UNCONFIRMED):
            told = f"The hub did not confirm the value of {quoted(name)}, so nothing changed sides."
            raise Stop(Exit.REFUSED, "variable_not_set", told, *filter(None, [answer.explanation]))
    # A change can start a routine in shadow, which may set another of them.
    if values and _stale(home.reread(), assistant, ids):
        told = "A variable or its helper changed meanwhile, so nothing changed sides. Try again."
        raise Stop(Exit.REFUSED, "variable_not_set", told)


def carry_back(out: Terminal, home: Home, assistant: HomeAssistantApi, ids: Sequence[str]) -> None:
    """Give helpers what these live routines have set, while no original is on to act on that.

    A helper that cannot take its value is only told of, since the way back must always be open.
    """
    own = {it.names.get(key) for it in home.routines.values() for key in (ITS_SWITCH, ITS_LAST_RUN)}
    below = (it for id in ids for it in shadow_moves.below(home, id))
    changed = {it for id in below for it in shadow_moves.variables_set(home, id)} - own
    states = assistant.states() if changed else []
    for thing in (home.things[id] for id in sorted(changed)):
        value, helpers = thing.state.get(VALUE), _helpers_of(thing, states)
        try:
            if len(helpers) != 1 or value is None:
                raise Stop(Exit.REFUSED, "variable_in_doubt", "No one helper has its name.")
            if _value_of(helpers[0], thing) != value:
                entity_id = helpers[0]["entity_id"]
                out.line("Giving ", entity_id, " the value of ", bold(thing.name), "…")
                assistant.act(entity_id, *_setting(domain_of(entity_id), value))
        except Stop as stop:
            told = f"Give the helper for {quoted(thing.name)} its value yourself: {value}."
            out.complain(" ".join((told, *stop.lines)))


def _setting(domain: str, value: Value) -> tuple[str, dict[str, Value]]:
    match domain:
        case "input_boolean":
            return "turn_on" if value else "turn_off", {}
        case "input_select":
            return "select_option", {"option": value}
        case "input_datetime":
            return "set_datetime", {"time": value}
    return "set_value", {"value": value}


def _helpers_of(thing: Thing, states: Sequence[Any]) -> list[Any]:
    """The helpers with the variable's name and type, which is also how a new import matches."""
    assert thing.variable
    type = thing.variable.type
    helpers = [it for it in states if _TYPES.get(domain_of(it["entity_id"])) is type]
    stem = _MARK.sub("", thing.name, count=1)
    named = [it for it in helpers if _name_of(it) == fold(thing.name)]
    return named or [it for it in helpers if _name_of(it) == fold(stem)]


def _helpers_value(thing: Thing, states: Sequence[Any]) -> Value:
    alike = _helpers_of(thing, states)
    if len(alike) != 1:
        raise _refusal(thing, f"has the name of {'several helpers' if alike else 'no helper'}")
    if (value := _value_of(alike[0], thing)) is None:
        raise _refusal(thing, f"cannot take the present state of {alike[0]['entity_id']}")
    return value


def _value_of(helper: Any, thing: Thing) -> Value | None:
    """The helper's state as a value of the variable, or None if the variable cannot hold it."""
    assert thing.variable
    type, state = thing.variable.type, helper["state"]
    if state not in ("unknown", "unavailable"):
        with suppress(ValueError):
            is_boolean, is_number = type is VariableType.BOOLEAN, type is VariableType.NUMBER
            value = state == "on" if is_boolean else float(state) if is_number else state
            return Variable.model_validate(thing.variable.model_dump() | {"initial": value}).initial
    return None


def _name_of(helper: Any) -> str:
    spelt = helper["entity_id"].partition(".")[2].replace("_", " ")
    return fold(" ".join(str(helper["attributes"].get("friendly_name") or spelt).split()))


def _refusal(thing: Thing, why: str) -> Stop:
    told = f"The variable {quoted(thing.name)} {why}, so it cannot be brought up to date."
    return Stop(Exit.REFUSED, "variable_in_doubt", told, _BY_HAND)
