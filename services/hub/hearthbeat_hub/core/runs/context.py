"""The parts of the core that a run uses, and its callbacks to the runner."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from hearthbeat_hub.core.delivery.connector_effects import Effect
from hearthbeat_hub.core.delivery.write_queues import WriteJob
from hearthbeat_hub.core.evaluation.conditions import Judge
from hearthbeat_hub.core.observation.reachability import Reachability
from hearthbeat_hub.core.observation.things import Things
from hearthbeat_hub.core.runs.record import ActionRecord
from hearthbeat_hub.core.triggers.triggers import Triggers
from hearthbeat_hub.core.turn import Turn
from hearthbeat_hub.outward import OutwardRequest, RequestEnded
from hearthbeat_model.run_messages import Notice, RunReport
from hearthbeat_model.wanted_state import WantedState

if TYPE_CHECKING:
    from hearthbeat_hub.core.runs.execution import Execution


class ToThings(Protocol):
    def submit(self, job: WriteJob) -> None: ...
    def withdraw(self, owner: str) -> None: ...
    def is_group(self, address: str | None) -> bool: ...


class ToConnectors(Protocol):
    def submit(self, effect: Effect, *, urgent: bool = False) -> None: ...
    def withdraw(self, owner: object) -> None: ...


class ToOutside(Protocol):
    def submit(
        self, request: OutwardRequest, chain: int, then: Callable[[RequestEnded], None]
    ) -> None: ...


class ToPlatform(Protocol):
    def next_number(self) -> int: ...
    def expect(self, run_id: str) -> None: ...
    def post(self, message: RunReport | Notice) -> None: ...


@dataclass(frozen=True, slots=True)
class RunContext:
    """What a run reads from and sends through.

    A run sends only through the last four fields. For a shadow run, `shadow/context.py` replaces
    those with stand-ins that withhold what is sent.
    """

    turn: Turn
    things: Things
    judge: Judge
    triggers: Triggers
    reachability: Reachability
    write_queues: ToThings
    effects: ToConnectors
    reach: ToOutside
    outbox: ToPlatform


@dataclass(frozen=True, slots=True)
class RunnerHooks:
    """The callbacks by which a run tells the runner what it is doing."""

    on_rest: Callable[[], None]
    """The run has begun a `wait_for`, during which it holds up no start by hand."""
    on_aside: Callable[["Execution", str], None]
    """The run hands the steps of that block to an aside run, and does not wait for them."""
    on_free: Callable[["Execution"], None]
    """The run has nothing more to send."""
    on_end: Callable[["Execution"], None]
    on_withheld: Callable[
        [ActionRecord, str | None, WantedState, float | None, Callable[[], None]], None
    ]
    """The run is in shadow, and would have sent that write. See `Comparer.watch`."""
    under_way: Callable[[], Iterable["Execution"]]
    """Gives the runs that have steps left, including this one."""
