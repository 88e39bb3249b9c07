"""What a handover does with variables, between a home and a Home Assistant on paper."""

from types import SimpleNamespace

import pytest

from hearthbeat_cli.client.exits import Exit, Stop
from hearthbeat_cli.client.homes import Home
from hearthbeat_cli.client.terminal import Terminal
from hearthbeat_cli.importing.live import handover, routines_file, shadow_moves
from hearthbeat_cli.importing.live.originals import HomeAssistantApi
from hearthbeat_model.own_things import VALUE
from hearthbeat_model.routine import SavedRoutine
from hearthbeat_model.run import ActionResult
from tests.client.paper import home_of
from tests.importing.folders import HELPERS, automation, translated

NOTIFY = "{action: persistent_notification.create, data: {message: Hello}}"
READS = """conditions:
    - {condition: state, entity_id: input_boolean.guests, state: 'on'}
    - {condition: state, entity_id: input_select.mode, state: Night}
    - {condition: numeric_state, entity_id: input_number.level, above: 3}
    - {condition: time, after: input_datetime.alarm}"""
SETS = """{action: input_boolean.turn_off, entity_id: input_boolean.guests},
    {action: input_select.select_next, entity_id: input_select.mode},
    {action: input_number.increment, entity_id: input_number.level}"""
AUTOMATIONS = (
    automation("Porch", do=NOTIFY)
    + automation("Holiday", do="{action: automation.turn_off, entity_id: automation.porch}")
    + automation("Reader", do=SETS, more=READS)
)


class Both(HomeAssistantApi):
    """Stands for Home Assistant, and for the platform's API."""

    def __init__(self, root):
        main = f"automation: !include automations.yaml{HELPERS}"
        found = translated(root, {"configuration.yaml": main, "automations.yaml": AUTOMATIONS})
        contents = routines_file.draft(home := home_of(), found, {}, overwrite=False).contents
        own = routines_file._FileBuilder(home, found, {}, overwrite=False)
        assert len(contents.routines) == 3
        self.home = home
        home.api, self.result = self, ActionResult.CONFIRMED
        home.things, home.routines = own._own, {}
        for id, it in own._routines.items():
            home.routines[id] = SavedRoutine.model_construct(**vars(it), id=id, executable=True)
        for name in ("variable_names", "routine_names"):
            vars(home).pop(name, None)
        for it in home.things.values():
            it.state[VALUE] = it.variable.initial
        self.theirs = {f"automation.{it}": "on" for it in ("porch", "holiday", "reader")} | {
            "input_boolean.guests": "on",
            "input_select.mode": "Night",
            "input_number.level": "4.0",
            "input_datetime.alarm": "06:30:00",
        }

    def _ask(self, kind, *, target=None, service="", service_data=None, **_):
        if target:
            given = [it for key, it in service_data.items() if key != "stop_actions"]
            self.theirs[target["entity_id"]] = str([*given, service.removeprefix("turn_")][0])
        states = [{"entity_id": k, "state": v, "attributes": {}} for k, v in self.theirs.items()]
        return states if kind == "get_states" else {"config": {}}

    def send(self, _shape, _method, path, body):
        if self.result is ActionResult.CONFIRMED:
            self.home.things[path.split("/")[2]].state.update(body["set"])
        return SimpleNamespace(result=self.result, explanation=None)

    def get(self, _shape, path):
        return self.home.routines[path.rpartition("/")[2]]

    def variable(self, name):
        return self.home.things[self.home.variable_names.find(name)].state

    def live(self):
        return {it.name for it in self.home.routines.values() if not it.shadow}

    def go_live(self, name, *, keep=False):
        out = Terminal(as_json=False)
        handover.go_live(out, self.home, self, [name], together=True, keep_variables=keep)

    def hand_back(self, name):
        handover.hand_back(Terminal(as_json=False), self.home, self, [name], together=True)


