"""The `trigger`, `wait` and `repeat` that a template of Home Assistant's reads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from hearthbeat_cli.importing.draft import RoutineDraft
from hearthbeat_cli.importing.faults import Unsupported
from hearthbeat_cli.importing.folder.contents import Config
from hearthbeat_cli.importing.readings import Reading, ValueKind
from hearthbeat_cli.importing.templates import entities
from hearthbeat_cli.importing.templates.operators import compared
from hearthbeat_cli.importing.templates.values import (
    NONE,
    NOW,
    UNDEFINED,
    Code,
    Const,
    Moment,
    Object,
    Record,
    Value,
    both,
    choice,
    either,
    filtered,
)

_OF_A_MESSAGE = {"payload": "payload", "topic": "topic", "payload_json": "json"}


@dataclass(frozen=True)
class TriggerSource:
    """One of the original's triggers, for one of its entities."""

    id: str
    index: int
    platform: str
    kind: str
    """The kind of the routine's trigger that it became."""
    config: Config
    entity_id: str | None = None
    reading: Reading | None = None
    """What our trigger gives as its `value`."""
    attribute: str | None = None


def trigger_object(
    draft: RoutineDraft, sources: Sequence[TriggerSource], root: str = "trigger"
) -> Object:
    waits = draft.progress.waits

    def part(name: str) -> Value:
        platforms = {it.kind for it in sources}
        if name == "id":
            return Code(f"{root}.id", ValueKind.TEXT) if len(sources) != 1 else Const(sources[0].id)
        if name in _OF_A_MESSAGE and "mqtt" in platforms:
            return entities.optional(f"{root}.{_OF_A_MESSAGE[name]}")
        if name == "event" and any(it.platform == "event" for it in sources):
            return Object("trigger.event", lambda it: _of_an_event(root, it))
        return _by_source(draft, sources, root, lambda it: _part(draft, it, root, name, waits))

    return Object(root, part)


def wait_object(draft: RoutineDraft, sources: Sequence[TriggerSource]) -> Object:
    met, ended_by = Code("wait.met", ValueKind.BOOLEAN), trigger_object(draft, sources, "wait")

    def part(name: str) -> Value:
        if name == "completed":
            return met
        if name == "trigger":
            return choice(met, ended_by, NONE) if sources else UNDEFINED
        raise Unsupported(f"A template reads wait.{name}, which a wait here does not give.")

    return Object("wait", part)


def repeat_record(draft: RoutineDraft, passes: Value | None) -> Record:
    index = Code("repeat.index", ValueKind.NUMBER)
    parts: dict[str, Value] = {"index": index, "item": Code("repeat.item")}
    parts["first"] = compared(draft, index, "==", Const(1))
    return Record(parts | ({"last": compared(draft, index, "==", passes)} if passes else {}))


def _of_an_event(root: str, name: str) -> Value:
    match name:
        case "data":
            return entities.optional(f"{root}.data")
        case "event_type":
            return Code(f"{root}.event", ValueKind.TEXT)
    raise Unsupported(f"A template reads trigger.event.{name}, which the hub does not pass on.")


def _by_source(
    draft: RoutineDraft,
    sources: Sequence[TriggerSource],
    root: str,
    work: Callable[[TriggerSource], Value],
) -> Value:
    """A choice by which trigger fired. Triggers that give the same share one case."""
    groups: list[tuple[Value, list[TriggerSource]]] = []
    for source in sources:
        value = work(source)
        if (same := next((its for it, its in groups if it == value), None)) is None:
            groups.append((value, same := []))
        same.append(source)
    found = groups[-1][0] if groups else UNDEFINED
    for value, own in reversed(groups[:-1]):
        found = choice(either(*(_fired(draft, it, own, sources, root) for it in own)), value, found)
    return found


