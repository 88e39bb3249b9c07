"""Answers GetFleet: the counts, the groups with their offline rates, and a page of devices."""

import time
from dataclasses import asdict

from pydantic import TypeAdapter
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat.ingest.v1 import ingest_pb2 as pb
from hearthbeat_chassis import paging
from hearthbeat_chassis.database import Database
from hearthbeat_chassis.errors import INVALID
from hearthbeat_ingest import render
from hearthbeat_ingest.core.offline_rates import StatusCounts, stands_out
from hearthbeat_ingest.core.status import Status
from hearthbeat_ingest.store import fleet_counts, fleet_search, registry
from hearthbeat_ingest.store.fleet_counts import Filters
from hearthbeat_model.document import MAX_NAME_LENGTH, is_id

_BY_ID = TypeAdapter(str)
_STATUSES = {number: status for status, number in render.STATUSES.items()}


async def answer(database: Database, request: pb.GetFleetRequest) -> pb.GetFleetResponse:
    text = registry.folded(_checked("search", request.search))
    typed = {
        "model": _checked("model", request.model),
        "batch_id": _checked("batch", request.batch_id),
        "firmware": _checked("firmware", request.firmware),
    }
    by_status = _by_status(request)
    after, limit = paging.after(request.page, _BY_ID) or "", paging.size(request.page) + 1
    home_ids = list(filter(is_id, request.property_ids))
    now = time.time()
    async with database.read() as connection:
        filters = {
            trait: await fleet_counts.spellings(connection, trait, value)
            for trait, value in typed.items()
            if value
        }
        response = await _counted(connection, filters, now)
        wanted = fleet_search.FleetQuery({**filters, **by_status}, text, home_ids)
        found = await fleet_search.first(connection, wanted, after, limit, now)
    page, token = paging.cut(request.page, found, lambda each: each.row.id, render.weight)
    response.items.extend(render.device(each, now) for each in page)
    response.next_page_token = token
    return response


async def _counted(
    connection: AsyncConnection, filters: Filters, now: float
) -> pb.GetFleetResponse:
    as_of = await fleet_counts.as_of(connection)
    everything, selected = await fleet_counts.totals(connection, filters)

    async def by(trait: str) -> pb.FleetGroups:
        groups = await fleet_counts.groups(connection, trait, filters, selected.offline_rate or 0)
        items = [_group(value, counts, selected) for value, counts in groups.listed.items()]
        items.sort(key=lambda each: (not each.stands_out, each.too_few, -each.offline_rate))
        return pb.FleetGroups(items=items, left_out=groups.left_out)

    return pb.GetFleetResponse(
        counts=asdict(everything),
        as_of=render.timestamp(as_of or now),
        selected=_group("", selected, selected),
        by_model=await by("model"),
        by_batch=await by("batch_id"),
        by_firmware=await by("firmware"),
    )


def _group(value: str, counts: StatusCounts, whole: StatusCounts) -> pb.FleetGroup:
    return pb.FleetGroup(
        value=value or None,
        total=counts.rated + counts.not_heard_from,
        counts=asdict(counts),
        offline_rate=counts.offline_rate,
        too_few=counts.too_few,
        stands_out=stands_out(counts, whole),
    )


def _by_status(request: pb.GetFleetRequest) -> Filters:
    if not request.HasField("status"):
        return {}
    if request.status not in _STATUSES:
        raise INVALID("status", why=f"must be one of {', '.join(Status)}")
    return {"status": [_STATUSES[request.status]]}


def _checked(field: str, text: str) -> str:
    if "\0" in text or len(text) > MAX_NAME_LENGTH:
        raise INVALID(field, why=f"must be text of at most {MAX_NAME_LENGTH} characters")
    return text.strip()
