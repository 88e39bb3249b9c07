"""Wires the gateway together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import timedelta

from grpc_health.v1 import health

from hearthbeat.common.v1.common_pb2 import NotificationRaised, TagUsed
from hearthbeat.ingest.v1.ingest_pb2_grpc import IngestServiceStub
from hearthbeat.liveness.v1.liveness_pb2 import CheckInRequest
from hearthbeat.liveness.v1.liveness_pb2_grpc import LivenessServiceStub
from hearthbeat.routines.v1.routines_pb2_grpc import RoutinesServiceStub
from hearthbeat_chassis import rpc_server, times
from hearthbeat_chassis.errors import Problem
from hearthbeat_chassis.periodic import every, until_available
from hearthbeat_chassis.rpc_client import dial
from hearthbeat_gateway.accounts.credentials import Passwords
from hearthbeat_gateway.accounts.link_delivery import LinkDelivery
from hearthbeat_gateway.accounts.oidc import Provider
from hearthbeat_gateway.audit import background as audit_tasks
from hearthbeat_gateway.notifications.courier import Courier
from hearthbeat_gateway.rate_limits import AppLimits
from hearthbeat_gateway.screen_updates.feed import ScreenFeed
from hearthbeat_gateway.sealer import Sealer
from hearthbeat_gateway.settings import Settings
from hearthbeat_gateway.store import accounts, inbox, retention
from hearthbeat_gateway.web import app, server
from hearthbeat_gateway.web.handler import GatewayParts, Peers
from hearthbeat_gateway.webhooks import background as webhook_tasks
from hearthbeat_streams.consumers import consume_events
from hearthbeat_streams.runtime import Runtime, running

CHECK_IN_INTERVAL = timedelta(seconds=10)


@asynccontextmanager
async def start(settings: Settings) -> AsyncIterator[str]:
    """Run the gateway, and yield its HTTP address."""
    async with (
        running("gateway", settings) as runtime,
        dial(settings.ingest_address, settings) as ingest,
        dial(settings.liveness_address, settings) as liveness,
        dial(settings.routines_address, settings) as routines,
    ):
        database = runtime.database
        parts = GatewayParts(
            database=database,
            peers=Peers(
                IngestServiceStub(ingest),
                LivenessServiceStub(liveness),
                RoutinesServiceStub(routines),
            ),
            passwords=Passwords(),
            sealer=Sealer.of(settings),
            account_settings=settings,
            links=LinkDelivery(database, settings, runtime.spawn),
            provider=Provider(settings) if settings.oidc_issuer else None,
            app_limits=AppLimits(database, settings.app_requests_per_minute),
            feed=ScreenFeed(runtime.bus),
            webhooks_due=asyncio.Event(),
            stopping=asyncio.Event(),
        )
        await until_available(
            lambda: accounts.ensure_first_staff(database, parts.passwords, settings, times.now())
        )
        runtime.spawn(parts.feed.run())
        webhook_tasks.start(runtime, parts.sealer, parts.webhooks_due)
        runtime.spawn(audit_tasks.run(parts, timedelta(days=settings.audit_retention_days)))
        _start_background_work(runtime, parts, timedelta(days=settings.retention_days))
        async with (
            server.serve(app.build(parts), settings, runtime) as address,
            rpc_server.serve(settings, health.SERVICE_NAME, lambda _: None),
        ):
            runtime.spawn(every(CHECK_IN_INTERVAL, lambda: _check_in(parts)))
            try:
                yield address
            finally:
                parts.stopping.set()
                parts.feed.end_streams()


async def _check_in(parts: GatewayParts) -> None:
    """Tell liveness that connectors can poll, so that our outage is not taken for theirs."""
    with suppress(Problem):
        await parts.database.check()
        await parts.peers.liveness.CheckIn(CheckInRequest())


def _start_background_work(runtime: Runtime, parts: GatewayParts, keep: timedelta) -> None:
    database = runtime.database
    services = parts.account_settings.notification_services
    courier = Courier(database, runtime.spawn, parts.sealer, services)

    async def file(raised: NotificationRaised) -> None:
        await inbox.file(database, raised, times.now())
        courier.wake.set()

    async def use_tag(used: TagUsed) -> None:
        await inbox.use_tag(database, used, times.now())
        courier.wake.set()

    runtime.spawn(courier.run())
    runtime.spawn(
        consume_events(runtime.bus, "gateway", {NotificationRaised: file, TagUsed: use_tag})
    )
    runtime.spawn(every(retention.INTERVAL, lambda: retention.prune(database, keep, times.now())))
