"""A routine in words, one sentence to an entry."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import assert_never

from hearthbeat_model import routine as written
from hearthbeat_model.fields import FIELDS, row_of
from hearthbeat_model.routine import Day, Description, Operator, Routine
from hearthbeat_model.spelling import clock_text
from hearthbeat_model.state import TOGGLE, Limit, capability_of
from hearthbeat_model.wanted import By, Wanted, can_fade
from hearthbeat_routines.core.layout import Layout

MAX_NAMED = 10
MAX_SENTENCES = 4

_COMPARISONS = {
    Operator.EQ: "is",
    Operator.NE: "is not",
    Operator.LT: "is below",
    Operator.LE: "is at most",
    Operator.GT: "is above",
    Operator.GE: "is at least",
}
_GROUPS = {"switch": "switches", "coffee_machine": "coffee machines", "setting": "things"}


def describe(routine: Routine, layout: Layout, routine_names: Mapping[str, str]) -> Description:
    words = _Words(layout, routine_names)
    return Description(
        when=tuple(_sentence(words.trigger(trigger)) for trigger in routine.when),
        only=tuple(_sentence(f"only {words.condition(condition)}") for condition in routine.only),
        do=tuple(_sentence(words.step(step)) for step in routine.do),
    )


def duration(seconds: int) -> str:
    counts = {"hour": seconds // 3600, "minute": seconds // 60 % 60, "second": seconds % 60}
    return listed(f"{n} {unit}{'s' if n > 1 else ''}" for unit, n in counts.items() if n)


def listed(items: Iterable[str], conjunction: str = "and") -> str:
    words = list(items)
    if len(words) > MAX_NAMED:
        words[MAX_NAMED - 1 :] = [f"{len(words) - MAX_NAMED + 1} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def several(sentences: Iterable[str]) -> str:
    """Each once, and no more than a person would read."""
    distinct = list(dict.fromkeys(sentences))
    if len(distinct) > MAX_SENTENCES:
        distinct[MAX_SENTENCES - 1 :] = [f"There are {len(distinct) - MAX_SENTENCES + 1} more."]
    return " ".join(distinct)


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def _held(seconds: int | None) -> str:
    return f" for {duration(seconds)}" if seconds else ""


def _over(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds != int(seconds):
        return f" over {seconds:g} seconds"
    return f" over {duration(int(seconds))}" if seconds else " at once"


def _change(subject: str, wanted: Wanted, limits: Mapping[str, Limit]) -> str:
    verbs, settings, moves = [], [], []
    for field, value in wanted.items():
        row = row_of(field, limits.get(field))
        if isinstance(value, By):
            verb = "raise" if value.by > 0 else "lower"
            moves.append((verb, row.label, row.quantity(abs(value.by))))
        elif row.verbs:
            verbs.append("toggle" if value == TOGGLE else row.verbs[bool(value)])
        else:
            settings.append(f"{row.label} {row.quantity(value)}")
    clauses = []
    if verbs:
        extras = f" with {listed(settings)}" if settings else ""
        clauses.append(f"{listed(dict.fromkeys(verbs))} {subject}{extras}")
    elif settings:
        clauses.append(f"set {subject} to {listed(settings)}")
    for verb, label, amount in moves:
        clauses.append(f"{verb} the {label}{'' if clauses else f' of {subject}'} by {amount}")
    return listed(clauses)


@dataclass(frozen=True)
class _Words:
    layout: Layout
    routine_names: Mapping[str, str]

    def trigger(self, trigger: written.Trigger) -> str:
        match trigger:
            case written.TimeTrigger():
                return f"at {clock_text(trigger.at)}"
            case written.SunTrigger(offset_minutes=0):
                return f"at {trigger.event}"
            case written.SunTrigger(offset_minutes=offset):
                side = "after" if offset > 0 else "before"
                return f"{duration(abs(offset) * 60)} {side} {trigger.event}"
            case written.StateTest() | written.PresenceTest():
                return f"when {self._test(trigger)}"
            case written.ButtonTrigger():
                return f"when {self._thing(trigger.thing_id)} is pressed ({trigger.action})"
            case written.PhraseTrigger():
                return f"when someone says “{trigger.text}”"
            case _:
                assert_never(trigger)

    def condition(self, condition: written.Condition) -> str:
        match condition:
            case written.TimeCondition():
                return f"from {clock_text(condition.after)} until {clock_text(condition.before)}"
            case written.DaysCondition():
                return f"on {listed((d.full_name for d in Day if d in condition.days), 'or')}"
            case written.SunCondition():
                return f"while the sun is {condition.is_}"
            case written.StateTest() | written.PresenceTest():
                return f"if {self._test(condition)}"
            case _:
                assert_never(condition)

    def step(self, step: written.Step) -> str:
        match step:
            case written.ThingStep():
                change = _change(self._thing(step.thing_id), step.set, self._limits(step.thing_id))
                return change + _over(step.transition_seconds) + self._follow_up(step)
            case written.RoomStep():
                return self._room_step(step)
            case written.WaitStep():
                return f"wait {duration(step.seconds)}"
            case written.NotifyStep():
                return f"notify the household: “{step.text}”"
            case written.SayStep():
                return f"say “{step.text}” in {listed(map(self._room, step.room_ids))}"
            case written.MusicStep():
                what = f"“{step.media}”" if step.media else "music"
                where = (
                    f"on {self._thing(step.thing_id)}"
                    if step.thing_id
                    else f"in {self._room(step.room_id)}"
                )
                volume = "" if step.volume is None else f" at volume {step.volume}"
                return f"{step.action} {what} {where}{volume}"
            case written.SecurityStep(mode=written.SecurityMode.OFF):
                return f"disarm {self._thing(step.thing_id)}"
            case written.SecurityStep():
                return f"arm {self._thing(step.thing_id)} in {step.mode} mode"
            case written.RoutineStep():
                return f"run “{self.routine_names[step.routine_id]}”"
            case _:
                assert_never(step)

    def _test(self, test: written.StateTest | written.PresenceTest) -> str:
        if isinstance(test, written.PresenceTest):
            source = ", going by phones" if test.source is written.PresenceSource.PHONE else ""
            return f"{self._room(test.room_id)} is {test.is_}{_held(test.for_seconds)}{source}"
        thing = self._thing(test.thing_id)
        row = row_of(test.field, self._limits(test.thing_id).get(test.field))
        if test.field in FIELDS and isinstance(test.value, bool):
            claims = row.claims or [f"is {state}" for state in row.states]
            claim = f"{thing} {claims[test.value == (test.op is Operator.EQ)]}"
        else:
            claim = f"the {row.label} of {thing} {_COMPARISONS[test.op]} {row.quantity(test.value)}"
        return claim + _held(test.for_seconds)

    def _follow_up(self, step: written.ThingStep) -> str:
        rooms = f" in {listed(map(self._room, step.ready_room_ids))}" if step.ready_room_ids else ""
        if step.wait_for_ready:
            return f", and wait until it is ready and has been announced{rooms}"
        announce = f", and announce it{rooms} when it is ready" if rooms else ""
        return announce + (
            ", and go on only once that is confirmed" if step.wait_for_result else ""
        )

    def _room_step(self, step: written.RoomStep) -> str:
        groups: dict[str, Wanted] = {}
        for field, value in step.set.items():
            groups.setdefault(capability_of(field), {})[field] = value
        changes = listed(
            _change(f"the {_GROUPS.get(capability, capability + 's')}", wanted, {})
            + _over(step.transition_seconds if can_fade(wanted) else None)
            for capability, wanted in groups.items()
        )
        spared = [id for id in step.exclude_thing_ids or () if id in self.layout.things]
        leaving = f", leaving {listed(map(self._thing, spared))} unchanged" if spared else ""
        return f"in {self._room(step.room_id)}, {changes}{leaving}"

    def _limits(self, id: str) -> Mapping[str, Limit]:
        return self.layout.things[id].limits if id in self.layout.things else {}

    def _thing(self, id: str) -> str:
        return self.layout.things[id].name if id in self.layout.things else self._gone(id, "thing")

    def _room(self, id: str | None) -> str:
        return "the whole home" if id is None else self.layout.rooms.get(id, self._gone(id, "room"))

    def _gone(self, id: str, what: str) -> str:
        return f"the missing {name}" if (name := self.layout.name_of(id)) else f"a missing {what}"
