"""Several routes on one hub, played by stand-ins that do as the test says."""

import json
from collections import deque
from datetime import UTC, datetime
from itertools import count, permutations

import pytest

from hearthbeat_hub import route
from hearthbeat_hub.core.hub import Hub, Signal
from hearthbeat_hub.core.pump import pump
from hearthbeat_hub.core.turn import Now
from hearthbeat_hub.routes import Routes
from hearthbeat_hub.twins import without_twins
from hearthbeat_model import chunks
from hearthbeat_model.run_messages import Chunk
from hearthbeat_model.state import ReadOutcome
from hearthbeat_model.thing_messages import Health, Inventory, States, ThingInfo
from tests.hub.rig import LONDON, ON, routine
from tests.simulation.crashes import Disk, Fuse
from tests.simulation.replies import acknowledgement

EPOCH = 1_800_000_000
HOUR = 3600


def lamp(address):
    return ThingInfo(address=address, name=address, capabilities=["light"], fields=["light.on"])


def remote(address):
    return ThingInfo(address=address, name=address, capabilities=["button"], sleepy=True)


class StandIn:
    def __init__(self):
        self.up, self.writes = False, []

    def write(self, address, set, *_):
        self.writes.append(address)
        return [route.Reported(address, set)]

    def read(self, token, address, fields, now):
        return [route.ReadFinished(token, address, ReadOutcome.REFUSED, {}, "cannot_be_read")]

    def __getattr__(self, question):
        answers = {"matches": True, "device_of": None, "next_due": None, "tick": []}
        return lambda *given: given[0] if question == "device_of" else answers.get(question, 0)


class Home:
    def __init__(self, *names):
        self.time, self._ids, self._disk = 0.0, count(1), Disk(Fuse())
        self.save, self.load = self._disk.save, self._disk.load
        self.restart(*names)

    def restart(self, *names):
        self.heard, self._inbox = [], deque()
        self.routes = Routes({name: StandIn() for name in names})
        self.routes.load(self.load(self.routes.records.prefix, 100))
        stored = self._disk.for_a_start()
        self._hub = Hub("hub", self.routes, stored, self.now(), boot="b", seed=next(self._ids))
        self.tell(Signal.CONNECTED)

    def tell(self, *events):
        self._inbox.append(events)
        while self._inbox:
            pump(self._hub, self.routes, self, self._inbox.popleft(), self.now())
        self.save(self.routes.records.take_unsaved(), durable=True)

    def hear(self, name, *events):
        self.tell(*self.routes.take(name, events, self.time))
        self.run(1)

    def bring_up(self, name, *things, device=None, skipped=()):
        self.routes.by_name[name].up = True
        identities = {thing.address: device for thing in things if device}
        listing = route.InventoryChanged(things, identities, skipped)
        self.hear(name, listing, route.RouteChanged(True))

    def bring_down(self, name):
        self.routes.by_name[name].up = False
        self.hear(name, route.RouteChanged(False, "broker_unreachable"))

    def run(self, seconds):
        end = self.time + seconds
        while self.time < end:
            self.time = max(self.time, min(self._hub.next_due() or end, end)) + 1e-6
            self.tell(Signal.TICK)

    def install(self, button, *lamps):
        step = {"k": "thing", "w": [[list(range(1, len(lamps) + 1)), ON]]}
        press = {"k": "button", "t": 0, "action": "single"}
        home = {"protocol": 2, "version": 1, "propertyId": "home", "epoch": 0, **LONDON}
        home["things"] = [[address, address] for address in (button, *lamps)]
        text = json.dumps(home | {"routines": [routine(step, when=[press])]})
        whole = {"crc": chunks.checksum(text.encode()), "size": len(text)}
        self.tell(Chunk(version=1, **whole, index=0, count=1, text=text))

    def of(self, kind):
        return [message for message in self.heard if isinstance(message, kind)]

    def things(self):
        return {thing.address: thing for thing in self.of(Inventory)[-1].things}

    def troubles(self):
        return {(each.reason, each.route) for each in self.of(Health)[-1].troubles}

    def writes(self, name):
        return self.routes.by_name[name].writes

    def now(self):
        return Now(EPOCH + self.time, self.time)

    def send(self, channel, message):
        self.heard.append(message)
        if reply := acknowledgement(message, datetime.fromtimestamp(EPOCH + self.time, UTC)):
            self._inbox.append([reply])

    def flush_route(self):
        pass


@pytest.fixture
def home():
    home = Home("a", "b")
    home.bring_up("a", remote("a/remote"), lamp("a/lamp"))
    home.bring_up("b", remote("b/remote"), lamp("b/lamp"))
    home.install("b/remote", "a/lamp", "b/lamp")
    return home


def test_a_press_on_one_route_drives_lamps_on_both(home):
    home.hear("b", route.Pressed("b/remote", "single"))
    assert (home.writes("a"), home.writes("b")) == (["a/lamp"], ["b/lamp"])
    assert {thing.route for thing in home.things().values()} == {"a", "b"}


def test_a_route_that_goes_down_touches_only_its_own_things(home):
    home.bring_down("a")
    home.hear("b", route.Pressed("b/remote", "single"))
    assert (home.writes("a"), home.writes("b")) == ([], ["b/lamp"])
    assert home.troubles() == {("broker_unreachable", "a")}


