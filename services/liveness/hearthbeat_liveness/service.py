"""Wires the liveness service together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta
from functools import partial

from hearthbeat.ingest.v1.ingest_pb2_grpc import IngestServiceStub
from hearthbeat.liveness.v1.liveness_pb2_grpc import add_LivenessServiceServicer_to_server
from hearthbeat_chassis import rpc_server
from hearthbeat_chassis.periodic import every, until_available
from hearthbeat_chassis.rpc_client import dial
from hearthbeat_liveness import (
    checkpoints,
    events,
    hub_route,
    node_route,
    own_things_sync,
    route_sweep,
    sweeps,
)
from hearthbeat_liveness.direct_requests import DirectRequest
from hearthbeat_liveness.hub_message_parser import FROM_HUB
from hearthbeat_liveness.readings import packer
from hearthbeat_liveness.rechecks import Rechecks
from hearthbeat_liveness.rpc import Liveness
from hearthbeat_liveness.settings import Settings
from hearthbeat_liveness.store.home import Chore, Store
from hearthbeat_model.topics import Channel
from hearthbeat_streams.consumers import consume_events
from hearthbeat_streams.hub_reader import consume_hubs
from hearthbeat_streams.runtime import running

NAME = "liveness"
FULL_NAME = "hearthbeat.liveness.v1.LivenessService"


@asynccontextmanager
async def start(settings: Settings) -> AsyncIterator[str]:
    async with (
        dial(settings.ingest_address, settings) as channel,
        running(NAME, settings) as runtime,
    ):
        ingest, store = IngestServiceStub(channel), Store(runtime.database, runtime.bus)

        # Once before anything is served, so that a restored state never reads as fresh.
        replicas = settings.stream_replicas
        await until_available(partial(checkpoints.take, store, replicas, starting=True))
        runtime.spawn(checkpoints.keep_taking(store, replicas))

        rechecks = Rechecks(
            store,
            lambda due: DirectRequest(store, ingest, due[0].home_id).refresh(due),
            runtime.spawn,
        )

        from_hubs = node_route.Receiver(store, ingest).receive
        runtime.spawn(
            consume_hubs(runtime.bus, NAME, Channel.THINGS, FROM_HUB, from_hubs, hub_route.POLICY)
        )
        runtime.spawn(consume_events(runtime.bus, NAME, events.handlers(store)))

        for chore, sweep in (
            (Chore.RECHECK, rechecks.start_due),
            (Chore.TELL, partial(sweeps.tell_households, store)),
            (Chore.EXPIRE, partial(sweeps.expire_jobs, store)),
            (Chore.RESYNC, partial(checkpoints.resync_due, store)),
            (Chore.RESYNC_NODES, partial(checkpoints.resync_due_nodes, store)),
            (Chore.HOLD, partial(own_things_sync.repeat_due, store)),
        ):
            runtime.spawn(every(sweeps.INTERVAL, sweep, store.wake[chore]))
        runtime.spawn(every(sweeps.INTERVAL, partial(route_sweep.look_at_due, store, ingest)))
        record_stale = partial(sweeps.record_stale, store)
        runtime.spawn(every(sweeps.STALE_INTERVAL, record_stale, store.wake[Chore.RECORD_STALE]))
        retention = timedelta(days=settings.retention_days)
        runtime.spawn(every(sweeps.PRUNE_INTERVAL, partial(sweeps.prune, store, retention)))
        runtime.spawn(every(packer.PRUNE_INTERVAL, partial(packer.prune, store, retention)))
        pack = partial(packer.pack_due, store)
        runtime.spawn(every(packer.INTERVAL, pack, store.wake[Chore.PACK]))

        register = partial(
            add_LivenessServiceServicer_to_server, Liveness(store, ingest, retention)
        )
        async with rpc_server.serve(settings, FULL_NAME, register) as address:
            yield address
