"""A connector in the background of a test."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager, suppress


@asynccontextmanager
async def running(coroutine):
    """A failure of the coroutine fails the test."""
    task = asyncio.create_task(coroutine)
    try:
        yield task
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


@contextmanager
def in_a_thread(coroutine):
    """As `running`, for tests that block."""
    with ThreadPoolExecutor(1) as pool:
        stop = threading.Event()

        async def run():
            async with running(coroutine):
                await asyncio.to_thread(stop.wait)

        done = pool.submit(asyncio.run, run())
        try:
            yield
        finally:
            stop.set()
            done.result()
