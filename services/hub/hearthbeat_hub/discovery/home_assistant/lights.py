"""Lights, in the three schemas: one JSON topic, a topic for each field, or templates."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from hearthbeat_hub.discovery.codecs import Colour, Percent, Text, White, flag
from hearthbeat_hub.discovery.entities import ANY_VALUE, Entity, Point, point, shared
from hearthbeat_hub.discovery.home_assistant.commands import Command, commands, rendered
from hearthbeat_hub.discovery.home_assistant.controls import payloads
from hearthbeat_hub.discovery.home_assistant.options import Options
from hearthbeat_hub.discovery.payloads import JsonPath, Payload, Rendered
from hearthbeat_model.state import Limit, State, Value
from hearthbeat_mqtt.message import Message

ON, BRIGHTNESS, WHITE = "light.on", "light.brightness", "light.colorTemp"
COLOUR, EFFECT = "light.color", "light.effect"
# Each colour mode, best first, with the names of its numbers in JSON and in a template.
_MODES = {
    "hs": (Colour.HS, "hs", ("hue", "sat")),
    "xy": (Colour.XY, "xy", ("x", "y")),
    "rgb": (Colour.RGB, "rgb", ("red", "green", "blue")),
    "rgbw": (Colour.RGB, "rgbw", ("red", "green", "blue", "white")),
    "rgbww": (Colour.RGB, "rgbcw", ("red", "green", "blue", "cold_white", "warm_white")),
}


def light(it: Options) -> Entity:
    topic = it.topic("command_topic", required=True, to_publish=True)
    match it.text("schema", "basic").lower():
        case "json":
            return _json_light(it, topic)
        case "basic" | "default":
            return _basic_light(it)
        case "template":
            return _template_light(it, topic)
    raise ValueError("its schema is not basic, json or template")


def _limits(it: Options, offered: Mapping[str, object]) -> dict[str, Limit]:
    warmest, coldest = it.number("max_mireds", 0), it.number("min_mireds", 0)
    known = {
        WHITE: Limit(
            min=round(1e6 / warmest) if warmest >= 1 else it.number("min_kelvin", 2000),
            max=round(1e6 / coldest) if coldest >= 1 else it.number("max_kelvin", 6535),
        ),
        EFFECT: Limit(choices=it.texts("effect_list") or None),
    }
    fields = (ON, *(field for field, present in offered.items() if present))
    return {field: shared(known.get(field, ANY_VALUE)) for field in fields}


def _level(scale: float) -> Percent:
    return shared(Percent(0, scale, is_level=True))


def _numbers(mode: str, value: Value) -> tuple[float, ...]:
    """A colour's numbers in this mode. Any white channels are 0."""
    codec, letters, _ = _MODES[mode]
    return (*codec.parts(value), 0, 0)[: len(letters)]


@dataclass(frozen=True, slots=True)
class _JsonLight:
    topic: str
    level: Percent
    white: White
    mode: str
    fades: bool

    def messages(self, set: State, fade: float | None) -> list[Message]:
        order: dict[str, object] = {"state": "ON" if set.get(ON, True) else "OFF"}
        if set.get(ON, True):
            if COLOUR in set:
                numbers = _numbers(self.mode, set[COLOUR])
                order["color"] = dict(zip(_MODES[self.mode][1], numbers, strict=True))
            if BRIGHTNESS in set:
                order["brightness"] = self.level.encode(set[BRIGHTNESS])
            if WHITE in set:
                order["color_temp"] = self.white.encode(set[WHITE])
            if EFFECT in set:
                order["effect"] = set[EFFECT]
        if fade is not None and self.fades:
            order["transition"] = fade
        return [Message(self.topic, json.dumps(order))]


def _json_light(it: Options, topic: str) -> Entity:
    modes = it.texts("supported_color_modes")
    colours = [mode for mode in _MODES if mode in modes]
    level, white = _level(it.number("brightness_scale", 255)), White(it.flag("color_temp_kelvin"))
    offered = {
        BRIGHTNESS: set(modes) - {"onoff"} if modes else it.flag("brightness"),
        WHITE: "color_temp" in modes,
        COLOUR: colours,
        EFFECT: it.flag("effect"),
    }
    controls, points = _limits(it, offered), []
    if said := it.topic("state_topic"):

        def shown(mode: str, key: str, letters: str = "") -> JsonPath:
            return JsonPath((key,), tuple(letters), only_if=(("color_mode",), (mode,)))

        points = [
            point(ON, said, JsonPath(("state",)), flag("ON", "OFF")),
            point(BRIGHTNESS, said, JsonPath(("brightness",)), level),
            point(WHITE, said, shown("color_temp", "color_temp"), white),
            point(EFFECT, said, JsonPath(("effect",)), Text()),
            *(point(COLOUR, said, shown(m, "color", _MODES[m][1]), _MODES[m][0]) for m in colours),
        ]
    mode, fades = colours[0] if colours else "", it.flag("transition", True)
    writer = _JsonLight(topic, level, shared(white), mode, fades)
    kept = tuple(each for each in points if each.field in controls)
    return Entity("", "", kept, controls=controls, writer=writer)


