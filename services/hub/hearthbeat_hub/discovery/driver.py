"""The route through a broker. Feed it the broker's messages and publish what `drain` gives."""

import logging
import math
from collections.abc import Sequence
from datetime import timedelta

from hearthbeat_hub.discovery.absences import AbsenceReporter
from hearthbeat_hub.discovery.catalogue import Catalogue
from hearthbeat_hub.discovery.directory import Directory
from hearthbeat_hub.discovery.evidence import DiscoveryInterpreter
from hearthbeat_hub.discovery.payloads import Payload
from hearthbeat_hub.discovery.presence import Presences
from hearthbeat_hub.discovery.reads import Reads
from hearthbeat_hub.discovery.shelly import search as shelly
from hearthbeat_hub.discovery.subscriptions import Subscriptions
from hearthbeat_hub.discovery.things import Unwritable
from hearthbeat_hub.message_flow import CHECK_EVERY, Flow
from hearthbeat_hub.ownership import Ownership
from hearthbeat_hub.route import (
    InventoryChanged,
    OwnerMark,
    Pong,
    ReadFinished,
    RouteChanged,
    RouteEvent,
    WriteFailed,
)
from hearthbeat_hub.route_records import RouteRecords
from hearthbeat_model.agreement import agrees
from hearthbeat_model.home_topics import is_topic
from hearthbeat_model.state import ReadOutcome, State, Value
from hearthbeat_mqtt.message import Message

log = logging.getLogger(__name__)

USUAL_PREFIX = "homeassistant"
DOWN = "broker_unreachable"
COMING_UP = timedelta(seconds=10).total_seconds()
# A device announces its entities one by one, and they are laid out together.
GATHERING = timedelta(milliseconds=100).total_seconds()
LARGEST_STATE = 64 * 1024


