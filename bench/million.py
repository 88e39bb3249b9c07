"""The fleet's answers, through the gateway, with a million devices, homes and accounts."""

import asyncio
import random
import statistics
import time
from contextlib import closing
from typing import Any, NamedTuple
from urllib.parse import urlencode

import asyncpg

from bench import million_rows
from bench.figures import Figures, Usage, milliseconds_since
from bench.setting import Setting
from hearthbeat_chassis.paging import token_for
from hearthbeat_cli.operating.service_names import Service
from tests.drill.installation import Installation, installed
from tests.support.platform import Api
from tests.support.servers import LocalPostgres

DEVICES = 1_000_000
# More than five, after which PostgreSQL may keep one plan for all values.
REPEATS = 11
TURNS_A_SECOND = 10
HEARTBEAT_SECONDS = 90
STATUS_CHANGES_A_SECOND = 100
# The two services' database sessions, without the vacuuming and flushing that the heartbeats cause.
_SESSIONS = """
    SELECT pid FROM pg_stat_activity
    WHERE backend_type = 'client backend' AND datname IN ('ingest', 'gateway') AND pid <> $1"""


class Case(NamedTuple):
    query: dict[str, str]
    finds_any: bool = True


CASES = {
    "The counts, the groups and the first page": Case({}),
    "A model": Case({"model": "Lamp"}),
    "A batch": Case({"batch": "bat_7"}),
    "A version's offline devices": Case({"firmware": "2.4.1", "status": "offline"}),
    "A rare status in the largest model": Case({"model": "Plug", "status": "not_heard_from"}),
    "A late page of a model's offline devices": Case(
        {"model": "Plug", "status": "offline", "pageToken": token_for("dev_f")}
    ),
    "A serial": Case({"search": "SN-000004321"}),
    "A home's name": Case({"search": "Birch House 7004"}),
    "A customer's email": Case({"search": "customer4321@example.org"}),
    "A search that matches nothing": Case({"search": "nowhere"}, finds_any=False),
    "One common letter": Case({"search": "e"}),
    "Two letters that nothing has": Case({"search": "zq"}, finds_any=False),
    "One letter, with a rare status": Case(
        {"search": "s", "model": "Plug", "status": "not_heard_from"}
    ),
    "A word in most devices' names": Case({"search": "plug"}),
    "The same, in a model that lacks it": Case({"search": "plug", "model": "Lamp"}, False),
    "A word in every home's name": Case({"search": "house"}),
    "A part of every email": Case({"search": "@example.org"}),
    "The zeros that begin a serial": Case({"search": "SN-000000"}),
    "More zeros than any serial has": Case({"search": "SN-0000000000"}, finds_any=False),
    "A page of 1,000 offline devices": Case({"status": "offline", "pageSize": "1000"}),
}


async def million(setting: Setting) -> Figures:
    figures: Figures = {}

    async def load(postgres: LocalPostgres) -> None:
        seconds = await million_rows.load(postgres.url, setting.scaled(DEVICES))
        figures.update({f"{service}_migration": each for service, each in seconds.items()})

    async with installed(setting.new_folder(), nodes=1, replicas=1, before_start=load) as running:
        return figures | await answers(running)


async def answers(running: Installation) -> Figures:
    url = f"{running.postgres.url}/ingest"
    figures: Figures = {}
    with closing(Api(running.gateway_urls[0], running.settings["staff_token"])) as api:
        writer, watcher = await asyncpg.connect(url), await asyncpg.connect(url)
        ids = [row["id"] for row in await writer.fetch("SELECT id FROM devices")]
        services = [running.replicas[each][0].pid for each in (Service.GATEWAY, Service.INGEST)]

        async def cpu_seconds() -> float:
            sessions = await watcher.fetch(_SESSIONS, writer.get_server_pid())
            return Usage(*services, *(row["pid"] for row in sessions)).seconds()

        async with asyncio.TaskGroup() as group:
            beats = group.create_task(_keep_updating(writer, ids))
            for name, case in CASES.items():
                before = await cpu_seconds()
                times = [await asyncio.to_thread(_timed, api, case) for _ in range(REPEATS)]
                used = await cpu_seconds() - before
                figures[f"{name}, median"] = statistics.median(times)
                figures[f"{name}, slowest"] = max(times)
                figures[f"{name}, CPU"] = used / REPEATS * 1000
            beats.cancel()
        await _require_right_counts(writer, api)
        await asyncio.gather(writer.close(), watcher.close())
    return figures


def _timed(api: Api, case: Case) -> float:
    start = time.perf_counter()
    response = api.get(f"/fleet?{urlencode(case.query)}")
    elapsed = milliseconds_since(start)
    assert bool(response.raise_for_status().json()["items"]) == case.finds_any, case
    return elapsed


async def _keep_updating(connection: asyncpg.Connection, ids: list[str]) -> None:
    """Write what ingest would for these devices' heartbeats, and for the sweep after them."""
    beat = "UPDATE devices SET last_seen = $2 WHERE id = ANY($1) AND swept_status = 'online'"
    look = "UPDATE devices SET sweep_at = sweep_at + 1 WHERE id = ANY($1)"
    change = """
        UPDATE devices SET swept_status = 'offline', last_seen = 1
        WHERE id = ANY($1) AND swept_status = 'online'"""
    count = len(ids) // HEARTBEAT_SECONDS // TURNS_A_SECOND
    while True:
        pause = asyncio.ensure_future(asyncio.sleep(1 / TURNS_A_SECOND))
        heard = random.sample(ids, count)
        await connection.execute(beat, heard, time.time())
        await connection.execute(look, heard[: count // 3])
        await connection.execute(change, heard[: STATUS_CHANGES_A_SECOND // TURNS_A_SECOND])
        await pause


async def _require_right_counts(connection: asyncpg.Connection, api: Api) -> None:
    counting = "SELECT swept_status, count(*) FROM devices GROUP BY 1"
    counts = dict(map(tuple, await connection.fetch(counting)))
    fleet: Any = await asyncio.to_thread(api.read, "/fleet")
    assert fleet["counts"] == counts, "the counters differ from the devices"
    marked = [each["value"] for each in fleet["byFirmware"]["items"] if each["standsOut"]]
    assert marked == ["2.4.1"], f"the bad release should stand out alone, not {marked}"
