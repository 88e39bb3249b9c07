"""How long a quiet home waits while other homes give the platform more than it can take."""

import asyncio
import time
from collections.abc import Coroutine
from functools import partial
from itertools import count

from bench.figures import Figures, milliseconds_since
from bench.played_homes import (
    PATIENCE_SECONDS,
    give_routines,
    in_turn,
    require_stored,
    until_acknowledged,
)
from bench.played_hub import PlayedHub
from bench.real_home import RealHome, real_home
from bench.reports import Site, site
from bench.setting import Setting
from hearthbeat_cli.demo import house_devices
from tests.support.waiting import eventually

FLOOD_RATE = 20_000
RETURNING_HUBS, RUNS_IN_A_BACKLOG = 100, 100
PAUSE_SECONDS = 0.1
METER, SWITCH = "meter", "switch"


async def flood(setting: Setting) -> Figures:
    async def send() -> Figures:
        act, rate = PlayedHub.report_and_forget, setting.scaled(FLOOD_RATE)
        sent = await in_turn(made.hubs, act, rate, setting.seconds, most_unacknowledged=rate)
        # Much of a flood is held back and stored later, and the quiet home is timed through that.
        await _until_last_reports_show(made)
        return {"rate": sent / setting.seconds}

    async with site(setting, 1) as made, real_home(setting, made.api, _plugs()) as quiet:
        figures = await _beside(quiet, send())
        await require_stored(made.api, made.hubs)
    return {f"flood_{key}": value for key, value in figures.items()}


async def backlogs(setting: Setting) -> Figures:
    async def come_back() -> Figures:
        await eventually(lambda: any(hub.connected for hub in made.hubs), interval=0.01)
        start = time.monotonic()
        await until_acknowledged(made.hubs)
        return {"seconds": time.monotonic() - start}

    async with (
        site(setting, setting.scaled(RETURNING_HUBS)) as made,
        real_home(setting, made.api, _plugs()) as quiet,
    ):
        await give_routines(made.api, made.hubs)
        for hub in made.hubs:
            hub.drop()
            for _ in range(RUNS_IN_A_BACKLOG):
                hub.press()
        messages = sum(len(hub.unacknowledged) for hub in made.hubs)
        figures = await _beside(quiet, come_back()) | {"messages": messages}
        await _until_last_reports_show(made)
        await made.usage.until_quiet()
        await require_stored(made.api, made.hubs)
    return {f"backlog_{key}": value for key, value in figures.items()}


async def _until_last_reports_show(made: Site) -> None:
    async def show(hub: PlayedHub) -> bool:
        things = await asyncio.to_thread(made.api.items, f"/properties/{hub.home}/endpoints")
        shown = {thing["name"]: thing["state"].get("sensor.power") for thing in things}
        return all(shown[plug] == tenths / 10 for plug, tenths in hub.powers.items())

    for hub in made.hubs:
        await eventually(partial(show, hub), PATIENCE_SECONDS, interval=0.5)


def _plugs() -> list[house_devices.Device]:
    return [house_devices.plug(METER), house_devices.plug(SWITCH)]


async def _beside(quiet: RealHome, load: Coroutine[None, None, Figures]) -> Figures:
    """The quiet home's slowest report and command during `load`.

    A stall spoils only one sample, which a percentile would hide.
    """
    async with asyncio.TaskGroup() as tasks:
        loading = tasks.create_task(load)
        reporting = tasks.create_task(_report(quiet, loading))
        commanding = tasks.create_task(_command(quiet, loading))
    return loading.result() | reporting.result() | commanding.result()


async def _report(quiet: RealHome, load: asyncio.Task[Figures]) -> Figures:
    waits, watts = [], count(1)
    while not load.done():
        start, power = time.perf_counter(), next(watts)
        quiet.house.control(device=METER, report={"power": power})
        await eventually(partial(quiet.shows_power, METER, power), PATIENCE_SECONDS, 0.025)
        waits.append(milliseconds_since(start))
        await asyncio.sleep(PAUSE_SECONDS)
    return {"report": max(waits)}


async def _command(quiet: RealHome, load: asyncio.Task[Figures]) -> Figures:
    waits, unconfirmed = [], 0
    path, state = f"/endpoints/{quiet.things[SWITCH]}/commands", quiet.house.devices[SWITCH].state
    while not load.done():
        start, on = time.perf_counter(), state["state"] == "OFF"
        answer = await quiet.call("POST", path, {"set": {"switch.on": on}})
        waits.append(milliseconds_since(start))
        if answer["result"] == "confirmed":
            assert (state["state"] == "ON") == on, "a confirmed command did not reach the plug"
        else:
            unconfirmed += 1
        await asyncio.sleep(PAUSE_SECONDS)
    return {"command": max(waits), "unconfirmed": unconfirmed}
