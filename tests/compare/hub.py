"""The hub's real core and its real Home Assistant route, on a pretend clock.

The route's calls go to real Home Assistant, whose clock is kept in step with this one.
"""

import json
import math
import re
from collections import deque
from datetime import UTC, datetime
from itertools import count
from unittest.mock import patch

from hearthbeat_hub import outward
from hearthbeat_hub.core.hub import Hub, Signal
from hearthbeat_hub.core.pump import pump
from hearthbeat_hub.core.turn import Now
from hearthbeat_hub.home_assistant import driver
from hearthbeat_hub.home_assistant.directory import address_of
from hearthbeat_hub.message_flow import CHECK_EVERY
from hearthbeat_hub.route import Pressed
from hearthbeat_hub.routes import Routes
from hearthbeat_model import action_guard, chunks
from hearthbeat_model import run_messages as runs
from hearthbeat_model import thing_messages as things
from hearthbeat_model.home_topics import topic_matches
from hearthbeat_model.run import ActionResult
from tests.compare.assistant import CannotPlay
from tests.simulation.crashes import Disk, Fuse
from tests.simulation.replies import acknowledgement

# A ping every five seconds, all through days of nothing, would be most of the work. So the route
# pings at its usual pace only for a minute after a state has changed.
QUIET_PINGS = 3600
LIVELY = 60
MOST_TURNS = 200_000
_TICKING = re.compile(r"sun\.sun$|sensor\.(date_)?time$")


