import pytest
from hypothesis import given
from hypothesis import strategies as st

from hearthbeat_connector.home_assistant import calls
from hearthbeat_connector.home_assistant.mapping_file import CoffeeMachine
from hearthbeat_connector.home_assistant.things import Choices, choose, patterns
from hearthbeat_hub.home_assistant.mapping import readings
from hearthbeat_hub.home_assistant.mapping.calls import Impossible
from hearthbeat_hub.home_assistant.mapping.entities import Attributes, Registries
from hearthbeat_model.connectors import PushedState, SetOperation
from hearthbeat_model.readings import alarms_in, battery_is_low
from hearthbeat_model.state import Limit
from tests.connector.fake_home_assistant import entity


def home(*entities):
    return {it.entity_id: it for it in entities}


@pytest.mark.parametrize(
    ("given", "state"),
    [
        (
            entity("light.a", "on", brightness=1, color_temp_kelvin=2702, rgb_color=[255, 8, 0]),
            {
                "light.on": True,
                "light.brightness": 1,
                "light.colorTemp": 2702,
                "light.color": "#ff0800",
            },
        ),
        (entity("light.a", "off", brightness=None, rgb_color="red"), {"light.on": False}),
        (entity("switch.a", "unknown"), {}),
        (entity("switch.a", "unavailable"), {}),
        (entity("fan.a", "on"), {"fan.on": True}),
        (entity("lock.a", "open"), {"lock.locked": False, "lock.jammed": False}),
        (entity("lock.a", "locking"), {}),
        (entity("lock.a", "jammed"), {"lock.jammed": True}),
        (entity("cover.a", "open", current_position=30), {"cover.position": 30}),
        (entity("cover.a", "closed"), {"cover.position": 0}),
        (entity("cover.a", "opening"), {}),
        (
            entity("climate.a", "heat", temperature=68, current_temperature=50),
            {"thermostat.mode": "heat", "thermostat.target": 20, "sensor.temperature": 10},
        ),
        (
            entity("sensor.a", "21.5", device_class="temperature", unit_of_measurement="°C"),
            {"sensor.temperature": 21.5},
        ),
        (
            entity("sensor.a", "212", device_class="temperature", unit_of_measurement="°F"),
            {"sensor.temperature": 100},
        ),
        (
            entity("valve.a", "closing", supported_features=7, current_position=40),
            {"valve.position": 40},
        ),
        (entity("input_number.a", "2.0"), {"setting.value": 2}),
        (entity("select.a", "2"), {"setting.value": "2"}),
        (entity("sensor.a", "Rinsing"), {"sensor.value": "Rinsing"}),
        (entity("sensor.a", "nan"), {}),
        (entity("binary_sensor.a", "on", device_class="motion"), {"sensor.occupancy": True}),
        (entity("binary_sensor.a", "off", device_class="window"), {"sensor.open": False}),
        (entity("binary_sensor.a", "on", device_class="moisture"), {"sensor.leak": True}),
        (entity("binary_sensor.a", "on", device_class="battery"), {"sensor.battery_low": True}),
        (
            entity("media_player.a", "paused", volume_level=0.29),
            {"speaker.playing": False, "speaker.volume": 29},
        ),
        (entity("alarm_control_panel.a", "armed_away"), {"security.mode": "away"}),
        (entity("alarm_control_panel.a", "disarmed"), {"security.mode": "off"}),
    ],
)
def test_an_entity_reads_in_hearthbeats_fields_and_units(given, state):
    assert readings.state(given, "°F") == state


@pytest.mark.parametrize(
    ("given", "fields"),
    [
        (entity("light.a", "off", supported_color_modes=["onoff"]), "on"),
        (entity("light.a", "off", supported_color_modes=["color_temp"]), "on brightness colorTemp"),
        (entity("light.a", "unavailable", supported_color_modes=["xy"]), "on brightness color"),
        (entity("cover.a", "open", supported_features=3), "position"),
        (entity("cover.tilts_only", "open", supported_features=240), "tilt"),
        (
            entity("climate.range_only", "heat_cool", supported_features=2),
            "mode heatTarget coolTarget",
        ),
        (entity("sensor.a", "1"), ""),
    ],
)
def test_only_what_an_entity_can_do_is_offered(given, fields):
    assert [field.partition(".")[2] for field in readings.fields(given)] == fields.split()


odd = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(), st.lists, max_leaves=4
)


