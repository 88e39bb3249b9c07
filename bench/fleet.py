"""Measures of the platform under devices that each hold a real MQTT connection."""

import asyncio
import gc
import random
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from bench.figures import Figures, Usage, milliseconds_since, percentile
from bench.installation import Installation
from bench.setting import Setting
from tests.support.swarm import Device, beating, swarm
from tests.support.waiting import eventually

FEW, MANY = 2000, 10_000
ROUNDS = 20
# A little over a million hubs, and a hundred thousand, at one heartbeat in 90 s.
FULL_RATE, BACKGROUND_RATE = 11_200, 1111
FULL_RATE_SECONDS = 60
# Longer than a goodbye takes to show.
WATCH_AFTER_RETURN = 20


@asynccontextmanager
async def connected(installation: Installation, count: int) -> AsyncIterator[list[Device]]:
    async with swarm(installation.devices[:count], [installation.platform.mqtt_port]) as devices:
        await until_connected(devices)
        await installation.usage().until_quiet()
        gc.freeze()
        yield devices


async def until_connected(devices: Sequence[Device]) -> None:
    await eventually(lambda: all(device.connected for device in devices), 300)


async def cost_of_rounds(devices: Sequence[Device], usage: Usage, settle: float) -> Figures:
    """A round a second, so that no two heartbeats of one device share a commit."""
    before = usage.seconds()
    for _ in range(ROUNDS):
        for device in devices:
            device.beat()
        await asyncio.sleep(1)
    await usage.until_quiet(settle)
    return {"heartbeat_cpu": (usage.seconds() - before) / (ROUNDS * len(devices)) * 1e6}


async def heartbeats(setting: Setting) -> Figures:
    installation = setting.installation
    async with connected(installation, FEW) as devices:
        figures = await cost_of_rounds(devices, installation.usage(), settle=1)
        await _require_all_stored(installation, devices)
    return figures


async def crowd(setting: Setting) -> Figures:
    installation = setting.installation
    before = installation.usage().megabytes()
    async with connected(installation, MANY) as devices:
        figures = await _reads(installation, devices) | await _full_rate(installation, devices)
        figures["connection_memory"] = (figures["sustained_memory"] - before) / MANY * 1000
        return figures | await _reconnect(installation, devices)


@asynccontextmanager
async def _beating(devices: Sequence[Device], rate: int) -> AsyncIterator[None]:
    async with asyncio.TaskGroup() as group:
        beats = group.create_task(beating(devices, rate))
        yield
        beats.cancel()


async def _reads(installation: Installation, devices: Sequence[Device]) -> Figures:
    def timed(paths: list[str]) -> list[float]:
        waits = []
        for path in paths:
            start = time.perf_counter()
            installation.api.get(path).raise_for_status()
            waits.append(milliseconds_since(start))
            time.sleep(random.uniform(0, 0.02))
        return waits

    homes = installation.homes[:10] * 20
    async with _beating(devices, BACKGROUND_RATE):
        one = await asyncio.to_thread(timed, [f"/devices/{d.id}" for d in devices[::5]])
        page = await asyncio.to_thread(
            timed, [f"/properties/{home}/devices?pageSize=1000" for home in homes]
        )
    return {
        "device_median": percentile(one, 50),
        "device_p99": percentile(one, 99),
        "page_median": percentile(page, 50),
        "page_p99": percentile(page, 99),
    }


async def _full_rate(installation: Installation, devices: Sequence[Device]) -> Figures:
    """Lag is from a heartbeat's sending until the API shows it, for one device again and again."""
    probe, *others = devices
    usage, lags = installation.usage(), []
    beats, cpu, start = sum(d.beats for d in others), usage.seconds(), time.perf_counter()
    async with _beating(others, FULL_RATE):
        while time.perf_counter() - start < FULL_RATE_SECONDS:
            sent = time.perf_counter()
            probe.beat()
            await eventually(lambda: _is_stored(installation, probe), 120, interval=0.1)
            lags.append(time.perf_counter() - sent)
    seconds = time.perf_counter() - start
    figures = {
        "sustained_rate": (sum(device.beats for device in others) - beats) / seconds,
        "sustained_lag": max(lags),
        "sustained_cores": (usage.seconds() - cpu) / seconds,
        "sustained_memory": usage.megabytes(),
    }
    await eventually(lambda: _is_stored(installation, others[-1]))
    await _require_all_stored(installation, devices)
    return figures


async def _reconnect(installation: Installation, devices: Sequence[Device]) -> Figures:
    start = time.perf_counter()
    for device in devices:
        device.drop()
    await until_connected(devices)
    seconds = time.perf_counter() - start
    await asyncio.sleep(WATCH_AFTER_RETURN)

    def ever_offline(device: Device) -> bool:
        changes = installation.api.read(f"/devices/{device.id}/history")["items"]
        return any(change["status"] == "offline" for change in changes)

    offline = await asyncio.to_thread(sum, map(ever_offline, devices))
    return {"reconnect_seconds": seconds, "reconnect_offline": offline}


async def _is_stored(installation: Installation, device: Device) -> bool:
    telemetry = (await installation.read(f"/devices/{device.id}"))["telemetry"] or {}
    return telemetry.get("uptime_s") == device.beats


async def _require_all_stored(installation: Installation, devices: Sequence[Device]) -> None:
    missing = {device.id: device.beats for device in devices}
    await installation.usage().until_quiet()
    for home in installation.homes:
        for found in (await installation.read(f"/properties/{home}/devices?pageSize=1000"))[
            "items"
        ]:
            if found["id"] in missing and found["telemetry"]["uptime_s"] == missing[found["id"]]:
                del missing[found["id"]]
    assert not missing, f"the last heartbeat of {len(missing)} devices was not stored"
