"""Asks every hub for its receipt at start, since the database may have come from a backup.

A hub sends a receipt unasked only when it connects, and it may have stayed connected throughout.
"""

import asyncio
from collections.abc import Sequence
from datetime import timedelta
from functools import partial

from hearthbeat_chassis.periodic import until_available
from hearthbeat_model.topics import Channel
from hearthbeat_routines.core import installation
from hearthbeat_routines.store import homes, poll_progress, runs
from hearthbeat_streams.runtime import Runtime

HOMES_AT_ONCE = 50
PAUSE = timedelta(seconds=1)


async def of_homes_with_queues(runtime: Runtime) -> None:
    """Ask the hubs of homes with queued runs, and give their receipts time to end a restored queue.

    Restoring a snapshot of the whole machine takes the broker back too, so only a hub can reveal
    it.
    """

    async def ask() -> bool:
        async with runtime.database.read() as connection:
            ids = await runs.homes_with_queues(connection)
        await _ask(runtime, ids)
        return bool(ids)

    if await until_available(ask):
        await asyncio.sleep(PAUSE.total_seconds())


async def of_all_homes(runtime: Runtime) -> None:
    """Ask every hub once. Replicas that start together share one pass (a lap) over the homes."""

    async def find_goal() -> poll_progress.PollPosition:
        async with runtime.database.write() as connection:
            return await poll_progress.one_lap_on(connection)

    async def take_next() -> list[str] | None:
        async with runtime.database.write() as connection:
            return await poll_progress.take_next(connection, goal, HOMES_AT_ONCE)

    goal = await until_available(find_goal)
    while (ids := await until_available(take_next)) is not None:
        await until_available(partial(_ask, runtime, ids))
        await asyncio.sleep(PAUSE.total_seconds())


async def _ask(runtime: Runtime, home_ids: Sequence[str]) -> None:
    for home_id in home_ids:
        async with runtime.database.read() as connection:
            home = await homes.load(connection, home_id)
        if question := installation.ask_for_receipt(home.installation, home.contents):
            await runtime.bus.send(question[0], Channel.RUNS, question[1])
