"""The course of a drill: set up, break one thing after another, and read back the history."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from tests.drill import faults, reading
from tests.drill.faults import Fault
from tests.drill.fleet import Fleet, connected
from tests.drill.gateways import Gateways
from tests.drill.households import Household, household
from tests.drill.installation import Installation, installed
from tests.drill.parts import PATIENCE_SECONDS
from tests.drill.record import Record
from tests.drill.weak_points import weak_points
from tests.support.waiting import eventually


@dataclass(frozen=True)
class Form:
    devices: int
    hubs: int
    faults: Callable[[Installation, Fleet, Sequence[Household]], Iterable[Fault]]
    kills: int
    """How many devices to kill: two at the start of each fault."""


FULL = Form(devices=2000, hubs=20, faults=faults.every_part, kills=68)
SHORT = Form(devices=200, hubs=2, faults=faults.each_kind, kills=6)


def say(text: str) -> None:
    print(f"{datetime.now(UTC):%H:%M:%S} {text}", flush=True)


@dataclass(frozen=True)
class Drill:
    record: Record
    site: Installation
    api: Gateways
    fleet: Fleet
    households: list[Household]

    async def go_through(self, course: Iterable[Fault]) -> None:
        ending = asyncio.Event()
        async with asyncio.TaskGroup() as tasks:
            looking = tasks.create_task(reading.keep_looking(self.api, self.record, self._homes()))
            lives = [tasks.create_task(home.live(ending)) for home in self.households]
            await self._recover()
            for fault in course:
                say(f"{fault.name}, for {fault.seconds} s")
                async with fault.during:
                    if self.fleet.doomed:
                        self.fleet.kill_two()
                    await asyncio.sleep(fault.seconds)
                await self._recover()
            say("wait for the last runs, and for the killed devices")
            ending.set()
            await asyncio.gather(*lives, self._until_deaths_are_notified())
            last = await asyncio.gather(*(home.run() for home in self.households))
            unwell = [run for run in last if run["status"] != "succeeded"]
            assert not unwell, f"{len(unwell)} homes have not recovered, such as: {unwell[0]}"
            looking.cancel()

    async def read_back(self) -> None:
        api, record = self.api, self.record
        things = {id for home in self.households for id in home.things.values()}
        await asyncio.gather(
            *(reading.history(api, record, id) for id in record.homes.keys() - things),
            *(reading.history(api, record, id, "endpoints") for id in things),
            *map(reading.runs_and_writes, self.households),
            *(reading.notifications(api, record, home) for home in self._homes()),
        )

    def _homes(self) -> list[str]:
        return sorted(set(self.record.homes.values()))

    async def _recover(self) -> None:
        """Until every device is back, and the platform has heard up to that moment."""
        devices = [*self.fleet.living, *self.fleet.doomed]

        def all_connected() -> bool:
            hubs = (home.hub for home in self.households)
            crashed = [each.name for each in (*self.site.processes, *hubs) if each.crashed]
            assert not crashed, f"{crashed} ended by themselves"
            return all(device.connected for device in devices)

        async def caught_up() -> bool:
            fleet = await self.api.call("GET", "/fleet", pageSize=1)
            return all_connected() and datetime.fromisoformat(fleet["asOf"]).timestamp() > back

        await eventually(all_connected, PATIENCE_SECONDS, 0.2)
        back = time.time()
        await eventually(caught_up, PATIENCE_SECONDS, 0.3)

    async def _until_deaths_are_notified(self) -> None:
        """A killed device's notification also shows that any earlier ones have been filed."""
        waiting = set(self.record.killed)

        async def all_told() -> bool:
            for id in list(waiting):
                if not await self.api.items(f"/properties/{self.record.homes[id]}/notifications"):
                    return False
                waiting.remove(id)
            return True

        with suppress(AssertionError):  # The checks will name them.
            await eventually(all_told, PATIENCE_SECONDS, 1)


@asynccontextmanager
async def prepared(form: Form, folder: Path, *, with_disks: bool) -> AsyncIterator[Drill]:
    record = Record()
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        say("start PostgreSQL, three broker nodes and two replicas of each service")
        weak = await enter(weak_points(with_disks=with_disks))
        site = await enter(installed(folder, nodes=3, replicas=2, weak=weak))
        api = await enter(Gateways(site))
        assert weak.from_hubs
        port = await weak.from_hubs.to(*site.mqtt_ports)
        say(f"set up {form.hubs} homes with hubs")
        homes = await asyncio.gather(
            *(enter(household(api, record, folder, n + 1, port)) for n in range(form.hubs))
        )
        say(f"connect {form.devices} devices, and {form.kills} to be killed")
        fleet = await enter(connected(api, record, [*site.mqtt_ports], form.devices, form.kills))
        yield Drill(record, site, api, fleet, homes)
