"""The connected devices: those that must never read offline, and those kept for killing."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from tests.drill.gateways import Gateways, Json
from tests.drill.record import Death, Record
from tests.support import swarm
from tests.support.platform import LONDON

# The defaults are 270 s and 90 s. A shorter grace is the harder test, and a quicker one.
GRACE_SECONDS = 30
BEAT_SECONDS = 8
DEVICES_PER_HOME = 100
# Firmware that only pings, and lives by the roll call.
ONE_SILENT_IN = 5


@dataclass(frozen=True)
class Fleet:
    record: Record
    living: list[swarm.Device]
    doomed: list[swarm.Device]
    """The devices to be killed. Each is alone in its home."""
    ports: list[int]
    """The ports that the devices connect to. A fault may change them."""

    def kill_two(self) -> None:
        """One device closes its socket, and the other loses its power."""
        for end in (swarm.Device.kill, swarm.Device.cut_power):
            device = self.doomed.pop()
            self.record.deaths[device.id].append(Death(time.time()))
            end(device)


@asynccontextmanager
async def connected(
    api: Gateways, record: Record, ports: list[int], living: int, doomed: int
) -> AsyncIterator[Fleet]:
    async def home_of(count: int) -> list[Json]:
        home = (await api.create("/properties", {"name": "Devices", **LONDON}))["id"]
        made = []
        for number in range(1, count + 1):
            beats = {"kind": "generic", "graceSeconds": GRACE_SECONDS}
            kind = beats if number % ONE_SILENT_IN else {"kind": "node"}
            made.append(await api.create(f"/properties/{home}/devices", {"name": "Device", **kind}))
            record.homes[made[-1]["id"]] = home
        return made

    sizes = [min(DEVICES_PER_HOME, living - made) for made in range(0, living, DEVICES_PER_HOME)]
    homes = await asyncio.gather(*map(home_of, [*sizes, *[1] * doomed]))
    registered = [device for home in homes for device in home]
    async with (
        swarm.swarm((each["mqtt"] for each in registered), ports) as devices,
        asyncio.TaskGroup() as tasks,
    ):
        beating = [d for d, each in zip(devices, registered, strict=True) if each["kind"] != "node"]
        beats = tasks.create_task(swarm.beating(beating, len(beating) / BEAT_SECONDS))
        yield Fleet(record, devices[:living], devices[living:], ports)
        beats.cancel()
