"""A sequence of actions: its branches, loops, waits and the scripts that it runs."""

from dataclasses import replace
from typing import Any

from hearthbeat_cli.importing import devices
from hearthbeat_cli.importing.actions import variables
from hearthbeat_cli.importing.actions.request import ActionRequest, NoStep
from hearthbeat_cli.importing.actions.services import branch, first_of, service, takes_time
from hearthbeat_cli.importing.actions.waits import delay, wait_for_template, wait_for_trigger
from hearthbeat_cli.importing.conditions import conditions, is_enabled
from hearthbeat_cli.importing.draft import (
    Binding,
    EntryJson,
    FinishedRoutine,
    RoutineDraft,
    given,
    worst,
)
from hearthbeat_cli.importing.durations import number_of
from hearthbeat_cli.importing.faults import Unsupported
from hearthbeat_cli.importing.final_checks import finished
from hearthbeat_cli.importing.folder.contents import Config, as_list
from hearthbeat_cli.importing.logic import Condition, all_of, any_of, entries_of, holding, none_of
from hearthbeat_cli.importing.offline_directory import stand_in
from hearthbeat_cli.importing.readings import ValueKind
from hearthbeat_cli.importing.results import Fit
from hearthbeat_cli.importing.templates.context import repeat_record
from hearthbeat_cli.importing.templates.conversion import data_of, value_of
from hearthbeat_cli.importing.templates.operators import arithmetic, compared
from hearthbeat_cli.importing.templates.values import Code, Const, Record, Value, filtered
from hearthbeat_model.routine.definition import MAX_NESTING
from hearthbeat_model.routine.steps import MAX_PASSES

_CONDITIONS = ("condition", "and", "or", "not")
_MOST_SPELT_OUT = 25
_IF_RUNNING = {"single": "ignore", "restart": "restart"}


def sequence(draft: RoutineDraft, configs: Any) -> list[EntryJson]:
    steps: list[EntryJson] = []
    configs = as_list(configs)
    for index, config in enumerate(configs):
        with draft.catching_faults("An action"):
            if not is_enabled(draft, given(config)):
                continue
            if isinstance(config, str) or any(key in config for key in _CONDITIONS):
                # A condition that fails ends only the sequence that it stands in.
                test = all_of(conditions(draft, [config]))
                steps += _if(draft, test, configs[index + 1 :], [])
                break
            steps += _action(draft, config)
    variables.forget(draft)
    return steps


def _if(draft: RoutineDraft, test: Condition, then: Any, otherwise: Any) -> list[EntryJson]:
    """Translate an `if`. A branch that is never taken, as is common in blueprints, is not read."""
    if isinstance(test, bool):
        return sequence(draft, then if test else otherwise)
    return branch(test, sequence(draft, then), sequence(draft, otherwise))


def _action(draft: RoutineDraft, config: Config) -> list[EntryJson]:
    match config:
        case {"action": _} | {"service": _} | {"service_template": _}:
            return service(draft, config, _run)
        case {"delay": duration}:
            return delay(draft, duration)
        case {"wait_template": _}:
            return wait_for_template(draft, config)
        case {"wait_for_trigger": _}:
            return wait_for_trigger(draft, config)
        case {"if": tests}:
            return _if(draft, all_of(conditions(draft, tests)), config["then"], config.get("else"))
        case {"choose": options}:
            return _choose(draft, as_list(options), config.get("default"))
        case {"repeat": loop}:
            return _repeat(draft, loop)
        case {"parallel": branches}:
            before = draft.progress.waits
            found = [it for it in (sequence(draft, each) for each in as_list(branches)) if it]
            if len(found) < 2 or draft.progress.waits == before:
                return [step for steps in found for step in steps]
            return [{"kind": "parallel", "branches": [{"do": it} for it in found]}]
        case {"sequence": inner}:
            return sequence(draft, inner)
        case {"variables": named}:
            return variables.bind(draft, named)
        case {"stop": text}:
            if draft.spelt_out:
                raise Unsupported("A script that is given values has a stop.")
            fail = {"fail": True} if config.get("error") else {}
            return [{"kind": "stop", **fail} | ({"text": str(text)} if text else {})]
        case {"scene": scene}:
            return service(draft, {"action": "scene.turn_on", "entity_id": scene}, _run)
        case {"device_id": _}:
            return service(draft, devices.plain_action(draft.home, config), _run)
        case {"event": event}:
            raise Unsupported(f"The action event, which fires {event}, has no match here.")
    keys = ", ".join(map(str, config)) or "nothing in it"
    raise Unsupported(f"An action with {keys} has no match here.")


