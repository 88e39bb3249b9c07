"""Saying that a coffee machine is ready, when the run that switched it on has not waited for it."""

from functools import partial

from hearthbeat_hub.core.running.run_record import SUCCESSES
from hearthbeat_hub.core.turn import Stored, Turn, restore
from hearthbeat_hub.core.writing.cloud import READY, Cloud, Effect
from hearthbeat_model.connectors import ReadyOperation, SayOperation
from hearthbeat_model.document import Message
from hearthbeat_model.run import ActionResult


class Announcement(Message):
    run_id: str
    routine_id: str
    machine: str
    speakers: tuple[str, ...]
    text: str
    since: float


class Announcements:
    """A machine is watched again after a restart. The words are said at most once."""

    def __init__(self, turn: Turn, cloud: Cloud, stored: Stored) -> None:
        self._turn = turn
        self._cloud = cloud
        self._pending = dict(restore(stored, "announcement/", Announcement))
        self._watched: set[str] = set()

    def expect(self, announcement: Announcement) -> None:
        id = self._turn.new_id()
        self._pending[id] = announcement
        self._turn.save(f"announcement/{id}", announcement)
        self.watch()

    def withdraw(self, run_id: str) -> None:
        for id in [id for id, pending in self._pending.items() if pending.run_id == run_id]:
            self._forget(id)

    def watch(self) -> None:
        for id, pending in list(self._pending.items()):
            if id in self._watched:
                continue
            deadline = pending.since + READY
            if self._turn.now >= deadline:
                self._forget(id)
            elif self._turn.connected:
                self._watched.add(id)
                ready, then = ReadyOperation(kind="ready"), partial(self._ready, id)
                effect = Effect(pending.run_id, pending.routine_id, pending.machine, ready, then)
                effect.deadline = deadline
                self._cloud.submit(effect)

    def _ready(self, id: str, result: ActionResult, _: str | None) -> None:
        if (pending := self._pending.get(id)) is None:
            return
        self._forget(id)
        if result in SUCCESSES:
            effect = partial(Effect, pending.run_id, pending.routine_id)
            speech = SayOperation(kind="say", text=pending.text)
            for speaker in pending.speakers:
                self._cloud.submit(effect(speaker, speech, lambda result, reason: None))

    def _forget(self, id: str) -> None:
        del self._pending[id]
        self._watched.discard(id)
        self._turn.save(f"announcement/{id}", None)
        self._turn.durable = True
