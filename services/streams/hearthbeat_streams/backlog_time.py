"""The part of each moment in which a backlog may be worked on.

A person's request takes dozens of turns of the event loop, and work on a backlog makes every turn
long. So all such work in a process starts only in the same part of a short period, and the rest
is free for requests to run through. Only hubs that each have many messages waiting make a backlog.
A little from each of many hubs is the ordinary load, and is never slowed.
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
    """On the monotonic clock. It is `now` while work may start."""
    into = now % PERIOD
    return now if into < OPEN_FOR else now - into + PERIOD


async def until_open() -> None:
    now = time.monotonic()
    await asyncio.sleep(next_opening(now) - now)
