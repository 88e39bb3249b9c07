import pytest

from tests.end_to_end.household import household, results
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
    assert wait_for(lambda: home.endpoints()["hall/lamp"]["state"].get("light.on"))


def test_a_lamp_that_acknowledges_and_stays_off_is_not_confirmed(home, on_press):
    routine = on_press("porch")
    home.radio.control(device="porch", mode="ignore")
    home.radio.control(device="remote", press=True)
    [run] = home.history(routine, 1)
    assert (run["status"], results(run)) == ("failed", ["failed"])
    assert home.writes("porch") == ["on"]
    assert home.endpoints()["porch"]["state"]["light.on"] is False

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
