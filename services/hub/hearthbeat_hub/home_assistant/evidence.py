"""What Home Assistant's state of an entity lets the hub conclude.

A change that is seen as it happens counts as the thing's own report. All else is only Home
Assistant's record: what is fetched on connecting, and the state with which an entity returns. Once
a round trip has shown that Home Assistant still calls the entity available, that record is passed
on as a `standing` report, which never counts as a change. An assumed state is only ever a guess.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta

from hearthbeat_hub.home_assistant import states
from hearthbeat_hub.home_assistant.directory import EntityState
from hearthbeat_hub.home_assistant.mapping import readings
from hearthbeat_hub.home_assistant.mapping.entities import Entity
from hearthbeat_hub.home_assistant.things import Origin, Thing
from hearthbeat_hub.home_assistant.writes import Writes
from hearthbeat_hub.route import (
    LOCK_BETWEEN,
    Doubted,
    Heard,
    Pressed,
    Recalled,
    Reported,
    RouteEvent,
    Suspected,
)
from hearthbeat_model.agreement import agrees
from hearthbeat_model.state import ReadOutcome, State

# Reloading an integration, or a lost Wi-Fi link, takes less than this.
BLIP = timedelta(seconds=30).total_seconds()
# Integrations go on finding their devices after Home Assistant has started.
RECONNECTING = timedelta(minutes=2).total_seconds()
# How often an available thing is reported as heard. This is under a third of the usual
# `--check-every`, so the hub's paced checks of silent things are left for those on radios.
STILL_AVAILABLE = timedelta(minutes=3).total_seconds()
MOST_IN_A_ROLL_CALL = 100
# A press that is older than this is ignored, since a restored entity shows its last press's time.
LATEST_PRESS = timedelta(seconds=5)
# If an integration has this many devices and all are unavailable, the integration is at fault.
FEWEST_IN_AN_OUTAGE = 3


class HomeAssistantInterpreter:
    """Turns entities' states and their changes into route events."""

    def __init__(self, writes: Writes) -> None:
        self._writes = writes
        self.outages: dict[str, Origin] = {}
        """The integrations that have lost all their devices, each with the origin of one such
        device.
        """

    def fetched(self, thing: Thing, seen: EntityState, now: float) -> list[RouteEvent]:
        """Take a state that was fetched: on connecting, or because the entity is new."""
        thing.absent_from = now + RECONNECTING if seen.entity.unavailable else math.inf
        thing.suspected = False
        return self._take_record(thing, seen)

    def changed(self, thing: Thing, seen: EntityState, age: float, now: float) -> list[RouteEvent]:
        was, before, entity = thing.entity, thing.state, seen.entity
        if entity.unavailable:
            thing.entity, thing.absent_from = entity, min(thing.absent_from, now + BLIP)
            return [Doubted(thing.address)]
        thing.absent_from, thing.suspected = math.inf, False
        press = self._press(thing, entity)
        if was is None or was.unavailable or entity.attributes.assumed_state:
            events = self._take_record(thing, seen)
        else:
            thing.entity, thing.state = seen
            updates = {f: v for f, v in seen.state.items() if f not in before or before[f] != v}
            events = self._lapsed(thing, before) if entity.known else [Doubted(thing.address)]
            if updates or press:
                thing.told_at = thing.told_at if thing.untold else now - age
                events.append(Reported(thing.address, updates, age))
        return [*events, Pressed(thing.address, press, age)] if press else events

    def read(self, thing: Thing, now: float) -> tuple[ReadOutcome, State, str]:
        """Answer a read from the record. Call it only just after a round trip has come back."""
        write = self._writes.latest(thing, now)
        if thing.unavailable:
            if now < thing.absent_from:
                return ReadOutcome.BUSY, {}, "briefly_unavailable"
            if thing.origin.integration in self.outages:
                return ReadOutcome.BUSY, {}, "integration_down"
            return ReadOutcome.NO_ANSWER, {}, "unavailable"
        if thing.entity is None or thing.assumed:
            return ReadOutcome.REFUSED, {}, "cannot_be_read"
        if not (thing.entity.known or thing.stateless):
            return ReadOutcome.BUSY, {}, "nothing_reported"
        if write and write.failure:
            return ReadOutcome.BUSY, {}, write.failure
        moving = thing.entity.under_way and thing.entity.domain in ("cover", "valve")
        if moving or (write and self._writes.are_open(thing)):
            return ReadOutcome.BUSY, {}, "still_moving" if moving else "call_unfinished"
        state = thing.battery | thing.state
        # An old value that still stands after a write is not the thing's answer to that write.
        for field, wanted in write.wanted.items() if write else ():
            unmoved = write and field in state and state[field] == write.before.get(field)
            if unmoved and not agrees(field, wanted, state[field], thing.info.limits.get(field)):
                del state[field]
        thing.told_at, thing.untold = now, write is not None
        return ReadOutcome.STATE, state, ""

    def roll_call(self, things: Iterable[Thing], now: float) -> list[RouteEvent]:
        """Report the things that have gone, and those that are still there and due a report.

        Call it only just after a round trip. A result of `MOST_IN_A_ROLL_CALL` events may have left
        some things for the next call.
        """
        events: list[RouteEvent] = []
        for thing in things:
            if len(events) == MOST_IN_A_ROLL_CALL:
                break
            if thing.unavailable:
                if now >= thing.absent_from and not thing.suspected:
                    thing.suspected = True
                    events.append(Suspected(thing.address))
            elif thing.untold or now >= thing.told_at + STILL_AVAILABLE:
                if self._writes.latest(thing, now) and thing.told_at > -math.inf:
                    continue
                untold = thing.untold
                outcome, state, _ = self.read(thing, now)
                if outcome is ReadOutcome.STATE:
                    address = thing.address
                    events.append(
                        Reported(address, state, standing=True) if untold else Heard(address)
                    )
        return events

    def find_outages(self, things: Iterable[Thing], now: float) -> bool:
        """Update `outages`, and return whether they changed.

        When an outage ends, the things that are still unavailable get time to return.
        """
        lost: dict[str, list[Thing]] = defaultdict(list)
        working = {""}
        for thing in things:
            if thing.unavailable:
                lost[thing.origin.integration].append(thing)
            else:
                working.add(thing.origin.integration)
        before, self.outages = self.outages, {}
        for integration, gone in lost.items():
            many = len({thing.origin.device for thing in gone}) >= FEWEST_IN_AN_OUTAGE
            if many and integration not in working:
                if any(now >= thing.absent_from for thing in gone):
                    self.outages[integration] = gone[0].origin
            elif integration in before:
                for thing in gone:
                    thing.absent_from, thing.suspected = now + RECONNECTING, False
        return before.keys() != self.outages.keys()

    def _take_record(self, thing: Thing, seen: EntityState) -> list[RouteEvent]:
        before, (thing.entity, state) = thing.state, seen
        thing.untold, thing.told_at = True, -math.inf
        if not seen.entity.known:
            return []
        thing.state = state
        if thing.stateless:
            thing.pressed_at = seen.entity.state
        recalled = {field: value for field, value in state.items() if field != LOCK_BETWEEN}
        return [*self._lapsed(thing, before), Recalled(thing.address, recalled)]

    def _lapsed(self, thing: Thing, before: State) -> list[RouteEvent]:
        """Doubt the readings that the new state lacks. A lamp that is off keeps its last levels."""
        assert thing.entity is not None
        unknown = readings.unknown(thing.entity) if thing.entity.domain != "lock" else ()
        gone = {
            field: value
            for field, value in before.items()
            if field not in thing.state
            if field in unknown or field.startswith(("sensor.", "setting."))
        }
        return [Doubted(thing.address, gone)] if gone else []

    def _press(self, thing: Thing, entity: Entity) -> str | None:
        if not thing.stateless or entity.state == thing.pressed_at:
            return None
        try:
            fresh = abs(entity.last_updated - datetime.fromisoformat(entity.state)) <= LATEST_PRESS
        except (ValueError, TypeError):
            return None
        thing.pressed_at = entity.state
        # The hub's own press starts nothing, or a routine could start itself for ever.
        if not fresh or self._writes.are_open(thing):
            return None
        return states.PRESSES[entity.domain] or entity.attributes.event_type
