"""Reading the audit log."""

from collections.abc import Iterator

from pydantic import Field
from sqlalchemy import ColumnElement, select

from hearthbeat_gateway.access import UserCaller
from hearthbeat_gateway.audit import locks, store
from hearthbeat_gateway.audit.entries import AuditEntry
from hearthbeat_gateway.audit.store import COLUMN
from hearthbeat_gateway.documents import Listing
from hearthbeat_gateway.handlers.readings import Moment
from hearthbeat_gateway.tables import users
from hearthbeat_gateway.web.handler import Call, Handlers, Paged, SearchText
from hearthbeat_model.document import Id

handlers = Handlers()


class AuditFilter(Paged):
    actor: SearchText = Field("", description="The id or the address of the account that acted.")
    action: SearchText = Field(
        "", description="One such as `room.deleted`, or a kind such as `room`."
    )
    subject_id: Id | None = Field(None, description="What was acted on.")
    lock: bool | None = Field(None, description="Only entries that work a lock, or only others.")
    since: Moment | None = Field(None, description="Only entries at this time or later.")
    until: Moment | None = Field(None, description="Only entries before this time.")

    def conditions(self) -> Iterator[ColumnElement[bool]]:
        if actor := self.actor.lower():
            by_address = select(users.c.id).where(users.c.email == actor).scalar_subquery()
            yield COLUMN.user_id == (by_address if "@" in actor else actor)
        if action := self.action.lower():
            of_kind = COLUMN.action.startswith(f"{action}.", autoescape=True)
            yield (COLUMN.action == action) | of_kind
        if id := self.subject_id:
            yield (COLUMN.subject_id == id) | (COLUMN.subject_user_id == id)
        if self.lock is not None:
            yield COLUMN.lock == self.lock
        if self.since:
            yield COLUMN.at >= self.since
        if self.until:
            yield COLUMN.at < self.until


class StaffAuditFilter(AuditFilter):
    property_id: Id | None = Field(None, description="Only this home's, even if it is deleted.")


@handlers.add("GET /audit")
async def list_audit(call: Call[UserCaller], query: StaffAuditFilter) -> Listing[AuditEntry]:
    """List who changed what on the whole platform, newest first."""
    return await _page(call, query, query.property_id)


@handlers.add("GET /properties/{propertyId}/audit")
async def list_home_audit(call: Call[UserCaller], query: AuditFilter) -> Listing[AuditEntry]:
    """List who changed what in this home, and who commanded its locks, newest first."""
    return await _page(call, query, call.home_id)


async def _page(
    call: Call[UserCaller], query: AuditFilter, home_id: str | None
) -> Listing[AuditEntry]:
    if not home_id:
        return await store.page(call.database, query.page, *query.conditions())
    await locks.settle_runs(call.parts, home_id)
    in_home = COLUMN.home_id == home_id
    return await store.page(call.database, query.page, in_home, *query.conditions())
