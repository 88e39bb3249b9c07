"""What a template reads of an entity: `states`, `state_attr`, a state object, `expand`."""

from collections.abc import Iterator
from dataclasses import replace

from hearthbeat_cli.importing.directory import domain_of
from hearthbeat_cli.importing.draft import RoutineDraft
from hearthbeat_cli.importing.faults import Unsupported
from hearthbeat_cli.importing.folder.contents import ids_of
from hearthbeat_cli.importing.household import LAST_RUN
from hearthbeat_cli.importing.readings import SAME, Reading, ValueKind, reading_of
from hearthbeat_cli.importing.templates.operators import SIGNS, arithmetic
from hearthbeat_cli.importing.templates.values import (
    NONE,
    NOW,
    Choice,
    Code,
    Const,
    Items,
    Level,
    Moment,
    Object,
    Text,
    Value,
    choice,
    code,
    filtered,
    listed,
    literal,
)
from hearthbeat_hub.home_assistant.states import attribute_field
from hearthbeat_model.own_things import PLACE
from hearthbeat_routines.core.readings import readings_of

SUN = "sun.sun"
SUN_STATE = "sun.sun turns at sunrise and sunset here, which is a few minutes from the original."
CLOCKS = {
    "sensor.time": "now.time",
    "sensor.date": "now.date",
    "sensor.date_time": "(now.date ~ ', ' ~ now.time)",
}
_OF_A_HELPER = ("options", "min", "max", "step", "minimum", "maximum", "unit_of_measurement")


def path_of(draft: RoutineDraft, reading: Reading) -> str:
    names = readings_of(draft.home.things[reading.thing.id])
    if not (name := next((it for it, field in names.items() if field == reading.field), None)):
        raise Unsupported(f"The thing for {reading.entity_id} has not reported {reading.field}.")
    return f"{draft.name_for(reading.thing)}.{name}"


def scaled(reading: Reading, path: str) -> Code:
    """The reading at `path`, converted to Home Assistant's scale."""
    value: Value = Code(path, ValueKind.NUMBER if reading.scale != SAME else reading.kind)
    if (scale := reading.scale) != SAME:
        value = arithmetic(arithmetic(value, "*", Const(scale.factor)), "+", Const(scale.offset))
        digits = [Const(scale.digits)] * bool(scale.digits)
        rounded = code(filtered(value, "round", *digits, kind=ValueKind.NUMBER))
        return replace(rounded, unscaled=(scale, Code(path, ValueKind.NUMBER)))
    return code(value)


def state_at(reading: Reading, path: str) -> Value:
    """The state as text, when `path` holds the reading."""
    if reading.is_pair:
        (first, test), (second, _) = reading.words.items()
        holds = Code(path, ValueKind.BOOLEAN, tests=reading)
        if test.value is not True:
            text = f"{path} {SIGNS[test.op]} {test.value}"
            holds = Code(text, ValueKind.BOOLEAN, Level.COMPARISON, tests=reading)
        return Choice(holds, Const(first), Const(second))
    bare = scaled(reading, path)
    text, level = f"{bare.text} | string", Level.FILTER
    if reading.field == PLACE:
        text, level = f"'not_home' if {path} == 'away' else {path}", Level.CHOICE
    elif reading.kind is ValueKind.TIME:
        text, level = f"({path} ~ ':00')[:8]", Level.ATOM
    elif reading.kind is ValueKind.TEXT:
        text, level = path, Level.ATOM
    return Code(text, ValueKind.TEXT, level, bare=bare, state_of=reading)


def state(draft: RoutineDraft, entity_id: str) -> Value:
    if draft.works_out_the_sun(entity_id):
        draft.changed(SUN_STATE)
        up = Code("sun.up", ValueKind.BOOLEAN)
        return Choice(up, Const("above_horizon"), Const("below_horizon"))
    if entity_id in CLOCKS:
        return Code(CLOCKS[entity_id], ValueKind.TEXT)
    reading = reading_of(draft.home, entity_id)
    return state_at(reading, path_of(draft, reading))


def optional(path: str, attribute: str = "") -> Code:
    bare = Code(path, attribute=attribute)
    return Code(f"{path} | default(none)", level=Level.FILTER, bare=bare, attribute=attribute)


