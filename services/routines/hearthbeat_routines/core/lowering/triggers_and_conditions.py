"""Triggers and conditions in the hub's form, wherever they stand."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import assert_never

from hearthbeat_model import installed
from hearthbeat_model import routine as written
from hearthbeat_model.own_things import VALUE, is_variable
from hearthbeat_model.routine import NotExecutable
from hearthbeat_model.state import Capability, Value
from hearthbeat_model.templates import Template
from hearthbeat_model.wanted_state import as_held
from hearthbeat_routines.core.layout import Thing
from hearthbeat_routines.core.lowering.finder import Finder, Lack, enabled
from hearthbeat_routines.core.lowering.templates import TemplateReader


@dataclass(frozen=True)
class TriggersAndConditions:
    find: Finder
    reader: TemplateReader

    def triggers(
        self, triggers: Sequence[written.Trigger]
    ) -> tuple[installed.InstalledTrigger, ...]:
        gaps, lowered, lost = self.find.gaps, [], 0
        first = len(gaps)
        for trigger in triggers:
            before = len(gaps)
            each = list(self._trigger(trigger)) if self.reader.read(trigger) else []
            lost += not each and len(gaps) > before
            lowered += each
        if lost == len(triggers):
            self.find.stop_for_gaps_from(first)
        return tuple(lowered)

    def conditions(
        self, conditions: Iterable[written.Condition]
    ) -> tuple[installed.InstalledCondition, ...]:
        """A condition is dropped only if the routine cannot run, so paths on a hub stay right."""
        first = len(self.find.gaps)
        lowered = self._conditions(conditions)
        self.find.stop_for_gaps_from(first)
        return lowered

    def _trigger(self, trigger: written.Trigger) -> Iterator[installed.InstalledTrigger]:
        id = trigger.id
        match trigger:
            case written.TimeTrigger():
                if trigger.at is not None:
                    yield installed.At(k="time", at=trigger.at, id=id)
                for t, _ in self._numbered(filter(None, [trigger.variable_id]), VALUE):
                    yield installed.AtVariable(
                        k="time_of", t=t, offset=trigger.offset_minutes, id=id
                    )
            case written.SunTrigger():
                yield installed.Sun(
                    k="sun", event=trigger.event, offset=trigger.offset_minutes, id=id
                )
            case written.EveryTrigger():
                yield installed.Every(k="every", s=trigger.seconds, cron=trigger.cron, id=id)
            case written.StateTrigger():
                for t, thing in self._numbered(trigger.things, trigger.field):
                    was = None if trigger.from_ is None else _held_by(thing, trigger.from_)
                    more = {"was": was, "floor": trigger.floor_seconds, "id": id}
                    yield _reading(trigger, t, thing).model_copy(update=more)
            case written.ChangeTrigger():
                for t, _ in self._numbered(trigger.things, trigger.field):
                    yield installed.Change(
                        k="change",
                        t=t,
                        field=trigger.field,
                        by=trigger.by,
                        hold=trigger.for_seconds or 0,
                        floor=trigger.floor_seconds,
                        id=id,
                    )
            case written.TemplateTrigger():
                yield installed.Truth(
                    k="template",
                    template=trigger.template,
                    hold=trigger.for_seconds or 0,
                    floor=trigger.floor_seconds,
                    id=id,
                )
            case written.StatusTrigger():
                yield from self._statuses(trigger)
            case written.PresenceTrigger():
                if (presence := self._presence(trigger)) and presence.t:
                    yield presence.model_copy(update={"floor": trigger.floor_seconds, "id": id})
            case written.ButtonTrigger():
                for t, _ in self._numbered([trigger.thing_id], Capability.BUTTON):
                    yield installed.Press(k="button", t=t, action=trigger.action, id=id)
            case written.PhraseTrigger():
                pass
            case written.StartTrigger():
                yield installed.Startup(k="start", id=id)
            case written.MqttTrigger():
                yield installed.MqttMessage(
                    k="mqtt", topic=trigger.topic, payload=trigger.payload, id=id
                )
            case written.EventTrigger():
                yield installed.HomeAssistantEvent(
                    k="event", event=trigger.event, data=trigger.data, id=id
                )
            case _:
                assert_never(trigger)

    def _conditions(
        self, conditions: Iterable[written.Condition]
    ) -> tuple[installed.InstalledCondition, ...]:
        return tuple(filter(None, map(self._condition, conditions)))

    def _condition(self, condition: written.Condition) -> installed.InstalledCondition | None:
        self.reader.read(condition)
        match condition:
            case written.TimeCondition():
                return installed.Window(k="time", after=condition.after, before=condition.before)
            case written.DaysCondition():
                return installed.Days(k="days", days=condition.days)
            case written.SunCondition():
                return installed.Daylight(
                    k="sun",
                    up=condition.is_ is written.SunPosition.UP,
                    rise=condition.sunrise_offset_minutes,
                    set=condition.sunset_offset_minutes,
                )
            case written.StateTest():
                for thing in self.find.watched(condition.thing_id, condition.field):
                    return _reading(condition, self.find.table.number_one(thing), thing)
                return None
            case written.PresenceTest():
                presence = self._presence(condition)
                if presence and not presence.t:
                    self.find.lacks(Lack.NO_SENSOR, condition.room_id)
                return presence
            case written.TemplateCondition():
                return installed.Truth(k="template", template=condition.template)
            case written.TriggerCondition():
                return installed.Fired(k="trigger", id=condition.id)
            case written.AnyCondition() | written.AllCondition() | written.NotCondition():
                return installed.Group(k=condition.kind, of=self._conditions(condition.of))
            case _:
                assert_never(condition)

    def _numbered(self, thing_ids: Iterable[str], need: str) -> list[tuple[int, Thing]]:
        things = self.find.acting(it for id in thing_ids for it in self.find.watched(id, need))
        return [(self.find.table.number_one(thing), thing) for thing in things]

    def _statuses(self, trigger: written.StatusTrigger) -> Iterator[installed.Status]:
        things = (thing for id in trigger.things for thing in self.find.watched(id))
        online = trigger.is_ is written.Reachability.ONLINE
        for t in self.find.table.number(self.find.acting(it for it in things if it.goes_offline)):
            yield installed.Status(
                k="status", t=t, online=online, hold=trigger.for_seconds or 0, id=trigger.id
            )

    def _presence(
        self, test: written.PresenceTest | written.PresenceTrigger
    ) -> installed.Presence | None:
        people = test.source is written.PresenceSource.PHONE
        watched = self._people(test.room_id) if people else self._sensors(test.room_id)
        if watched is None:
            return None
        if any(thing.id not in self.find.left_out for thing in watched):
            watched = self.find.acting(watched)
        return installed.Presence(
            k="presence",
            t=self.find.table.number(watched),
            occupied=test.is_ is written.Occupancy.OCCUPIED,
            hold=test.for_seconds or 0,
            people=people,
        )

    def _people(self, room_id: str | None) -> list[Thing] | None:
        if room_id is None and (people := enabled(self.find.layout.people)):
            return people
        self.find.obstacles.add(NotExecutable.PHONE_PRESENCE)
        return None

    def _sensors(self, room_id: str | None) -> list[Thing] | None:
        if self.find.is_deleted(room_id):
            return None
        sensors = [thing for thing in self.find.layout.members(room_id) if thing.senses_occupancy]
        if not sensors:
            self.find.lacks(Lack.NO_SENSOR, room_id)
            return None
        return enabled(self.find.on_the_hub(sensors))


def _reading(
    test: written.StateTest | written.StateTrigger, number: int, thing: Thing
) -> installed.Reading:
    return installed.Reading(
        k="state",
        t=number,
        field=test.field,
        op=test.op,
        value=test.value if isinstance(test.value, Template) else _held_by(thing, test.value),
        hold=test.for_seconds or 0,
    )


def _held_by(thing: Thing, value: Value) -> Value:
    """A variable holds `7:05` as `07:05`, and a choice in its own letter case."""
    return as_held(value, thing.limits.get(VALUE)) if is_variable(thing.address) else value
