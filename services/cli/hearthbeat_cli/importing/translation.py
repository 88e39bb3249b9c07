"""From a folder's automations to routines, each with how well it fits."""

import json
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from hearthbeat_cli.importing.actions import variables as named
from hearthbeat_cli.importing.actions.flow import actions_of, sequence
from hearthbeat_cli.importing.conditions import conditions, tested
from hearthbeat_cli.importing.directory import EntityDirectory, domain_of
from hearthbeat_cli.importing.draft import (
    Binding,
    EntryJson,
    FinishedRoutine,
    Note,
    Reliance,
    RoutineDraft,
    worst,
)
from hearthbeat_cli.importing.faults import Unsupported, Untranslatable
from hearthbeat_cli.importing.final_checks import entries_in, finished
from hearthbeat_cli.importing.folder import Automation, Folder
from hearthbeat_cli.importing.folder.contents import Config
from hearthbeat_cli.importing.folder.includes import Withheld
from hearthbeat_cli.importing.folder.reader import HELPERS
from hearthbeat_cli.importing.helper_variables import ITS_LAST_RUN, ITS_SWITCH
from hearthbeat_cli.importing.household import LAST_RUN, Household
from hearthbeat_cli.importing.logic import all_of, entries_of
from hearthbeat_cli.importing.offline_directory import stand_in
from hearthbeat_cli.importing.readings import ReadingTest, ValueKind, reading_of
from hearthbeat_cli.importing.results import Fit, Translated, Translation
from hearthbeat_cli.importing.templates.context import trigger_object
from hearthbeat_cli.importing.templates.conversion import value_of
from hearthbeat_cli.importing.templates.entities import state_object
from hearthbeat_cli.importing.templates.operators import compared
from hearthbeat_cli.importing.templates.values import UNDEFINED, Code, Const, choice
from hearthbeat_cli.importing.triggers import Triggers, triggers
from hearthbeat_model.routine import Routine

_KEYS = (
    "id", "trigger", "triggers", "condition", "conditions", "action", "actions", "mode", "max",
    "max_exceeded", "variables", "trigger_variables", "initial_state", "trace", "hide_entity",
)  # fmt: skip
_MODES = {"single": "ignore", "restart": "restart", "queued": "queue", "parallel": "parallel"}


def translate(folder: Folder, directory: EntityDirectory, *, variables: bool = True) -> Translation:
    """With `variables`, the helpers that the folder defines become variables."""
    staying: set[str] = set()
    switched: set[str] = set()
    while True:
        # Which automations need a variable of their own is known only once all have been read.
        home = Household(folder, directory, staying, variables=variables)
        names = [home.routine_names.unique(it.name) for it in folder.automations]
        results = [_best(home, *it, switched) for it in zip(folder.automations, names, strict=True)]
        failed = {
            a.entity_id for a, it in zip(folder.automations, results, strict=True) if not it.routine
        }
        asked = {id for id in home.variables if id.startswith("automation.")}
        if asked <= switched and failed.isdisjoint(id.removesuffix(LAST_RUN) for id in asked):
            return _gathered(home, results)
        switched, staying = switched | asked, staying | failed


def _best(home: Household, it: Automation, name: str, switched: Collection[str]) -> FinishedRoutine:
    """Choose the best translation. One that needs no Home Assistant wins, even if it differs."""

    def differences(result: FinishedRoutine) -> int:
        return sum(note.fit is Fit.CHANGED for note in result.notes)

    own = _attempt(home, it, name, switched, Reliance.LEAST)
    if worst(own.notes) is Fit.UNSUPPORTED:
        other = _attempt(home, it, name, switched, Reliance.EVERY_STATE_TRIGGER)
        return other if other.routine else own
    if worst(own.notes) is Fit.CHANGED and own.needs_home_assistant:
        other = _attempt(home, it, name, switched, Reliance.WHERE_OURS_DIFFER)
        return other if other.routine and differences(other) < differences(own) else own
    return own


def _attempt(
    home: Household, it: Automation, name: str, switched: Collection[str], reliance: Reliance
) -> FinishedRoutine:
    draft = RoutineDraft(home, inside=(it.entity_id,), reliance=reliance)
    id = stand_in("routine", f"{name} automation")
    try:
        if it.fault:
            raise Unsupported(it.fault)
        asked = switched if it.entity_id in home.automations else ()
        document: EntryJson = {"name": name} | _routine(draft, it, it.entity_id in asked)
        if it.entity_id + LAST_RUN in asked:
            stamp = {"variable.value": {"template": "{{ now.timestamp }}"}}
            last_run = home.match(it.entity_id + LAST_RUN).thing
            document["do"].insert(0, {"kind": "thing", "thingId": last_run.id, "set": stamp})
        own = {ITS_SWITCH: it.entity_id, ITS_LAST_RUN: it.entity_id + LAST_RUN}
        document["names"] = {key: home.match(e).thing.id for key, e in own.items() if e in asked}
        return finished(draft, id, document)
    except Untranslatable as error:
        why = str(error)
    except RecursionError:
        why = "It nests too deep."
    except (ValueError, TypeError, AttributeError, LookupError, ArithmeticError):
        why = "It is not in Home Assistant's form."
    notes = dict.fromkeys((*draft.notes, Note(Fit.UNSUPPORTED, why)))
    return FinishedRoutine(id, None, tuple(notes), False, (), 1, False)


