"""What a spoken or typed sentence asks for."""

from pydantic import Field

from hearthbeat_model.document import Document, Word
from hearthbeat_model.wanted_state import Set


class MatchKind(Word):
    ROUTINE = "routine"
    COMMAND = "command"
    AMBIGUOUS = "ambiguous"
    NONE = "none"


class MatchedCommand(Document):
    """A command for one thing or one room. With neither, it is for the whole home."""

    thing_id: str | None = None
    """The thing that the sentence names."""
    room_id: str | None = None
    """The room that the sentence names."""
    set: Set
    """The values to set, by field."""


class Match(Document):
    kind: MatchKind
    """What the sentence asks for. `ambiguous` is for a name that several share."""
    routine_id: str | None = None
    """The routine to start, with the cause `voice`."""
    command: MatchedCommand | None = None
    """The command to send."""
    trigger_id: str | None = Field(
        None,
        description="The id of the phrase that matched, to pass on when starting the routine.",
        exclude_if=lambda id: id is None,
    )
