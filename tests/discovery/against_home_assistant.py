"""`make discovery`: real Zigbee2MQTT announces hundreds of models, and real Home Assistant's
reading of the same messages is the right answer. The states are seeded, from each model's exposes.
"""

import json
import os
import random
import subprocess
from collections import Counter, defaultdict
from contextlib import contextmanager
from pathlib import Path

import pytest
from paho.mqtt import client as paho

from hearthbeat_hub.discovery.driver import Driver
from hearthbeat_hub.discovery.home_assistant.announcements import PLATFORMS
from hearthbeat_hub.discovery.things import MOST_SETTINGS
from hearthbeat_hub.route import InventoryChanged, Recalled, Reported
from tests.discovery import home_assistant_words as words
from tests.support import servers
from tests.support.processes import child
from tests.support.waiting import wait_for
from tests.zigbee.peer import zigbee2mqtt

HERE = Path(__file__).parent
ROUNDS = 3


@contextmanager
def listening(port):
    heard, subscribed = [], []
    client = paho.Client(paho.CallbackAPIVersion.VERSION2)
    client.on_message = lambda _, __, message: heard.append((message.topic, message.payload))
    client.on_subscribe = lambda *_: subscribed.append(True)
    client.connect("127.0.0.1", port)
    client.subscribe("#")
    client.loop_start()
    wait_for(lambda: subscribed)
    yield client, heard
    client.disconnect()
    client.loop_stop()


def announcements(folder, port, client, heard, monkeypatch):
    monkeypatch.setenv("MORE_DEVICES", str(HERE / "models.js"))
    monkeypatch.setenv("EVERY_NTH_MODEL", os.environ.get("EVERY_NTH_MODEL", "12"))
    with zigbee2mqtt(folder, port, strict=False):
        devices = json.loads(dict(heard)["zigbee2mqtt/bridge/devices"])
        last = [each for each in devices if each.get("definition")][-1]["ieee_address"]
        options = {"options": {"homeassistant": {"enabled": True}}}
        client.publish("zigbee2mqtt/bridge/request/options", json.dumps(options))
        wait_for(lambda: "zigbee2mqtt/bridge/response/options" in dict(heard))
        client.publish("radio/control", '{"restart": true}')

        def has_announced_all():
            failures = [it for _, it in list(heard) if b"Failed to start 'HomeAssistant'" in it]
            assert not failures
            return any(f"/{last}/linkquality/" in topic for topic, _ in list(heard))

        wait_for(has_announced_all, 300, interval=1)
    found = {topic: it for topic, it in dict(heard).items() if topic.endswith("/config") and it}
    return found, [each for each in devices if each.get("definition")]


def some_state(exposes, chance):
    state = {}
    for it in exposes:
        if "property" not in it:
            state |= some_state(it.get("features", ()), chance)
        elif it["type"] == "composite":
            inner = state.get(it["property"], {}) | some_state(it["features"], chance)
            state[it["property"]] = inner
        elif it["type"] == "binary":
            state[it["property"]] = chance.choice([it["value_on"], it["value_off"]])
        elif it["type"] == "enum" and it["values"]:
            state[it["property"]] = chance.choice(it["values"])
        elif it["type"] == "numeric" and it["name"] in ("x", "y"):
            state[it["property"]] = round(chance.uniform(0.25, 0.45), 4)
        elif it["type"] == "numeric":
            low, step = it.get("value_min", 1), it.get("value_step", 1)
            steps = int((it.get("value_max", low + 99) - low) / step)
            state[it["property"]] = round(low + step * chance.randint(0, max(steps, 0)), 4)
        elif it["type"] == "text":
            state[it["property"]] = chance.choice(["kitchen", "a b", "12"])
    return state


def messages_of(device, chance):
    """As Zigbee2MQTT publishes a state: whole, and again for each endpoint."""
    exposes, topic = device["definition"]["exposes"], f"zigbee2mqtt/{device['friendly_name']}"
    state = some_state(exposes, chance)
    parts = {topic: state}
    for endpoint in {it["endpoint"] for it in exposes if "endpoint" in it}:
        own = (name for name in state if name.endswith(f"_{endpoint}"))
        parts[f"{topic}/{endpoint}"] = {n.removesuffix(f"_{endpoint}"): state[n] for n in own}
    for part in parts.values():
        colour = part.get("color") if isinstance(part.get("color"), dict) else {}
        colour |= {"h": colour["hue"], "s": colour["saturation"]} if "hue" in colour else {}
        modes = ["color_temp"] * ("color_temp" in part) + ["xy"] * ("x" in colour)
        if modes := modes + ["hs"] * ("h" in colour):
            part["color_mode"] = chance.choice(modes)
    return [(topic, json.dumps(part).encode()) for topic, part in parts.items()]


class Route:
    """The driver, with a broker that only hands back its own messages."""

    def __init__(self, announced):
        self.driver, self.states = Driver(), defaultdict(dict)
        self._take(self.driver.connected(0))
        for topic, payload in announced.items():
            self._take(self.driver.receive(topic, payload, True, 0))
        while messages := self.driver.drain():
            for message in messages:
                self._take(self.driver.receive(message.topic, _bytes(message.payload), False, 0))
        things = self.driver._directory.things.values()
        self.parts = {part.entity.key: part for thing in things for part in thing.parts}

    def hear(self, topic, payload):
        self._take(self.driver.receive(topic, payload, False, 0) + self.driver.tick(0))

    def write(self, address, wanted):
        refusals = self.driver.write(address, wanted, 0)
        return refusals or [(each.topic, _bytes(each.payload)) for each in self.driver.drain()]

    def _take(self, events):
        for event in events:
            if isinstance(event, InventoryChanged):
                self.inventory = event
            elif isinstance(event, Reported | Recalled):
                self.states[event.address] |= event.state


