"""Wires ingest together."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import timedelta
from functools import partial

from hearthbeat.gateway.v1.events_pb2 import PropertyChanged, PropertyDeleted
from hearthbeat.ingest.v1.ingest_pb2 import (
    DESCRIPTOR,
    DeviceDeleted,
    DeviceReleased,
    HubHeldBack,
    MessageSetAside,
)
from hearthbeat.ingest.v1.ingest_pb2_grpc import add_IngestServiceServicer_to_server
from hearthbeat.routines.v1.routines_pb2 import HubEmptied
from hearthbeat_chassis import rpc_server
from hearthbeat_chassis.periodic import every, until_available
from hearthbeat_ingest import event_handlers, retention, set_aside_messages
from hearthbeat_ingest.broker import eviction, retained, roll_call, streams
from hearthbeat_ingest.broker.callout import Callout
from hearthbeat_ingest.broker.fault_watch import FaultWatch
from hearthbeat_ingest.broker.nodes import BrokerNodes
from hearthbeat_ingest.broker.ticks import Ticker
from hearthbeat_ingest.broker.tokens import Signer
from hearthbeat_ingest.core.mishaps import Mishap
from hearthbeat_ingest.intake import Intake
from hearthbeat_ingest.rpc import Ingest
from hearthbeat_ingest.settings import Settings
from hearthbeat_ingest.store import due_work, fleet_counts, gap_records, network_cuts
from hearthbeat_ingest.sweep import sweep
from hearthbeat_streams.consumers import EventHandlers, consume_events
from hearthbeat_streams.platform_bus import PlatformBus
from hearthbeat_streams.runtime import Runtime, running

FULL_NAME = DESCRIPTOR.services_by_name["IngestService"].full_name
# Workers are woken when something is due, and the intake by each tick. This interval is only a
# backstop.
UNPROMPTED = timedelta(minutes=10)


@asynccontextmanager
async def start(settings: Settings) -> AsyncIterator[str]:
    """Yield the gRPC address once devices can connect."""
    async with AsyncExitStack() as stack:
        as_system = settings.model_copy(update={"nats_url": settings.nats_system_url})
        system = (
            await stack.enter_async_context(PlatformBus.connect("ingest-system", as_system))
        ).client
        runtime = await stack.enter_async_context(running("ingest", settings))
        database, layout = runtime.database, streams.layout(settings.partitions)
        await until_available(lambda: _prepare(runtime, layout))

        ticker = Ticker(runtime.bus.client, system, layout)
        on_due = _start_workers(
            runtime, BrokerNodes(system), timedelta(days=settings.retention_days)
        )
        intake = Intake(database, runtime.bus, ticker, on_due)
        callout = Callout(
            database, Signer(settings.signing_seed.get_secret_value()), intake.expect_messages
        )
        await callout.subscribe(system)
        ticker.report(fit=True)
        handlers: EventHandlers = {
            PropertyChanged: partial(event_handlers.home_changed, database),
            PropertyDeleted: partial(event_handlers.home_deleted, database),
            HubEmptied: partial(event_handlers.hub_emptied, database, runtime.bus),
            DeviceReleased: partial(retained.forget, runtime.bus),
            DeviceDeleted: partial(retained.forget, runtime.bus),
            MessageSetAside: partial(event_handlers.note_mishap, database, Mishap.SET_ASIDE),
            HubHeldBack: partial(event_handlers.note_mishap, database, Mishap.HELD_BACK),
        }
        await set_aside_messages.accept_offers(database, runtime.bus)
        runtime.spawn(callout.run())
        runtime.spawn(every(fleet_counts.ADD_UP_INTERVAL, partial(fleet_counts.add_up, database)))
        runtime.spawn(every(network_cuts.PROLONG_INTERVAL, partial(network_cuts.prolong, database)))
        runtime.spawn(every(UNPROMPTED, callout.note_refusals, callout.refused))
        runtime.spawn(FaultWatch(BrokerNodes(system), ticker).run())
        runtime.spawn(ticker.run(intake.ticked))
        runtime.spawn(every(UNPROMPTED, intake.take_in, intake.wake))
        runtime.spawn(consume_events(runtime.bus, "ingest", handlers))

        servicer = Ingest(database, runtime.bus, BrokerNodes(system), settings, intake.wake.set)
        register = partial(add_IngestServiceServicer_to_server, servicer)
        yield await stack.enter_async_context(rpc_server.serve(settings, FULL_NAME, register))


async def _prepare(runtime: Runtime, layout: list[streams.Stream]) -> None:
    await streams.declare(runtime.bus, layout)
    async with runtime.database.write() as connection:
        await gap_records.adopt(connection, [stream.name for stream in layout])
        await due_work.add_chores(connection)


def _start_workers(
    runtime: Runtime, nodes: BrokerNodes, keep: timedelta
) -> Callable[[due_work.DueWork], None]:
    """Give each kind of work a task, and return the function that wakes those that are due."""
    database = runtime.database

    def worker(work: Callable[[], Awaitable[timedelta | None]]) -> asyncio.Event:
        wake = asyncio.Event()
        runtime.spawn(every(UNPROMPTED, work, wake))
        return wake

    sweeper = worker(partial(sweep, database, runtime.bus.send))
    asker = worker(partial(roll_call.ask_about_goodbyes, database, nodes))
    caller = worker(partial(roll_call.call_everyone, database, nodes))
    evictor = worker(partial(eviction.evict, database, nodes, runtime.bus))
    revoker = worker(partial(event_handlers.revoke_overdue_hubs, database))
    pruner = worker(partial(retention.forget_the_past, database, keep))

    def wake_those(due: due_work.DueWork) -> None:
        for is_due, wake in (
            (due.sweep, sweeper),
            (due.questions, asker),
            (due.chores, caller),
            (due.chores, pruner),
            (due.evictions, evictor),
            (due.revocations, revoker),
        ):
            if is_due:
                wake.set()

    return wake_those
