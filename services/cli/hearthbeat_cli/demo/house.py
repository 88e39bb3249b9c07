"""A simulated house that speaks Zigbee2MQTT's protocol, echoes, cache and replays included.

`House` has no I/O and no clock; `serve` puts it on a broker. Orders on `radio/control` act on it:

    {"device": "porch", "mode": "ok" | "dead" | "ignore" | "jam"}
    {"device": "motion", "report": {"occupancy": true}}
    {"device": "remote", "press": true | "double"}
    {"device": "porch", "rename": "yard"}    {"device": "porch", "leave": true}
    {"device": "porch", "announce": true}    {"device": "porch", "options": {"throttle": 30}}
    {"restart": true}                        {"running": false | true}

Each frame sent to a device appears on `radio/frames` as `{"device", "command"}`.
"""

import asyncio
import heapq
import itertools
import json
import logging
import re
import secrets
from collections import deque
from collections.abc import Callable, Generator, Iterable, Mapping
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict

from hearthbeat_cli.demo.house_devices import Device, Json, Mode, ReadBehaviour, furnished
from hearthbeat_model.thing_messages import LONGEST_PAIRING
from hearthbeat_mqtt.client import Broker, Client
from hearthbeat_mqtt.message import Message

log = logging.getLogger(__name__)

