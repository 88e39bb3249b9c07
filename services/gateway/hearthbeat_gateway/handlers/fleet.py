"""Every device on the platform, for staff."""

from typing import Annotated

from pydantic import Field

from hearthbeat.common.v1.common_pb2 import Status
from hearthbeat.ingest.v1 import ingest_pb2 as pb
from hearthbeat_gateway.access import UserCaller
from hearthbeat_gateway.store import home_search
from hearthbeat_gateway.web.handler import Call, Handlers, Paged, SearchText
from hearthbeat_gateway.web.proto_json import words_of
from hearthbeat_model.document import Word

handlers = Handlers()

DeviceStatus = Annotated[Word, words_of(Status.DESCRIPTOR)]


class FleetSearch(Paged):
    search: SearchText = Field(
        "",
        description="The id of a device or a home, or part of a device's name or serial, "
        "of a home's name or address, or of a member's email.",
    )
    status: DeviceStatus | None = Field(None, description="Only devices with this status.")
    model: SearchText = Field("", description="Only devices of this model.")
    batch: SearchText = Field("", description="Only devices of the batch with this id.")
    firmware: SearchText = Field("", description="Only devices that run this firmware version.")


@handlers.add("GET /fleet")
async def get_fleet(call: Call[UserCaller], query: FleetSearch) -> pb.GetFleetResponse:
    """Count all devices by status, model, batch and firmware version, and search them."""
    homes = await home_search.matching(call.database, query.search)
    request = pb.GetFleetRequest(
        search=query.search,
        status=Status.Value(query.status.name) if query.status else None,
        page=query.page,
        model=query.model,
        batch_id=query.batch,
        firmware=query.firmware,
        property_ids=homes.ids,
    )
    fleet = await call.peers.ingest.GetFleet(request)
    fleet.homes_left_out = homes.some_left_out
    return fleet
