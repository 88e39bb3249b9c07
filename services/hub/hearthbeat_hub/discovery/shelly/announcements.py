"""From a Shelly's description to its entities."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from hearthbeat_hub.discovery.codecs import Colour, Decoder, Number, Percent, White, Words, flag
from hearthbeat_hub.discovery.entities import (
    ACTION,
    ANY_VALUE,
    REFUSAL,
    Announcement,
    Entity,
    Format,
    Hardware,
    Point,
    Presence,
    point,
    reading_limit,
    shared,
)
from hearthbeat_hub.discovery.payloads import JsonPath, Keys, Payload, within
from hearthbeat_hub.discovery.shelly import rpc
from hearthbeat_hub.discovery.shelly.description import Description, Setup
from hearthbeat_hub.route import hardware_identity
from hearthbeat_model.fields import reading_field
from hearthbeat_model.state import FieldType, Limit

_FLAG = flag("True", "False")
_OUTPUTS = {
    "switch": "Switch", "light": "Light", "cct": "CCT", "rgb": "RGB", "rgbw": "RGBW",
    "rgbcct": "RGBCCT",
}  # fmt: skip
_PRESSES = {
    "single_push": "single", "double_push": "double", "triple_push": "triple", "long_push": "hold",
}  # fmt: skip


@dataclass(frozen=True, slots=True)
class _Reading:
    keys: Keys
    name: str
    unit: str = ""
    codec: Decoder = _FLAG


def _energy(*keys: str) -> _Reading:
    return _Reading(keys, "energy", "kWh", Number(0.001))


_VOLTAGE = _Reading(("voltage",), "voltage", "V", Number())
_CURRENT = _Reading(("current",), "current", "A", Number())
_METER = (
    _Reading(("apower",), "power", "W", Number()),
    _VOLTAGE,
    _CURRENT,
    _energy("aenergy", "total"),
    _Reading(("temperature", "tC"), "device_temperature", "°C", Number()),
)
_SENSORS = {
    "pm1": _METER,
    "em1": (_Reading(("act_power",), "power", "W", Number()), _VOLTAGE, _CURRENT),
    "em": tuple(
        _Reading((f"{phase}_act_power",), f"power_{phase}".removesuffix("_total"), "W", Number())
        for phase in ("total", "a", "b", "c")
    ),
    "em1data": (_energy("total_act_energy"),),
    "emdata": (_energy("total_act"),),
    "temperature": (_Reading(("tC",), "temperature", "°C", Number()),),
    "humidity": (_Reading(("rh",), "humidity", "%", Number()),),
    "illuminance": (_Reading(("lux",), "illuminance", "lx", Number()),),
    "voltmeter": (_VOLTAGE,),
    "devicepower": (_Reading(("battery", "percent"), "battery", "%", Number()),),
    "smoke": (_Reading(("alarm",), "smoke"),),
    "flood": (_Reading(("alarm",), "leak"),),
    "occupancy": (_Reading(("value",), "occupancy"),),
    "presencezone": (_Reading(("value",), "occupancy"),),
    "input": (_Reading(("state",), "input"), _Reading(("percent",), "analog_input", "%", Number())),
}
KINDS = frozenset({*_OUTPUTS, "cover", *_SENSORS})


@dataclass(frozen=True, slots=True)
class _Press:
    """Finds an input's press.

    A notification may hold several events, such as a release and the press that it ends.
    """

    component: str

    def find(self, payload: Payload) -> str | None:
        events = within(payload.document, "params", "events")
        for event in events if isinstance(events, list) else ():
            name = str(within(event, "event"))
            if within(event, "component") == self.component and name in _PRESSES:
                return name
        return None


@dataclass(frozen=True, slots=True)
class _Refused:
    request_id: int

    def find(self, payload: Payload) -> str | None:
        answer = payload.document
        refused = within(answer, "id") == self.request_id and within(answer, "error") is not None
        return "True" if refused else None


def parse(prefix: str, document: object) -> Announcement:
    it = Description.model_validate(document)
    if not (mac := hardware_identity(it.mac)):
        raise ValueError("it gives no hardware address")
    will = (Presence(f"{prefix}/online", "true", "false"),)
    entities = tuple(
        replace(entity, presences=will)
        for number, key in enumerate(sorted(it.components), rpc.FIRST_WRITE)
        for entity in _Component(prefix, it, key, number).entities()
    )
    hardware = Hardware(
        (mac,),
        (it.name or prefix)[:200],
        "Shelly",
        it.id.rpartition("-")[0][:100],
        sleepy=it.sleepy,
        question=(rpc.request(prefix, rpc.STATUS, "Shelly.GetStatus"),),
        own_topics=(rpc.answers_topic(prefix), rpc.events_topic(prefix)),
    )
    silent = 'its changes go unseen until you turn on "RPC status notifications over MQTT"'
    faults = () if it.notifies else (silent,)
    return Announcement(Format.SHELLY, hardware, entities, faults, (f"{prefix}/#", rpc.TO_ALL))


class _Component:
    def __init__(self, prefix: str, device: Description, key: str, request_id: int) -> None:
        self._prefix, self._device, self._key, self._request_id = prefix, device, key, request_id
        self._kind, _, index = key.partition(":")
        self._index = int(index)
        self._has = device.components[key]
        self._setup = device.setups.get(key) or Setup()
        self._name = (self._setup.name or f"{self._kind} {self._index}")[:200]

    def entities(self) -> Iterator[Entity]:
        if self._kind in _OUTPUTS:
            yield self._metered(self._output())
        elif self._kind == "cover":
            yield self._metered(self._cover())
        elif self._kind == "input" and self._setup.type == "button":
            actions = {event: f"input{self._index}_{name}" for event, name in _PRESSES.items()}
            topic, words = rpc.events_topic(self._prefix), Words(tuple(actions.items()))
            said = point(ACTION, topic, _Press(self._key), words)
            yield Entity(self._key, self._name, (said,), actions=tuple(actions.values()))
        else:
            for reading in _SENSORS.get(self._kind, ()):
                if reading.keys[0] in self._has:
                    own = reading_field(f"{reading.name} {self._index}")
                    field = own if self._kind == "input" else reading_field(reading.name)
                    points = self._points(field, reading.keys, reading.codec)
                    key = f"{self._key}.{reading.name}"
                    yield Entity(key, self._name, points, field, own, _limit(reading))

    def _points(
        self, field: str, keys: Keys, codec: Decoder, parts: Keys = (), mode: str = ""
    ) -> tuple[Point, ...]:
        """A field's two points: in an answer, which has the whole status, and in a notification."""
        places = (
            (rpc.answers_topic(self._prefix), "result"),
            (rpc.events_topic(self._prefix), "params"),
        )
        points = []
        for topic, root in places:
            only_if = ((root, self._key, "mode"), (mode, None)) if mode else None
            points.append(
                point(field, topic, JsonPath((root, self._key, *keys), parts, only_if), codec)
            )
        return tuple(points)

    def _output(self) -> Entity:
        is_switch = self._kind == "switch" and self._index not in self._device.lights
        power = "switch.on" if is_switch else "light.on"
        controls, points = {power: ANY_VALUE}, self._points(power, ("output",), _FLAG)
        if self._kind != "switch":
            controls["light.brightness"] = ANY_VALUE
            points += self._points("light.brightness", ("brightness",), Percent(is_level=True))
        if "cct" in self._kind:
            warmest, coldest = self._setup.ct_range or (2700, 6500)
            controls["light.colorTemp"] = shared(Limit(min=warmest, max=coldest))
            points += self._points("light.colorTemp", ("ct",), White(in_kelvin=True), mode="cct")
        if "rgb" in self._kind:
            controls["light.color"] = ANY_VALUE
            points += self._points("light.color", ("rgb",), Colour.RGB, (0, 1, 2), "rgb")
        writer = rpc.Output(self._prefix, self._request_id, _OUTPUTS[self._kind], self._index)
        return Entity(self._key, self._name, points, controls=controls, writer=writer)

    def _cover(self) -> Entity:
        field, calibrated = "cover.position", "current_pos" in self._has
        controls = {field: ANY_VALUE if calibrated else Limit(min=0, max=100, step=100)}
        points = self._points(field, ("state",), Words((("open", 100), ("closed", 0))))
        if calibrated:
            points = self._points(field, ("current_pos",), Percent())
        if calibrated and "slat_pos" in self._has:
            controls["cover.tilt"] = ANY_VALUE
            points += self._points("cover.tilt", ("slat_pos",), Percent())
        writer = rpc.Cover(self._prefix, self._request_id, self._index, calibrated)
        return Entity(self._key, self._name, points, controls=controls, writer=writer)

    def _metered(self, control: Entity) -> Entity:
        refused = _Refused(self._request_id)
        points = (*control.points, point(REFUSAL, rpc.answers_topic(self._prefix), refused, _FLAG))
        limits = {}
        for reading in (each for each in _METER if each.keys[0] in self._has):
            limits[field := reading_field(reading.name)] = _limit(reading)
            points += self._points(field, reading.keys, reading.codec)
        return replace(control, points=points, limits=limits)


def _limit(reading: _Reading) -> Limit:
    is_flag = reading.codec is _FLAG
    return reading_limit(FieldType.BOOLEAN if is_flag else FieldType.NUMBER, reading.unit)
