"""Sends jobs to a home's hub and nodes, each once. A connector polls for its jobs instead."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from hearthbeat.common.v1.common_pb2 import STATUS_OFFLINE
from hearthbeat.ingest.v1.ingest_pb2 import GetDevicesRequest, GetHubRequest
from hearthbeat_chassis.errors import Problem
from hearthbeat_chassis.times import from_timestamp
from hearthbeat_liveness.core import jobs as rules
from hearthbeat_liveness.core.jobs import Job
from hearthbeat_liveness.core.route import NODE_LEFT, NODE_OFFLINE
from hearthbeat_liveness.core.thing import HUB, Thing, is_sent_to, node_of, node_route_id
from hearthbeat_liveness.store import jobs
from hearthbeat_liveness.store.home import Store
from hearthbeat_model.connectors import SetOperation
from hearthbeat_model.document import Message
from hearthbeat_model.run import ActionResult
from hearthbeat_model.thing_messages import Command, Read
from hearthbeat_model.topics import Channel

if TYPE_CHECKING:
    from hearthbeat.ingest.v1.ingest_pb2_grpc import IngestServiceAsyncStub


class Recipients:
    """The hub and the nodes that one request in one home may go to, as ingest sees them now."""

    def __init__(self, store: Store, ingest: "IngestServiceAsyncStub", home_id: str) -> None:
        self._store = store
        self._ingest = ingest
        self._home_id = home_id
        self._refusals: dict[str, str | None] = {HUB: "no_hub"}
        """For each route, the reason why nothing can be sent there, or None."""
        self.hub_id = ""

    async def find(self, targets: Sequence[Thing]) -> None:
        routes = {thing.route for thing in targets}
        if HUB in routes:
            await self._find_hub()
        if node_ids := list(filter(None, map(node_of, routes))):
            await self._find_nodes(node_ids)

    def unless_refused(self, job: Job) -> Job:
        # A wait for a coffee machine sends nothing.
        if job.result or job.taken_at or not (refusal := self._refusals.get(job.route)):
            return job
        return job.ending(ActionResult.FAILED, refusal)

    async def send(self, queued: Sequence[Job], reading_time: timedelta = timedelta()) -> None:
        """Send the open jobs. A command expires `reading_time` before its job does."""
        by_route: defaultdict[str, list[Job]] = defaultdict(list)
        for job in queued:
            if is_sent_to(job.route) and not (job.result or job.taken_at):
                by_route[job.route].append(job)
        unsent = []
        for route, own in by_route.items():
            device_id, messages = node_of(route) or self.hub_id, _messages(own, reading_time)
            try:
                await self._store.bus.send(device_id, Channel.THINGS, *messages)
            except Problem:
                unsent += [job.ending(ActionResult.FAILED, "queue_failed") for job in own]
        if unsent:
            async with self._store.home(self._home_id) as home:
                await jobs.finish(home, unsent)

    async def _find_hub(self) -> None:
        answer = await self._ingest.GetHub(GetHubRequest(property_id=self._home_id))
        if answer.HasField("device"):
            hub, offline = answer.device, answer.device.status == STATUS_OFFLINE
            seen = from_timestamp(hub.last_seen) if hub.HasField("last_seen") else None
            self.hub_id = hub.id
            self._refusals[HUB] = rules.hub_refusal(offline, seen, self._store.now())

    async def _find_nodes(self, ids: Sequence[str]) -> None:
        """A released node is refused at once, though the event that says so may be on its way."""
        self._refusals |= dict.fromkeys(map(node_route_id, ids), NODE_LEFT)
        for node in (await self._ingest.GetDevices(GetDevicesRequest(ids=ids))).items:
            if node.property_id == self._home_id:
                refusal = NODE_OFFLINE if node.status == STATUS_OFFLINE else None
                self._refusals[node_route_id(node.id)] = refusal


def _messages(for_one: Sequence[Job], reading_time: timedelta) -> list[Message]:
    messages: list[Message] = []
    reads: defaultdict[tuple[str, datetime], list[str]] = defaultdict(list)
    for job in for_one:
        if isinstance(job.operation, SetOperation):
            messages.append(
                Command(
                    id=job.id,
                    address=job.address,
                    set=job.operation.set,
                    transition_seconds=job.operation.transition_seconds,
                    expires_at=job.deadline - reading_time,
                )
            )
        else:
            reads[job.id, job.deadline].append(job.address)
    for (read_id, deadline), addresses in reads.items():
        messages.append(Read(id=read_id, addresses=tuple(addresses), expires_at=deadline))
    return messages
