"""Subscriptions of which no two match one topic, since a broker may send a copy for each."""

from collections.abc import Iterable


def without_overlap(filters: Iterable[str]) -> tuple[str, ...]:
    """Filters that do not overlap, and that match all that `filters` do and perhaps more."""
    wanted = set(filters)
    # Most are plain topics, which cannot overlap each other.
    plain = {it for it in wanted if "+" not in it and "#" not in it}
    apart: list[list[str]] = []
    for levels in (it.split("/") for it in sorted(wanted - plain)):
        while other := next((it for it in apart if _overlap(it, levels)), None):
            apart.remove(other)
            levels = _covering(other, levels)
        apart.append(levels)
    alone = (it for it in plain if not any(_overlap(it.split("/"), wide) for wide in apart))
    return (*map("/".join, apart), *sorted(alone))


def _overlap(one: list[str], other: list[str]) -> bool:
    for pair in zip(one, other, strict=False):
        if "#" in pair:
            return True
        if "+" not in pair and pair[0] != pair[1]:
            return False
    return one[len(other) :] + other[len(one) :] in ([], ["#"])


def _covering(one: list[str], other: list[str]) -> list[str]:
    levels: list[str] = []
    for pair in zip(one, other, strict=False):
        if "#" in pair:
            return [*levels, "#"]
        levels.append("+" if "+" in pair else pair[0])
    return levels if len(one) == len(other) else [*levels, "#"]
