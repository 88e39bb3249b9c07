"""Limits work on backlogs to a window in each short period, so that requests stay quick.

A person's request takes dozens of turns of the event loop, and work on a backlog makes every turn
long. So all such work in a process starts only inside the same window, and the rest of the period
is free for requests. Only hubs that each have many messages waiting make a backlog. A few messages
from each of many hubs is the ordinary load, and is never slowed.
"""

import asyncio
import time
from collections.abc import Sequence
from datetime import timedelta

from hearthbeat_chassis.puller import Delivery

MOST_OF_A_QUIET_HUB = 20
PERIOD = timedelta(milliseconds=200).total_seconds()
OPEN_FOR = timedelta(milliseconds=70).total_seconds()


def is_backlog(deliveries: Sequence[Delivery]) -> bool:
    return len(deliveries) > MOST_OF_A_QUIET_HUB * len({each.subject for each in deliveries})


def next_opening(now: float) -> float:
    """Give when backlog work may next start, on the monotonic clock: `now` inside a window."""
    into = now % PERIOD
    return now if into < OPEN_FOR else now - into + PERIOD


async def until_open() -> None:
    now = time.monotonic()
    await asyncio.sleep(next_opening(now) - now)
