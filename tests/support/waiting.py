"""Waiting for a condition instead of for a fixed time."""

import asyncio
import inspect
import time


def wait_for(condition, timeout=60, interval=0.1):
    """The first truthy result of `condition`."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still {result!r} after {timeout} s"
        time.sleep(interval)
    return result


async def eventually(condition, timeout=60, interval=0.05):
    """As `wait_for`, in a coroutine. `condition` may be one too."""
    deadline = time.monotonic() + timeout
    while True:
        result = condition()
        if result := (await result if inspect.isawaitable(result) else result):
            return result
        assert time.monotonic() < deadline, f"still {result!r} after {timeout} s"
        await asyncio.sleep(interval)
