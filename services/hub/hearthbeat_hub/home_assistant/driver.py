"""The route through Home Assistant. Feed it the socket's messages and send what `drain` gives."""

import logging
import math
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from functools import partial
from typing import Any

from pydantic import JsonValue, ValidationError

from hearthbeat_hub.home_assistant import remotes, survey
from hearthbeat_hub.home_assistant.conversation import CommandAnswer, Conversation, OnAnswer
from hearthbeat_hub.home_assistant.directory import (
    Directory,
    EntityState,
    address_of,
    battery_of,
    is_wanted,
)
from hearthbeat_hub.home_assistant.evidence import MOST_IN_A_ROLL_CALL, HomeAssistantInterpreter
from hearthbeat_hub.home_assistant.lock_guard import LockGuard
from hearthbeat_hub.home_assistant.mapping.calls import Impossible
from hearthbeat_hub.home_assistant.mapping.entities import Registries
from hearthbeat_hub.home_assistant.reads import Reads
from hearthbeat_hub.home_assistant.restarts import STARTED, Restarts
from hearthbeat_hub.home_assistant.things import Thing
from hearthbeat_hub.home_assistant.trigger_events import TriggerEvents
from hearthbeat_hub.home_assistant.writes import Writes
from hearthbeat_hub.message_flow import CHECK_EVERY, Flow
from hearthbeat_hub.route import (
    Heard,
    InventoryChanged,
    OwnerMark,
    Pong,
    Pressed,
    ReadFinished,
    Reported,
    RouteChanged,
    RouteEvent,
    Skipped,
    WriteFailed,
)
from hearthbeat_hub.route_records import RouteRecords
from hearthbeat_model.agreement import agrees
from hearthbeat_model.state import ReadOutcome, State, Value
from hearthbeat_mqtt.message import Message

log = logging.getLogger(__name__)

COMING_UP = timedelta(seconds=10).total_seconds()
BETWEEN_ROLL_CALLS = timedelta(seconds=1).total_seconds()
# The least time between inventories, since a change to one thing's description sends them all.
BETWEEN_LISTINGS = timedelta(seconds=10).total_seconds()
_NEEDS_ADMINISTRATOR = Skipped(
    "ZHA's and deCONZ's remotes",
    "Home Assistant tells their presses only to an administrator's token",
)


