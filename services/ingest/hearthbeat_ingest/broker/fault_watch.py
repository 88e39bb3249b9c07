"""Watches for faults that shut some devices out while the streams still flow.

A broker node that freezes or dies takes its devices with it, and a replica that freezes leaves its
share of the broker's auth requests unanswered. Ticks are withheld meanwhile, which makes a gap.
"""

import asyncio
import logging
import math
import time
from contextlib import suppress
from datetime import timedelta

from hearthbeat_ingest.broker.nodes import BrokerNodes, Census, NoAnswer
from hearthbeat_ingest.broker.ticks import Ticker

INTERVAL = timedelta(seconds=1).total_seconds()
# How long ticks may be sent after a check that found no fault.
GOOD_FOR = timedelta(seconds=2.5).total_seconds()
# How long the remaining nodes get to elect leaders after one has gone. Until then they admit
# nobody.
TAKEOVER = timedelta(seconds=10).total_seconds()

log = logging.getLogger(__name__)


class FaultWatch:
    def __init__(self, nodes: BrokerNodes, ticker: Ticker) -> None:
        self._nodes = nodes
        self._ticker = ticker
        self._last: Census | None = None
        self._settled_at = -math.inf
        self._changed = False
        ticker.vouch(GOOD_FOR)

    async def run(self) -> None:
        while True:
            with suppress(NoAnswer):
                await self._look_at_nodes()
                if time.monotonic() > self._settled_at and not await self._ticker.any_is_frozen():
                    self._ticker.vouch(GOOD_FOR)
            await asyncio.sleep(INTERVAL)

    async def _look_at_nodes(self) -> None:
        last = self._last
        if last and self._changed:
            await self._turn_away_early_comers(last)
        is_lone_node = last and len(last.nodes) == 1 and last.reconnects == self._nodes.reconnects
        if is_lone_node and not self._changed:
            return  # If a lone node fails, the ticks stop by themselves.
        self._last = census = await self._nodes.census()
        if not last or (last.nodes, last.reconnects) != (census.nodes, census.reconnects):
            self._changed = True
        if last and len(last.nodes) > 1 and last.nodes - census.nodes:
            log.warning("A broker node has gone; %d are left", len(census.nodes))
            self._settled_at = time.monotonic() + TAKEOVER

    async def _turn_away_early_comers(self, census: Census) -> None:
        """Close the connections whose auth request no replica heard, so that they try again.

        The broker never repeats such a request. If a node does not answer, this is tried again
        after a new census, since the node may have gone.
        """
        with suppress(NoAnswer):
            count = await self._nodes.turn_away_waiting(census)
            self._changed = False
            if count:
                log.info("%d connections that came too early were told to try again", count)
