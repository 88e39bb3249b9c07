"""Stores batches of the streams' messages, together with each stream's new position."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis.puller import Delivery
from hearthbeat_ingest import metrics
from hearthbeat_ingest.broker.streams import SESSIONS, Stream
from hearthbeat_ingest.core import evidence, health, payloads
from hearthbeat_ingest.core.gaps import Span, clock_setback, gaps_between
from hearthbeat_ingest.core.mishaps import Mishap
from hearthbeat_ingest.store import clock_correction, gap_records, network_cuts
from hearthbeat_ingest.store.device_writes import DeviceInputs, record
from hearthbeat_model.topics import MAX_PAYLOAD_BYTES, Channel

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class StreamBatch:
    stream: Stream
    deliveries: list[Delivery]
    # Messages that were still waiting behind this batch.
    backlog: int


async def commit(connection: AsyncConnection, batches: Sequence[StreamBatch]) -> int:
    """Store the batches, and give the number of messages other than ticks.

    Two replicas may offer the same batch, so messages before the stored position are skipped.
    """
    stored = await gap_records.lock_positions(connection, [batch.stream.name for batch in batches])
    inputs, count = DeviceInputs(), 0
    moves, gaps, setbacks = [], [], []
    for batch in batches:
        if (position := stored.get(batch.stream.name)) is None:
            continue  # A replica with another number of partitions has taken over.
        read_to, tick_subject = position.sequence, batch.stream.tick_subject
        fresh = [delivery for delivery in batch.deliveries if delivery.sequence > read_to]
        if not fresh:
            continue
        messages = [delivery for delivery in fresh if delivery.subject != tick_subject]
        ticks = [position.heard_to] if position.heard_to else []
        ticks += [delivery.at for delivery in fresh if delivery.subject == tick_subject]
        heard_to = max(ticks, default=evidence.NEVER)
        if seconds := clock_setback(ticks):
            heard_to = ticks[-1]
            setbacks.append((heard_to, seconds))
        sort_out(batch.stream, messages, inputs)
        count += len(messages)
        gaps += gaps_between(ticks)
        moves.append((batch.stream.name, fresh[-1].sequence, heard_to))

    await record(connection, inputs)
    await gap_records.move(connection, moves)
    await gap_records.add_gaps(connection, gaps, "no_ticks")
    if closes := [f.closed_at for facts in inputs.facts.values() for f in facts if f.closed_at]:
        masses = await gap_records.find_mass_disconnects(connection, Span(min(closes), max(closes)))
        await gap_records.add_gaps(connection, masses, "mass_disconnect")
        await network_cuts.record(connection, max(closes))
    if setbacks:
        now, seconds = max(setbacks)
        log.warning("The broker's clock went back by %.0f s", seconds)
        await clock_correction.apply(connection, now, seconds)
    return count


def sort_out(stream: Stream, deliveries: Sequence[Delivery], inputs: DeviceInputs) -> None:
    """Add a stream's messages to `inputs`, by device."""
    if stream == SESSIONS:
        _sort_session_events(deliveries, inputs)
    elif stream.subjects:
        for subject, payload, _, at, _, _ in deliveries:
            # devices.<shard>.<id>.<topic>
            device_id, _dot, topic = subject[len("devices.0.") :].partition(".")
            if len(payload) > MAX_PAYLOAD_BYTES:
                _drop_as_too_large(device_id, at, inputs)
            else:
                inputs.published[device_id].append((topic, payload, at))
    else:
        _sort_hub_messages(deliveries, inputs, may_state_health=stream.name == Channel.THINGS.name)


def _sort_session_events(deliveries: Sequence[Delivery], inputs: DeviceInputs) -> None:
    for delivery in deliveries:
        try:
            event = payloads.session_event(delivery.payload, delivery.at)
        except (ValueError, LookupError, TypeError):
            log.exception("Dropping an unreadable session event")
            metrics.DROPPED.add(1, {"cause": "unreadable"})
            continue
        if event:
            device_id, fact = event
            inputs.facts[device_id].append(fact)
            if mishap := payloads.session_mishap(delivery.payload):
                inputs.mishaps[device_id].append((delivery.at, mishap))


def _sort_hub_messages(
    deliveries: Sequence[Delivery], inputs: DeviceInputs, *, may_state_health: bool
) -> None:
    latest = {}
    for subject, payload, _, at, _, _ in deliveries:
        if len(payload) > MAX_PAYLOAD_BYTES:
            _drop_as_too_large(subject.partition(".")[2], at, inputs)
            continue
        latest[subject] = at
        if may_state_health and (stated := health.read(payload, at)):
            inputs.health[subject.partition(".")[2]] = stated
    for subject, at in latest.items():
        hub_id = subject.partition(".")[2]
        inputs.heard[hub_id] = max(at, inputs.heard.get(hub_id, at))


def _drop_as_too_large(device_id: str, at: float, inputs: DeviceInputs) -> None:
    inputs.mishaps[device_id].append((at, Mishap.TOO_LARGE))
    metrics.DROPPED.add(1, {"cause": "too_large"})
