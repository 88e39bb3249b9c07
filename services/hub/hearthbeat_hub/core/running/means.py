"""What a run acts through."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from hearthbeat_hub.core.judging.conditions import Judge
from hearthbeat_hub.core.observing.things import Things
from hearthbeat_hub.core.platform.outbox import Outbox
from hearthbeat_hub.core.triggers.triggers import Triggers
from hearthbeat_hub.core.turn import Turn
from hearthbeat_hub.core.writing.cloud import Cloud
from hearthbeat_hub.core.writing.lanes import Lanes
from hearthbeat_hub.core.writing.reach import Reach

if TYPE_CHECKING:
    from hearthbeat_hub.core.running.execution import Execution


@dataclass(frozen=True, slots=True)
class Means:
    turn: Turn
    things: Things
    judge: Judge
    triggers: Triggers
    lanes: Lanes
    cloud: Cloud
    reach: Reach
    outbox: Outbox


@dataclass(frozen=True, slots=True)
class Hooks:
    """How a run tells the runner of itself."""

    on_rest: Callable[[], None]
    """It has begun a wait that holds no turn."""
    on_aside: Callable[["Execution", str], None]
    """It leaves the steps of that block to a run of their own."""
    on_free: Callable[["Execution"], None]
    """It has nothing more to send."""
    on_end: Callable[["Execution"], None]
