"""Each recipe of docs/household/recipes.md, as it is written there, does what the page says."""

import json
import re
from pathlib import Path

import pytest

from hearthbeat_hub.outward import ActionRequest, MessageReceived, PublishRequest
from tests.recipes.household import PAGE, RECIPES, Household

MOTION = "A motion light with manual override"
WINDOW = "A window pauses the heating"
TARGET = "occupied_heating_setpoint"


@pytest.fixture
def living_by():
    """No run of a recipe may end in trouble."""
    homes = []
    yield lambda *how: homes.append(Household(*how)) or homes[-1]
    ends = {end for home in homes for end in home.ends()}
    assert ends <= {"succeeded", "restarted", "already_running", "condition_failed"}


def test_the_page_has_a_dozen_recipes_and_each_is_tested_and_listed():
    assert len(RECIPES) == PAGE.count("```yaml") == 12
    assert re.findall(r"^\| \[(.+?)\]", PAGE, re.MULTILINE) == list(RECIPES)
    tests = Path(__file__).read_text()
    assert [title for title in RECIPES if f'"{title}"' not in tests] == []


def walk_through(home):
    home.report("Hall motion", occupancy=True)
    home.run(20)
    home.report("Hall motion", occupancy=False)


@pytest.mark.parametrize(("at", "level"), [("2027-01-04T12:00Z", 254), ("2027-01-04T03:00Z", 25)])
def test_motion_keeps_the_light_on_until_two_still_minutes(living_by, at, level):
    home = living_by(MOTION, at)
    for _ in range(3):
        walk_through(home)
        home.run(110)
        assert (home.state("Hall lamp"), home.state("Hall lamp", "brightness")) == ("ON", level)
    home.run(15)
    assert home.state("Hall lamp") == "OFF"


def test_a_lamp_switched_off_by_hand_stays_off_until_the_override_ends(living_by):
    home = living_by(MOTION)
    walk_through(home)
    home.control("Remote", press="single")
    for _ in range(5):
        home.minutes(5)
        walk_through(home)
        assert home.state("Hall lamp") == "OFF"
    home.minutes(6)
    walk_through(home)
    assert home.state("Hall lamp") == "ON"


def test_a_lamp_switched_on_by_hand_outlasts_the_motion_and_is_not_left_on(living_by):
    home = living_by(MOTION)
    walk_through(home)
    for _ in range(2):
        home.control("Remote", press="single")
        home.run(2)
    home.minutes(29)
    assert home.state("Hall lamp") == "ON"
    home.report("Hall motion", occupancy=True)
    home.minutes(10)
    assert home.state("Hall lamp") == "ON"
    home.report("Hall motion", occupancy=False)
    home.minutes(2.1)
    assert home.state("Hall lamp") == "OFF"


def test_the_washing_is_told_once_whatever_its_pauses_and_a_restart(living_by):
    home = living_by("The washing is done")
    for watts, minutes in ((5, 10), (2000, 20), (1, 2), (300, 40), (2, 2), (500, 10)):
        home.report("Washing machine", power=watts)
        home.minutes(minutes)
        if watts == 300:
            home.restart(after=5)
    home.report("Washing machine", power=1)
    home.minutes(2.9)
    assert home.texts() == []
    home.minutes(60)
    assert home.texts() == ["The washing is done, after 1 hour 16 minutes."]


def test_the_last_one_out_shuts_the_home_and_the_first_one_back_warms_it(living_by):
    home = living_by("The last one out", "2027-01-04T18:00Z")
    home.outcome("Hall lamp", {"light.on": True})
    home.report("Window", contact=False)
    home.goes("Anna", "Work")
    home.minutes(30)
    home.goes("Ben", "away")
    home.minutes(4.9)
    assert (home.state("Hall lamp"), home.state("Front door")) == ("ON", "UNLOCK")
    home.minutes(0.5)
    assert (home.state("Hall lamp"), home.state("Front door", "lock_state")) == ("OFF", "locked")
    assert home.state("Thermostat", TARGET) == 16
    assert home.texts() == ["Everyone has left, and a window is open."]
    home.goes("Anna", "home")
    assert (home.state("Thermostat", TARGET), home.state("Porch light")) == (20.5, "ON")


def test_guests_are_not_left_in_the_dark(living_by):
    home = living_by("The last one out")
    home.set("Guests", True)
    home.goes("Anna", "away")
    home.goes("Ben", "away")
    home.minutes(10)
    assert (home.sets, home.ends()) == ([], ["condition_failed"])


def test_the_heating_returns_to_how_it_was_even_across_a_power_cut(living_by):
    home = living_by(WINDOW)
    home.outcome("Thermostat", {"thermostat.mode": "auto", "thermostat.target": 21.5})
    for shut, seconds, mode in ((0, 50, "auto"), (1, 60, "auto"), (0, 65, "off"), (1, 20, "off")):
        home.report("Window", contact=bool(shut))
        home.run(seconds)
        assert home.state("Thermostat", "system_mode") == mode
    home.report("Window", contact=False)
    home.minutes(5)
    home.cut_power()
    home.minutes(5)
    assert home.state("Thermostat", "system_mode") == "off"
    home.report("Window", contact=True)
    home.run(35)
    assert [home.state("Thermostat", it) for it in ("system_mode", TARGET)] == ["auto", 21.5]


def test_a_window_that_never_reports_again_cannot_freeze_the_house(living_by):
    home = living_by(WINDOW)
    home.outcome("Thermostat", {"thermostat.mode": "auto"})
    home.report("Window", contact=False)
    home.minutes(12 * 60)
    assert home.state("Thermostat", "system_mode") == "off"
    home.minutes(2)
    assert home.state("Thermostat", "system_mode") == "auto"


