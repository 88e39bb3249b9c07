"""What things' reports and triggered runs cost the platform."""

import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import NamedTuple

from bench.figures import Figures, Usage
from bench.played_homes import (
    give_routines,
    in_turn,
    played_homes,
    require_stored,
    until_acknowledged,
)
from bench.played_hub import PlayedHub
from bench.setting import Setting
from tests.support.platform import Api, Platform

HUBS = 500
RATE = 3000
HUBS_WITH_ROUTINES, RUN_RATE = 200, 500
# Fewer than a home has plugs, so that no report replaces one that is still on its way.
MOST_UNACKNOWLEDGED = 12
SUSTAINED_OFFER, SUSTAINED_UNACKNOWLEDGED = 25_000, 4
LONE_RATE = 20


class Site(NamedTuple):
    api: Api
    hubs: Sequence[PlayedHub]
    usage: Usage


@asynccontextmanager
async def site(setting: Setting, homes: int) -> AsyncIterator[Site]:
    """A new `hearthbeat up`, with a played hub in each of its homes."""
    with Platform(setting.new_folder()) as platform:
        async with played_homes(platform.api, [platform.mqtt_port], homes) as hubs:
            yield Site(platform.api, hubs, Usage(platform.process.pid))


async def reports(setting: Setting) -> Figures:
    async with site(setting, setting.scaled(HUBS)) as made:
        figures = await cost_of_reports(made, setting)
        figures |= await _sustained(made, setting)
        await require_stored(made.api, made.hubs)
    return figures


async def triggered(setting: Setting) -> Figures:
    async with site(setting, setting.scaled(HUBS_WITH_ROUTINES)) as made:
        await give_routines(made.api, made.hubs)
        return await cost_of_runs(made, setting)


async def cost_of_reports(made: Site, setting: Setting) -> Figures:
    seconds, rate = await under_load(made, PlayedHub.report, setting.scaled(RATE), setting.seconds)
    await require_stored(made.api, made.hubs)
    return {"report_cpu": seconds * 1e6, "report_rate": rate}


async def cost_of_runs(made: Site, setting: Setting) -> Figures:
    seconds, rate = await under_load(
        made, PlayedHub.press, setting.scaled(RUN_RATE), setting.seconds
    )
    await require_stored(made.api, made.hubs)
    return {"run_cpu": seconds * 1000, "run_rate": rate}


async def under_load(
    made: Site, act: Callable[[PlayedHub], None], rate: int, seconds: float
) -> tuple[float, float]:
    """The processor's seconds for each act, and the acts a second that the platform let in."""
    await made.usage.until_quiet()
    before = made.usage.seconds()
    acts = await in_turn(made.hubs, act, rate, seconds, MOST_UNACKNOWLEDGED)
    await until_acknowledged(made.hubs)
    await made.usage.until_quiet()
    return (made.usage.seconds() - before) / acts, acts / seconds


async def _sustained(made: Site, setting: Setting) -> Figures:
    """Hubs send as fast as they are acknowledged."""
    await made.usage.until_quiet()
    with made.usage.on_one_core():
        start, own = time.monotonic(), time.process_time()
        offer = setting.scaled(SUSTAINED_OFFER)
        sent = await in_turn(
            made.hubs, PlayedHub.report, offer, setting.seconds, SUSTAINED_UNACKNOWLEDGED
        )
        lags = await until_acknowledged(made.hubs)
        seconds = time.monotonic() - start
    return {
        "most_reports": sent / seconds,
        "most_reports_lag": max(lags),
        "load_cores": (time.process_time() - own) / seconds,
    }


async def lone(setting: Setting) -> Figures:
    async with site(setting, 10) as made:
        seconds = await above_rest(made, PlayedHub.report, LONE_RATE, setting.seconds)
        await require_stored(made.api, made.hubs)
    return {"lone_report_cpu": seconds * 1000}


async def above_rest(
    made: Site, act: Callable[[PlayedHub], None], rate: int, seconds: float
) -> float:
    """For a light load: the processor's seconds for each act, less what it uses anyway."""
    await made.usage.until_quiet()
    at_rest = await made.usage.share_of_a_core(seconds / 2)
    before, start = made.usage.seconds(), time.monotonic()
    acts = await in_turn(made.hubs, act, rate, seconds, MOST_UNACKNOWLEDGED)
    await until_acknowledged(made.hubs)
    await made.usage.until_quiet()
    return (made.usage.seconds() - before - at_rest * (time.monotonic() - start)) / acts