@pytest.fixture
def both(tmp_path, monkeypatch):
    def move(home, _ids, id, *, shadow):
        home.routines[id] = home.routines[id].model_copy(update={"shadow": shadow})

    monkeypatch.setattr(shadow_moves, "move", move)
    monkeypatch.setattr(Home, "reread", lambda home: home)
    monkeypatch.setattr(handover, "_check_the_hub", lambda _: None)
    monkeypatch.setattr(handover, "_once_installed", lambda home, *_, **__: home)
    return Both(tmp_path)


@pytest.mark.parametrize("is_on", [True, False])
def test_the_switch_of_an_automation_goes_over_and_comes_back(both, is_on):
    switch = both.variable("Porch enabled")
    switch[VALUE], both.theirs["automation.porch"] = not is_on, "on" if is_on else "off"
    for _ in range(2):  # A repeat must not take the original's "off" for the household's.
        both.go_live("Holiday")
        assert (switch[VALUE], both.theirs["automation.porch"]) == (is_on, "off")
        assert both.live() == {"Porch", "Holiday"}
    switch[VALUE] = not is_on
    both.hand_back("Holiday")
    assert both.theirs["automation.porch"] == ("off" if is_on else "on")
    assert both.theirs["automation.holiday"] == "on"


def test_helpers_give_their_variables_their_values(both):
    both.go_live("Reader")
    values = [both.variable(it)[VALUE] for it in ("Guests", "Mode", "Level", "Alarm")]
    assert values == [True, "Night", 4, "06:30"]


@pytest.mark.parametrize("state", ["Party", "unavailable", None])
def test_a_variable_in_doubt_is_refused_until_it_is_kept(both, state):
    both.theirs["input_select.mode"] = state
    if state is None:
        del both.theirs["input_select.mode"]
    with pytest.raises(Stop, match="“Mode”"):
        both.go_live("Reader")
    assert (both.live(), both.theirs["automation.reader"]) == (set(), "on")
    both.go_live("Reader", keep=True)
    assert (both.live(), both.variable("Guests")[VALUE]) == ({"Reader"}, False)


def test_a_variable_is_not_changed_under_a_live_routine(both):
    reader = next(it for it in both.home.routines.values() if it.name == "Reader")
    own = {"id": "own", "name": "Own", "original": "", "shadow": False}
    both.home.routines["own"] = reader.model_copy(update=own)
    with pytest.raises(Stop, match="a live routine uses it"):
        both.go_live("Reader")
    assert both.variable("Guests")[VALUE] is False


def test_nothing_changes_sides_unless_the_hub_confirms_the_value(both):
    both.result = ActionResult.UNCONFIRMED
    with pytest.raises(Stop, match="did not confirm"):
        both.go_live("Reader")
    assert (both.live(), both.theirs["automation.reader"]) == (set(), "on")


def test_helpers_get_back_what_the_routines_set_and_a_lost_one_stops_nothing(both, capsys):
    both.go_live("Reader")
    for name, value in {"Guests": False, "Mode": "Day", "Level": 6, "Alarm": "09:00"}.items():
        both.variable(name)[VALUE] = value
    del both.theirs["input_boolean.guests"]
    both.hand_back("Reader")
    helpers = [it for name, it in both.theirs.items() if name.startswith("input_")]
    assert (helpers, both.live()) == (["Day", "6", "06:30:00"], set())
    assert "“Guests” its value yourself" in capsys.readouterr().err


def test_routines_that_belong_together_go_live_all_or_none(both, monkeypatch):
    def move(home, ids, id, *, shadow, real=shadow_moves.move):
        if both.live() and not shadow:
            raise Stop(Exit.REFUSED, "home_assistant_refused", "No.")
        real(home, ids, id, shadow=shadow)

    monkeypatch.setattr(shadow_moves, "move", move)
    with pytest.raises(Stop) as stop:
        both.go_live("Holiday")
    assert (stop.value.exit, both.live()) == (Exit.REFUSED, set())
    assert both.theirs["automation.porch"] == both.theirs["automation.holiday"] == "on"
