"""A group's offline rate, and whether it is more than chance would give a group of its size."""

import math
from dataclasses import dataclass

# Below this many devices that are online or offline, a rate says too little to be compared.
ENOUGH_DEVICES = 20
# These thresholds are strict, because one answer compares hundreds of groups.
STANDARD_DEVIATIONS = 3
TIMES_AS_OFTEN = 1.5


@dataclass(frozen=True)
class StatusCounts:
    online: int = 0
    offline: int = 0
    not_heard_from: int = 0

    @property
    def rated(self) -> int:
        """Count the devices that are online or offline.

        As in uptime, `not_heard_from` is neither: the device may still be in its box, or the fault
        may be the platform's.
        """
        return self.online + self.offline

    @property
    def offline_rate(self) -> float | None:
        return self.offline / self.rated if self.rated else None

    @property
    def too_few(self) -> bool:
        return self.rated < ENOUGH_DEVICES


def stands_out(group: StatusCounts, whole: StatusCounts) -> bool:
    """Say whether a group is clearly worse than the rest of the whole that it is part of."""
    rest = StatusCounts(max(whole.online - group.online, 0), max(whole.offline - group.offline, 0))
    if group.too_few or rest.too_few:
        return False
    lowest, _ = _likely_rates(group)
    _, highest_of_rest = _likely_rates(rest)
    return lowest > max(highest_of_rest, TIMES_AS_OFTEN * rest.offline / rest.rated)


def _likely_rates(counts: StatusCounts) -> tuple[float, float]:
    """Wilson's score interval."""
    squared = STANDARD_DEVIATIONS**2
    middle = counts.offline + squared / 2
    reach = STANDARD_DEVIATIONS * math.sqrt(
        counts.offline * counts.online / counts.rated + squared / 4
    )
    return (middle - reach) / (counts.rated + squared), (middle + reach) / (counts.rated + squared)
