"""Working out the templates of one step or condition, and checking what they give."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import time
from typing import Protocol

from pydantic import JsonValue, TypeAdapter

from hearthbeat_hub.core.clocks.clock import Clock
from hearthbeat_hub.core.evaluation.calendar import now_at, sun_at
from hearthbeat_hub.core.evaluation.readings import as_number
from hearthbeat_hub.core.evaluation.scope import CLOCK_NAMES, HELD, ZONE, Scope, reading_named
from hearthbeat_hub.core.observation.things import Things
from hearthbeat_model import installed
from hearthbeat_model.document import MAX_TEXT_LENGTH
from hearthbeat_model.fields import row_of
from hearthbeat_model.run import Seen
from hearthbeat_model.state import FieldType, Limit, Value
from hearthbeat_model.template_engine import (
    Escape,
    Renderer,
    TemplateFault,
    Unknown,
    as_text,
    holds,
    paths_read,
    spells_json,
)
from hearthbeat_model.templates import Template, source_of
from hearthbeat_model.typed_input import ClockTime
from hearthbeat_model.wanted_state import By, Order, misfit

# A timer may fire a rounding error short of the very second that a condition names.
ROUNDING = 0.002
MOST_SEEN = 12
LONGEST_SHOWN = 120
_TRUTHS = {
    **dict.fromkeys(("true", "on", "yes", "1"), True),
    **dict.fromkeys(("false", "off", "no", "0"), False),
}
_CLOCK_TIME: TypeAdapter[time] = TypeAdapter(ClockTime)


class History(Protocol):
    """Answers the questions about a reading's past. `Triggers` implements it."""

    def holds(
        self, scope: Scope, test: installed.Reading | installed.Presence, seconds: float
    ) -> bool:
        """Whether a test that is true now has been so for that long."""

    def held(self, address: str, field: str) -> float | None:
        """The seconds since the reading last changed."""


@dataclass(frozen=True, slots=True)
class ValueSources:
    """Everything that a condition or a template can read."""

    things: Things
    clock: Clock
    history: History
    home: installed.InstalledSet
    render: Renderer
    ahead: float = 0
    """Judge as if it were this much later, with the same readings."""

    @property
    def wall(self) -> float:
        return self.clock.wall + self.ahead + ROUNDING


@dataclass
class NoValue(Exception):
    """A template gave no usable value. `runaway` means that it hit a limit of time or memory."""

    reason: str
    detail: str
    runaway: bool = False


def shown(value: JsonValue) -> Value | None:
    """As much of a value as a run's history keeps."""
    if value is None or isinstance(value, bool | int | float):
        return value
    text = as_text(value)
    return text if len(text) <= LONGEST_SHOWN else f"{text[: LONGEST_SHOWN - 1]}…"