def _routine(draft: RoutineDraft, automation: Automation, has_a_switch: bool) -> EntryJson:
    draft.expect_only(automation.config, "The automation", *_KEYS)
    config = _with_defaults(draft, automation.config)
    starts = config.get("triggers", config.get("trigger"))
    if starts is None or actions_of(config) is None:
        raise Unsupported(f"It has no {'triggers' if starts is None else 'actions'}.")
    draft.scope["this"] = Binding(state_object(draft, automation.entity_id))
    named.bind(draft, config.get("trigger_variables") or {}, lets=False)
    when = triggers(draft, starts)
    ids = frozenset(it.id for it in when.sources)
    draft = replace(draft, trigger_ids=ids, reassigned=named.reassigned(config), heard=when.heard)
    draft.scope["trigger"] = Binding(trigger_object(draft, when.sources))
    _bind_triggers_own(draft, when)
    before = draft.within({})
    named.bind(before, config.get("variables") or {}, lets=False)
    only = [when.guard, *conditions(before, config.get("conditions", config.get("condition")))]
    if has_a_switch:
        switch = reading_of(draft.home, automation.entity_id)
        only.insert(0, tested(draft, switch, ReadingTest("eq", True), {}))
        draft.remark(f"Others switch it on and off, which is now the variable {switch.thing.name}.")
    steps = named.bind(draft, config.get("variables") or {}) + sequence(draft, actions_of(config))
    document: EntryJson = {"when": when.entries, "only": entries_of(all_of(only)), "do": steps}
    if not (has_a_switch or draft.home.is_on(automation)):
        draft.remark("It is switched off in Home Assistant, and so is the routine.")
        document["enabled"] = False
    return document | {"whenRunning": _mode(draft, config, document)}


def _with_defaults(draft: RoutineDraft, config: Any) -> Any:
    match config:
        case Withheld(default=str() as default):
            draft.changed(f"{config.why} Its default is used.")
            return default
        case dict():
            content = {key: _with_defaults(draft, it) for key, it in config.items()}
            return config.holding(content) if hasattr(config, "holding") else content
        case list():
            return [_with_defaults(draft, it) for it in config]
    return config


def _bind_triggers_own(draft: RoutineDraft, when: Triggers) -> None:
    for id, own in when.variables:
        is_it = compared(draft, Code("trigger.id", ValueKind.TEXT), "==", Const(id))
        for name, config in own.items():
            otherwise = draft.scope[name].value if name in draft.scope else UNDEFINED
            draft.scope[name] = Binding(choice(is_it, value_of(draft, config), otherwise))


def _mode(draft: RoutineDraft, config: Config, document: EntryJson) -> str:
    if (mode := config.get("mode", "single")) not in _MODES:
        raise Unsupported(f"The mode {mode} is not one of Home Assistant's.")
    if draft.progress.waits:
        if mode == "queued":
            draft.changed(
                "One start waits its turn here, for 10 minutes at most. Others are dropped."
            )
        elif mode == "parallel" and config.get("max", 10) != 10:
            draft.changed(f"10 runs go side by side here, and not {config['max']}. More wait.")
        return _MODES[mode]
    # Home Assistant's run is over at once, while ours lasts until its things have answered.
    watched = json.dumps(document["when"], default=str)
    own = (
        it["thingId"]
        for it in entries_in(document)
        if "variable.value" in it.get("set", ())
        or (
            "set" in it
            and domain_of(draft.home.entity_ids.get(it.get("thingId", ""), "")) in HELPERS
        )
    )
    return "ignore" if mode == "single" and any(id in watched for id in own) else "queue"


def _gathered(home: Household, results: list[FinishedRoutine]) -> Translation:
    items, routines, scripts = [], dict[str, Routine](), dict[str, str]()
    for automation, result in zip(home.folder.automations, results, strict=True):
        family = {key: home.scripts[key] for key in result.nested} if result.routine else {}
        own = {it.id: it.routine for it in (*family.values(), result) if it.routine}
        text = "".join(it.model_dump_json() for it in own.values())
        notes = sorted(result.notes, key=lambda it: -list(Fit).index(it.fit))
        fit = worst(notes)
        told = (it.text for it in notes if result.routine or it.fit is not Fit.EXACT)
        items.append(
            Translated(
                automation=automation,
                fit=fit,
                notes=tuple(dict.fromkeys(_without(home.folder.secrets, it) for it in told)),
                needs_home_assistant=result.needs_home_assistant,
                routine_id=result.id if result.routine else None,
                nested=tuple(it.id for it in family.values()),
                entities={
                    entity: id for id, entity in home.entity_ids.items() if f'"{id}"' in text
                },
            )
        )
        routines |= own
        scripts |= {it.id: key for key, it in family.items()}
    used = {id for it in items for id in it.entities.values()}
    variables = {it.thing.id: it for it in home.variables.values() if it.thing.id in used}
    return Translation(tuple(items), routines, scripts, variables, home.layout)


def _without(secrets: Collection[str], note: str) -> str:
    for secret in sorted((it for it in secrets if len(it) > 3), key=len, reverse=True):
        note = note.replace(secret, "…").replace(secret.lower(), "…")
    return note
