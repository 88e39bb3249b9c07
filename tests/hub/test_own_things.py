"""Variables and people on the hub."""

from itertools import count

import pytest

from hearthbeat_hub.core.hub import Signal
from hearthbeat_hub.journal.reader import Reader
from hearthbeat_hub.route import InventoryChanged, Reported
from hearthbeat_model import thing_messages as things
from hearthbeat_model.own_things import HOME, PLACE, VALUE
from hearthbeat_model.state import Limit
from tests.hub.rig import LOCK, NAMES, ON, UNLOCK, Rig, results, routine, write

FLAG, COUNT, ANNA, TRACKER = "variable:flag", "variable:count", "person:anna", "ha:person.anna"
OWN = {FLAG: len(NAMES), COUNT: len(NAMES) + 1, ANNA: len(NAMES) + 2}
_stamps = count(1)


def is_so(address, field, value):
    return {"k": "state", "t": OWN[address], "field": field, "op": "eq", "value": value}


def set_to(address, value):
    return {"k": "thing", "w": [[[OWN[address]], {VALUE: value}]]}


class Home(Rig):
    def install(self, *routines, **home):
        table = [[name, self.house.devices[name].ieee] for name in NAMES]
        table += [[address.replace(":", "_"), address] for address in OWN]
        super().install(*routines, things=table, **home)

    def hold(self, address, tenure=1, **parts):
        thing = things.OwnThing(address=address, stamp=next(_stamps), tenure=tenure, **parts)
        self.tell(things.Hold(things=(thing,)))
        return thing

    def flag(self, value, **parts):
        return self.hold(FLAG, limit=Limit(type="boolean"), value=value, **parts)

    def counter(self, value=0):
        return self.hold(COUNT, limit=Limit(type="number", min=0, max=10), value=value)

    def phone(self, place, ago=0, home_ago=None):
        since, home_since = self.date(-ago), self.date(-(home_ago or ago))
        where = things.Whereabouts(place=place, place_since=since, home_since=home_since)
        return self.hold(ANNA, whereabouts=where)

    def set(self, address, value, field=VALUE):
        id = f"c{next(_stamps)}"
        self.tell(
            things.Command(id=id, address=address, set={field: value}, expires_at=self.date(5))
        )
        [answer] = [it for it in self.of(things.CommandAnswer) if it.id == id]
        return answer.reason or answer.state[field]

    def told(self, address):
        """The state that the platform has, after it asks for everything."""
        self.tell(things.Resync())
        state = {}
        for report in (r for batch in self.of(things.States) for r in batch.reports):
            if report.address == address:
                state = {f: v for f, v in (state | report.state).items() if f not in report.unknown}
        return state

    def tracker(self, *, listed=True):
        person = things.ThingInfo(address=TRACKER, name="Anna", capabilities=["person"])
        others = [it for it in self.of(things.Inventory)[-1].things if it.address != TRACKER]
        self.tell(InventoryChanged((*others, *[person] * listed)))


def test_a_variable_is_set_at_once_and_within_its_limits():
    home = Home()
    home.flag(False), home.counter(8)
    assert [home.set(FLAG, "toggle"), home.set(FLAG, "toggle"), home.set(FLAG, 1)] == [
        *(True, False, "invalid_value")
    ]
    assert [home.set(COUNT, {"by": 1}), home.set(COUNT, {"by": 5}), home.set(COUNT, 11)] == [
        *(9, 10, "invalid_value")
    ]
    home.hold("variable:wake", limit=Limit(type="time"), value="06:00")
    assert home.set("variable:wake", "7:05") == "07:05"
    assert home.set("variable:other", True) == "not_on_hub"
    assert home.told(COUNT) == {VALUE: 10}


def test_commands_that_come_together_each_count():
    home = Home()
    home.counter()
    step = {"address": COUNT, "set": {VALUE: {"by": 1}}, "expires_at": home.date(5)}
    home.step(*(things.Command(id=f"c{n}", **step) for n in range(7)))
    assert home.told(COUNT) == {VALUE: 7}


def test_a_first_value_is_no_edge_and_each_later_change_is():
    home = Home(routine(write("door", LOCK), when=[is_so(FLAG, VALUE, True)]))
    home.flag(True)
    home.set(FLAG, False)
    home.flag(True, tenure=2)
    home.run(60)
    assert (home.told(FLAG), home.runs()) == ({VALUE: True}, [])
    home.set(FLAG, False), home.set(FLAG, True)
    home.run(60)
    assert home.ends() == ["succeeded"]


def test_a_confirmed_value_outlasts_a_power_cut_and_a_repeat_of_its_definition():
    home = Home()
    first = home.counter()
    home.set(COUNT, 4)
    home.cut_power()
    home.tell(things.Hold(things=(first,)))
    latest = home.counter()
    assert home.set(COUNT, {"by": 1}) == 5
    assert home.of(things.Held)[-1].stamps == {COUNT: latest.stamp}


