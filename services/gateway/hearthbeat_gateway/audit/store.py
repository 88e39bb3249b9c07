"""The audit log's rows. They refer to accounts by id, so an erased address is gone here too."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from pydantic_core import from_json, to_json
from sqlalchemy import Column, ColumnElement, RowMapping, select

from hearthbeat.common.v1.common_pb2 import Page
from hearthbeat_chassis.database import Database, lock
from hearthbeat_chassis.ids import new_id
from hearthbeat_gateway.audit import entries
from hearthbeat_gateway.audit.actions import AuditAction
from hearthbeat_gateway.audit.entries import Actor, ActorKind, AuditEntry, LockResult
from hearthbeat_gateway.documents import Listing
from hearthbeat_gateway.store import pages
from hearthbeat_gateway.tables import audit_entries, homes, users

# A request with the same `Idempotency-Key` and body within this time shares the first one's entry.
REPEATS_MERGE = timedelta(hours=1)
_USER_PREFIX = "usr_"

COLUMN = audit_entries.c
_ACTOR, _SUBJECT = users.alias(), users.alias()
_SHOWN = (
    select(audit_entries, _ACTOR.c.email.label("actor"), _SUBJECT.c.email.label("subject"))
    .outerjoin(_ACTOR, _ACTOR.c.id == COLUMN.user_id)
    .outerjoin(_SUBJECT, _SUBJECT.c.id == COLUMN.subject_user_id)
)


@dataclass(frozen=True)
class EntrySubject:
    """The home and the subject of an entry."""

    home_id: str | None = None
    subject_id: str | None = None
    subject_name: str | None = None


@dataclass(frozen=True)
class EntryStart:
    """What is known of an entry before its handler runs."""

    at: datetime
    actor_kind: ActorKind
    actor_id: str | None
    action: AuditAction
    place: EntrySubject
    detail: str = ""
    lock: bool = False
    request_digest: str | None = None
    """The same for repeats of a request that has an `Idempotency-Key`."""


@dataclass(frozen=True)
class EntryResult:
    """What is added to an entry after its handler has run."""

    result: str
    reason: str | None = None
    locks: Sequence[LockResult] = ()
    run_id: str | None = None
    made: EntrySubject | None = None
    """What the request made, which only its answer could name."""


async def begin(database: Database, new: EntryStart, result: str = entries.UNKNOWN) -> str:
    id, is_app = new_id("aud"), new.actor_kind is ActorKind.APP
    row = audit_entries.insert().values(
        id=id,
        at=new.at,
        actor_kind=new.actor_kind,
        user_id=None if is_app else _of(users.c.id, new.actor_id),
        app_id=new.actor_id if is_app else None,
        action=new.action.name,
        phrase=new.action.phrase,
        detail=new.detail,
        lock=new.lock,
        result=result,
        request_digest=new.request_digest,
        **_values(new.place),
    )
    async with database.write() as connection:
        await connection.execute(row)
    return id


async def settle(
    database: Database, id: str, ending: EntryResult, beginning: EntryStart | None = None
) -> None:
    """Store an entry's result. Given `beginning`, an entry that only repeats another is dropped."""
    values = {"result": ending.result, "reason": ending.reason}
    values |= {"locks": to_json(ending.locks).decode()} if ending.locks else {}
    values |= {"run_id": ending.run_id} if ending.run_id else {}
    values |= _values(ending.made) if ending.made else {}
    async with database.write() as connection:
        if beginning and beginning.request_digest:
            await lock(connection, beginning.request_digest)
            earlier = select(COLUMN.id).where(
                COLUMN.request_digest == beginning.request_digest,
                COLUMN.at > beginning.at - REPEATS_MERGE,
                COLUMN.result.not_in((entries.UNKNOWN, entries.REFUSED)),
            )
            if await connection.scalar(earlier.limit(1)):
                await connection.execute(audit_entries.delete().where(COLUMN.id == id))
                return
        await connection.execute(audit_entries.update().where(COLUMN.id == id).values(values))


async def drop(database: Database, id: str) -> None:
    async with database.write() as connection:
        await connection.execute(audit_entries.delete().where(COLUMN.id == id))


async def awaiting_runs(database: Database, home_id: str | None) -> list[tuple[str, str]]:
    """The id of each entry whose run has not ended, and the run's."""
    query = select(COLUMN.id, COLUMN.run_id).where(COLUMN.result == entries.STARTED)
    if home_id:
        query = query.where(COLUMN.home_id == home_id)
    async with database.read() as connection:
        return [(id, run_id) for id, run_id in await connection.execute(query)]


async def page(
    database: Database, wanted: Page, *where: ColumnElement[bool]
) -> Listing[AuditEntry]:
    rows, token = await pages.fetch(
        database, _SHOWN.where(*where), wanted, COLUMN.at, COLUMN.id, newest_first=True
    )
    return Listing(items=[_shown(row) for row in rows], next_page_token=token)


def _of(column: Column[str], id: str | None) -> Any:
    """A subquery for `column` in the row with this id. It is null if that row was just deleted."""
    return id and select(column).where(column.table.c.id == id).scalar_subquery()


def _values(place: EntrySubject) -> dict[str, Any]:
    home = {"home_id": place.home_id, "home_name": _of(homes.c.name, place.home_id)}
    if (place.subject_id or "").startswith(_USER_PREFIX):
        user_id = _of(users.c.id, place.subject_id)
        return home | {"subject_user_id": user_id, "subject_name": None}
    return home | {"subject_id": place.subject_id, "subject_name": place.subject_name}


def _shown(row: RowMapping) -> AuditEntry:
    entry = AuditEntry(
        id=row["id"],
        at=row["at"],
        actor=Actor(
            kind=row["actor_kind"],
            id=row["user_id"] or row["app_id"],
            email=row["actor"] or row["staff_email"],
        ),
        action=row["action"],
        property_id=row["home_id"],
        property_name=row["home_name"],
        subject_id=row["subject_id"] or row["subject_user_id"],
        subject_name=row["subject_name"] or row["subject"],
        lock=row["lock"],
        result=row["result"],
        reason=row["reason"],
        run_id=row["run_id"],
        locks=from_json(row["locks"] or "[]"),
        text="",
    )
    return entry.model_copy(update={"text": entries.sentences(entry, row["phrase"], row["detail"])})
