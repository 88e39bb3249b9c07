"""One action, such as `light.turn_on`: a step of our own if there is one, and else a call."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from hearthbeat_cli.importing.actions import messages, scenes, writes
from hearthbeat_cli.importing.actions.request import ActionRequest, NoStep
from hearthbeat_cli.importing.directory import domain_of
from hearthbeat_cli.importing.draft import Binding, EntryJson, RoutineDraft, given
from hearthbeat_cli.importing.faults import Unsupported
from hearthbeat_cli.importing.folder.contents import Config, ids_of
from hearthbeat_cli.importing.logic import Condition, any_of, entries_of, holding, none_of
from hearthbeat_cli.importing.targets import KEYS, entities_named, entities_reached
from hearthbeat_cli.importing.templates.conversion import data_of, is_template, spelt_out, value_of
from hearthbeat_cli.importing.templates.entities import state_object
from hearthbeat_cli.importing.templates.values import (
    Choice,
    Const,
    Record,
    Text,
    Value,
    is_known,
    settled,
)
from hearthbeat_model.action_guard import is_guarded

Runner = Callable[[ActionRequest, str], list[EntryJson]]
"""Gives the steps for running a script or an automation, by its entity id."""

_NATIVE = (
    "light", "switch", "fan", "cover", "lock", "climate", "siren", "valve", "homeassistant",
    "scene",
    "input_boolean", "input_number", "input_select", "input_text", "input_datetime", "input_button",
    "counter", "timer", "number", "select", "text", "button", "media_player", "remote", "vacuum",
    "lawn_mower", "humidifier", "water_heater", "automation", "script", "alarm_control_panel",
)  # fmt: skip
# `homeassistant.turn_on` passes over these, which have no such action.
_NEVER_SWITCHED = (
    "sensor", "binary_sensor", "person", "device_tracker", "lock", "alarm_control_panel", "button",
    "number", "select", "text", "event", "update", "weather", "sun", "zone", "image", "counter",
    "timer", "input_number", "input_select", "input_text", "input_datetime", "input_button",
)  # fmt: skip
_ALARM_MODES = {"alarm_disarm": "off", "alarm_arm_home": "home", "alarm_arm_away": "away"}
_MOST_IN_A_CHAIN = 8
_OF_ALL_SCRIPTS = ("turn_on", "turn_off", "toggle", "reload")


def service(draft: RoutineDraft, config: Config, run: Runner) -> list[EntryJson]:
    if "response_variable" in config:
        raise Unsupported("An action has a response_variable, and a call here gives no answer.")
    keys = ("action", "service", "service_template")
    draft.expect_only(config, "An action", *keys, "data", "data_template", "target", "entity_id")
    parts: dict[str, Value] = {}
    for key in ("data", "data_template", "target"):
        match value_of(draft, given(config.get(key)) or {}):
            case Const(value=dict() as known):
                parts |= {str(name): Const(it) for name, it in known.items()}
            case Record(parts=named):
                parts |= named
            case _:
                raise Unsupported(f"An action's whole {key} is a template.")
        if isinstance(written := config.get(key), dict) and is_template(written.get("payload")):
            # The payload is read by itself, or it would lose the text that it was rendered as.
            parts["payload"] = value_of(draft, written["payload"])
    if "entity_id" in config:
        parts["entity_id"] = value_of(draft, config["entity_id"])
    name = value_of(draft, next(config[key] for key in keys if key in config))
    return _by_cases(draft, {"": name, **parts}, run)


def _by_cases(draft: RoutineDraft, parts: Mapping[str, Value], run: Runner) -> list[EntryJson]:
    """A name, a target or a topic that is one of a few becomes an `if` over those."""
    for key in (it for it in ("", *KEYS, "topic") if it in parts):
        if isinstance(value := spelt_out(parts[key]), Choice) and is_known(value):
            ways: list[tuple[Condition, list[EntryJson]]] = []
            while isinstance(value, Choice):
                steps = _by_cases(draft, {**parts, key: value.then}, run)
                ways, value = [*ways, (holding(value.test), steps)], value.otherwise
            return first_of(ways, _by_cases(draft, {**parts, key: value}, run))
    if not isinstance(name := spelt_out(parts[""]), Const):
        raise Unsupported("An action's name is a template that only the run can answer.")
    domain, dot, word = str(given(name.value)).strip().lower().partition(".")
    if not dot:
        draft.changed("Where a template names no action, the run goes on. The original fails.")
        return []
    data = {key: settled(it) for key, it in parts.items() if key}
    named = {key: it for key in KEYS if isinstance(it := data.get(key), Const)}
    rest = {key: it for key, it in data.items() if key not in named}
    request = ActionRequest(draft, domain, word, {k: data_of(it) for k, it in named.items()}, rest)
    before = len(draft.notes)
    draft.progress.actions += 1
    try:
        if rest.keys().isdisjoint(KEYS):
            return _native(request, run)
    except NoStep:
        del draft.notes[before:]
    return [call(request)]


def branch(test: Condition, then: list[EntryJson], otherwise: list[EntryJson]) -> list[EntryJson]:
    if isinstance(test, bool):
        return then if test else otherwise
    if not then:
        return branch(none_of([test]), otherwise, []) if otherwise else []
    return [
        {"kind": "if", "only": entries_of(test), "then": then}
        | ({"else": otherwise} if otherwise else {})
    ]


def first_of(
    ways: list[tuple[Condition, list[EntryJson]]], otherwise: list[EntryJson]
) -> list[EntryJson]:
    """Run the steps of the first test that holds. A long list is halved, to limit nesting."""
    if len(ways) > _MOST_IN_A_CHAIN:
        *early, (last_test, last) = ways[: len(ways) // 2]
        in_early = any_of([*(test for test, _ in early), last_test])
        return branch(in_early, first_of(early, last), first_of(ways[len(ways) // 2 :], otherwise))
    for test, steps in reversed(ways):
        otherwise = branch(test, steps, otherwise)
    return otherwise


def call(request: ActionRequest) -> EntryJson:
    name = f"{request.domain}.{request.service}"
    if is_guarded(name):
        raise Unsupported(f"{name} has no step here, and no call may work a lock or an alarm.")
    home = request.draft.home
    for id in ids_of(request.target.get("entity_id")):
        if id in home.folder.helpers and home.variable(id):
            raise Unsupported(f"{name} is aimed at {id}, which becomes a variable.")
    pieces = (it for each in request.data.values() if type(each) is Text for it in each.pieces)
    if any(isinstance(it, Const) and is_template(it.value) for it in pieces):
        raise Unsupported(
            f"{name} is given a template to work out itself, which a call may not do."
        )
    data = dict(request.target) | {key: data_of(it) for key, it in request.data.items()}
    return {"kind": "call", "action": name} | ({"data": data} if data else {})


def _native(request: ActionRequest, run: Runner) -> list[EntryJson]:
    draft, domain, word = request.draft, request.domain, request.service
    if domain in ("notify", "persistent_notification"):
        return messages.notify(request)
    if (domain, word) == ("telegram_bot", "send_message"):
        return messages.telegram(request)
    if domain == "camera" and "filename" in request.data:
        return _of_cameras(request)
    if (domain, word) == ("mqtt", "publish"):
        return messages.publish(request)
    if domain == "script" and word not in _OF_ALL_SCRIPTS:
        targets = {key: Const(it) for key, it in request.target.items()}
        return run(replace(request, data={**targets, **request.data}), f"script.{word}")
    if (domain, word) == ("scene", "apply"):
        return _scene(request, request.known("entities"), run)
    if (domain, word) == ("scene", "create"):
        return _remember(request)
    if domain not in _NATIVE or (domain == "homeassistant" and word not in writes.SWITCHING):
        raise NoStep
    if not request.target or word in ("reload", "create"):
        raise NoStep
    if ids_of(request.target.get("entity_id")) == ["all"]:
        draft.changed(f"{domain}.{word} on all reaches each such thing of the home, on any route.")
        return _rooms(request, [None])
    steps: list[EntryJson] = []
    target = dict(request.target)
    if not draft.home.folder.registry.entities:
        if target.keys() & {"floor_id", "label_id"}:
            raise NoStep
        rooms = [(id, draft.home.directory.room(id)) for id in ids_of(target.pop("area_id", None))]
        if not all(room for _, room in rooms):
            raise NoStep
        draft.home.rooms.update({room: id for id, room in rooms if room})
        steps += _rooms(request, [room for _, room in rooms]) if rooms else []
    reached = entities_reached(draft.home, target)
    named = entities_named(draft.home, target.get("entity_id"))
    for id in reached:
        is_switched = domain == "homeassistant" and domain_of(id) not in _NEVER_SWITCHED
        if is_switched or domain_of(id) in (domain, "group"):
            steps += _on_one(request, id, run)
        elif id in named:
            draft.remark(f"{domain}.{word} does nothing to {id}, so that is left out.")
    return steps


def _rooms(request: ActionRequest, rooms: list[str | None]) -> list[EntryJson]:
    if (
        request.domain not in ("light", "switch", "fan", "cover", "lock")
        or request.service == "toggle"
    ):
        raise NoStep
    wanted = writes.wanted_by(request, "")
    step = {"kind": "room", "set": wanted, **writes.fade(request, wanted)}
    return [step | ({"roomId": id} if id else {}) for id in rooms]


def _on_one(request: ActionRequest, entity_id: str, run: Runner) -> list[EntryJson]:
    draft, domain, word = request.draft, domain_of(entity_id), request.service
    request = replace(request, target={"entity_id": entity_id})
    try:
        if (domain, word) in (("script", "turn_on"), ("automation", "trigger")):
            return run(request, entity_id)
        if (domain, word) == ("scene", "turn_on") and entity_id in draft.home.folder.scenes:
            return _scene(request, draft.home.folder.scenes[entity_id], run)
        if (domain, word) == ("scene", "turn_on") and entity_id in draft.names:
            seconds = {"transitionSeconds": request.known("transition")} if request.data else {}
            return [{"kind": "restore", "name": draft.names[entity_id], **seconds}]
        if domain == "alarm_control_panel":
            return _alarm(request, entity_id)
        if domain == "script" and entity_id in draft.home.folder.scripts:
            draft.changed(f"{word} stops {entity_id} only in Home Assistant, and no routine.")
        stops = word != "turn_on" and request.data.get("stop_actions") != Const(False)
        if stops and (other := draft.home.automations.get(entity_id)) and takes_time(other.config):
            draft.changed(f"Switching off {other.name} does not end a run that is under way.")
        return writes.write(request, entity_id)
    except NoStep:
        return [call(request)]


def takes_time(config: Any) -> bool:
    if isinstance(config, dict):
        is_wait = not {"delay", "wait_template", "wait_for_trigger"}.isdisjoint(config)
        return is_wait or takes_time(list(config.values()))
    return isinstance(config, list) and any(map(takes_time, config))


def _scene(request: ActionRequest, entities: Config, run: Runner) -> list[EntryJson]:
    transition = request.known("transition") if "transition" in request.data else None
    actions = list(scenes.actions_of(entities, transition, request.draft.home.directory))
    return [step for action in actions for step in service(request.draft, action, run)]


def _of_cameras(request: ActionRequest) -> list[EntryJson]:
    """Make one call for each camera, with the template in its file name filled in.

    Home Assistant would render that template for each camera, but a `call` may not pass it one.
    """
    name, draft = request.data["filename"], request.draft
    pieces = name.pieces if isinstance(name, Text) else (name,)
    if not any(isinstance(it, Const) and is_template(it.value) for it in pieces):
        raise NoStep
    steps = []
    for id in entities_reached(draft.home, request.target):
        own = draft.within({"entity_id": Binding(state_object(draft, id))})
        filled = Text(tuple(value_of(own, it.value) if type(it) is Const else it for it in pieces))
        steps.append(
            call(
                replace(
                    request, target={"entity_id": id}, data={**request.data, "filename": filled}
                )
            )
        )
    draft.changed(
        f"camera.{request.service} is one call for each camera, with its file's name worked out "
        "here. Today's Home Assistant no longer gives that name the camera."
    )
    if len(steps) < 2:
        return steps
    return [{"kind": "parallel", "branches": [{"do": [it]} for it in steps]}]


def _remember(request: ActionRequest) -> list[EntryJson]:
    """Translate `scene.create`, only if the same run restores it: `remember` lasts for one run."""
    request.takes("scene_id", "snapshot_entities")
    draft, scene = request.draft, f"scene.{request.known('scene_id')}"
    ids = entities_named(draft.home, request.known("snapshot_entities"))
    own = draft.home.automations.get(draft.inside[-1]) or draft.home.folder.scripts.get(
        draft.inside[-1]
    )
    is_private = own and scene in str(own.config) and len(draft.home.naming(scene)) == 1
    if not is_private or any(
        domain_of(id) not in ("light", "switch", "fan", "cover") for id in ids
    ):
        raise NoStep
    things = [draft.home.match(id).thing.id for id in ids]
    return [{"kind": "remember", "thingIds": things, "name": draft.identifier(scene, scene[6:])}]


def _alarm(request: ActionRequest, entity_id: str) -> list[EntryJson]:
    home = request.draft.home
    if request.service not in _ALARM_MODES:
        raise NoStep
    if (thing := home.directory.alarm(entity_id)) is None:
        raise Unsupported(
            f"Only the connector can set {entity_id}, and this home's does not have it."
        )
    needs = "It needs the connector, the internet and an owner's consent, and passes no code"
    request.draft.changed(f"{entity_id} is set by a security step. {needs}.")
    return [
        {"kind": "security", "thingId": home.used(thing).id, "mode": _ALARM_MODES[request.service]}
    ]
