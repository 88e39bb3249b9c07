import json
import random

import pytest

from hearthbeat_hub.discovery.templates import is_plain
from tests.discovery.announced import DOOR, LEAK, NODE, entity, obeying, switch
from tests.discovery.rig import Home

SET = {"cmd_t": "set"}
JSON_LIGHT = SET | {"schema": "json", "sup_clrm": ["xy", "color_temp"], "bri_scl": 254}
BASIC_LIGHT = SET | {"bri_cmd_t": "level", "bri_stat_t": "said", "bri_scl": 99, "stat_t": ...}
TEMPLATE_LIGHT = SET | {
    "schema": "template",
    "cmd_on_tpl": "on{% if brightness is defined %},{{ brightness }}{% endif %}",
    "cmd_off_tpl": "off",
    "stat_tpl": "{{ value.split(',')[0] }}",
    "bri_tpl": "{{ value.split(',')[1] }}",
}
# The platform, its options, a write, what that sends, and the answer on `said` that confirms it.
WRITES = [
    (
        "switch",
        SET | {"pl_on": True, "stat_on": 1, "val_tpl": "{{ value_json.v }}",
               "cmd_tpl": '{"to": {{ value | lower }}}'},
        {"switch.on": True}, {"set": '{"to": true}'}, {"v": 1},
    ),
    (
        "light", JSON_LIGHT, {"light.brightness": 50, "light.colorTemp": 2500},
        {"set": '{"state": "ON", "brightness": 127, "color_temp": 400}'},
        {"state": "ON", "brightness": 127, "color_mode": "color_temp", "color_temp": 400},
    ),
    (
        "light", JSON_LIGHT, {"light.color": "#ff0000"},
        {"set": '{"state": "ON", "color": {"x": 0.6401, "y": 0.33}}'},
        {"state": "ON", "color_mode": "xy", "color": {"x": 0.64, "y": 0.33}, "color_temp": 400},
    ),
    (
        "light", SET | {"rgbw_cmd_t": "rgbw", "rgbw_stat_t": "said", "on_cmd_type": "first"},
        {"light.color": "#008000"}, {"set": "ON", "rgbw": "0,255,0,0"}, "0,128,0,0",
    ),
    ("light", TEMPLATE_LIGHT, {"light.brightness": 20}, {"set": "on,51"}, "on,51"),
    ("lock", SET | {"pl_lock": 99, "stat_locked": 99}, {"lock.locked": True}, {"set": "99"}, 99),
    (
        "cover", {"pos_t": "said", "set_pos_t": "go", "pos_open": 0, "pos_clsd": 200},
        {"cover.position": 25}, {"go": "150"}, {"position": 150},
    ),
    ("cover", SET, {"cover.position": 0}, {"set": "CLOSE"}, "closed"),
    (
        "cover", {"tilt_cmd_t": "tilt", "tilt_status_t": "said", "tilt_min": -90, "tilt_max": 90},
        {"cover.tilt": 75}, {"tilt": "45"}, 45,
    ),
    (
        "fan",
        SET | {"pct_cmd_t": "speed", "pct_stat_t": "said", "spd_rng_max": 3,
               "stat_val_tpl": "{{ 'ON' if value | int else 'OFF' }}"},
        {"fan.speed": 40}, {"set": "ON", "speed": "2"}, 2,
    ),
    (
        "fan", SET | {"pr_mode_cmd_t": "mode", "pr_mode_stat_t": "said", "pr_modes": ["Eco"]},
        {"fan.preset": "eco"}, {"mode": "Eco"}, "Eco",
    ),
    ("valve", SET, {"valve.open": False}, {"set": "CLOSE"}, {"state": "closed"}),
    ("valve", SET | {"pos": True}, {"valve.position": 30}, {"set": "30"}, 30),
    ("siren", SET, {"siren.on": True}, {"set": '{"state": "ON"}'}, {"state": "ON"}),
    (
        "climate", {"temp_cmd_t": "target", "temp_stat_t": "said", "temp_unit": "F"},
        {"thermostat.target": 20}, {"target": "68"}, "68.0",
    ),
    (
        "climate", {"temp_hi_cmd_t": "high", "temp_hi_stat_t": "said", "temp_step": 0.5},
        {"thermostat.coolTarget": 24.4}, {"high": "24.5"}, 24.5,
    ),
    ("number", SET | {"name": "Run time"}, {"setting.run_time": 7}, {"set": "7"}, "7.0"),
    ("select", SET | {"ops": ["A b", "C"]}, {"setting.it": "a B"}, {"set": "A b"}, "A b"),
    ("switch", SET | {"ent_cat": "config"}, {"setting.it": True}, {"set": "ON"}, "ON"),
]  # fmt: skip