# A report may also name Zigbee attributes, as a radio would.
ATTRIBUTES: Mapping[str, tuple[str, Callable[[int], object]]] = {
    "onOff": ("state", lambda on: "ON" if on else "OFF"),
    "currentLevel": ("brightness", int),
    "colorTemperature": ("color_temp", int),
    "lockState": ("lock_state", lambda code: ("not_fully_locked", "locked", "unlocked")[code]),
    "batteryPercentageRemaining": ("battery", lambda halves: halves // 2),
    "occupancy": ("occupancy", bool),
    "measuredValue": ("temperature", lambda hundredths: hundredths / 100),
}
COMMANDS = {
    "brightness": "moveToLevelWithOnOff",
    "color_temp": "moveToColorTemp",
    "color": "moveToColor",
    "position": "goToLiftPercentage",
    "ON": "on",
    "OFF": "off",
    "LOCK": "lockDoor",
    "UNLOCK": "unlockDoor",
}


class Frame(NamedTuple):
    device: str
    command: str


# Yields each frame's command, and is told whether the device acknowledged it.
Exchange = Generator[str, bool, None]


class Order(BaseModel):
    model_config = ConfigDict(extra="forbid")

    device: str | None = None
    mode: Mode | None = None
    report: Json = {}
    press: bool | str = False
    rename: str | None = None
    leave: bool = False
    announce: bool = False
    options: Json | None = None
    restart: bool = False
    running: bool | None = None


class House:
    """A simulated Zigbee2MQTT. `strict` means `cache_state: false` with `optimistic: false`.

    The radio carries `slots` frames at once, and one for each device at most. A frame to a dead
    device holds its slot for `dead_seconds`.
    """

    def __init__(
        self,
        devices: Iterable[Device] | None = None,
        *,
        strict: bool = False,
        base: str = "zigbee2mqtt",
        frame_seconds: float = 0.005,
        dead_seconds: float = 0.005,
        slots: int = 16,
    ) -> None:
        self.base = base
        self.cache_state = self.optimistic = not strict
        self.running = self.web_page = False
        self.groups: dict[str, list[str]] = {}
        """The members' names by the group's. Set it before the house starts."""
        self.devices: dict[str, Device] = {}
        self.joinable_until = 0.0
        self.unpaired: list[Device] = []
        """The devices that join when the network is next opened."""
        self.frames: deque[Frame] = deque(maxlen=100_000)
        self.flush: Callable[[], None] = lambda: None
        """Called after the house was acted on directly. `serve` sets it."""
        self.frame_seconds, self._dead_seconds, self._slots = frame_seconds, dead_seconds, slots
        self._cache: dict[Device, Json] = {}
        self._outbox: list[Message] = []
        self._waiting: list[tuple[Device, str, Exchange]] = []
        self._on_air: list[tuple[float, int, Device, Exchange]] = []
        self._order = itertools.count()
        self._addresses = itertools.count(2)
        self._last_logged = ""
        self._now = 0.0
        self._held: dict[Device, tuple[float, Json]] = {}
        self._let_through_at: dict[Device, float] = {}
        for device in furnished() if devices is None else devices:
            self.join(device)

    def commands(self, name: str) -> list[str]:
        """The frames that a device was sent, reads included."""
        return [frame.command for frame in self.frames if frame.device == name]

    def join(self, device: Device) -> None:
        device.ieee = device.ieee or f"0x{next(self._addresses):016x}"
        self.devices[device.name] = device
        self._list_devices()
        self.flush()

    def control(self, **order: object) -> None:
        """The same as a message on `radio/control`."""
        self._obey(Order.model_validate(order))
        self.flush()

    def start(self) -> None:
        self.running, self._last_logged = True, ""
        self._publish("bridge/state", {"state": "online"}, retain=True)
        self._describe()
        self._list_devices()
        for device in self.devices.values():
            if self.cache_state and device in self._cache:
                self._publish(device.name, self._cache[device])
        self._log("info", "Zigbee2MQTT started!")

    def stop(self) -> None:
        self._publish("bridge/state", {"state": "offline"}, retain=True)
        self.running = False
        self._waiting.clear()
        self._on_air.clear()
        self._held.clear()

    def receive(self, topic: str, payload: bytes, now: float) -> None:
        self._now = now
        name, _, verb = topic.removeprefix(f"{self.base}/").rpartition("/")
        try:
            if topic == "radio/control":
                self._obey(Order.model_validate_json(payload))
            elif (name, verb) == ("bridge/request", "health_check"):
                answer = {"data": {"healthy": True}, "status": "ok"} | json.loads(payload or "{}")
                self._publish("bridge/response/health_check", answer)
                self._last_logged = ""
            elif (name, verb) == ("bridge/request", "permit_join") and self.running:
                self._permit_join(dict(json.loads(payload)))
            elif verb == "set" and name in self.groups and self.running:
                self._set_group(name, dict(json.loads(payload)))
            elif verb in ("get", "set") and self.running:
                device, request = self._find(name), dict(json.loads(payload))
                exchange = (
                    self._get(device, request) if verb == "get" else self._set(device, request)
                )
                self._go_on(device, exchange, None)
                self._transmit(now)
        except (ValueError, TypeError, IndexError) as error:
            log.warning("The simulated house ignores a message on %.200r: %s", topic, error)

    def tick(self, now: float) -> None:
        self._now = now
        for device in [device for device, (due, _) in self._held.items() if due <= now]:
            self._let_through(device, self._held.pop(device)[1])
        while self._on_air and self._on_air[0][0] <= now:
            _, _, device, exchange = heapq.heappop(self._on_air)
            self._go_on(device, exchange, device.mode is not Mode.DEAD)
        self._transmit(now)

    def next_due(self) -> float | None:
        dues = (*(due for due, _ in self._held.values()), *(on[0] for on in self._on_air[:1]))
        return min(dues, default=None)

    def drain(self) -> list[Message]:
        messages, self._outbox = self._outbox, []
        return messages

    def _find(self, name: str | None) -> Device:
        by_address = (device for device in self.devices.values() if device.ieee == name)
        if device := self.devices.get(name or "") or next(by_address, None):
            return device
        raise ValueError(f"there is no device named {name!r:.100}")

    def _obey(self, order: Order) -> None:
        if order.restart or order.running is False:
            self.stop()
        if order.restart or order.running:
            self.start()
        if order.device is None:
            return
        device = self._find(order.device)
        device.mode = order.mode or device.mode
        for key, value in order.report.items():
            key, convert = ATTRIBUTES.get(key, (key, lambda value: value))
            device.state[key] = convert(value)
            self._hear(device, device.reading(key))
        if order.options is not None:
            device.options |= order.options
            self._describe()
        if order.announce:
            self._list_devices()
            about = {"friendly_name": device.name, "ieee_address": device.ieee}
            self._publish("bridge/event", {"type": "device_announce", "data": about})
        if order.press:
            self._hear(device, {"action": "single" if order.press is True else order.press})
        if order.leave or order.rename:
            del self.devices[device.name]
            if order.rename:
                device.name = order.rename
                self.devices[device.name] = device
            self._list_devices()
            if order.rename and self.cache_state:
                self._tell(device, {})

    def _permit_join(self, request: Json) -> None:
        seconds = request.get("time")
        answer: Json = {"data": {}, "status": "error", "error": "Invalid payload"}
        if isinstance(seconds, int) and 0 <= seconds <= LONGEST_PAIRING:
            self.joinable_until = self._now + seconds
            answer = {"data": {"time": seconds}, "status": "ok"}
        answer["transaction"] = request.get("transaction")
        self._publish("bridge/response/permit_join", answer)
        while self.unpaired and self.joinable_until > self._now:
            self.join(self.unpaired.pop(0))

    def _get(self, device: Device, request: Json) -> Exchange:
        for key in request:
            if key not in device.state:
                self._log("error", f"No converter available for '{key}' on '{device.name}': (\"\")")
            elif device.reading_is is ReadBehaviour.NOT_ASKED:
                self._log("error", f"No converter available for 'get' '{key}' ()")
            elif not (yield "read"):
                if device.reading_is is not ReadBehaviour.FAILS_IN_SILENCE:
                    self._fail(device, "get", key)
            elif device.reading_is is not ReadBehaviour.NOT_PASSED_ON:
                self._hear(device, device.reading(key))

    def _set_group(self, name: str, request: Json) -> None:
        """A group's command is a broadcast, so every member is taken to have obeyed."""
        self.frames.append(frame := Frame(name, "group"))
        self._outbox.append(Message("radio/frames", json.dumps(frame._asdict())))
        for device in map(self._find, self.groups[name]):
            effect: Json = {}
            for key in (key for key in request if key in device.state):
                effect |= _effect(key, request[key])
            if device.mode is Mode.OK:
                device.state |= effect
            self._tell(device, effect)

    def _set(self, device: Device, request: Json) -> Exchange:
        if "brightness" in request:
            del request["brightness" if request.setdefault("state", "ON") == "OFF" else "state"]
        echo: Json = {}
        changed: list[str] = []
        for key in self._known(device, request):
            value = request[key]
            if not (yield COMMANDS.get(key) or COMMANDS.get(str(value), "write")):
                self._fail(device, "set", key)
                continue
            effect = _effect(key, value)
            if "lock_state" not in effect:
                echo |= effect
            elif device.mode is Mode.JAM:
                device.state["lock_state"] = "not_fully_locked"
                changed.append(key)
            if device.mode is Mode.OK:
                device.state |= effect
                changed.append(key)
        echo = _without(echo, device.options.get("filtered_optimistic"))
        if echo and device.options.get("optimistic", self.optimistic):
            self._tell(device, echo)
        for key in changed if device.reports_changes else ():
            self._hear(device, device.reading(key))

    def _known(self, device: Device, request: Json) -> list[str]:
        for key in request.keys() - device.state.keys() - {"transition"}:
            self._log("error", f"No converter available for '{key}' on '{device.name}'")
        return [key for key in request if key in device.state]

    def _go_on(self, device: Device, exchange: Exchange, acknowledged: bool | None) -> None:
        try:
            command = next(exchange) if acknowledged is None else exchange.send(acknowledged)
        except StopIteration:
            return
        self._waiting.append((device, command, exchange))

    def _transmit(self, now: float) -> None:
        """Send waiting frames in order, skipping a device that already has a frame on the air."""
        busy = {device for _, _, device, _ in self._on_air}
        index = 0
        while index < len(self._waiting) and len(self._on_air) < self._slots:
            if self._waiting[index][0] in busy:
                index += 1
                continue
            device, command, exchange = self._waiting.pop(index)
            busy.add(device)
            frame = Frame(device.name, command)
            self.frames.append(frame)
            self._outbox.append(Message("radio/frames", json.dumps(frame._asdict())))
            seconds = self._dead_seconds if device.mode is Mode.DEAD else self.frame_seconds
            heapq.heappush(self._on_air, (now + seconds, next(self._order), device, exchange))

    def _hear(self, device: Device, state: Json) -> None:
        """Take a device's report. Its options may delay publishing, but not caching."""
        _, held = self._held.get(device, (0.0, {}))
        if seconds := device.options.get("debounce"):
            self._held[device] = self._now + seconds, held | state
        elif (due := self._let_through_at.get(device, 0.0)) > self._now:
            self._held[device] = due, state
        else:
            self._let_through(device, state)
            return
        self._remember(device, state)

    def _let_through(self, device: Device, state: Json) -> None:
        if seconds := device.options.get("throttle"):
            self._let_through_at[device] = self._now + seconds
        self._tell(device, state)

    def _remember(self, device: Device, state: Json) -> Json:
        whole = self._cache.get(device, {}) | state
        self._cache[device] = _without(whole, ["action", *device.options.get("filtered_cache", ())])
        return whole

    def _tell(self, device: Device, state: Json) -> None:
        if not self.running:
            return
        whole = self._remember(device, state)
        message = (whole if self.cache_state else state) | {"linkquality": 100}
        if message := _without(message, device.options.get("filtered_attributes")):
            self._publish(device.name, message, retain=device.options.get("retain", False))
        self._last_logged = ""

    def _describe(self) -> None:
        config = {
            "advanced": {"cache_state": self.cache_state, "output": "json"},
            "frontend": {"enabled": self.web_page},
            "device_options": {} if self.optimistic else {"optimistic": False},
            "devices": {d.ieee: d.options for d in self.devices.values() if d.options},
        }
        self._publish("bridge/info", {"config": config}, retain=True)
        groups = [
            {
                "id": number,
                "friendly_name": name,
                "members": [{"ieee_address": self._find(m).ieee, "endpoint": 1} for m in members],
            }
            for number, (name, members) in enumerate(self.groups.items(), 1)
        ]
        self._publish("bridge/groups", groups, retain=True)

    def _fail(self, device: Device, verb: str, key: str) -> None:
        error = f"Error: ZCL command {device.ieee}/1 failed (no acknowledgement)"
        self._log("error", f"Publish '{verb}' '{key}' to '{device.name}' failed: '{error}'")

    def _log(self, level: str, text: str) -> None:
        # Real Zigbee2MQTT drops a line that repeats the last. It also logs each publish, which is
        # why a publish clears `_last_logged`.
        if text != self._last_logged:
            self._last_logged = text
            self._publish("bridge/logging", {"level": level, "message": f"z2m: {text}"})

    def _list_devices(self) -> None:
        if self.running:
            coordinator = {"ieee_address": f"0x{1:016x}", "friendly_name": "Coordinator"}
            listings = [device.listing() for device in self.devices.values()]
            listed = [coordinator | {"type": "Coordinator"}, *listings]
            self._publish("bridge/devices", listed, retain=True)

    def _publish(self, topic: str, payload: object, *, retain: bool = False) -> None:
        if self.running:
            self._outbox.append(Message(f"{self.base}/{topic}", json.dumps(payload), retain))


def _without(state: Json, patterns: Iterable[str] | None) -> Json:
    return {k: v for k, v in state.items() if not any(re.fullmatch(p, k) for p in patterns or ())}


def _effect(key: str, value: object) -> Json:
    if value in ("LOCK", "UNLOCK"):
        return {"lock_state": "locked" if value == "LOCK" else "unlocked"}
    beside = {
        "brightness": {"state": "ON"},
        "color_temp": {"color_mode": "color_temp"},
        "color": {"color_mode": "xy"},
    }
    return {key: value, **beside.get(key, {})}


async def serve(house: House, url: str, *, client_id: str | None = None) -> None:
    """Keep the house on the broker at `url` until cancelled. `house.running` says when it is."""
    loop = asyncio.get_running_loop()
    timer: asyncio.TimerHandle | None = None

    def flush() -> None:
        nonlocal timer
        house.tick(loop.time())
        for message in house.drain():
            client.publish(message.topic, message.payload, message.retain)
        if timer:
            timer.cancel()
        due = house.next_due()
        timer = None if due is None else loop.call_later(max(due - loop.time(), 0.001), flush)

    def receive(topic: str, payload: bytes, retained: bool) -> None:
        house.receive(topic, payload, loop.time())
        flush()

    client = Client(
        Broker.parse(url),
        client_id=client_id or f"house_{secrets.token_hex(4)}",
        subscriptions=(f"{house.base}/#", "radio/control"),
        on_message=receive,
        on_connect=lambda: house.control(running=True),
        will=Message(f"{house.base}/bridge/state", '{"state":"offline"}', retain=True),
    )
    house.flush = flush
    try:
        await client.run()
    finally:
        house.control(running=False)
        house.flush = lambda: None
