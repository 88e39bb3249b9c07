"""The services as separate processes on PostgreSQL, with one replica of each and with three."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing, contextmanager
from functools import partial

import nats
from nats.aio.msg import Msg

from bench import reports
from bench.figures import Figures, Usage
from bench.played_homes import give_routines, played_homes, require_stored
from bench.played_hub import PlayedHub
from bench.reports import Site
from bench.setting import Setting
from hearthbeat_chassis.bus import MESSAGE_ID
from hearthbeat_cli.operating.service_names import Service
from tests.drill.gateways import Gateways
from tests.drill.installation import Installation, installed
from tests.support.platform import Api
from tests.support.waiting import eventually


async def replicas(setting: Setting) -> Figures:
    async with (
        installed(setting.new_folder(), nodes=1, replicas=1) as running,
        _site(setting, running) as made,
    ):
        one = await reports.cost_of_reports(made, setting)
    async with (
        installed(setting.new_folder(), nodes=1, replicas=3) as running,
        _counting_events(running) as published,
        _site(setting, running) as made,
    ):
        three = await _with_three(setting, running, made)
    assert published, "no event was published"
    return three | {
        "postgres_report_cpu": one["report_cpu"],
        "replicas_ratio": three["replicas_report_cpu"] / one["report_cpu"],
        "replicas_events": len(published),
        "replicas_repeated": sum(times > 1 for times in published.values()),
    }


async def _with_three(setting: Setting, running: Installation, made: Site) -> Figures:
    @contextmanager
    def noting_shares(service: Service) -> Iterator[None]:
        meters = [Usage(replica.pid) for replica in running.replicas[service]]
        before = [meter.seconds() for meter in meters]
        yield
        used = [meter.seconds() - start for meter, start in zip(meters, before, strict=True)]
        figures[f"{service}_share"] = 100 * max(used) / sum(used)

    figures: Figures = {}
    rate, seconds = setting.scaled(reports.RATE), setting.seconds
    with noting_shares(Service.LIVENESS):
        report, report_rate = await reports.under_load(made, PlayedHub.report, rate, seconds)
    await require_stored(made.api, made.hubs)

    some = made._replace(hubs=made.hubs[: setting.scaled(reports.HUBS_WITH_ROUTINES)])
    rate = setting.scaled(reports.RUN_RATE)
    await give_routines(some.api, some.hubs)
    with noting_shares(Service.ROUTINES):
        run, _ = await reports.under_load(some, PlayedHub.press, rate, seconds)
    await require_stored(some.api, some.hubs)

    # One a second from each hub, so that no two of one hub share a commit.
    with noting_shares(Service.INGEST):
        heartbeat = await reports.above_rest(made, PlayedHub.beat, len(made.hubs), seconds)
    await _require_heartbeats(made)
    return figures | {
        "replicas_report_cpu": report * 1e6,
        "replicas_report_rate": report_rate,
        "replicas_run_cpu": run * 1000,
        "replicas_heartbeat_cpu": heartbeat * 1e6,
    }


async def _require_heartbeats(made: Site) -> None:
    async def is_stored(hub: PlayedHub) -> bool:
        device = await asyncio.to_thread(made.api.read, f"/devices/{hub.id}")
        return bool(device["telemetry"]["uptime_s"] == hub.beats)

    for hub in made.hubs:
        await eventually(partial(is_stored, hub), 10)


@asynccontextmanager
async def _site(setting: Setting, running: Installation) -> AsyncIterator[Site]:
    async with Gateways(running) as gateways:
        for _ in range(3 * len(running.gateway_urls)):
            await gateways.call("GET", "/fleet")
    usage = Usage(running.postgres.pid, *(process.pid for process in running.processes))
    await usage.until_quiet()
    with closing(Api(running.gateway_urls[0], running.settings["staff_token"])) as api:
        async with played_homes(api, running.mqtt_ports, setting.scaled(reports.HUBS)) as hubs:
            yield Site(api, hubs, usage)


@asynccontextmanager
async def _counting_events(running: Installation) -> AsyncIterator[Counter[str]]:
    """A plain subscriber also hears the repeats that the stream drops."""
    published: Counter[str] = Counter()

    async def count(event: Msg) -> None:
        assert event.headers
        published[event.headers[MESSAGE_ID]] += 1

    async with await nats.connect(running.settings["nats_url"]) as client:
        await client.subscribe("events.>", cb=count)
        yield published