def _bytes(payload):
    return payload.encode() if isinstance(payload, str) else payload


class Tally:
    def __init__(self, title):
        self.title, self.counts, self.examples = title, Counter(), defaultdict(list)

    def add(self, verdict, example):
        self.counts[verdict] += 1
        self.examples[verdict].append(example)

    def show(self):
        print(f"\n{self.title}: {self.counts.total()}")
        for verdict, count in self.counts.most_common():
            print(f"{count:7} {verdict}")
            for example in self.examples[verdict][:8] if verdict.startswith("differ") else ():
                print(f"          {example}")

    @property
    def unexplained(self):
        return sum(count for verdict, count in self.counts.items() if verdict.startswith("differ"))


def compare_entities(route, theirs, announced, log):
    tally, bridge = Tally("Entities"), set()
    full = [
        thing.address.removeprefix("mqtt:").partition("/")[0]
        for thing in route.inventory.things
        if sum(field.startswith("setting.") for field in thing.fields) == MOST_SETTINGS
    ]
    refused = "".join(line for line in log.read_text().splitlines() if "discovery message" in line)
    for topic, payload in announced.items():
        if (config := json.loads(payload))["device"].get("model") == "Bridge":
            bridge.add(f"{topic.split('/')[1]}.{config.get('unique_id')}")
    for key in theirs.keys() | route.parts.keys():
        if key in theirs and key in route.parts:
            tally.add("agree", key)
        elif key not in theirs and key.partition(".")[2] in refused:
            tally.add("only ours: Home Assistant refuses the announcement", key)
        elif key in bridge:
            tally.add("left out: Zigbee2MQTT's own controls", key)
        elif (domain := key.partition(".")[0]) not in PLATFORMS:
            tally.add(f"left out: no field for a {domain}", key)
        elif domain in ("number", "select", "switch", "text") and any(it in key for it in full):
            tally.add(f"left out: the device has over {MOST_SETTINGS} settings", key)
        else:
            tally.add(f"differ: only {'theirs' if key in theirs else 'ours'}", key)
    return tally


def compare_values(tally, route, theirs):
    for key in theirs.keys() & route.parts.keys():
        part = route.parts[key]
        for field in {point.field for point in part.entity.points if point.field != "lock.between"}:
            ours = route.states[part.thing.address].get(part.field or field)
            domain, unit = key.partition(".")[0], part.entity.limit.unit
            verdict = words.judge_value(domain, field, ours, unit, theirs[key])
            tally.add(verdict, (key, field, ours, theirs[key]))


def compare_writes(route, theirs, ask, heard, chance):
    writes, calls = [], []
    for key in sorted(theirs.keys() & route.parts.keys()):
        part, (domain, _, unique_id) = route.parts[key], key.partition(".")
        for field, limit in part.settable.items():
            value = words.some_value(field, limit, chance)
            writes.append((key, field, value, route.write(part.thing.address, {field: value})))
            calls.append((domain, unique_id, *words.call(domain, field, value, theirs[key])))
    heard.clear()
    ask(calls)
    wait_for(lambda: heard[-1][0] == "peer/sync")
    sent, tally = [], Tally("Writes")
    for topic, payload in list(heard):
        if topic == "peer/call":
            sent.append([])
        elif topic != "peer/sync" and sent:
            sent[-1].append((topic, payload))
    for write, messages in zip(writes, sent, strict=True):
        tally.add(words.judge_write(write[1], write[3], messages), (*write, messages))
    return tally


@pytest.mark.timeout(1800)
def test_the_hub_reads_and_writes_as_home_assistant_does(tmp_path, monkeypatch):
    chance = random.Random(1)
    with servers.mosquitto(tmp_path) as port, listening(port) as (client, heard):
        announced, devices = announcements(tmp_path, port, client, heard, monkeypatch)
        client.publish("zigbee2mqtt/bridge/state", '{"state": "online"}', retain=True)
        route = Route(announced)
        command = [os.environ["HOME_ASSISTANT_PYTHON"], "-P", HERE / "home_assistant_peer.py"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with (
            (tmp_path / "home-assistant.log").open("w") as log,
            child([*command, tmp_path, port], stderr=log, **pipes) as peer,
        ):

            def ask(calls=()):
                print(json.dumps(calls), file=peer.stdin, flush=True)
                return json.loads(peer.stdout.readline())

            def has_subscribed_to_all():
                assert peer.poll() is None, f"Home Assistant has ended; see {log.name}"
                return ("homeassistant/status", b"online") in heard[-20:]

            wait_for(has_subscribed_to_all, 900, interval=1)
            wait_for(lambda: all(it["state"] != "unavailable" for it in ask().values()), 300)
            values = Tally("Values")
            for _ in range(ROUNDS):
                for topic, payload in (m for each in devices for m in messages_of(each, chance)):
                    client.publish(topic, payload, qos=1).wait_for_publish()
                    route.hear(topic, payload)
                compare_values(values, route, theirs := ask())
            writes = compare_writes(route, theirs, ask, heard, chance)

    print(f"\n{len(devices)} devices, {len(announced)} announcements")
    print(f"{len(route.inventory.things)} things; skipped: {route.inventory.skipped}")
    entities = compare_entities(route, theirs, announced, tmp_path / "home-assistant.log")
    tallies = (entities, values, writes)
    for tally in tallies:
        tally.show()
    assert all(tally.counts["agree"] > len(devices) for tally in tallies)
    assert [tally.unexplained for tally in tallies] == [0, 0, 0]
