"""Collecting a file's faults, so that one reading reports many."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from hearthbeat_cli.client.routine_file.yaml_tree import Fault

MAX_FAULTS = 20


class Faults(Exception):
    def __init__(self, faults: list[Fault]) -> None:
        self.faults = sorted(faults, key=lambda fault: fault.line)


class _AlreadyNoted(Exception):
    pass


@dataclass
class FaultCollector:
    faults: list[Fault] = field(default_factory=list)
    warnings: list[Fault] = field(default_factory=list)

    @contextmanager
    def catching_faults(self) -> Iterator[None]:
        """A fault ends only the block."""
        try:
            yield
        except _AlreadyNoted:
            pass
        except Fault as fault:
            self.faults.append(fault)
            if len(self.faults) >= MAX_FAULTS:
                self.end_if_faulty()

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """A fault noted inside also ends the `noting` around it, since a part is now missing."""
        earlier = len(self.faults)
        yield
        if len(self.faults) > earlier:
            raise _AlreadyNoted

    def end_if_faulty(self) -> None:
        if self.faults:
            raise Faults(self.faults)
