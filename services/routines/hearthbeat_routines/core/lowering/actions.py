"""The steps that act on things, in the hub's form."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from hearthbeat_model import installed
from hearthbeat_model import routine as written
from hearthbeat_model.connectors import SecurityOperation
from hearthbeat_model.state import Capability
from hearthbeat_model.wanted_state import can_fade
from hearthbeat_routines.core.layout import Thing
from hearthbeat_routines.core.lowering.finder import NOWHERE, Finder, Lack, stand_in


@dataclass(frozen=True)
class Actions:
    find: Finder

    def thing(self, step: written.ThingStep) -> installed.Writes:
        # Without its thing, a step that is waited for would fail, and stop all later steps.
        awaited = is_awaited(step)
        for thing in self.find.target(step.thing_id, *step.set, essential=awaited):
            return installed.Writes(
                k="thing",
                w=(installed.Write(self._number([thing]), step.set),),
                transition_seconds=step.transition_seconds,
                confirm=step.wait_for_result,
                ready=self._announcement(step, thing),
            )
        return installed.Writes(k="thing", w=(), confirm=awaited)

    def room(self, step: written.RoomStep) -> installed.Writes:
        if step.room_id and self.find.is_deleted(step.room_id):
            lost = installed.Write(self._number([stand_in(step.room_id)]), step.set)
            return installed.Writes(k="room", w=(lost,))
        excluded = self.find.layout.with_members(step.exclude_thing_ids or ())
        members = self.find.layout.members(step.room_id)
        alike: dict[tuple[str, ...], list[Thing]] = {}
        for thing in self.find.acting(
            t for t in members if t.id not in excluded and t.share_of(step.set)
        ):
            alike.setdefault(tuple(thing.share_of(step.set)), []).append(thing)
        writes = [
            installed.Write(self._number(things), things[0].share_of(step.set))
            for things in alike.values()
        ]
        fades = any(can_fade(write.set) for write in writes)
        seconds = step.transition_seconds if fades else None
        return installed.Writes(k="room", w=tuple(writes), transition_seconds=seconds)

    def say(self, step: written.SayStep) -> installed.Effects:
        speakers = list(_one_a_room(self._voices(step.room_ids)))
        # With no speaker at all, a hub fails the step by itself and without delay.
        voices = self._number(speakers if self._speakers(step.room_ids) else ())
        return installed.Effects(k="say", t=voices, op=installed.Speech(kind="say", text=step.text))

    def music(self, step: written.MusicStep) -> installed.Effects:
        speakers = (
            self._voices([step.room_id])
            if step.room_id
            else self.find.target(step.thing_id or "", Capability.SPEAKER)
        )
        music = installed.Music(
            kind="music", action=step.action, media=step.media, volume=step.volume
        )
        return installed.Effects(k="music", t=self._number(speakers), op=music)

    def security(self, step: written.SecurityStep) -> installed.Effects:
        panels = self._number(self.find.target(step.thing_id, Capability.SECURITY))
        arm = SecurityOperation(kind="security", mode=step.mode)
        return installed.Effects(k="security", t=panels, op=arm)

    def remember(self, step: written.RememberStep) -> installed.Remember:
        layout = self.find.layout
        if step.room_id:
            members = () if self.find.is_deleted(step.room_id) else layout.members(step.room_id)
            things = self.find.on_the_hub([thing for thing in members if thing.restorable])
        else:
            named = [thing.id for id in step.thing_ids or () for thing in self.find.watched(id)]
            # A group's state says nothing of how each of its lamps was set.
            each = (layout.things[id] for id in sorted(layout.with_members(named)))
            things = [thing for thing in each if thing.restorable and not thing.members]
        alike: dict[tuple[str, ...], list[Thing]] = {}
        for thing in self.find.acting(things):
            alike.setdefault(thing.restorable, []).append(thing)
        kept = (installed.Kept(self._number(things), fields) for fields, things in alike.items())
        return installed.Remember(k="remember", name=step.name, w=tuple(kept))

    def _announcement(
        self, step: written.ThingStep, machine: Thing
    ) -> installed.Announcement | None:
        if not written.starts_coffee(step.set) or machine.address == NOWHERE:
            return None
        rooms = step.ready_room_ids or ([machine.room_id] if machine.room_id else [])
        present = [id for id in dict.fromkeys(rooms) if not self.find.is_deleted(id)]
        voices = self._number(_one_a_room(self.find.acting(self._speakers(present))))
        if not (voices or step.wait_for_ready):
            return None
        text = f"{machine.name} is ready."
        return installed.Announcement(t=voices, text=text, wait=step.wait_for_ready)

    def _voices(self, room_ids: Sequence[str]) -> list[Thing]:
        """The rooms' speakers. A room with none is a gap only when none of the rooms has one."""
        rooms = list(dict.fromkeys(room_ids))
        speakers = self._speakers(rooms)
        lost = [room_id for room_id in rooms if self.find.is_deleted(room_id)]
        if not speakers:
            for room_id in (room_id for room_id in rooms if room_id not in lost):
                self.find.lacks(Lack.NO_SPEAKER, room_id)
            lost = rooms
        return [*self.find.acting(speakers), *map(stand_in, lost)]

    def _speakers(self, room_ids: Iterable[str]) -> list[Thing]:
        return [thing for room_id in room_ids for thing in self.find.layout.speakers(room_id)]

    def _number(self, things: Iterable[Thing]) -> tuple[int, ...]:
        return self.find.table.number(things)


def is_awaited(step: written.Step) -> bool:
    return isinstance(step, written.ThingStep) and (step.wait_for_result or step.wait_for_ready)


def _one_a_room(speakers: Iterable[Thing]) -> Iterable[Thing]:
    """One speaker for each room, since two would talk over each other."""
    return {speaker.room_id: speaker for speaker in speakers}.values()
