"""The device triggers and actions of Z-Wave, MQTT and the phone app, with no device behind them."""

import sys
from importlib import import_module
from importlib.util import find_spec, module_from_spec

from homeassistant.helpers import device_registry
from homeassistant.util import slugify

DOMAINS = ("zwave_js", "mobile_app")
A_PHONE = "the phone of "
"""Before a device's id, it stands for the id by which the app's action picks its phone."""


def prepare(hass):
    for domain in (*DOMAINS, "cloud"):
        # Its `__init__` would import most of Home Assistant, with all that this requires.
        name = f"homeassistant.components.{domain}"
        sys.modules[name] = module_from_spec(find_spec(name))
    triggers = import_module("homeassistant.components.zwave_js.device_trigger")
    triggers.async_bypass_dynamic_config_validation = lambda *_: True

    def notifier(_hass, phone):
        device = device_registry.async_get(hass).async_get(phone.removeprefix(A_PHONE))
        return f"mobile_app_{slugify(device.name)}"

    actions = import_module("homeassistant.components.mobile_app.device_action")
    actions.webhook_id_from_device_id = lambda _hass, device_id: A_PHONE + device_id
    actions.get_notify_service = notifier

    remotes = import_module("homeassistant.components.mqtt.device_trigger")
    messages = import_module("homeassistant.components.mqtt.trigger")

    async def attach(hass, config, action, info):
        """As if discovery had said that each press is a message with its name, as is usual."""
        topic = f"remote/{config['device_id']}"
        own = {"platform": "mqtt", "topic": topic, "payload": config["subtype"]}
        return await messages.async_attach_trigger(hass, messages.TRIGGER_SCHEMA(own), action, info)

    remotes.async_attach_trigger = attach

    find, wait = (
        device_registry.async_get_device_and_config_entry_for_domain,
        hass.config_entries.async_wait_component,
    )

    def found(hass, id, *, domain):
        return (None, domain) if domain in DOMAINS else find(hass, id, domain=domain)

    async def is_loaded(entry):
        return entry in DOMAINS or await wait(entry)

    device_registry.async_get_device_and_config_entry_for_domain = found
    hass.config_entries.async_wait_component = is_loaded
