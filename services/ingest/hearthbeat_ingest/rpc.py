"""IngestService. The gateway has decided who may call; this checks what they sent."""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError
from sqlalchemy import Row, or_, select, tuple_
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat.common.v1.common_pb2 import Scope, Span
from hearthbeat.ingest.v1 import ingest_pb2 as pb
from hearthbeat.ingest.v1.ingest_pb2_grpc import IngestServiceServicer
from hearthbeat_chassis import history, paging, scope, set_aside, times
from hearthbeat_chassis.bus import Bus
from hearthbeat_chassis.database import Database
from hearthbeat_chassis.errors import INVALID, NOT_FOUND
from hearthbeat_ingest import attention, errors, render, replaying
from hearthbeat_ingest.core import access
from hearthbeat_ingest.core.evidence import NEVER
from hearthbeat_ingest.core.kinds import Kind
from hearthbeat_ingest.core.listening import gaps_between, joined
from hearthbeat_ingest.core.status import Status
from hearthbeat_ingest.settings import Settings
from hearthbeat_ingest.store import creating, judging, listening_time, registry
from hearthbeat_ingest.store.recording import Changes, update_each
from hearthbeat_ingest.tables import devices, properties, status_changes
from hearthbeat_model.document import MAX_NAME_LENGTH, Name, is_id
from hearthbeat_model.topics import topic_prefix

_NAME: TypeAdapter[str] = TypeAdapter(Name)
_BY_ID = TypeAdapter(str)
_BY_SEQUENCE: TypeAdapter[int] = TypeAdapter(Annotated[int, Field(ge=0, lt=2**63)])
_BY_AGE = TypeAdapter(tuple[float, str])
_KINDS = {number: Kind(kind) for kind, number in render.KINDS.items()}
_STATUSES = {number: status for status, number in render.STATUSES.items()}
_HubChange = pb.CreateDeviceRequest | pb.DeleteDeviceRequest | pb.RotateCredentialsRequest


