"""Merges what ingest, liveness and routines say needs attention: worst first, each cause once."""

from collections.abc import Iterator, Sequence
from copy import copy

from hearthbeat.common.v1.common_pb2 import STATUS_ONLINE, SUBJECT_DEVICE, Attention
from hearthbeat.ingest.v1.ingest_pb2 import Device
from hearthbeat_gateway import searching
from hearthbeat_model.routine import NotExecutable

# These reasons are about the hub, though the routines service gives them for every routine.
_HUB_REASONS = (NotExecutable.NO_HUB, NotExecutable.AWAITING_RECEIPT)


def merged(
    hub: Device,
    of_devices: Sequence[Attention],
    of_things: Sequence[Attention],
    of_routines: Sequence[Attention],
) -> list[Attention]:
    """The home's one list. `hub` is an empty message for a home without a hub."""
    is_silent = bool(hub.id and hub.status != STATUS_ONLINE and of_devices)
    is_doubled = any(
        (item.subject_id, item.reason) == (hub.id, "credentials_shared") for item in of_devices
    )
    # What the hub last reported about itself is stale, or may have come from a copy of it.
    if is_silent or is_doubled:
        of_things = [item for item in of_things if item.subject_id != hub.id]
    if is_silent or any(item.subject == SUBJECT_DEVICE for item in of_routines):
        of_routines = [item for item in of_routines if item.reason not in _HUB_REASONS]

    items = [*map(copy, of_devices), *map(copy, of_things)]
    silence = next((it for it in items if is_silent and it.subject_id == hub.id), None)
    for item in _gathered(of_routines):
        if hub.id and item.subject_id == hub.id:
            item.name = hub.name
        if silence and item.subject_id == hub.id:
            silence.explanation += f" {item.explanation}"
        else:
            items.append(item)
    return sorted(
        items,
        key=lambda item: (
            item.severity,
            item.subject,
            # An item such as "and 5 more" comes after the items that it adds to.
            not item.subject_id,
            item.subject_id != hub.id,
            searching.sort_key(item.name),
        ),
    )


def _gathered(of_routines: Sequence[Attention]) -> Iterator[Attention]:
    """Routines that cannot run because of the hub share one item for each reason."""
    alike: dict[str, list[Attention]] = {}
    for item in map(copy, of_routines):
        if item.reason in _HUB_REASONS:
            alike.setdefault(item.reason, []).append(item)
        else:
            yield item
    for first, *rest in alike.values():
        if rest:
            others = "1 other routine" if len(rest) == 1 else f"{len(rest)} other routines"
            first.explanation += f" The same goes for {others}."
        yield first
