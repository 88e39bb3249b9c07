"""Translates Home Assistant's conditions into a routine's."""

from typing import Any

from hearthbeat_cli.importing import devices
from hearthbeat_cli.importing.directory import domain_of
from hearthbeat_cli.importing.draft import Binding, EntryJson, RoutineDraft, given
from hearthbeat_cli.importing.durations import hold_of, number_of, offset_minutes, time_of_day
from hearthbeat_cli.importing.faults import Unsupported
from hearthbeat_cli.importing.folder.contents import Config, as_list
from hearthbeat_cli.importing.household import ENTITY_ID
from hearthbeat_cli.importing.logic import Condition, Leaf, all_of, any_of, holding, none_of
from hearthbeat_cli.importing.readings import NO_VALUE, Reading, ReadingTest, ValueKind, reading_of
from hearthbeat_cli.importing.targets import entities_named, entities_reached
from hearthbeat_cli.importing.templates import entities
from hearthbeat_cli.importing.templates.conversion import source_of, test_of, value_of
from hearthbeat_cli.importing.templates.functions import TemplateCall, used
from hearthbeat_cli.importing.templates.operators import SIGNS, compared
from hearthbeat_cli.importing.templates.values import (
    FALSE,
    TRUE,
    Code,
    Const,
    Level,
    Value,
    both,
    filtered,
    negated,
    truth,
)
from hearthbeat_model.jinja.expressions import UseKind

_MIDNIGHT = "00:00"
_GROUPED = {
    ("person", "device_tracker"): ("home", "not_home"),
    ("light", "switch", "fan", "binary_sensor", "input_boolean"): ("on", "off"),
}
_HELPERS_AS_STATES = (
    "input_boolean",
    "input_datetime",
    "input_number",
    "input_select",
    "input_text",
)


def is_enabled(draft: RoutineDraft, config: Any) -> bool:
    if not isinstance(config, dict) or "enabled" not in config:
        return True
    if not isinstance(enabled := test_of(draft, config["enabled"], lax=True), Const):
        raise Unsupported("enabled is a template that only the run can answer.")
    if not enabled.value:
        draft.remark("A part with enabled: false is left out.")
    return bool(enabled.value)


def conditions(draft: RoutineDraft, configs: Any) -> list[Condition]:
    found: list[Condition] = []
    for config in as_list(configs):
        # A condition that cannot be translated counts as undecided, so that the faults of the steps
        # behind it are reported too.
        condition: Condition | None = holding(Code("true", ValueKind.BOOLEAN))
        with draft.catching_faults("A condition"):
            condition = _condition(draft, given(config)) if is_enabled(draft, config) else None
        found += [] if condition is None else [condition]
    return found


def _condition(draft: RoutineDraft, config: Any) -> Condition:
    if isinstance(config, str | bool):
        return holding(test_of(draft, config))
    kind = config.get("condition")
    for word in ("and", "or", "not"):
        if kind is None and word in config:
            kind, config = word, {"conditions": config[word]}
    if isinstance(kind, list):
        kind, config = "and", {"conditions": kind}
    if isinstance(kind, str) and "{" in kind:
        return holding(test_of(draft, kind))
    if "." not in str(kind) and isinstance(config.get("options"), dict):
        config = {key: it for key, it in config.items() if key != "options"} | config["options"]

    def expect(*keys: str) -> None:
        draft.expect_only(config, f"A {kind} condition", "condition", *keys)

    match kind:
        case "and" | "or" | "not":
            join = {"and": all_of, "or": any_of, "not": none_of}[kind]
            return join(conditions(draft, config["conditions"]))
        case "template":
            return holding(test_of(draft, config["value_template"]))
        case "state":
            expect("entity_id", "state", "attribute", "for", "match")
            join = any_of if config.get("match") == "any" else all_of
            ids = entities_named(draft.home, config["entity_id"])
            return join([_state(draft, id, config) for id in ids])
        case "numeric_state":
            expect("entity_id", "above", "below", "attribute", "value_template")
            ids = entities_named(draft.home, config["entity_id"])
            return all_of([numeric(draft, id, config) for id in ids])
        case "time":
            expect("after", "before", "weekday")
            return all_of([_window(draft, config), days(config.get("weekday"))])
        case "sun":
            expect("after", "before", "after_offset", "before_offset")
            return _sun(draft, config)
        case "sun.is_up" | "sun.is_set":
            return _daylight(up=kind == "sun.is_up")
        case "zone":
            places = [zone_name(draft, it) for it in as_list(config["zone"])]
            ids = entities_named(draft.home, config["entity_id"])
            return all_of([_state(draft, id, {"state": places}) for id in ids])
        case "trigger":
            return any_of([fired(draft, str(id)) for id in as_list(config["id"])])
        case "device":
            return _condition(draft, devices.plain_condition(config))
        case str() if "." in kind:
            plain = devices.plain_purpose(draft.home, kind, config, "condition")
            join = all_of if plain.get("behavior") == "all" else any_of
            return join(
                [_state(draft, id, plain | {"state": plain["to"]}) for id in plain["entity_id"]]
            )
    raise Unsupported(f"The condition {kind} has no match here.")


