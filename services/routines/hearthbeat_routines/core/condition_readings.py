"""Why a condition held or failed, in words: its sentence, with the readings that decided it."""

from collections.abc import Iterable, Sequence

from hearthbeat_model.field_row import LARGEST_NUMBER
from hearthbeat_model.fields import FIELDS
from hearthbeat_model.routine import Day
from hearthbeat_model.run import Seen, Tested
from hearthbeat_model.state import Value
from hearthbeat_routines.core.description.names import Names, amount
from hearthbeat_routines.core.description.prose import datum, duration, listed, shortened

MAX_QUOTED = 3
_DAYS = {day.value: day.full_name for day in Day}


def readings(seen: Iterable[Seen], names: Names) -> str:
    return listed(dict.fromkeys(_reading(it, names) for it in seen))


def under(path: str, tests: Sequence[Tested]) -> list[Seen]:
    """The readings of the condition at `path`, and of the conditions inside it."""
    return [it for test in tests if f"{test.path}.".startswith(f"{path}.") for it in test.seen]


def because(tests: Sequence[Tested], names: Names, *, held: bool) -> str:
    """A ", since ..." clause quoting the conditions that `held`, or that did not.

    It is empty if the hub reported no such condition.
    """
    deciding = [it for it in tests if "." not in it.path and bool(it.held) is held]
    if not deciding:
        return ""
    quoted = [_quoted(test, under(test.path, tests), names) for test in deciding[:MAX_QUOTED]]
    if len(deciding) > MAX_QUOTED:
        quoted.append(f"and {len(deciding) - MAX_QUOTED} more")
    verb = "held" if held else "did not hold"
    if not held and all(test.held is None for test in deciding):
        verb = "could not be told"
    return f", since {'this' if len(deciding) == 1 else 'these'} {verb}: {'; '.join(quoted)}"


def _quoted(test: Tested, seen: Sequence[Seen], names: Names) -> str:
    claim = (test.description or test.path).removesuffix(".")
    return f"{claim} ({readings(seen, names)})" if seen else claim


def _reading(seen: Seen, names: Names) -> str:
    value, name = seen.value, shortened(seen.name or "a value", 80)
    if not seen.thing_id:
        return _named_value(name, value)
    if not seen.field:
        return f"the state of {names.thing(seen.thing_id)} was not known"
    subject, row = names.reading([seen.thing_id], seen.field), names.row(seen.thing_id, seen.field)
    if value is None:
        return f"{subject} was not known"
    if not isinstance(value, str) and abs(value) > LARGEST_NUMBER:
        return f"{subject} was out of range"
    if name.startswith("held.") and not isinstance(value, str):
        return f"{subject} had not changed for {duration(max(int(value), 0)) or '0 seconds'}"
    if isinstance(value, bool) and seen.field in FIELDS:
        verb = "reported" if row.claims else "was"
        return f"{names.thing(seen.thing_id)} {verb} {row.states[value]}"
    return f"{subject} was {shortened(amount(row, value), 80)}"


def _named_value(name: str, value: Value | None) -> str:
    match name, value:
        case _, None:
            return f"{name} was not known"
        case "now.time", str():
            return f"it was {shortened(value, 8)}"
        case "now.weekday", str() if value in _DAYS:
            return f"it was {_DAYS[value]}"
        case "sun.up", bool():
            return f"the sun was {'up' if value else 'down'}"
    return f"{name} was {shortened(datum(value), 80)}"
