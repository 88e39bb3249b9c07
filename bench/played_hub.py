"""A hub's side of the hub protocol, with no home behind it, and cheap enough to run by hundreds."""

import json
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from tests.support.swarm import PUBLISH, Device, packet, prefixed

Json = dict[str, Any]

SUBSCRIBE, PINGRESP = 0x82, 0xD0
KEEPALIVE_SECONDS = 60
FIRST_REPEAT_SECONDS, LONGEST_REPEAT_SECONDS = 2, 30
FINAL_SEQUENCE = 1_000_000
PLUGS = 19
REMOTE = "remote"
THINGS = PLUGS + 1

_AT_REST = {f"plug_{n}": 0 for n in range(PLUGS)}
_PLUG = {"capabilities": ["switch", "sensor"], "fields": ["switch.on"]}
_INVENTORY = [
    *(
        {"address": f"plug_{n}", "name": f"plug_{n}", "readings": ["sensor.power"], **_PLUG}
        for n in range(PLUGS)
    ),
    {
        "address": REMOTE,
        "name": REMOTE,
        "capabilities": ["sensor", "button"],
        "readings": ["sensor.battery"],
        "actions": ["single"],
        "sleepy": True,
    },
]


@dataclass(slots=True)
class _Sent:
    channel: str
    text: str
    at: float
    repeat_at: float
    wait: float = FIRST_REPEAT_SECONDS


