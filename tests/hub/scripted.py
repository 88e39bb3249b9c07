"""The hub's core with one thing and one routine, over a route whose every answer is scripted."""

import json
from collections import deque
from datetime import UTC, datetime
from itertools import count

from hearthbeat_hub import route
from hearthbeat_hub.core.hub import Hub, Signal
from hearthbeat_hub.core.pump import pump
from hearthbeat_hub.core.turn import Now
from hearthbeat_hub.routes import Routes
from hearthbeat_model import chunks
from hearthbeat_model.run_messages import Chunk, Offer, RunReport
from hearthbeat_model.state import ReadOutcome
from hearthbeat_model.thing_messages import States, ThingInfo
from tests.hub.rig import LONDON, routine
from tests.simulation.crashes import Disk, Fuse
from tests.simulation.replies import acknowledgement

ADDRESS = "0x01"
EPOCH = datetime(2027, 1, 4, tzinfo=UTC).timestamp()
THING = ThingInfo(
    address=ADDRESS, name="It", capabilities=["light"], fields=["light.on", "light.brightness"]
)


class Home:
    """Is both the route and the outside. By default the thing obeys, and speaks only when read."""

    up = True

    def __init__(self, wanted, *, state, fade=0, readable=True, step=(), **routine_fields):
        self.time = self.written_at = self.flush_seconds = 0
        self.state, self.fade, self.readable, self.flowing = dict(state), fade, readable, True
        self.course = lambda seconds_since_the_write: self.writes[-1]
        """The fields that a read finds changed, or None for no answer."""
        self.writes, self.reads, self.heard, self.fades = [], [], [], []
        self._disk, self._inbox, self._ids, self._due = Disk(Fuse()), deque(), count(), []
        self.load = self._disk.load
        self.restart(route.Reported(ADDRESS, state))
        step = {"k": "thing", "w": [[[0], wanted]], **dict(step)}
        home = {"protocol": 2, "version": 1, "propertyId": "home", "epoch": 0, **LONDON}
        home |= {"things": [["it", ADDRESS]], "routines": [routine(step, **routine_fields)]}
        text = json.dumps(home)
        whole = {"crc": chunks.checksum(text.encode()), "size": len(text)}
        self.tell(Chunk(version=1, **whole, index=0, count=1, text=text))
        self.run(1)
        self.reads.clear()

    def restart(self, *reports):
        stored, self._routes = self._disk.for_a_start(), Routes({"": self})
        self._hub = Hub("hub", self._routes, stored, self.now(), boot="one", seed=next(self._ids))
        inventory = route.InventoryChanged((THING,))
        self.tell(Signal.CONNECTED, inventory, *reports, route.RouteChanged(True))

    def date(self, ahead=0):
        return datetime.fromtimestamp(EPOCH + self.time + ahead, UTC)

    def tell(self, *events):
        self._inbox.extend(events)
        while self._inbox:
            pump(self._hub, self._routes, self, [self._inbox.popleft()], self.now())

    def run(self, seconds):
        end = self.time + seconds
        while (due := min([self._hub.next_due() or end, *(at for at, _ in self._due)])) < end:
            self.time = max(self.time, due)
            ready = [event for at, event in self._due if at <= self.time]
            self._due = [(at, event) for at, event in self._due if at > self.time]
            self.tell(*ready, Signal.TICK)
        self.time = max(self.time, end)
        self.tell(Signal.TICK)

    def start(self):
        offer = {"attempt": 1, "routine_id": "r", "routine_version": 1, "cause": "manual"}
        self.tell(Offer(run_id=f"run{next(self._ids)}", expires_at=self.date(30), **offer))

    def run_routine(self):
        self.start()
        self.run(30.5)
        return self.verdict()

    def verdict(self):
        run = self.of(RunReport)[-1].run
        actions = [(a.result, a.reason) for step in run.steps for a in step.actions]
        return actions[0] if actions else (run.status, run.reason)

    def of(self, kind):
        return [message for message in self.heard if isinstance(message, kind)]

    def shown(self):
        """The state as the platform has it."""
        shown = {}
        for report in (report for states in self.of(States) for report in states.reports):
            shown = {f: v for f, v in (shown | report.state).items() if f not in report.unknown}
        return shown

    # What the pump calls

    def now(self):
        return Now(EPOCH + self.time, self.time)

    def save(self, records, *, durable):
        self._disk.save(records, durable=durable)
        self.time += self.flush_seconds * durable

    def send(self, channel, message):
        self.heard.append(message)
        if reply := acknowledgement(message, self.date()):
            self._inbox.append(reply)

    def flush_route(self):
        pass

    def write(self, address, set, now, fade=None):
        self.writes.append(set)
        self.fades.append(fade)
        self.written_at = now
        return []

    def read(self, token, address, fields, now):
        if not self.readable:
            return [route.ReadFinished(token, address, ReadOutcome.REFUSED, {}, "cannot_be_read")]
        self.reads.append(now)
        changed = self.course(now - self.written_at) if self.writes else {}
        if changed is None:
            miss = route.ReadFinished(token, address, ReadOutcome.NO_ANSWER, {}, "no_answer")
            self._due.append((now + 2, miss))
            return []
        self.state |= changed
        state = {field: self.state[field] for field in fields or self.state}
        end = route.ReadFinished(token, address, ReadOutcome.STATE, state)
        self._due += [(now + 0.1, route.Reported(address, state)), (now + 0.1, end)]
        return []

    def ping(self, token, now):
        self._due.append((now + (0.01 if self.flowing else 2), route.Pong(token, self.flowing)))
        return []

    def fade_seconds(self, address):
        return self.fade

    def matches(self, address, field, wanted, reported):
        return wanted == reported

    def trusts_already_so(self, address):
        return True

    def device_of(self, address):
        return address
