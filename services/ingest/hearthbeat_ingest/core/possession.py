"""Whether someone has just shown that they hold a released device, by starting it afresh.

Every earlier owner has seen the label, so after a release the code alone proves nothing. A new
connection does, unless the platform caused it.
"""

from collections.abc import Iterable
from datetime import timedelta
from enum import Enum, auto

from hearthbeat_ingest.core.evidence import DeviceEvidence
from hearthbeat_ingest.core.gaps import Span

# How long after its start a device may be claimed.
FRESH_FOR = timedelta(minutes=10).total_seconds()
# How long devices take to come back by themselves after an outage of the platform.
RECONNECTING = timedelta(minutes=5).total_seconds()
# How long a device takes to come back, if its release ends its connection.
AFTER_A_RELEASE = timedelta(seconds=30).total_seconds()


class Proof(Enum):
    GIVEN = auto()
    NO_FRESH_START = auto()
    FOLLOWS_AN_OUTAGE = auto()


def judge(
    evidence: DeviceEvidence,
    released_at: float,
    outages: Iterable[Span],
    now: float,
    *,
    release_disconnects: bool = False,
) -> Proof:
    start = evidence.session_start
    if start <= released_at or now - start > FRESH_FOR:
        return Proof.NO_FRESH_START
    is_first_since = evidence.closed_start <= released_at or evidence.closed_start == start
    if release_disconnects and is_first_since and start < released_at + AFTER_A_RELEASE:
        return Proof.NO_FRESH_START
    for outage in outages:
        # If an earlier session ended after the outage, the device had already come back from the
        # outage.
        was_back = outage.end < evidence.closed_at and evidence.closed_start < start
        may_explain = released_at < outage.end and outage.start <= start < outage.end + RECONNECTING
        if may_explain and not was_back:
            return Proof.FOLLOWS_AN_OUTAGE
    return Proof.GIVEN