class Ingest(IngestServiceServicer):
    def __init__(
        self, database: Database, bus: Bus, settings: Settings, on_change: Callable[[], None]
    ) -> None:
        self._database = database
        self._bus = bus
        self._settings = settings
        self._on_change = on_change

    async def CreateDevice(
        self, request: pb.CreateDeviceRequest, context: object
    ) -> pb.CreateDeviceResponse:
        name, now = _name(request.name), time.time()
        if (kind := _KINDS.get(request.kind)) is None:
            raise INVALID("kind", why=f"must be one of {', '.join(Kind)}")
        grace = request.grace_seconds if request.HasField("grace_seconds") else None
        registry.check_grace(kind, grace)
        wanted = creating.Wanted(
            request.property_id,
            name,
            kind,
            grace,
            request.relay_id or None,
            by_owner=_by_owner(request, request.property_id),
            idempotency_key=request.idempotency_key,
        )
        secret = self._settings.signing_seed.get_secret_value()
        async with self._database.write() as connection:
            device_id, password = await creating.create(connection, wanted, secret, now)
            device = render.device(await _find(connection, device_id), now)
        if request.relay_id:
            self._on_change()
        return pb.CreateDeviceResponse(device=device, mqtt=self._credentials(device_id, password))

    async def GetDevice(
        self, request: pb.GetDeviceRequest, context: object
    ) -> pb.GetDeviceResponse:
        async with self._database.read() as connection:
            judged = await _find(connection, request.id, request.scope)
        return pb.GetDeviceResponse(device=render.device(judged, time.time()))

    async def ListDevices(
        self, request: pb.ListDevicesRequest, context: object
    ) -> pb.ListDevicesResponse:
        if not is_id(request.property_id):
            raise NOT_FOUND(what="property")
        order = (devices.c.created_at, devices.c.id)
        query = judging.DEVICES.where(devices.c.property_id == request.property_id)
        if last := paging.after(request.page, _BY_AGE):
            query = query.where(tuple_(*order) > last)
        query = query.order_by(*order).limit(paging.size(request.page) + 1)
        now = time.time()
        async with self._database.read() as connection:
            found = await judging.many(connection, query, now)
        page, token = paging.cut(
            request.page, found, lambda each: (each.row.created_at, each.row.id), _weight
        )
        items = [render.device(each, now) for each in page]
        return pb.ListDevicesResponse(items=items, next_page_token=token)

    async def UpdateDevice(
        self, request: pb.UpdateDeviceRequest, context: object
    ) -> pb.UpdateDeviceResponse:
        now = time.time()
        async with self._changing(request.id, request.scope) as (connection, _, row):
            change: Changes = {}
            if request.HasField("name"):
                change |= registry.naming(_name(request.name))
            if request.HasField("grace_seconds"):
                grace = request.grace_seconds or None
                registry.check_grace(row.kind, grace)
                change |= {"grace_seconds": grace, "sweep_at": NEVER}
            await update_each(connection, {row.id: change})
            if request.HasField("relay_id"):
                await registry.set_relay(connection, row, request.relay_id or None, now)
            device = render.device(await _find(connection, row.id), now)
        return pb.UpdateDeviceResponse(device=device)

    async def DeleteDevice(
        self, request: pb.DeleteDeviceRequest, context: object
    ) -> pb.DeleteDeviceResponse:
        async with self._changing(request.id, request.scope) as (connection, home, row):
            _spare_home_hub(row, request, "delete it")
            await registry.remove(connection, home, row, time.time())
        return pb.DeleteDeviceResponse()

    async def RotateCredentials(
        self, request: pb.RotateCredentialsRequest, context: object
    ) -> pb.RotateCredentialsResponse:
        password, now = access.new_password(), time.time()
        async with self._changing(request.id, request.scope) as (connection, _, row):
            _spare_home_hub(row, request, "give it a new password")
            await registry.set_password(connection, row.id, password, now)
            device = render.device(await _find(connection, row.id), now)
        return pb.RotateCredentialsResponse(device=device, mqtt=self._credentials(row.id, password))

    async def GetDeviceHistory(
        self, request: pb.GetDeviceHistoryRequest, context: object
    ) -> pb.GetDeviceHistoryResponse:
        now = times.now()
        since = history.window_start(request.since, now)
        async with self._database.read() as connection:
            await _find(connection, request.id, request.scope)
            gaps = await _gaps(connection, since.timestamp())
            found = await history.read(
                connection, status_changes, request.id, request.page, since, now, gaps
            )
        return pb.GetDeviceHistoryResponse(history=found)

    async def GetFleet(self, request: pb.GetFleetRequest, context: object) -> pb.GetFleetResponse:
        """Counts and the status filter go by the sweep, so that neither judges every device."""
        matching = select(devices.c.id).order_by(devices.c.id)
        if text := registry.folded(request.search):
            if "\0" in text or len(request.search) > MAX_NAME_LENGTH:
                raise INVALID("search", why=f"must be text of at most {MAX_NAME_LENGTH} characters")
            in_name = devices.c.folded_name.contains(text, autoescape=True)
            matching = matching.where(
                or_(devices.c.id == text, devices.c.property_id == text, in_name)
            )
        if request.HasField("status"):
            if request.status not in _STATUSES:
                raise INVALID("status", why=f"must be one of {', '.join(Status)}")
            # An expression has no index, so a search keeps to its own and reads few rows.
            swept = devices.c.swept_status.concat("") if text else devices.c.swept_status
            matching = matching.where(swept == _STATUSES[request.status])
        if last := paging.after(request.page, _BY_ID):
            matching = matching.where(devices.c.id > last)
        now = time.time()
        async with self._database.read() as connection:
            counts, as_of = await judging.count_by_status(connection)
            ids = (await connection.scalars(matching.limit(paging.size(request.page) + 1))).all()
            query = judging.DEVICES.where(devices.c.id.in_(ids)).order_by(devices.c.id)
            found = await judging.many(connection, query, now)
        page, token = paging.cut(request.page, found, lambda each: each.row.id, _weight)
        return pb.GetFleetResponse(
            counts=counts,
            as_of=render.timestamp(as_of or now),
            items=[render.device(each, now) for each in page],
            next_page_token=token,
        )

    async def GetHub(self, request: pb.GetHubRequest, context: object) -> pb.GetHubResponse:
        if not is_id(request.property_id):
            raise NOT_FOUND(what="property")
        own = select(properties).where(properties.c.id == request.property_id)
        now = time.time()
        async with self._database.read() as connection:
            home = (await connection.execute(own)).first()
            hub = await judging.one(connection, home.hub_id, now) if home and home.hub_id else None
        return pb.GetHubResponse(
            device=render.device(hub, now) if hub else None,
            revision=home.hub_revision if home else 0,
        )

    async def AssignHub(
        self, request: pb.AssignHubRequest, context: object
    ) -> pb.AssignHubResponse:
        async with self._database.write() as connection:
            home = await registry.lock_living_property(connection, request.property_id)
            await registry.assign_hub(connection, home, request.device_id)
        return pb.AssignHubResponse()

    async def ListGaps(self, request: pb.ListGapsRequest, context: object) -> pb.ListGapsResponse:
        async with self._database.read() as connection:
            return pb.ListGapsResponse(gaps=await _gaps(connection, request.since.seconds))

    async def ListAttention(
        self, request: pb.ListAttentionRequest, context: object
    ) -> pb.ListAttentionResponse:
        if not is_id(request.property_id):
            raise NOT_FOUND(what="property")
        now = time.time()
        async with self._database.read() as connection:
            found = await judging.not_plainly_well(connection, request.property_id, now)
        items = render.attention_items(attention.of_home(found, now), now)
        return pb.ListAttentionResponse(items=items)

    async def ListSetAside(
        self, request: pb.ListSetAsideRequest, context: object
    ) -> pb.ListSetAsideResponse:
        last = paging.after(request.page, _BY_SEQUENCE) or 0
        found: list[set_aside.Kept] = []
        weight = 0
        while len(found) <= paging.size(request.page) and weight <= paging.MAX_BYTES:
            if not (kept := await set_aside.first_from(self._bus, last + 1)):
                break
            found.append(kept)
            last, weight = kept.sequence, weight + len(kept.original.payload)
        page, token = paging.cut(
            request.page, found, lambda each: each.sequence, lambda each: len(each.original.payload)
        )
        return pb.ListSetAsideResponse(items=map(render.kept, page), next_page_token=token)

    async def ReplaySetAside(
        self, request: pb.ReplaySetAsideRequest, context: object
    ) -> pb.ReplaySetAsideResponse:
        result = await replaying.replay(self._database, self._bus, request.id)
        return pb.ReplaySetAsideResponse(result=result)

    async def DiscardSetAside(
        self, request: pb.DiscardSetAsideRequest, context: object
    ) -> pb.DiscardSetAsideResponse:
        await replaying.discard(self._database, self._bus, request.id)
        return pb.DiscardSetAsideResponse()

    @asynccontextmanager
    async def _changing(
        self, device_id: str, allowed: Scope
    ) -> AsyncIterator[tuple[AsyncConnection, Row[Any], judging.Stored]]:
        """Yield a transaction that has the device's property to itself, that, and the device."""
        async with self._database.write() as connection:
            property_id = (await _find(connection, device_id, allowed)).row.property_id
            home = await registry.lock_living_property(connection, property_id)
            yield connection, home, (await _find(connection, device_id)).row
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