class PlayedHub(Device):
    def __init__(self, home: str, mqtt: Mapping[str, str]) -> None:
        super().__init__(mqtt, KEEPALIVE_SECONDS)
        self.home = home
        self.reports = 0
        self.powers: dict[str, int] = {}
        """What each plug last reported."""
        self.runs: list[str] = []
        self.unacknowledged: dict[str, _Sent] = {}
        self.lags: list[float] = []
        """From each message's first sending until its acknowledgement."""
        self._topics = {name: prefixed(f"{name}/{self.id}") for name in ("things", "runs")}
        self._unread = b""
        self._whole_report = ""
        self._chunks: dict[tuple[int, int], str] = {}
        self._receipt: Json = {"type": "receipt", "protocol": 2, "version": 0, "crc": 0, "size": 0}
        self.installed: Json = {}

    def report(self) -> None:
        """The next plug's power, which differs from every earlier one."""
        self._report_power(f"plug_{self.reports % PLUGS}")

    def report_all(self) -> None:
        """Every plug's state in one message, as after a start."""
        reports = [
            {"address": plug, "state": {"switch.on": True, "sensor.power": tenths / 10}, "ageMs": 0}
            for plug, tenths in (_AT_REST | self.powers).items()
        ]
        self._whole_report = id = secrets.token_hex(16)
        states = {"type": "states", "id": id, "reports": reports}
        self._send_until_stored("things", id, json.dumps(states, separators=(",", ":")))

    def press(self) -> None:
        """What a real hub sends of a press: the remote's report, the plug's, and the result."""
        id, now = secrets.token_hex(16), datetime.now(UTC).isoformat()
        [routine] = self.installed["routines"]
        [[[plug], written]] = routine["do"][0]["w"]
        thing_id, address = self.installed["things"][plug]
        action = {"thingId": thing_id, "set": written, "result": "confirmed"}
        run = {
            "id": id,
            "routineId": routine["id"],
            "routineVersion": routine["v"],
            "cause": "button",
            "status": "succeeded",
            **dict.fromkeys(("triggeredAt", "startedAt", "finishedAt"), now),
            "steps": [{"index": 0, "kind": "thing", "startedAt": now, "actions": [action]}],
        }
        self._states(REMOTE, "{}")
        self._report_power(address, '"switch.on":true,')
        result = {"type": "run", "sequence": FINAL_SEQUENCE, "run": run}
        self._send_until_stored("runs", id, json.dumps(result))
        self.runs.append(id)

    def report_and_forget(self) -> None:
        """As faulty firmware would, which neither waits for an acknowledgement nor repeats."""
        self.report()
        self.unacknowledged.popitem()

    def list_things(self) -> None:
        inventory = {"type": "inventory", "id": "i", "part": 0, "parts": 1, "things": _INVENTORY}
        self._send_until_stored("things", "i", json.dumps(inventory))

    def repeat_what_is_due(self, now: float) -> None:
        for sent in self.unacknowledged.values():
            if sent.repeat_at <= now:
                sent.wait = min(2 * sent.wait, LONGEST_REPEAT_SECONDS)
                sent.repeat_at = now + sent.wait
                self._send_again(sent)

    def greet(self) -> None:
        self._unread = b""
        topics = b"".join(prefixed(f"to/{self.id}/{name}") + b"\0" for name in self._topics)
        self.write(packet(SUBSCRIBE, b"\0\1" + topics))
        super().greet()
        self.beat()
        for sent in self.unacknowledged.values():
            self._send_again(sent)
        self._send_health()
        self._send_receipt()

    def data_received(self, data: bytes) -> None:
        if not self.connected:
            super().data_received(data)
            return
        self._unread, packets = _whole_packets(self._unread + data)
        for kind, body in packets:
            if kind == PUBLISH:
                self._hear(json.loads(body[2 + int.from_bytes(body[:2]) :]))
            elif kind == PINGRESP:
                super().data_received(body)

    def _hear(self, message: Json) -> None:
        match message["type"]:
            case "states_stored" | "inventory_stored" | "health_stored":
                self._stored(message["id"])
            case "receipt_stored" if message["crc"] == self._receipt["crc"]:
                self._stored("receipt")
            case "run_stored":
                self._stored(message["runId"])
            case "chunk":
                self._install(message)
            # As in a real hub, requests that come during an answer do not add to it.
            case "resync" if self._whole_report not in self.unacknowledged:
                self.list_things()
                self.report_all()
                self._send_health()

    def _send_health(self) -> None:
        self._send_until_stored("things", "h", '{"type":"health","id":"h"}')

    def _install(self, chunk: Json) -> None:
        self._chunks[chunk["crc"], chunk["index"]] = chunk["text"]
        texts = [self._chunks.get((chunk["crc"], index), "") for index in range(chunk["count"])]
        if all(texts) and chunk["version"] >= self._receipt["version"]:
            self.installed = json.loads("".join(texts))
            self._receipt |= {key: chunk[key] for key in ("version", "crc", "size")}
            self._send_receipt()

    def _send_receipt(self) -> None:
        executable = [routine["id"] for routine in self.installed.get("routines", ())]
        receipt = self._receipt | {"executable": executable}
        self._send_until_stored("runs", "receipt", json.dumps(receipt))

    def _stored(self, id: str) -> None:
        if sent := self.unacknowledged.pop(id, None):
            self.lags.append(time.monotonic() - sent.at)

    def _report_power(self, plug: str, other_fields: str = "") -> None:
        self.powers[plug] = tenths = self.reports + 1
        self._states(plug, f'{{{other_fields}"sensor.power":{tenths / 10}}}')

    def _states(self, address: str, state: str) -> None:
        self.reports += 1
        id, report = f"s{self.reports}", f'{{"address":"{address}","state":{state},"ageMs":0}}'
        text = f'{{"type":"states","id":"{id}","reports":[{report}]}}'
        self._send_until_stored("things", id, text)

    def _send_until_stored(self, channel: str, id: str, text: str) -> None:
        now = time.monotonic()
        self.unacknowledged[id] = _Sent(channel, text, now, now + FIRST_REPEAT_SECONDS)
        self.write(packet(PUBLISH, self._topics[channel] + text.encode()))

    def _send_again(self, sent: _Sent) -> None:
        age = round((time.monotonic() - sent.at) * 1000)
        text = sent.text.replace('"ageMs":0', f'"ageMs":{age}')
        self.write(packet(PUBLISH, self._topics[sent.channel] + text.encode()))


def _whole_packets(data: bytes) -> tuple[bytes, list[tuple[int, bytes]]]:
    """What is left after the whole MQTT packets, and the kind and body of each."""
    packets: list[tuple[int, bytes]] = []
    start = 0
    while True:
        size = shift = 0
        for body in range(start + 2, len(data) + 1):
            size |= (data[body - 1] & 127) << shift
            shift += 7
            if data[body - 1] < 128:
                break
        else:
            return data[start:], packets
        if body + size > len(data):
            return data[start:], packets
        packets.append((data[start] & 0xF0, data[body : body + size]))
        start = body + size
