"""Keeping apart the runs that use one routine, for a `routine` step with `ifRunning`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from hearthbeat_hub.core.runs.plan import TOP, StepNode
from hearthbeat_model import installed
from hearthbeat_model.run import RunStatus, StepOutcome

if TYPE_CHECKING:
    from hearthbeat_hub.core.runs.execution import Execution
    from hearthbeat_hub.core.runs.strand import Strand


@dataclass(frozen=True, slots=True)
class Visit:
    """A strand that has entered a routine, and has not left it."""

    strand: "Strand"
    depth: int = 0
    """The index, among the strand's frames, of the routine's own list of steps."""
    entered_by: StepNode | None = None
    """The step that nests the routine. None in a run of the routine itself."""

    def cut_short(self) -> None:
        """End the visit. A run that only nests the routine goes on with its next step."""
        if self.entered_by is None:
            self.strand.execution.stop(RunStatus.CANCELLED, "restarted")
        else:
            self.strand.trace(self.entered_by, outcome=StepOutcome.STOPPED, reason="restarted")
            self.strand.abandon(self.depth, None)


def visits_to(routine_id: str, executions: Iterable["Execution"]) -> Iterator[Visit]:
    for execution in executions:
        if execution.plan.routine.id == routine_id:
            yield Visit(execution.strand)
        for strand in execution.strand.all():
            for depth, frame in enumerate(strand.position.frames):
                node = execution.plan.nodes.get(frame.block.removesuffix(f".{TOP}"))
                if node and isinstance(node.step, installed.Call) and node.step.id == routine_id:
                    yield Visit(strand, depth, node)
