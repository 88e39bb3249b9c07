"""Background work that outlasts an outage. Any other failure ends the process."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta
from typing import TypeVar

from hearthbeat_chassis.errors import Problem, ProblemKind

OUTAGE_PAUSE = timedelta(seconds=1)

log = logging.getLogger(__name__)

_Result = TypeVar("_Result")


async def until_available(work: Callable[[], Awaitable[_Result]]) -> _Result:
    """Repeat `work` for as long as a database, the broker or another service is away."""
    told = False
    while True:
        try:
            return await work()
        except Problem as problem:
            if problem.kind is not ProblemKind.UNAVAILABLE:
                raise
            if not told:
                log.warning("%s Waiting for it. Cause: %r", problem.detail, problem.__cause__)
                told = True
        await asyncio.sleep(OUTAGE_PAUSE.total_seconds())


async def every(
    interval: timedelta,
    work: Callable[[], Awaitable[timedelta | None]],
    wake: asyncio.Event | None = None,
) -> None:
    """Do `work` now, and again after each `interval`.

    It runs sooner if it returns a shorter pause, or if `wake` is set.
    """
    wake = wake or asyncio.Event()
    while True:
        wake.clear()
        sooner = await until_available(work)
        pause = interval if sooner is None else min(interval, sooner)
        with suppress(TimeoutError):
            async with asyncio.timeout(pause.total_seconds()):
                await wake.wait()
