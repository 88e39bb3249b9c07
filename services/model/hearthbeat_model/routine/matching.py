"""What a spoken or typed sentence asks for."""

from pydantic import Field

from hearthbeat_model.document import Document, Word
from hearthbeat_model.wanted import Set


class MatchKind(Word):
    ROUTINE = "routine"
    COMMAND = "command"
    AMBIGUOUS = "ambiguous"
    NONE = "none"


class MatchedCommand(Document):
    """For one thing, one room, or with neither the whole home."""

    thing_id: str | None = None
    room_id: str | None = None
    set: Set


class Match(Document):
    kind: MatchKind
    routine_id: str | None = None
    command: MatchedCommand | None = None
    trigger_id: str | None = Field(
        None,
        description="The id of the phrase that matched, to pass on when starting the routine.",
        exclude_if=lambda id: id is None,
    )
