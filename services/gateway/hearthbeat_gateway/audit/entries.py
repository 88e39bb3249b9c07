"""An entry of the audit log, and its sentence."""

from collections.abc import Sequence
from datetime import datetime

from pydantic import Field

from hearthbeat_gateway.audit.actions import NAME
from hearthbeat_model.document import Document, Word

DONE = "done"
REFUSED = "refused"
UNKNOWN = "unknown"
STARTED = "started"
"""The result of an entry that started a run with a lock in it, until that run ends."""

_ERASED = "an erased account"
_RESULTS = {
    UNKNOWN: "It is not known whether this was carried out.",
    REFUSED: "It was refused.",
    STARTED: "The run has not ended yet.",
}


class ActorKind(Word):
    USER = "user"
    STAFF = "staff"
    APP = "app"
    ANONYMOUS = "anonymous"


class Actor(Document):
    kind: ActorKind = Field(description="As it was at the time.")
    id: str | None = Field(description="The user's or the app's. Null once an account is erased.")
    email: str | None = Field(description="The account's address now, or erased staff's last.")


class LockResult(Document):
    thing_id: str | None = Field(description="The lock. Null for a Home Assistant action.")
    name: str = Field(description="As it was at the time.")
    result: str = Field(description="What it came to, such as `confirmed` or `jammed`.")


class AuditEntry(Document):
    id: str
    at: datetime = Field(description="When the request arrived.")
    actor: Actor = Field(description="Who asked.")
    action: str = Field(description="What they did, such as `room.deleted` or `thing.commanded`.")
    property_id: str | None = Field(description="The home that it was done in, if any.")
    property_name: str | None = Field(description="That home's name at the time.")
    subject_id: str | None = Field(description="What it was done to.")
    subject_name: str | None = Field(description="Its name at the time, or an account's address.")
    lock: bool = Field(description="It commands a lock, or saves or starts a routine that does.")
    result: str = Field(
        description="`done`, `refused`, `unknown` or `started`, or a command's or a run's result."
    )
    reason: str | None = Field(description="Why it was refused or failed.")
    run_id: str | None = Field(description="The run that it started.")
    locks: Sequence[LockResult] = Field(description="What each lock answered.")
    text: str = Field(description="All of this in sentences, for people.")


def sentences(entry: AuditEntry, phrase: str, detail: str) -> str:
    who = {
        ActorKind.USER: entry.actor.email or _ERASED.capitalize(),
        ActorKind.STAFF: f"{entry.actor.email or _ERASED.capitalize()} (staff)",
        ActorKind.APP: f"The app {entry.actor.id}",
        ActorKind.ANONYMOUS: "Someone who was not signed in",
    }[entry.actor.kind]
    what = phrase.replace(NAME, _subject(entry))
    said = [f"{who} {what}: {detail}." if detail else f"{who} {what}."]
    said += [f"“{lock.name}”: {lock.result.replace('_', ' ')}." for lock in entry.locks]
    if entry.result != DONE and not entry.locks:
        said.append(_RESULTS.get(entry.result, f"Result: {entry.result.replace('_', ' ')}."))
    return " ".join(said)


def _subject(entry: AuditEntry) -> str:
    if entry.subject_name:
        return f"“{entry.subject_name}”"
    # An invitation's id would still point to the erased person.
    if entry.subject_id and not entry.action.startswith("invitation."):
        return entry.subject_id
    return "(name unknown)" if entry.result == UNKNOWN else "(since erased)"
