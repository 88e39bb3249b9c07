"""Waits that keep writes apart, and in their order.

Between two steps that wait, the hub merges a lamp's writes and serves each thing in turn. So a
thing's second command waits for its first, while those to other things go ahead.
"""

from collections.abc import Iterable, Iterator

from hearthbeat_cli.importing.draft import EntryJson, RoutineDraft
from hearthbeat_model.own_things import VALUE

_FAN_ON = {"set": {"fan.on": True}}


def pause(seconds: float) -> EntryJson:
    """A wait of under a second, or of none, which needs a template. Earlier writes leave first."""
    return {"kind": "wait", "seconds": {"template": f"{{{{ {round(seconds, 3)} }}}}"}}


def in_order(draft: RoutineDraft, steps: list[EntryJson]) -> list[EntryJson]:
    found: list[EntryJson] = []
    for step in steps:
        if found and "fan.speed" in step.get("set", ()) and found[-1] == step | _FAN_ON:
            # A speed is sent after a command to switch on, which would then be the second.
            found.pop()
        if found and _out_of_turn(draft, found, step):
            found.append(pause(0))
            # The steps of a script are shared with its other callers, and take no pause.
            if name := _out_of_turn(draft, found, step):
                draft.changed(f"A second command to {name} may leave after later ones.")
        found.append(step)
    return found


def _out_of_turn(draft: RoutineDraft, before: list[EntryJson], last: EntryJson) -> str | None:
    """The entity, if any, whose earlier write `last` would merge with or overtake."""
    written: set[str] = set()
    gathered: dict[str, EntryJson] = {}
    held_back = None
    for steps in (before, [last]):
        clash = None
        for step in _with_scripts(draft, steps):
            if step["kind"] not in ("thing", "room", "notify", "let"):
                written = written if step == pause(0) else set()
                gathered, held_back = {}, None
            if step["kind"] != "thing" or VALUE in step["set"]:
                continue
            name = draft.home.entity_ids[step["thingId"]]
            merges = name.startswith("light.") and name in gathered
            if held_back not in (None, name):
                clash = held_back
            elif merges and gathered[name] != step["set"]:
                clash = name
            if name in written and not (merges and gathered[name] == step["set"]):
                held_back = name
            written.add(name)
            gathered[name] = step["set"]
    return clash


def _with_scripts(draft: RoutineDraft, steps: Iterable[EntryJson]) -> Iterator[EntryJson]:
    for step in steps:
        if step["kind"] != "routine":
            yield step
            continue
        for it in draft.home.scripts.values():
            if it.id == step["routineId"] and it.routine:
                yield from _with_scripts(
                    draft, it.routine.model_dump(mode="json", by_alias=True)["do"]
                )
