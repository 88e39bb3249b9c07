import pytest

from tests.end_to_end.household import household, results
from tests.support.plug import plug
from tests.support.waiting import wait_for


@pytest.fixture(scope="module", params=["default", "strict"])
def home(request, tmp_path_factory):
    with household(tmp_path_factory.mktemp("home"), strict=request.param == "strict") as home:
        yield home


@pytest.fixture
def on_press(home):
    made = []

    def save(lamp):
        press = {"kind": "button", "thingId": home.ids["remote"], "action": "single"}
        made.append(home.routine(home.step(lamp, {"light.on": True}), when=[press]))
        return made[-1]

    yield save
    for routine in made:
        home.api.call("DELETE", f"/routines/{routine}")


def test_a_press_turns_a_lamp_on_and_history_confirms_it(home, on_press):
    routine = on_press("hall/lamp")
    home.radio.control(device="remote", press=True)
    [run] = home.history(routine, 1)
    assert (run["cause"], run["status"], results(run)) == ("button", "succeeded", ["confirmed"])
    assert home.writes("hall/lamp") == ["on"]
    assert wait_for(lambda: home.things()["hall/lamp"]["state"].get("light.on"))


def test_a_press_switches_a_nodes_thing_once_by_way_of_the_platform(home, tmp_path):
    node, log = home.api.new_device(home.id, "node"), tmp_path / "plug.log"
    with plug(node["mqtt"], log):
        thing = wait_for(lambda: (it := home.things().get("Plug")) and it["state"] and it)
        assert (thing["deviceId"], thing["connectorId"]) == (node["id"], None)
        press = {"kind": "button", "thingId": home.ids["remote"], "action": "single"}
        toggle = {"kind": "thing", "thingId": thing["id"], "set": {"switch.on": "toggle"}}
        routine = home.routine(toggle, when=[press])
        assert home.api.read(f"/routines/{routine}")["runsIn"] == "cloud"
        home.radio.control(device="remote", press=True)
        [run] = home.history(routine, 1)
        assert (run["status"], results(run)) == ("succeeded", ["confirmed"])
        assert log.read_text() == "relay on\n"
        home.api.call("DELETE", f"/routines/{routine}")
        home.api.call("DELETE", f"/devices/{node['id']}")
        wait_for(lambda: "Plug" not in home.things())


def test_a_lamp_that_acknowledges_and_stays_off_is_not_confirmed(home, on_press):
    routine = on_press("porch")
    home.radio.control(device="porch", mode="ignore")
    home.radio.control(device="remote", press=True)
    [run] = home.history(routine, 1)
    assert (run["status"], results(run)) == ("failed", ["failed"])
    assert home.writes("porch") == ["on"]
    assert home.things()["porch"]["state"]["light.on"] is False

    def told():
        kinds = [each["kind"] for each in home.api.items(f"/properties/{home.id}/notifications")]
        return [kind for kind in kinds if kind.startswith("routine_")]

    assert wait_for(told) == ["routine_failed"]


def test_a_press_works_with_the_platform_stopped_and_is_in_history_afterwards(home, on_press):
    routine = on_press("Küche Lampe")
    home.platform.stop()
    home.radio.control(device="remote", press=True)
    assert wait_for(lambda: home.writes("Küche Lampe")) == ["on"]
    home.platform.start()
    [run] = home.history(routine, 1)
    assert results(run) == ["confirmed"]
