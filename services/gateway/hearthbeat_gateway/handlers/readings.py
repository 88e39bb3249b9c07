"""A thing's past readings, as JSON or for a spreadsheet."""

from collections.abc import AsyncIterator
from datetime import UTC, datetime
from typing import Annotated

from pydantic import AwareDatetime, BeforeValidator, Field
from pydantic_core import from_json
from starlette.responses import StreamingResponse

from hearthbeat.common.v1.common_pb2 import Page
from hearthbeat.liveness.v1 import liveness_pb2 as pb
from hearthbeat_chassis import times
from hearthbeat_gateway.access import UserCaller
from hearthbeat_gateway.web import spreadsheets
from hearthbeat_gateway.web.handler import Call, Handlers
from hearthbeat_gateway.web.spreadsheets import Format
from hearthbeat_model.document import Document
from hearthbeat_model.past_readings import MOST_ITEMS, MOST_POINTS, Readings
from hearthbeat_model.state import FieldName

COLUMNS = ("at", "value", "min", "mean", "max", "count")

handlers = Handlers()


def _with_its_plus(given: object) -> object:
    """Restore the `+` of a time's offset, which arrives as a space if it was not URL-encoded."""
    if isinstance(given, str) and given.strip()[-6:-5] == " " and given.count(":") > 1:
        return "+".join(given.strip().rsplit(" ", 1))
    return given


Moment = Annotated[
    AwareDatetime,
    Field(ge=datetime(1970, 1, 1, tzinfo=UTC), lt=datetime(3000, 1, 1, tzinfo=UTC)),
    BeforeValidator(_with_its_plus),
]


class ReadingsQuery(Document):
    field: FieldName = Field(
        description="The field, such as `sensor.power`, or `button.action` for presses."
    )
    since: Moment | None = Field(None, description="The start. A week before `until` by default.")
    until: Moment | None = Field(None, description="The end. Now by default.")
    points: int | None = Field(
        None, ge=1, le=MOST_POINTS, description="Sum the readings up in at most this many buckets."
    )
    format: Format | None = Field(None, description="By `Accept` unless given. CSV has no pages.")
    page_size: int = Field(MOST_ITEMS, ge=1, le=MOST_ITEMS)
    """The most items in a page."""
    page_token: str = Field("", max_length=100, description="The last page's `nextPageToken`.")


@handlers.add("GET /endpoints/{endpointId}/readings")
async def get_readings(
    call: Call[UserCaller], query: ReadingsQuery
) -> Readings | StreamingResponse:
    """List a field's past readings, oldest first, or sum them up in buckets."""
    request = pb.GetReadingsRequest(
        scope=call.scope,
        id=call.id("endpointId"),
        field=query.field,
        since=times.to_timestamp(query.since),
        until=times.to_timestamp(query.until),
        points=query.points or 0,
        page=Page(size=query.page_size, token=query.page_token),
    )
    if spreadsheets.is_wanted(call.request, query.format):
        request.page.size = MOST_ITEMS
        # The first page is read before the answer begins, so that a refusal is still a problem.
        first = await call.peers.liveness.GetReadings(request)
        text, headers = _as_csv(call, request, first), spreadsheets.headers(request.id)
        return StreamingResponse(text, headers=headers, media_type=spreadsheets.CSV)
    found = await call.peers.liveness.GetReadings(request)
    return Readings.model_validate_json(found.readings_json)


async def _as_csv(
    call: Call[UserCaller], request: pb.GetReadingsRequest, first: pb.GetReadingsResponse
) -> AsyncIterator[str]:
    page = from_json(first.readings_json)
    columns = (
        COLUMNS
        if request.points or (page["items"] and "count" in page["items"][0])
        else COLUMNS[:2]
    )
    request.since.FromDatetime(datetime.fromisoformat(page["since"]))
    request.until.FromDatetime(datetime.fromisoformat(page["until"]))
    yield ",".join(columns) + "\r\n"
    while True:
        yield spreadsheets.lines(map(it.get, columns) for it in page["items"])
        if not page["nextPageToken"]:
            return
        request.page.token = page["nextPageToken"]
        page = from_json((await call.peers.liveness.GetReadings(request)).readings_json)