async def _find(
    connection: AsyncConnection, device_id: str, allowed: Scope | None = None
) -> judging.Judged:
    if is_id(device_id) and (found := await judging.one(connection, device_id, time.time())):
        if allowed is not None:
            scope.require(allowed, found.row.property_id, "device")
        return found
    raise NOT_FOUND(what="device")


def _by_owner(request: _HubChange, property_id: str) -> bool:
    """A caller that acts for no person names no owner scope, and its token reaches every home."""
    return not request.HasField("owner_scope") or scope.permits(request.owner_scope, property_id)


def _spare_home_hub(row: judging.Stored, request: _HubChange, act: str) -> None:
    if row.is_home_hub and not _by_owner(request, row.property_id):
        raise errors.OWNER_NEEDED(act=act)


async def _gaps(connection: AsyncConnection, since: float) -> list[Span]:
    """The recorded gaps and, while the platform is not listening, the present one."""
    now = time.time()
    heard_to = await connection.scalar(select(listening_time.HEARD_TO)) or now
    gaps = await listening_time.gaps_since(connection, since)
    return [render.span(gap) for gap in joined([*gaps, *gaps_between([heard_to, now])])]


def _name(text: str) -> str:
    try:
        return _NAME.validate_python(text)
    except ValidationError as error:
        raise INVALID("name", why=error.errors()[0]["msg"]) from None


def _weight(judged: judging.Judged) -> int:
    return len(judged.row.telemetry or "") + 4 * len(judged.row.name) + 500