class Driver:
    """Implements `Route` for one Home Assistant."""

    def __init__(self) -> None:
        self.memory = RouteRecords("home_assistant/")
        self._conversation = Conversation(self._heard)
        self._checks: list[Message] = []
        self._flow = Flow("", self._checks, CHECK_EVERY)
        self._survey = survey.Survey(self._conversation, self._surveyed)
        self._directory = Directory()
        self._remotes = remotes.Remotes(self.memory)
        self._restarts = Restarts(self.memory)
        self._writes = Writes(self._conversation)
        self._interpreter = HomeAssistantInterpreter(self._writes)
        self._reads = Reads(self._interpreter, self._writes)
        self.events = TriggerEvents(self._conversation)
        self.guarded = LockGuard()

        self._inventory: InventoryChanged | None = None
        self._up = self._hears_remotes = False
        self._reason = ""
        self._reason_due: float | None = None
        self._listing_due = math.inf
        self._listed_at = self._roll_call_due = -math.inf

    @property
    def up(self) -> bool:
        return self._up

    @property
    def hangs(self) -> bool:
        """Whether Home Assistant has stopped answering.

        The connection must then be dropped, so that no more calls pile up in it.
        """
        return self._flow.silent

    def drain(self) -> list[str]:
        for check in self._checks:
            assert isinstance(check.payload, bytes)
            if (asked_at := self._flow.own_check(check.payload)) is not None:
                self._conversation.send("ping", partial(self._ponged, asked_at))
        self._checks.clear()
        return self._conversation.drain()

    def ask(self, kind: str, then: OnAnswer, /, **arguments: JsonValue) -> None:
        """Send a command.

        `then` gets the answer, and is never called if the connection ends first.
        """
        self._conversation.send(kind, then, **arguments)

    def connected(self, now: float) -> list[RouteEvent]:
        """Call this once the socket is connected and signed in."""
        self._remotes.restore()
        # A stall cannot outlast its connection, since nothing is carried over.
        self._flow = Flow("", self._checks, CHECK_EVERY)
        self._flow.connected(now)
        self._flow.started(now, retained=False)
        self._conversation.send("auth/current_user", self._introduced)
        return []

    def disconnected(
        self, now: float, reason: str = "home_assistant_unreachable"
    ) -> list[RouteEvent]:
        pongs = self._flow.tick(math.inf)
        self._flow = Flow("", self._checks, CHECK_EVERY)
        self._checks.clear()
        self._conversation.end()
        self._survey.abandon()
        self.events.disconnected()
        self._writes.connection_lost()
        self._up, self._listing_due = False, math.inf
        return [*self._down(reason), *pongs, *self._reads.end_all("home_assistant_down")]

    def receive(self, data: bytes, now: float) -> list[RouteEvent]:
        """Handle one message. Raises `ValueError` if the connection should be dropped."""
        events = self._conversation.receive(data, now)
        if self._survey.starting and not self._up:
            events += self._down("home_assistant_starting")
        return events + self._reads.finish(now, live=not self._flow.age(now))

    def write(
        self, address: str, set: State, now: float, fade: float | None = None
    ) -> list[RouteEvent]:
        try:
            if not self._up:
                raise Impossible("route_down")
            if not (thing := self._directory.things.get(address)):
                raise Impossible("unknown_thing")
            self._writes.start(thing, set, fade, self._directory.degrees, now)
        except Impossible as error:
            return [WriteFailed(address, tuple(set), str(error), sent=False)]
        return []

    def read(self, token: str, address: str, fields: Sequence[str], now: float) -> list[RouteEvent]:
        if not self._up:
            reason = self._reason or "route_starting"
            return [ReadFinished(token, address, ReadOutcome.PROVIDER_DOWN, {}, reason)]
        if not (thing := self._directory.things.get(address)):
            return [ReadFinished(token, address, ReadOutcome.REFUSED, {}, "unknown_thing")]
        self._reads.start(token, thing, now)
        if self._flow.checked_at < now or not self._checks:
            self._flow.check(now)
        return []

    def ping(self, token: str, now: float) -> list[RouteEvent]:
        if not self._up:
            return [Pong(token, answered=False)]
        self._flow.ping(token, now)
        return []

    def fade_seconds(self, address: str) -> float:
        return 0

    def matches(self, address: str, field: str, wanted: Value, reported: Value) -> bool:
        thing = self._directory.things.get(address)
        return thing is not None and agrees(field, wanted, reported, thing.info.limits.get(field))

    def trusts_already_so(self, address: str) -> bool:
        """Never, because a state that looks recent may be Home Assistant's old record."""
        return False

    def things_named(self, data: Mapping[str, JsonValue]) -> list[str]:
        named, known = data.get("entity_id"), self._directory.by_entity
        ids = named if isinstance(named, list) else str(named).split(",")
        return [it.address for id in ids if (it := known.get(str(id).strip().lower()))]

    def device_of(self, address: str) -> str:
        thing = self._directory.things.get(address)
        return address_of(thing.origin.device) if thing and thing.origin.device else address

    def mark_owner(self, mark: OwnerMark) -> None:
        """Does nothing: Home Assistant has no place to keep an owner's mark."""

    def tick(self, now: float) -> list[RouteEvent]:
        events = self._flow.tick(now) + self._reads.finish(now, live=not self._flow.age(now))
        if self._reason_due is None:
            self._reason_due = math.inf if self._up or self._reason else now + COMING_UP
        elif self._reason_due <= now:
            events += self._down("home_assistant_unreachable")
        if self._survey.due <= now:
            self._survey.begin()
        return events + (self._list(now) if self._listing_due <= now else [])

    def next_due(self) -> float | None:
        dues = (self._flow.next_due(), self._reads.next_due(), self._survey.due, self._listing_due)
        due = min(*dues, self._reason_due or math.inf)
        return None if due == math.inf else due

    def _down(self, reason: str) -> list[RouteEvent]:
        before, self._reason, self._reason_due = self._reason, reason, math.inf
        return [] if reason == before else [RouteChanged(False, reason)]

    def _introduced(self, answer: CommandAnswer, now: float) -> list[RouteEvent]:
        user = answer.result
        self._hears_remotes = isinstance(user, dict) and user.get("is_admin") is True
        of_remotes = remotes.EVENTS if self._hears_remotes else ()
        own = ("state_changed", *survey.CHANGES, *of_remotes)
        for kind in own:
            self._conversation.send("subscribe_events", event_type=kind)
        self.events.connected(own)
        self._survey.begin()
        return []

    def _ponged(self, asked_at: float, _: CommandAnswer, now: float) -> list[RouteEvent]:
        events = self._flow.answered(asked_at, now)
        self._reads.proved(asked_at)
        if self._up and now >= self._roll_call_due and not self._flow.age(now):
            things = self._directory.things.values()
            if self._interpreter.find_outages(things, now):
                self._relist(now)
            events += (called := self._interpreter.roll_call(things, now))
            if len(called) == MOST_IN_A_ROLL_CALL:
                self._flow.check(now)
            else:
                self._roll_call_due = now + BETWEEN_ROLL_CALLS
        return events

    def _surveyed(
        self, degrees: str, registries: Registries, documents: Iterable[object], now: float
    ) -> list[RouteEvent]:
        directory, events = self._directory, []
        directory.degrees = degrees
        documents = self.guarded.surveyed(registries, documents)
        documents = documents if self._up else self._restarts.dating(documents)
        for thing, seen in directory.rebuild(registries, documents, self._remotes.by_device):
            if not self._up or (thing.entity, thing.state or seen.state) != seen:
                same = self._up and thing.unavailable and seen.entity.unavailable
                events += [] if same else self._interpreter.fetched(thing, seen, now)
        for thing in directory.things.values():
            thing.describe(degrees)
        events = self._list(now) + events
        self._flow.check(now)
        self._roll_call_due = now
        if not self._up:
            self._up, self._reason, self._reason_due = True, "", math.inf
            events.append(RouteChanged(True))
            if self._restarts.has_just_started():
                self.events.hear(STARTED, {}, 0, by_call=False)
        return events

    def _relist(self, now: float) -> None:
        due = max(now + survey.SETTLING, self._listed_at + BETWEEN_LISTINGS)
        self._listing_due = min(self._listing_due, due)

    def _list(self, now: float) -> list[RouteEvent]:
        self._listing_due, self._listed_at = math.inf, now
        skipped = [
            Skipped(
                f"Home Assistant's {it.platform} integration", "all its devices are unavailable"
            )
            for it in self._interpreter.outages.values()
        ]
        if not self._hears_remotes and remotes.NEEDING_EVENTS & self._directory.platforms:
            skipped.append(_NEEDS_ADMINISTRATOR)
        before, self._inventory = self._inventory, self._directory.inventory(skipped)
        return [] if before == self._inventory else [self._inventory]

    def _heard(
        self, kind: str, data: dict[str, Any], by_call: bool, now: float
    ) -> list[RouteEvent]:
        if kind == STARTED and not self._up:
            # The event is held until the route is up, because a routine that started now could
            # reach none of its things.
            self._restarts.was_announced = True
            return []
        self.events.hear(kind, data, self._flow.age(now), by_call)
        if kind in survey.CHANGES:
            self._survey.outdated(now, by_an_entity=kind == "entity_registry_updated")
        elif self._up and kind in remotes.EVENTS:
            return self._pressed(str(data.get("device_id")), remotes.presses_in(kind, data), now)
        elif self._up and kind == "state_changed":
            entity_id, new = str(data.get("entity_id")), data.get("new_state")
            self.guarded.changed(entity_id, new)
            came_or_went = new is None or data.get("old_state") is None
            if (
                came_or_went and is_wanted(entity_id, None)
            ) or entity_id in self._directory.skipped:
                self._survey.outdated(now)
            try:
                return self._changed(entity_id, new, now)
            except ValidationError as error:
                self._directory.skip(entity_id, error)
                self._relist(now)
        return []

    def _changed(self, entity_id: str, new: object, now: float) -> list[RouteEvent]:
        directory, age = self._directory, self._flow.age(now)
        if new is not None and (thing := directory.by_battery.get(entity_id)):
            battery = battery_of(EntityState.of(new, directory.degrees))
            thing.battery, before = thing.battery | battery, thing.battery
            self._review(thing, now, outline_changed=False)
            silent = thing.unavailable or thing.assumed or thing.battery == before
            return [] if silent else [Reported(thing.address, battery, age)]
        if (thing := directory.by_entity.get(entity_id)) is None or (was := thing.entity) is None:
            return []
        if new is None:
            seen = EntityState(was.model_copy(update={"state": "unavailable"}), {})
        else:
            seen = EntityState.of(new, directory.degrees)
        events = self._interpreter.changed(thing, seen, age, now)
        self._review(thing, now, outline_changed=was.outline != seen.entity.outline)
        return events

    def _review(self, thing: Thing, now: float, *, outline_changed: bool) -> None:
        if thing.note_attributes() or outline_changed:
            thing.describe(self._directory.degrees)
            self._relist(now)

    def _pressed(self, device: str, presses: list[str], now: float) -> list[RouteEvent]:
        if self._remotes.learn(device, presses):
            self._survey.outdated(now)
        address, age = address_of(device), self._flow.age(now)
        if not presses or address not in self._directory.things:
            return []
        return [Heard(address, age), *(Pressed(address, press, age) for press in presses)]
