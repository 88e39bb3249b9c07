"""Arithmetic and comparisons, also on states, dates and durations."""

from hearthbeat_cli.importing.draft import RoutineDraft
from hearthbeat_cli.importing.readings import NO_VALUE, SAME, ValueKind
from hearthbeat_cli.importing.templates.values import (
    FALSE,
    Choice,
    Code,
    Const,
    Items,
    Level,
    Moment,
    Object,
    Span,
    Value,
    both,
    cases,
    code,
    either,
    filtered,
    is_float,
    is_known,
    listed,
    negated,
    settled,
    spread,
    strict,
    worked,
)
from hearthbeat_hub.home_assistant.mapping.readings import SETTING
from hearthbeat_model.own_things import VALUE

_LEVELS = {"+": Level.SUM, "-": Level.SUM, "~": Level.JOIN, "**": Level.POWER}
SIGNS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
UNAVAILABLE = (
    "It asks whether {} is unavailable or unknown. Here that is true only while there is no "
    "reading, since a thing that drops out keeps its last one."
)


def is_special(value: Value) -> bool:
    """Whether the value has no form in our templates, and so must be handled case by case."""
    return any(isinstance(it, Moment | Span | Object) for it in cases(value))


def arithmetic(left: Value, sign: str, right: Value) -> Value:
    if isinstance(left, Choice) and is_special(left):
        return spread(left, lambda it: arithmetic(it, sign, right))
    match left, sign, right:
        case Moment(), "-", Moment():
            return Span(arithmetic(left.timestamp, "-", right.timestamp))
        case Moment(), "+" | "-", Span():
            return Moment(arithmetic(left.timestamp, sign, right.seconds), left.is_local, left.part)
        case Span(), "+" | "-", Span():
            return Span(arithmetic(left.seconds, sign, right.seconds))
        case (Items() | Const(value=list()), "+", Items() | Const(value=list())):
            return Items(members_of(left).members + members_of(right).members)
        case (_, "*" | "/", Const(value=1)) | (_, "+" | "-", Const(value=0)) if (
            code(left).kind is ValueKind.NUMBER
        ):
            return left
        case Const(value=0), "+", _ if code(right).kind is ValueKind.NUMBER:
            return right

    def write(one: Value, other: Value) -> Code:
        level = _LEVELS.get(sign, Level.PRODUCT)
        a, b = (code(one), code(other)) if sign == "~" else (strict(one), strict(other))
        is_text = sign == "~" or (sign in "+%*" and a.kind is ValueKind.TEXT)
        is_number = sign not in "+%*" or ValueKind.NUMBER in (a.kind, b.kind)
        has_a_point = not is_text and (sign == "/" or is_float(one) or is_float(other))
        kind = ValueKind.TEXT if is_text else ValueKind.NUMBER if is_number else ValueKind.ANY
        return Code(f"{a.at(level)} {sign} {b.at(level + 1)}", kind, level, is_float=has_a_point)

    return worked(write, left, right)


def members_of(value: Items | Const) -> Items:
    return value if isinstance(value, Items) else listed(*map(Const, value.value))


def compared(draft: RoutineDraft, left: Value, sign: str, right: Value) -> Value:
    if sign in ("!=", "not in") and _is_decided_by_cases(left, right):
        return negated(compared(draft, left, "==" if sign == "!=" else "in", right))
    asks_for_no_value = sign == "==" and isinstance(right, Const) and right.value in NO_VALUE
    if asks_for_no_value and isinstance(left, Choice) and (pair := left.test.tests):
        return _lacks_a_value(draft, Code(left.test.text.split()[0]), pair.entity_id)
    if isinstance(left, Choice) and (is_special(left) or (sign == "==" and is_known(right))):
        return spread(left, lambda it: compared(draft, it, sign, right))
    match left, sign, settled(right):
        case Moment(), _, Moment() as other:
            return compared(draft, _measure(left), sign, _measure(other))
        case Span(), _, Span() as span:
            return compared(draft, left.seconds, sign, span.seconds)
        case Object() | Moment(), "==", Const():
            return FALSE
        case Const(), "==", _ if _has_a_state(right):
            return compared(draft, right, sign, left)
        case Code(state_of=reading, bare=Code() as bare), "==", Const(value=word) if reading:
            if word in NO_VALUE:
                return _lacks_a_value(draft, bare, reading.entity_id)
            if not (isinstance(word, str) and (test := reading.test(word))):
                return FALSE
            if reading.field in (SETTING, VALUE) and "number." in reading.entity_id:
                draft.changed(f"{reading.entity_id} is compared as a number, and not as its text.")
            if reading.kind is not ValueKind.TIME and reading.scale == SAME:
                return _written(bare, SIGNS[test.op], Const(test.value))
        case _, "in", Const(value=list() as words) if _has_a_state(left):
            return either(*(compared(draft, left, "==", Const(word)) for word in words))
        case _, "in", Items(members=members):
            return either(*(both(test, compared(draft, left, "==", it)) for test, it in members))
    is_heard = isinstance(left, Code) and left.bare and left.text.startswith(("trigger.", "wait."))
    if is_heard and sign[0] in "<>" and code(right).kind is ValueKind.NUMBER:
        # What fails in a condition is false in Home Assistant, and would end the run here.
        guard = Code(f"{code(left).text} is number", ValueKind.BOOLEAN, Level.COMPARISON)
        return both(guard, _written(left, sign, right))
    return _written(left, sign, right)


def _is_decided_by_cases(left: Value, right: Value) -> bool:
    return isinstance(right, Items) or any(
        _has_a_state(it) or is_special(it) for it in (left, right)
    )


def _has_a_state(value: Value) -> bool:
    return isinstance(value, Choice) or (isinstance(value, Code) and value.state_of is not None)


def _lacks_a_value(draft: RoutineDraft, reading: Code, entity_id: str) -> Value:
    """The test that a reading is missing. A trigger's value never is, or it would not fire."""
    if reading.text.startswith(("trigger.", "wait.")):
        return FALSE
    draft.changed(UNAVAILABLE.format(entity_id))
    return Code(f"{reading.at(Level.FILTER)} is undefined", ValueKind.BOOLEAN, Level.COMPARISON)


def _measure(moment: Moment) -> Value:
    if not moment.part:
        return moment.timestamp
    form = Const("%Y-%m-%d" if moment.part == "date" else "%H:%M:%S")
    return filtered(moment.timestamp, "timestamp_custom", form, kind=ValueKind.TEXT)


def _written(left: Value, sign: str, right: Value) -> Value:
    def write(one: Value, other: Value) -> Code:
        form = code if sign in ("==", "!=", "in", "not in") else strict
        text = f"{form(one).at(Level.SUM)} {sign} {form(other).at(Level.SUM)}"
        return Code(text, ValueKind.BOOLEAN, Level.COMPARISON)

    return worked(write, left, right)
