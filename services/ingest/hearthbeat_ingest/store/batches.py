"""Commits batches from the streams together with how far they reach."""

import logging
from collections.abc import Sequence

from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_ingest import evidence, metrics, payloads
from hearthbeat_ingest.feed import Batch, Delivery
from hearthbeat_ingest.listening import Span, clock_setback, gaps_between
from hearthbeat_ingest.store import hearing, setback
from hearthbeat_ingest.store.recording import News, record
from hearthbeat_ingest.streams import SESSIONS, Stream

log = logging.getLogger(__name__)


async def commit(connection: AsyncConnection, batches: Sequence[Batch]) -> int:
    """Give the number of messages other than ticks. Two replicas may offer the same batch."""
    stored = await hearing.lock_positions(connection, [batch.stream.name for batch in batches])
    news, count = News(), 0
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
        _sort_out(batch.stream, messages, news)
        count += len(messages)
        gaps += gaps_between(ticks)
        moves.append((batch.stream.name, fresh[-1].sequence, heard_to))

    await record(connection, news)
    await hearing.move(connection, moves)
    await hearing.add_gaps(connection, gaps, "no_ticks")
    if closes := [f.closed_at for facts in news.facts.values() for f in facts if f.closed_at]:
        masses = await hearing.find_mass_disconnects(connection, Span(min(closes), max(closes)))
        await hearing.add_gaps(connection, masses, "mass_disconnect")
    if setbacks:
        now, seconds = max(setbacks)
        log.warning("The broker's clock went back by %.0f s", seconds)
        await setback.apply(connection, now, seconds)
    return count


def _sort_out(stream: Stream, deliveries: Sequence[Delivery], news: News) -> None:
    if stream == SESSIONS:
        for delivery in deliveries:
            try:
                event = payloads.session_event(delivery.payload, delivery.at)
            except (ValueError, LookupError, TypeError):
                log.exception("Dropping an unreadable session event")
                metrics.DROPPED.add(1, {"cause": "unreadable"})
                continue
            if event:
                news.facts[event[0]].append(event[1])
    elif stream.needs_payloads:
        for subject, payload, _, at in deliveries:
            # devices.<shard>.<id>.<topic>
            device_id, _dot, topic = subject[len("devices.0.") :].partition(".")
            news.published[device_id].append((topic, payload, at))
    else:
        latest = {delivery.subject: delivery.at for delivery in deliveries}
        for subject, at in latest.items():
            news.facts[subject.partition(".")[2]].append(evidence.message(at))