@given(
    domain=st.sampled_from(sorted(readings.CAPABILITIES)),
    state=st.sampled_from(["on", "open", "1e999", "12"]) | st.text(),
    attributes=st.dictionaries(st.sampled_from(sorted(Attributes.__slots__)), odd),
)
def test_whatever_an_integration_reports_makes_a_valid_thing_and_state(domain, state, attributes):
    entities = home(entity(f"{domain}.a", state, **attributes))
    [thing] = choose(entities, Registries(), Choices())
    pushed = PushedState(address="a", state=thing.state(entities, "°F"))
    assert PushedState.model_validate_json(pushed.model_dump_json()) == pushed


@pytest.mark.parametrize(
    ("given", "wanted", "expected"),
    [
        (
            entity("light.a", "off"),
            {"light.brightness": 40, "light.color": "#ff8800", "light.colorTemp": 3000},
            [("turn_on", {"brightness_pct": 40, "rgb_color": [255, 136, 0]})],
        ),
        (entity("light.a", "on"), {"light.on": False, "light.brightness": 4}, [("turn_off", {})]),
        (entity("switch.a", "off"), {"coffee_machine.power": True}, [("turn_on", {})]),
        (
            entity("fan.a", "off", supported_features=1, percentage_step=100 / 3),
            {"fan.speed": 60, "fan.on": True},
            [("turn_on", {}), ("set_percentage", {"percentage": 66})],
        ),
        (
            entity("fan.a", "on", supported_features=1),
            {"fan.speed": 60, "fan.on": False},
            [("turn_off", {})],
        ),
        (
            entity("climate.a", "heat_cool", supported_features=2, target_temp_high=68),
            {"thermostat.heatTarget": 25},
            [("set_temperature", {"target_temp_low": 77, "target_temp_high": 77})],
        ),
        (entity("valve.a", "open"), {"valve.open": False}, [("close_valve", {})]),
        (
            entity("input_select.a", "A"),
            {"setting.value": "B"},
            [("select_option", {"option": "B"})],
        ),
        (entity("lock.a", "locked"), {"lock.locked": False}, [("unlock", {})]),
        (
            entity("cover.a", "open", supported_features=3),
            {"cover.position": 0},
            [("close_cover", {})],
        ),
        (
            entity("cover.a", "open", supported_features=7),
            {"cover.position": 40},
            [("set_cover_position", {"position": 40})],
        ),
        (
            entity("light.a", "on", supported_color_modes=["xy", "color_temp"]),
            {"light.color": "#220011"},
            [("turn_on", {"rgb_color": [255, 0, 128]})],
        ),
        (
            entity("climate.a", "off"),
            {"thermostat.target": 21, "thermostat.mode": "heat"},
            [("set_hvac_mode", {"hvac_mode": "heat"}), ("set_temperature", {"temperature": 70})],
        ),
    ],
)
def test_a_set_becomes_the_services_of_its_domain(given, wanted, expected):
    made = calls.for_change(SetOperation(kind="set", set=wanted), given, "°F", Choices())
    assert [(call.service, call.data) for call in made] == expected


def test_a_cover_without_positions_is_not_moved_part_of_the_way():
    half = SetOperation(kind="set", set={"cover.position": 50})
    with pytest.raises(Impossible, match="only_open_or_closed"):
        calls.for_change(half, entity("cover.a", "open", supported_features=3), "°C", Choices())


def two_setpoints(mode, features=2):
    ends = {"target_temp_low": 18, "target_temp_high": 26}
    modes = ["off", "heat", "cool", "heat_cool"]
    return entity("climate.a", mode, supported_features=features, hvac_modes=modes, **ends)


@pytest.mark.parametrize(
    ("thermostat", "wanted", "ends"),
    [
        (two_setpoints("cool"), {"thermostat.target": 22}, (18, 22)),
        (two_setpoints("cool", features=3), {"thermostat.target": 17}, (17, 17)),
        (two_setpoints("heat"), {"thermostat.target": 22}, (22, 26)),
        (two_setpoints("heat"), {"thermostat.target": 22, "thermostat.mode": "cool"}, (18, 22)),
    ],
)
def test_the_mode_chooses_which_setpoint_is_written(thermostat, wanted, ends):
    call = calls.for_change(SetOperation(kind="set", set=wanted), thermostat, "°C", Choices())[-1]
    assert call.data == dict(zip(("target_temp_low", "target_temp_high"), ends, strict=True))
    assert "thermostat.target" in readings.fields(thermostat)


