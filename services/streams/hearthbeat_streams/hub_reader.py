"""Reading hubs' messages: queue them fairly, store a batch at a time, and then acknowledge."""

import asyncio
import json
import logging
import math
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Generic, TypeVar

from opentelemetry import metrics
from pydantic import TypeAdapter, ValidationError

from hearthbeat_chassis import times
from hearthbeat_chassis.errors import Problem
from hearthbeat_chassis.periodic import until_available
from hearthbeat_chassis.puller import Delivery
from hearthbeat_model.clock_messages import Echo, EchoReply
from hearthbeat_model.run_messages import Notice, RunReport
from hearthbeat_model.thing_messages import (
    CommandAnswer,
    CommandAnswers,
    Inventory,
    ReadAnswer,
    States,
)
from hearthbeat_model.topics import MAX_PAYLOAD_BYTES, Channel
from hearthbeat_streams import backlog_time, set_aside
from hearthbeat_streams.held_back import HeldBack
from hearthbeat_streams.hub_batch import BatchPolicy, FromHub
from hearthbeat_streams.hub_queue import HubQueue, QueuedMessage
from hearthbeat_streams.platform_bus import PlatformBus
from hearthbeat_streams.quiet_hubs import QuietHubFetcher
from hearthbeat_streams.set_aside import OriginalMessage, ReplayResult
from hearthbeat_streams.shared_consumer import SharedConsumer

MESSAGES_IN_A_PULL = 1000
# After a pull of `BUSY_PULL` messages, the reader counts as busy for `BUSY_FOR`.
BUSY_PULL, BUSY_FOR = 200, timedelta(milliseconds=500)
# After this many messages, other tasks get the event loop.
MESSAGES_IN_A_TURN = 200
# How many handled messages are remembered, to recognize a hub's repeats.
REMEMBERED = 50_000
CLOCK_SKEW = timedelta(seconds=3)
# How long the search for a message that cannot be stored may keep other hubs waiting.
LONGEST_SEARCH = timedelta(milliseconds=250)
# Only messages that record the past are replayed. A hub's other messages ask for an action or
# describe the present.
_WORTH_REPLAYING = (Inventory, States, ReadAnswer, CommandAnswer, CommandAnswers, RunReport, Notice)

log = logging.getLogger(__name__)
_held_back = metrics.get_meter(__name__).create_counter(
    "hearthbeat.messages.held_back",
    description="Messages of hubs that are past their rate, by `how`: `merged` or `put_off`",
)
_Up = TypeVar("_Up")


async def consume_hubs(
    bus: PlatformBus,
    service: str,
    channel: Channel,
    messages: TypeAdapter[_Up],
    store: Callable[[list[FromHub[_Up]]], Awaitable[None]],
    policy: BatchPolicy[_Up],
) -> None:
    """Hand each hub message to one replica of `service`, except echoes, which are answered here.

    `store` sees repeats. A hub's messages are in order within a batch, but held-back ones come late
    and quiet hubs' may come early, in calls that may overlap. When `store` fails it gets the batch
    again in parts.
    """
    await _HubReader(bus, service, channel, messages, store, policy).run()


