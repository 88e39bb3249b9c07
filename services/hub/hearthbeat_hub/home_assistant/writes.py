"""Sends each write's service calls, once, and remembers how each thing's latest write went."""

import logging
from collections import deque
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from hearthbeat_hub.home_assistant import settings, states
from hearthbeat_hub.home_assistant.conversation import CommandAnswer, Conversation
from hearthbeat_hub.home_assistant.mapping import calls
from hearthbeat_hub.home_assistant.mapping.calls import REFUSALS, Call, Impossible
from hearthbeat_hub.home_assistant.mapping.entities import Entity
from hearthbeat_hub.home_assistant.things import Thing
from hearthbeat_hub.route import Doubted, Reported, RouteEvent, WriteFailed
from hearthbeat_model.state import State
from hearthbeat_model.wanted_state import choice_for, misfit

log = logging.getLogger(__name__)

# How long a write is remembered, which is longer than the engine waits for its confirmation.
JUDGING = timedelta(seconds=35).total_seconds()
# The later calls of a write wait for the earlier, and are dropped if that takes longer than this.
LATEST_CALL = timedelta(seconds=10).total_seconds()


@dataclass(eq=False, slots=True)
class Write:
    wanted: State
    before: State
    sent_at: float
    judged_until: float
    unsent: deque[Call]
    unanswered: int = 0
    failure: str = ""


class Writes:
    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._latest: dict[str, Write] = {}
        self._unanswered: dict[str, int] = {}

    def start(
        self, thing: Thing, wanted: State, fade: float | None, degrees: str, now: float
    ) -> None:
        """Send a write's first call. Raises `Impossible` before anything is sent."""
        if thing.entity is None or not wanted.keys() <= {*thing.info.fields}:
            raise Impossible("unsupported_field")
        # Home Assistant would do nothing, and call that a success.
        if thing.unavailable:
            raise Impossible("unavailable")
        limits = thing.info.limits
        if any(misfit(field, value, limits.get(field)) for field, value in wanted.items()):
            raise Impossible("invalid_value")
        wanted = {f: choice_for(value, limits.get(f)) or value for f, value in wanted.items()}
        unsent = deque(_calls(thing.entity, wanted, degrees, fade))
        earlier = self.latest(thing, now)
        # What is left of an earlier write must not come after this one.
        while earlier and earlier.unsent and now <= earlier.sent_at + LATEST_CALL:
            self._send_next(thing, earlier)
        write = Write(wanted, thing.state, now, now + JUDGING + (fade or 0), unsent)
        self._latest[thing.address], thing.untold = write, True
        self._send_next(thing, write)

    def latest(self, thing: Thing, now: float) -> Write | None:
        """The thing's latest write, while the engine may still be waiting for its confirmation."""
        write = self._latest.get(thing.address)
        if write and now > write.judged_until:
            del self._latest[thing.address]
            return None
        return write

    def are_open(self, thing: Thing) -> bool:
        return thing.address in self._unanswered

    def connection_lost(self) -> None:
        self._unanswered.clear()
        for write in self._latest.values():
            if write.unanswered:
                write.unanswered, write.failure = 0, "home_assistant_down"
                write.unsent.clear()

    def _send_next(self, thing: Thing, write: Write) -> None:
        write.unanswered += 1
        self._unanswered[thing.address] = self._unanswered.get(thing.address, 0) + 1
        then = partial(self._answered, thing, write)
        self._conversation.send("call_service", then, **write.unsent.popleft().message())

    def _answered(
        self, thing: Thing, write: Write, answer: CommandAnswer, now: float
    ) -> list[RouteEvent]:
        address, fields = thing.address, tuple(write.wanted)
        write.unanswered -= 1
        if others := self._unanswered.pop(address) - 1:
            self._unanswered[address] = others
        if answer.error:
            log.warning(
                "Home Assistant answered a call for %r: %.300r", thing.info.name, answer.message
            )
            write.unsent.clear()
            write.failure = "refused" if answer.error in REFUSALS else "home_assistant_error"
            return [WriteFailed(address, fields, write.failure, sent=True)]
        if write.unsent and now <= write.sent_at + LATEST_CALL:
            self._send_next(thing, write)
        if write.unanswered or write.unsent:
            return []
        if thing.assumed:
            return [WriteFailed(address, fields, "assumed_state", sent=True)]
        word = write.wanted.get(settings.ACTION)
        action = settings.actions_of(thing.entity).get(str(word)) if thing.entity else None
        if action and not action.shown_by and not thing.unavailable:
            # The action is over as soon as it is done, so it does not stay in the thing's state.
            done: State = {settings.ACTION: action.word}
            return [Reported(address, done), Doubted(address, done)]
        return []


def _calls(entity: Entity, wanted: State, degrees: str, fade: float | None) -> list[Call]:
    if states.is_mapped(entity):
        return calls.for_state(wanted, entity, degrees, fade)
    made = [
        row.call(entity, wanted[row.field]) for row in settings.of(entity) if row.field in wanted
    ]
    if action := settings.actions_of(entity).get(str(wanted.get(settings.ACTION))):
        made.append(Call(entity.entity_id, action.service))
    # The entity may have lost a feature since it was last described.
    if len(made) < len(wanted):
        raise Impossible("unsupported_field")
    return made
