"""Refreshes and direct commands: queue the jobs, send them, and wait for their ends."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from hearthbeat.liveness.v1 import liveness_pb2 as pb
from hearthbeat_chassis.ids import new_id
from hearthbeat_liveness import render, signals, tables
from hearthbeat_liveness.core import jobs as rules
from hearthbeat_liveness.core.jobs import Job
from hearthbeat_liveness.core.refresh import Check, CheckResult, Refresh
from hearthbeat_liveness.core.thing import HUB, Thing, is_sent_to
from hearthbeat_liveness.errors import KEY_REUSED
from hearthbeat_liveness.recipients import Recipients
from hearthbeat_liveness.store import jobs, things
from hearthbeat_liveness.store.home import Store, zone_of
from hearthbeat_model.connectors import ReadOperation, SetOperation
from hearthbeat_model.wanted_state import Order

if TYPE_CHECKING:
    from hearthbeat.ingest.v1.ingest_pb2_grpc import IngestServiceAsyncStub

# With the longest addresses, this many reads still fit the broker's limit on a payload.
READS_PER_MESSAGE = 150


class DirectRequest:
    """One refresh or command, in one home."""

    def __init__(self, store: Store, ingest: "IngestServiceAsyncStub", home_id: str) -> None:
        self._store = store
        self._home_id = home_id
        self._waiter = new_id("ask")
        self._recipients = Recipients(store, ingest, home_id)
        self._reading_time = timedelta()

    async def refresh(self, targets: Sequence[Thing]) -> list[pb.Endpoint]:
        store, by_id = self._store, {thing.id: thing for thing in targets}
        refresh = Refresh(targets, store.now())
        await self._recipients.find([thing for thing in targets if thing.can_be_read])
        asked: dict[str, Job] = {}
        async with signals.subscribed(store.bus.client, self._waiter) as pause:
            while not refresh.is_over(store.now()):
                if due := [by_id[id] for id in refresh.take_due(store.now())]:
                    asked |= {job.thing_id: job for job in await self._read(due, refresh)}
                await pause(min([refresh.next_due(), *(job.deadline for job in asked.values())]))
                for job in await self._ended(list(asked.values())):
                    del asked[job.thing_id]
                    refresh.ended(job.thing_id, job.result or "", job.reason, store.now())
        if unreachable := refresh.unreachable():
            async with store.home(self._home_id) as home:
                await things.mark_unreachable(home, unreachable, refresh.began)
        return await self._verdicts(refresh)

    async def command(
        self, target_id: str, targets: Sequence[Thing], order: Order, idempotency_key: str
    ) -> list[pb.CommandOutcome]:
        """Set on each thing what it can take of the order. A repeated key sends nothing."""
        fingerprint = _digest(target_id, *order.model_dump(exclude_none=True).values())
        if idempotency_key:
            self._waiter = _digest(self._home_id, idempotency_key)
        await self._recipients.find(targets)
        async with signals.subscribed(self._store.bus.client, self._waiter) as pause:
            async with self._store.home(self._home_id) as home:
                earlier = await jobs.find(home.connection, tables.jobs.c.waiter == self._waiter)
                if earlier and earlier[0].fingerprint != fingerprint:
                    raise KEY_REUSED()
                new = [] if earlier else self._writes(targets, order, fingerprint)
                await jobs.add(home, new)
            await self._recipients.send(new, self._reading_time)
            asked = earlier or new
            ended = {job.thing_id: job for job in asked if job.result}
            while pending := [job for job in asked if job.thing_id not in ended]:
                await pause(min(job.deadline for job in pending))
                ended |= {job.thing_id: job for job in await self._ended(pending)}
        names = {thing.id: thing.name for thing in targets}
        members = await self.at([m["address"] for job in ended.values() for m in job.members or ()])
        return [
            render.outcome(ended[id], names.get(id, "The thing"), members) for id in sorted(ended)
        ]

    async def at(self, addresses: Sequence[str]) -> list[Thing]:
        """The hub's things that have these addresses."""
        if not addresses:
            return []
        column = tables.things.c
        where = (things.PRESENT, column.route == HUB, column.address.in_(addresses))
        async with self._store.read() as connection:
            return await things.of_home(connection, self._home_id, *where)

    def _job(self, thing: Thing, operation: ReadOperation | SetOperation, now: datetime) -> Job:
        job = Job(
            home_id=self._home_id,
            id=new_id("job"),
            address=thing.address,
            thing_id=thing.id,
            route=thing.route,
            operation=operation,
            created_at=now,
            deadline=now + rules.wait_for(thing),
            waiter=self._waiter,
        )
        return self._recipients.unless_refused(rules.admitted(job, thing, now))

    def _writes(self, targets: Sequence[Thing], order: Order, fingerprint: str) -> list[Job]:
        writes, now = [], self._store.now()
        self._reading_time = rules.READING_TIME_PER_ANSWER * (len(targets) - 1)
        for thing in targets:
            job = self._job(thing, rules.share_of(order, thing), now)
            if job.route == HUB:
                job = rules.within_features(job, thing.traits, self._recipients.hub_id)
            deadline = job.deadline + self._reading_time if is_sent_to(job.route) else job.deadline
            writes.append(replace(job, fingerprint=fingerprint, deadline=deadline))
        return writes

    async def _read(self, targets: Sequence[Thing], refresh: Refresh) -> list[Job]:
        operation, round_id = ReadOperation(kind="read"), new_id("read")
        async with self._store.home(self._home_id) as home:
            reads, numbers = [], dict[str, int]()
            for index, thing in enumerate(targets):
                job = self._job(thing, operation, home.now)
                if is_sent_to(thing.route):
                    # Two routes may use one address, so each has ids of its own.
                    route = numbers.setdefault(thing.route, len(numbers))
                    window, part = rules.wait_for(thing).seconds, index // READS_PER_MESSAGE
                    job = replace(job, id=f"{round_id}_{route}_{window}_{part}")
                reads.append(replace(job, deadline=refresh.give_up_at(job.deadline)))
            await jobs.add(home, reads)
        await self._recipients.send(reads)
        return reads

    async def _ended(self, pending: Sequence[Job]) -> list[Job]:
        """The `pending` jobs that have ended, by an answer or by their deadline."""
        now = self._store.now()
        if any(job.deadline <= now for job in pending):
            async with self._store.home(self._home_id) as home:
                await jobs.expire(home)
        async with self._store.read() as connection:
            return await jobs.ended_among(connection, pending)

    async def _verdicts(self, refresh: Refresh) -> list[pb.Endpoint]:
        checks = refresh.checks
        named = tables.things.c.id.in_(list(checks))
        async with self._store.read() as connection:
            zone = await zone_of(connection, self._home_id)
            found = await things.of_home(connection, self._home_id, things.PRESENT, named)
        verdicts, now = [], self._store.now()
        ids = {thing.address: thing.id for thing in found if thing.route == HUB}
        for thing in found:
            check, reported = checks[thing.id], thing.state_updated_at
            if thing.enabled and (members := thing.traits.members):
                check = refresh.of_group(ids[address] for address in members if address in ids)
            if check.result is CheckResult.NO_ANSWER and reported and reported >= refresh.began:
                check = Check(CheckResult.ANSWERED)
            verdicts.append(render.checked(render.thing(thing, zone, now), check))
        return verdicts


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]
