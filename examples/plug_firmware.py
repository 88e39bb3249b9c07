"""The firmware of a plug: a node with one thing, a relay. Here the relay is a line of output.

    pip install paho-mqtt
    python plug_firmware.py mqtts://HOST:8883 DEVICE_ID PASSWORD TOPIC_PREFIX

It is one loop and no threads, so that it can be rewritten in C line by line.
"""

import json
import random
import secrets
import sys
import time
from datetime import datetime
from urllib.parse import urlsplit

import paho.mqtt.client as mqtt

URL, ID, PASSWORD, PREFIX = sys.argv[1:]
THINGS = [{"address": "relay", "name": "Plug", "capabilities": ["switch"], "fields": ["switch.on"]}]

client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, client_id=ID)
relay_is_on = False
unanswered = {}  # By type: a message, when to repeat it, and the pause after that.
answers = {}  # By a command's id: its answer, and when to forget it.
echo_sent_at = 0.0
clock_offset = None  # The platform's time, less ours.


def set_relay(on):
    global relay_is_on
    relay_is_on = on
    print("relay on" if on else "relay off", flush=True)
    report()  # Call this after any change, such as a press of the plug's own button.


def read_relay():
    return {"switch.on": relay_is_on}


def send(message):
    client.publish(f"things/{ID}", json.dumps(message))


def send_until_stored(kind, **fields):
    message = {"type": kind, "id": secrets.token_hex(16), **fields}
    send(message)
    unanswered[kind] = (message, time.monotonic() + 2, 4)


def report():
    send_until_stored("states", reports=[{"address": "relay", "state": read_relay()}])


def announce():
    send_until_stored("inventory", part=0, parts=1, things=THINGS)


def obey(command):
    """A command is carried out once, and never after it has expired."""
    if command["id"] not in answers:
        expires = datetime.fromisoformat(command["expiresAt"]).timestamp()
        if clock_offset is None or time.monotonic() + clock_offset >= expires:
            return {"result": "failed", "reason": "expired"}
        wanted = command["set"]["switch.on"]
        set_relay(wanted)
        state = read_relay()  # The evidence is what the relay says, never what was asked.
        result = "confirmed" if state["switch.on"] == wanted else "failed"
        answers[command["id"]] = ({"result": result, "state": state}, expires - clock_offset + 60)
    return answers[command["id"]][0]


def on_connect(_client, _data, _flags, reason, _properties):
    global clock_offset, echo_sent_at
    if reason.is_failure:
        print(f"refused: {reason}", flush=True)
        return
    clock_offset, echo_sent_at = None, -float("inf")
    client.subscribe(f"to/{ID}/things")
    client.publish(f"{PREFIX}/availability", "online", retain=True)
    client.publish(f"{PREFIX}/telemetry", json.dumps({"firmware": "1.0.0"}))
    announce()


def on_message(_client, _data, packet):
    global clock_offset
    message = json.loads(packet.payload)
    match message["type"]:
        case "echo_reply" if message["nonce"] == str(echo_sent_at):
            clock_offset = datetime.fromisoformat(message["time"]).timestamp() - echo_sent_at
        case "inventory_stored" | "states_stored":
            kind = message["type"].removesuffix("_stored")
            if kind in unanswered and unanswered[kind][0]["id"] == message["id"]:
                del unanswered[kind]
                if kind == "inventory":
                    report()
        case "resync" if "inventory" not in unanswered:
            announce()
        case "read":
            results = [{"address": "relay", "outcome": "state", "state": read_relay()}]
            send({"type": "read_answer", "id": message["id"], "results": results})
        case "command":
            answer = {"type": "command_answer", "id": message["id"], "address": "relay"}
            send(answer | obey(message))


def do_what_is_due(now):
    global echo_sent_at
    if now - echo_sent_at > (10 if clock_offset is None else 900):
        echo_sent_at = now
        send({"type": "echo", "nonce": str(now)})
    for kind, (message, due, pause) in unanswered.items():
        if due <= now:
            send(message)
            unanswered[kind] = (message, now + pause, min(2 * pause, 30))
    for id in [id for id, (_, forget_at) in answers.items() if forget_at < now]:
        del answers[id]


broker = urlsplit(URL)
if broker.scheme == "mqtts":
    client.tls_set()
client.username_pw_set(ID, PASSWORD)
client.will_set(f"{PREFIX}/availability", "offline", retain=True)
client.on_connect, client.on_message = on_connect, on_message
while True:
    try:
        client.connect(broker.hostname, broker.port, keepalive=60)
        while client.loop(timeout=0.2) == mqtt.MQTT_ERR_SUCCESS:
            if client.is_connected():
                do_what_is_due(time.monotonic())
    except OSError as error:
        print(f"cannot connect: {error}", flush=True)
    time.sleep(random.uniform(1, 5))
