"""Home Assistant with nothing but MQTT, automations and its recorder, and no HTTP server.

Runs in Home Assistant's own environment: `python peer_process.py FOLDER BROKER_PORT`.
"""

import asyncio
import signal
import sys
from types import MappingProxyType

from homeassistant import bootstrap, config_entries, core, loader
from homeassistant.config import async_hass_config_yaml
from homeassistant.helpers.recorder import async_initialize_recorder
from homeassistant.setup import async_setup_component

# MQTT depends on these only for its settings pages.
TAKEN_AS_LOADED = {"file_upload", "http", "websocket_api"}


def _broker_entry(port: int) -> config_entries.ConfigEntry:
    return config_entries.ConfigEntry(
        data={"broker": "127.0.0.1", "port": port, "protocol": "5"},
        discovery_keys=MappingProxyType({}),
        domain="mqtt",
        minor_version=1,
        options=None,
        source=config_entries.SOURCE_USER,
        subentries_data=None,
        title="Benchmark",
        unique_id=None,
        version=2,
    )


async def main(folder: str, port: int) -> None:
    instance = core.HomeAssistant(folder)
    instance.config.skip_pip = True
    loader.async_setup(instance)
    config = await async_hass_config_yaml(instance)
    instance.config_entries = config_entries.ConfigEntries(instance, config)
    await bootstrap.async_load_base_functionality(instance)
    for name in TAKEN_AS_LOADED:
        instance.config.components.add(name)
    async_initialize_recorder(instance)
    for name in ("homeassistant", "recorder", "mqtt", "automation"):
        if not await async_setup_component(instance, name, config):
            sys.exit(f"could not set up {name}")
    await instance.config_entries.async_add(_broker_entry(port))
    await instance.async_start()
    await instance.async_block_till_done()

    ended = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, ended.set)
    print("ready", flush=True)
    await ended.wait()
    await instance.async_stop()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], int(sys.argv[2])))
