"""Turns one routine into the hub's form, with rooms resolved to their present members."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import assert_never

from hearthbeat_model import installed
from hearthbeat_model import routine as written
from hearthbeat_model.connectors import MusicOperation, SayOperation, SecurityOperation
from hearthbeat_model.routine import NotExecutable
from hearthbeat_model.state import Capability
from hearthbeat_routines.core.layout import Layout, Thing


@dataclass(frozen=True)
class Definition:
    id: str
    version: int
    routine: written.Routine


@dataclass(frozen=True)
class Lowered:
    """Nested routines are still calls."""

    routine: installed.InstalledRoutine
    obstacles: frozenset[NotExecutable]


class ThingTable:
    """Numbers things in the order in which routines first use them."""

    def __init__(self) -> None:
        self.rows: list[installed.Thing] = []
        self._numbers: dict[str, int] = {}

    def number(self, things: Iterable[Thing]) -> tuple[int, ...]:
        return tuple(self.number_one(thing) for thing in things)

    def number_one(self, thing: Thing) -> int:
        if thing.id not in self._numbers:
            self._numbers[thing.id] = len(self.rows)
            self.rows.append(installed.Thing(thing.id, thing.address))
        return self._numbers[thing.id]


def lower(definition: Definition, layout: Layout, table: ThingTable) -> Lowered:
    routine = definition.routine
    lowering = _Lowering(layout, table)
    triggers = [lowering.trigger(trigger) for trigger in routine.when]
    conditions = [lowering.condition(condition) for condition in routine.only]
    result = installed.InstalledRoutine(
        id=definition.id,
        v=definition.version,
        when=tuple(filter(None, triggers)),
        only=tuple(filter(None, conditions)),
        do=tuple(lowering.step(step) for step in routine.do),
        enabled=routine.enabled,
        urgent=routine.urgent,
        origin=routine.origin,
    )
    if not routine.security_consent and any(step.kind == "security" for step in routine.do):
        lowering.obstacles.add(NotExecutable.SECURITY_CONSENT)
    return Lowered(result, frozenset(lowering.obstacles))


class _Lowering:
    def __init__(self, layout: Layout, table: ThingTable) -> None:
        self._layout = layout
        self._table = table
        self.obstacles: set[NotExecutable] = set()

    def trigger(self, trigger: written.Trigger) -> installed.InstalledTrigger | None:
        match trigger:
            case written.TimeTrigger():
                return installed.At(k="time", at=trigger.at)
            case written.SunTrigger():
                return installed.Sun(k="sun", event=trigger.event, offset=trigger.offset_minutes)
            case written.StateTest():
                reading = self._reading(trigger)
                return reading if _enabled(self._thing(trigger.thing_id)) else None
            case written.PresenceTest():
                presence = self._presence(trigger)
                return presence if presence and presence.t else None
            case written.ButtonTrigger():
                for button in _enabled(self._watched(trigger.thing_id, Capability.BUTTON)):
                    number = self._table.number_one(button)
                    return installed.Press(k="button", t=number, action=trigger.action)
                return None
            case written.PhraseTrigger():
                return None
            case _:
                assert_never(trigger)

    def condition(self, condition: written.Condition) -> installed.InstalledCondition | None:
        """None only with an obstacle, so that conditions that reach a hub keep their positions."""
        match condition:
            case written.TimeCondition():
                return installed.Window(k="time", after=condition.after, before=condition.before)
            case written.DaysCondition():
                return installed.Days(k="days", days=condition.days)
            case written.SunCondition():
                return installed.Daylight(k="sun", up=condition.is_ is written.SunPosition.UP)
            case written.StateTest():
                return self._reading(condition)
            case written.PresenceTest():
                presence = self._presence(condition)
                if presence and not presence.t:
                    self.obstacles.add(NotExecutable.MISSING_THING)
                return presence
            case _:
                assert_never(condition)

    def step(self, step: written.Step) -> installed.InstalledStep:
        match step:
            case written.ThingStep():
                return self._thing_step(step)
            case written.RoomStep():
                return self._room_step(step)
            case written.WaitStep():
                return installed.Wait(k="wait", s=step.seconds)
            case written.NotifyStep():
                return installed.Notify(k="notify", text=step.text)
            case written.SayStep():
                speakers = self._required(self._speakers(step.room_ids))
                voices = self._table.number(_one_a_room(_enabled(speakers)))
                return installed.Effects(
                    k="say", t=voices, op=SayOperation(kind="say", text=step.text)
                )
            case written.MusicStep():
                return self._music_step(step)
            case written.SecurityStep():
                panels = self._table.number(
                    _enabled(self._thing(step.thing_id, Capability.SECURITY))
                )
                arm = SecurityOperation(kind="security", mode=step.mode)
                return installed.Effects(k="security", t=panels, op=arm)
            case written.RoutineStep():
                return installed.Call(k="routine", id=step.routine_id)
            case _:
                assert_never(step)

    def _reading(self, test: written.StateTest) -> installed.Reading | None:
        for thing in self._watched(test.thing_id, test.field):
            return installed.Reading(
                k="state",
                t=self._table.number_one(thing),
                field=test.field,
                op=test.op,
                value=test.value,
                hold=test.for_seconds or 0,
            )
        return None

    def _presence(self, test: written.PresenceTest) -> installed.Presence | None:
        if test.source is written.PresenceSource.PHONE:
            self.obstacles.add(NotExecutable.PHONE_PRESENCE)
            return None
        sensors = self._required([t for t in self._room(test.room_id) if t.senses_occupancy])
        on_hub = [sensor for sensor in sensors if sensor.address is not None]
        if sensors and not on_hub:
            self.obstacles.add(NotExecutable.CLOUD_STATE)
        return installed.Presence(
            k="presence",
            t=self._table.number(_enabled(on_hub)),
            occupied=test.is_ is written.Occupancy.OCCUPIED,
            hold=test.for_seconds or 0,
        )

    def _thing_step(self, step: written.ThingStep) -> installed.Writes:
        for thing in _enabled(self._thing(step.thing_id, *step.set)):
            return installed.Writes(
                k="thing",
                w=(installed.Write(self._table.number([thing]), step.set),),
                confirm=step.wait_for_result,
                ready=self._announcement(step, thing),
            )
        return installed.Writes(
            k="thing", w=(), confirm=step.wait_for_result or step.wait_for_ready
        )

    def _announcement(
        self, step: written.ThingStep, machine: Thing
    ) -> installed.Announcement | None:
        if not written.starts_coffee(step.set):
            return None
        rooms = step.ready_room_ids or ([machine.room_id] if machine.room_id else [])
        voices = self._table.number(_one_a_room(_enabled(self._speakers(rooms))))
        if not (voices or step.wait_for_ready):
            return None
        text = f"{machine.name} is ready."
        return installed.Announcement(t=voices, text=text, wait=step.wait_for_ready)

    def _room_step(self, step: written.RoomStep) -> installed.Writes:
        excluded = set(step.exclude_thing_ids or ())
        alike: dict[tuple[str, ...], list[Thing]] = {}
        for thing in _enabled(self._room(step.room_id)):
            if thing.id not in excluded and (share := thing.share_of(step.set)):
                alike.setdefault(tuple(share), []).append(thing)
        writes = [
            installed.Write(self._table.number(things), things[0].share_of(step.set))
            for things in alike.values()
        ]
        return installed.Writes(k="room", w=tuple(writes))

    def _music_step(self, step: written.MusicStep) -> installed.Effects:
        speakers = (
            self._required(self._speakers([step.room_id]))
            if step.room_id
            else self._thing(step.thing_id or "", Capability.SPEAKER)
        )
        music = MusicOperation(
            kind="music", action=step.action, media=step.media, volume=step.volume
        )
        return installed.Effects(k="music", t=self._table.number(_enabled(speakers)), op=music)

    def _speakers(self, room_ids: Sequence[str]) -> list[Thing]:
        rooms = (self._room(room_id) for room_id in dict.fromkeys(room_ids))
        return [thing for room in rooms for thing in room if thing.has(Capability.SPEAKER)]

    def _watched(self, thing_id: str, need: str) -> list[Thing]:
        things = self._thing(thing_id, need)
        if any(thing.address is None for thing in things):
            self.obstacles.add(NotExecutable.CLOUD_STATE)
        return things

    def _thing(self, thing_id: str, *needs: str) -> list[Thing]:
        """That thing, or nothing if it is gone or has lost a capability."""
        thing = self._layout.things.get(thing_id)
        return self._required([thing] if thing and all(map(thing.has, needs)) else [])

    def _room(self, room_id: str | None) -> Sequence[Thing]:
        if room_id is not None and room_id not in self._layout.rooms:
            self.obstacles.add(NotExecutable.MISSING_THING)
        return self._layout.members(room_id)

    def _required(self, things: list[Thing]) -> list[Thing]:
        if not things:
            self.obstacles.add(NotExecutable.MISSING_THING)
        return things


def _enabled(things: Iterable[Thing]) -> list[Thing]:
    return [thing for thing in things if thing.enabled]


def _one_a_room(speakers: Iterable[Thing]) -> Iterable[Thing]:
    """Two speakers in a room would talk over each other."""
    return {speaker.room_id: speaker for speaker in speakers}.values()
