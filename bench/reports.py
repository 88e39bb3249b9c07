"""What a thing's report costs the platform: under load, at full stretch, and alone."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import NamedTuple

from bench.figures import Figures, Usage
from bench.played_hub import PlayedHub
from bench.setting import Setting
from bench.street import in_turn, require_stored, street, until_acknowledged
from tests.support.platform import Api, Platform

HUBS = 500
RATE = 3000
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
    """A new `hearthbeat up`, in which every plug has reported once."""
    with Platform(setting.new_folder()) as platform:
        async with street(platform.api, [platform.mqtt_port], homes) as hubs:
            await report_once(hubs)
            yield Site(platform.api, hubs, Usage(platform.process.pid))


async def report_once(hubs: Sequence[PlayedHub]) -> None:
    for hub in hubs:
        hub.report_all()
    await until_acknowledged(hubs)


async def reports(setting: Setting) -> Figures:
    async with site(setting, setting.scaled(HUBS)) as made:
        figures = await under_load(made, setting.scaled(RATE), setting.seconds)
        await require_stored(made.api, made.hubs)
        figures |= await _sustained(made, setting)
        await require_stored(made.api, made.hubs)
    return figures


async def under_load(made: Site, rate: int, seconds: float) -> Figures:
    await made.usage.until_quiet()
    before = made.usage.seconds()
    sent = await in_turn(made.hubs, PlayedHub.report, rate, seconds, MOST_UNACKNOWLEDGED)
    lags = await until_acknowledged(made.hubs)
    await made.usage.until_quiet()
    return {
        "report_cpu": (made.usage.seconds() - before) / sent * 1e6,
        "report_rate": sent / seconds,
        "report_lag": max(lags),
    }


async def _sustained(made: Site, setting: Setting) -> Figures:
    """Hubs send as fast as they are acknowledged."""
    await made.usage.until_quiet()
    with made.usage.on_one_core():
        start, own = time.monotonic(), time.process_time()
        offer = setting.scaled(SUSTAINED_OFFER)
        await in_turn(made.hubs, PlayedHub.report, offer, setting.seconds, SUSTAINED_UNACKNOWLEDGED)
        lags = await until_acknowledged(made.hubs)
        seconds = time.monotonic() - start
    return {
        "most_reports": len(lags) / seconds,
        "most_reports_lag": max(lags),
        "load_cores": (time.process_time() - own) / seconds,
    }


async def lone(setting: Setting) -> Figures:
    """What the platform uses anyway, in as long a time, is taken off."""
    async with site(setting, 10) as made:
        await made.usage.until_quiet()
        idle = await made.usage.share_of_a_core(setting.seconds / 2)
        before, start = made.usage.seconds(), time.monotonic()
        sent = await in_turn(made.hubs, PlayedHub.report, LONE_RATE, setting.seconds, 1)
        await until_acknowledged(made.hubs)
        await asyncio.sleep(1)
        used = made.usage.seconds() - before - idle * (time.monotonic() - start)
        await require_stored(made.api, made.hubs)
    return {"lone_report_cpu": used / sent * 1000}
