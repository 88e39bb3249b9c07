"""IngestService. The gateway has decided who may call."""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from pydantic import TypeAdapter
from sqlalchemy import select, tuple_
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat.common.v1.common_pb2 import Scope, Span
from hearthbeat.ingest.v1 import ingest_pb2 as pb
from hearthbeat.ingest.v1.ingest_pb2_grpc import IngestServiceServicer
from hearthbeat_chassis import paging, times
from hearthbeat_chassis.database import Database
from hearthbeat_chassis.errors import NOT_FOUND
from hearthbeat_ingest import attention, checks, errors, fleet, render, set_aside_messages
from hearthbeat_ingest.broker.nodes import BrokerNodes
from hearthbeat_ingest.core import access
from hearthbeat_ingest.core.evidence import NEVER
from hearthbeat_ingest.core.gaps import gaps_between, joined
from hearthbeat_ingest.factory import claims, device_batches, releases
from hearthbeat_ingest.settings import Settings
from hearthbeat_ingest.store import gap_records, judged_devices, lookup, registration, registry
from hearthbeat_ingest.store.device_writes import ColumnValues, update_each
from hearthbeat_ingest.tables import devices, homes, status_changes
from hearthbeat_model.document import is_id
from hearthbeat_model.topics import topic_prefix
from hearthbeat_records import history
from hearthbeat_streams.platform_bus import PlatformBus

_BY_AGE = TypeAdapter(tuple[float, str])


