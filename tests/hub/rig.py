"""The hub's core between the real driver, the simulated house and a pretend platform.

All of them run on a pretend clock, so hours take milliseconds.
"""

import json
import math
from collections import deque
from datetime import UTC, datetime
from itertools import count

from hearthbeat_cli.demo import house_devices
from hearthbeat_cli.demo.house import House
from hearthbeat_hub.core.hub import Hub, Signal
from hearthbeat_hub.core.pump import pump
from hearthbeat_hub.core.turn import Now
from hearthbeat_hub.journal.writer import Writer
from hearthbeat_hub.outward import Interests, RequestEnded
from hearthbeat_hub.routes import Routes
from hearthbeat_hub.zigbee.driver import Driver
from hearthbeat_model import chunks
from hearthbeat_model import run_messages as runs
from hearthbeat_model import thing_messages as things
from hearthbeat_model.run import ActionResult
from hearthbeat_model.topics import Channel
from tests.simulation.crashes import Disk, Fuse, Killed
from tests.simulation.replies import acknowledgement

LONDON = {"zone": "Europe/London", "latitude": 51.5074, "longitude": -0.1278}
# The set's table: the house's things in its own order, then a connector's.
NAMES = [device.name for device in house_devices.furnished()]
CLOUD = ["coffee", "speaker", "speaker2", "cloud_lamp"]
OWN = [
    "variable:guests",
    "variable:count",
    "variable:mode",
    "variable:alarm",
    "person:one",
    "person:two",
]
T = {name.rpartition(":")[2]: index for index, name in enumerate(NAMES + CLOUD + OWN)}
ON, OFF = {"light.on": True}, {"light.on": False}
LOCK, UNLOCK = {"lock.locked": True}, {"lock.locked": False}
PRESS = {"k": "button", "t": T["remote"], "action": "single"}


def write(name, set, **options):
    return {"k": "thing", "w": [[[T[name]], set]], **options}


def wait(seconds):
    return {"k": "wait", "s": seconds}


def reading(name, field, value, op="eq", hold=0):
    return {"k": "state", "t": T[name], "field": field, "op": op, "value": value, "hold": hold}


def daily(at):
    return {"k": "time", "at": at}


def routine(*do, id="r", **fields):
    return {"id": id, "v": 1, "do": do, **fields}


def results(run):
    return [action.result for step in run.steps for action in step.actions]


def reasons(run):
    return [action.reason for step in run.steps for action in step.actions]


def chunks_of(house, routines, version=1, chunk_bytes=1024, **fields):
    table = [[f"id_{n}", house.devices[name].ieee] for n, name in enumerate(NAMES)]
    table += [[name, None] for name in CLOUD] + [[it.partition(":")[2], it] for it in OWN]
    home = {"protocol": 2, "version": version, "propertyId": "home", "epoch": 1, **LONDON}
    home |= {"things": table, "routines": routines, **fields}
    data = json.dumps(home, ensure_ascii=False, separators=(",", ":")).encode()
    pieces = chunks.split(data, chunk_bytes)
    whole = {"version": version, "crc": chunks.checksum(data), "size": len(data)}
    return [runs.Chunk(**whole, index=n, count=len(pieces), text=t) for n, t in enumerate(pieces)]


