"""`import go-live` and `import hand-back`: move a job between Home Assistant and the hub.

The system that has the job is confirmed to have stopped before the other starts, so nothing acts
twice. A failure in between is undone if the other system has surely not started. Otherwise the user
is told that neither may be acting. Either command can be repeated until it succeeds.
"""

from collections.abc import Sequence
from contextlib import suppress

from hearthbeat_cli.client import routine_apply, shadow_switch
from hearthbeat_cli.client.api import Refused
from hearthbeat_cli.client.exits import Exit, Stop
from hearthbeat_cli.client.homes import Home
from hearthbeat_cli.client.names import listed, quoted
from hearthbeat_cli.client.resources import Status
from hearthbeat_cli.client.terminal import Terminal, bold, dim
from hearthbeat_cli.importing.live import helper_values, shadow_moves
from hearthbeat_cli.importing.live.live_directory import reaches_home_assistant
from hearthbeat_cli.importing.live.originals import HomeAssistantApi, Original
from hearthbeat_model.own_things import VALUE
from hearthbeat_model.routine import SavedRoutine, entries_of

_STALE_FILE = "To bring the routines file up to date, import again."
_REPEATING = (
    "When you repeat this, add --keep-variables. Otherwise an original that this has switched off "
    "counts as one that you switched off, and its routine stays off too."
)


def go_live(
    out: Terminal,
    home: Home,
    assistant: HomeAssistantApi,
    names: Sequence[str],
    *,
    together: bool,
    keep_variables: bool,
) -> Exit:
    ids = _chosen(home, names, shadow=True, together=together)
    originals = {id: _original(assistant, home.routines[id]) for id in ids}
    _check_the_hub(home)
    for id, original in originals.items():
        # If a routine's on/off variable gets the original's state, going live cannot make it begin
        # to act.
        follows = (
            not keep_variables and helper_values.switch_of(home, home.routines[id]) is not None
        )
        may_be_off = follows or id in _named(home, names)
        _check_readiness(home, home.routines[id], original, may_be_off=may_be_off)
    if not keep_variables:
        helper_values.carry(out, home, assistant, ids)
    touched: list[str] = []
    moved: list[str] = []
    try:
        for id, original in originals.items():
            out.line("Switching off ", original.entity_id, " in Home Assistant…")
            touched.append(id)
            assistant.switch(original, on=False)
        for id in ids:
            was_in_shadow = home.routines[id].shadow
            shadow_moves.move(home.reread(), ids, id, shadow=False)
            moved += [id] * was_in_shadow
    except (Stop, KeyboardInterrupt) as error:
        # A request that got no answer may yet be carried out.
        is_settled = isinstance(error, Stop) and (
            isinstance(error, Refused) or error.reason.startswith("home_assistant")
        )
        is_settled = is_settled and _taken_back(home, moved)
        stop = error if isinstance(error, Stop) else Stop(Exit.IN_DOUBT, "interrupted", "Stopped.")
        lines = [_undo(home, assistant, id, originals[id], is_settled) for id in touched]
        is_whole = all(done for done, _ in lines)
        exit = stop.exit if is_whole else Exit.IN_DOUBT
        told = [line for _, line in lines]
        if not is_whole and any(helper_values.switch_of(home, home.routines[id]) for id in ids):
            told.append(_REPEATING)
        raise Stop(exit, stop.reason, *stop.lines, *told) from None
    late = "The originals are off, so NOTHING does these jobs until the hub runs them."
    home = _once_installed(home, ids, late, needs_to_run=True)
    for id, original in originals.items():
        out.line("✓ ", bold(home.routines[id].name), f" is live, and {original.entity_id} is off.")
    out.line(dim(f"To undo this: hearthbeat import hand-back NAME. {_STALE_FILE}"))
    out.data({"items": [home.routines[id] for id in ids]})
    return Exit.FINE


def hand_back(
    out: Terminal, home: Home, assistant: HomeAssistantApi, names: Sequence[str], *, together: bool
) -> Exit:
    ids = _chosen(home, names, shadow=False, together=together)
    originals = {id: _original(assistant, home.routines[id]) for id in ids}
    _check_the_hub(home)
    off = "An original that is still off does nothing, and nor does a routine in shadow."
    were_live = {id for id in ids if not home.routines[id].shadow}
    all_are_live = were_live == set(ids)
    helper_values.carry_back(out, home, assistant, sorted(were_live))
    try:
        for id in ids:
            out.line("Putting ", bold(home.routines[id].name), " in shadow…")
            shadow_moves.move(home.reread(), ids, id, shadow=True)
            all_are_live = False
        late = "The hub may still run them live, so their originals were left off."
        home = _once_installed(home, ids, late, needs_to_run=False)
        for id, original in originals.items():
            # What the household has switched off stays off.
            switch = helper_values.switch_of(home, home.routines[id])
            if switch and switch.state.get(VALUE) is False:
                # The variable has the last word only if the routine had the job.
                is_on = original.is_on and id not in were_live
            else:
                is_on = home.routines[id].enabled or original.is_on
            if is_on or original.is_on:
                assistant.switch(original, on=is_on)
            state = f"{original.entity_id} is {'on' if is_on else 'off, as the routine is'}"
            out.line("✓ ", bold(home.routines[id].name), f" is in shadow, and {state}.")
    except Stop as stop:
        if all_are_live and isinstance(stop, Refused):
            raise Stop(stop.exit, stop.reason, *stop.lines, "Nothing changed sides.") from None
        lines = (*stop.lines, f"{off} Run this command again.")
        raise Stop(Exit.IN_DOUBT, stop.reason, *lines) from None
    out.line(dim(_STALE_FILE))
    out.data({"items": [home.routines[id] for id in ids]})
    return Exit.FINE