def test_a_route_that_is_down_at_the_start_keeps_its_things_and_holds_up_no_other(home):
    before = home.things()
    home.restart("a", "b")
    home.bring_up("b", remote("b/remote"), lamp("b/lamp"))
    home.hear("b", route.Pressed("b/remote", "single"))
    assert home.things() == before
    assert home.writes("b") == ["b/lamp"]
    home.bring_up("a", remote("a/remote"), lamp("a/lamp"))
    assert home.writes("a") == ["a/lamp"]


def test_a_new_route_that_never_comes_up_delays_the_inventory_only_until_it_says_why():
    home = Home("a", "b")
    home.bring_up("b", lamp("b/lamp"))
    assert not home.of(Inventory)
    home.bring_down("a")
    assert list(home.things()) == ["b/lamp"]


def test_a_days_silence_counts_only_the_time_that_the_things_own_route_was_up(home):
    def silent():
        return {address for states in home.of(States) for address in states.silent}

    home.bring_down("a")
    home.run(10 * HOUR)
    home.restart("a", "b")
    home.bring_up("b", remote("b/remote"))
    home.run(15 * HOUR)
    home.bring_up("a", remote("a/remote"))
    home.run(23 * HOUR)
    assert silent() == {"b/remote"}
    home.run(2 * HOUR)
    assert silent() == {"a/remote", "b/remote"}


@pytest.mark.parametrize("order", list(permutations("abc")))
def test_a_device_that_three_routes_see_is_one_thing_whichever_lists_it_first(order):
    identities = {"a": ("ieee",), "b": ("mqtt:x", "ieee"), "c": ("mqtt:x",)}
    home = Home("a", "b", "c")
    for name in order:
        home.bring_up(name, lamp(f"{name}/lamp"), device=identities[name])
    [inventory] = home.of(Inventory)
    assert [(t.address, t.also) for t in inventory.things] == [("a/lamp", ("b/lamp", "c/lamp"))]


def test_a_press_that_two_routes_hear_starts_one_run():
    home = Home("a", "b")
    home.bring_up("a", remote("a/remote"), lamp("a/lamp"), device=("one",))
    home.bring_up("b", remote("b/remote"), device=("one",))
    home.install("a/remote", "a/lamp")
    for name in "ab":
        home.hear(name, route.Heard(f"{name}/remote"), route.Pressed(f"{name}/remote", "single"))
    assert home.writes("a") == ["a/lamp"]
    assert "b/remote" not in {r.address for states in home.of(States) for r in states.reports}


def test_gangs_that_could_be_mistaken_for_each_other_inherit_no_id():
    home = Home("a", "b")
    home.bring_up("a", lamp("a/left"), lamp("a/right"), device=("one",))
    home.bring_up("b", lamp("b/1"), lamp("b/2"), device=("one",))
    assert {a: thing.also for a, thing in home.things().items()} == {"a/left": (), "a/right": ()}


def test_a_thing_whose_route_is_taken_away_carries_its_old_address_to_the_next():
    home = Home("a")
    home.bring_up("a", lamp("a/lamp"), device=("one",))
    home.restart("b")
    home.bring_up("b", lamp("b/lamp"), device=("one",))
    assert [(t.address, t.also, t.route) for t in home.things().values()] == [
        ("b/lamp", ("a/lamp",), "")
    ]


def test_a_device_that_has_moved_between_two_networks_belongs_to_the_one_that_hears_it():
    home = Home("a", "b")
    for name in "ab":
        home.bring_up(name, lamp("0x01"))
    home.hear("b", route.Reported("0x01", ON))
    assert home.things()["0x01"].route == "b"
    home.restart("a", "b")
    home.bring_up("a", lamp("0x01"))
    assert home.things()["0x01"].route == "b"


def test_a_skipped_announcement_is_shown_until_it_is_mended(home):
    home.bring_up("b", lamp("b/lamp"), skipped=(route.Skipped("Shed", "it is not JSON"),))
    [trouble] = home.of(Health)[-1].troubles
    assert (trouble.reason, trouble.detail) == ("announcements_skipped", "Shed (it is not JSON)")
    home.bring_up("b", lamp("b/lamp"))
    assert home.troubles() == set()


@pytest.mark.parametrize(
    ("written", "identity"),
    [
        ("A4:CF:12:00:00:01", "a4cf12000001"),
        ("0x00124B0022aa01", None),
        ("0x00124B0022aa01ff", "00124b0022aa01ff"),
        ("00:12:4b:00:22:aa:01:ff", "00124b0022aa01ff"),
        ("00:00:00:00:00:00", None),
    ],
)
def test_hardware_addresses_have_one_spelling(written, identity):
    assert route.hardware_identity(written) == identity


def test_a_thing_takes_over_the_entity_ids_of_its_hidden_twins_unless_two_could_be_meant():
    def listing(*things):
        return route.InventoryChanged(things, {it.address: ("device",) for it in things})

    def sensor(id, field):
        return ThingInfo(address=id, name=id, capabilities=["sensor"], entities={id: field})

    readings = ("sensor.power", "sensor.temperature")
    zigbee = listing(lamp("0x1").model_copy(update={"readings": readings}))
    assistant = listing(
        lamp("ha:1").model_copy(update={"entities": {"light.hall": ""}}),
        sensor("sensor.power", "sensor.power"),
        sensor("sensor.inside", "sensor.temperature"),
        sensor("sensor.outside", "sensor.temperature"),
    )
    [(_, shown)] = without_twins({"zigbee": zigbee, "assistant": assistant}, {}).values()
    assert shown.entities == {"light.hall": "", "sensor.power": "sensor.power"}