class Ingest(IngestServiceServicer):
    def __init__(
        self,
        database: Database,
        bus: PlatformBus,
        nodes: BrokerNodes,
        settings: Settings,
        on_change: Callable[[], None],
    ) -> None:
        self._database = database
        self._bus = bus
        self._nodes = nodes
        self._settings = settings
        self._on_change = on_change

    async def CreateDevice(
        self, request: pb.CreateDeviceRequest, context: object
    ) -> pb.CreateDeviceResponse:
        name, kind, now = checks.name(request.name), checks.kind(request.kind), time.time()
        grace = request.grace_seconds if request.HasField("grace_seconds") else None
        registry.check_grace(kind, grace)
        wanted = registration.NewDevice(
            request.property_id,
            name,
            kind,
            grace,
            request.relay_id or None,
            by_owner=checks.by_owner(request, request.property_id),
            idempotency_key=request.idempotency_key,
        )
        secret = self._settings.signing_seed.get_secret_value()
        async with self._database.write() as connection:
            device_id, password = await registration.create(connection, wanted, secret, now)
            device = render.device(await lookup.find(connection, device_id), now)
        if request.relay_id:
            self._on_change()
        return pb.CreateDeviceResponse(device=device, mqtt=self._credentials(device_id, password))

    async def GetDevice(
        self, request: pb.GetDeviceRequest, context: object
    ) -> pb.GetDeviceResponse:
        async with self._database.read() as connection:
            judged = await lookup.find(connection, request.id, request.scope)
        return pb.GetDeviceResponse(device=render.device(judged, time.time()))

    async def GetDevices(
        self, request: pb.GetDevicesRequest, context: object
    ) -> pb.GetDevicesResponse:
        named, now = devices.c.id.in_(list(filter(is_id, request.ids))), time.time()
        async with self._database.read() as connection:
            found = await judged_devices.many(connection, judged_devices.DEVICES.where(named), now)
        return pb.GetDevicesResponse(items=[render.device(each, now) for each in found])

    async def ListDevices(
        self, request: pb.ListDevicesRequest, context: object
    ) -> pb.ListDevicesResponse:
        if not is_id(request.property_id):
            raise NOT_FOUND(what="home")
        order = (devices.c.created_at, devices.c.id)
        query = judged_devices.DEVICES.where(devices.c.home_id == request.property_id)
        if last := paging.after(request.page, _BY_AGE):
            query = query.where(tuple_(*order) > last)
        query = query.order_by(*order).limit(paging.size(request.page) + 1)
        now = time.time()
        async with self._database.read() as connection:
            found = await judged_devices.many(connection, query, now)
        page, token = paging.cut(
            request.page, found, lambda each: (each.row.created_at, each.row.id), render.weight
        )
        items = [render.device(each, now) for each in page]
        return pb.ListDevicesResponse(items=items, next_page_token=token)

    async def UpdateDevice(
        self, request: pb.UpdateDeviceRequest, context: object
    ) -> pb.UpdateDeviceResponse:
        now = time.time()
        async with self._changing(request.id, request.scope) as (connection, home, (row, *_)):
            if home is None:
                raise errors.NOT_CLAIMED()
            change: ColumnValues = {}
            if request.HasField("name"):
                change |= registry.naming(checks.name(request.name))
            if request.HasField("grace_seconds"):
                grace = request.grace_seconds or None
                registry.check_grace(row.kind, grace)
                change |= {"grace_seconds": grace, "sweep_at": NEVER}
            await update_each(connection, {row.id: change})
            if request.HasField("relay_id"):
                await registry.set_relay(connection, row, request.relay_id or None, now)
            device = render.device(await lookup.find(connection, row.id), now)
        return pb.UpdateDeviceResponse(device=device)

    async def DeleteDevice(
        self, request: pb.DeleteDeviceRequest, context: object
    ) -> pb.DeleteDeviceResponse:
        async with self._changing(request.id, request.scope) as (connection, home, judged):
            if home is None:
                raise errors.NOT_CLAIMED()
            checks.spare_home_hub(judged.row, request, "delete it")
            if judged.row.serial:
                await releases.release(connection, home, judged, time.time())
            else:
                await registry.remove(connection, home, judged.row, time.time())
        return pb.DeleteDeviceResponse()

    async def RotateCredentials(
        self, request: pb.RotateCredentialsRequest, context: object
    ) -> pb.RotateCredentialsResponse:
        password, now = access.new_password(), time.time()
        async with self._changing(request.id, request.scope) as (connection, _, (row, *_)):
            if row.serial and not request.scope.everything:
                raise errors.STAFF_NEEDED()
            checks.spare_home_hub(row, request, "give it a new password")
            await registry.set_password(connection, row.id, password, now)
            device = render.device(await lookup.find(connection, row.id), now)
        return pb.RotateCredentialsResponse(device=device, mqtt=self._credentials(row.id, password))

    async def CreateBatch(
        self, request: pb.CreateBatchRequest, context: object
    ) -> pb.CreateBatchResponse:
        wanted = device_batches.NewBatch(
            checks.model(request.model),
            checks.kind(request.kind),
            checks.serials(request.serials),
            request.idempotency_key,
        )
        batch, made = await device_batches.make(self._database, wanted)
        items = (
            pb.MadeDevice(
                serial=serial, id=id, claim_code=code, mqtt=self._credentials(id, password)
            )
            for serial, id, password, code in made
        )
        return pb.CreateBatchResponse(batch=batch, items=items)

    async def ListBatches(
        self, request: pb.ListBatchesRequest, context: object
    ) -> pb.ListBatchesResponse:
        return await device_batches.listed(self._database, request.page)

    async def DeleteBatch(
        self, request: pb.DeleteBatchRequest, context: object
    ) -> pb.DeleteBatchResponse:
        await device_batches.delete(self._database, request.id)
        self._on_change()
        return pb.DeleteBatchResponse()

    async def ClaimDevice(
        self, request: pb.ClaimDeviceRequest, context: object
    ) -> pb.ClaimDeviceResponse:
        wanted = claims.Claim(
            request.property_id,
            request.claim_code,
            checks.name(request.name) if request.HasField("name") else None,
            checks.by_owner(request, request.property_id),
            request.idempotency_key,
        )
        device = await claims.claim(self._database, self._nodes, wanted)
        self._on_change()
        return pb.ClaimDeviceResponse(device=device)

    async def ReleaseDevice(
        self, request: pb.ReleaseDeviceRequest, context: object
    ) -> pb.ReleaseDeviceResponse:
        async with self._changing(request.id, request.scope) as (connection, home, judged):
            if home is None:
                raise errors.NOT_CLAIMED()
            if not judged.row.serial:
                raise errors.NOT_FROM_A_BATCH()
            checks.spare_home_hub(judged.row, request, "release it")
            await releases.release(connection, home, judged, time.time())
        return pb.ReleaseDeviceResponse()

    async def RetireDevice(
        self, request: pb.RetireDeviceRequest, context: object
    ) -> pb.RetireDeviceResponse:
        async with self._changing(request.id, request.scope) as (connection, home, judged):
            if not judged.row.serial:
                raise errors.NOT_FROM_A_BATCH()
            if home is not None:
                await releases.release(connection, home, judged, time.time())
            await registry.erase(connection, devices.c.id == judged.row.id, time.time())
        return pb.RetireDeviceResponse()

    async def GetDeviceHistory(
        self, request: pb.GetDeviceHistoryRequest, context: object
    ) -> pb.GetDeviceHistoryResponse:
        now = times.now()
        since = history.window_start(request.since, now)
        async with self._database.read() as connection:
            await lookup.find(connection, request.id, request.scope)
            gaps = await _gaps(connection, since.timestamp())
            found = await history.read(
                connection, status_changes, request.id, request.page, since, now, gaps
            )
        return pb.GetDeviceHistoryResponse(history=found)

    async def GetFleet(self, request: pb.GetFleetRequest, context: object) -> pb.GetFleetResponse:
        return await fleet.answer(self._database, request)

    async def GetHub(self, request: pb.GetHubRequest, context: object) -> pb.GetHubResponse:
        if not is_id(request.property_id):
            raise NOT_FOUND(what="home")
        own = select(homes).where(homes.c.id == request.property_id)
        now = time.time()
        async with self._database.read() as connection:
            home = (await connection.execute(own)).first()
            hub = (
                await judged_devices.one(connection, home.hub_id, now)
                if home and home.hub_id
                else None
            )
        return pb.GetHubResponse(
            device=render.device(hub, now) if hub else None,
            revision=home.hub_revision if home else 0,
        )

    async def AssignHub(
        self, request: pb.AssignHubRequest, context: object
    ) -> pb.AssignHubResponse:
        async with self._database.write() as connection:
            home = await registry.lock_living_home(connection, request.property_id)
            await registry.assign_hub(connection, home, request.device_id)
        return pb.AssignHubResponse()

    async def ListGaps(self, request: pb.ListGapsRequest, context: object) -> pb.ListGapsResponse:
        async with self._database.read() as connection:
            return pb.ListGapsResponse(gaps=await _gaps(connection, request.since.seconds))

    async def ListAttention(
        self, request: pb.ListAttentionRequest, context: object
    ) -> pb.ListAttentionResponse:
        if not is_id(request.property_id):
            raise NOT_FOUND(what="home")
        now = time.time()
        async with self._database.read() as connection:
            found = await judged_devices.not_plainly_well(connection, request.property_id, now)
        items = render.attention_items(attention.of_home(found, now), now)
        return pb.ListAttentionResponse(items=items)

    async def ListSetAside(
        self, request: pb.ListSetAsideRequest, context: object
    ) -> pb.ListSetAsideResponse:
        return await set_aside_messages.listed(self._bus, request.page)

    async def ReplaySetAside(
        self, request: pb.ReplaySetAsideRequest, context: object
    ) -> pb.ReplaySetAsideResponse:
        result = await set_aside_messages.replay(self._database, self._bus, request.id)
        return pb.ReplaySetAsideResponse(result=result)

    async def DiscardSetAside(
        self, request: pb.DiscardSetAsideRequest, context: object
    ) -> pb.DiscardSetAsideResponse:
        await set_aside_messages.discard(self._database, self._bus, request.id)
        return pb.DiscardSetAsideResponse()

    @asynccontextmanager
    async def _changing(self, device_id: str, allowed: Scope) -> AsyncIterator[lookup.LockedDevice]:
        async with self._database.write() as connection:
            yield await lookup.hold(connection, device_id, allowed)
        self._on_change()

    def _credentials(self, device_id: str, password: str) -> pb.MqttCredentials:
        return pb.MqttCredentials(
            url=self._settings.mqtt_url,
            plain_url=self._settings.mqtt_plain_url,
            client_id=device_id,
            username=device_id,
            password=password,
            topic_prefix=topic_prefix(device_id),
        )


async def _gaps(connection: AsyncConnection, since: float) -> list[Span]:
    """The recorded gaps and, while the platform is not listening, the present one."""
    now = time.time()
    heard_to = await connection.scalar(select(gap_records.HEARD_TO)) or now
    gaps = await gap_records.gaps_since(connection, since)
    return [render.span(gap) for gap in joined([*gaps, *gaps_between([heard_to, now])])]