class Rig:
    def __init__(
        self,
        *routines,
        at="2027-01-04T12:00Z",
        strict=True,
        house=None,
        check_every=0,
        journal=None,
        **home,
    ):
        self.journal = journal
        """The folder of the hub's journal, if it is to keep one."""
        self.check_every = check_every
        self.house = house or House(strict=strict)
        self.time = self.booted = 0.0
        self.epoch = datetime.fromisoformat(at).timestamp()
        self.clock_error = 0.0
        self.fuse, self.retained = Fuse(), {}
        self.disk = Disk(self.fuse)
        self.save, self.load = self.disk.save, self.disk.load
        self.heard = []
        self.sets = []
        """(time, name, payload) of every write to the house."""
        self.online = self.acknowledging = True
        self.effects = lambda request: None
        self.requests, self.interests = [], Interests()
        self.outside = lambda request: {"result": ActionResult.ACCEPTED}
        """How a call, a publish or a web request is answered. None is silence."""
        self.hub = None
        self._numbers = count(1)
        self.boot, self._version = "first", 0
        self._to_hub, self._broker = deque(), deque()
        self.house.start()
        self.run(0)
        self.start()
        self.run(4)
        self.install(*routines, **home)
        self.house.frames.clear()

    # The world

    def date(self, ahead=0):
        return datetime.fromtimestamp(self.epoch + self.time + ahead, UTC)

    def now(self):
        return Now(self.epoch + self.time + self.clock_error, self.time - self.booted)

    def kill(self):
        self.hub = None
        self._to_hub.clear()

    def start(self, reboot=False):
        if reboot:
            self.boot, self.booted = f"boot{next(self._numbers)}", self.time
        # A health check every few seconds would make pretend days take real minutes.
        self.driver, now = Driver(check_every=math.inf), self.now()
        stored, self.routes = self.disk.for_a_start(), Routes({"": self.driver})
        self.hub = Hub(
            "hub",
            self.routes,
            stored,
            now,
            boot=self.boot,
            seed=next(self._numbers),
            check_every=self.check_every,
            journal=self.journal and Writer(self.journal),
        )
        self.step(*self.driver.connected(now.monotonic), *[Signal.CONNECTED] * self.online)
        for topic, payload in list(self.retained.items()):
            self.step(*self.driver.receive(topic, payload, True, now.monotonic))
        self.run(0)

    def restart(self, after=0, reboot=False):
        self.kill()
        self.run(after)
        self.start(reboot)

    def cut_power(self):
        self.disk.cut_power(self.disk.unflushed)
        self.restart(reboot=True)

    def connect(self, online):
        self.online = online
        self.tell(Signal.CONNECTED if online else Signal.DISCONNECTED)

    def step_clock(self, seconds):
        self.clock_error += seconds
        self.tell(Signal.TICK)

    def control(self, device=None, **order):
        self.house.control(device=device, **order)
        self.run(0.5)

    def press(self, action=True):
        self.control("remote", press=action)

    def report(self, device, **state):
        self.control(device, report=state)

    def publish(self, topic, payload, retain=False):
        self._put(topic, json.dumps(payload), retain)
        self.run(0.5)

    def run(self, seconds):
        end = self.time + seconds
        while True:
            self._exchange()
            dues = [self.house.next_due()]
            if self.hub:
                own = (self.hub.next_due(), self.driver.next_due())
                dues += [due + self.booted for due in own if due is not None]
            due = min((due for due in dues if due is not None), default=None)
            if due is None or due > end:
                self.time = end
                return
            self.time = max(self.time, due) + 1e-7
            self.house.tick(self.time)
            self._exchange()
            if self.hub:
                self.step(*self.driver.tick(self.now().monotonic), Signal.TICK)

    def run_until(self, moment):
        self.run(datetime.fromisoformat(moment).timestamp() - self.epoch - self.time)

    # The platform

    def tell(self, *events):
        self._to_hub.extend(events)
        self.run(0)

    def install(self, *routines, **home):
        self._version += 1
        self.tell(*chunks_of(self.house, routines, self._version, **home))

    def hold(self, name, value, **limit):
        """Give the hub one of the set's variables."""
        thing = {"address": f"variable:{name}", "stamp": 1, "tenure": 1, "limit": limit}
        self.tell(things.Hold(things=[thing | {"value": value}]))

    def offer(self, routine_id="r", **fields):
        defaults = {"run_id": f"{next(self._numbers):032x}", "attempt": 1, "routine_version": 1}
        defaults |= {"cause": "manual", "expires_at": self.date(30)}
        self.tell(offer := runs.Offer(routine_id=routine_id, **defaults | fields))
        return offer

    def answer(self, offer):
        answer = [a for a in self.of(runs.OfferAnswer) if a.run_id == offer.run_id][-1]
        return answer.reason or answer.decision

    def result(self, routine_id="r", within=60, **fields):
        """Start a routine by hand, and give its result."""
        offer = self.offer(routine_id, **fields)
        for _ in range(within * 2):
            self.run(0.5)
            if found := [run for run in self.runs() if run.id == offer.run_id]:
                return found[0]
        raise AssertionError(f"no result; the hub answered {self.answer(offer)}")

    def command(self, name, set, seconds=5):
        command = things.Command(
            id=str(next(self._numbers)),
            address=self.house.devices[name].ieee,
            set=set,
            expires_at=self.date(seconds),
        )
        self.tell(command)
        return command

    def outcome(self, name, set, seconds=5):
        command = self.command(name, set, seconds)
        self.run(max(seconds, 0))
        [answer] = [a for a in self.of(things.CommandAnswer) if a.id == command.id]
        return answer.result, answer.reason

    def of(self, kind):
        return [message for message in self.heard if isinstance(message, kind)]

    def runs(self):
        reports = [report.run for report in self.of(runs.RunReport)]
        return list({run.id: run for run in reports if run.status.finished}.values())

    def ends(self):
        return [run.reason or run.status for run in self.runs()]

    def sent(self, name):
        return [payload for _, to, payload in self.sets if to == name]

    # What the pump calls

    def send(self, channel, message):
        self.fuse.burn()
        kinds = runs.RUNS_UP if channel is Channel.RUNS else things.THINGS_UP
        self.heard.append(message := kinds.validate_json(message.encode()))
        if isinstance(message, things.CommandAnswers):
            self.heard.extend(message.answers)
        elif isinstance(message, runs.EffectRequest):
            if answer := self.effects(message):
                self._to_hub.append(runs.EffectAnswer(id=message.id, **answer))
        elif self.acknowledging and (reply := acknowledgement(message, self.date())):
            self._to_hub.append(reply)

    def reach(self, token, request):
        self.fuse.burn()
        self.requests.append(request)
        if answer := self.outside(request):
            self._to_hub.append(RequestEnded(token, **answer))

    def listen(self, interests):
        self.interests = interests

    def flush_route(self):
        for message in self.driver.drain():
            self.fuse.burn()
            if message.topic.endswith("/set"):
                target = message.topic.removeprefix("zigbee2mqtt/").removesuffix("/set")
                self.sets.append((self.time, target, json.loads(message.payload)))
            self._put(message.topic, message.payload, message.retain)

    def step(self, *events):
        if self.hub:
            try:
                pump(self.hub, self.routes, self, events, self.now())
            except Killed:
                self.kill()

    def _put(self, topic, payload, retain):
        payload = payload.encode() if isinstance(payload, str) else payload
        if retain:
            self.retained[topic] = payload
        self._broker.append((topic, payload))

    def _exchange(self):
        while True:
            for message in self.house.drain():
                self._put(message.topic, message.payload, message.retain)
            if self._broker:
                topic, payload = self._broker.popleft()
                self.house.receive(topic, payload, self.time)
                if self.hub and not topic.startswith("radio/"):
                    self.step(*self.driver.receive(topic, payload, False, self.now().monotonic))
            elif self._to_hub:
                self.step(self._to_hub.popleft())
            else:
                return