def fired(draft: RoutineDraft, id: str) -> Condition:
    if id not in draft.trigger_ids:
        draft.remark(
            f"No trigger has the id {id}, so what asks for it never holds, and is left out."
        )
        return False
    is_it = compared(draft, Code("trigger.id", ValueKind.TEXT), "==", Const(id))
    return Leaf({"kind": "trigger", "id": id}, is_it)


def zone_name(draft: RoutineDraft, zone: object) -> str:
    zone_id = draft.home.entity_id(given(zone))
    name = "home" if zone_id == "zone.home" else draft.home.folder.zones.get(zone_id)
    name = name or draft.home.folder.registry.name_of(zone_id)
    if name is None:
        name = zone_id.partition(".")[2].replace("_", " ").title()
        draft.changed(f"The folder does not define {zone_id}, so its name is taken to be {name}.")
    draft.changed(f"Being in {zone_id} goes by the place that is reported, and not by coordinates.")
    return name


def state_word(draft: RoutineDraft, word: Any, attribute: object) -> Any:
    if isinstance(given(word), bool) and not attribute:
        spelt = "on" if word else "off"
        why = f"YAML reads it as {str(word).lower()}, which Home Assistant refuses"
        draft.changed(f"A state is taken to be {spelt}. With no quotes, {why}.")
        return spelt
    return word


def tested(draft: RoutineDraft, reading: Reading, test: ReadingTest, hold: EntryJson) -> Leaf:
    entry: EntryJson = {"kind": "state", "thingId": reading.thing.id, "field": reading.field}
    entry |= ({} if test.op == "eq" else {"op": test.op}) | {"value": test.value} | hold
    try:
        path = Code(entities.path_of(draft, reading), reading.kind)
    except Unsupported:
        return Leaf(entry)
    return Leaf(entry, None if hold else compared(draft, path, SIGNS[test.op], Const(test.value)))


def _state(draft: RoutineDraft, entity_id: str, config: Config) -> Condition:
    attribute, hold = config.get("attribute"), hold_of(draft, config.get("for"))

    def one(word: Any) -> Condition:
        if not (attribute or hold) and (by_members := _of_a_group(draft, entity_id, word)):
            return by_members
        if draft.works_out_the_sun(entity_id) and not attribute and not hold:
            draft.changed(entities.SUN_STATE)
            return word in ("above_horizon", "below_horizon") and _daylight(up="above" in word)
        is_helper = ENTITY_ID.fullmatch(str(word)) and domain_of(word) in _HELPERS_AS_STATES
        is_computed = _is_computed(draft, entity_id, attribute) or word in (*NO_VALUE, None)
        if not (is_helper or is_computed):
            reading = reading_of(draft.home, entity_id, attribute)
            if not reading.field.startswith("light.") or not attribute or hold:
                if (test := reading.test(word)) is None:
                    draft.remark(f"{entity_id} is never {word}, so that test never holds.")
                return test is not None and tested(draft, reading, test, hold)
        if hold:
            raise Unsupported(f"A state condition on {entity_id} being {word} has a for.")
        wanted = entities.state(draft, word) if is_helper else Const(word)
        return holding(compared(draft, _subject(draft, entity_id, attribute), "==", wanted))

    return any_of(
        [one(state_word(draft, it, attribute)) for it in as_list(config["state"]) or [None]]
    )


def _is_computed(draft: RoutineDraft, entity_id: str, attribute: str | None) -> bool:
    """Whether no thing's reading holds the value, so that only a template can test it."""
    is_heard = bool(attribute) and entity_id == draft.heard
    return is_heard or draft.works_out_the_sun(entity_id) or entity_id in entities.CLOCKS


def _of_a_group(draft: RoutineDraft, entity_id: str, word: object) -> Condition | None:
    """Test a group by its members, since its own thing lags behind the one that started the run."""
    if entity_id not in draft.home.folder.groups:
        return None
    members = entities_reached(draft.home, {"entity_id": entity_id})
    for domains, (some, none) in _GROUPED.items():
        if word in (some, none) and all(domain_of(it) in domains for it in members):
            tests = [_state(draft, it, {"state": some}) for it in members]
            return any_of(tests) if word == some else none_of(tests)
    return None


def _subject(draft: RoutineDraft, entity_id: str, attribute: str | None) -> Value:
    if attribute:
        return entities.attribute(draft, entity_id, attribute)
    return entities.state(draft, entity_id)