def _choose(draft: RoutineDraft, options: list[Config], default: Any) -> list[EntryJson]:
    ways: list[tuple[Condition, list[EntryJson]]] = []
    for option in options:
        if (test := all_of(conditions(draft, option["conditions"]))) is True:
            default = option["sequence"]
            break
        if test is not False:
            ways.append((test, sequence(draft, option["sequence"])))
    steps = sequence(draft, default)
    ids = [entries_of(test)[0].get("id") for test, _ in ways]
    if not steps and all(ids) and len(set(ids)) == len(ids):
        # Only one trigger has fired, so these need not stand inside one another.
        return [step for test, own in ways for step in branch(test, own, [])]
    return first_of(ways, steps)


def _repeat(draft: RoutineDraft, loop: Config) -> list[EntryJson]:
    def within(record: Record) -> RoutineDraft:
        draft.scope["repeat"] = Binding(record)
        return draft

    variables.forget(draft)
    outer, head = draft.scope.get("repeat"), dict[str, Any]()
    try:
        if "for_each" in loop:
            items = value_of(draft, loop["for_each"])
            if isinstance(items, Const) and len(items.value) <= _MOST_SPELT_OUT:
                return _spelt_out(draft, items.value, loop["sequence"])
            head["each"] = data_of(items)
            within(repeat_record(draft, filtered(items, "length", kind=ValueKind.NUMBER)))
        elif "count" in loop:
            if (count := number_of(value_of(draft, loop["count"]))) == Const(0):
                return []
            head["times"] = data_of(count)
            within(repeat_record(draft, count))
        else:
            # The loop's test is also made after each pass, so it counts as coming after a wait.
            draft.progress.waits += 1
            head["while"] = _while(within(repeat_record(draft, None)), loop)
        if not isinstance(head.get("times"), int):
            draft.changed(f"A loop ends after {MAX_PASSES} passes here.")
        if not takes_time(loop["sequence"]):
            draft.changed("The passes of a loop are at least 0.25 s apart here.")
        draft.progress.waits += 1
        steps = sequence(draft, loop["sequence"])
        return [{"kind": "repeat", **head, "do": steps}] if steps else []
    finally:
        draft.scope.pop("repeat", None)
        draft.scope.update({"repeat": outer} if outer else {})


def _spelt_out(draft: RoutineDraft, items: list[Any], actions: Any) -> list[EntryJson]:
    """Unroll a loop, since an item may name an entity, which a step cannot take from a template."""
    steps: list[EntryJson] = []
    for index, item in enumerate(items, 1):
        parts = {"item": item, "index": index, "first": index == 1, "last": index == len(items)}
        draft.scope["repeat"] = Binding(Const(parts))
        steps += sequence(draft, actions)
    return steps


def _while(draft: RoutineDraft, loop: Config) -> list[EntryJson]:
    index = Code("repeat.index", ValueKind.NUMBER)
    if "while" in loop:
        test = all_of(conditions(draft, loop["while"]))
    else:
        # `until` is asked after a pass, which is before the next one.
        done = Binding(Record({"index": arithmetic(index, "-", Const(1))}))
        until = all_of(conditions(draft.within({"repeat": done}), loop["until"]))
        test = any_of([holding(compared(draft, index, "==", Const(1))), none_of([until])])
    return entries_of(test) or entries_of(holding(Code("true", ValueKind.BOOLEAN)))


def actions_of(config: Config) -> Any:
    return config.get("actions", config.get("action", config.get("sequence")))


