"""Posts the deliveries that are due. Each webhook has its own connections, and each request its own
task, so a slow receiver delays no other.
"""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from opentelemetry import metrics

from hearthbeat_chassis import times
from hearthbeat_chassis.database import Database
from hearthbeat_chassis.periodic import every
from hearthbeat_gateway.sealer import Sealer
from hearthbeat_gateway.webhooks import attempts, registry, retries, signed_post
from hearthbeat_gateway.webhooks.attempts import DeliveryAttempt
from hearthbeat_gateway.webhooks.retries import AttemptOutcome

# A replica wakes for what it queued itself. The sweep finds what another replica left behind.
SWEEP_INTERVAL = timedelta(seconds=5)

log = logging.getLogger(__name__)
_meter = metrics.get_meter(__name__)
_attempts = _meter.create_counter(
    "hearthbeat.webhooks.attempts", description="Requests to receivers, by `webhook` and `outcome`."
)
_durations = _meter.create_histogram(
    "hearthbeat.webhooks.duration",
    "s",
    "How long receivers take to answer, by `webhook`.",
    explicit_bucket_boundaries_advisory=[0.01, 0.05, 0.25, 1, 5, 15],
)


@dataclass
class _Receiver:
    """This replica's connections and open requests for one webhook."""

    connections: signed_post.Connections = field(default_factory=signed_post.Connections)
    in_flight: int = 0
    finished: list[tuple[DeliveryAttempt, AttemptOutcome]] = field(default_factory=list)


class Sender:
    def __init__(
        self,
        database: Database,
        sealer: Sealer,
        spawn: Callable[[Coroutine[Any, Any, None]], None],
        wake: asyncio.Event,
    ) -> None:
        self._database = database
        self._sealer = sealer
        self._spawn = spawn
        self._wake = wake
        self._receivers: defaultdict[str, _Receiver] = defaultdict(_Receiver)

    async def run(self) -> None:
        try:
            await every(SWEEP_INTERVAL, self._serve_all, self._wake)
        finally:
            for receiver in self._receivers.values():
                await receiver.connections.aclose()

    async def _serve_all(self) -> timedelta | None:
        webhooks = await attempts.survey(self._database)
        for deleted in self._receivers.keys() - {webhook.id for webhook in webhooks}:
            await self._receivers.pop(deleted).connections.aclose()
        pauses = [await self._serve(webhook) for webhook in webhooks]
        return min((pause for pause in pauses if pause is not None), default=None)

    async def _serve(self, webhook: Any) -> timedelta | None:
        """Record a webhook's finished attempts, and start the ones that are due.

        Returns the time until the next call, or None if nothing is due before something wakes the
        sender.
        """
        receiver, now = self._receivers[webhook.id], times.now()
        secrets = registry.secrets_of(webhook, self._sealer, now)
        room = retries.AT_ONCE - receiver.in_flight if secrets else 0
        if finished := receiver.finished[:]:
            self._log_change(webhook, finished[-1][1])
        elif not (room and webhook.enabled and webhook.due_at):
            return None
        elif (due_at := max(webhook.due_at, webhook.paused_until)) > now:
            pause: timedelta = due_at - now
            return pause
        claimed = await attempts.exchange(self._database, webhook.id, finished, room, now)
        del receiver.finished[: len(finished)]
        receiver.in_flight += len(claimed)
        for attempt in claimed:
            self._spawn(self._post(receiver, webhook, secrets, attempt))
        return timedelta()

    async def _post(
        self, receiver: _Receiver, webhook: Any, secrets: Sequence[str], attempt: DeliveryAttempt
    ) -> None:
        began, body = time.perf_counter(), attempt.body.encode()
        outcome = await receiver.connections.post(webhook.url, attempt.id, body, secrets)
        _durations.record(time.perf_counter() - began, {"webhook": webhook.id})
        _attempts.add(1, {"webhook": webhook.id, "outcome": "failed" if outcome.error else "sent"})
        receiver.in_flight -= 1
        receiver.finished.append((attempt, outcome))
        self._wake.set()

    @staticmethod
    def _log_change(webhook: Any, latest: AttemptOutcome) -> None:
        if latest.error and latest.error != webhook.last_error:
            log.warning("webhook %s is failing: %s", webhook.id, latest.error)
