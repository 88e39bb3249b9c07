"""What is allowed in a routine and is probably not what its author meant."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

from hearthbeat_model import installed
from hearthbeat_model.routine import Routine, RoutineWarning
from hearthbeat_routines.core.description import duration, several
from hearthbeat_routines.core.layout import Layout
from hearthbeat_routines.core.lowering import Definition, Gap
from hearthbeat_routines.core.lowering.finder import Lack
from hearthbeat_routines.core.warning_reasons import WarningReason
from hearthbeat_routines.core.warnings.contradictions import never_holding
from hearthbeat_routines.core.warnings.loops import loop_warnings
from hearthbeat_routines.core.warnings.things import thing_warnings

__all__ = ["home_warnings", "loop_warnings", "own_warnings"]

LONG_WAIT = timedelta(minutes=5)


def own_warnings(
    definition: Definition, lowered: installed.InstalledRoutine, wait_seconds: int, layout: Layout
) -> Iterator[RoutineWarning]:
    """`wait_seconds` leaves out `wait_for` steps, behind which nothing queues."""
    for text in never_holding(definition):
        yield RoutineWarning(reason=WarningReason.CONDITIONS_NEVER_HOLD, text=text)
    if wait_seconds >= LONG_WAIT.total_seconds():
        yield RoutineWarning(
            reason=WarningReason.LONG_WAIT,
            text=f"This routine waits for {duration(wait_seconds)}. When it is started by hand, "
            "other starts by hand queue behind it for up to 10 minutes, unless they are urgent.",
        )
    yield from thing_warnings(definition, layout)
    writes = (step for step in installed.steps_of(lowered) if isinstance(step, installed.Writes))
    if any(step.ready and not step.ready.t for step in writes):
        text = "No speaker can announce the coffee, so the step that waits for it will fail."
        yield RoutineWarning(reason=Lack.NO_SPEAKER, text=text)


def home_warnings(
    routine: Routine, gaps: Sequence[Gap], namesakes: int
) -> Iterator[RoutineWarning]:
    """`namesakes` counts the routine itself."""
    for lack in dict.fromkeys(gap.lack for gap in gaps):
        text = several(gap.explanation for gap in gaps if gap.lack is lack)
        yield RoutineWarning(reason=lack, text=text)
    if namesakes > 1:
        yield RoutineWarning(
            reason=WarningReason.DUPLICATE_NAME,
            text=f"Another routine is also called “{routine.name}”, so that name starts neither. "
            "Rename one of them.",
        )