@dataclass(frozen=True, slots=True)
class _BasicLight:
    power: Command
    others: tuple[Command, ...]
    mode: str
    switches_on: str
    """`first`, `last`, or `brightness` for a lamp that only a level switches on."""

    def messages(self, set: State, fade: float | None) -> list[Message]:
        if not set.get(ON, True):
            return [self.power.message(False)]
        by_level = self.switches_on == "brightness" and BRIGHTNESS in (c.field for c in self.others)
        wanted = {BRIGHTNESS: 100, **set} if by_level else set
        levels = [self._message(c, wanted[c.field]) for c in self.others if c.field in wanted]
        on = [] if by_level else [self.power.message(True)]
        return on + levels if self.switches_on == "first" else levels + on

    def _message(self, command: Command, value: Value) -> Message:
        if command.field != COLOUR:
            return command.message(value)
        numbers = _numbers(self.mode, value)
        text = ",".join(map(str, numbers))
        if command.template is None:
            return Message(command.topic, text)
        named = dict(zip(_MODES[self.mode][2], numbers, strict=True))
        return command.message(value, {"value": text, **named})


def _basic_light(it: Options) -> Entity:
    template = "state_value_template" if "state_value_template" in it else "value_template"
    points = it.points(ON, "state_topic", template, payloads(it))
    (power,) = commands(it, ON, "command_topic", "", payloads(it))
    mode = next((mode for mode in _MODES if it.topic(f"{mode}_command_topic")), "hs")
    others: tuple[Command, ...] = ()
    parts: tuple[tuple[str, str, Colour | Percent | White | Text], ...] = (
        (COLOUR, mode, _MODES[mode][0]),
        (BRIGHTNESS, "brightness", _level(it.number("brightness_scale", 255))),
        (WHITE, "color_temp", White(it.flag("color_temp_kelvin"))),
        (EFFECT, "effect", Text()),
    )
    for field, name, codec in parts:
        points += it.points(field, f"{name}_state_topic", f"{name}_value_template", codec)
        others += commands(it, field, f"{name}_command_topic", f"{name}_command_template", codec)
    writer = _BasicLight(power, others, mode, it.text("on_command_type", "last"))
    controls = _limits(it, {command.field: True for command in others})
    return Entity("", "", points, controls=controls, writer=writer)


@dataclass(frozen=True, slots=True)
class _Channels:
    """Red, green and blue, from a template each."""

    finders: tuple[Rendered, ...]

    def find(self, payload: Payload) -> str | None:
        return ",".join(finder.find(payload) or "" for finder in self.finders)


@dataclass(frozen=True, slots=True)
class _TemplateLight:
    topic: str
    on_template: str
    off_template: str
    white: White

    def messages(self, set: State, fade: float | None) -> list[Message]:
        values: dict[str, object] = {"value": None, "state": set.get(ON, True)}
        if fade is not None:
            values["transition"] = fade
        if not values["state"]:
            return [rendered(self.topic, self.off_template, values)]
        if BRIGHTNESS in set:
            values["brightness"] = _level(255).encode(set[BRIGHTNESS])
        if WHITE in set:
            values["color_temp"] = self.white.encode(set[WHITE])
        for mode in ("rgb", "hs") if COLOUR in set else ():
            values.update(zip(_MODES[mode][2], _numbers(mode, set[COLOUR]), strict=True))
        if EFFECT in set:
            values["effect"] = set[EFFECT]
        return [rendered(self.topic, self.on_template, values)]


def _template_light(it: Options, topic: str) -> Entity:
    on, off = it.template("command_on_template"), it.template("command_off_template")
    if on is None or off is None:
        raise ValueError("it needs both command_on_template and command_off_template")
    white = White(it.flag("color_temp_kelvin"))
    points: tuple[Point, ...] = ()
    offered = {}
    parts: tuple[tuple[str, str, Percent | White | Text], ...] = (
        (BRIGHTNESS, "brightness_template", _level(255)),
        (WHITE, "color_temp_template", white),
        (EFFECT, "effect_template", Text()),
    )
    if "state_template" in it:
        points = it.points(ON, "state_topic", "state_template", flag("on", "off"))
    for field, template, codec in parts:
        offered[field] = template in it
        points += it.points(field, "state_topic", template, codec) if template in it else ()
    channels = [it.template(f"{channel}_template") for channel in ("red", "green", "blue")]
    offered |= {COLOUR: all(channels), EFFECT: "effect_list" in it}
    if all(channels) and (said := it.topic("state_topic")):
        points += (point(COLOUR, said, _Channels(tuple(map(Rendered, channels))), Colour.RGB),)
    writer = _TemplateLight(topic, on, off, white)
    return Entity("", "", points, controls=_limits(it, offered), writer=writer)