@pytest.mark.parametrize(("platform", "options", "wanted", "sent", "answer"), WRITES)
def test_each_field_is_written_and_confirmed(platform, options, wanted, sent, answer):
    def device(topic, _):
        return [("said", answer)] * (topic == list(sent)[-1])

    home = Home(entity(platform, "it", **{"stat_t": "said"} | options), [device])
    assert home.command("Shed", wanted) == ("confirmed", None)
    assert home.sent == list(sent.items())


def test_a_lamp_that_only_a_level_switches_on_gets_no_other_message():
    home = Home(entity("light", "it", **BASIC_LIGHT, on_cmd_type="brightness"))
    home.command("Shed", {"light.brightness": 1})
    assert home.sent == [("level", "1")]


@pytest.mark.parametrize(
    "wanted",
    [{"cover.position": 40}, {"cover.position": 100}, {"cover.position": 0, "fan.on": True}],
)
def test_a_write_that_the_thing_cannot_take_whole_sends_nothing(wanted):
    home = Home(entity("cover", "it", **SET, pl_open=None))
    assert (home.command("Shed", wanted)[0], home.sent) == ("failed", [])


def test_a_devices_announcement_shares_its_options_and_can_withdraw_a_component():
    components = {
        "t": {"p": "sensor", "dev_cla": "temperature", "unit_of_meas": "°F", "uniq_id": "t",
              "val_tpl": "{{ value_json.t | float(0) | round(1) }}"},
        "s": {"p": "switch", "~": "shed/relay", "cmd_t": "~/command", "stat_t": "~/state"},
        "bad": {"p": "light", "name": "x"},
    }  # fmt: skip
    topic = "homeassistant/device/shed/config"
    config = {"dev": NODE, "o": {"name": "x"}, "stat_t": "shed/all", "cmps": components}
    home = Home({topic: config}, [obeying])
    home.publish("shed/all", {"t": "68.01"})
    assert home.command("Shed", {"switch.on": True})[0] == "confirmed"
    assert home.state("Shed") == {"sensor.temperature": 20, "switch.on": True}
    assert "bad: it has no command_topic" in home.skipped
    home.publish(
        topic, config | {"cmps": components | {"t": {"p": "sensor"}, "bad": {"p": "light"}}}
    )
    assert home.things["Shed"].readings == () and not home.skipped


def test_a_controls_address_does_not_depend_on_what_else_is_announced():
    home = Home(switch() | DOOR)
    address = home.things["Shed"].address
    home.publish(*switch("aux").popitem())
    assert home.things["Shed Relay"].address == address
    assert home.things.keys() == {"Shed Relay", "Shed Aux", "Shed"}


def test_a_second_alarm_of_one_kind_is_still_an_alarm():
    home = Home(LEAK | entity("binary_sensor", "sink", dev_cla="moisture"))
    home.publish("shed/sink/state", "ON")
    assert home.state("Shed Sink") == {"sensor.leak": True} and home.state("Shed Leak") == {}


def test_a_chips_temperature_is_not_the_rooms():
    home = Home(entity("sensor", "chip", dev_cla="temperature", ent_cat="diagnostic"))
    assert home.things["Shed"].readings == ("sensor.chip",)


def test_entities_that_share_any_identifier_are_one_device_with_its_hardware_identity():
    zigbee = {"ids": ["zigbee2mqtt_0x00158D0001a2b3c4".lower()], "name": "Hall"}
    home = Home(
        switch(dev=NODE | {"cns": [["mac", "A4:CF:12:B3:C4:D5"]]})
        | entity("sensor", "x", dev={"ids": [NODE["ids"]]})
        | switch("hall", dev=zigbee)
    )
    identities = home.driver._inventory.identities
    assert home.things["Shed"].readings == ("sensor.x",)
    assert "a4cf12b3c4d5" in identities[home.things["Shed"].address]
    assert "00158d0001a2b3c4" in identities[home.things["Hall"].address]


def test_an_event_entity_is_a_button():
    home = Home(entity("event", "bell", evt_typ=["Ring"]))
    home.when("Shed", k="button", action="bell_ring")
    home.publish("shed/bell/state", {"event_type": "other"})
    home.publish("shed/bell/state", {"event_type": "Ring"})
    assert home.runs == ["succeeded"]


