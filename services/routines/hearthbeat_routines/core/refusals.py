"""Why a routine cannot be saved. `errors.py` gives each reason its status."""

from dataclasses import dataclass
from enum import StrEnum


class Reason(StrEnum):
    UNKNOWN_THING = "unknown_thing"
    UNKNOWN_ROOM = "unknown_room"
    UNKNOWN_ROUTINE = "unknown_routine"
    WRONG_CAPABILITY = "wrong_capability"
    INVALID_FIELD = "invalid_field"
    TOO_MANY_STEPS = "too_many_steps"
    TOO_MANY_ACTIONS = "too_many_actions"
    TOO_MANY_ROUTINES = "too_many_routines"
    NESTING_TOO_DEEP = "nesting_too_deep"
    ROUTINE_CYCLE = "routine_cycle"
    SHADOW_NESTING = "shadow_nesting"
    HUB_CAPACITY = "hub_capacity"
    EXCLUSIONS_WOULD_BE_DROPPED = "exclusions_would_be_dropped"
    EDIT_CONFLICT = "edit_conflict"
    ROUTINE_IN_USE = "routine_in_use"
    FORBIDDEN = "forbidden"


@dataclass
class Refused(Exception):
    reason: Reason
    field: str
    detail: str
