"""The driver and the simulated house, joined by a pretend broker on a pretend clock."""

import json
from collections import deque
from itertools import count

from hearthbeat_cli.demo.house import House
from hearthbeat_hub.route import ReadFinished, Reported
from hearthbeat_hub.zigbee.driver import Driver
from hearthbeat_hub.zigbee.replays import LATE_REPLAY


class Rig:
    def __init__(self, devices=None, settings=None, **options):
        self.house = House(devices, **options)
        vars(self.house).update(settings or {})
        self.now = 100.0
        self.events = []
        self.sent = []
        self.frozen = False
        self.disk = {}
        self._backlog = deque()
        self._tokens = count()
        self.house.start()
        self.retained = {m.topic: m.payload.encode() for m in self.house.drain() if m.retain}
        self.restart_hub()
        self.run(LATE_REPLAY)
        self.events.clear()

    def restart_hub(self):
        self.driver = Driver()
        self.driver.memory.load(self.disk)
        self.driver.connected(self.now)
        for topic, payload in self.retained.items():
            self.events += self.driver.receive(topic, payload, True, self.now)
        self.run(2)
        self.startup, self.events = self.events, []

    def address(self, name):
        name, _, gang = name.partition(":")
        return self.house.devices[name].ieee + (f"/{gang}" if gang else "")

    def control(self, **order):
        self.house.tick(self.now)
        self.house.control(**order)
        self.run(0)

    def publish(self, topic, payload, retained=False):
        """As any other client of the broker, under the base topic."""
        payload = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        self._deliver(f"zigbee2mqtt/{topic}", payload, retained)
        self.run(0)

    def write(self, name, state):
        self.events += self.driver.write(self.address(name), state, self.now)

    def ask(self, name, *fields):
        token = str(next(self._tokens))
        self.events += self.driver.read(token, self.address(name), fields, self.now)
        return token

    def answer(self, token):
        asked = self.now
        while not (found := [e for e in self.of(ReadFinished) if e.token == token]):
            assert self.now < asked + 10, "the read never ends"
            self.run(0.01)
        (only,) = found
        return only

    def read(self, name, *fields):
        return self.answer(self.ask(name, *fields))

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def reported(self, name):
        return [event.state for event in self.of(Reported) if event.address == self.address(name)]

    def run(self, seconds):
        end = self.now + seconds
        while True:
            self._exchange()
            dues = (self.driver.next_due(), None if self.frozen else self.house.next_due())
            due = min((due for due in dues if due is not None), default=None)
            if due is None or due > end:
                self.now = end
                return
            self.now = max(self.now, due)
            if not self.frozen:
                self.house.tick(self.now)
            self._exchange()
            self.events += self.driver.tick(self.now)

    def _exchange(self):
        while True:
            while self._backlog and not self.frozen:
                self.house.receive(*self._backlog.popleft(), self.now)
            self.disk |= self.driver.memory.take_unsaved()
            sent = self.driver.drain()
            self.sent += [m for m in sent if not m.topic.endswith("health_check")]
            if not (messages := sent + self.house.drain()):
                return
            for message in messages:
                payload = message.payload
                payload = payload.encode() if isinstance(payload, str) else payload
                if message.retain:
                    self.retained[message.topic] = payload
                self._deliver(message.topic, payload, False)

    def _deliver(self, topic, payload, retained):
        if not topic.startswith("radio/"):
            self.events += self.driver.receive(topic, payload, retained, self.now)
        if not retained:
            self._backlog.append((topic, payload))