@pytest.mark.parametrize(
    ("config", "why"),
    [
        ("{", "not JSON"),
        ("[" * 5000, "not JSON"),
        ([], "not a JSON object"),
        ({}, "no command_topic"),
        ({"cmd_t": "a/#"}, "command_topic is not a topic"),
        ({"cmd_t": "hearthbeat/zigbee2mqtt/owner"}, "the hub's own topics"),
        (SET | {"stat_t": "a/#/b"}, "state_topic is not a topic"),
        (SET | {"stat_t": "a\x00"}, "state_topic is not a topic"),
        (SET | {"stat_t": "#"}, "every device's messages"),
        (
            SET | {"stat_t": "a", "val_tpl": "{{ a b }}"},
            "value_template, a template cannot be read",
        ),
        (SET | {"cmd_tpl": "x" * 5000}, "longer than 4096"),
        (SET | {"name": "x" * 300_000}, "larger than 256 KiB"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_announcement_is_skipped_and_shown_and_stops_nothing(config, why):
    topic = "homeassistant/switch/bad/config"
    home = Home({topic: config} | switch(), [obeying])
    assert topic in home.skipped and why in home.skipped
    assert home.command("Shed", {"switch.on": True})[0] == "confirmed"
    home.publish(topic, "", retain=True)
    assert not home.skipped


def test_a_bad_update_leaves_the_last_good_announcement_standing():
    home = Home(switch(), [obeying])
    home.publish(*switch(cmd_t=...).popitem())
    assert home.skipped and home.command("Shed", {"switch.on": True})[0] == "confirmed"


@pytest.mark.parametrize(
    ("template", "why"),
    [
        ("{% for a in range(999) %}{% for b in range(999) %}{% endfor %}{% endfor %}", "fuel"),
        ("{{ value * 10**7 }}", "fuel"),
        ("{{ [1] * 50000000 }}", "too much time or memory"),
        ("{{ 5 in [1] * 99999999 }}", "too much time or memory"),
        ("{{ states('sensor.other') }}", "states is unknown"),
    ],
)
def test_a_template_that_cannot_be_run_is_shown_and_spares_its_neighbours(template, why):
    home = Home(DOOR | entity("sensor", "bad", stat_t="shed/door/state", val_tpl=template))
    home.publish("shed/door/state", "ON")
    assert home.state("Shed") == {"sensor.open": True}
    assert "sensor.bad" in home.skipped and why in home.skipped


@pytest.mark.parametrize(
    ("template", "plain"),
    [
        ("{{ value_json['a'].b | default('') | string | truncate(254, True, '', 0) }}", True),
        ("{{ ((value_json.value / 99 * 255) | round(0)) }}", True),
        ("{% if (value | float * 10) > 1 %}ON{% else %}OFF{% endif %}", True),
        ("{{ {0: 'off', 1: 'heat'}[value_json.get('mode')] }}", True),
        ("{{ value * 9999 }}", False),
        ("{{ value | int * value }}", False),
        ("{{ value | int * 9 * value }}", False),
        ("{{ value | indent(99999999) }}", False),
        ("{{ value.replace('', value) }}", False),
        ("{{ value['replace']('', value) }}", False),
        ("{{ (range)(99999) }}", False),
        ("{%+ for a in value %}{{ value }}{% endfor %}", False),
        ("{{ " + "[" * 5 + "value" + "] | string" * 5 + " }}", False),
    ],
)
def test_only_a_template_whose_work_is_bounded_runs_in_the_hubs_own_process(template, plain):
    assert is_plain(template) is plain


def test_many_costly_templates_share_one_messages_time_and_the_next_message_has_its_own():
    bad = {"stat_t": "bad", "avty_t": "bad", "val_tpl": "{{ [1] * 50000000 }}"}
    bad["avty_tpl"] = bad["val_tpl"]
    good = entity("sensor", "sum", val_tpl="{% set a = value | int %}{{ a * a }}")
    home = Home(good | dict(entity("sensor", f"bad{n}", **bad).popitem() for n in range(50)))
    home.publish("bad", "1")
    assert home.skipped.count("too much time or memory") == 1 and "and 47 more" in home.skipped
    home.publish("shed/sum/state", "3")
    assert home.state("Shed") == {"sensor.sum": 9}


def test_one_message_that_is_too_much_for_a_template_does_not_end_its_use():
    home = Home(entity("binary_sensor", "leak", dev_cla="moisture", val_tpl="{{ value }}"))
    home.publish("shed/leak/state", "x" * 60_000)
    assert "sensor.leak" in home.skipped
    home.run(60)
    home.publish("shed/leak/state", "ON")
    assert home.state("Shed") == {"sensor.leak": True} and not home.skipped


def test_no_value_of_any_option_or_state_breaks_the_hub():
    chance = random.Random(1)
    odd = [None, "", 0, -1, 1e308, "nan", True, [], [[]], {}, {"a": None}, "\x00", "é/+", "9" * 400]
    home = Home()
    for platform, options, wanted, _, answer in WRITES * 6:
        [(topic, config)] = entity(platform, "it", **{"stat_t": "said"} | options).items()
        config = config | {chance.choice(list(config)): chance.choice(odd)}
        home.publish(topic, json.dumps(config))
        for payload in (
            answer,
            chance.choice(odd),
            {"state": "ON", "brightness": chance.choice(odd)},
        ):
            home.publish("said", payload)
        for address in [thing.address for thing in home.things.values()]:
            home.driver.write(address, wanted, home.time)
        home.publish(topic, "")
    assert home.things == {} and home.driver.up
