"""Where a phone's sightings put its person."""

from datetime import timedelta

import pytest

from hearthbeat_liveness.core.whereabouts import Sighting, after
from tests.liveness.peers import T0

MINUTE = timedelta(minutes=1)
HERE, FAR = {"distance": 20}, {"distance": 5000}


def places(*sightings):
    trail, found = None, []
    for n, parts in enumerate(sightings):
        trail = after(trail, Sighting(T0 + n * MINUTE, **parts), T0 + n * MINUTE)
        found.append(trail and trail.place)
    return found


def test_a_position_that_wanders_round_the_edge_neither_leaves_nor_arrives():
    path = [{"distance": d, "accuracy": 30} for d in (90, 140, 175, 190, 140, 105, 95)]
    assert places(*path) == ["home", "home", "home", "away", "away", "away", "home"]


def test_a_vague_position_only_shows_that_the_phone_is_far_away():
    mast_nearby = {"distance": 50, "accuracy": 1400}
    assert places(mast_nearby, FAR, mast_nearby) == [None, "away", "away"]
    masts = [{"distance": d, "accuracy": 1400} for d in (1200, 9000)]
    assert places(HERE, *masts) == ["home", "home", "away"]


def test_a_region_called_home_overrules_the_homes_coordinates():
    inside = FAR | {"regions": ("Street", "HOME")}
    assert places(inside, FAR | {"left": "Home"}, HERE, FAR | {"entered": "Home"}) == [
        *("home", "away", "away", "home")
    ]


def test_a_location_that_lacks_its_regions_does_not_take_the_phone_out_of_the_house():
    assert places(HERE | {"entered": "Home"}, HERE) == ["home", "home"]


@pytest.mark.parametrize(("crossing", "before"), [("entered", FAR), ("left", HERE)])
def test_a_transition_by_a_vague_position_is_passed_over(crossing, before):
    first, second = places(before, {crossing: "Home", "distance": 900, "accuracy": 1400})
    assert first == second


def test_other_regions_name_the_place_but_only_away_from_home():
    day = [
        (HERE | {"entered": "Garage"}, "home"),
        (HERE | {"left": "Garage"}, "home"),
        (FAR | {"entered": "Town"}, "Town"),
        (FAR | {"entered": "Work"}, "Work"),
        (FAR | {"regions": ("Town", "Work")}, "Work"),
        (FAR | {"accuracy": 900}, "Work"),
        (FAR | {"left": "Gym"}, "Work"),
        (FAR | {"left": "work"}, "away"),
    ]
    assert places(*(seen for seen, _ in day)) == [place for _, place in day]


def test_a_change_keeps_its_own_time_however_often_it_is_repeated():
    trail, now = None, T0 + 60 * MINUTE
    for n, place in enumerate(["home", "away", "Work", "work"]):
        trail = after(trail, Sighting(T0 + n * MINUTE, place), now)
    assert (trail.home_since, trail.place_since) == (T0 + MINUTE, T0 + 2 * MINUTE)
    assert (trail.place, trail.seen_at) == ("Work", T0 + 3 * MINUTE)


def test_an_older_sighting_is_passed_over_and_a_wrong_clock_blocks_none():
    now = T0 + timedelta(seconds=0.7)
    trail = after(None, Sighting(T0 + 600 * MINUTE, "away"), now)
    assert after(trail, Sighting(T0 - MINUTE, "home"), now) == trail
    assert after(trail, Sighting(T0, "home"), now).place == "home"
    put_back = T0 - 60 * MINUTE
    assert after(trail, Sighting(put_back, "home"), put_back).place == "home"
