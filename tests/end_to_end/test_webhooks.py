"""A maker's receiver hears a device's whole life from the real platform, across a kill."""

from urllib.parse import urlsplit

import paho.mqtt.client as paho

from tests.gateway.calls import basic
from tests.support.platform import Platform, hub
from tests.support.receiver import Receiver
from tests.support.servers import mosquitto
from tests.support.waiting import wait_for

DETECTOR = {"address": "hall", "name": "Hall", "capabilities": ["sensor"]}


def connected(mqtt):
    client = paho.Client(paho.CallbackAPIVersion.VERSION2, mqtt["clientId"])
    client.username_pw_set(mqtt["username"], mqtt["password"])
    client.connect("127.0.0.1", urlsplit(mqtt["url"]).port)
    client.loop_start()
    wait_for(client.is_connected)
    client.publish(f"{mqtt['topicPrefix']}/telemetry", "{}", qos=1).wait_for_publish()
    return client


def test_a_receiver_that_was_dead_during_a_kill_gets_every_event_in_order(tmp_path):
    with Platform(tmp_path) as platform, Receiver() as receiver:
        api, home = platform.api, platform.api.new_home()
        webhook = api.call("POST", "/webhooks", {"url": receiver.url})
        receiver.secret, receiver.answer = webhook["secret"], lambda _: 503
        path = f"/webhooks/{webhook['id']}"

        def pending(count):
            wait_for(lambda: api.read(path)["pending"] == count)

        batch = {"model": "Plug 2", "kind": "generic", "serials": ["PL-1"]}
        [made] = api.call("POST", "/batches", batch)["items"]
        api.call("POST", f"/properties/{home}/claims", {"claimCode": made["claimCode"]})
        device = connected(made["mqtt"])
        pending(2)
        device.disconnect()
        device.loop_stop()
        pending(3)

        app = api.call("POST", "/developer-apps", {"name": "Detectors"})
        api.call("PUT", f"/properties/{home}/connectors/{app['id']}")
        door, live = f"/developer/v1/properties/{home}", basic(app["live"])
        api.call("PUT", f"{door}/endpoints", {"endpoints": [DETECTOR]}, auth=live)
        for smoke in (True, False):
            report = {"address": "hall", "state": {"sensor.smoke": smoke}}
            api.call("POST", f"{door}/states", {"states": [report]}, auth=live)
        pending(6)

        home_hub = api.new_device(home, "hub")
        with mosquitto(tmp_path) as broker, hub(tmp_path / "hub", home_hub, broker):
            pending(7)
            routine = api.new_routine(home, do=[{"kind": "wait", "seconds": 1}])
            run = api.call("POST", f"/routines/{routine}/run", {})["id"]
            pending(8)
            api.call("POST", f"/devices/{made['id']}/release")
            platform.kill()
            receiver.answer = lambda _: 200
            platform.start()
            wait_for(lambda: len(receiver.taken()) >= 9)
            pending(0)
            events = receiver.taken()

    assert [event["type"] for event in events] == [
        *("device.claimed", "device.online", "device.offline"),
        *("thing.online", "alarm.raised", "alarm.cleared"),
        *("device.online", "run.finished", "device.released"),
    ]
    data = [event["data"] for event in events]
    assert {it["propertyId"] for it in data} == {home}
    assert {(it["deviceId"], it["serial"]) for it in (*data[:3], data[8])} == {(made["id"], "PL-1")}
    assert (data[7]["runId"], data[7]["status"]) == (run, "succeeded")
