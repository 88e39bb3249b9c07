"""One entity's options: abbreviations spelled out, and each value checked as it is taken."""

import sys
from collections.abc import Mapping

from hearthbeat_hub.discovery import templates
from hearthbeat_hub.discovery.codecs import Decoder, number
from hearthbeat_hub.discovery.entities import Point, point, shared
from hearthbeat_hub.discovery.jinja import TemplateFault
from hearthbeat_hub.discovery.payloads import Rendered
from hearthbeat_model.home_topics import is_topic

MOST_CHOICES = 256

# An abbreviation shortens each word of an option's name, but for the few in `_WHOLE`.
_WORDS = {
    "avail": "available", "avty": "availability", "bri": "brightness", "cla": "class",
    "clr": "color", "clrm": "color_mode", "cls": "close", "clsd": "closed", "cmd": "command",
    "curr": "current", "dev": "device", "fx": "effect", "hi": "high", "hum": "humidity",
    "jam": "jammed", "k": "kelvin", "lo": "low", "meas": "measurement", "mirs": "mireds",
    "opt": "optimistic", "pct": "percentage", "pl": "payload", "pos": "position", "pow": "power",
    "pr": "preset", "rng": "range", "rst": "reset", "scl": "scale", "spd": "speed",
    "stat": "state", "t": "topic", "tpl": "template", "uniq": "unique", "unlk": "unlock",
    "val": "value",
}  # fmt: skip
_WHOLE = {
    "atype": "automation_type", "b_tpl": "blue_template", "cdevs": "child_devices",
    "cmps": "components", "cns": "connections", "cod_form": "code_format",
    "curr_temp_t": "current_temperature_topic", "curr_temp_tpl": "current_temperature_template",
    "en": "enabled_by_default", "ent_cat": "entity_category", "evt_typ": "event_types",
    "exp_aft": "expire_after", "g_tpl": "green_template", "ids": "identifiers", "mdl": "model",
    "mdl_id": "model_id", "mf": "manufacturer", "migr_discvry": "migrate_discovery", "o": "origin",
    "off_dly": "off_delay", "ops": "options", "p": "platform", "pos": "reports_position",
    "r_tpl": "red_template", "stype": "subtype", "sup_clrm": "supported_color_modes",
    "temp_step": "temp_step", "trns": "transition",
}  # fmt: skip


def spelled_out(name: str) -> str:
    if name in _WHOLE:
        return _WHOLE[name]
    words = [_WORDS.get(word, word) for word in name.split("_")]
    return "_".join(["temperature" if words[0] == "temp" else words[0], *words[1:]])


class Options:
    """Each method raises `ValueError`, naming the option, if its value cannot be used."""

    def __init__(self, given: object, what: str = "it") -> None:
        if not isinstance(given, dict):
            raise ValueError(f"{what} is not a JSON object")
        self.given: dict[str, object] = {spelled_out(name): it for name, it in given.items()}

    def __contains__(self, name: str) -> bool:
        return self.given.get(name) is not None

    def inherit(self, other: "Options", *names: str) -> "Options":
        self.given = {name: other.given[name] for name in names if name in other} | self.given
        return self

    def part(self, name: str) -> "Options":
        return Options(self.given.get(name) or {}, name)

    def list(self, name: str) -> list[object]:
        value = self.given.get(name)
        items = value if isinstance(value, list) else [] if value is None else [value]
        if len(items) > MOST_CHOICES:
            raise ValueError(f"{name} has more than {MOST_CHOICES} entries")
        return items

    def texts(self, name: str) -> tuple[str, ...]:
        return shared(tuple(_text(name, item) for item in self.list(name)))

    def text(self, name: str, default: str = "") -> str:
        return _text(name, self.given[name]) if name in self else default

    def flag(self, name: str, default: bool = False) -> bool:
        word = self.text(name, str(default)).strip().lower()
        if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
            raise ValueError(f"{name} is neither true nor false")
        return word in ("true", "yes", "on", "1")

    def number(self, name: str, default: float) -> float:
        try:
            return number(self.text(name)) if name in self else default
        except ValueError:
            raise ValueError(f"{name} is not a number") from None

    def topic(self, name: str, *, required: bool = False, to_publish: bool = False) -> str:
        topic = self.text(name)
        if "~" in self and topic.startswith("~"):
            topic = self.text("~") + topic[1:]
        elif "~" in self and topic.endswith("~"):
            topic = topic[:-1] + self.text("~")
        if required and not topic:
            raise ValueError(f"it has no {name}")
        if topic and not is_topic(topic, wildcards=not to_publish):
            raise ValueError(f"{name} is not a topic that the hub can use")
        if to_publish and topic.startswith("hearthbeat/"):
            raise ValueError(f"{name} is one of the hub's own topics")
        if topic.strip("+#/") == "" != topic:
            raise ValueError(f"{name} would take in every device's messages")
        return sys.intern(topic)

    def template(self, *names: str) -> str | None:
        """The first of the named templates that the announcement gives."""
        for name in names:
            if name in self:
                try:
                    return templates.checked(self.text(name))
                except TemplateFault as fault:
                    raise ValueError(f"in {name}, {fault}") from None
        return None

    def points(
        self,
        field: str,
        topic: str,
        template: str,
        codec: Decoder,
        member: str | None = None,
        variables: Mapping[str, float] | None = None,
    ) -> tuple[Point, ...]:
        """The point that these two options describe, if the topic is given."""
        if not (found := self.topic(topic)):
            return ()
        finder = Rendered(self.template(template), tuple((variables or {}).items()), member)
        return (point(field, found, finder, codec),)


def _text(name: str, value: object) -> str:
    if isinstance(value, dict | list):
        raise ValueError(f"{name} is not text")
    return str(value)
