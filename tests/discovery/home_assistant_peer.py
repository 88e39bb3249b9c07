"""Real Home Assistant with only its MQTT integration. It runs on Home Assistant's own Python.

Each line of input is a list of service calls, and gets every entity's state as one line in answer.
"""

import asyncio
import json
import sys
from pathlib import Path
from types import MappingProxyType

from homeassistant import bootstrap, config_entries, core, loader
from homeassistant.components import mqtt
from homeassistant.helpers import entity_registry
from homeassistant.setup import async_setup_component


async def start(folder, port):
    Path(folder, "configuration.yaml").write_text("{}")
    hass = core.HomeAssistant(folder)
    loader.async_setup(hass)
    hass.config.skip_pip = True
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    hass.config.components.update({"http", "file_upload", "websocket_api"})
    for domain in ("homeassistant", "mqtt"):
        assert await async_setup_component(hass, domain, {})
    entry = config_entries.ConfigEntry(
        domain="mqtt", title="mqtt", data={"broker": "127.0.0.1", "port": port, "protocol": "5"},
        options={}, version=2, minor_version=1, source="user", unique_id=None,
        discovery_keys=MappingProxyType({}), subentries_data=None,
    )  # fmt: skip
    await hass.config_entries.async_add(entry)
    await hass.async_start()
    return hass


async def main(folder, port):
    hass = await start(folder, port)
    registry, marks = entity_registry.async_get(hass), asyncio.Queue()
    await mqtt.async_subscribe(hass, "peer/sync", core.callback(lambda it: marks.put_nowait(it)))
    while line := await asyncio.to_thread(sys.stdin.readline):
        for number, (domain, unique_id, service, data) in enumerate(json.loads(line)):
            await mqtt.async_publish(hass, "peer/call", str(number))
            data["entity_id"] = registry.async_get_entity_id(domain, "mqtt", unique_id)
            try:
                await hass.services.async_call(domain, service, data, blocking=True)
            except Exception as error:
                await mqtt.async_publish(hass, "peer/refused", type(error).__name__)
        # Once a message of its own has come back, it has read all that was sent before.
        while marks.empty():
            await mqtt.async_publish(hass, "peer/sync", "x")
            await asyncio.sleep(1)
        await hass.async_block_till_done()
        states = {
            f"{entry.domain}.{entry.unique_id}": {"state": state.state, **state.attributes}
            for entry in registry.entities.values()
            if (state := hass.states.get(entry.entity_id))
        }
        print(json.dumps(states, default=str), flush=True)
        while not marks.empty():
            marks.get_nowait()


asyncio.run(main(sys.argv[1], int(sys.argv[2])))
