"""Sends a tick through every stream each second, and shares the streams among the replicas."""

import asyncio
import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import timedelta

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import Error as NatsError
from nats.errors import NoRespondersError

from hearthbeat_chassis.ids import new_id
from hearthbeat_ingest.broker.streams import Stream

INTERVAL = timedelta(seconds=1).total_seconds()
# Long enough for the broker to have stored a tick, so that the next pull brings it.
STORING = timedelta(milliseconds=15).total_seconds()
# A replica that has not reached its database for this long admits no devices either.
UNFIT_AFTER = timedelta(seconds=5).total_seconds()
GONE_AFTER = timedelta(seconds=3.5).total_seconds()
REPLICAS_SUBJECT = "ingest.replicas"


class Ticker:
    """A tick claims that the platform is listening, so only a replica that is fit sends them."""

    def __init__(self, nats: Client, system: Client, streams: Sequence[Stream]) -> None:
        self._nats = nats
        self._system = system
        self._streams = streams
        self._name = new_id("ingest")
        self._others: dict[str, float] = {}
        self._fit_at = -math.inf
        self._vouched_until = -math.inf

    def vouch(self, seconds: float) -> None:
        """Allow ticks for `seconds`, because devices can reach every node and every replica."""
        self._vouched_until = time.monotonic() + seconds

    def report(self, *, fit: bool) -> None:
        """Note whether this replica has just reached its database."""
        self._fit_at = time.monotonic() if fit else -math.inf

    def own_streams(self) -> Sequence[Stream]:
        """Give this replica's share of the streams.

        Replicas may briefly disagree, which at worst delays a stream or has it read twice.
        """
        recently = time.monotonic() - GONE_AFTER
        replicas = sorted(
            {self._name, *(name for name, at in self._others.items() if at > recently)}
        )
        return self._streams[replicas.index(self._name) :: len(replicas)]

    async def any_is_frozen(self) -> bool:
        """Whether a replica has gone quiet while the broker still holds its connection."""
        recently = time.monotonic() - GONE_AFTER
        for name in [name for name, at in self._others.items() if at <= recently]:
            try:
                await self._system.request(f"{REPLICAS_SUBJECT}.{name}", timeout=INTERVAL)
            except NoRespondersError:
                del self._others[name]
            except NatsError:
                return True
        return False

    async def run(self, on_tick: Callable[[], None]) -> None:
        await self._system.subscribe(f"{REPLICAS_SUBJECT}.{self._name}", cb=_answer)
        await self._nats.subscribe(REPLICAS_SUBJECT, cb=self._meet)
        while True:
            fit = time.monotonic() - self._fit_at < UNFIT_AFTER
            if fit and self._nats.is_connected and self._system.is_connected:
                # A lost tick needs no handling: missing ticks become a gap.
                with suppress(NatsError):
                    await self._nats.publish(REPLICAS_SUBJECT, self._name.encode())
                    for stream in self._streams if time.monotonic() < self._vouched_until else ():
                        await self._nats.publish(stream.tick_subject)
            await asyncio.sleep(STORING)
            on_tick()
            await asyncio.sleep(INTERVAL - STORING)

    async def _meet(self, message: Msg) -> None:
        self._others[message.data.decode()] = time.monotonic()


async def _answer(message: Msg) -> None:
    await message.respond(b"")
