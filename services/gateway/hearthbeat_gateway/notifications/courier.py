"""Sends notifications out of the house through Apprise, at least once.

Each send has a thread, and each target one send at a time, so a slow target delays only itself.
"""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import Future
from datetime import timedelta
from threading import Thread
from typing import Any

from opentelemetry import metrics

from hearthbeat_chassis import times
from hearthbeat_chassis.database import Database
from hearthbeat_chassis.periodic import every, until_available
from hearthbeat_gateway.notifications import allowed_targets, apprise_client
from hearthbeat_gateway.sealer import Sealer
from hearthbeat_gateway.store import targets
from hearthbeat_gateway.store.targets import NotificationDelivery

# A new notification wakes the courier. The sweep only finds what a dead replica left behind.
SWEEP_INTERVAL = timedelta(seconds=30)
CLAIM = timedelta(minutes=2)
FIRST_RETRY = timedelta(seconds=2)
LONGEST_RETRY = timedelta(hours=1)
MAX_ATTEMPTS = 30
MAX_SENDING = 64

log = logging.getLogger(__name__)
_attempts = metrics.get_meter(__name__).create_counter(
    "hearthbeat.notifications.attempts",
    description="Attempts to deliver to a notification target, by `outcome`.",
)


def retry_after(attempts: int) -> timedelta | None:
    """The pause after that many failures, or None to give up."""
    if attempts >= MAX_ATTEMPTS:
        return None
    return min(FIRST_RETRY * (1 << (attempts - 1)), LONGEST_RETRY)


def _send(delivery: NotificationDelivery, url: str, reached: set[str]) -> bool:
    try:
        return apprise_client.send(url, delivery.title, delivery.text, reached, delivery.priority)
    except Exception as error:  # The error's text is not logged, since it may quote the secret URL.
        log.warning("sending to target %s raised %s", delivery.target_id, type(error).__name__)
        return False


class Courier:
    """Claims the deliveries that are due from the database, sends them, and schedules retries."""

    def __init__(
        self,
        database: Database,
        spawn: Callable[[Coroutine[Any, Any, None]], None],
        sealer: Sealer,
        members_services: Sequence[str],
    ) -> None:
        self.wake = asyncio.Event()
        self._database = database
        self._spawn = spawn
        self._sealer = sealer
        self._members_services = members_services
        self._busy_target_ids: set[str] = set()

    async def run(self) -> None:
        await every(SWEEP_INTERVAL, self._start_due, self.wake)

    async def _start_due(self) -> timedelta | None:
        while len(self._busy_target_ids) < MAX_SENDING:
            delivery = await targets.next_delivery(self._database, list(self._busy_target_ids))
            if delivery is None:
                break
            now = times.now()
            if delivery.due_at > now:
                return delivery.due_at - now
            if await targets.claim(self._database, delivery, now + CLAIM):
                self._busy_target_ids.add(delivery.target_id)
                self._spawn(self._deliver(delivery))
        return None

    def _attempt(self, delivery: NotificationDelivery, reached: set[str]) -> bool:
        """A member's own target is checked again, since the operator's list may have changed."""
        if not delivery.self_set:
            return _send(delivery, delivery.url, reached)
        url = self._sealer.open(delivery.url, delivery.target_id)
        if url is None or not allowed_targets.is_allowed(url, self._members_services):
            log.warning("target %s is no longer allowed, or its key is gone", delivery.target_id)
            return False
        return _send(delivery, f"{url}?redirect=no", reached)

    async def _deliver(self, delivery: NotificationDelivery) -> None:
        reached = set(delivery.reached)
        outcome: Future[bool] = Future()
        outcome.set_running_or_notify_cancel()
        # A daemon thread, since the process would wait at exit for a pool's thread that a target
        # hangs.
        Thread(
            target=lambda: outcome.set_result(self._attempt(delivery, reached)), daemon=True
        ).start()
        sent = await asyncio.wrap_future(outcome)
        pause = None if sent else retry_after(delivery.attempts + 1)
        if not sent:
            plan = f"trying again in {pause}" if pause else "giving up"
            log.warning("target %s did not take a notification; %s", delivery.target_id, plan)
        _attempts.add(1, {"outcome": "sent" if sent else "failed"})
        retry_at = times.now() + pause if pause else None
        await until_available(
            lambda: targets.settle(
                self._database, delivery, sent=sent, reached=reached, retry_at=retry_at
            )
        )
        self._busy_target_ids.remove(delivery.target_id)
        self.wake.set()
