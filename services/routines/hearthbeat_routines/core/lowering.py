"""Turns one routine into the hub's form, with rooms resolved to their present members.

What the home lacks is a `Gap`. It stops the routine in a condition, in a step that is waited for,
or in every trigger. Any other step keeps an action for it, which fails, and the rest goes on.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import assert_never

from hearthbeat_model import installed
from hearthbeat_model import routine as written
from hearthbeat_model.connectors import MusicOperation, SayOperation, SecurityOperation
from hearthbeat_model.reasons import explain
from hearthbeat_model.routine import NotExecutable
from hearthbeat_model.state import Capability
from hearthbeat_model.wanted import can_fade
from hearthbeat_routines.core.layout import Layout, Thing

# No device has this address, so a hub fails a write to it at once, with or without the internet.
NOWHERE = "-"


class Lack(StrEnum):
    MISSING_THING = auto()
    MISSING_ROOM = auto()
    LOST_CAPABILITY = auto()
    NO_SPEAKER = auto()
    NO_SENSOR = auto()
    LEFT_OUT = auto()


@dataclass(frozen=True)
class Gap:
    lack: Lack
    id: str
    """Of the thing or the room."""
    name: str

    @property
    def explanation(self) -> str:
        return explain(self.lack, self.name)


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
    gaps: tuple[Gap, ...]
    stopped_by: tuple[Gap, ...]
    """The gaps that it cannot run with."""


class ThingTable:
    """Numbers things in the order in which routines first use them."""

    def __init__(self, rows: Iterable[installed.Thing] = ()) -> None:
        self.rows = list(rows)
        self._numbers = {row.id: number for number, row in enumerate(self.rows)}

    def number(self, things: Iterable[Thing]) -> tuple[int, ...]:
        return tuple(self.number_one(thing) for thing in things)

    def number_one(self, thing: Thing) -> int:
        if thing.id not in self._numbers:
            self._numbers[thing.id] = len(self.rows)
            self.rows.append(installed.Thing(thing.id, thing.address))
        return self._numbers[thing.id]


def children(routine: written.Routine) -> list[str]:
    nested = (step.routine_id for step in routine.do if isinstance(step, written.RoutineStep))
    return list(dict.fromkeys(nested))


def lower(
    definition: Definition, layout: Layout, table: ThingTable, left_out: Collection[str] = ()
) -> Lowered:
    """The things that are `left_out` are treated as if they were disabled."""
    routine = definition.routine
    lowering = _Lowering(layout, table, left_out)
    gaps = lowering.gaps
    triggers = [lowering.trigger(trigger) for trigger in routine.when]
    # A trigger has one gap at most.
    stopped_by = list(gaps) if len(gaps) == len(triggers) else []
    first = len(gaps)
    conditions = [lowering.condition(condition) for condition in routine.only]
    stopped_by += gaps[first:]
    steps = []
    for step in routine.do:
        first = len(gaps)
        steps.append(lowering.step(step))
        if isinstance(step, written.ThingStep) and (step.wait_for_result or step.wait_for_ready):
            stopped_by += gaps[first:]
    result = installed.InstalledRoutine(
        id=definition.id,
        v=definition.version,
        when=tuple(filter(None, triggers)),
        only=tuple(filter(None, conditions)),
        do=tuple(steps),
        enabled=routine.enabled,
        urgent=routine.urgent,
        origin=routine.origin,
    )
    if stopped_by:
        lowering.obstacles.add(NotExecutable.MISSING_THING)
    return Lowered(
        result, frozenset(lowering.obstacles), (*gaps, *lowering.waiting), tuple(stopped_by)
    )


class _Lowering:
    def __init__(self, layout: Layout, table: ThingTable, left_out: Collection[str]) -> None:
        self._layout = layout
        self._table = table
        self._left_out = left_out
        self.obstacles: set[NotExecutable] = set()
        self.gaps: list[Gap] = []
        self.waiting: list[Gap] = []
        """The things that were left out, which never stop a routine."""

    def trigger(self, trigger: written.Trigger) -> installed.InstalledTrigger | None:
        match trigger:
            case written.TimeTrigger():
                return installed.At(k="time", at=trigger.at)
            case written.SunTrigger():
                return installed.Sun(k="sun", event=trigger.event, offset=trigger.offset_minutes)
            case written.StateTest():
                acting = self._acting(self._watched(trigger.thing_id, trigger.field))
                return self._reading(trigger) if acting else None
            case written.PresenceTest():
                presence = self._presence(trigger)
                return presence if presence and presence.t else None
            case written.ButtonTrigger():
                for button in self._acting(self._watched(trigger.thing_id, Capability.BUTTON)):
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
                    self._lacks(Lack.NO_SENSOR, condition.room_id)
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
                return self._say_step(step)
            case written.MusicStep():
                return self._music_step(step)
            case written.SecurityStep():
                panels = self._table.number(self._target(step.thing_id, Capability.SECURITY))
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
        if self._is_deleted(test.room_id):
            return None
        sensors = [t for t in self._layout.members(test.room_id) if t.senses_occupancy]
        if not sensors:
            self._lacks(Lack.NO_SENSOR, test.room_id)
            return None
        on_hub = [sensor for sensor in sensors if sensor.address is not None]
        if not on_hub:
            self.obstacles.add(NotExecutable.CLOUD_STATE)
        watched = _enabled(on_hub)
        if any(sensor.id not in self._left_out for sensor in watched):
            watched = self._acting(watched)
        return installed.Presence(
            k="presence",
            t=self._table.number(watched),
            occupied=test.is_ is written.Occupancy.OCCUPIED,
            hold=test.for_seconds or 0,
        )

    def _thing_step(self, step: written.ThingStep) -> installed.Writes:
        # Without its thing, a step that is waited for would fail, and stop all later steps.
        awaited = step.wait_for_result or step.wait_for_ready
        for thing in self._target(step.thing_id, *step.set, essential=awaited):
            return installed.Writes(
                k="thing",
                w=(installed.Write(self._table.number([thing]), step.set),),
                transition_seconds=step.transition_seconds,
                confirm=step.wait_for_result,
                ready=self._announcement(step, thing),
            )
        return installed.Writes(k="thing", w=(), confirm=awaited)

    def _announcement(
        self, step: written.ThingStep, machine: Thing
    ) -> installed.Announcement | None:
        if not written.starts_coffee(step.set) or machine.address == NOWHERE:
            return None
        rooms = step.ready_room_ids or ([machine.room_id] if machine.room_id else [])
        present = [room_id for room_id in dict.fromkeys(rooms) if not self._is_deleted(room_id)]
        voices = self._table.number(_one_a_room(self._acting(self._speakers(present))))
        if not (voices or step.wait_for_ready):
            return None
        text = f"{machine.name} is ready."
        return installed.Announcement(t=voices, text=text, wait=step.wait_for_ready)

    def _room_step(self, step: written.RoomStep) -> installed.Writes:
        if step.room_id and self._is_deleted(step.room_id):
            lost = installed.Write(self._table.number([_stand_in(step.room_id)]), step.set)
            return installed.Writes(k="room", w=(lost,))
        excluded = self._layout.with_members(step.exclude_thing_ids or ())
        members = self._layout.members(step.room_id)
        alike: dict[tuple[str, ...], list[Thing]] = {}
        for thing in self._acting(
            t for t in members if t.id not in excluded and t.share_of(step.set)
        ):
            alike.setdefault(tuple(thing.share_of(step.set)), []).append(thing)
        writes = [
            installed.Write(self._table.number(things), things[0].share_of(step.set))
            for things in alike.values()
        ]
        fades = any(can_fade(write.set) for write in writes)
        seconds = step.transition_seconds if fades else None
        return installed.Writes(k="room", w=tuple(writes), transition_seconds=seconds)

    def _say_step(self, step: written.SayStep) -> installed.Effects:
        speakers = list(_one_a_room(self._voices(step.room_ids)))
        # With no speaker at all, a hub fails the step by itself and without delay.
        voices = self._table.number(speakers if self._speakers(step.room_ids) else ())
        return installed.Effects(k="say", t=voices, op=SayOperation(kind="say", text=step.text))

    def _music_step(self, step: written.MusicStep) -> installed.Effects:
        speakers = (
            self._voices([step.room_id])
            if step.room_id
            else self._target(step.thing_id or "", Capability.SPEAKER)
        )
        music = MusicOperation(
            kind="music", action=step.action, media=step.media, volume=step.volume
        )
        return installed.Effects(k="music", t=self._table.number(speakers), op=music)

    def _voices(self, room_ids: Sequence[str]) -> list[Thing]:
        """A room with no speaker is a gap only when none of the rooms has one."""
        rooms = list(dict.fromkeys(room_ids))
        speakers = self._speakers(rooms)
        lost = [room_id for room_id in rooms if self._is_deleted(room_id)]
        if not speakers:
            for room_id in (room_id for room_id in rooms if room_id not in lost):
                self._lacks(Lack.NO_SPEAKER, room_id)
            lost = rooms
        return [*self._acting(speakers), *map(_stand_in, lost)]

    def _speakers(self, room_ids: Iterable[str]) -> list[Thing]:
        members = (thing for room_id in room_ids for thing in self._layout.members(room_id))
        return [thing for thing in members if thing.has(Capability.SPEAKER)]

    def _watched(self, thing_id: str, need: str) -> list[Thing]:
        if not self._can(thing_id, need):
            return []
        thing = self._layout.things[thing_id]
        if thing.address is None:
            self.obstacles.add(NotExecutable.CLOUD_STATE)
        return [thing]

    def _target(self, thing_id: str, *needs: str, essential: bool = False) -> list[Thing]:
        """What a step that names a thing acts on, whether or not that can succeed."""
        self._can(thing_id, *needs)
        named = [self._layout.things.get(thing_id) or _stand_in(thing_id)]
        return _enabled(named) if essential else self._acting(named)

    def _acting(self, things: Iterable[Thing]) -> list[Thing]:
        acting = []
        for thing in _enabled(things):
            if thing.id in self._left_out:
                self.waiting.append(Gap(Lack.LEFT_OUT, thing.id, thing.name or "A thing"))
            else:
                acting.append(thing)
        return acting

    def _can(self, thing_id: str, *needs: str) -> bool:
        thing = self._layout.things.get(thing_id)
        if thing and all(map(thing.has, needs)):
            return True
        self._lacks(Lack.LOST_CAPABILITY if thing else Lack.MISSING_THING, thing_id)
        return False

    def _is_deleted(self, room_id: str | None) -> bool:
        if deleted := room_id is not None and room_id not in self._layout.rooms:
            self._lacks(Lack.MISSING_ROOM, room_id)
        return deleted

    def _lacks(self, lack: Lack, id: str | None) -> None:
        unnamed = "that it uses" if lack is Lack.MISSING_ROOM else "A thing that it uses"
        name = self._layout.name_of(id) or unnamed if id else "This home"
        self.gaps.append(Gap(lack, id or "", name))


def _stand_in(id: str) -> Thing:
    """For a thing that has gone, or for a room with nothing to act on."""
    return Thing(id, name="", capabilities=(), address=NOWHERE, room_id=id)


def _enabled(things: Iterable[Thing]) -> list[Thing]:
    return [thing for thing in things if thing.enabled]


def _one_a_room(speakers: Iterable[Thing]) -> Iterable[Thing]:
    """Two speakers in a room would talk over each other."""
    return {speaker.room_id: speaker for speaker in speakers}.values()
