"""Measures of routines: how soon a command leaves, and what the hub holds in memory."""

import asyncio

from bench import home
from bench.figures import Figures, Usage, percentile
from bench.installation import Installation
from tests.support.waiting import eventually

MANUAL_RUNS = STORED = 200
STORING_PAUSE = 0.05
ENDURANCE_RUNS = 100_000
WARM_UP_RUNS = 5000


async def reaction(installation: Installation) -> Figures:
    installation.until_the_hub_is_back()
    [figures] = await home.reactions(installation.home_broker)
    return figures | {"home_memory": Usage(installation.hub.pid).megabytes()}


async def manual(installation: Installation) -> Figures:
    installation.until_the_hub_is_back()
    waits, api = [], installation.api
    async with home.stopwatch(installation.home_broker) as watch:
        for turn in range(MANUAL_RUNS):
            path = f"/routines/{installation.routines[turn % home.ROUTINES]}/run"
            start = watch.start()
            run = await asyncio.to_thread(api.call, "POST", path, {})
            waits.append(await watch.until_a_command(start))
            assert (await asyncio.to_thread(api.finished, run["id"]))["status"] == "succeeded"
    return {"manual_median": percentile(waits, 50), "manual_p99": percentile(waits, 99)}


async def storing(installation: Installation) -> Figures:
    """One at a time, so that no two share a message or a commit."""
    installation.until_the_hub_is_back()
    usage, figures = installation.usage(), {}
    costs = (
        ("report_cpu", "motion", home.NO_MOTION),
        ("run_cpu", "remote", home.REPORTS["remote"]),
    )
    async with home.stopwatch(installation.home_broker) as watch:
        for key, thing, report in costs:
            await usage.until_quiet()
            before = usage.seconds()
            for turn in range(STORED):
                watch.client.publish(f"zigbee2mqtt/{thing}_{turn % home.ROUTINES}", report)
                await asyncio.sleep(STORING_PAUSE)
            await usage.until_quiet(1)
            figures[key] = (usage.seconds() - before) / STORED * 1000
        assert watch.commands == STORED, f"{watch.commands} commands"
    return figures


async def endurance(installation: Installation) -> Figures:
    """Presses, as fast as the house answers. The hub keeps what the platform has yet to take."""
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