class TemplateValues:
    """Evaluates the templates of one step or condition.

    Each method may raise `NoValue`. `seen` collects the values that the templates read.
    """

    def __init__(self, sources: ValueSources, scope: Scope) -> None:
        self._sources = sources
        self._scope = scope
        self._seen: dict[str, Seen] = {}

    @property
    def seen(self) -> tuple[Seen, ...]:
        """The values that were read. Missing ones come first, since they explain a failure."""
        return tuple(sorted(self._seen.values(), key=lambda it: it.value is not None))[:MOST_SEEN]

    def of(self, source: str, escape: Escape = Escape.NONE) -> JsonValue:
        variables: dict[str, JsonValue] = {}
        for path in sorted(paths_read(source)):
            self._provide(path, variables)
        try:
            return self._sources.render(source, variables, escape)
        except Unknown as lack:
            raise NoValue("value_unknown", f"{lack.path or 'a value'} is not known") from None
        except TemplateFault as fault:
            raise NoValue("template_failed", str(fault)[:300], fault.runaway) from None

    def data(self, given: JsonValue) -> JsonValue:
        if (source := source_of(given)) is not None:
            return self.of(source)
        if isinstance(given, dict):
            return {key: self.data(part) for key, part in given.items()}
        return [self.data(part) for part in given] if isinstance(given, list) else given

    def payload(self, given: JsonValue) -> JsonValue:
        """Like `data`, but a template that spells out JSON has its values escaped, so that none can
        break out of its string.
        """
        if (source := source_of(given)) is not None and spells_json(source):
            return self.of(source, Escape.JSON)
        return self.data(given)

    def text(self, given: str | Template, longest: int, escape: Escape = Escape.NONE) -> str:
        """A text that is too long is cut."""
        if isinstance(given, str):
            return given
        text = as_text(self.of(given.template, escape)).replace("\x00", "").strip()
        return text if len(text) <= longest else f"{text[: longest - 1]}…"

    def number(self, given: float | Template, low: float, high: float) -> float:
        if not isinstance(given, Template):
            return given
        value = self.of(given.template)
        if (number := as_number(value)) is None or not low <= number <= high:
            raise _invalid(value, f"a number from {low:g} to {high:g}")
        return number

    def truth(self, source: str) -> bool:
        try:
            return holds(self.of(source))
        except TemplateFault as fault:
            raise NoValue("template_failed", str(fault)) from None

    def clock_time(self, given: time | Template) -> time:
        if isinstance(given, time):
            return given
        value = self.of(given.template)
        try:
            return _CLOCK_TIME.validate_python(value)
        except ValueError:
            raise _invalid(value, "a time such as 07:30") from None

    def scalar(self, given: Value | Template) -> Value:
        if not isinstance(given, Template):
            return given
        if not isinstance(value := self.of(given.template), Value):
            raise _invalid(value, "true, false, a number or text")
        return value

    def setting(self, field: str, given: Template, limit: Limit | None) -> Value | By:
        """A value for a field, checked like one that was written out, and against the thing's own
        limits.
        """
        row = row_of(field, limit)
        value: Value = (
            self.text(given, MAX_TEXT_LENGTH)
            if row.type in (FieldType.TEXT, FieldType.TIME)
            else self.scalar(given)
        )
        if row.type is FieldType.NUMBER and (number := as_number(value)) is not None:
            value = round(number) if row.whole or number == int(number) else round(number, 4)
        elif row.type is FieldType.BOOLEAN and isinstance(value, str):
            value = _TRUTHS.get(value.strip().lower(), value)
        try:
            checked = Order.model_validate({"set": {field: value}}).set[field]
        except ValueError:
            raise _invalid(value, f"{row.expected}, for {field}") from None
        if takes := misfit(field, checked, limit):
            raise _invalid(value, f"{takes}, for {field}")
        return checked

    def _provide(self, path: str, variables: dict[str, JsonValue]) -> None:
        sources, scope, root = self._sources, self._scope, path.partition(".")[0]
        name = reading_named(path)
        if (source := scope.routine.reads.get(name)) is not None:
            address = scope.address(source.t)
            value = sources.things.reading(address, source.field)
            if path.startswith(HELD):
                name, age = HELD + name, sources.history.held(address, source.field)
                value = None if age is None else int(age + sources.ahead + ROUNDING)
            _put(variables, name, value)
            thing_id = scope.thing(source.t).id
            seen = Seen(name=name, thing_id=thing_id, field=source.field, value=shown(value))
            self._seen[name] = seen
        elif name in scope.routine.texts:
            _put(variables, name, scope.routine.texts[name])
        else:
            if root in CLOCK_NAMES and root not in variables:
                at = now_at if root == "now" else sun_at
                told = sources.clock.tells_the_time
                untimed: JsonValue = {"zone": sources.home.zone} if root == "now" else {}
                variables[root] = at(sources.home, sources.wall) if told else untimed
            elif root in scope.values:
                variables[root] = scope.values[root]
            if path != ZONE:
                self._seen[path] = Seen(name=path, value=shown(_find(variables, path)))


def _put(variables: dict[str, JsonValue], path: str, value: JsonValue) -> None:
    *parents, last = path.split(".")
    for parent in parents:
        inner = variables.setdefault(parent, {})
        assert isinstance(inner, dict)
        variables = inner
    if value is not None:
        variables[last] = value


def _find(variables: Mapping[str, JsonValue], path: str) -> JsonValue:
    """Follow the path for as long as there is data, since its last part may name a method."""
    found: JsonValue = dict(variables)
    for part in path.split("."):
        if isinstance(found, dict):
            found = found.get(part)
    return found


def _invalid(value: JsonValue, wanted: str) -> NoValue:
    given = f"“{shown(value)}”" if isinstance(value, str) else shown(as_text(value)) or "nothing"
    return NoValue("invalid_value", f"the template gave {given}, and must give {wanted}")
