"""Fires `mqtt` and `event` triggers.

Others can send these at any rate, so starts are rate limited. Routines can cause them too, so the
hub matches them with what it sent, in order to find loops.
"""

import logging
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import NamedTuple

from pydantic import JsonValue

from hearthbeat_hub.core.triggers.occasion import Occasion
from hearthbeat_hub.core.triggers.payloads import has, json_in, payload_is, storable
from hearthbeat_hub.core.triggers.subscriber import Subscriber
from hearthbeat_hub.core.turn import Turn
from hearthbeat_hub.outward import EventReceived, MessageReceived, PublishRequest, as_text
from hearthbeat_model.installed import HomeAssistantEvent, MqttMessage
from hearthbeat_model.outward_values import topic_matches
from hearthbeat_model.run import Cause

log = logging.getLogger(__name__)

# Messages start a routine this often in a burst, and beyond that once in each pause.
BURST = 60
PAUSE = timedelta(seconds=10).total_seconds()
# How long the hub's own message may take to come back from the broker.
ECHO = timedelta(seconds=30).total_seconds()
MOST_ECHOES = 256
# An event that no device made, this soon after a `call` step, is taken to be caused by the call.
CONSEQUENCE_OF_A_CALL = timedelta(seconds=1).total_seconds()

MessageTrigger = MqttMessage | HomeAssistantEvent


class _Sent(NamedTuple):
    message: tuple[str, str] | None
    """A topic and a payload, or None for a call."""
    chain: int
    until: float


@dataclass(slots=True)
class _Allowance:
    """One routine's rate limit."""

    whole_at: float
    """When the routine will be allowed a full burst again."""
    waiting: Occasion | None = None
    """The newest message over the limit. It runs later, so the end of a flood is not lost."""
    warned: bool = False


class MessageTriggers:
    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._by_name: dict[str, tuple[Subscriber, list[MessageTrigger]]] = {}
        self._allowances: dict[str, _Allowance] = {}
        self._sent: deque[_Sent] = deque(maxlen=MOST_ECHOES)

    def follow(self, subscriber: Subscriber, triggers: Iterable[MessageTrigger]) -> None:
        wanted, before = list(triggers), self._by_name.get(subscriber.name)
        if before and before[1] != wanted:
            self.drop(subscriber.name)
        if wanted:
            self._by_name[subscriber.name] = subscriber, wanted

    def drop(self, name: str) -> None:
        if self._by_name.pop(name, None):
            self._allowances.pop(name, None)
            self._turn.timers.cancel(("messages", name))

    def published(self, request: PublishRequest, chain: int) -> None:
        message = request.topic, as_text(request.payload)
        self._sent.append(_Sent(message, chain, self._turn.now + ECHO))

    def called(self, chain: int) -> None:
        self._sent.append(_Sent(None, chain, self._turn.now + CONSEQUENCE_OF_A_CALL))

    def received(self, message: MessageReceived) -> None:
        topic, payload, parsed = message.topic, message.payload, json_in(message.payload)
        chain = 0
        if echoes := self._recent((topic, payload)):
            self._sent.remove(echoes[0])
            chain = echoes[0].chain

        def is_wanted(trigger: MessageTrigger) -> bool:
            if not (isinstance(trigger, MqttMessage) and topic_matches(trigger.topic, topic)):
                return False
            return trigger.payload is None or payload_is(trigger.payload, payload, parsed)

        facts = {"topic": topic, "payload": storable(payload), "json": parsed}
        self._tell(is_wanted, Cause.MQTT, chain, message.max_age, facts)

    def happened(self, event: EventReceived) -> None:
        data = storable(event.data)
        chain = max((call.chain for call in self._recent(None) if event.by_call), default=0)

        def is_wanted(trigger: MessageTrigger) -> bool:
            if not (isinstance(trigger, HomeAssistantEvent) and trigger.event == event.event):
                return False
            return has(data, trigger.data or {})

        self._tell(
            is_wanted, Cause.EVENT, chain, event.max_age, {"event": event.event, "data": data}
        )

    def _recent(self, message: tuple[str, str] | None) -> list[_Sent]:
        now = self._turn.now
        while self._sent and self._sent[0].until < now:
            self._sent.popleft()
        return [sent for sent in self._sent if sent.message == message and sent.until >= now]

    def _tell(
        self,
        is_wanted: Callable[[MessageTrigger], bool],
        cause: Cause,
        chain: int,
        age: float,
        facts: dict[str, JsonValue],
    ) -> None:
        for subscriber, triggers in list(self._by_name.values()):
            if trigger := next(filter(is_wanted, triggers), None):
                occasion = Occasion(
                    cause=cause,
                    due=self._turn.now,
                    chain=chain,
                    age=age,
                    id=trigger.id,
                    facts=facts,
                )
                if subscriber.is_wait:
                    subscriber.fire(occasion)
                else:
                    self._admit(subscriber.name, occasion)

    def _admit(self, name: str, occasion: Occasion) -> None:
        turn = self._turn
        allowance = self._allowances.setdefault(name, _Allowance(turn.now))
        allowance.warned &= allowance.whole_at > turn.now
        is_waiting, allowance.waiting = allowance.waiting is not None, occasion
        if is_waiting:
            return
        if (free_at := allowance.whole_at - (BURST - 1) * PAUSE) <= turn.now:
            self._start(name)
            return
        turn.timers.set(("messages", name), free_at, partial(self._start, name))
        if not allowance.warned:
            allowance.warned = True
            log.warning("Messages flood the routine %r, which now starts every %d s.", name, PAUSE)

    def _start(self, name: str) -> None:
        allowance, (subscriber, _) = self._allowances[name], self._by_name[name]
        occasion, allowance.waiting = allowance.waiting, None
        allowance.whole_at = max(allowance.whole_at, self._turn.now) + PAUSE
        if occasion:
            # Without this, a power cut just after the run's first write would leave no record of
            # the run.
            self._turn.durable = True
            subscriber.fire(occasion)
