"""A node: a device that lists things of its own, and can move from one home to another.

Ingest knows which home has a node. Its events arrive in any order, so the latest move wins.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from hearthbeat_liveness.core.evidence import Report
from hearthbeat_model.past_readings import PRESS

# The pauses between resync requests, which ask a node for all that it knows. After the last request
# the node is left alone until it next comes online, so that a node which never answers costs
# nothing.
RESYNC_PAUSES = (timedelta(seconds=3), timedelta(seconds=10), timedelta(seconds=30))
_EPOCH = datetime.fromtimestamp(0, UTC)


@dataclass(frozen=True)
class Node:
    id: str
    is_node: bool = False
    """While false, ingest is asked what and where the device is before its messages are taken."""
    home_id: str | None = None
    moved_at: datetime | None = None
    """When the node was last claimed, released or deleted."""
    inventory_at: datetime | None = None
    """An inventory from before this is out of date."""
    features: Sequence[str] = ()
    resyncs: int | None = None
    """How many resync requests the node has been sent. None once it has answered."""
    resync_at: datetime | None = None


@dataclass(frozen=True)
class Placement:
    """Ingest's statement of which home has a device, or that none has."""

    device_id: str
    home_id: str | None
    since: datetime | None
    """None for a device that was registered in its home, or that waits to be claimed."""
    is_node: bool = False
    offline_since: datetime | None = None


def departure(node: Node) -> Placement:
    """The placement of a node that ingest no longer has in any home.

    It is dated just after the last known move, so that any real move since then wins.
    """
    return Placement(node.id, None, (node.moved_at or _EPOCH) + timedelta(microseconds=1))


def is_move(node: Node, placement: Placement) -> bool:
    if node.moved_at:
        return placement.since is not None and placement.since > node.moved_at
    return placement.since is not None or placement.home_id != node.home_id


def moved(node: Node, placement: Placement, now: datetime) -> Node:
    """Apply a move. The inventory that the node sent in one home is not carried to the next."""
    after = replace(node, home_id=placement.home_id, moved_at=placement.since)
    if node.home_id or not placement.home_id:
        after = replace(after, inventory_at=placement.since, features=())
    return behind(caught_up(after), now) if after.home_id else caught_up(after)


def behind(node: Node, ask_at: datetime) -> Node:
    """Schedule a resync request, unless one is scheduled already."""
    return node if node.resync_at else replace(node, resyncs=0, resync_at=ask_at)


def asked(node: Node, now: datetime) -> Node:
    before = node.resyncs or 0
    again = now + RESYNC_PAUSES[before] if before < len(RESYNC_PAUSES) else None
    return replace(node, resyncs=before + 1, resync_at=again)


def caught_up(node: Node) -> Node:
    return replace(node, resyncs=None, resync_at=None)


def for_its_home(report: Report, node: Node) -> Report:
    """Date a report from before the claim at the claim, and drop its button press.

    The state still holds, but the new home must not learn when it began.
    """
    if node.moved_at is None or report.made >= node.moved_at:
        return report
    state = {name: value for name, value in report.state.items() if name != PRESS}
    return report._replace(state=state, age=report.arrived - node.moved_at)