class Rig:
    """Home Assistant must have the story open."""

    def __init__(self, assistant, story, entities, degrees):
        self._assistant, self._start, self._degrees = assistant, story.start, degrees
        self.time, self._ids, self._disk = 0.0, count(1), Disk(Fuse())
        self.save, self.load = self._disk.save, self._disk.load
        self._entities, self._due, self._turns = entities, None, count()
        self._inbox, self._said, self._orders = deque(), deque(), []
        self._interests, self._notices = outward.Interests(), set()
        self._ping_due = self._lively_until = 0
        self.inventory, self.troubles = {}, {}
        self.on_write = lambda address, before, after: None

    def start(self, *, before_a_restart):
        """Home Assistant starts as a story does. Before that, the hub knew older states."""
        self._backdates = before_a_restart
        self.driver = driver.Driver()
        self.routes = Routes({"": self.driver})
        write = self.routes.own.write

        def written(address, wanted, *more):
            before = self.routes.own.values.get(address)
            events = write(address, wanted, *more)
            self.on_write(address, before, self.routes.own.values.get(address))
            return events

        self.routes.own.write = written
        stored, seed = self._disk.for_a_start(), next(self._ids)
        self._hub = Hub("hub", self.routes, stored, self.now(), boot="b", seed=seed)
        self._inbox.append([Signal.CONNECTED])
        self._connect()

    def reconnect(self):
        self._backdates = False
        self._hear(self.driver.disconnected(self.time))
        self._connect()

    def _connect(self):
        self._subscriptions = {}
        with patch.object(driver, "CHECK_EVERY", QUIET_PINGS):
            self._hear(self.driver.connected(self.time))
        self._exchange()

    def tell(self, message):
        self._inbox.append([message])
        self._exchange()

    def install(self, data):
        pieces = chunks.split(data, chunks.LARGEST.chunk_bytes)
        whole = {"version": 1, "crc": chunks.checksum(data), "size": len(data)}
        for index, text in enumerate(pieces):
            self.tell(runs.Chunk(**whole, index=index, count=len(pieces), text=text))

    def happen(self, order):
        if order[0] == "mqtt":
            self._deliver(*order[1:])
        self._orders.append(order)
        self._exchange()

    def run_to(self, end):
        while self.time < end:
            dues = (self._hub.next_due(), self.driver.next_due(), self._ping_due, self._due, end)
            due = min(it for it in dues if it is not None)
            self.time = max(self.time, due) + 2e-5
            if self._due is not None and self._due <= self.time:
                self._ask()
            if self._ping_due <= self.time:
                self.driver._flow.check(self.time)
                lively = self.time < self._lively_until
                self._ping_due = self.time + CHECK_EVERY if lively else math.inf
            self._inbox.append([*self.routes.tick(self.time), Signal.TICK])
            self._exchange()

    def date(self, ahead=0):
        return datetime.fromtimestamp(self._start + self.time + ahead, UTC)

    def record(self, subject, values):
        """After all that has already been sent to Home Assistant."""
        self.flush_route()
        self._orders.append(["record", subject, values])

    def now(self):
        return Now(self._start + self.time, self.time)

    def send(self, _channel, message):
        if isinstance(message, things.Inventory):
            self.inventory |= {it.address.removeprefix("ha:"): it for it in message.things}
        elif isinstance(message, runs.Notice) and message.id not in self._notices:
            self._notices.add(message.id)
            parts = {"text", "title", "recipients", "priority", "tag", "clear"}
            self.record("notification", message.model_dump(mode="json", include=parts))
        elif isinstance(message, runs.RunReport) and message.run.reason:
            self.troubles[message.run.id] = (self.time, message.run.status, message.run.reason)
        if reply := acknowledgement(message, self.date()):
            self._inbox.append([reply])

    def listen(self, interests):
        self._interests = interests
        self.driver.events.want(interests.events)

    def reach(self, token, request):
        def answered(answer=None, _now=None):
            failed = ActionResult.FAILED, "action_refused"
            result = failed if answer and answer.error else (ActionResult.ACCEPTED,)
            self._inbox.append([outward.RequestEnded(token, *result)])
            return []

        match request:
            case outward.ActionRequest(action, data):
                objection = action_guard.objection_to_action(action)
                objection = objection or action_guard.objection_to_data(action, data)
                if objection or self.driver.guarded.could_be_worked_by(action, data):
                    self._inbox.append(
                        [outward.RequestEnded(token, ActionResult.FAILED, "guarded")]
                    )
                    return
                domain, _, service = action.partition(".")
                call = {"domain": domain, "service": service, "service_data": dict(data)}
                self.driver.ask("call_service", answered, **call)
                return
            case outward.PublishRequest(topic, payload, retain):
                values = {"topic": topic, "payload": outward.as_text(payload), "retain": retain}
                self.record("mqtt.publish", values)
            case outward.HttpRequest(method, url, headers, query, body):
                values = {"url": url, "headers": dict(headers), "query": dict(query)}
                text = "" if body is None else outward.as_text(body)
                self.record(f"http {method}", values | {"body": text})
        answered()

    def flush_route(self):
        for message in map(json.loads, self.driver.drain()):
            self._take(message)

    def _take(self, message):
        """What only lists or subscribes is answered here."""
        id, result = message["id"], None
        match message["type"]:
            case "call_service":
                data = message["service_data"] | message.get("target", {})
                return self._orders.append(
                    ["call", id, message["domain"], message["service"], data]
                )
            case "get_states":
                return self._orders.append(["states", id])
            case "ping" if self._orders:
                return self._orders.append(["ping", id])
            case "auth/current_user":
                result = {"is_admin": True}
            case "get_config":
                result = {"state": "RUNNING", "unit_system": {"temperature": self._degrees}}
            case "subscribe_events":
                self._subscriptions[id] = message["event_type"]
            case "unsubscribe_events":
                del self._subscriptions[message["subscription"]]
            case "config/entity_registry/list":
                result = [
                    {"id": it, "entity_id": it, "labels": ["hearthbeat"]} for it in self._entities
                ]
            case kind if kind.endswith("/list"):
                result = []
        return self._said.append({"id": id, "type": "result", "success": True, "result": result})

    def _deliver(self, topic, payload):
        if topic.startswith("remote/"):
            self._inbox.append([Pressed(address_of(topic.removeprefix("remote/")), payload, 0)])
        if any(topic_matches(it, topic) for it in self._interests.topics):
            self._inbox.append([outward.MessageReceived(topic, payload)])

    def _ask(self):
        orders, self._orders = self._orders, []
        answer = self._assistant.ask(["advance", self.time], *orders)
        self._due = answer["due"]
        for it in answer["news"]:
            if "id" in it:
                for state in (it.get("result") or ()) if self._backdates else ():
                    state["last_changed"] = self.date(-3600).isoformat()
                self._said.append(it)
                continue
            if it["event_type"] == "state_changed" and not _TICKING.match(it["data"]["entity_id"]):
                self._lively_until = self.time + LIVELY
                self._ping_due = min(self._ping_due, self.time + CHECK_EVERY)
            for id, kind in self._subscriptions.items():
                if kind == it["event_type"]:
                    self._said.append({"id": id, "type": "event", "event": it})

    def _hear(self, events):
        self._inbox.append([*self.routes.take("", events, self.time), *self.driver.events.take()])

    def _exchange(self):
        while True:
            if next(self._turns) > MOST_TURNS:
                raise CannotPlay("the hub never came to rest")
            if self._inbox:
                pump(self._hub, self.routes, self, self._inbox.popleft(), self.now())
            elif self._said:
                self._hear(
                    self.driver.receive(json.dumps(self._said.popleft()).encode(), self.time)
                )
            elif self._orders:
                self._ask()
            else:
                return