class Driver:
    """Implements `Route` for the devices that announce themselves on one broker."""

    def __init__(self, prefix: str = USUAL_PREFIX, *, kept_as: str = "") -> None:
        if not is_topic(prefix):
            raise ValueError(f"{prefix!r} cannot be the discovery prefix: it is not a plain topic")
        self._prefix = prefix
        self.memory = RouteRecords(f"discovery/{kept_as}/")
        self._outbox: list[Message] = []
        self._check_topic = f"hearthbeat/{prefix}/check"
        # The hub retains a message here. While the broker still has it, the broker has lost no
        # announcement either.
        self._witness_topic = f"hearthbeat/{prefix}/kept"
        self._flow = Flow(self._check_topic, self._outbox, CHECK_EVERY)
        self._ownership = Ownership(prefix, self._outbox)
        self._catalogue = Catalogue(prefix, self.memory)
        self._directory = Directory()
        self._presences = Presences(self._directory)
        self._interpreter = DiscoveryInterpreter(
            self._directory, self._presences, self._faults_changed
        )
        self._reads = Reads(self._directory, self._presences, self._flow, self._outbox)
        self._absences = AbsenceReporter(self._directory, self._presences, self._reads, self._flow)
        self._shellies = shelly.Search(self._catalogue, self._outbox)
        self._own_topics = (self._check_topic, self._witness_topic, self._ownership.topic)
        self._subscriptions = Subscriptions(
            (*self._own_topics, *shelly.LISTENED_TO), [*self._catalogue.searches, shelly.SEARCH]
        )

        self._inventory: InventoryChanged | None = None
        self._started = self._connected = self._settled = self._up = False
        self._witnessed = self._verifying = False
        self._paged_at = self._rebuild_due = self._reason_due = math.inf

    @property
    def up(self) -> bool:
        return self._up

    @property
    def subscriptions(self) -> Sequence[str]:
        return self._subscriptions.topics

    def uses(self, topic: str) -> bool:
        announces = topic.startswith(f"{self._prefix}/") and topic.endswith("/config")
        return (
            announces
            # Devices answer a `status` message by announcing again, and a Shelly is learnt from its
            # `events/rpc` topic.
            or topic == f"{self._prefix}/status"
            or topic.endswith("/events/rpc")
            or self._catalogue.reserves(topic)
            or self._directory.hears(topic)
        )

    def drain(self) -> list[Message]:
        messages = self._outbox.copy()
        self._outbox.clear()
        return messages

    def connected(self, now: float) -> list[RouteEvent]:
        events = self._start(now)
        self._connected, self._witnessed, self._verifying = True, False, False
        self._catalogue.connected()
        self._presences.connected(now)
        self._ownership.connected(now)
        self._subscriptions.restart()
        self._subscriptions.want(self._directory.topics)
        self._flow.connected(now)
        self._flow.started(now, retained=False)
        self._paged_at = now
        return events

    def disconnected(self, now: float) -> list[RouteEvent]:
        self._connected = self._settled = False
        self._paged_at = math.inf
        self._flow.disconnected(now)
        self._ownership.disconnected()
        self._subscriptions.restart()
        self._outbox.clear()
        return self._update_route(now)

    def receive(self, topic: str, payload: bytes, retained: bool, now: float) -> list[RouteEvent]:
        if self._catalogue.is_for(topic):
            if self._catalogue.take(topic, payload, retained):
                self._rebuild_due = min(self._rebuild_due, now + GATHERING)
            return []
        if len(payload) > LARGEST_STATE:
            return []
        try:
            if topic in self._own_topics:
                return self._from_a_hub(topic, payload, retained, now)
            return self._from_a_device(topic, payload, retained, now)
        except ValueError:
            log.warning("Ignoring a malformed message on %.200r", topic)
            return []

    def write(
        self, address: str, set: State, now: float, fade: float | None = None
    ) -> list[RouteEvent]:
        try:
            if not self._up:
                raise Unwritable("route_down")
            if not (thing := self._directory.things.get(address)):
                raise Unwritable("unknown_thing")
            self._outbox += thing.messages(set, fade, now)
        except Unwritable as error:
            return [WriteFailed(address, tuple(set), str(error), sent=False)]
        return []

    def read(self, token: str, address: str, fields: Sequence[str], now: float) -> list[RouteEvent]:
        if not self._up:
            return [ReadFinished(token, address, ReadOutcome.PROVIDER_DOWN, {}, DOWN)]
        if not (thing := self._directory.things.get(address)):
            return [ReadFinished(token, address, ReadOutcome.REFUSED, {}, "unknown_thing")]
        return self._reads.start(token, thing, fields, now)

    def ping(self, token: str, now: float) -> list[RouteEvent]:
        if not self._up:
            return [Pong(token, answered=False)]
        self._flow.ping(token, now)
        return []

    def fade_seconds(self, address: str) -> float:
        return 0

    def matches(self, address: str, field: str, wanted: Value, reported: Value) -> bool:
        if not (thing := self._directory.things.get(address)):
            return False
        limit = thing.info.limits.get(field)
        if field == "fan.speed" and limit and limit.step and not isinstance(wanted, str):
            # A fan takes the first of its speeds that is fast enough.
            wanted = math.floor(math.ceil(wanted / limit.step - 1e-9) * limit.step + 1e-9)
        return agrees(field, wanted, reported, limit)

    def trusts_already_so(self, address: str) -> bool:
        thing = self._directory.things.get(address)
        return bool(thing and self._up and not any(p.entity.optimistic for p in thing.parts))

    def device_of(self, address: str) -> str:
        return address.partition("/")[0]

    def mark_owner(self, mark: OwnerMark) -> None:
        self._ownership.claim(mark)

    def tick(self, now: float) -> list[RouteEvent]:
        events = self._start(now)
        self._ownership.tick(now)
        events += self._flow.tick(now) + self._interpreter.tick(now)
        if self._settled and self._rebuild_due <= now:
            events += self._rebuild(now)
        events += self._update_route(now) + self._reads.tick(now)
        if self._reason_due <= now:
            self._reason_due = math.inf
            searching = self._connected and self._reads.flowing_at > -math.inf
            events.append(RouteChanged(False, "route_starting" if searching else DOWN))
            if self._connected and not searching:
                log.warning("Nothing comes back on %s. May the hub use it?", self._check_topic)
        return events + self._absences.tick(now)

    def next_due(self) -> float | None:
        due = min(
            self._flow.next_due(),
            self._reads.next_due(),
            self._interpreter.next_due(),
            self._ownership.due,
            self._rebuild_due if self._settled else math.inf,
            self._reason_due,
            self._absences.due,
        )
        return None if due == math.inf else due

    def _start(self, now: float) -> list[RouteEvent]:
        if self._started:
            return []
        self._started, self._reason_due = True, now + COMING_UP
        self._catalogue.restore()
        return self._rebuild(now)

    def _faults_changed(self) -> None:
        self._rebuild_due = 0

    def _from_a_device(
        self, topic: str, raw: bytes, retained: bool, now: float
    ) -> list[RouteEvent]:
        events: list[RouteEvent] = []
        payload = Payload(raw)
        if self._shellies.take(topic, payload, retained, now):
            self._rebuild_due = min(self._rebuild_due, now + GATHERING)
            if topic.endswith("/events/rpc"):
                # This may be an alarm, and all that the device says before it sleeps.
                events += self._rebuild(now)
        if topic.endswith("/online") or self._directory.presences.of(topic):
            returned = self._presences.take(topic, raw, retained, now)
            events += self._absences.returned(returned, now)
        said = self._interpreter.weigh(topic, payload, retained, self._flow.age(now), now)
        return events + self._reads.with_answers(said)

    def _from_a_hub(
        self, topic: str, payload: bytes, retained: bool, now: float
    ) -> list[RouteEvent]:
        if topic == self._ownership.topic:
            return self._ownership.receive(payload)
        self._witnessed |= topic == self._witness_topic and retained
        if topic != self._check_topic or (asked_at := self._flow.own_check(payload)) is None:
            return []
        events = self._flow.answered(asked_at, now)
        self._reads.flowing_at = max(self._reads.flowing_at, asked_at)
        if asked_at >= self._paged_at:
            events += self._turn_page(now)
        return events + self._update_route(now)

    def _turn_page(self, now: float) -> list[RouteEvent]:
        """Subscribe to the next page of topics.

        After the last, drop the withdrawn announcements.
        """
        self._paged_at = math.inf
        if self._subscriptions.turn_page():
            self._await_page(now)
            return []
        if self._settled:
            return []
        if not self._witnessed:
            self._catalogue.broker_forgot()
        elif self._verifying:
            for topic in self._catalogue.unseen:
                self._catalogue.forget(topic)
            self._catalogue.unseen = set()
        # An announcement may be missing only because the broker's queue was full: ask for each.
        self._verifying = bool(self._catalogue.unseen)
        events = self._rebuild(now)
        if self._paged_at == math.inf:
            self._settled = True
            self._outbox.append(Message(self._witness_topic, "yes", retain=True))
            events += self._rebuild(now)
        return events

    def _await_page(self, now: float) -> None:
        self._paged_at = now
        self._flow.check(now)

    def _rebuild(self, now: float) -> list[RouteEvent]:
        self._rebuild_due = math.inf
        self._directory.rebuild(self._catalogue.announcements.values())
        self._presences.rebuilt()
        missing = self._catalogue.unseen if self._verifying else ()
        if self._connected and self._subscriptions.want(
            self._directory.topics, overlapping=missing
        ):
            self._await_page(now)
        inventory = self._directory.inventory(self._catalogue.skipped)
        # Until the broker has been searched, an empty inventory may only mean that nothing was
        # found yet.
        if inventory == self._inventory or not (inventory.things or self._settled):
            return []
        self._inventory = inventory
        return [inventory]

    def _update_route(self, now: float) -> list[RouteEvent]:
        up = self._settled and not self._flow.broker_silent
        if up == self._up:
            return []
        self._up, self._reason_due = up, math.inf
        if not up:
            return [RouteChanged(False, DOWN), *self._reads.end_all(DOWN), *self._absences.stop()]
        self._absences.due = now
        self._reads.reread(self._directory.devices.values())
        return [RouteChanged(True)]