def attribute(draft: RoutineDraft, entity_id: str, name: str) -> Value:
    folder, domain = draft.home.folder, domain_of(entity_id)
    if draft.works_out_the_sun(entity_id) and name in ("elevation", "azimuth"):
        draft.changed(
            f"The sun's {name} is up to the second here, and minutes old in the original."
        )
        return Code(f"sun.{name}", ValueKind.NUMBER)
    if name == "last_triggered" and entity_id in draft.home.automations:
        draft.changed(f"last_triggered of {entity_id} is a variable, which begins as long ago.")
        stamp = path_of(draft, reading_of(draft.home, entity_id + LAST_RUN))
        return Moment(Code(stamp, ValueKind.NUMBER), is_local=False)
    if name == "friendly_name":
        return Code(f"{draft.name_for(draft.home.match(entity_id).thing)}.name", ValueKind.TEXT)
    if name == "entity_id" and entity_id in folder.groups:
        return Const(list(folder.groups[entity_id]))
    if name in _OF_A_HELPER and name in folder.helpers.get(entity_id, ()):
        return Const(folder.helpers[entity_id][name])
    is_fresh = not (draft.progress.waits or draft.progress.actions)
    if entity_id == draft.heard and (is_fresh or attribute_field(name) is None):
        if not is_fresh:
            draft.changed(f"{name} of {entity_id} is read as it was when the run started.")
        return _as_heard(draft, entity_id, name)
    if (domain, name) == ("light", "color_temp"):
        kelvin = reading_of(draft.home, entity_id, "color_temp_kelvin")
        mireds = Code(f"1000000 // {path_of(draft, kelvin)}", ValueKind.NUMBER, Level.PRODUCT)
        return _while_on(draft, entity_id, mireds)
    if domain == "input_datetime" and draft.home.variable(entity_id):
        return _of_a_time(path_of(draft, reading_of(draft.home, entity_id)), name)
    reading = reading_of(draft.home, entity_id, name)
    path = path_of(draft, reading)
    if reading.field.startswith("light."):
        return _while_on(draft, entity_id, scaled(reading, path))
    if reading.scale == SAME:
        return optional(path, f"{name} of {entity_id}")
    value = scaled(reading, path)
    present = Code(f"{path} is defined", ValueKind.BOOLEAN, Level.COMPARISON)
    return replace(code(choice(present, value, NONE)), bare=value)


def _as_heard(draft: RoutineDraft, entity_id: str, name: str) -> Code:
    """Read an attribute from the `state_changed` event, which is current until a wait or action."""
    if attribute_field(name) is None:
        draft.remark(f"It reads {name} of {entity_id}, which the history of its runs may show.")
    return Code(f"trigger.data.new_state.attributes.get({literal(name)})")


def _while_on(draft: RoutineDraft, entity_id: str, value: Code) -> Value:
    """A lamp that is off keeps its levels here, and has none in Home Assistant."""
    return Choice(
        Code(path_of(draft, reading_of(draft.home, entity_id)), ValueKind.BOOLEAN), value, NONE
    )


def _of_a_time(path: str, name: str) -> Value:
    forms = {
        "hour": "{}[:2] | int",
        "minute": "{}[3:5] | int",
        "second": "{}[6:] | int(0)",
        "timestamp": "({} | minutes * 60) | round",
    }
    if name not in forms:
        raise Unsupported(f"A time variable has no attribute {name}.")
    return Code(forms[name].format(path), ValueKind.NUMBER, Level.FILTER)


def _as_displayed(draft: RoutineDraft, entity_id: str) -> Value:
    row, value = draft.home.folder.registry.entities.get(entity_id), state(draft, entity_id)
    if row is None or row.precision is None:
        return value
    return filtered(
        Const(f"%.{row.precision}f"), "format", filtered(value, "float"), kind=ValueKind.TEXT
    )


def state_object(draft: RoutineDraft, entity_id: str) -> Object:
    def part(name: str) -> Value:
        match name:
            case "state":
                return state(draft, entity_id)
            case "state_with_unit":
                if not (unit := draft.home.match(entity_id).unit):
                    draft.changed(f"The unit of {entity_id} is not known, so it is not printed.")
                return Text((_as_displayed(draft, entity_id), Const(f" {unit}" if unit else "")))
            case "entity_id":
                return Const(entity_id)
            case "domain" | "object_id":
                return Const(entity_id.split(".")[name == "object_id"])
            case "name":
                return attribute(draft, entity_id, "friendly_name")
            case "attributes":
                return Object(
                    f"{entity_id}'s attributes", lambda it: attribute(draft, entity_id, it)
                )
            case "last_changed" | "last_updated":
                if name == "last_updated":
                    draft.changed(f"last_updated of {entity_id} is when its state last changed.")
                draft.changed(f"{name} of {entity_id} is unknown until the hub has seen it change.")
                reading = reading_of(draft.home, entity_id)
                held = Code(f"held.{path_of(draft, reading)}", ValueKind.NUMBER)
                return Moment(arithmetic(NOW.timestamp, "-", held), is_local=False)
        raise Unsupported(f"A template reads {name} of {entity_id}, which a thing does not have.")

    return Object(f"the state of {entity_id}", part)


def all_states(draft: RoutineDraft) -> Object:
    def of_domain(domain: str) -> Value:
        def one(name: str) -> Value:
            return state_object(draft, draft.home.entity_id(f"{domain}.{name}"))

        return Object(f"states.{domain} (every entity of a kind)", one)

    return Object("states (every entity)", of_domain)


def expanded(draft: RoutineDraft, given: list[str]) -> Items:
    def members(ids: list[str], above: tuple[str, ...]) -> Iterator[str]:
        for id in map(draft.home.entity_id, ids):
            if domain_of(id) != "group":
                yield id
            elif id not in draft.home.folder.groups:
                raise Unsupported(f"A template expands {id}, whose members the folder lacks.")
            elif id not in above:
                yield from members(list(draft.home.folder.groups[id]), (*above, id))

    ids = dict.fromkeys(members(ids_of(given), ()))
    return listed(*(state_object(draft, id) for id in ids))
