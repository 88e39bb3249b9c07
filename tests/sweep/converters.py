"""The real converters in a Node process, in the place of the simulated house."""

import json
import math
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

from hearthbeat_mqtt.message import Message
from tests.support import servers
from tests.support.processes import child
from tests.support.shared import shared
from tests.zigbee.peer import zigbee2mqtt

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
PEER = CACHE / "hearthbeat-peers/zigbee2mqtt"
BASE = "zigbee2mqtt/"


@contextmanager
def converters(folder):
    """Yields a function that sends `zigbee2mqtt.js` an order and gives its answer."""
    shared("peers/zigbee2mqtt/run")
    if not (PEER / "installed").exists():
        with servers.mosquitto(folder) as port, zigbee2mqtt(folder, port, strict=False):
            pass  # Its first start installs it.
    with child(
        [PEER / "node/bin/node", Path(__file__).with_name("zigbee2mqtt.js"), folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"NODE_PATH": str(PEER / "node_modules")},
    ) as node:

        def ask(**order):
            node.stdin.write(json.dumps(order).encode() + b"\n")
            node.stdin.flush()
            return json.loads(node.stdout.readline())

        yield ask


class OneDevice:
    """A house with one device of the definition at `index`."""

    def __init__(self, ask, index, strict):
        self._ask = ask
        self.strict = strict
        self._outbox = []
        self.frames = []
        self.said = []
        """What the device's own frames converted to."""
        self.errors = []
        joined = self._order(join=index, strict=strict)
        self.entry, self.alarms = joined["entry"], joined["alarms"]

    def start(self):
        config = {"advanced": {"cache_state": False}, "device_options": {"optimistic": False}}
        self._outbox = [
            Message(BASE + f"bridge/{topic}", json.dumps(payload), retain=True)
            for topic, payload in (
                ("state", {"state": "online"}),
                ("info", {"config": config if self.strict else {}}),
                ("groups", []),
                ("devices", [self.entry]),
            )
        ]

    def receive(self, topic, payload, now):
        if topic == BASE + "bridge/request/health_check":
            answer = {"data": {"healthy": True}, "status": "ok"} | json.loads(payload)
            self._outbox.append(Message(BASE + "bridge/response/health_check", json.dumps(answer)))
        elif topic.endswith(("/set", "/get")):
            self._order(now, topic=topic, message=payload.decode())

    def alarm(self, number, now):
        self._order(now, alarm=number)

    def tick(self, now):
        if self._due is not None and self._due <= now:
            self._order(now)

    def next_due(self):
        return self._due

    def drain(self):
        messages, self._outbox = self._outbox, []
        return messages

    def _order(self, now=0, **order):
        answer = self._ask(ms=math.ceil(now * 1000), **order)
        self._due = answer["due"] and answer["due"] / 1000
        self.strange_commands = answer["strange"]
        self.said += answer["said"]
        for topic, payload in answer["published"]:
            self._outbox.append(Message(BASE + topic, payload))
            if topic == "bridge/logging":
                self.errors.append(json.loads(payload)["message"])
        return answer
