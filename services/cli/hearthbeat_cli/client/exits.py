"""The exit codes, and the error that ends a command with one."""

from enum import IntEnum


class Exit(IntEnum):
    FINE = 0
    TROUBLE = 1
    BAD_INPUT = 2
    NOT_ALLOWED = 3
    UNREACHABLE = 4
    REFUSED = 5
    IN_DOUBT = 6
    DID_NOT_RUN = 7


class Stop(Exception):
    """`lines` are for people. `reason` and `facts` are for programs."""

    def __init__(self, exit: Exit, reason: str, *lines: str, **facts: object) -> None:
        super().__init__("\n".join(lines))
        self.exit, self.reason, self.lines, self.facts = exit, reason, lines, facts
