"""The home that the hub and its peer are measured in, and a stopwatch on its broker.

Run as a program, it is the simulated Zigbee2MQTT of that home, with its default settings.
"""

import asyncio
import sys
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from itertools import product

from bench.figures import Figures, milliseconds_since, percentile
from hearthbeat_cli.demo import house, house_devices
from hearthbeat_mqtt.client import Broker, Client
from tests.support.waiting import eventually

ROUTINES = 100
# The routines' own lamps are Zigbee2MQTT's. The other two routes have as many each.
LAMPS_A_ROUTE = ROUTINES
LAMPS = 3 * LAMPS_A_ROUTE
THINGS = 2 * ROUTINES + LAMPS
REACTIONS = 600
# A state trigger starts its routine once in 10 s, so a round of all the routines takes longer.
ROUND_SECONDS = 10.5
REPORTS = {"motion": '{"occupancy":true}', "remote": '{"action":"single"}'}
NO_MOTION = '{"occupancy":false}'


class Stopwatch:
    def __init__(self, port: int) -> None:
        self.commands = 0
        self._heard = asyncio.Event()
        self._heard_at = 0.0
        self.client = Client(
            Broker("127.0.0.1", port),
            client_id="stopwatch",
            subscriptions=["zigbee2mqtt/+/set"],
            on_message=self._hear,
        )

    def _hear(self, topic: str, payload: bytes, retained: bool) -> None:
        self._heard_at = time.perf_counter()
        self.commands += 1
        self._heard.set()

    def start(self) -> float:
        self._heard.clear()
        return time.perf_counter()

    async def until_a_command(self, start: float) -> float:
        async with asyncio.timeout(30):
            await self._heard.wait()
        return milliseconds_since(start) - milliseconds_since(self._heard_at)


@asynccontextmanager
async def stopwatch(port: int) -> AsyncIterator[Stopwatch]:
    watch = Stopwatch(port)
    async with asyncio.TaskGroup() as group:
        connection = group.create_task(watch.client.run())
        await eventually(lambda: watch.client.connected)
        yield watch
        connection.cancel()


async def reactions(turns: int, *ports: int) -> list[Figures]:
    """From a motion sensor's report, and from a press, to the command for their lamp.

    The homes on these brokers take turns, so that a busy moment of the machine falls on all.
    """
    waits: dict[tuple[Stopwatch, str], list[float]] = defaultdict(list)
    pause = ROUND_SECONDS / ROUTINES / (1 + len(REPORTS) * len(ports))
    async with AsyncExitStack() as stack:
        watches = [await stack.enter_async_context(stopwatch(port)) for port in ports]
        for turn in range(turns):
            for watch in watches:
                watch.client.publish(f"zigbee2mqtt/motion_{turn % ROUTINES}", NO_MOTION)
            await asyncio.sleep(pause)
            for (name, report), watch in product(REPORTS.items(), watches):
                start = watch.start()
                watch.client.publish(f"zigbee2mqtt/{name}_{turn % ROUTINES}", report)
                waits[watch, name].append(await watch.until_a_command(start))
                await asyncio.sleep(pause)
    assert all(watch.commands == turns * len(REPORTS) for watch in watches), "extra commands"
    return [
        {
            f"{name}_{word}": percentile(waits[watch, name], rank)
            for name in REPORTS
            for word, rank in (("median", 50), ("p99", 99))
        }
        for watch in watches
    ]


if __name__ == "__main__":
    devices = [
        *house_devices.lamps(LAMPS_A_ROUTE),
        *(house_devices.sensor(f"motion_{n}", "occupancy") for n in range(ROUTINES)),
        *(house_devices.remote(f"remote_{n}") for n in range(ROUTINES)),
    ]
    asyncio.run(house.serve(house.House(devices), f"mqtt://127.0.0.1:{sys.argv[1]}"))