def test_the_clock_the_remote_and_a_person_all_set_the_mode(living_by):
    home = living_by("Day and night modes", "2027-01-04T22:00Z")

    def house():
        return home.state("Blind", "position"), home.state("Thermostat", TARGET)

    home.run_until("2027-01-04T23:01Z")
    assert house() == (0, 17)
    home.run_until("2027-01-05T06:31Z")
    assert house() == (100, 20)
    home.control("Remote", press="long")
    home.minutes(1)
    assert house() == (0, 17)
    home.set("House mode", "Holiday")
    home.run_until("2027-01-06T12:00Z")
    assert house() == (0, 12)


def test_reminders_replace_each_other_and_go_when_the_door_shuts(living_by):
    home = living_by("The freezer door is open")
    home.report("Freezer door", contact=False)
    home.minutes(13)
    assert home.texts() == [f"It has been open for {it} minutes." for it in (2, 7, 12)]
    home.report("Freezer door", contact=True)
    home.minutes(10)
    told = [(it.tag, bool(it.clear)) for it in home.notices()]
    assert told == [("freezer", False)] * 3 + [("freezer", True)]


def test_reminders_end_after_an_hour_and_the_last_stays_until_the_door_shuts(living_by):
    home = living_by("The freezer door is open")
    home.report("Freezer door", contact=False)
    home.minutes(180)
    assert [bool(it.clear) for it in home.notices()] == [False] * 12
    home.report("Freezer door", contact=True)
    assert home.notices()[-1].clear


def test_the_lamp_rises_before_the_alarm_wherever_that_is_set_on_weekdays(living_by):
    home = living_by("A wake-up light", "2027-01-07T20:00Z")
    home.outcome("Blind", {"cover.position": 0})
    home.set("Alarm time", "6:15")
    home.run_until("2027-01-08T05:54:59Z")
    assert home.sent("Bedroom lamp") == []
    home.run_until("2027-01-08T06:14Z")
    first, second = home.sent("Bedroom lamp")
    assert (first["brightness"], second["brightness"], second["transition"]) == (3, 254, 1200)
    assert home.state("Blind", "position") == 0
    home.run_until("2027-01-08T06:16Z")
    assert home.state("Blind", "position") == 100
    home.run_until("2027-01-10T12:00Z")
    assert len(home.sent("Bedroom lamp")) == 2


def test_the_fan_runs_for_a_shower_and_not_for_a_damp_day(living_by):
    home = living_by("A fan after a shower")
    for room, humidity, fan in (
        ("Hall", 70, "OFF"),
        ("Bathroom", 78, "OFF"),
        ("Bathroom", 92, "ON"),
        ("Bathroom", 80, "ON"),
        ("Bathroom", 74, "OFF"),
    ):
        home.report(f"{room} climate", humidity=humidity)
        home.minutes(5)
        assert home.state("Bathroom fan") == fan


@pytest.mark.parametrize("lit", [True, False])
def test_the_doorbell_blinks_the_lamp_and_leaves_it_as_it_was(living_by, lit):
    home = living_by("A doorbell that you can see")
    home.outcome("Kitchen lamp", {"light.on": True, "light.colorTemp": 2700})
    home.outcome("Kitchen lamp", {"light.on": lit})
    home.sets.clear()
    home.control("Doorbell", press="single")
    [request] = home.requests
    home.control("Doorbell", press="single")
    home.run(30)
    switched = [it["state"] for it in home.sent("Kitchen lamp") if "state" in it]
    assert switched[int(lit) :][:5] == ["ON", "OFF", "ON", "OFF", "ON"]
    assert home.state("Kitchen lamp") == ("ON" if lit else "OFF")
    home.outcome("Kitchen lamp", {"light.on": True})
    assert home.state("Kitchen lamp", "color_mode") == "color_temp"
    assert (home.texts(), home.requests) == (["Someone rang at 12:00."], [request])
    assert request.headers == {"Authorization": "Bearer YOUR-TOKEN"}
    assert request.body == {"reason": "doorbell", "at": "12:00"}


def test_one_member_hears_of_a_dead_plug_until_it_returns(living_by):
    home = living_by("Something has gone offline")
    home.control("Water heater", mode="dead")
    home.publish("zigbee2mqtt/Water heater/availability", {"state": "offline"})
    home.minutes(9)
    assert home.notices() == []
    home.minutes(2)
    [notice] = home.notices()
    assert notice.text == "Water heater has not answered for 10 minutes."
    assert notice.recipients == ("usr_anna",)
    home.control("Water heater", mode="ok")
    home.minutes(10)
    assert [(it.tag, it.clear) for it in home.notices()[1:]] == [(notice.tag, True)]


def test_only_the_low_batteries_are_told_and_only_on_saturday(living_by):
    home = living_by("A weekly battery check", "2027-01-08T08:00Z")
    home.report("Window", battery=7)
    home.report("Front door", battery=19)
    home.run_until("2027-01-09T08:59Z")
    assert home.texts() == []
    home.minutes(2)
    assert home.texts() == ["Front door has 19% left.", "Window has 7% left."]


def test_the_heater_the_car_and_the_display_follow_the_price_and_the_limit(living_by):
    home = living_by("Hot water while power is cheap")
    assert home.interests.topics == {"energy/price"}
    for limit, price, word in ((0.1, 0.08, "on"), (0.1, 0.15, "off"), (0.2, 0.15, "on")):
        home.set("Cheap below", limit)
        home.tell(MessageReceived("energy/price", json.dumps({"price": price})))
        home.minutes(1)
        assert home.state("Water heater") == word.upper()
        assert home.requests[-2:] == [
            ActionRequest(f"switch.turn_{word}", {"entity_id": "switch.car_charger"}),
            PublishRequest("display/power", {"price": price, "cheap": word == "on"}, retain=True),
        ]
