"""Rewrites device automations, and named ones such as `door.is_open`, into plain triggers,
conditions and actions.

Home Assistant itself carries most of them out in just this way.
"""

from collections.abc import Mapping
from typing import Any

from hearthbeat_cli.importing.directory import domain_of
from hearthbeat_cli.importing.faults import Unsupported
from hearthbeat_cli.importing.folder.contents import Config, slug
from hearthbeat_cli.importing.household import Household
from hearthbeat_cli.importing.targets import entities_reached

_OFF = ("turned_off", "off", "locked")
_STATES: Mapping[str, Mapping[str, str]] = {
    "cover": {"opened": "open"},
    "valve": {"opened": "open"},
    "lock": {"opened": "open"},
    "vacuum": {},
    "alarm_control_panel": {},
    "timer": {},
    "media_player": {"turned_on": "on", "turned_off": "off"},
}
_SWITCHED = {"turned_on": "on", "turned_off": "off", "on": "on", "off": "off"}
_NUMERIC = {
    "position": "current_position",
    "tilt_position": "current_tilt_position",
    "current_temperature_changed": "current_temperature",
    "current_humidity_changed": "current_humidity",
    "target_humidity_changed": "humidity",
}
# The integrations that fire an event for a press, with the event's name for each of their keys.
_EVENTS: Mapping[str, tuple[str, Mapping[str, str]]] = {
    "hue": ("hue_event", {"type": "type", "subtype": "subtype"}),
    "lutron_caseta": ("lutron_caseta_button_event", {"type": "action", "subtype": "button_type"}),
    "bthome": ("bthome_ble_event", {"type": "event_class", "subtype": "event_type"}),
    "nest": ("nest_event", {"type": "type"}),
    "tag": ("tag_scanned", {}),
}
_OF_Z_WAVE = ("command_class", "property", "property_key", "endpoint")
_SERVICES = {
    "cover": {
        "open": "open_cover", "close": "close_cover", "stop": "stop_cover",
        "open_tilt": "open_cover_tilt", "close_tilt": "close_cover_tilt",
        "set_position": "set_cover_position", "set_tilt_position": "set_cover_tilt_position",
    },
    "vacuum": {"clean": "start", "dock": "return_to_base"},
    "alarm_control_panel": {
        it: f"alarm_{it}" for it in ("arm_away", "arm_home", "arm_night", "disarm", "trigger")
    },
}  # fmt: skip
_OF_A_DEVICE = ("device_id", "domain", "type", "entity_id", "metadata")
_CLASSES = {
    "motion": ("motion",), "occupancy": ("occupancy",), "door": ("door",), "window": ("window",),
    "garage_door": ("garage_door",), "moisture": ("moisture",), "vibration": ("vibration",),
}  # fmt: skip
_SENSED = {"detected": "on", "opened": "on", "open": "on"} | dict.fromkeys(
    ("cleared", "not_detected", "closed"), "off"
)


def _of_an_entity(config: Config, word: str) -> dict[str, Any] | None:
    """The plain trigger for a device trigger or condition that is about an entity, if any."""
    domain = config["domain"]
    base = {key: config[key] for key in ("entity_id", "for", "above", "below") if key in config}
    if domain == "sensor":
        return base | {"trigger": "numeric_state"}
    if word in _NUMERIC:
        return base | {"trigger": "numeric_state", "attribute": _NUMERIC[word]}
    base["trigger"] = "state"
    if word in ("changed_states", "pressed"):
        return base | {"to": None}
    if domain == "binary_sensor":
        is_off = word in _OFF or (word.startswith(("no_", "not_")) and word != "not_locked")
        return base | {"to": "off" if is_off else "on"}
    if word in ("hvac_mode_changed", "current_option_changed"):
        return base | {"to": config.get("to"), "from": config.get("from")}
    if word in ("hvac_mode", "selected_option"):
        return base | {"to": config.get("hvac_mode", config.get("option"))}
    if word in ("preset_mode", "mode"):
        return base | {"attribute": word, "to": config[word]}
    if domain in _STATES:
        return base | {"to": _STATES[domain].get(word, word)}
    return base | {"to": _SWITCHED[word]} if word in _SWITCHED else None


