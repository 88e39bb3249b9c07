"""The hub's core and the real driver, against a stand-in for Home Assistant, on a pretend clock."""

import json
from collections import deque
from datetime import UTC, datetime
from itertools import count

from hearthbeat_hub.core.hub import Hub, Signal
from hearthbeat_hub.core.pump import pump
from hearthbeat_hub.core.turn import Now
from hearthbeat_hub.home_assistant.driver import Driver
from hearthbeat_hub.routes import Routes
from hearthbeat_model import chunks
from hearthbeat_model import run_messages as runs
from hearthbeat_model import thing_messages as things
from hearthbeat_model.topics import Channel
from tests.connector.fake_home_assistant import START, FakeHomeAssistant
from tests.hub.rig import LONDON, ON, routine
from tests.simulation.crashes import Disk, Fuse
from tests.simulation.replies import acknowledgement

LAMP = "light.lamp"


class Assistant(FakeHomeAssistant):
    def __init__(self):
        super().__init__()
        self.said, self.unread = deque(), deque()

    def say(self, _connection, text):
        self.said.append(text)

    def add(self, entity_id, state, entry=None, **attributes):
        entry = {"id": entity_id, "entity_id": entity_id} | (entry or {})
        self.registries["entity"].append(entry)
        self.report(entity_id, state, **attributes)

    def work(self):
        while self.unread and not self.hangs:
            message = json.loads(self.unread.popleft())
            reply = {"id": message["id"], "type": "result"} | self._do(None, message)
            self.said.append(json.dumps(reply, ensure_ascii=False))

    def hang_up(self):
        for held in (self.said, self.unread, self._subscriptions):
            held.clear()


class Rig:
    """An entity's registry id is its first entity id, so its address is `ha:` and that."""

    def __init__(self):
        self.assistant = Assistant()
        self.assistant.add(LAMP, "off")
        self.assistant.on_call = self.obey
        self.time, self._ids, self._disk = 0.0, count(1), Disk(Fuse())
        self.save, self.load = self._disk.save, self._disk.load
        self.heard, self._inbox = [], deque()

    def start(self):
        self.assistant.hang_up()
        self.driver = Driver()
        self.driver.memory.load(self.load(self.driver.memory.prefix, 100))
        self.routes = Routes({"": self.driver})
        stored, seed = self._disk.for_a_start(), next(self._ids)
        self._hub = Hub(
            "hub", self.routes, stored, self.now(), boot="b", seed=seed, check_every=600
        )
        self._inbox.append([Signal.CONNECTED])
        self.connect()

    def connect(self):
        self._hear(self.driver.connected(self.time))
        self.run(1)

    def disconnect(self):
        self.assistant.hang_up()
        self._hear(self.driver.disconnected(self.time))
        self.run(1)

    def obey(self):
        service, entity_id, _ = self.assistant.calls[-1]
        if ".turn_" in service and entity_id.startswith(("light.", "switch.")):
            attributes = self.assistant.states[entity_id]["attributes"]
            self.assistant.report(entity_id, service.rpartition("_")[2], self.time, **attributes)

    def report(self, entity_id, state, wait=1, **attributes):
        self.assistant.report(entity_id, state, self.time, **attributes)
        self.run(wait)

    def run(self, seconds):
        end = self.time + seconds
        self._exchange()
        while self.time < end:
            dues = (
                due for due in (self._hub.next_due(), self.driver.next_due()) if due is not None
            )
            self.time = max(self.time, min(*dues, end, end)) + 1e-6
            self._inbox.append([*self.routes.tick(self.time), Signal.TICK])
            self._exchange()

    def install(self, entity_id, trigger, step=None, **more):
        """A routine that `entity_id` starts, and that switches the lamp on."""
        step = step or {"k": "thing", "w": [[[1], ON]]}
        home = {"protocol": 2, "version": next(self._ids), "propertyId": "h", "epoch": 1, **LONDON}
        home["things"] = [[name, f"ha:{name}"] for name in (entity_id, LAMP)]
        text = json.dumps(home | {"routines": [routine(step, when=[trigger | {"t": 0}], **more)]})
        whole = {"crc": chunks.checksum(text.encode()), "size": len(text), "text": text}
        self._inbox.append([runs.Chunk(version=home["version"], **whole, index=0, count=1)])
        self.run(1)

    def command(self, entity_id, wanted, seconds=5):
        id, expiry = str(next(self._ids)), self.date(seconds)
        self._inbox.append(
            [things.Command(id=id, address=f"ha:{entity_id}", set=wanted, expires_at=expiry)]
        )
        self.run(seconds)
        [answer] = [each for each in self.of(things.CommandAnswer) if each.id == id]
        return answer.result, answer.reason

    def read(self, entity_id):
        id, expiry = str(next(self._ids)), self.date(5)
        self._inbox.append([things.Read(id=id, addresses=[f"ha:{entity_id}"], expires_at=expiry)])
        self.run(5)
        [result] = self.of(things.ReadAnswer)[-1].results
        return result.outcome, result.reason

    def of(self, kind):
        return [message for message in self.heard if isinstance(message, kind)]

    def things(self):
        latest = self.of(things.Inventory)[-1].id
        parts = (part for part in self.of(things.Inventory) if part.id == latest)
        return {it.address.removeprefix("ha:"): it for part in parts for it in part.things}

    def reports(self, entity_id):
        every = (report for batch in self.of(things.States) for report in batch.reports)
        return [report for report in every if report.address == f"ha:{entity_id}"]

    def state(self, entity_id):
        state = {}
        for report in self.reports(entity_id):
            state = {f: v for f, v in (state | report.state).items() if f not in report.unknown}
        return state

    def suspects(self):
        return {it.removeprefix("ha:") for batch in self.of(things.States) for it in batch.suspects}

    def troubles(self):
        return {each.reason: each.detail for each in self.of(things.Health)[-1].troubles}

    def ends(self):
        finished = (it.run for it in self.of(runs.RunReport) if it.run.status.finished)
        return list({run.id: run.reason or run.status for run in finished}.values())

    def date(self, ahead=0):
        return datetime.fromtimestamp(START.timestamp() + self.time + ahead, UTC)

    def now(self):
        return Now(self.date().timestamp(), self.time)

    def send(self, channel, message):
        kinds = runs.RUNS_UP if channel is Channel.RUNS else things.THINGS_UP
        self.heard.append(message := kinds.validate_json(message.encode()))
        if reply := acknowledgement(message, self.date()):
            self._inbox.append([reply])

    def flush_route(self):
        self.assistant.unread += self.driver.drain()

    def _hear(self, events):
        self._inbox.append(self.routes.take("", events, self.time))

    def _exchange(self):
        while True:
            if self._inbox:
                pump(self._hub, self.routes, self, self._inbox.popleft(), self.now())
                self.save(self.driver.memory.take_unsaved(), durable=True)
                continue
            self.assistant.work()
            if not self.assistant.said:
                return
            self._hear(self.driver.receive(self.assistant.said.popleft().encode(), self.time))


def becomes(field, value):
    return {"k": "state", "field": field, "op": "eq", "value": value, "hold": 0}


def pressed(action):
    return {"k": "button", "action": action}
