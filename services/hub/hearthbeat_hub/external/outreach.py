"""The hub's way out for routines: each request to its place, and the triggers' subscriptions.

The shell makes this only when a routine first needs it.
"""

import asyncio
import logging
import traceback
from collections import Counter
from collections.abc import Callable, Coroutine, Sequence
from datetime import timedelta
from typing import assert_never

from hearthbeat_hub import host_info
from hearthbeat_hub.external import mqtt_publish, web
from hearthbeat_hub.external.attempt import Attempt, NotSent, RequestOutcome
from hearthbeat_hub.external.home_assistant_link import HomeAssistantLink
from hearthbeat_hub.external.trigger_subscriber import TriggerSubscriber
from hearthbeat_hub.link import Link, MqttLink
from hearthbeat_hub.outward import (
    ActionRequest,
    EventReceived,
    HttpRequest,
    Interests,
    MessageReceived,
    OutwardRequest,
    PublishRequest,
    RequestEnded,
    Unheard,
)
from hearthbeat_hub.route import Route
from hearthbeat_model import action_guard
from hearthbeat_model.home_topics import is_things_topic, is_topic
from hearthbeat_model.run import ActionResult

log = logging.getLogger(__name__)

# The most open requests of each kind, so that slow web servers hold up no action and no message.
MOST_OPEN = 32
# For this long after the hub starts, a request waits for its route, because a run may start or
# resume before the routes have connected.
STARTING = timedelta(seconds=10).total_seconds()
LOOK_AGAIN = timedelta(milliseconds=50).total_seconds()

OutwardEvent = RequestEnded | MessageReceived | EventReceived | Unheard
Spawn = Callable[[Coroutine[object, object, None]], "asyncio.Task[None]"]


class Outreach:
    def __init__(
        self,
        hub_id: str,
        links: Sequence[Link],
        started: float,
        spawn: Spawn,
        deliver: Callable[[Sequence[OutwardEvent]], None],
    ) -> None:
        """`started` is the hub's start in `uptime`. `deliver` is never called inside a method."""
        self._hub_id = hub_id
        self._started = started
        self._spawn, self._deliver = spawn, deliver
        self._brokers = [link for link in links if isinstance(link, MqttLink)]
        # Only one broker is used, since brokers may be bridged and would then bring each message
        # twice.
        self._main_broker = min(self._brokers, key=lambda link: not link.searches, default=None)
        self._assistant = next(
            (link for link in links if isinstance(link, HomeAssistantLink)), None
        )
        self._open: Counter[type[OutwardRequest]] = Counter()
        self._interests = Interests()
        self._subscriber: TriggerSubscriber | None = None
        self._subscriber_task: asyncio.Task[None] | None = None
        self._unheard = Unheard(())

    def reach(self, token: str, request: OutwardRequest) -> None:
        self._spawn(self._reach(token, request, Attempt()))

    def listen(self, interests: Interests) -> None:
        self._interests = interests
        if self._assistant:
            self._assistant.listen(interests.events, self._heard)
        if self._main_broker and interests.topics and self._subscriber is None:
            self._subscriber = TriggerSubscriber(
                self._main_broker, self._hub_id, self._deliver, self._review
            )
            self._subscriber_task = self._spawn(self._subscriber.run())
        if self._subscriber and self._subscriber_task:
            self._subscriber.want(interests.topics)
            if not interests.topics:
                self._subscriber_task.cancel()
                self._subscriber = self._subscriber_task = None
        asyncio.get_running_loop().call_soon(self._review)

    def _heard(self, events: Sequence[OutwardEvent]) -> None:
        if events:
            self._deliver(events)
        self._review()

    def _review(self) -> None:
        subjects = self._subscriber.unheard if self._subscriber else []
        if self._interests.topics and not self._main_broker:
            subjects.append("MQTT messages (start it with --mqtt)")
        if self._interests.events and not self._assistant:
            subjects.append("Home Assistant's events (start it with --home-assistant)")
        for event in sorted(self._assistant.refused_events if self._assistant else ()):
            subjects.append(f"{event} (Home Assistant tells it only to an administrator's token)")
        if (unheard := Unheard(tuple(subjects))) != self._unheard:
            self._unheard = unheard
            self._deliver([unheard])

    async def _reach(self, token: str, request: OutwardRequest, attempt: Attempt) -> None:
        self._open[type(request)] += 1
        try:
            if self._open[type(request)] > MOST_OPEN:
                raise NotSent("too_many_requests")
            async with attempt.timeout:
                outcome = await self._send(request, attempt)
        except NotSent as refusal:
            outcome = RequestOutcome(ActionResult.FAILED, refusal.reason)
        except OSError:
            outcome = _cut_short(attempt, _why_unreachable(request))
        except Exception as error:
            # Only the error's type and place are logged, because its text may quote a secret.
            place = "".join(traceback.format_tb(error.__traceback__))
            log.error("Could not send %r: %s\n%s", request, type(error).__name__, place)
            outcome = _cut_short(attempt, "invalid_value")
        finally:
            self._open[type(request)] -= 1
        self._deliver([RequestEnded(token, outcome.result, outcome.reason, outcome.detail)])

    async def _send(self, request: OutwardRequest, attempt: Attempt) -> RequestOutcome:
        match request:
            case ActionRequest(action, data):
                if self._assistant is None:
                    raise NotSent("no_home_assistant")
                objection = action_guard.objection_to_action(action)
                if objection := objection or action_guard.objection_to_data(action, data):
                    raise NotSent(objection.reason)
                if action == action_guard.PUBLISH:
                    await self._check_topic(str(data["topic"]))
                await self._come_up(self._assistant.route, reason="home_assistant_down")
                return await self._assistant.call(request, attempt)
            case PublishRequest():
                if self._main_broker is None:
                    raise NotSent("no_broker")
                await self._check_topic(request.topic)
                return await mqtt_publish.publish(
                    self._main_broker.broker, self._hub_id, request, attempt
                )
            case HttpRequest():
                return await web.fetch(request, self._assistant, attempt)
            case _:
                assert_never(request)

    async def _check_topic(self, topic: str) -> None:
        """Refuse a topic that any route uses, since its broker may be bridged to this one."""
        if not is_topic(topic):
            raise NotSent("invalid_value")
        if self._main_broker and self._main_broker.searches:
            await self._come_up(self._main_broker.route, reason="broker_unreachable")
        if is_things_topic(topic) or any(link.route.uses(topic) for link in self._brokers):
            raise NotSent("route_topic")

    async def _come_up(self, route: Route, reason: str) -> None:
        while not route.up:
            if host_info.uptime() > self._started + STARTING:
                raise NotSent(reason)
            await asyncio.sleep(LOOK_AGAIN)


def _cut_short(attempt: Attempt, reason: str) -> RequestOutcome:
    if attempt.has_left:
        return RequestOutcome(ActionResult.UNCONFIRMED, "no_reply")
    return RequestOutcome(ActionResult.FAILED, reason)


def _why_unreachable(request: OutwardRequest) -> str:
    match request:
        case ActionRequest():
            return "home_assistant_down"
        case PublishRequest():
            return "broker_unreachable"
        case HttpRequest():
            return "host_unreachable"
        case _:
            assert_never(request)
