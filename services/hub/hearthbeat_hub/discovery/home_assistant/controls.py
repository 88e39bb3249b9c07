"""Switches, locks, covers, valves, fans, sirens and thermostats."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from hearthbeat_hub.discovery import codecs
from hearthbeat_hub.discovery.codecs import Percent, Text, Words, flag
from hearthbeat_hub.discovery.entities import ANY_VALUE, Entity, Point, shared, speed_limit
from hearthbeat_hub.discovery.home_assistant.commands import (
    Command,
    CommandWriter,
    commands,
    rendered,
)
from hearthbeat_hub.discovery.home_assistant.options import Options
from hearthbeat_hub.route import LOCK_BETWEEN
from hearthbeat_model.state import Limit, State
from hearthbeat_mqtt.message import Message

_MODES = ("auto", "off", "cool", "heat", "dry", "fan_only")
_FAN_MODES = ("auto", "low", "medium", "high")
_SETPOINTS = {
    "thermostat.target": "temperature",
    "thermostat.heatTarget": "temperature_low",
    "thermostat.coolTarget": "temperature_high",
}


def control(
    points: tuple[Point, ...],
    sent: tuple[Command, ...],
    limits: Mapping[str, Limit] | None = None,
) -> Entity:
    if not points and not sent:
        raise ValueError("it has no topics")
    settable = {each.field: shared((limits or {}).get(each.field, ANY_VALUE)) for each in sent}
    return Entity("", "", points, controls=settable, writer=CommandWriter(sent))


def payloads(it: Options) -> Words:
    return flag(it.text("payload_on", "ON"), it.text("payload_off", "OFF"))


def states(it: Options) -> Words:
    on, off = it.text("payload_on", "ON"), it.text("payload_off", "OFF")
    return flag(it.text("state_on") or on, it.text("state_off") or off)


def switch(it: Options, field: str = "switch.on") -> Entity:
    it.topic("command_topic", required=True)
    return control(
        it.points(field, "state_topic", "value_template", states(it)),
        commands(it, field, "command_topic", "command_template", payloads(it)),
    )


def lock(it: Options) -> Entity:
    it.topic("command_topic", required=True)

    def words(**meanings: bool) -> Words:
        said = ((it.text(f"state_{name}", name.upper()), value) for name, value in meanings.items())
        return Words(tuple(said))

    at_rest = words(locked=True, unlocked=False, open=False)
    between = words(jammed=True, locking=True, unlocking=True)
    points = it.points("lock.locked", "state_topic", "value_template", at_rest)
    points += it.points(LOCK_BETWEEN, "state_topic", "value_template", between)
    if "code_format" in it:
        # The hub holds no codes.
        return control(points, ())
    asked = flag(it.text("payload_lock", "LOCK"), it.text("payload_unlock", "UNLOCK"))
    sent = commands(it, "lock.locked", "command_topic", "command_template", asked, {"code": None})
    return control(points, sent)


def cover(it: Options) -> Entity:
    ends = _ends(it) | {
        "tilt_min": it.number("tilt_min", 0),
        "tilt_max": it.number("tilt_max", 100),
    }
    field, limits = "cover.position", {}
    travel = Percent(ends["position_closed"], ends["position_open"])
    points = it.points(field, "position_topic", "position_template", travel, "position", ends)
    if not points:
        said = (it.text("state_open", "open"), 100), (it.text("state_closed", "closed"), 0)
        points = it.points(field, "state_topic", "value_template", Words(said))
    sent = commands(
        it, field, "set_position_topic", "set_position_template", travel, ends, "position"
    )
    if not sent:
        asked = _open_and_close(it, 100, 0)
        sent = commands(it, field, "command_topic", "", asked) if asked.meanings else ()
        limits[field] = Limit(min=0, max=100, step=100)
    field, tilt = "cover.tilt", Percent(ends["tilt_min"], ends["tilt_max"])
    points += it.points(field, "tilt_status_topic", "tilt_status_template", tilt, None, ends)
    sent += commands(
        it, field, "tilt_command_topic", "tilt_command_template", tilt, ends, "tilt_position"
    )
    return control(points, sent, limits)


def valve(it: Options) -> Entity:
    said, asked = ("state_topic", "value_template"), ("command_topic", "command_template")
    if not it.flag("reports_position"):
        words = flag(it.text("state_open", "open"), it.text("state_closed", "closed"))
        return control(
            it.points("valve.open", *said, words, "state"),
            commands(it, "valve.open", *asked, _open_and_close(it, True, False)),
        )
    ends = _ends(it)
    travel = Percent(ends["position_closed"], ends["position_open"])
    return control(
        it.points("valve.position", *said, travel, "position", ends),
        commands(it, "valve.position", *asked, travel, ends, "position"),
    )


def _ends(it: Options) -> dict[str, float]:
    ends = {"position_closed": 0, "position_open": 100}
    return {name: it.number(name, usual) for name, usual in ends.items()}


def _open_and_close(it: Options, opened: int, closed: int) -> Words:
    """A payload that is given as null is one that the device does not take."""
    usual = (("payload_open", "OPEN", opened), ("payload_close", "CLOSE", closed))
    taken = (each for each in usual if it.given.get(each[0], "") is not None)
    return Words(tuple((it.text(name, word), value) for name, word, value in taken))


def fan(it: Options) -> Entity:
    it.topic("command_topic", required=True)
    slowest, fastest = it.number("speed_range_min", 1), it.number("speed_range_max", 100)
    speed = Percent(slowest - 1, fastest, is_level=True, in_steps=True)
    presets = it.texts("preset_modes")
    no_preset = it.text("payload_reset_preset_mode", "None"), "none"
    points = it.points("fan.on", "state_topic", "state_value_template", payloads(it))
    sent = commands(it, "fan.on", "command_topic", "command_template", payloads(it))
    rest: tuple[tuple[str, str, codecs.Codec], ...] = (
        ("fan.speed", "percentage", speed),
        ("fan.preset", "preset_mode", Words((*((p, p) for p in presets), no_preset))),
    )
    for field, name, codec in rest:
        points += it.points(field, f"{name}_state_topic", f"{name}_value_template", codec)
        sent += commands(it, field, f"{name}_command_topic", f"{name}_command_template", codec)
    limits = {"fan.speed": speed_limit(fastest - slowest + 1), "fan.preset": Limit(choices=presets)}
    return control(points, sent, limits)


@dataclass(frozen=True, slots=True)
class _Siren:
    topic: str
    words: Words
    on_template: str | None
    off_template: str | None

    def messages(self, set: State, fade: float | None) -> list[Message]:
        word = self.words.encode(set["siren.on"])
        if template := self.on_template if set["siren.on"] else self.off_template:
            return [rendered(self.topic, template, {"value": word, "state": word})]
        return [Message(self.topic, json.dumps({"state": word}))]


def siren(it: Options) -> Entity:
    writer = _Siren(
        it.topic("command_topic", required=True, to_publish=True),
        payloads(it),
        it.template("command_template"),
        it.template("command_off_template", "command_template"),
    )
    points = it.points("siren.on", "state_topic", "state_value_template", states(it), "state")
    return Entity("", "", points, controls={"siren.on": ANY_VALUE}, writer=writer)


def climate(it: Options) -> Entity:
    degrees = codecs.celsius(it.text("temperature_unit"))
    points = it.points(
        "sensor.temperature", "current_temperature_topic", "current_temperature_template", degrees
    )
    points += it.points(
        "sensor.humidity", "current_humidity_topic", "current_humidity_template", codecs.Number()
    )
    sent: tuple[Command, ...] = ()
    limits = {}
    # Some thermostats keep a target for each mode, so the mode goes first.
    for field, name, template, choices in (
        ("thermostat.mode", "mode", "state", it.texts("modes") or _MODES),
        ("thermostat.preset", "preset_mode", "value", ("none", *it.texts("preset_modes"))),
        ("thermostat.fanMode", "fan_mode", "state", it.texts("fan_modes") or _FAN_MODES),
    ):
        words, limits[field] = Text(choices), Limit(choices=choices)
        points += it.points(field, f"{name}_state_topic", f"{name}_{template}_template", words)
        sent += commands(it, field, f"{name}_command_topic", f"{name}_command_template", words)

    def end(name: str, usual: float) -> float:
        return float(degrees.decode(str(it.number(name, 0))) or 0) if name in it else usual

    # Whole degrees Fahrenheit are no even steps in Celsius.
    step = it.number("temp_step", 0) if degrees.factor == 1 else 0
    span = Limit(min=end("min_temp", 7), max=end("max_temp", 35), step=max(step, 0) or None)
    for field, name in _SETPOINTS.items():
        limits[field] = span
        points += it.points(field, f"{name}_state_topic", f"{name}_state_template", degrees)
        sent += commands(it, field, f"{name}_command_topic", f"{name}_command_template", degrees)
    return control(points, sent, limits)
