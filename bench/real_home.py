"""A real hub with a simulated house, and the measures that need nothing else."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from bench.figures import Figures, Usage
from bench.setting import Setting
from hearthbeat_cli.demo import house, house_devices
from tests.support import servers
from tests.support.platform import Api, Platform, hub
from tests.support.waiting import eventually

METERS = 20
# The disk's part lasts this many times as long as a load, to take in checkpoints.
DISK_LENGTHS = 3
LAMPS = 1200


@dataclass(frozen=True)
class RealHome:
    api: Api
    id: str
    house: house.House
    hub: Usage
    things: dict[str, str]
    """The things' ids, by name."""

    async def call(self, method: str, path: str, body: object = None) -> Any:
        return await asyncio.to_thread(self.api.call, method, path, body)

    async def shows_power(self, plug: str, watts: float) -> bool:
        thing = await self.call("GET", f"/endpoints/{self.things[plug]}")
        return bool(thing["state"].get("sensor.power") == watts)


@asynccontextmanager
async def real_home(
    setting: Setting, api: Api, devices: Sequence[house_devices.Device]
) -> AsyncIterator[RealHome]:
    folder, id, simulated = setting.new_folder(), api.new_home(), house.House(devices)

    async def listed() -> dict[str, str]:
        found = await asyncio.to_thread(api.items, f"/properties/{id}/endpoints")
        return {each["name"]: each["id"] for each in found} if len(found) == len(devices) else {}

    async def answers() -> bool:
        thing = await home.call("POST", f"/endpoints/{home.things[devices[0].name]}/refresh")
        return bool(thing["check"]["result"] == "answered")

    with (
        servers.mosquitto(folder) as port,
        (folder / "hub.log").open("w") as log,
        hub(folder / "hub", api.new_device(id, "hub"), port, stderr=log) as process,
    ):
        async with asyncio.TaskGroup() as tasks:
            serving = tasks.create_task(house.serve(simulated, f"mqtt://127.0.0.1:{port}"))
            things = await eventually(listed, 120, interval=0.5)
            home = RealHome(api, id, simulated, Usage(process.pid), things)
            await eventually(answers, interval=0.5)
            await home.hub.until_quiet()
            yield home
            serving.cancel()


async def disk(setting: Setting) -> Figures:
    """Each plug reports once a second, and no two at the same moment."""
    plugs = [house_devices.plug(f"plug_{n}") for n in range(METERS)]

    async def report(rounds: range) -> None:
        start = time.monotonic()
        for turn in range(len(rounds) * METERS):
            watts = rounds[turn // METERS]
            home.house.control(device=plugs[turn % METERS].name, report={"power": watts})
            await asyncio.sleep(start + (turn + 1) / METERS - time.monotonic())
        for plug in plugs:
            await eventually(partial(home.shows_power, plug.name, rounds[-1]))

    with Platform(setting.new_folder()) as platform:
        async with real_home(setting, platform.api, plugs) as home:
            writers = {"platform_disk": Usage(platform.process.pid), "hub_disk": home.hub}
            rounds = range(3, 3 + round(DISK_LENGTHS * setting.seconds))
            await report(range(1, 3))
            before = {key: usage.kilobytes_written() for key, usage in writers.items()}
            assert all(before.values()), "the temporary folder is not on a disk; set TMPDIR"
            await report(rounds)
            return {
                key: (usage.kilobytes_written() - before[key]) / (len(rounds) * METERS)
                for key, usage in writers.items()
            }


async def lamps(setting: Setting) -> Figures:
    devices = house_devices.lamps(setting.scaled(LAMPS))
    with Platform(setting.new_folder()) as platform:
        async with real_home(setting, platform.api, devices) as home:
            await Usage(platform.process.pid).until_quiet()
            start, command = time.monotonic(), {"set": {"light.on": True}}
            items = (await home.call("POST", f"/properties/{home.id}/commands", command))["items"]
            seconds = time.monotonic() - start
    results = Counter(item.get("reason") or item["result"] for item in items)
    lit = sum(device.state["state"] == "ON" for device in devices)
    assert len(items) == len(devices), f"{len(items)} results"
    assert results["confirmed"] <= lit, f"{results['confirmed']} are confirmed, and {lit} are lit"
    return {
        "lamps_no_reply": results["hub_no_reply"],
        "lamps_confirmed": results["confirmed"],
        "lamps_seconds": seconds,
    }
