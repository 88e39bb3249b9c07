"""Runs the demo home: its own broker, the simulated house, the real hub and a connector."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from hearthbeat_cli.demo import appliances, house, house_devices, past_week
from hearthbeat_cli.demo.rooms_and_routines import BLOWN, furnish
from hearthbeat_cli.failure import Failure
from hearthbeat_cli.operating import children, nats_server
from hearthbeat_cli.operating.data_folder import DataFolder
from hearthbeat_cli.operating.staff_api import Json, StaffApi
from hearthbeat_hub.journal import volumes

PATIENCE = timedelta(seconds=90)
ZONE = "Europe/London"
HOME = {"name": "Demo home", "timeZone": ZONE, "latitude": 51.5074, "longitude": -0.1278}
APP = "Demo appliances"
# Far more often than a real hub checks, so that the blown bulb is found while someone watches.
CHECK_EVERY_SECONDS = "15"
HINTS = """Four things to try in the demo home:
  1. The garden light has just blown, and nothing has said so. Watch it be found within a minute.
  2. Run the routine "Good night", and open the run to see what each device really did.
  3. Open the thermostat for its graph of a made-up week.
  4. Rehearse "Night light", which is switched off, to see when it would have run in that week.
"""


@asynccontextmanager
async def running(folder: DataFolder, http: str, mqtt: str) -> AsyncIterator[str]:
    """Yields what to try. The hub and connector get new secrets at each start."""
    url = f"http://{http}"
    simulated = house.House([*house_devices.furnished(), house_devices.lamp(BLOWN)], strict=True)
    async with AsyncExitStack() as stack:
        api = StaffApi(url, folder.admin_token())
        await stack.enter_async_context(api)
        hub = await _hub(api, folder)
        home_id = hub["propertyId"]
        home = f"/properties/{home_id}"
        if hub["lastSeen"]:
            simulated.control(device=BLOWN, mode="dead")
        platform = await api.hub_url(hub["id"], mqtt)
        app = await api.ensure("/developer-apps", {"name": APP})
        live = await api.call(
            "POST", f"/developer-apps/{app['id']}/credentials", {"environment": "live"}
        )
        await api.call("PUT", f"{home}/connectors/{app['id']}")

        zigbee2mqtt = await stack.enter_async_context(_home_broker(folder))
        group = await stack.enter_async_context(asyncio.TaskGroup())
        for work in (
            house.serve(simulated, zigbee2mqtt),
            appliances.run(url, live["appId"], live["secret"], home_id),
        ):
            stack.callback(group.create_task(work).cancel)
        hub_folder = folder.path / f"hub-{hub['id']}"
        if not (hub["lastSeen"] or hub_folder.exists()):
            await past_week.backdate_hub(folder.path / "liveness.db", home_id)
            addresses = {name: device.ieee for name, device in simulated.devices.items()}
            now = datetime.now(ZoneInfo(ZONE))
            past_week.write_journal(volumes.folder_of(hub_folder, hub["id"]), addresses, now)
        settings = {
            "HEARTHBEAT_DATA": str(hub_folder),
            "HEARTHBEAT_CHECK_EVERY": os.environ.get("HEARTHBEAT_CHECK_EVERY", CHECK_EVERY_SECONDS),
            "HEARTHBEAT_PLATFORM": platform,
            "HEARTHBEAT_ZIGBEE2MQTT": zigbee2mqtt,
        }
        command = (sys.executable, "-P", "-m", "hearthbeat_cli", "hub")
        await stack.enter_async_context(
            children.child("hub", folder, *command, env=settings, vital=False)
        )
        try:
            async with asyncio.timeout(PATIENCE.seconds):
                # After a restart the hub still reads online, and a read sent before it is back is
                # lost.
                path = f"/devices/{hub['id']}"
                while (await api.call("GET", path))["lastSeen"] == hub["lastSeen"]:
                    await asyncio.sleep(0.1)
                await furnish(api, home)
                await _wake(api, home, simulated)
        except TimeoutError:
            raise Failure(f"The demo's hub did not answer; see {folder.path}/hub.log.") from None
        yield HINTS


async def _hub(api: StaffApi, folder: DataFolder) -> Json:
    """The demo's hub, in the home of an earlier start, whatever either has been renamed to."""
    for kept in sorted(folder.path.glob("hub-*/")):
        found = await api.get(f"/devices/{kept.name.removeprefix('hub-')}")
        if found.is_success:
            return dict(found.json())
    # A backup holds no hub's folder.
    for home in await api.items("/properties"):
        connectors = await api.items(f"/properties/{home['id']}/connectors")
        if any(connector["name"] == APP for connector in connectors):
            break
    else:
        home = await api.ensure("/properties", HOME)
    devices = f"/properties/{home['id']}/devices"
    hubs = [device for device in await api.items(devices) if device["kind"] == "hub"]
    return hubs[0] if len(hubs) == 1 else await api.ensure(devices, {"name": "Hub", "kind": "hub"})


async def _wake(api: StaffApi, home: str, simulated: house.House) -> None:
    """Have every thing report once, and then blow a bulb."""
    simulated.control(device="motion", report={"occupancy": False, "battery": 87})
    simulated.control(device="leak", report={"water_leak": False, "battery": 94})
    simulated.control(device="window", report={"contact": True, "battery": 71})
    simulated.control(device="thermostat", report={"local_temperature": 19.5})
    simulated.control(device="remote", report={"battery": 100})
    await api.call("POST", f"{home}/refresh")
    simulated.control(device=BLOWN, mode="dead")


@asynccontextmanager
async def _home_broker(folder: DataFolder) -> AsyncIterator[str]:
    """Run a broker in place of a home's Mosquitto, so that the demo needs no more installed."""
    port = children.free_port()
    config = {
        "server_name": "home",
        "listen": "127.0.0.1:-1",
        "jetstream": {"store_dir": str(folder.path / "home-broker")},
        "mqtt": {"listen": f"127.0.0.1:{port}"},
    }
    async with nats_server.running("home-broker", folder, config, port):
        yield f"mqtt://127.0.0.1:{port}"