def plain_trigger(home: Household, config: Config) -> Config:
    domain, word, device = config["domain"], str(config["type"]), str(config["device_id"])
    if domain == "device_tracker":
        zone = {"entity_id": config["entity_id"], "zone": config["zone"]}
        return zone | {"trigger": "zone", "event": word.removesuffix("s")}
    if domain == "zwave_js" and word.startswith("event.value_notification."):
        data = {key: config[key] for key in _OF_Z_WAVE if config.get(key) is not None}
        data |= {"value_raw": config["value"]} if config.get("value") is not None else {}
        return _event("zwave_js_value_notification", device, data)
    if domain in _EVENTS and not word.startswith("remote_"):
        event, keys = _EVENTS[domain]
        return _event(event, device, {name: config[key] for key, name in keys.items()})
    if domain == "shelly":
        channel = int(str(config["subtype"]).removeprefix("button") or 1)
        return _event("shelly.click", device, {"click_type": word, "channel": channel})
    if "entity_id" in config and (found := _of_an_entity(config, word)):
        return found
    if device not in home.folder.registry.devices:
        raise home.unregistered("device", device)
    if domain == "mqtt":
        return {"trigger": "device", "device_id": device, "action": str(config["subtype"])}
    advice = "Give the routine a button trigger on that remote's thing"
    raise Unsupported(f"The device trigger {word} of {domain} has no match here. {advice}.")


def _event(event: str, device: str, data: Config) -> Config:
    return {"trigger": "event", "event_type": event, "event_data": {"device_id": device, **data}}


def plain_condition(config: Config) -> Config:
    word = str(config["type"]).removeprefix("is_")
    if config["domain"] == "device_tracker":
        at_home = {"condition": "state", "entity_id": config["entity_id"], "state": "home"}
        return at_home if word == "home" else {"not": [at_home]}
    if "entity_id" not in config or not (found := _of_an_entity(config, word)):
        raise Unsupported(f"The device condition {word} of {config['domain']} has no match here.")
    names = {"trigger": "condition", "to": "state"}
    return {names.get(key, key): value for key, value in found.items()}


def plain_action(home: Household, config: Config) -> Config:
    domain, word = config["domain"], config.get("type")
    data = {key: value for key, value in config.items() if key not in _OF_A_DEVICE}
    data = {key: value for key, value in data.items() if key not in ("alias", "enabled")}
    if domain == "mobile_app":
        if (device := home.folder.registry.devices.get(config["device_id"])) is None:
            raise home.unregistered("device", config["device_id"])
        return {"action": f"notify.mobile_app_{slug(device.name)}", "data": data}
    if domain == "zwave_js" and word in ("set_config_parameter", "set_value"):
        data = {key: it for key, it in data.items() if key != "subtype" and it not in (None, "")}
        data = ({"endpoint": 0} if word == "set_config_parameter" else {}) | data
        return {"action": f"zwave_js.{word}", "data": {"device_id": config["device_id"], **data}}
    if "entity_id" not in config:
        raise Unsupported(f"The device action {word} of {domain} has no match here.")
    entity_id = home.entity_id(config["entity_id"])
    if domain_of(entity_id) != domain:
        raise Unsupported(f"The device action {word} of {domain} has no match here.")
    if word in ("brightness_increase", "brightness_decrease"):
        word, data = "turn_on", data | {"brightness_step_pct": 10 if "incr" in word else -10}
    elif word == "flash":
        word, data = "turn_on", {"flash": "short"} | data
    elif word == "set_tilt_position":
        data = {"tilt_position": data["position"]}
    service = _SERVICES.get(domain, {}).get(str(word), word)
    return {"action": f"{domain}.{service}", "target": {"entity_id": entity_id}, "data": data}


def plain_purpose(home: Household, name: str, config: Config, what: str) -> dict[str, Any]:
    """Rewrite the likes of `light.turned_on` as `entity_id`, `to`, `for` and `behavior`."""
    domain, _, word = name.partition(".")
    word, options = word.removeprefix("is_"), dict(config.get("options") or {})
    state = {
        **dict.fromkeys(("light", "switch", "fan", "siren", "remote", "humidifier"), _SWITCHED),
        **dict.fromkeys(_CLASSES, _SENSED),
        "lock": {"locked": "locked", "unlocked": "unlocked"},
    }.get(domain, {}).get(word)
    if state is None or options.keys() - {"behavior", "for"}:
        raise Unsupported(f"The {what} {name} has no match here.")
    target, rows = config["target"], home.folder.registry.entities

    def counts(id: str) -> bool:
        if domain not in _CLASSES:
            return domain_of(id) in (domain, *(("input_boolean",) * (domain == "switch")))
        row = rows.get(id)
        return not row or (row.device_class or row.original_device_class) in _CLASSES[domain]

    ids = list(filter(counts, entities_reached(home, target)))
    if domain in _CLASSES and any(domain_of(id) != "binary_sensor" for id in ids):
        raise Unsupported(f"The {what} {name} is aimed at what is not a binary sensor.")
    return options | {"entity_id": ids, "to": state}