def test_what_the_hub_says_that_it_holds_outlasts_a_power_cut():
    home = Home()
    thing = home.flag(True)
    home.cut_power()
    home.tell(things.Hold())
    assert (home.of(things.Held)[-1].stamps, home.told(FLAG)) == (
        {FLAG: thing.stamp},
        {VALUE: True},
    )
    home.tell(things.Hold(drop=(FLAG, "variable:never")))
    home.cut_power()
    assert home.set(FLAG, True) == "not_on_hub"
    assert [key for key in home.disk.for_a_start() if FLAG in key] == []


def test_routines_count_with_no_internet_and_no_route_from_the_hubs_start():
    count_up = routine(set_to(COUNT, {"by": 1}), when=[{"k": "time", "at": "12:10"}])
    home = Home(count_up)
    home.counter(2)
    home.connect(False)
    home.control(running=False)
    home.restart()
    home.run_until("2027-01-04T12:10:01Z")
    assert not home.driver.up
    home.connect(True)
    assert (home.told(COUNT), results(home.runs()[0])) == ({VALUE: 3}, ["confirmed"])


def test_the_next_run_sees_what_the_last_one_wrote():
    once = routine(set_to(FLAG, True), only=[is_so(FLAG, VALUE, False)])
    home = Home(once)
    home.flag(False)
    assert [home.result().status, home.result().status] == ["succeeded", "skipped"]


def test_routines_that_set_each_others_variable_are_cut():
    there = routine(set_to(FLAG, False), id="there", when=[is_so(FLAG, VALUE, True)])
    back = routine(set_to(FLAG, True), id="back", when=[is_so(FLAG, VALUE, False)])
    home = Home(there, back)
    home.flag(False)
    home.set(FLAG, True)
    home.run(600)
    assert home.ends()[-1] == "loop"


def test_own_things_are_in_no_inventory_and_are_never_checked():
    home = Home(check_every=60)
    home.flag(True), home.phone("home")
    home.restart()
    home.heard.clear()
    home.run(600)
    batches = home.of(things.States)
    assert [r for batch in batches for r in batch.reports if r.address in OWN] == []
    assert home.told(FLAG) == {VALUE: True}
    assert {it.address for it in home.of(things.Inventory)[-1].things}.isdisjoint(OWN)


@pytest.mark.parametrize(
    ("ago", "unlocks", "end"), [(2, 1, "succeeded"), (45, 0, "too_late"), (3600, 0, "missed")]
)
def test_only_a_fresh_arrival_unlocks_the_door(ago, unlocks, end):
    home = Home(routine(write("door", UNLOCK), when=[is_so(ANNA, HOME, True)]))
    home.phone("away", ago=7200)
    home.phone("home", ago=ago)
    home.run(60)
    assert (len(home.sent("door")), home.ends()) == (unlocks, [end])


def test_leaving_and_reaching_a_place_each_have_their_own_age():
    left = routine(write("door", LOCK), id="left", when=[is_so(ANNA, HOME, False)])
    at_work = routine(write("porch", ON), id="at_work", when=[is_so(ANNA, PLACE, "work")])
    home = Home(left, at_work)
    home.phone("home", ago=7200)
    home.phone("Work", ago=5, home_ago=1800)
    home.run(60)
    ends = {run.routine_id: run.reason or run.status for run in home.runs()}
    assert ends == {"left": "missed", "at_work": "succeeded"}


def test_a_late_message_does_not_move_a_person_back_and_nothing_else_sets_one():
    home = Home()
    earlier = home.phone("away")
    home.phone("home")
    home.tell(things.Hold(things=(earlier,)))
    assert home.set(ANNA, False, HOME) == "unsupported_field"
    assert home.told(ANNA) == {HOME: True, PLACE: "home"}


def test_a_person_follows_a_thing_for_as_long_as_the_hub_has_it():
    home = Home(routine(write("porch", ON), when=[is_so(ANNA, HOME, True)]))
    here, gone = {HOME: True, PLACE: "home"}, {HOME: False, PLACE: "Gym"}
    home.tracker()
    home.tell(Reported(TRACKER, here | {"sensor.source": "phone"}))
    home.hold(ANNA, follows=TRACKER)
    assert home.told(ANNA) == here
    home.tell(Reported(TRACKER, gone), Reported(TRACKER, here, standing=True))
    home.run(60)
    assert home.runs() == []
    home.tell(Reported(TRACKER, gone), Reported(TRACKER, here))
    home.run(60)
    assert home.ends() == ["succeeded"]
    home.tracker(listed=False)
    assert home.told(ANNA) == {}


def test_a_variable_has_one_reading_for_each_change(tmp_path):
    home = Home(journal=tmp_path)
    home.counter(0)
    assert [home.set(COUNT, value) for value in (1, 2, 2, 1)] == [1, 2, 2, 1]
    home.tell(Signal.WRITE_JOURNAL)
    heard = (it.what for it in Reader(tmp_path).entries(0, 2**32, [COUNT]))
    assert [it.state[VALUE] for it in heard if isinstance(it, Reported)] == [0, 1, 2, 1]
