"""Keeps something running until Ctrl-C or SIGTERM."""

import asyncio
import gc
import signal
from contextlib import AbstractAsyncContextManager, suppress

import uvloop

from hearthbeat_cli.failure import Failure

# More objects than a page or a batch makes, so that those are freed before a collection sees them.
OBJECTS_BETWEEN_COLLECTIONS = 150_000


def run(running: AbstractAsyncContextManager[object]) -> None:
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    try:
        uvloop.run(_until_stopped(running))
    except* Failure as group:
        first: BaseException = group
        while isinstance(first, BaseExceptionGroup):
            first = first.exceptions[0]
        raise first from None


async def _until_stopped(running: AbstractAsyncContextManager[object]) -> None:
    task = asyncio.current_task()
    assert task
    stop = asyncio.Event()
    started = False

    def on_signal() -> None:
        # Once started, shut down without cancelling, so that calls in progress can finish.
        if not started and not stop.is_set():
            task.cancel()
        stop.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, on_signal)
    with suppress(asyncio.CancelledError):
        async with running:
            started = True
            await stop.wait()
