import pytest

from hearthbeat_model.thing_messages import Health
from tests.discovery.announced import DOOR, LEAK, NODE, entity, obeying, switch
from tests.discovery.rig import Home

ON = {"switch.on": True}
PRESS = {
    "homeassistant/device_automation/shed/bell/config": {
        "atype": "trigger", "type": "button_short_press", "stype": "bell", "t": "shed/bell",
        "pl": "1", "dev": NODE,
    }
}  # fmt: skip


def test_a_write_is_sent_once_and_confirmed_only_by_the_devices_report():
    home = Home(switch(ret=True), [obeying])
    assert home.command("Shed", ON) == ("confirmed", None)
    home.devices.clear()
    assert home.command("Shed", {"switch.on": False}) == ("unconfirmed", "no_report")
    home.disconnect()
    home.connect()
    home.run(60)
    assert home.sent == [("shed/relay/command", "OFF")]


@pytest.mark.parametrize(
    "options", [{"opt": True}, {"stat_t": ...}, {"o": {"name": "Zigbee2MQTT"}}]
)
def test_an_optimistic_entity_is_never_confirmed_and_its_echo_is_no_state(options):
    home = Home(switch(**options), [obeying])
    assert home.command("Shed", ON)[0] == "unconfirmed"
    assert home.reports("Shed") == []
    home.command("Shed", {"switch.on": "toggle"})
    assert home.sent == [("shed/relay/command", "OFF")]


def test_an_optimistic_entitys_echo_of_another_clients_write_is_no_state():
    home = Home(switch(opt=True), [obeying])
    home.publish("shed/relay/command", "ON")
    assert home.reports("Shed") == []
    home.run(40)
    home.publish("shed/relay/state", "OFF")
    assert home.state("Shed") == {"switch.on": False}


def test_a_retained_state_is_no_edge_no_life_and_no_confirmation():
    home = Home(DOOR | switch())
    home.when_true("Shed", "sensor.open")
    home.publish("shed/door/state", "OFF", retain=True)
    home.disconnect()
    home.publish("shed/door/state", "ON", retain=True)
    home.publish("shed/relay/state", "ON", retain=True)
    home.connect()
    assert (home.runs, home.state("Shed")) == ([], {})
    assert home.reports("Shed")[-1].age_ms >= 200
    assert home.command("Shed", ON)[0] == "unconfirmed"


def test_the_first_change_from_a_retained_state_is_an_edge_and_a_toggle_rests_on_it():
    home = Home(DOOR | switch() | {"shed/door/state": "OFF", "shed/relay/state": "ON"}, [obeying])
    home.when_true("Shed", "sensor.open")
    home.publish("shed/door/state", "ON")
    assert home.runs == ["succeeded"]
    assert home.command("Shed", {"switch.on": "toggle"}) == ("confirmed", None)
    assert home.sent == [("shed/relay/command", "OFF")]


@pytest.mark.parametrize("origin", ["ESPHome", "Zigbee2MQTT"])
def test_a_retained_alarm_still_fires_when_the_device_says_it(origin):
    leak = entity("binary_sensor", "leak", dev_cla="moisture", o={"name": origin})
    home = Home(leak | {"shed/leak/state": "ON"})
    home.when_true("Shed", "sensor.leak")
    assert home.runs == []
    home.publish("shed/leak/state", "ON")
    assert home.runs == ["succeeded"]


def test_a_press_counts_once_and_never_when_retained():
    everything_of_the_shed = entity("sensor", "any", stat_t="shed/+", unit_of_meas="x")
    home = Home(PRESS | everything_of_the_shed)
    home.when("Shed", k="button", action="bell_short_press")
    home.publish("shed/bell", "1", retain=True)
    home.run(20)
    home.start()
    assert home.runs == ["succeeded"]


def test_a_press_that_waited_in_a_stall_is_missed():
    home = Home(PRESS)
    home.when("Shed", k="button", action="bell_short_press")
    home.flowing = False
    home.publish("shed/bell", "1")
    home.run(20)
    home.flowing = True
    home.run(1)
    assert home.runs == ["missed"]


def test_a_last_will_is_a_miss_only_once_it_has_outlasted_a_blip():
    status = entity("binary_sensor", "up", stat_t="shed/status", pl_on="online", pl_off="offline")
    home = Home(switch() | status | {"shed/status": "online"})
    home.run(130)
    assert home.read("Shed") == ("refused", "cannot_be_read")
    home.publish("shed/status", "offline", retain=True)
    assert home.read("Shed") == ("busy", "reconnecting")
    assert not home.suspected("Shed")
    home.run(35)
    assert home.suspected("Shed")
    assert home.read("Shed") == ("no_answer", "no_answer")
    assert home.reports("Shed") == []
    home.publish("shed/status", "online", retain=True)
    assert len(home.reports("Shed")) == 1