@pytest.mark.parametrize(("mode", "target"), [("heat", 18), ("cool", 26), ("heat_cool", None)])
def test_the_mode_chooses_which_setpoint_is_read(mode, target):
    assert readings.state(two_setpoints(mode), "°C").get("thermostat.target") == target
    assert bool(readings.unknown(two_setpoints(mode))) is (target is None)


def test_a_thermostat_that_keeps_a_range_has_no_one_target_to_write():
    change = SetOperation(kind="set", set={"thermostat.target": 22})
    with pytest.raises(Impossible, match="mode_has_no_target"):
        calls.for_change(change, two_setpoints("heat_cool"), "°C", Choices())


def test_limits_are_declared_in_hearthbeats_units():
    ranged = {"min_temp": 50, "max_temp": 86, "target_temp_step": 1, "hvac_modes": ["off", "heat"]}
    assert readings.limits(entity("climate.a", "off", supported_features=1, **ranged), "°F") == {
        "thermostat.mode": Limit(choices=("off", "heat")),
        "thermostat.target": Limit(min=10, max=30),
    }
    garage = entity("cover.a", "open", supported_features=3)
    assert readings.limits(garage, "°C") == {"cover.position": Limit(min=0, max=100, step=100)}


@pytest.mark.parametrize("kind", ["smoke", "gas", "carbon_monoxide", "moisture", "battery"])
@pytest.mark.parametrize("state", ["on", "off"])
def test_each_alarms_device_class_is_an_alarm(kind, state):
    shown = readings.state(entity("binary_sensor.a", state, device_class=kind), "°C")
    assert bool((battery_is_low if kind == "battery" else alarms_in)(shown)) is (state == "on")


HOUSE = home(
    *(entity(id, "on") for id in ("light.a", "light.b", "switch.c", "sensor.d", "sun.sun"))
)
REGISTRIES = Registries(
    entities=[
        {"id": "1", "entity_id": "light.a", "device_id": "child"},
        {"id": "2", "entity_id": "light.b", "device_id": "parent", "area_id": "loft"},
        {"id": "3", "entity_id": "sensor.d", "entity_category": "diagnostic"},
    ],
    devices=[{"id": "parent", "area_id": "den"}, {"id": "child", "parent_device_id": "parent"}],
    areas=[{"area_id": "den", "name": "Living room"}, {"area_id": "loft", "name": "Loft"}],
)


def test_an_entity_is_in_its_own_area_or_else_its_devices():
    things = [it.declared for it in choose(HOUSE, REGISTRIES, Choices())]
    rooms = {thing.address: thing.room for thing in things}
    assert rooms == {"1": "Living room", "2": "Loft", "switch.c": None}


@pytest.mark.parametrize(
    ("include", "exclude", "chosen"),
    [
        ("", "", "light.a light.b switch.c"),
        (" Light , ", "", "light.a light.b"),
        ("light", "*.b", "light.a"),
        ("", "Area: living room,switch", "light.b"),
        ("area:den", "", "light.a"),
        ("sensor", "", ""),
        ("* sensor.d", "light", "sensor.d switch.c"),
    ],
)
def test_filters_choose_entities_as_people_type_them(include, exclude, chosen):
    things = choose(HOUSE, REGISTRIES, Choices(patterns([include]), patterns([exclude])))
    assert [thing.entity_id for thing in things] == chosen.split()


@pytest.mark.parametrize(
    ("switch", "sensor", "status"),
    [
        ("off", "Idle", "off"),
        ("on", "Idle", "ready"),
        ("on", "Rinsing", "rinsing"),
        ("on", "ready", "heating"),
        ("on", "off", "heating"),
        ("on", "unavailable", "unknown"),
    ],
)
def test_a_coffee_machine_is_ready_only_with_power_and_a_listed_word(switch, sensor, status):
    machine = CoffeeMachine(switch="switch.a", status="sensor.a", ready="idle")
    entities = home(entity("switch.a", switch), entity("sensor.a", sensor))
    [thing] = choose(entities, Registries(), Choices(exclude=("*",), coffee_machines=(machine,)))
    assert thing.state(entities, "°C")["coffee_machine.status"] == status


@pytest.mark.parametrize("on", [True, False])
def test_a_fade_goes_with_the_lights_one_call(on):
    change = SetOperation(kind="set", set={"light.on": on}, transition_seconds=4)
    [call] = calls.for_change(change, entity("light.a", "on"), "°C", Choices())
    assert call.data == {"transition": 4}
