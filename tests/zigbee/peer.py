"""Real Zigbee2MQTT over a stand-in radio, with the simulated house's `radio/` topics.

Its devices are `hall/lamp`, `Küche Lampe`, `porch`, `plug`, `door`, `remote` and `motion`.
"""

import fcntl
import json
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

from paho.mqtt import client as paho

from tests.support.processes import child
from tests.support.shared import shared
from tests.support.waiting import wait_for


@contextmanager
def zigbee2mqtt(folder, port, *, strict):
    """Runs it against the broker on `port`, and yields its process. The first use installs it."""
    command = [shared("peers/zigbee2mqtt/run"), f"mqtt://127.0.0.1:{port}"]
    log = Path(folder, "zigbee2mqtt.log")
    with (
        _one_at_a_time(command[0]) as started,
        log.open("w") as output,
        child(
            [*command, "strict" if strict else "default"],
            stdout=output,
            stderr=subprocess.STDOUT,
            env=os.environ | {"TMPDIR": str(folder)},
        ) as process,
    ):
        wait_for(lambda: process.poll() is not None or "ready" in log.read_text().split(), 280)
        assert process.poll() is None, log.read_text()
        started()
        yield process


@contextmanager
def _one_at_a_time(script):
    """Two first uses at once would install into the same folder."""
    with script.open() as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield lambda: fcntl.flock(file, fcntl.LOCK_UN)


class Radio:
    """Acts on the real peer or the simulated house through the broker, and records its frames."""

    def __init__(self, port):
        self.frames = []
        self._heard = []
        self._port = port
        self._client = paho.Client(paho.CallbackAPIVersion.VERSION2)

    def __enter__(self):
        subscribed = []
        self._client.on_connect = lambda client, *_: client.subscribe(
            [("radio/frames", 0), ("zigbee2mqtt/#", 0)]
        )
        self._client.on_subscribe = lambda *_: subscribed.append(True)
        self._client.on_message = self._receive
        self._client.connect("127.0.0.1", self._port)
        self._client.loop_start()
        wait_for(lambda: subscribed, interval=0.01)
        return self

    def __exit__(self, *_):
        self._client.disconnect()
        self._client.loop_stop()

    def _receive(self, _, __, message):
        if message.topic == "radio/frames":
            self.frames.append(json.loads(message.payload))
        else:
            self._heard.append((message.topic.partition("/")[2], message.payload))

    def control(self, **order):
        """For example `control(device="porch", mode="dead")`. Returns once the broker has it."""
        self._client.publish("radio/control", json.dumps(order), qos=1).wait_for_publish(30)

    def commands(self, device):
        return [frame["command"] for frame in self.frames if frame["device"] == device]

    def gets(self, device):
        """How often a client asked for its state. Frames also show Zigbee2MQTT's own reads."""
        return sum(topic == f"{device}/get" for topic, _ in self._heard)

    def responses(self, request):
        topic = f"bridge/response/{request}"
        return [json.loads(payload)["status"] for name, payload in self._heard if name == topic]

    def failures(self, device):
        logged = (line for topic, line in self._heard if topic == "bridge/logging")
        return sum(f"to '{device}' failed".encode() in line for line in logged)
