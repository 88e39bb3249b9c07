"""The reasons for a routine's warnings. Those for missing things and rooms are `lowering.Lack`."""

from enum import StrEnum, auto


class WarningReason(StrEnum):
    LOOP = auto()
    """The routine may trigger itself, alone or through other routines."""
    CONDITIONS_NEVER_HOLD = auto()
    """The routine's conditions contradict each other or its triggers."""
    LONG_WAIT = auto()
    """The routine's `wait` steps come to 5 minutes or more."""
    DUPLICATE_NAME = auto()
    """Another routine has the same name, so that name starts neither."""
    DISABLED_THING = auto()
    """A thing that the routine uses is disabled, and is left out."""
    UNSUPPORTED_FIELD = auto()
    """A thing is not known to take a field that the routine sets, or cannot be remembered."""
    INVALID_VALUE = auto()
    """A value is outside a thing's own limits, or is no longer among a variable's choices."""
    NEVER_REPORTED = auto()
    """The routine waits for a reading, an action or an outage that its thing never reports."""
    THING_OFFLINE = auto()
    """A thing that the routine uses is offline, and is not on a wall switch."""
    THING_JAMMED = auto()
    """A lock that the routine uses is jammed."""
