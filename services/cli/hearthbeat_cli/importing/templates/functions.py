"""Home Assistant's functions, filters and tests. Most can be written as any of the three."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from hearthbeat_cli.importing.draft import RoutineDraft
from hearthbeat_cli.importing.faults import Unsupported
from hearthbeat_cli.importing.folder.contents import slug
from hearthbeat_cli.importing.readings import NO_VALUE, Scale, ValueKind
from hearthbeat_cli.importing.templates import entities, times
from hearthbeat_cli.importing.templates.operators import (
    SIGNS,
    arithmetic,
    compared,
    is_special,
    members_of,
)
from hearthbeat_cli.importing.templates.parts import part_of, whole
from hearthbeat_cli.importing.templates.values import (
    FALSE,
    NONE,
    NOW,
    TRUE,
    UNDEFINED,
    Choice,
    Code,
    Const,
    Items,
    Level,
    Moment,
    Object,
    Record,
    Span,
    Value,
    both,
    cases,
    choice,
    code,
    either,
    filtered,
    is_float,
    listed,
    negated,
    settled,
    spread,
    strict,
    truth,
    worked,
)
from hearthbeat_model.jinja.expressions import UseKind
from hearthbeat_model.jinja.library import OFFERED

_NUMBERS = ("abs", "average", "cos", "count", "float", "int", "length", "log", "median")
_TEXTS = ("capitalize", "format", "join", "lower", "replace", "string", "title", "trim", "upper")
_KINDS = {
    **dict.fromkeys((*_NUMBERS, "multiply", "round", "sin", "sqrt", "sum"), ValueKind.NUMBER),
    **dict.fromkeys((*_TEXTS, "timestamp_custom", "regex_replace", "strip"), ValueKind.TEXT),
    **dict.fromkeys(("bool", "is_number", "regex_match", "regex_search"), ValueKind.BOOLEAN),
    **dict.fromkeys(("startswith", "endswith"), ValueKind.BOOLEAN),
}
_COMPARING = {
    **SIGNS,
    **{sign: sign for sign in SIGNS.values()},
    "equalto": "==",
    "greaterthan": ">",
    "lessthan": "<",
    "in": "in",
}
_OF_LISTS = ("select", "reject", "selectattr", "rejectattr", "map", "list", "first", "last", "join")
_SELECTING = _OF_LISTS[:4]


@dataclass(frozen=True)
class TemplateCall:
    """One use of a function, filter, test or method in a template."""

    role: UseKind
    name: str
    arguments: Sequence[Value]
    """The positional arguments. The subject of a filter, test or method comes first."""
    named: Mapping[str, Value]


def used(draft: RoutineDraft, use: TemplateCall) -> Value:
    first = use.arguments[0] if use.arguments else None
    if isinstance(first, Choice) and (is_special(first) or _goes_by_cases(use, first)):
        rest = use.arguments[1:]
        return spread(first, lambda it: used(draft, replace(use, arguments=[it, *rest])))
    if use.role is UseKind.METHOD:
        return _method(draft, use)
    if use.name in ("timestamp_local", "timestamp_utc") and "now.timestamp" in repr(first):
        draft.changed(f"{use.name} gives whole seconds here.")
    for attempt in (_of_entities, _of_times, _of_presence, _of_lists, _of_plain_values):
        if (found := attempt(draft, use)) is not None:
            return found
    return _as_it_is(use)


def _goes_by_cases(use: TemplateCall, first: Choice) -> bool:
    of_entities = ("states", "is_state", "state_attr", "is_state_attr", "has_value", "expand")
    is_lacking = any(it in (NONE, UNDEFINED) for it in cases(first))
    return use.name in of_entities or is_lacking


def _text(value: Value, use: TemplateCall) -> str:
    if not (isinstance(value, Const) and isinstance(value.value, str)):
        code(value)
        raise Unsupported(f"A template gives {use.name} a name that only the run knows.")
    return value.value


def _of_entities(draft: RoutineDraft, use: TemplateCall) -> Value | None:
    def entity(value: Value) -> str:
        return draft.home.entity_id(_text(value, use))

    def is_among(value: Value, wanted: Value) -> Value:
        is_list = isinstance(it := settled(wanted), Const) and isinstance(it.value, list)
        return compared(draft, value, "in" if is_list else "==", wanted)

    match use.name, use.arguments:
        case "states" | "is_state" | "state_attr" | "has_value", [Const(value=None | "" | []), *_]:
            return {"states": Const("unknown"), "state_attr": NONE}.get(use.name, FALSE)
        case "states", [id] if not use.named:
            return entities.state(draft, entity(id))
        case "is_state", [id, wanted]:
            return is_among(entities.state(draft, entity(id)), wanted)
        case "state_attr", [id, name]:
            return spread(name, lambda it: entities.attribute(draft, entity(id), _text(it, use)))
        case "is_state_attr", [id, name, wanted]:
            found = entities.attribute(draft, entity(id), _text(name, use))
            return compared(draft, found, "==", wanted)
        case "has_value", [id]:
            return negated(is_among(entities.state(draft, entity(id)), Const(list(NO_VALUE))))
        case "expand", given:
            lists = (it if isinstance(it, Items) else _items(it) or listed(it) for it in given)
            ids = (it for each in lists for _, it in each.members)
            named = (it.part("entity_id") if isinstance(it, Object) else it for it in ids)
            return entities.expanded(draft, [_text(it, use) for it in named])
        case "area_entities" | "device_entities" | "label_entities", [name]:
            kind, registry = use.name.removesuffix("_entities"), draft.home.folder.registry
            if not registry.entities:
                raise Unsupported(f"A template uses {use.name}, and the folder has no registry.")
            return Const(registry.within(f"{kind}_id", slug(_text(name, use))))
        case "device_attr", [id, name]:
            registry, key = draft.home.folder.registry, _text(id, use)
            row = registry.entities.get(key)
            if (device := registry.devices.get((row and row.device_id) or key)) is None:
                raise Unsupported(f"A template uses device_attr, and no registry has {key}.")
            return Const(getattr(device, _text(name, use)))
    return None


def _of_times(draft: RoutineDraft, use: TemplateCall) -> Value | None:
    match use.name, use.arguments:
        case "now" | "utcnow", []:
            return replace(NOW, is_local=use.name == "now")
        case "today_at", given:
            return times.today_at(given[0] if given else Const("00:00"))
        case "timedelta", given:
            return times.span(dict(zip(times.UNITS, given, strict=False)) | dict(use.named))
        case "as_timedelta", [Const(value=str() as text)] if text.count(":") == 2:
            amounts = (Const(float(it)) for it in text.split(":"))
            return times.span(dict(zip(("hours", "minutes", "seconds"), amounts, strict=True)))
        case "as_timestamp", [Moment() as moment, *_]:
            return moment.timestamp
        case "as_local" | "as_datetime", [Moment() as moment]:
            return replace(moment, is_local=moment.is_local or use.name == "as_local")
        case "as_datetime", [value]:
            return Moment(filtered(value, "as_timestamp", kind=ValueKind.NUMBER), is_local=False)
        case "relative_time" | "time_since", [Moment() as moment]:
            draft.changed(f"{use.name} is cut short here, and not rounded, and counts up to days.")
            age = arithmetic(NOW.timestamp, "-", moment.timestamp)
            return filtered(age, "duration", Const(1), kind=ValueKind.TEXT)
        case "timestamp_custom", [_, *_]:
            kept = {key: it for key, it in use.named.items() if key != "default"}
            return _as_it_is(TemplateCall(UseKind.FILTER, use.name, use.arguments[:3], kept))
    return None


def _of_presence(draft: RoutineDraft, use: TemplateCall) -> Value | None:
    """Translate `defined`, `default` and the like. Unlike Jinja's, ours count none as missing."""
    is_test = use.role is UseKind.TEST
    match use.name, use.arguments:
        case "defined" | "undefined", [Code(bare=Code() as bare, state_of=None)] if is_test:
            return _as_it_is(replace(use, arguments=[bare]))
        case "defined" | "undefined", [it] if is_test and not isinstance(it, Code):
            return Const((it == UNDEFINED) == (use.name == "undefined"))
        case "none", [Object() | Moment() | Span()] if is_test:
            return FALSE
        case "default" | "d", [it, *rest]:
            fallback = rest[0] if rest else use.named.get("default_value", Const(""))
            if truth(rest[1] if rest[1:] else use.named.get("boolean", FALSE)) == TRUE:
                return choice(it, it, fallback)
            if isinstance(it, Code) and not it.state_of:
                return filtered(strict(it), "default", fallback)
            return fallback if it == UNDEFINED else it
        case "iif", [test, *rest] if not use.named:
            then, otherwise = rest[0] if rest else TRUE, rest[1] if rest[1:] else FALSE
            if_none = rest[2:]
            found = choice(test, then, otherwise)
            return (
                choice(compared(draft, test, "==", NONE), if_none[0], found) if if_none else found
            )
    return None


