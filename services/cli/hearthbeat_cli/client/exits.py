"""The exit codes, and the error that ends a command with one."""

from enum import IntEnum


class Exit(IntEnum):
    FINE = 0
    """All is well."""
    TROUBLE = 1
    """Something needs attention, a run or a command failed, or `--dry-run` found changes."""
    BAD_INPUT = 2
    """An option, a name, a value or a file is wrong."""
    NOT_ALLOWED = 3
    """You are not signed in, or may not do this."""
    UNREACHABLE = 4
    """The platform cannot be reached."""
    REFUSED = 5
    """The platform refused, as when the hub is offline or the name is taken."""
    IN_DOUBT = 6
    """There is no evidence either way: something is unconfirmed, not heard from, not checked or
    disabled."""
    DID_NOT_RUN = 7
    """The run was skipped or cancelled, or you declined."""


class Stop(Exception):
    """Ends a command. `lines` are for people, and `reason` and `facts` are for `--json`."""

    def __init__(self, exit: Exit, reason: str, *lines: str, **facts: object) -> None:
        super().__init__("\n".join(lines))
        self.exit, self.reason, self.lines, self.facts = exit, reason, lines, facts