def _fired(
    draft: RoutineDraft,
    source: TriggerSource,
    alike: list[TriggerSource],
    sources: Sequence[TriggerSource],
    root: str,
) -> Value:
    def has(part: str, value: Value) -> Value:
        return compared(draft, Code(f"{root}.{part}", ValueKind.TEXT), "==", value)

    others = [it for it in sources if it not in alike]
    if source.reading and all(it.entity_id != source.entity_id for it in others):
        return has("name", entities.attribute(draft, source.reading.entity_id, "friendly_name"))
    tests = [has("id", Const(source.id))] if any(it.id != source.id for it in others) else []
    if rivals := [it for it in others if it.id == source.id]:
        if all(it.kind != source.kind for it in rivals):
            tests.append(has("kind", Const(source.kind)))
        elif source.reading and all(it.entity_id != source.entity_id for it in rivals):
            tests.append(
                has("name", entities.attribute(draft, source.reading.entity_id, "friendly_name"))
            )
        elif source.kind == "event" and source.entity_id:
            tests.append(has("data.entity_id", Const(source.entity_id)))
        else:
            raise Unsupported(f"A template tells apart triggers that share the id {source.id}.")
    return both(*tests)


def _part(draft: RoutineDraft, source: TriggerSource, root: str, name: str, waits: int) -> Value:
    match name:
        case "platform":
            return Const(source.platform)
        case "idx":
            return Const(str(source.index))
        case "now" if source.platform in ("time", "time_pattern") and draft.progress.waits == waits:
            return NOW
        case "entity_id" if source.entity_id:
            return Const(source.entity_id)
        case "to_state" | "from_state" if source.entity_id:
            return _state_object(draft, source, source.entity_id, root, name, waits)
        case "calendar_event" if source.entity_id and source.config.get("event") != "end":
            id, names = source.entity_id, {"summary": "message"}
            return Object(name, lambda it: entities.attribute(draft, id, names.get(it, it)))
        case "zone" if source.platform == "zone":
            return entities.state_object(draft, str(source.config["zone"]))
        case "alias" | "above" | "below" | "attribute" | "event":
            return Const(source.config.get(name))
        case "entity_id" | "to_state" | "from_state" if source.platform != "template":
            return UNDEFINED
        case "payload" | "payload_json" | "topic":
            return UNDEFINED
    raise Unsupported(f"A template reads trigger.{name}, which a trigger here does not give.")


def _state_object(
    draft: RoutineDraft, source: TriggerSource, entity_id: str, root: str, end: str, waits: int
) -> Value:
    present, is_new = entities.state_object(draft, entity_id), end == "to_state"
    path = f"{root}.{'value' if is_new else 'previous'}"
    whole = f"{root}.data.{'new_state' if is_new else 'old_state'}"
    is_event = source.kind == "event"

    def as_it_is_now(what: str, value: Callable[[], Value]) -> Value:
        if not is_new:
            raise Unsupported(f"A template reads trigger.from_state.{what}, which is not kept.")
        if draft.progress.waits > waits:
            draft.changed(f"After a wait, trigger.to_state.{what} is the value at that time.")
        return value()

    def of_attributes(name: str) -> Value:
        if name == "friendly_name":
            return part("name")
        if name == source.attribute and source.reading:
            return entities.scaled(source.reading, path)
        return as_it_is_now(
            f"attributes.{name}", lambda: entities.attribute(draft, entity_id, name)
        )

    def part(name: str) -> Value:
        match name:
            case "entity_id" | "domain" | "object_id":
                return present.part(name)
            case "name" if is_event:
                return entities.optional(f"{whole}.attributes.friendly_name")
            case "state" | "attributes" | "context" if is_event:
                return entities.optional(f"{whole}.{name}")
            case "last_changed" | "last_updated" if is_event:
                stamp = filtered(Code(f"{whole}.{name}"), "as_timestamp", kind=ValueKind.NUMBER)
                return Moment(stamp, is_local=False)
            case "name":
                return Code(f"{root}.name", ValueKind.TEXT)
            case "attributes":
                return Object(f"trigger.{end}.attributes of {entity_id}", of_attributes)
            case "state" if source.kind == "status" and is_new == ("to" in source.config):
                return Const("unavailable")
            case "state" if source.reading and not source.attribute and source.kind != "status":
                return entities.state_at(source.reading, path)
        return as_it_is_now(name, lambda: present.part(name))

    return Object(f"trigger.{end} of {entity_id}", part)