def test_devices_have_time_to_return_after_the_brokers_outage():
    home = Home(switch() | {"shed/status": "offline"})
    home.run(100)
    assert home.read("Shed") == ("busy", "reconnecting")
    home.run(25)
    assert home.read("Shed") == ("no_answer", "no_answer")
    home.disconnect()
    assert home.read("Shed") == ("provider_down", "broker_unreachable")


def test_a_sleeping_sensor_is_not_dead():
    home = Home(DOOR | entity("sensor", "battery", dev_cla="battery") | {"shed/status": "offline"})
    home.run(200)
    assert home.things["Shed"].sleepy and not home.suspected("Shed")
    assert home.read("Shed") == ("refused", "sleepy")


def test_a_bridges_death_is_not_its_devices_and_its_replay_is_no_life():
    other = switch("pump", dev={"ids": ["node7"], "name": "Pump"})
    home = Home(switch() | other | {"shed/status": "online", "shed/pump/state": "ON"})
    home.publish("shed/status", "offline", retain=True)
    home.run(200)
    assert home.read("Pump") == ("busy", "bridge_offline")
    home.publish("shed/status", "online", retain=True)
    home.publish("shed/pump/state", "ON")
    assert not home.suspected("Pump") and home.reports("Pump") == []
    home.publish("shed/pump/state", "OFF")
    assert home.state("Pump") == {"switch.on": False}


def test_an_offline_bridge_is_the_hubs_trouble_until_it_returns_or_the_broker_goes():
    def troubles():
        home.run(10)
        return {each.reason: each.detail for each in home.of(Health)[-1].troubles}

    other = switch("pump", dev={"ids": ["node7"], "name": "Pump"})
    home = Home(switch() | other | {"shed/status": "offline"})
    assert troubles() == {"behind_offline_bridge": "Shed; Pump"}
    home.disconnect()
    assert troubles().keys() == {"broker_unreachable"}
    home.connect()
    assert troubles().keys() == {"behind_offline_bridge"}
    home.publish("shed/status", "online", retain=True)
    assert troubles() == {}


def test_a_sensor_that_breaks_its_promise_to_report_is_a_miss():
    home = Home(entity("sensor", "t", dev_cla="temperature", exp_aft=300, avty_t=...))
    home.run(200)
    home.publish("shed/t/state", "20")
    home.run(300)
    assert home.read("Shed") == ("refused", "cannot_be_read")
    home.run(40)
    assert home.suspected("Shed") and home.read("Shed") == ("no_answer", "no_answer")


def test_a_flag_with_an_off_delay_falls_by_itself():
    home = Home(entity("binary_sensor", "pir", dev_cla="motion", off_dly=30))
    home.publish("shed/pir/state", "ON")
    home.run(20)
    home.publish("shed/pir/state", "ON")
    home.run(20)
    assert home.state("Shed") == {"sensor.occupancy": True}
    home.run(11)
    assert home.state("Shed") == {"sensor.occupancy": False}


def test_a_lock_that_says_jammed_is_jammed():
    def jamming(topic, _):
        return [("shed/lock/state", "JAMMED")] * topic.endswith("command")

    home = Home(entity("lock", "lock", cmd_t="shed/lock/command"), [jamming])
    home.command("Shed", {"lock.locked": True})
    home.run(20)
    assert home.state("Shed") == {"lock.jammed": True}


def test_an_announcement_withdrawn_while_the_hub_was_away_is_gone():
    home = Home(switch() | LEAK)
    del home.retained[next(iter(LEAK))]
    home.lose_once = set(switch())
    home.start()
    assert (home.things["Shed"].fields, home.things["Shed"].readings) == (("switch.on",), ())
    home.publish(next(iter(switch())), "", retain=True)
    home.start()
    assert home.things == {}


def test_a_broker_that_lost_its_retained_messages_loses_the_home_nothing():
    home = Home(switch(), [obeying])
    home.retained.clear()
    home.start()
    home.start()
    assert home.command("Shed", ON) == ("confirmed", None)


def test_a_silent_broker_takes_the_route_down():
    home = Home(switch())
    home.flowing = False
    home.run(30)
    assert home.command("Shed", ON) == ("failed", "route_down")
    assert home.sent == []
