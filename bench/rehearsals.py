"""Rehearsing a week of a busy home, and what that costs a live trigger.

`python -m bench.rehearsals` runs it alone.
"""

import asyncio
import random
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from bench.figures import Figures, Usage, milliseconds_since, percentile
from bench.setting import Setting
from hearthbeat_cli.demo import house, house_devices
from hearthbeat_hub.core.clocks.clock import Trust
from hearthbeat_hub.journal import volumes
from hearthbeat_hub.journal.entries import Opening, Row, RowKind, Snapshot
from hearthbeat_model.state import State
from tests.support import servers
from tests.support.platform import Platform, hub
from tests.support.waiting import eventually

HOURS = 7 * 24
# About a million reports a day: plugs report each second, and sensors each minute.
PLUGS, SENSORS = 10, 100
PASSERS_AN_HOUR = 12
PRESSES = 150


class _House(house.House):
    commanded: asyncio.Event

    def receive(self, topic: str, payload: bytes, now: float) -> None:
        if topic.endswith("/set"):
            self.commanded.set()
        super().receive(topic, payload, now)


def _an_hour(motion: str, plug: str) -> list[bytes]:
    """One hour of journal pages. The plug's machine works for the first ten minutes."""
    chance, pages = random.Random(0), []
    for page in range(120):
        heard: list[tuple[str, int, State]] = []
        for second in range(page * 30, page * 30 + 30):
            for name in (plug, *(f"plug{n}" for n in range(1, PLUGS))):
                watts = chance.uniform(300, 2000) if second < 600 else chance.uniform(0, 3)
                heard.append((name, second, {"sensor.power": round(watts, 1)}))
            for n in range(second % 60, SENSORS, 60):
                heard.append((f"s{n}", second, {"sensor.temperature": chance.randrange(18, 24)}))
            if (since := second % (3600 // PASSERS_AN_HOUR)) in (0, 60):
                heard.append((motion, second, {"sensor.occupancy": since == 0}))
        rows: dict[str, list[Row]] = defaultdict(list)
        for place, (address, second, state) in enumerate(heard):
            rows[address].append((place, second * 1000, RowKind.REPORTED.value, state))
        pages.append(volumes.packed_page((page + 1) * 30_000, rows))
    return pages


def _write_a_week(folder: Path, motion: str, plug: str) -> None:
    folder.mkdir(parents=True)
    pages, wall, steady = b"".join(_an_hour(motion, plug)), time.time(), time.monotonic()
    known = Snapshot({motion: {"sensor.occupancy": False}, plug: {"sensor.power": 1}})
    for hour in range(HOURS):
        ago = (HOURS - hour) * 3600
        times = int((steady - ago) * 1000), int((wall - ago) * 1000)
        volume = volumes.Volume(hour + 1, Opening(*times, Trust.CONFIRMED, after_hole=not hour))
        (folder / volume.name).write_bytes(volumes.packed_snapshot(known, volume.start) + pages)


def _routines(things: dict[str, str]) -> dict[str, Any]:
    def light(on: object) -> dict[str, object]:
        return {"kind": "thing", "thingId": things["lamp"], "set": {"light.on": on}}

    def state(name: str, field: str, value: object, **more: object) -> dict[str, object]:
        return {"kind": "state", "thingId": things[name], "field": field, "value": value, **more}

    press = {"kind": "button", "thingId": things["remote"], "action": "single"}
    return {
        "live": {"when": [press], "do": [light("toggle")]},
        "dusk": {"when": [{"kind": "sun", "event": "sunset"}], "do": [light(True)]},
        "motion": {
            "when": [state("motion", "sensor.occupancy", True)],
            "only": [{"kind": "sun", "is": "down"}],
            "do": [light(True), {"kind": "wait", "seconds": 120}, light(False)],
        },
        "meter": {
            "when": [state("plug", "sensor.power", 5, op="lt", forSeconds=180)],
            "do": [{"kind": "notify", "text": "The washing is done."}],
        },
    }


async def rehearsal(setting: Setting) -> Figures:
    motion, plug = house_devices.sensor("motion", "occupancy"), house_devices.plug("plug")
    devices = [house_devices.lamp("lamp"), house_devices.remote("remote"), motion, plug]
    simulated, folder = _House(devices), setting.new_folder()
    simulated.commanded = asyncio.Event()

    async def call(method: str, path: str, body: object = None) -> Any:
        return await asyncio.to_thread(api.call, method, f"/properties/{id}/{path}", body)

    async def listed() -> dict[str, str]:
        found = {it["name"]: it["id"] for it in (await call("GET", "endpoints"))["items"]}
        return found if len(found) == len(devices) else {}

    async def installed() -> bool:
        return bool((await call("GET", "routines"))["items"][0]["executable"])

    async def reactions() -> list[float]:
        found = []
        for _ in range(setting.scaled(PRESSES)):
            simulated.commanded.clear()
            start = time.perf_counter()
            simulated.control(device="remote", press="single")
            await asyncio.wait_for(simulated.commanded.wait(), 10)
            found.append(milliseconds_since(start))
            await asyncio.sleep(0.05)
        return found

    async def rehearse(name: str) -> int:
        answer = await call("POST", "rehearsals", {"routine": {"name": name, **routines[name]}})
        assert answer["complete"], f"{name} stopped at {answer['to']}"
        return sum(answer["counts"].values())

    async def keep_rehearsing() -> None:
        while True:
            await rehearse("motion")

    figures: Figures = {}
    with Platform(setting.new_folder()) as platform, servers.mosquitto(folder) as port:
        api = platform.api
        device = api.new_device(id := api.new_home(), "hub")
        _write_a_week(volumes.folder_of(folder / "hub", device["id"]), motion.ieee, plug.ieee)
        with (
            (folder / "hub.log").open("w") as log,
            hub(folder / "hub", device, port, stderr=log) as process,
        ):
            serving = asyncio.create_task(house.serve(simulated, f"mqtt://127.0.0.1:{port}"))
            routines = _routines(await eventually(listed, 60, interval=0.2))
            await call("POST", "routines", {"name": "live", **routines["live"]})
            await eventually(installed, interval=0.2)
            usage = Usage(process.pid, platform.process.pid)
            for name in ("dusk", "meter", "motion"):
                start, used = time.monotonic(), usage.seconds()
                figures[f"rehearsal_{name}_runs"] = await rehearse(name)
                figures[f"rehearsal_{name}_seconds"] = time.monotonic() - start
                figures[f"rehearsal_{name}_cpu_seconds"] = usage.seconds() - used
            samples = {"alone": await reactions()}
            rehearsing = asyncio.create_task(keep_rehearsing())
            samples["meanwhile"] = await reactions()
            assert not rehearsing.done(), rehearsing.exception()
            for task in (rehearsing, serving):
                task.cancel()
    for name, each in samples.items():
        figures |= {f"rehearsal_{name}_p{rank}": percentile(each, rank) for rank in (50, 95, 99)}
    return figures


if __name__ == "__main__":
    with ExitStack() as stack:
        place = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hearthbeat-bench-")))
        for key, figure in asyncio.run(rehearsal(Setting(stack, place, 10_000, 15, 1))).items():
            print(f"{key}: {figure:.2f}")