def _run(request: ActionRequest, entity_id: str) -> list[EntryJson]:
    """A script's routine, or its steps written in here if it is given values."""
    draft, home = request.draft, request.draft.home
    is_awaited = request.domain == "script" and request.service != "turn_on"
    passed = dict(request.data) if is_awaited else _variables(request)
    other = home.folder.scripts.get(entity_id) or home.automations.get(entity_id)
    if other is None or other.fault or entity_id in draft.inside:
        why = "runs itself" if entity_id in draft.inside else "cannot be read from the folder"
        draft.keep(f"{entity_id} {why}, so it stays in Home Assistant.")
        raise NoStep
    own = None if passed or entity_id in home.automations else _as_a_routine(draft, entity_id)
    mode = other.config.get("mode", "single")
    may_clash = mode != "parallel" and _may_overlap(draft, entity_id)
    if own and (own.height < MAX_NESTING or not own.routine):
        steps, notes, waits = [{"kind": "routine", "routineId": own.id}], list(own.notes), own.waits
        draft.progress.waits += waits
        if waits and may_clash and mode in _IF_RUNNING:
            steps[0]["ifRunning"], may_clash = _IF_RUNNING[mode], False
    else:
        before = draft.progress.waits
        inner = RoutineDraft(home, [], draft.names, progress=draft.progress, spelt_out=True)
        inner = replace(inner, reliance=draft.reliance)
        config = dict(other.config)
        if request.data.get("skip_condition") == Const(False):
            tests = as_list(config.get("conditions", config.get("condition")))
            config["actions"] = [{"and": tests}, *as_list(actions_of(config))]
        steps = _script(replace(inner, inside=(*draft.inside, entity_id)), config, passed)
        notes, waits = inner.notes, draft.progress.waits > before
    if faults := [it.text for it in notes if it.fit is Fit.UNSUPPORTED]:
        draft.keep(f"{entity_id} stays in Home Assistant. {faults[0]}")
        if is_awaited and (waits or takes_time(other.config)):
            draft.keep(f"The run waits 15 s at most for {entity_id} to end.", Fit.CHANGED)
        raise NoStep
    draft.notes.extend(notes)
    if waits and not (is_awaited or request.service == "trigger"):
        draft.changed(f"The steps after {entity_id} wait for it here, and its run is this one's.")
    elif waits and may_clash:
        draft.changed(f"The mode of {entity_id} does not keep apart the runs that use it.")
    return steps if worst(notes) is not Fit.NEEDS_REGISTRY else []


def _may_overlap(draft: RoutineDraft, script_id: str) -> bool:
    caller = draft.home.automations.get(draft.inside[0])
    is_parallel = caller is not None and caller.config.get("mode") == "parallel"
    return is_parallel or len(draft.home.naming(script_id)) > 1


def _variables(request: ActionRequest) -> dict[str, Value]:
    match request.data.get("variables"):
        case None | Const(value=None):
            return {}
        case Const(value=dict() as known):
            return {name: Const(it) for name, it in known.items()}
        case Record(parts=parts):
            return dict(parts)
    raise NoStep


def _script(draft: RoutineDraft, config: Config, passed: dict[str, Value]) -> list[EntryJson]:
    draft = replace(draft, reassigned=variables.reassigned([config, {"variables": passed}]))
    steps = [
        it for name, value in passed.items() for it in variables.bind_value(draft, name, value)
    ]
    own = {name: it for name, it in (config.get("variables") or {}).items() if name not in passed}
    return steps + variables.bind(draft, own) + sequence(draft, actions_of(config))


def _as_a_routine(caller: RoutineDraft, entity_id: str) -> FinishedRoutine:
    home = caller.home
    if entity_id not in home.scripts:
        script, draft = (
            home.folder.scripts[entity_id],
            RoutineDraft(home, inside=(*caller.inside, entity_id)),
        )
        steps = _script(draft, script.config, {})
        document = {"name": home.routine_names.unique(script.name), "do": steps}
        home.scripts[entity_id] = finished(draft, stand_in("routine", entity_id), document)
    return home.scripts[entity_id]