def _named(home: Home, names: Sequence[str]) -> list[str]:
    whole = home.routine_names.matches(" ".join(names))
    return whole if len(whole) == 1 else list(dict.fromkeys(map(home.routine_names.find, names)))


def _chosen(home: Home, names: Sequence[str], *, shadow: bool, together: bool) -> list[str]:
    """The routines to move. Parents come first, since they take their children with them."""
    ids = _named(home, names)
    for routine in (home.routines[id] for id in ids):
        if not shadow_switch.is_automation(routine):
            told = f"{quoted(routine.name)} was not imported from an automation."
            raise Stop(Exit.BAD_INPUT, "no_original", told, "A script goes with what runs it.")
    others = shadow_moves.partners(home, ids, shadow=shadow)
    if others and not together:
        which = listed((quoted(home.routines[id].name) for id in others), "and")
        told = f"These must change sides too, as they share a variable or run each other: {which}."
        raise Stop(Exit.REFUSED, "has_partners", told, "To take them along, add --together.")
    return sorted((*ids, *others), key=lambda id: -len(shadow_moves.below(home, id)))


def _original(assistant: HomeAssistantApi, routine: SavedRoutine) -> Original:
    if original := assistant.original_of(routine):
        return original
    raise Stop(
        Exit.REFUSED,
        "no_original",
        f"Home Assistant has no {routine.original}, the original of {quoted(routine.name)}.",
        "If it has another name, correct `original` in the routines file. If it is gone for good, "
        "delete that line, and set `shadow` there. Nothing was changed.",
    )


def _check_the_hub(home: Home) -> None:
    hub = home.devices.get(home.hub.device_id or "")
    if not (hub and hub.status == Status.ONLINE and routine_apply.in_sync(home).hub.in_sync):
        told = "The hub is away or does not have the latest routines, so nothing was changed."
        raise Stop(Exit.REFUSED, "hub_offline", told)


def _check_readiness(
    home: Home, routine: SavedRoutine, original: Original, *, may_be_off: bool
) -> None:
    name = quoted(routine.name)
    inside = (
        it for id in shadow_moves.below(home, routine.id) for _, it in entries_of(home.routines[id])
    )
    needs_the_route = any(it.kind in ("call", "event") for it in inside)
    if not routine.executable and routine.not_executable_reason != "awaiting_receipt":
        told = routine.not_executable_explanation or f"{name} cannot run."
    elif needs_the_route and not reaches_home_assistant(home):
        told = f"{name} works through Home Assistant, so start the hub with --home-assistant first."
    elif original.is_on and not routine.enabled:
        told = f"{name} is disabled, and {original.entity_id} is on. Enable the routine first."
    elif routine.enabled and not (original.is_on or may_be_off):
        told = (
            f"{name} would come along and begin to act, though {original.entity_id} is off. "
            "If it should, name it too. If not, disable the routine first."
        )
    elif original.starts_on:
        told = (
            f"{original.entity_id} has `initial_state: true`, so a restart of Home Assistant would "
            "switch it on again. Delete that line, and reload its automations."
        )
    else:
        return
    raise Stop(Exit.REFUSED, "not_ready", told, "Nothing was changed.")


def _taken_back(home: Home, ids: Sequence[str]) -> bool:
    """Put moved routines back in shadow, as all go live or none. False if one may still be live."""
    try:
        for id in ids:
            shadow_moves.move(home.reread(), ids, id, shadow=True)
        if ids:
            _once_installed(home, ids, "", needs_to_run=False)
    except Stop:
        return False
    return True


def _undo(
    home: Home, assistant: HomeAssistantApi, id: str, original: Original, is_settled: bool
) -> tuple[bool, str]:
    """Restore an original if safe. Returns whether just one system has the job, and a message."""
    name = quoted(home.routines[id].name)
    with suppress(Stop):
        if not home.api.get(SavedRoutine, f"/routines/{id}").shadow:
            return original.is_on or is_settled, f"{name} is live. Run this again to finish."
        if is_settled:
            assistant.switch(original, on=original.is_on)
            return True, f"{name} is still in shadow, and {original.entity_id} is as it was."
    return False, (
        f"It may be that NEITHER {name} nor {original.entity_id} acts now. "
        "Run this command again, or: hearthbeat import hand-back"
    )


def _once_installed(home: Home, ids: Sequence[str], late: str, *, needs_to_run: bool) -> Home:
    try:
        home = routine_apply.in_sync(home)
        stuck = [it for id in ids if needs_to_run and not (it := home.routines[id]).executable]
        if home.hub.in_sync and not stuck:
            return home
        why = [it.not_executable_explanation or "" for it in stuck]
    except Stop as stop:
        why = list(stop.lines)
    raise Stop(Exit.IN_DOUBT, "not_installed", "The hub has not confirmed the change.", *why, late)
