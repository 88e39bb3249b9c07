"""What a home's hub has room for and can do, and which features a routine needs of it."""

from collections.abc import Iterator, Sequence

from hearthbeat_model import chunks, installed
from hearthbeat_model.chunks import Limits
from hearthbeat_model.features import Feature
from hearthbeat_model.own_things import is_own
from hearthbeat_model.plain_routines import is_plain
from hearthbeat_model.wanted_state import features_for

# Enough for 64 KiB in the smallest chunks that a hub may ask for.
MOST_CHUNKS = 8192


class Abilities(Limits):
    """A hub's limits on the size of a set, and the optional features that it has."""

    features: tuple[str, ...] = ()


# Assumed until a hub has reported, so that a change of hub neither stops nor refuses a routine.
FULLEST = Abilities(**vars(chunks.LARGEST), features=tuple(Feature))


def reported(limits: Limits, features: tuple[str, ...]) -> Abilities:
    """The abilities in a hub's receipt, capped at what the platform supports."""
    return Abilities(
        set_bytes=min(limits.set_bytes, FULLEST.set_bytes),
        chunks=min(limits.chunks, MOST_CHUNKS),
        chunk_bytes=min(limits.chunk_bytes, FULLEST.chunk_bytes),
        features=features,
    )


def needed_by(
    routine: installed.InstalledRoutine, things: Sequence[installed.Thing]
) -> Iterator[Feature]:
    """The features that the routine itself needs, not counting the routines that it nests."""
    if not is_plain(routine):
        yield Feature.LANGUAGE
    if routine.shadow:
        yield Feature.SHADOW
    if any(is_own(things[number].address) for number in installed.numbers_of(routine)):
        yield Feature.VARIABLES
    for step in installed.steps_of(routine):
        if isinstance(step, installed.Call) and step.if_running:
            yield Feature.IF_RUNNING
        if isinstance(step, installed.Writes):
            for write in step.w:
                yield from features_for(write.set, step.transition_seconds)
