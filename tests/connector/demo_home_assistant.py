"""Real Home Assistant with its demo entities, on loopback only and with no discovery.

    python demo_home_assistant.py FOLDER PORT

Runs in Home Assistant's own environment, writes FOLDER/token, admin-token and owner-token,
and prints "ready". It runs FOLDER/automations.yaml, if there is one.
"""

import asyncio
import logging
import signal
import sys
from datetime import timedelta
from pathlib import Path

from homeassistant import auth, bootstrap, config_entries, core, loader
from homeassistant.setup import async_setup_component
from homeassistant.util.yaml import load_yaml

LOOPBACK = "127.0.0.1"
CORE = ["homeassistant", "http", "auth", "websocket_api", "api", "config"]
DOMAINS = [
    "alarm_control_panel",
    "binary_sensor",
    "button",
    "climate",
    "cover",
    "event",
    "fan",
    "humidifier",
    "light",
    "lock",
    "media_player",
    "number",
    "select",
    "sensor",
    "siren",
    "switch",
    "text",
    "tts",
    "vacuum",
    "valve",
    "water_heater",
    "weather",
]
HELPERS = {
    "input_boolean": {"guests": {"name": "Guests"}},
    "input_button": {"bell": {"name": "Bell"}},
    "input_text": {"note": {"name": "Note", "initial": "none"}},
    "counter": {"cups": {"name": "Cups"}},
    "timer": {"tea": {"name": "Tea", "duration": 600}},
    "scene": [{"name": "Film", "entities": {"light.office_rgbw_lights": "off"}}],
    "script": {
        "refill": {
            "alias": "Refill",
            "sequence": [{"action": "counter.reset", "target": {"entity_id": "counter.cups"}}],
        }
    },
    "person": [{"id": "ada", "name": "Ada"}],
}


def keep_to_loopback(port):
    from homeassistant.components import http
    from homeassistant.components.network import util

    # It would find its own address by a route to the internet, and treat a new HTTP
    # configuration as a trial to be reverted to all interfaces.
    util.async_get_source_ip = lambda _target: LOOPBACK
    settings = http.config.HTTP_STORAGE_SCHEMA({"server_host": [LOOPBACK], "server_port": port})

    async def load(*_):
        return settings

    async def give_up(_store, error):
        raise error

    http.async_load_config = load
    http.config.HTTPConfigStore.async_get_fallback_config = give_up


async def long_lived_token(hass, group):
    user = await hass.auth.async_create_user("Hearthbeat", group_ids=[group])
    refresh = await hass.auth.async_create_refresh_token(
        user,
        client_name="Hearthbeat",
        token_type="long_lived_access_token",
        access_token_expiration=timedelta(days=1),
    )
    return hass.auth.async_create_access_token(refresh)


async def serve(folder, port):
    hass = core.HomeAssistant(str(folder))
    loader.async_setup(hass)
    hass.config.skip_pip = True
    hass.config.internal_url = f"http://{LOOPBACK}:{port}"
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    hass.auth = await auth.auth_manager_from_config(hass, [], [])
    keep_to_loopback(port)

    from homeassistant.components import demo

    demo.COMPONENTS_WITH_CONFIG_ENTRY_DEMO_PLATFORM[:] = DOMAINS
    for domain in (*CORE, *HELPERS, "demo"):
        config = {domain: HELPERS[domain]} if domain in HELPERS else {}
        assert await async_setup_component(hass, domain, config), domain
    if (file := folder / "automations.yaml").exists():
        assert await async_setup_component(hass, "automation", {"automation": load_yaml(file)})
    await hass.async_block_till_done()

    owner = await hass.auth.async_create_user("Owner", group_ids=["system-admin"])
    refresh = await hass.auth.async_create_refresh_token(owner, hass.config.internal_url)
    (folder / "owner-token").write_text(hass.auth.async_create_access_token(refresh))
    for name, group in (("token", "system-users"), ("admin-token", "system-admin")):
        if not (folder / name).exists():
            (folder / name).write_text(await long_lived_token(hass, group))
    stopping = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopping.set)
    await hass.async_start()
    print("ready", flush=True)
    await stopping.wait()
    await hass.async_stop()


if __name__ == "__main__":
    logging.basicConfig(level=logging.WARNING)
    asyncio.run(serve(Path(sys.argv[1]), int(sys.argv[2])))
