"""Collecting a file's faults, so that one reading reports many."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from hearthbeat_cli.client.routine_file.yaml_tree import Fault

MAX_FAULTS = 20


class Faults(Exception):
    """All the faults of a file, in the order of their lines."""

    def __init__(self, faults: list[Fault]) -> None:
        self.faults = sorted(faults, key=lambda fault: fault.line)


class _AlreadyNoted(Exception):
    """Ends a block whose faults have already been recorded."""


@dataclass
class FaultCollector:
    faults: list[Fault] = field(default_factory=list)
    warnings: list[Fault] = field(default_factory=list)

    @contextmanager
    def catching_faults(self) -> Iterator[None]:
        """Record a fault that the block raises, and carry on after the block."""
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
        """Also end the enclosing `catching_faults` block if a fault was recorded in this one.

        The enclosing value would lack a part, and report faults that only follow from the first.
        """
        earlier = len(self.faults)
        yield
        if len(self.faults) > earlier:
            raise _AlreadyNoted

    def end_if_faulty(self) -> None:
        if self.faults:
            raise Faults(self.faults)
