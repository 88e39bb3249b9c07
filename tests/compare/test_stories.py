"""Stories come from an automation's own source. The schemas' output is written out by hand here."""

from itertools import pairwise

from tests.compare.cast import Cast
from tests.compare.source import AutomationSource
from tests.compare.stories import tell

PLACE = {"time_zone": "Europe/London", "latitude": 51.5, "longitude": 0, "degrees": "°C"}
DAMP = {"platform": "numeric_state", "entity_id": ["sensor.air"], "above": 70, "for": 120}
NIGHT = {"condition": "template", "value_template": "{{ is_state('sensor.mode', 'Night') }}"}
FAN = {"action": "fan.turn_on", "target": {"entity_id": ["fan.bath"]}}
PARTS = {
    "automation.fan": {"config": {"triggers": [DAMP], "actions": [{"action": "script.air"}]}},
    "script.air": {"config": {"sequence": [{"if": [NIGHT], "then": [FAN], "else": [FAN]}]}},
}
FOLDER = {"place": PLACE, "parts": PARTS, "classes": {}, "rest_commands": {}}


def stories(seed):
    source = AutomationSource("automation.fan", FOLDER)
    return [tell(source, Cast(source, FOLDER), PLACE, seed, number) for number in range(4)]


def test_a_seed_gives_the_same_stories_and_another_seed_others():
    assert stories(1) == stories(1) != stories(2)


def test_the_branches_of_a_called_script_count():
    paths = [it.path for it in AutomationSource("automation.fan", FOLDER).branches]
    assert paths == ["action/0", "sequence/0", "sequence/0/then/0", "sequence/0/else/0"]


def test_readings_take_both_sides_of_a_bound_and_the_words_of_a_template():
    told = {move.order[1:3] for story in stories(0) for move in story.moves}
    assert {("sensor.air", it) for it in ("69.5", "70", "70.5")} <= told
    assert {("sensor.mode", "Night"), ("sensor.mode", "other")} <= told


def test_a_duration_is_missed_and_passed_by_a_few_seconds():
    gaps = [b.at - a.at for story in stories(0) for a, b in pairwise(story.moves)]
    assert any(115 < it < 120 for it in gaps)
    assert any(120 < it < 128 for it in gaps)


def test_only_every_fourth_story_has_outages():
    assert [it.has_outages for it in stories(0)] == [False, False, False, True]
