"""Starts the webhooks' background work."""

import asyncio
from collections.abc import Sequence

from hearthbeat_chassis import times
from hearthbeat_chassis.periodic import every, until_available
from hearthbeat_chassis.puller import Delivery as Stored
from hearthbeat_gateway.sealer import Sealer
from hearthbeat_gateway.webhooks import history, intake, registry
from hearthbeat_gateway.webhooks.sender import Sender
from hearthbeat_streams import ordered_events
from hearthbeat_streams.runtime import Runtime


def start(runtime: Runtime, sealer: Sealer, wake: asyncio.Event) -> None:
    """Start the tasks. Code that makes a delivery due sets `wake`."""
    database = runtime.database

    async def take(batch: Sequence[Stored]) -> None:
        if await intake.take(database, batch, times.now()):
            wake.set()

    runtime.spawn(until_available(lambda: registry.seal_again(database, sealer)))
    runtime.spawn(ordered_events.read(runtime.bus, take))
    runtime.spawn(Sender(database, sealer, runtime.spawn, wake).run())
    runtime.spawn(every(history.TIDY_INTERVAL, lambda: history.tidy(database, times.now())))
