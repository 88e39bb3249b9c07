"""Many homes with played hubs: setting them up, loading them, and checking what was stored."""

import asyncio
import gc
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager

from bench.played_hub import REMOTE, THINGS, PlayedHub
from tests.support.platform import Api
from tests.support.swarm import beating, living
from tests.support.waiting import eventually

HEARTBEAT_SECONDS = 90
TICK_SECONDS = 0.002
PATIENCE_SECONDS = 300


@asynccontextmanager
async def played_homes(
    api: Api, mqtt_ports: Sequence[int], homes: int
) -> AsyncIterator[list[PlayedHub]]:
    """Each hub is connected, and has listed its things and their states."""

    def register() -> PlayedHub:
        home = api.new_home()
        return PlayedHub(home, api.new_device(home, "hub")["mqtt"])

    hubs = await asyncio.to_thread(lambda: [register() for _ in range(homes)])
    async with living(hubs, mqtt_ports), asyncio.TaskGroup() as tasks:
        chores = [
            tasks.create_task(beating(hubs, homes / HEARTBEAT_SECONDS)),
            tasks.create_task(_keep_repeating(hubs)),
        ]
        await eventually(lambda: all(hub.connected for hub in hubs), PATIENCE_SECONDS)
        for hub in hubs:
            hub.list_things()
        await until_acknowledged(hubs)
        for hub in hubs:
            hub.report_all()
        await until_acknowledged(hubs)
        gc.freeze()
        yield hubs
        for chore in chores:
            chore.cancel()


async def give_routines(api: Api, hubs: Sequence[PlayedHub]) -> None:
    """In each home, the remote switches a plug on."""

    def add(home: str) -> None:
        ids = {each["name"]: each["id"] for each in api.items(f"/properties/{home}/endpoints")}
        routine = {
            "name": "Plug on",
            "when": [{"kind": "button", "thingId": ids[REMOTE], "action": "single"}],
            "do": [{"kind": "thing", "thingId": ids["plug_0"], "set": {"switch.on": True}}],
        }
        api.call("POST", f"/properties/{home}/routines", routine)

    for hub in hubs:
        await asyncio.to_thread(add, hub.home)
    await eventually(lambda: all(hub.installed.get("routines") for hub in hubs), PATIENCE_SECONDS)
    await until_acknowledged(hubs)


async def _keep_repeating(hubs: Sequence[PlayedHub]) -> None:
    while True:
        await asyncio.sleep(0.25)
        now = time.monotonic()
        for hub in hubs:
            hub.repeat_what_is_due(now)


async def in_turn(
    hubs: Sequence[PlayedHub],
    act: Callable[[PlayedHub], None],
    per_second: float,
    seconds: float,
    most_unacknowledged: int,
) -> int:
    """Calls `act` on the hubs in turn at an even rate, and returns how often it did.

    A hub with too many unacknowledged messages misses its turn.
    """
    start, turns, acts = time.monotonic(), 0, 0
    while (elapsed := time.monotonic() - start) < seconds:
        due = int(elapsed * per_second) + 1
        for turn in range(turns, due):
            hub = hubs[turn % len(hubs)]
            if len(hub.unacknowledged) < most_unacknowledged:
                act(hub)
                acts += 1
        turns = due
        await asyncio.sleep(max(TICK_SECONDS, start + due / per_second - time.monotonic()))
    return acts


async def until_acknowledged(hubs: Sequence[PlayedHub]) -> list[float]:
    """Gives the lags since the last call."""
    await eventually(lambda: not any(hub.unacknowledged for hub in hubs), PATIENCE_SECONDS)
    lags = [lag for hub in hubs for lag in hub.lags]
    for hub in hubs:
        hub.lags.clear()
    return lags


async def require_stored(api: Api, hubs: Sequence[PlayedHub]) -> None:
    """The API must show what every plug last reported, and every run."""
    assert any(hub.powers for hub in hubs), "nothing was reported"
    for hub in hubs:
        things = await asyncio.to_thread(api.items, f"/properties/{hub.home}/endpoints")
        assert len(things) == THINGS, f"{hub.home} has {len(things)} things"
        shown = {thing["name"]: thing["state"].get("sensor.power") for thing in things}
        for plug, tenths in hub.powers.items():
            assert shown[plug] == tenths / 10, f"{plug} shows {shown[plug]}, not {tenths / 10}"
        if hub.runs:
            path = f"/routines/{hub.installed['routines'][0]['id']}/runs"
            runs = await asyncio.to_thread(api.items, path)
            stored = sorted(run["id"] for run in runs if run["status"] == "succeeded")
            assert stored == sorted(hub.runs), f"{len(stored)} of {len(hub.runs)} runs are stored"
