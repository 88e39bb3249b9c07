"""Finding the dead unasked: checks, searches, wall switches and overdue sensors."""

from itertools import pairwise

import pytest

from hearthbeat_cli.demo import house_devices
from hearthbeat_cli.demo.house import House
from hearthbeat_hub.core.observation.rhythm import Rhythm
from hearthbeat_model.thing_messages import Inventory, Read, ReadAnswer, States, ThingInfo
from tests.hub.rig import Rig

MINUTE, HOUR, DAY = 60, 3600, 86_400


class Checked(Rig):
    """Notes the reads, and refreshes suspects as the platform does."""

    def __init__(self, lamps=0, check_every=600, **radio):
        self.reads, self.offline, self.searching_until, self._asked = [], {}, 0, {}
        devices = [*house_devices.furnished(), *house_devices.lamps(lamps)]
        super().__init__(house=House(devices, strict=True, **radio), check_every=check_every)
        self.run(5)
        self.reads.clear()

    def _put(self, topic, payload, retain):
        name = topic.removeprefix("zigbee2mqtt/").removesuffix("/get")
        # A read asks for one key at a time, and the first is the lamp's state.
        if topic.endswith("/get") and b'"state"' in payload:
            self.reads.append((self.time, name))
        super()._put(topic, payload, retain)

    def send(self, channel, message):
        super().send(channel, message)
        if isinstance(message, States):
            if message.searching_ms is not None:
                self.searching_until = self.time + message.searching_ms / 1000
            for address in set(message.suspects) - set(self.offline):
                self._ask(address, misses=0)
        elif isinstance(message, ReadAnswer):
            [result], misses = message.results, self._asked.pop(message.id) + 1
            if result.outcome == "no_answer" and misses == 2:
                self.offline[result.address] = self.time
            elif result.outcome == "no_answer":
                self._ask(result.address, misses)

    def _ask(self, address, misses):
        self._asked[id := str(next(self._numbers))] = misses
        self._to_hub.append(Read(id=id, addresses=(address,), expires_at=self.date(5)))

    def kill_lamps(self, *names):
        for name in names:
            self.house.control(device=name, mode="dead")
        return {self.house.devices[name].ieee for name in names}

    def run_until_told(self, within):
        """When the platform would tell the household of the first dead things."""
        end = self.time + within
        while not self.offline or self.time < self.searching_until:
            assert self.time < end
            self.run(1)

    def marked(self):
        parts = [part for part in self.of(Inventory) if part.id == self.of(Inventory)[-1].id]
        return {thing.name for part in parts for thing in part.things if thing.on_wall_switch}

    def cut_and_restore(self, *names):
        self.kill_lamps(*names)
        self.run(3 * MINUTE)
        for name in names:
            self.house.control(device=name, mode="ok", announce=True)
        self.offline.clear()
        self.run(MINUTE)


def test_every_silent_mains_thing_is_read_in_each_interval_and_evenly():
    home = Checked(lamps=26)
    home.run(30 * MINUTE)
    names = {name for _, name in home.reads}
    assert len(names) == 30 and names.isdisjoint({"door", "remote", "motion"})
    for name in names:
        times = [0, *(at for at, read in home.reads if read == name), home.time]
        assert max(b - a for a, b in pairwise(times)) < 615
    settled = [at for at, _ in home.reads if at > 20 * MINUTE]
    assert min(b - a for a, b in pairwise(settled)) > 15


def test_a_thing_that_speaks_is_not_read_and_nothing_is_when_checks_are_off():
    home, off = Checked(), Checked(check_every=0)
    for watts in range(12):
        home.report("plug", power=watts + 1)
        home.run(2 * MINUTE)
    off.run(HOUR)
    assert {name for _, name in home.reads} == {"hall/lamp", "kitchen_lamp", "porch"}
    assert off.reads == []


def test_in_a_home_of_200_the_last_lamp_to_be_checked_is_told_within_12_minutes():
    home = Checked(lamps=194, dead_seconds=10)
    last = max((device.ieee, name) for name, device in home.house.devices.items())[1]
    dead = home.kill_lamps(last)
    home.run_until_told(within=12 * MINUTE)
    assert set(home.offline) == dead
    checks = [at for at, name in home.reads if name != last]
    assert min(b - a for a, b in pairwise(checks)) > 1.99


@pytest.mark.parametrize("slots", [2, 16])
def test_forty_lamps_that_die_together_are_all_found_before_any_is_told(slots):
    home = Checked(lamps=194, dead_seconds=10, slots=slots)
    home.run(4 * MINUTE)
    dead = home.kill_lamps(*(f"lamp_{number}" for number in range(60, 100)))
    home.run_until_told(within=30 * MINUTE)
    assert set(home.offline) == dead


def test_no_check_starts_while_a_command_is_unanswered():
    home = Checked(lamps=20, check_every=10, frame_seconds=0.7)
    home.run(20)
    for turn in range(10):
        home.reads.clear()
        home.command("porch", {"light.on": turn % 2 == 0})
        home.run(1.3)
        assert {name for _, name in home.reads} <= {"porch"}
        home.run(5 + turn / 5)
        assert {name for _, name in home.reads} - {"porch"}


def test_a_lamp_is_marked_after_its_second_power_cut_and_stays_so():
    home = Checked(check_every=60)
    home.cut_and_restore("porch")
    assert home.marked() == set()
    home.cut_and_restore("porch")
    assert home.marked() == {"porch"}
    home.restart()
    home.run(5)
    assert home.marked() == {"porch"}


def test_a_lamp_that_is_known_to_be_on_a_wall_switch_holds_up_no_notification():
    home = Checked(check_every=60)
    home.cut_and_restore("porch")
    home.cut_and_restore("porch")
    searched_until, dead = home.searching_until, home.kill_lamps("porch")
    home.run(3 * MINUTE)
    assert (set(home.offline), home.searching_until) == (dead, searched_until)


def test_a_blown_fuse_and_a_mere_announcement_mark_no_lamp():
    home = Checked(check_every=60)
    for _ in range(3):
        home.cut_and_restore("porch", "plug")
        home.control("kitchen_lamp", announce=True)
        home.run(MINUTE)
    assert home.marked() == set()


def test_a_sensor_is_overdue_after_four_times_its_usual_interval():
    def overdue():
        return [address for states in home.of(States) for address in states.overdue]

    home = Checked(check_every=0)
    for number in range(30):
        home.report("motion", temperature=number)
        home.run(50 * MINUTE)
    home.run(2 * HOUR)
    assert overdue() == []
    home.restart()
    home.run(HOUR)
    assert overdue() == [home.house.devices["motion"].ieee]


@pytest.mark.parametrize(
    ("reading", "gaps", "expected"),
    [
        ("sensor.temperature", [600] * 7, None),
        ("sensor.temperature", [120] * 20, 3 * HOUR),
        ("sensor.temperature", [120] * 800, 30 * MINUTE),
        ("sensor.occupancy", [60] * 200, None),
        ("sensor.occupancy", [60] * 200 + [4 * HOUR] * 6, 16 * HOUR),
        ("sensor.temperature", [10 * HOUR] + [HOUR] * 400, 4 * HOUR),
        ("sensor.temperature", [HOUR] * 50 + [2 * DAY, HOUR], None),
    ],
)
def test_what_counts_as_far_overdue(reading, gaps, expected):
    thing = ThingInfo(address="a", name="a", capabilities=["sensor"], readings=[reading])
    rhythm, now = Rhythm(0), 0
    for gap in gaps:
        rhythm, now = rhythm.heard(now, now + gap), now + gap
    assert rhythm.overdue_after(thing, now) == expected
