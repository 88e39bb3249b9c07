"""The `RunContext` of a shadow run, whose senders withhold what they are given.

A step acts only through its run's context. A shadow run's context holds none of the real senders,
so a new kind of step sends nothing without having to know of shadows.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import starmap

from hearthbeat_hub.core.delivery.connector_effects import Effect
from hearthbeat_hub.core.delivery.write_queues import WriteJob
from hearthbeat_hub.core.runs.context import RunContext, ToPlatform, ToThings
from hearthbeat_hub.core.runs.plan import Plan
from hearthbeat_hub.outward import OutwardRequest, RequestEnded
from hearthbeat_model import installed
from hearthbeat_model.own_things import is_variable
from hearthbeat_model.run import ActionResult
from hearthbeat_model.run_messages import Notice, RunReport
from hearthbeat_model.wanted_state import depends_on_state


def context_for_shadows(live: RunContext, is_read_live: Callable[[str], bool]) -> RunContext:
    """Each field is listed here, so that whoever adds one must decide what a shadow run gets."""
    return RunContext(
        turn=live.turn,
        things=live.things,
        judge=live.judge,
        triggers=live.triggers,
        reachability=live.reachability,
        write_queues=_WriteQueues(live.write_queues, is_read_live),
        effects=_ConnectorEffects(),
        reach=_OutwardRequests(),
        outbox=_Outbox(live.outbox),
    )


def addresses_read_by(plan: Plan) -> Iterator[str | None]:
    """The addresses that the plan depends on. A thing that it only sets to a fixed value is left
    out.
    """
    for routine in plan.routines:
        numbers = [source.t for source in routine.reads.values()]
        for entry in installed.entries_of(routine):
            if not isinstance(entry, installed.Writes):
                numbers += installed.numbers_in(entry)
                continue
            for things, wanted in entry.w:
                numbers += things if any(starmap(depends_on_state, wanted.items())) else ()
        yield from (plan.things[number].address for number in numbers)


@dataclass(frozen=True, slots=True)
class _WriteQueues:
    """Withholds every write, except to a variable that no live routine reads.

    Shadow routines that pass a mode to each other could not be tried if it never changed.
    """

    _real: ToThings
    _is_read_live: Callable[[str], bool]

    def submit(self, job: WriteJob) -> None:
        if not is_variable(job.address):
            job.on_verdict(ActionResult.WITHHELD, None)
        elif self._is_read_live(job.address):
            job.on_verdict(ActionResult.WITHHELD, "read_live")
        else:
            self._real.submit(job)

    def withdraw(self, owner: str) -> None:
        self._real.withdraw(owner)

    def is_group(self, address: str | None) -> bool:
        return self._real.is_group(address)


class _ConnectorEffects:
    def submit(self, effect: Effect, *, urgent: bool = False) -> None:
        effect.on_verdict(ActionResult.WITHHELD, None)

    def withdraw(self, owner: object) -> None:
        """Nothing was asked."""


class _OutwardRequests:
    def submit(
        self, request: OutwardRequest, chain: int, then: Callable[[RequestEnded], None]
    ) -> None:
        then(RequestEnded("", ActionResult.WITHHELD))


@dataclass(frozen=True, slots=True)
class _Outbox:
    """Only the run's own report gets through."""

    _real: ToPlatform

    def next_number(self) -> int:
        return 0

    def expect(self, run_id: str) -> None:
        self._real.expect(run_id)

    def post(self, message: RunReport | Notice) -> None:
        if isinstance(message, RunReport):
            self._real.post(message)