def _items(value: Value) -> Items | None:
    if isinstance(value, Items) or (isinstance(value, Const) and isinstance(value.value, list)):
        return members_of(value)
    return None


def _of_lists(draft: RoutineDraft, use: TemplateCall) -> Value | None:
    if not use.arguments or use.role is UseKind.TEST:
        return None
    subject, *rest = use.arguments
    if use.name == "random":
        draft.changed(
            "There is no chance in a template here, so the clock picks in place of random."
        )
        size = filtered(subject, "length", kind=ValueKind.NUMBER)
        at = arithmetic(NOW.timestamp, "%", size)
        if isinstance(subject, Const) and subject.value == list(range(len(subject.value))):
            return at
        return part_of(draft, code(subject), at)
    if use.name in _OF_LISTS:
        whole(subject)
    if (items := _items(subject)) is None:
        return None

    def each(work: Callable[[Value], Value]) -> Items:
        return Items(tuple((test, work(it)) for test, it in items.members))

    def at_path(value: Value, path: Value) -> Value:
        for name in _text(path, use).split("."):
            value = part_of(draft, value, Const(name))
        return value

    def passes(value: Value) -> Value:
        names = rest
        if use.name.endswith("attr"):
            value, names = at_path(value, rest[0]), rest[1:]
        if names:
            value = used(
                draft, TemplateCall(UseKind.TEST, _text(names[0], use), [value, *names[1:]], {})
            )
        return negated(value) if use.name.startswith("reject") else value

    match use.name:
        case "list":
            return items
        case name if name in _SELECTING:
            kept = ((both(test, passes(it)), it) for test, it in items.members)
            return Items(tuple((test, it) for test, it in kept if test != FALSE))
        case "map" if "attribute" in use.named:
            return each(lambda it: at_path(it, use.named["attribute"]))
        case "map":
            name = _text(rest[0], use)
            return each(
                lambda it: used(
                    draft, TemplateCall(UseKind.FILTER, name, [it, *rest[1:]], use.named)
                )
            )
        case "count" | "length":
            tests = [test for test, _ in items.members]
            if all(it == TRUE for it in tests):
                return Const(len(tests))
            held = filtered(filtered(listed(*tests), "select"), "list")
            return filtered(held, "count", kind=ValueKind.NUMBER)
        case "first" | "last":
            found: Value = UNDEFINED
            for test, it in items.members[:: -1 if use.name == "first" else 1]:
                found = choice(test, it, found)
            return found
    return None