class _HubReader(Generic[_Up]):
    def __init__(
        self,
        bus: PlatformBus,
        service: str,
        channel: Channel,
        messages: TypeAdapter[_Up],
        store: Callable[[list[FromHub[_Up]]], Awaitable[None]],
        policy: BatchPolicy[_Up],
    ) -> None:
        self._bus = bus
        self._service = service
        self._channel = channel
        self._messages = messages
        self._store = store
        self._queue = HubQueue(policy)
        self._consumer = SharedConsumer(bus, channel.name, service)
        self._held_back = HeldBack(bus, service, channel.name)
        self._quiet_hubs = QuietHubFetcher(bus, channel.name, self._queue.has_backlog)
        self._arrived, self._has_room = asyncio.Event(), asyncio.Event()
        self._busy_at = -math.inf
        self._handled_at: OrderedDict[int, float] = OrderedDict()

    async def run(self) -> None:
        await set_aside.accept_offers(self._bus, self._service, self._channel, self._replay)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._keep_storing())
            tasks.create_task(self._held_back.work_off(self._store_in_spare_time))
            tasks.create_task(self._quiet_hubs.run(self._store_out_of_turn))
            await self._consumer.read(self._accept, MESSAGES_IN_A_PULL)

    async def _accept(self, deliveries: list[Delivery]) -> None:
        done, overflow = [], []
        is_behind, busy = len(deliveries) == MESSAGES_IN_A_PULL, len(deliveries) >= BUSY_PULL
        if busy:
            self._busy_at = time.monotonic()
        self._quiet_hubs.pulled(deliveries)
        is_backlog = is_behind and backlog_time.is_backlog(deliveries)
        for number, delivery in enumerate(deliveries, 1):
            self._queue.passed(delivery)
            hub_id = delivery.subject.partition(".")[2]
            if _is_for_ingest(hub_id, delivery) or self._quiet_hubs.has_handled(delivery):
                done.append(delivery)
            elif is_behind and self._queue.turns_away_unread(hub_id, delivery):
                overflow.append(delivery)
            elif (heard := self._hear(hub_id, delivery)) and isinstance(heard.message, Echo):
                self._queue.count(hub_id, delivery)
                await self._answer_echo(hub_id, heard.message)
                done.append(delivery)
            elif not self._enqueue(hub_id, heard, delivery, busy):
                overflow.append(delivery)
            if number % MESSAGES_IN_A_TURN == 0:
                await (backlog_time.until_open() if is_backlog else asyncio.sleep(0))
        if len(done) < len(deliveries):
            self._arrived.set()
        await self._consumer.acknowledge(done)
        await self._put_off(overflow)
        while self._queue.to_name:
            await self._held_back.announce(self._queue.to_name.pop())
        while not self._queue.has_room:
            self._has_room.clear()
            await self._has_room.wait()

    def _enqueue(
        self, hub_id: str, heard: FromHub[_Up] | None, delivery: Delivery, busy: bool
    ) -> bool:
        try:
            return self._queue.add(hub_id, heard, delivery, busy=busy)
        except Exception:
            # The service's policy failed. The message is put off, and is later stored without the
            # policy.
            log.exception("could not queue a message on %s", delivery.subject)
            return False

    async def _keep_storing(self) -> None:
        while True:
            await self._until_due()
            batch = self._queue.take(began := time.monotonic())
            self._has_room.set()
            left = await self._settle(batch, began + LONGEST_SEARCH.total_seconds())
            self._queue.stored(batch, time.monotonic() - began)
            taken = [each for part in batch for each in part]
            put_off = [delivery for each in left for delivery in each.deliveries]
            settled = {d.reply: d for each in taken for d in each.deliveries}
            if merged := len(settled) - len(taken):
                _held_back.add(merged, {"how": "merged"})
            for delivery in put_off:
                del settled[delivery.reply]
            await self._consumer.acknowledge(settled.values())
            await self._put_off(put_off)
            await self._consumer.keep_the_rest()
            await asyncio.sleep(0)  # A `store` that never waits must not stop the reading.

    async def _until_due(self) -> None:
        while (pause := self._queue.due_at(now := time.monotonic()) - now) > 0:
            self._arrived.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(None if pause == math.inf else max(pause, 0.001)):
                    await self._arrived.wait()

    async def _settle(
        self, batch: list[list[QueuedMessage[_Up]]], deadline: float
    ) -> list[QueuedMessage[_Up]]:
        """Store a batch. If that fails, store each half, splitting between hubs first.

        Gives the messages of a failing hub that are still not stored at the deadline.
        """
        waiting = [each for part in batch for each in part]
        try:
            await until_available(partial(self._store_new, waiting))
            return []
        except Exception:
            if len(waiting) == 1:
                await self._retry_or_set_aside(waiting[0])
                return []
        if len(batch) > 1:
            halves = [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
        elif time.monotonic() < deadline:
            halves = [[waiting[: len(waiting) // 2]], [waiting[len(waiting) // 2 :]]]
        else:
            return waiting
        return [each for half in halves for each in await self._settle(half, deadline)]

    async def _store_new(self, waiting: list[QueuedMessage[_Up]]) -> None:
        """Store the messages that are not needless repeats.

        A hub repeats a message until it is answered, so a backlog would feed itself. A copy that
        was sent before the first was handled has been answered with the first, and is dropped.
        """
        now, skew = time.time(), CLOCK_SKEW.total_seconds()
        handled: dict[int, float] = {}
        new, unreadable = [], []
        for each in waiting:
            last = each.deliveries[-1]
            content = hash((each.hub_id, last.payload))
            handled_at = handled.get(content) or self._handled_at.get(content, 0)
            if last.at + skew < handled_at and len(each.deliveries) == 1:
                continue
            handled[content] = now
            if each.heard:
                new.append(each.heard)
            else:
                unreadable.append(each)
        if new:
            await self._store(new)
        for each in unreadable:
            log.warning("unreadable message from hub %s: %r", each.hub_id, self._fault_in(each))
            await self._set_aside(each)
        self._handled_at.update(handled)
        while len(self._handled_at) > REMEMBERED:
            self._handled_at.popitem(last=False)

    async def _retry_or_set_aside(self, one: QueuedMessage[_Up]) -> None:
        if len(one.deliveries) > 1:
            # One of the merged messages is to blame, so they are stored unmerged.
            await self._store_out_of_turn(one.deliveries)
            return
        for _ in range(set_aside.ATTEMPTS - 1):
            try:
                await until_available(partial(self._store_new, [one]))
                return
            except Exception:
                log.exception("could not handle a message on %s", one.deliveries[0].subject)
        await until_available(partial(self._set_aside, one))

    async def _set_aside(self, one: QueuedMessage[_Up]) -> None:
        original = set_aside.original_of(one.deliveries[0])
        await set_aside.keep(self._bus, self._service, original, one.hub_id)

    async def _put_off(self, deliveries: list[Delivery]) -> None:
        if not deliveries:
            return
        try:
            await self._held_back.add(deliveries)
        except Problem:
            self._consumer.leave(deliveries)
            return
        await self._consumer.acknowledge(deliveries)
        _held_back.add(len(deliveries), {"how": "put_off"})

    async def _store_in_spare_time(self, deliveries: list[Delivery]) -> None:
        if time.monotonic() - self._busy_at < BUSY_FOR.total_seconds():
            await asyncio.sleep(BUSY_FOR.total_seconds())
        await self._store_out_of_turn(deliveries)

    async def _store_out_of_turn(self, deliveries: list[Delivery]) -> None:
        waiting = []
        for delivery in deliveries:
            hub_id = delivery.subject.partition(".")[2]
            if _is_for_ingest(hub_id, delivery):
                continue
            heard = self._hear(hub_id, delivery)
            if heard and isinstance(heard.message, Echo):
                await self._answer_echo(hub_id, heard.message)
            else:
                waiting.append(QueuedMessage(hub_id, heard, [delivery]))
        if waiting:
            await self._settle([waiting], math.inf)

    async def _answer_echo(self, hub_id: str, echo: Echo) -> None:
        with suppress(Problem):  # The hub asks again.
            reply = EchoReply(nonce=echo.nonce, time=times.now())
            await self._bus.send(hub_id, self._channel, reply)

    def _hear(self, hub_id: str, delivery: Delivery) -> FromHub[_Up] | None:
        try:
            message = _read(self._messages, delivery.payload)
        except ValidationError:
            return None
        return FromHub(hub_id, datetime.fromtimestamp(delivery.at, UTC), message)

    def _fault_in(self, unreadable: QueuedMessage[_Up]) -> object:
        try:
            _read(self._messages, unreadable.deliveries[0].payload)
        except ValidationError as error:
            return error.errors()[0]["loc"], error.errors()[0]["type"]
        return None

    async def _replay(self, original: OriginalMessage) -> ReplayResult:
        message = _read(self._messages, original.payload)
        if not isinstance(message, _WORTH_REPLAYING):
            return ReplayResult.OUTDATED
        await self._store([FromHub(original.subject.partition(".")[2], original.at, message)])
        return ReplayResult.REPLAYED


def _is_for_ingest(hub_id: str, delivery: Delivery) -> bool:
    """Whether only ingest needs the message: its own tick, or an oversized one that it reports."""
    return hub_id == "tick" or len(delivery.payload) > MAX_PAYLOAD_BYTES


def _read(messages: TypeAdapter[_Up], payload: bytes) -> _Up:
    """Parse a message, replacing invalid text.

    A name with a stray byte or half a surrogate pair must not cost the whole message.
    """
    try:
        return messages.validate_json(payload)
    except ValidationError as error:
        if error.errors()[0]["type"] != "json_invalid":
            raise
        try:
            text = json.dumps(json.loads(payload.decode(errors="replace")), ensure_ascii=False)
        except (ValueError, RecursionError):
            raise error from None
    return messages.validate_json(text.encode(errors="replace"))
