"""One list of what needs attention, from the services' three: worst first, each cause once."""

from collections.abc import Iterable, Iterator, Sequence

from hearthbeat.common.v1.common_pb2 import (
    STATUS_ONLINE,
    SUBJECT_DEVICE,
    SUBJECT_ROUTINE,
    Attention,
)
from hearthbeat.ingest.v1.ingest_pb2 import Device
from hearthbeat_gateway import searching
from hearthbeat_model.routine import NotExecutable

# These are about the hub, though each routine has them.
_OF_THE_HUB = (NotExecutable.NO_HUB, NotExecutable.AWAITING_RECEIPT)


def merged(
    hub: Device,
    of_devices: Sequence[Attention],
    of_things: Sequence[Attention],
    of_routines: Sequence[Attention],
) -> list[Attention]:
    """`hub` is empty for a home without one."""
    if hub.id and hub.status != STATUS_ONLINE and of_devices:
        # What a silent hub last said of itself is stale, and its silence is why it has no routines.
        of_things = [item for item in of_things if item.subject_id != hub.id]
        of_routines = [item for item in of_routines if item.reason not in _OF_THE_HUB]
    told = {(item.subject_id, item.reason) for item in of_devices if item.subject == SUBJECT_DEVICE}
    others = [*of_things, *_gathered(of_routines)]
    items = [*of_devices, *(item for item in others if (item.subject_id, item.reason) not in told)]
    return sorted(
        items,
        key=lambda item: (
            item.severity,
            item.subject,
            not (hub.id and item.subject_id == hub.id),
            not item.subject_id,  # An item that counts the rest follows them.
            searching.sort_key(item.name),
        ),
    )


def _gathered(of_routines: Iterable[Attention]) -> Iterator[Attention]:
    """The first routine that lacks the hub stands for the others."""
    alike: dict[str, list[Attention]] = {}
    for item in of_routines:
        if item.subject == SUBJECT_ROUTINE and item.reason in _OF_THE_HUB:
            alike.setdefault(item.reason, []).append(item)
        else:
            yield item
    for first, *rest in alike.values():
        one = Attention()
        one.CopyFrom(first)
        if rest:
            others = "1 other routine" if len(rest) == 1 else f"{len(rest)} other routines"
            one.explanation += f" The same goes for {others}."
        yield one
