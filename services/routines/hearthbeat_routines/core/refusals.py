"""Why a routine cannot be saved. `errors.py` gives each reason its status."""

from dataclasses import dataclass
from enum import StrEnum


class RefusalReason(StrEnum):
    UNKNOWN_THING = "unknown_thing"
    """The routine names a thing that is not in this home."""
    UNKNOWN_ROOM = "unknown_room"
    """The routine names a room that is not in this home."""
    UNKNOWN_ROUTINE = "unknown_routine"
    """The routine nests one that is not in this home."""
    WRONG_CAPABILITY = "wrong_capability"
    """The routine asks of a thing what that kind of thing cannot do."""
    INVALID_FIELD = "invalid_field"
    TOO_MANY_STEPS = "too_many_steps"
    """The routine, or one that nests it, would have more steps than its `origin` allows."""
    TOO_MANY_ACTIONS = "too_many_actions"
    """The routine, or one that nests it, would have more actions than its `origin` allows."""
    TOO_MANY_ROUTINES = "too_many_routines"
    """The home has as many routines as it may."""
    NESTING_TOO_DEEP = "nesting_too_deep"
    """Routines would be nested more than three levels deep."""
    ROUTINE_CYCLE = "routine_cycle"
    """The routine would come to nest itself."""
    SHADOW_NESTING = "shadow_nesting"
    """One routine would nest another while only one of them is in shadow."""
    HUB_CAPACITY = "hub_capacity"
    """The home's routines would not all fit on its hub."""
    EXCLUSIONS_WOULD_BE_DROPPED = "exclusions_would_be_dropped"
    """A room step had exclusions, and the edit has no `excludeThingIds`. Send `[]` to clear
    them."""
    EDIT_CONFLICT = "edit_conflict"
    """Someone else edited the routine first. Read it again, and repeat the edit."""
    ROUTINE_IN_USE = "routine_in_use"
    """Another routine nests the one that you are deleting."""
    FORBIDDEN = "forbidden"


@dataclass
class Refused(Exception):
    """An edit or a rehearsal is refused. `field` is the path of the part at fault."""

    reason: RefusalReason
    field: str
    detail: str
