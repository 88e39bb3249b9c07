"""Which Home Assistant actions no routine may call, as far as their name and data show it.

The platform checks the literal values when a routine is saved. The hub checks again once it has
worked out the templates.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from pydantic import JsonValue

from hearthbeat_model.home_topics import topic_to_publish

GUARDED_DOMAINS = ("lock", "alarm_control_panel")
PUBLISH = "mqtt.publish"

_OWN_STEPS = "Locks go by a thing step, and alarms by a security step"
# Zigbee's door lock and alarm keypad clusters, and Z-Wave's lock and user code command classes.
_RADIO_CODES = {
    "zha": ("cluster_id", (0x0101, 0x0501)),
    "zwave_js": ("command_class", (0x4C, 0x62, 0x63, 0x76, 0x83)),
}
# Some actions, such as `camera.snapshot`, run their text as a template. None of them lets a caller
# switch that off.
_TEMPLATE = re.compile(r"\{[{%#]")


@dataclass(frozen=True, slots=True)
class Objection:
    """Why a call is refused."""

    reason: str
    why: str
    """The rest of a sentence that begins with the field's name. It quotes no value."""


def objection_to_action(action: str) -> Objection | None:
    if is_guarded(action):
        return Objection("guarded", f"must not work a lock or an alarm. {_OWN_STEPS}")
    if action == "conversation.process":
        return Objection("guarded", f"must not be one that can be told to unlock. {_OWN_STEPS}")
    return None


def objection_to_data(action: str, data: Mapping[str, JsonValue]) -> Objection | None:
    if any(_TEMPLATE.search(text) for text in _texts(dict(data))):
        why = "must hold no {{, {% or {# as plain text, which Home Assistant could run"
        return Objection("looks_like_template", why)
    key, codes = _RADIO_CODES.get(action.partition(".")[0], ("", ()))
    if any(map(is_guarded, entities_in(data))) or _number(data.get(key)) in codes:
        return Objection("guarded", f"must not aim at a lock or an alarm. {_OWN_STEPS}")
    if action == PUBLISH:
        if not isinstance(topic := data.get("topic"), str) or "topic_template" in data:
            return Objection("invalid_value", "must give a topic that is written out")
        try:
            topic_to_publish(topic)
        except ValueError as error:
            return Objection("route_topic", f"has a topic that {error}")
    return None


def is_guarded(name: str) -> bool:
    """Whether an entity or an action is a lock's or an alarm panel's."""
    return name.startswith(tuple(f"{domain}." for domain in GUARDED_DOMAINS))


def entities_in(data: Mapping[str, JsonValue]) -> set[str]:
    """The entity ids under `entity_id`, a scene's `entities`, and every similar key."""
    return {id for key, value in data.items() if "entit" in key for id in ids_in(value)}


def ids_in(value: JsonValue) -> set[str]:
    """Home Assistant takes one id, a list, or ids with commas between, in any letter case."""
    items = value if isinstance(value, list | dict) else [value]
    texts = (str(item) for item in items if isinstance(item, str | int))
    return {id.strip().lower() for text in texts for id in text.split(",")} - {"", "none"}


def _texts(data: JsonValue) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, list | dict):
        for part in (*data, *(data.values() if isinstance(data, dict) else ())):
            yield from _texts(part)


def _number(value: JsonValue) -> int | None:
    try:
        return int(float(value)) if isinstance(value, str | int | float) else None
    except (ValueError, OverflowError):
        return None
