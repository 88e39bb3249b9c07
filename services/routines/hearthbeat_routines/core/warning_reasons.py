"""The reasons of a routine's warnings. Those for what it has lost are `lowering.Lack`."""

from enum import StrEnum, auto


class WarningReason(StrEnum):
    LOOP = auto()
    """It may trigger itself, alone or through other routines."""
    CONDITIONS_NEVER_HOLD = auto()
    """Its conditions contradict each other or its triggers."""
    LONG_WAIT = auto()
    """Its `wait` steps come to 5 minutes or more."""
    DUPLICATE_NAME = auto()
    """Another routine has its name, so that name starts neither."""
    DISABLED_THING = auto()
    """A thing that it uses is disabled, and is left out."""
    UNSUPPORTED_FIELD = auto()
    """A thing is not known to take a field that it sets, or cannot be remembered."""
    INVALID_VALUE = auto()
    """A value is outside a thing's own limits, or is no longer among a variable's choices."""
    NEVER_REPORTED = auto()
    """A thing does not list a reading or an action that it waits for, or never goes offline."""
    THING_OFFLINE = auto()
    """A thing that it uses is offline, and is not on a wall switch."""
    THING_JAMMED = auto()
    """A lock that it uses is jammed."""