def numeric(draft: RoutineDraft, entity_id: str, config: Config) -> Condition:
    ends = {op: given(config.get(key)) for op, key in (("gt", "above"), ("lt", "below"))}
    ends = {op: end for op, end in ends.items() if end is not None}
    attribute, template = config.get("attribute"), config.get("value_template")
    if not ends:
        raise Unsupported(f"A numeric_state test of {entity_id} has neither above nor below.")

    def as_number(value: Value) -> Value:
        return used(draft, TemplateCall(UseKind.FILTER, "float", [value], {}))

    def bound(end: Any) -> Value:
        if isinstance(end, str) and not end.lstrip("+-").replace(".", "", 1).isdigit():
            return as_number(entities.state(draft, draft.home.entity_id(end)))
        return number_of(Const(end))

    bounds = {op: bound(end) for op, end in ends.items()}
    numbers = {op: it.value for op, it in bounds.items() if isinstance(it, Const)}
    is_lamps = attribute and domain_of(entity_id) == "light"
    is_plain = not (template or is_lamps or _is_computed(draft, entity_id, attribute))
    if is_plain and len(numbers) == len(bounds):
        reading = reading_of(draft.home, entity_id, attribute)
        tests = (ReadingTest(op, reading.scale.ours(number)) for op, number in numbers.items())
        return all_of([tested(draft, reading, it, {}) for it in tests])
    value = _subject(draft, entity_id, attribute) if not template else FALSE
    if template:
        state = Binding(entities.state_object(draft, entity_id))
        value = value_of(draft.within({"state": state}), template)
    is_there = negated(compared(draft, value, "==", Const(None))) if is_lamps else TRUE
    value = (
        used(draft, TemplateCall(UseKind.FILTER, "float", [value, Const(0)], {}))
        if is_lamps
        else as_number(value)
    )
    return holding(
        both(is_there, *(compared(draft, value, SIGNS[op], it) for op, it in bounds.items()))
    )


def days(weekdays: Any) -> Condition:
    if not (names := list(dict.fromkeys(str(it).lower() for it in as_list(weekdays)))):
        return True
    today = Code(f"now.weekday in {names}", ValueKind.BOOLEAN, Level.COMPARISON)
    return len(names) == 7 or Leaf({"kind": "days", "days": names}, today)


def _window(draft: RoutineDraft, config: Config) -> Condition:
    def end(key: str) -> Any:
        if config.get(key) is None:
            return _MIDNIGHT
        if at := time_of_day(draft, config[key]):
            return at
        id = draft.home.entity_id(config[key])
        state = entities.state(draft, id)
        if domain_of(id) == "sensor":
            stamp = filtered(state, "as_timestamp")
            return {"template": source_of(filtered(stamp, "timestamp_custom", Const("%H:%M:%S")))}
        path = entities.path_of(draft, reading_of(draft.home, id))
        return {"template": f"{{{{ {path}{'' if draft.home.variable(id) else '[-8:]'} }}}}"}

    after, before = end("after"), end("before")
    return after == before or Leaf({"kind": "time", "after": after, "before": before})


def _daylight(*, up: bool, **offsets: int) -> Leaf:
    moved = {f"{event}OffsetMinutes": minutes for event, minutes in offsets.items() if minutes}
    value = None if moved else (truth if up else negated)(Code("sun.up", ValueKind.BOOLEAN))
    return Leaf({"kind": "sun", "is": "up" if up else "down", **moved}, value)


def _sun(draft: RoutineDraft, config: Config) -> Condition:
    """Home Assistant goes by today's sunrise or sunset, so `after: sunset` ends at midnight."""
    sides = {side: config[side] for side in ("after", "before") if config.get(side)}
    moves = {side: offset_minutes(draft, config.get(f"{side}_offset")) for side in sides}
    if not sides or not {"sunrise", "sunset"}.issuperset(sides.values()):
        raise Unsupported("A sun condition needs before or after, with sunrise or sunset.")
    if len(set(sides.values())) == 2:
        offsets = {event: moves[side] for side, event in sides.items()}
        return _daylight(up=sides["after"] == "sunrise", **offsets)

    def one(side: str, event: str) -> Condition:
        if abs(moves[side]) > 180:
            draft.changed(f"The offset from {event} is taken not to cross noon or midnight.")
        halves = {"sunrise": (_MIDNIGHT, "12:00"), "sunset": ("12:00", _MIDNIGHT)}
        is_dark = (side, event) in (("before", "sunrise"), ("after", "sunset"))
        other = "sunset" if event == "sunrise" else "sunrise"
        after, before = halves[event if is_dark else other]
        half = Leaf({"kind": "time", "after": after, "before": before})
        light = _daylight(up=not is_dark, **{event: moves[side]})
        return (all_of if is_dark else any_of)([light, half])

    return all_of([one(side, event) for side, event in sides.items()])
