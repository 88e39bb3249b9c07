"""Homes with a real hub, a simulated house, and people who keep using it."""

import asyncio
import random
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from hearthbeat_cli.demo import house, house_devices
from tests.drill.gateways import Gateways, Json
from tests.drill.parts import PATIENCE_SECONDS, Process
from tests.drill.record import Record, Result
from tests.support import servers
from tests.support.platform import HEARTHBEAT, LONDON
from tests.support.waiting import eventually

# Each way of starting has a plug of its own, so that its writes can be counted.
BY_HAND, AFTER_WAIT, BY_BUTTON, BY_COMMAND = PLUGS = ("hand", "wait", "button", "command")
TOGGLE = {"switch.on": "toggle"}
SECONDS_BETWEEN_USES = 7


@dataclass(frozen=True)
class Household:
    api: Gateways
    record: Record
    id: str
    hub_id: str
    hub: Process
    house: house.House
    things: dict[str, str]
    manual_routine: str
    button_routine: str

    def writes(self, plug: str) -> int:
        return sum(command != "read" for command in self.house.commands(plug))

    async def live(self, ending: asyncio.Event) -> None:
        """Use the home until `ending`, and see every use through."""

        async def repeat(use: Callable[[], Awaitable[object]]) -> None:
            while not ending.is_set():
                await use()
                with suppress(TimeoutError):
                    async with asyncio.timeout(SECONDS_BETWEEN_USES * random.uniform(0.3, 1.7)):
                        await ending.wait()

        await asyncio.gather(*map(repeat, (self.run, self.run, self.press, self.command)))

    async def run(self) -> Json:
        self.record.asked.update([self.things[BY_HAND], self.things[AFTER_WAIT]])
        receipt = await self.api.call("POST", f"/routines/{self.manual_routine}/run", {})
        self.record.accepted_runs.add(receipt["id"])
        run = await self.api.result(receipt["id"])
        self.record.results[run["id"]].add(Result(run["status"], run.get("reason")))
        return run

    async def press(self) -> None:
        self.record.asked[self.things[BY_BUTTON]] += 1
        self.house.control(device="remote", press=True)

    async def command(self) -> None:
        plug = self.things[BY_COMMAND]
        self.record.asked[plug] += 1
        answer = await self.api.call("POST", f"/endpoints/{plug}/commands", {"set": TOGGLE})
        self.record.admitted_writes[plug] += answer["result"] != "failed"
        await self.api.call("POST", f"/properties/{self.id}/refresh")


@asynccontextmanager
async def household(
    api: Gateways, record: Record, folder: Path, number: int, mqtt_port: int
) -> AsyncIterator[Household]:
    home = (await api.create("/properties", {"name": f"Home {number}", **LONDON}))["id"]
    hub = await api.create_once(f"/properties/{home}/devices", {"name": "Hub", "kind": "hub"})
    password = (await api.call("POST", f"/devices/{hub}/credentials"))["mqtt"]["password"]
    devices = [*map(house_devices.plug, PLUGS), house_devices.remote("remote")]
    simulated = house.House(devices, strict=number % 2 == 0)

    async def things() -> dict[str, str]:
        listed = await api.items(f"/properties/{home}/endpoints")
        return {each["name"]: each["id"] for each in listed} if len(listed) == len(devices) else {}

    async def routine(name: str, do: list[Json], when: list[Json]) -> str:
        body = {"name": name, "do": do, "when": when}
        return await api.create_once(f"/properties/{home}/routines", body)

    def toggle(plug: str) -> Json:
        return {"kind": "thing", "thingId": listed[plug], "set": TOGGLE}

    async def is_installed() -> bool:
        return bool((await api.call("GET", f"/properties/{home}/hub"))["inSync"])

    with servers.mosquitto(folder) as port:
        env = {
            "HEARTHBEAT_DATA": str(folder / f"hub-{number}"),
            "HEARTHBEAT_PLATFORM": f"mqtt://{hub}:{password}@127.0.0.1:{mqtt_port}",
            "HEARTHBEAT_ZIGBEE2MQTT": f"mqtt://127.0.0.1:{port}",
        }
        with Process(f"hub-{number}", folder, [*HEARTHBEAT, "hub"], env) as process:
            serving = asyncio.create_task(house.serve(simulated, env["HEARTHBEAT_ZIGBEE2MQTT"]))
            try:
                await process.start()
                listed = await eventually(things, PATIENCE_SECONDS, 0.5)
                record.homes |= dict.fromkeys([hub, *listed.values()], home)
                await api.call("POST", f"/properties/{home}/refresh")
                steps = [toggle(BY_HAND), {"kind": "wait", "seconds": 1}, toggle(AFTER_WAIT)]
                press = {"kind": "button", "thingId": listed["remote"], "action": "single"}
                manual = await routine("By hand", steps, [])
                button = await routine("By button", [toggle(BY_BUTTON)], [press])
                await eventually(is_installed, PATIENCE_SECONDS, 0.5)
                yield Household(api, record, home, hub, process, simulated, listed, manual, button)
            finally:
                serving.cancel()
