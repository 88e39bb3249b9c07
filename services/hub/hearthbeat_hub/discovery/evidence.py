"""What a message on an entity's topic lets the hub conclude.

Only what the device itself says now is evidence. A retained message is not, nor is a bridge's
repeat of what it remembers, nor what an optimistic entity says after a write.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from datetime import timedelta

from hearthbeat_hub.discovery.directory import Directory
from hearthbeat_hub.discovery.entities import ACTION, REFUSAL, Point
from hearthbeat_hub.discovery.jinja import TemplateFault
from hearthbeat_hub.discovery.payloads import Payload, within
from hearthbeat_hub.discovery.presence import Presences
from hearthbeat_hub.discovery.templates import RETRY_TEMPLATE
from hearthbeat_hub.discovery.things import BoundEntity, FieldFault, Thing
from hearthbeat_hub.route import (
    LOCK_BETWEEN,
    Doubted,
    Heard,
    Pressed,
    Recalled,
    Reported,
    RouteEvent,
    WriteFailed,
)
from hearthbeat_model.readings import alarms_in
from hearthbeat_model.state import State, Value

# How long after a write an optimistic entity's state may be only an echo. This is longer than the
# engine waits for a write's confirmation.
ECHOING = timedelta(seconds=35).total_seconds()
# At most this often, a message from a device is passed on as a sign of life for all its things.
STILL_ALIVE = timedelta(seconds=30).total_seconds()


class DiscoveryInterpreter:
    """Turns messages on entities' topics into route events."""

    def __init__(
        self, directory: Directory, presences: Presences, faults_changed: Callable[[], None]
    ) -> None:
        self._directory = directory
        self._presences = presences
        self._faults_changed = faults_changed
        self._lapses: dict[tuple[str, str], float] = {}

    def weigh(
        self, topic: str, payload: Payload, retained: bool, age: float, now: float
    ) -> list[RouteEvent]:
        by_thing: dict[Thing, list[tuple[BoundEntity, Point, Value]]] = defaultdict(list)
        for listened_to, part in self._directory.parts.of(topic):
            if listened_to in part.entity.command_topics and not retained:
                part.written_at = max(part.written_at, now)
            for point in part.entity.points:
                if point.topic != listened_to:
                    continue
                if (value := self._value(part, point, payload, now)) is not None:
                    by_thing[part.thing].append((part, point, value))
        events: list[RouteEvent] = []
        for thing, said in by_thing.items():
            # Zigbee2MQTT has no link quality for a device that it has not heard since it started.
            remembered = thing.device.hardware.cached and isinstance(payload.document, dict)
            if retained or (remembered and within(payload.document, "linkquality") is None):
                events += self._recall(thing, said)
            else:
                events += self._report(thing, said, age, now)
        may_be_a_will = retained or self._directory.presences.of(topic)
        for device in () if may_be_a_will else self._directory.speakers.of(topic):
            device.heard_at = now - age
            for thing in device.things:
                if now > thing.told_at + STILL_ALIVE:
                    thing.told_at = now
                    events.append(Heard(thing.address, age))
        return events

    def tick(self, now: float) -> list[RouteEvent]:
        events: list[RouteEvent] = []
        for address, field in [key for key, due in self._lapses.items() if due <= now]:
            del self._lapses[address, field]
            if thing := self._directory.things.get(address):
                thing.last[field] = False
                gone = self._presences.absence(thing, now) is not None
                events.append((Doubted if gone else Reported)(address, {field: False}))
        return events

    def next_due(self) -> float:
        return min(self._lapses.values(), default=math.inf)

    def _value(self, part: BoundEntity, point: Point, payload: Payload, now: float) -> Value | None:
        faults, field = part.thing.faults, part.field or point.field
        if (fault := faults.get(field)) and now < fault.at + RETRY_TEMPLATE:
            return None
        try:
            text = point.finder.find(payload)
        except TemplateFault as error:
            faults[field] = FieldFault(str(error), now)
            if fault is None:
                self._faults_changed()
            return None
        if fault:
            del faults[field]
            self._faults_changed()
        try:
            return None if text is None else point.codec.decode(text)
        except (ValueError, ArithmeticError):
            return None

    def _recall(
        self, thing: Thing, said: list[tuple[BoundEntity, Point, Value]]
    ) -> list[RouteEvent]:
        state = {
            part.field or point.field: value
            for part, point, value in said
            if point.field not in (ACTION, REFUSAL, LOCK_BETWEEN) and not point.lapses_after
        }
        # An alarm that is only remembered must still be news when the device itself says it.
        alarms = alarms_in(state)
        thing.last.update({field: value for field, value in state.items() if field not in alarms})
        return [Recalled(thing.address, state)] if state else []

    def _report(
        self, thing: Thing, said: list[tuple[BoundEntity, Point, Value]], age: float, now: float
    ) -> list[RouteEvent]:
        address = thing.address
        repeats = thing.device.hardware.cached or self._presences.replaying(thing, now)
        state: State = {}
        assumed: State = {}
        after: dict[RouteEvent, None] = {}
        for part, point, value in said:
            field = part.field or point.field
            if point.field == ACTION:
                after[Pressed(address, str(value), age)] = None
            elif point.field == REFUSAL:
                after[WriteFailed(address, tuple(part.settable), "refused", sent=True)] = None
            elif repeats and thing.last.get(field) == value:
                continue
            elif part.entity.optimistic and now < part.written_at + ECHOING:
                (assumed if field in part.settable else state)[field] = value
            else:
                state[field] = value
            if point.lapses_after and value:
                self._lapses[address, field] = now + point.lapses_after
            elif point.lapses_after:
                self._lapses.pop((address, field), None)
        for one, other in (("lock.locked", LOCK_BETWEEN), (LOCK_BETWEEN, "lock.locked")):
            if one in state:
                thing.last.pop(other, None)
        thing.last.update(state | assumed)
        events: list[RouteEvent] = [Doubted(address, assumed)] if assumed else []
        if state or after:
            thing.device.heard_at, thing.told_at = now - age, now
            events.append(Reported(address, state, age) if state else Heard(address, age))
        return [*events, *after]
