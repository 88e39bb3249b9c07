"""The hub's core and the `--mqtt` driver, on a pretend broker and a pretend clock."""

import json
from collections import deque
from datetime import UTC, datetime
from itertools import count

from paho.mqtt.client import topic_matches_sub

from hearthbeat_hub.core.hub import Hub, Signal
from hearthbeat_hub.core.pump import pump
from hearthbeat_hub.core.turn import Now
from hearthbeat_hub.discovery.driver import Driver
from hearthbeat_hub.routes import Routes
from hearthbeat_model import chunks
from hearthbeat_model import run_messages as runs
from hearthbeat_model import thing_messages as things
from hearthbeat_model.topics import Channel
from tests.hub.rig import LONDON
from tests.simulation.crashes import Disk, Fuse
from tests.simulation.replies import acknowledgement

EPOCH = datetime(2027, 1, 4, 12, tzinfo=UTC).timestamp()


def encoded(payload):
    return (payload if isinstance(payload, str) else json.dumps(payload)).encode()


class Home:
    """The broker sends a message once for each subscription that it matches, as some do."""

    def __init__(self, retained=(), devices=()):
        self.time = 0.0
        self.retained = {topic: encoded(payload) for topic, payload in dict(retained).items()}
        self.devices = list(devices)
        """Each is called with every message, and gives the messages that it sends in answer."""
        self.lose_once = set()
        self.flowing = True
        self.sent, self.heard = [], []
        self.disk = Disk(Fuse())
        self.save, self.load = self.disk.save, self.disk.load
        self._numbers = count(1)
        self.start()

    def start(self):
        self.driver = Driver()
        self.driver.memory.load(self.load(self.driver.memory.prefix, 10**6))
        self.routes, stored = Routes({"": self.driver}), self.disk.for_a_start()
        self.hub = Hub("hub", self.routes, stored, self.now(), boot="b", seed=next(self._numbers))
        self._to_hub = deque([Signal.CONNECTED])
        self.connect()

    def connect(self):
        self._subscribed, self._queue = (), deque()
        self._step(self.driver.connected(self.time))
        self.run(2)

    def disconnect(self):
        self._queue.clear()
        self._subscribed = None
        self._step(self.driver.disconnected(self.time))

    def publish(self, topic, payload, retain=False):
        self._put(topic, encoded(payload), retain)
        self.run(0.2)

    def run(self, seconds):
        end = self.time + seconds
        while True:
            while (self._queue and self.flowing) or self._to_hub:
                if self._to_hub:
                    self._step([], self._to_hub.popleft())
                else:
                    self._step(self.driver.receive(*self._queue.popleft(), self.time))
            dues = [due for due in (self.hub.next_due(), self.driver.next_due()) if due is not None]
            if min(dues, default=end + 1) > end:
                self.time = end
                return
            self.time = max(self.time, min(dues)) + 1e-7
            self._step(self.driver.tick(self.time), Signal.TICK)

    # What the platform sees and does

    def of(self, kind):
        return [message for message in self.heard if isinstance(message, kind)]

    @property
    def things(self):
        parts = self.of(things.Inventory)
        return {t.name: t for part in parts if part.id == parts[-1].id for t in part.things}

    @property
    def skipped(self):
        troubles = self.of(things.Health)[-1].troubles
        return "".join(each.detail for each in troubles if each.reason == "announcements_skipped")

    def reports(self, name):
        address = self.things[name].address
        return [
            r for batch in self.of(things.States) for r in batch.reports if r.address == address
        ]

    def state(self, name):
        state = {}
        for report in self.reports(name):
            state = {f: v for f, v in (state | report.state).items() if f not in report.unknown}
        return state

    def suspected(self, name):
        return any(self.things[name].address in each.suspects for each in self.of(things.States))

    def command(self, name, set):
        """Afterwards `sent` has what the hub published for it."""
        id, self.sent = str(next(self._numbers)), []
        address = self.things[name].address
        self._to_hub.append(
            things.Command(id=id, address=address, set=set, expires_at=self.date(5))
        )
        self.run(5)
        [answer] = [a for a in self.of(things.CommandAnswer) if a.id == id]
        return answer.result, answer.reason

    def read(self, name):
        id, addresses = str(next(self._numbers)), (self.things[name].address,)
        self._to_hub.append(things.Read(id=id, addresses=addresses, expires_at=self.date(5)))
        self.run(5)
        [[result]] = [answer.results for answer in self.of(things.ReadAnswer) if answer.id == id]
        return result.outcome, result.reason

    def when(self, name, **trigger):
        """Install a routine with this trigger on the thing."""
        routine = {"id": "r", "v": 1, "when": [{"t": 0, **trigger}], "do": [{"k": "wait", "s": 0}]}
        home = {"protocol": 2, "version": 1, "propertyId": "home", "epoch": 1, **LONDON}
        data = encoded(
            home | {"things": [["it", self.things[name].address]], "routines": [routine]}
        )
        whole = {"version": 1, "crc": chunks.checksum(data), "size": len(data)}
        self._to_hub.append(runs.Chunk(**whole, index=0, count=1, text=data.decode()))
        self.run(1)

    def when_true(self, name, field):
        self.when(name, k="state", field=field, op="eq", value=True, hold=0)

    @property
    def runs(self):
        ended = {r.run.id: r.run for r in self.of(runs.RunReport) if r.run.status.finished}
        return [run.reason or run.status for run in ended.values()]

    def date(self, ahead=0):
        return datetime.fromtimestamp(EPOCH + self.time + ahead, UTC)

    # What the pump calls

    def now(self):
        return Now(EPOCH + self.time, self.time)

    def send(self, channel, message):
        kinds = runs.RUNS_UP if channel is Channel.RUNS else things.THINGS_UP
        self.heard.append(message := kinds.validate_json(message.encode()))
        if isinstance(message, things.CommandAnswers):
            self.heard.extend(message.answers)
        elif reply := acknowledgement(message, self.date()):
            self._to_hub.append(reply)

    def flush_route(self):
        if self._subscribed is None:
            return
        if (wanted := self.driver.subscriptions) is not self._subscribed:
            before, self._subscribed = set(self._subscribed), wanted
            for each in (each for each in wanted if each not in before):
                for topic in [topic for topic in self.retained if matches(each, topic)]:
                    if topic not in self.lose_once:
                        self._queue.append((topic, self.retained[topic], True))
                    self.lose_once.discard(topic)
        for message in self.driver.drain():
            payload = message.payload
            payload = payload.encode() if isinstance(payload, str) else payload
            if not message.topic.startswith("hearthbeat/"):
                assert not message.retain
                self.sent.append((message.topic, payload.decode()))
            self._put(message.topic, payload, message.retain)

    def _put(self, topic, payload, retain):
        if retain:
            self.retained[topic] = payload
            self.retained = {topic: kept for topic, kept in self.retained.items() if kept}
        times = sum(matches(each, topic) for each in self._subscribed or ())
        self._queue.extend([(topic, payload, False)] * times)
        for device in self.devices:
            for answer_topic, answer in device(topic, payload.decode(errors="replace")) or ():
                self._put(answer_topic, encoded(answer), False)

    def _step(self, events, *more):
        pump(
            self.hub,
            self.routes,
            self,
            [*self.routes.take("", events, self.time), *more],
            self.now(),
        )
        if learnt := self.driver.memory.take_unsaved():
            self.save(learnt, durable=False)


def matches(wanted, topic):
    if "+" not in wanted and "#" not in wanted:
        return wanted == topic
    return topic.startswith(wanted.split("+")[0].split("#")[0]) and topic_matches_sub(wanted, topic)
