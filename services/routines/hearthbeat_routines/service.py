"""Wires the routines service together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta
from functools import partial

from hearthbeat.ingest.v1.ingest_pb2_grpc import IngestServiceStub
from hearthbeat.liveness.v1.liveness_pb2_grpc import LivenessServiceStub
from hearthbeat.routines.v1.routines_pb2_grpc import add_RoutinesServiceServicer_to_server
from hearthbeat_chassis import rpc_server, times
from hearthbeat_chassis.periodic import every, until_available
from hearthbeat_chassis.rpc_client import dial
from hearthbeat_model.topics import Channel
from hearthbeat_routines import events, receipt_poll, restores, sweeps
from hearthbeat_routines.core.sanitizer import HUB_MESSAGE
from hearthbeat_routines.editor import Editor
from hearthbeat_routines.effects import EffectForwarder
from hearthbeat_routines.intake import POLICY, Intake
from hearthbeat_routines.layouts import LayoutFollower
from hearthbeat_routines.presenter import Presenter
from hearthbeat_routines.rehearser import Rehearser
from hearthbeat_routines.replacer import Replacer
from hearthbeat_routines.rpc import RoutinesService
from hearthbeat_routines.settings import NAME, Settings
from hearthbeat_routines.starter import Starter
from hearthbeat_routines.store.retention import prune
from hearthbeat_streams.consumers import consume_events
from hearthbeat_streams.hub_reader import consume_hubs
from hearthbeat_streams.runtime import Runtime, running

FULL_NAME = "hearthbeat.routines.v1.RoutinesService"
PRUNE_INTERVAL = timedelta(hours=1)


@asynccontextmanager
async def start(settings: Settings) -> AsyncIterator[str]:
    async with (
        dial(settings.ingest_address, settings) as to_ingest,
        dial(settings.liveness_address, settings) as to_liveness,
        running(NAME, settings) as runtime,
    ):
        liveness = LivenessServiceStub(to_liveness)
        forwarder, layouts = EffectForwarder(runtime, liveness), LayoutFollower(runtime, liveness)
        intake = Intake(runtime, forwarder)
        retention = timedelta(days=settings.retention_days)
        # Check for a restore before anything can offer a queued run to a hub.
        await until_available(partial(restores.check, runtime, settings.stream_replicas))
        runtime.spawn(restores.keep_checking(runtime, settings.stream_replicas))
        runtime.spawn(
            consume_events(runtime.bus, NAME, events.handlers(runtime, forwarder, layouts))
        )
        runtime.spawn(layouts.keep_up())
        runtime.spawn(
            consume_hubs(runtime.bus, NAME, Channel.RUNS, HUB_MESSAGE, intake.store, POLICY)
        )
        runtime.spawn(_keep_time(runtime))
        runtime.spawn(
            every(PRUNE_INTERVAL, lambda: prune(runtime.database, retention, times.now()))
        )

        editor, starter = Editor(runtime, liveness), Starter(runtime, IngestServiceStub(to_ingest))
        service = RoutinesService(
            runtime.database,
            editor,
            starter,
            Presenter(runtime.database, liveness),
            Replacer(runtime, liveness),
            Rehearser(runtime, liveness, starter.ingest),
        )
        register = partial(add_RoutinesServiceServicer_to_server, service)
        async with rpc_server.serve(settings, FULL_NAME, register) as address:
            yield address


async def _keep_time(runtime: Runtime) -> None:
    await receipt_poll.of_homes_with_queues(runtime)
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(every(sweeps.INTERVAL, partial(sweeps.sweep, runtime)))
        tasks.create_task(receipt_poll.of_all_homes(runtime))