def _of_plain_values(draft: RoutineDraft, use: TemplateCall) -> Value | None:
    match use.name, use.arguments:
        case name, [left, right] if use.role is UseKind.TEST and name in _COMPARING:
            return compared(draft, left, _COMPARING[name], right)
        case "float" | "int" | "round" | "is_number", [Code(bare=Code() as bare) as it, *rest]:
            if it.state_of and bare.kind not in (ValueKind.NUMBER, ValueKind.ANY):
                return None
            fallback = use.named.get("default", rest[0] if rest and use.name != "round" else None)
            if use.name == "is_number" or fallback is not None:
                bare = code(filtered(bare, "default", fallback or NONE))
            return _as_it_is(replace(use, arguments=[bare, *rest]))
        case "int", [Code(unscaled=(Scale(digits=0), _)) as it, *_]:
            return it
        case "float", [Code(kind=ValueKind.NUMBER) as it, *_]:
            return replace(it, is_float=True)
        case "int" | "float", [Const(value=None), *rest] if rest or "default" in use.named:
            return rest[0] if rest else use.named["default"]
        case "string", [Moment() as moment]:
            return times.printed(moment)
        case "slugify", [Const(value=text)]:
            return Const(slug(text))
        case "namespace" | "dict", []:
            return Record(dict(use.named))
        case "add", [left, right]:
            return arithmetic(filtered(left, "float", kind=ValueKind.NUMBER), "+", right)
        case "contains", [Items() as items, wanted]:
            tests = (both(test, compared(draft, it, "==", wanted)) for test, it in items.members)
            return either(*tests)
    return None


def _method(draft: RoutineDraft, use: TemplateCall) -> Value:
    subject, *rest = use.arguments
    match subject, use.name:
        case Moment() | Span(), _:
            if use.name == "isoformat" and isinstance(subject, Moment) and subject.part != "date":
                draft.changed("isoformat() gives whole seconds here.")
            return times.method_of(subject, use.name, rest, use.named)
        case Object() | Record(), "get":
            found = part_of(draft, subject, rest[0])
            return used(
                draft, TemplateCall(UseKind.FILTER, "default", [found, *(rest[1:] or [NONE])], {})
            )
    return _as_it_is(use)


def _as_it_is(use: TemplateCall) -> Value:
    role = use.role
    if role is UseKind.FUNCTION and use.name not in OFFERED[role] and use.arguments:
        role = UseKind.FILTER
    if use.name not in OFFERED[role]:
        raise Unsupported(f"A template uses the {use.role} {use.name}, which has no match here.")
    count = len(use.arguments)
    has_a_point = use.name in ("float", "multiply", "average")
    if use.name in ("round", "abs"):
        is_rounded = use.name == "round" and count > 1 and use.arguments[1] != Const(0)
        has_a_point = is_rounded or (use.name == "abs" and is_float(use.arguments[0]))

    def write(*values: Value) -> Code:
        keywords = zip(use.named, values[count:], strict=True)
        given = [code(it).text for it in values[role is not UseKind.FUNCTION : count]]
        inside = ", ".join([*given, *(f"{key}={code(it).text}" for key, it in keywords)])
        kind, call = _KINDS.get(use.name, ValueKind.ANY), f"{use.name}({inside})"
        if role is UseKind.FUNCTION:
            return Code(call, kind, is_float=has_a_point)
        if role is UseKind.METHOD:
            return Code(f"{strict(values[0]).at(Level.ATOM)}.{call}", kind)
        subject, call = code(values[0]).at(Level.FILTER), call if inside else use.name
        if role is UseKind.TEST:
            return Code(f"{subject} is {call}", ValueKind.BOOLEAN, Level.COMPARISON)
        return Code(f"{subject} | {call}", kind, Level.FILTER, is_float=has_a_point)

    return worked(write, *use.arguments, *use.named.values())
