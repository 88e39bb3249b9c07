"""Receives the MQTT messages that triggers wait for, on a connection apart from the routes'."""

import asyncio
import logging
import math
from collections.abc import Callable, Collection
from datetime import timedelta
from functools import partial

from hearthbeat_hub import host_info
from hearthbeat_hub.external.topic_filters import without_overlap
from hearthbeat_hub.link import MqttLink, client_id
from hearthbeat_hub.message_flow import CHECK_EVERY, Flow
from hearthbeat_hub.outward import MessageReceived
from hearthbeat_model.outward_values import LARGEST_HEARD, topic_matches
from hearthbeat_mqtt import client as mqtt
from hearthbeat_mqtt.message import Message

log = logging.getLogger(__name__)

# With no connection for this long, the broker is taken to refuse one. This is longer than the
# client waits between two tries.
SHUT_OUT_AFTER = timedelta(seconds=30).total_seconds()
BETWEEN_WARNINGS = timedelta(minutes=1).total_seconds()


class TriggerSubscriber:
    def __init__(
        self,
        link: MqttLink,
        hub_id: str,
        deliver: Callable[[list[MessageReceived]], None],
        review: Callable[[], None],
    ) -> None:
        """`review` is called whenever `unheard` may have changed."""
        self._link = link
        self._deliver, self._review = deliver, review
        self._filters: frozenset[str] = frozenset()
        self._wide: list[str] = []
        self._subscriptions: tuple[str, ...] = ()
        self._checks: list[Message] = []
        self._flow = Flow("", self._checks, CHECK_EVERY)
        self._well_at = host_info.uptime()
        self._warned_at = -math.inf
        self._client = mqtt.Client(
            link.broker,
            client_id=client_id(hub_id, "triggers"),
            subscriptions=(),
            on_message=self._received,
            on_connect=self._connected,
            on_disconnect=lambda: self._flow.disconnected(host_info.uptime()),
        )

    @property
    def unheard(self) -> list[str]:
        if host_info.uptime() > self._well_at + SHUT_OUT_AFTER:
            return ["MQTT messages (the broker does not let the hub connect once more)"]
        refused = (it for it in self._subscriptions if it in self._client.refused)
        return [f"{topic} (the broker does not allow it)" for topic in refused]

    def want(self, filters: Collection[str]) -> None:
        self._filters = frozenset(filters)
        self._wide = [it for it in filters if "+" in it or "#" in it]
        before, self._subscriptions = set(self._subscriptions), without_overlap(filters)
        # Unsubscribe from the old filters first, since an old one may overlap a new one.
        self._client.subscribe([it for it in self._subscriptions if it in before])
        self._client.subscribe(self._subscriptions)
        self._flow.check(host_info.uptime())
        self._send_checks()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._client.run())
            while True:
                self._flow.tick(now := host_info.uptime())
                self._send_checks()
                # A broker that is down is already reported by its route.
                if self._client.connected or not self._link.connected:
                    self._well_at = now
                self._review()
                await asyncio.sleep(min(self._flow.next_due() - now, CHECK_EVERY))

    def _connected(self) -> None:
        # A stall cannot outlast its connection, since nothing is carried over.
        self._flow = Flow("", self._checks, CHECK_EVERY)
        self._flow.connected(now := host_info.uptime())
        self._flow.started(now, retained=False)
        self._well_at = now
        self._send_checks()

    def _send_checks(self) -> None:
        if self._checks:
            self._checks.clear()
            self._client.round_trip(partial(self._answered, self._flow.checked_at))

    def _answered(self, asked_at: float) -> None:
        self._flow.answered(asked_at, host_info.uptime())
        self._send_checks()
        self._review()

    def _received(self, topic: str, payload: bytes, retained: bool) -> None:
        if retained:
            return
        if topic not in self._filters and not any(topic_matches(it, topic) for it in self._wide):
            return
        now = host_info.uptime()
        if len(payload) <= LARGEST_HEARD:
            text = payload.decode(errors="replace")
            self._deliver([MessageReceived(topic, text, self._flow.age(now))])
        elif now > self._warned_at + BETWEEN_WARNINGS:
            self._warned_at = now
            log.warning("A message over %d bytes on %.200r starts nothing.", LARGEST_HEARD, topic)
