"""Measures of routines: how soon a command leaves, and what the hub holds in memory."""

import asyncio

from bench import home
from bench.figures import Figures, Usage, percentile
from bench.setting import Setting
from tests.support.waiting import eventually

MANUAL_RUNS = 200
ENDURANCE_RUNS = 100_000
WARM_UP_RUNS = 5000


async def reaction(setting: Setting) -> Figures:
    installation = setting.installation
    installation.until_the_hub_is_back()
    [figures] = await home.reactions(setting.scaled(home.REACTIONS), installation.home_broker)
    return figures | {"home_memory": Usage(installation.hub.pid).megabytes()}


async def manual(setting: Setting) -> Figures:
    installation = setting.installation
    installation.until_the_hub_is_back()
    waits, api = [], installation.api
    async with home.stopwatch(installation.home_broker) as watch:
        for turn in range(setting.scaled(MANUAL_RUNS)):
            path = f"/routines/{installation.routines[turn % home.ROUTINES]}/run"
            start = watch.start()
            run = await asyncio.to_thread(api.call, "POST", path, {})
            waits.append(await watch.until_a_command(start))
            assert (await asyncio.to_thread(api.finished, run["id"]))["status"] == "succeeded"
    return {"manual_median": percentile(waits, 50), "manual_p99": percentile(waits, 99)}


async def endurance(setting: Setting) -> Figures:
    """Presses, as fast as the house answers. The hub keeps what the platform has yet to take."""
    installation = setting.installation
    installation.until_the_hub_is_back()
    hub, figures = Usage(installation.hub.pid), {}
    async with home.stopwatch(installation.home_broker) as watch:
        for runs in range(home.ROUTINES, ENDURANCE_RUNS + 1, home.ROUTINES):
            for n in range(home.ROUTINES):
                watch.client.publish(f"zigbee2mqtt/remote_{n}", home.REPORTS["remote"])
            await eventually(lambda runs=runs: watch.commands == runs, interval=0.01)
            await asyncio.sleep(0.1)
            if runs == WARM_UP_RUNS:
                figures["hub_memory_early"] = hub.megabytes()
    return figures | {"hub_memory_late": hub.megabytes()}
