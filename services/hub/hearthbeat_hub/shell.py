"""The hub's process: its connections, a store and one timer around the core."""

import asyncio
import gc
import json
import logging
import secrets
import signal
import time
from collections.abc import Coroutine, Iterable, Mapping, Sequence
from datetime import timedelta
from functools import cached_property, partial
from importlib.metadata import version
from typing import TYPE_CHECKING

from hearthbeat_hub import erasure, host_info, systemd, templating
from hearthbeat_hub.core.hub import Event, Hub, Signal
from hearthbeat_hub.core.platform import outbox
from hearthbeat_hub.core.pump import pump
from hearthbeat_hub.core.turn import Now
from hearthbeat_hub.journal import volumes
from hearthbeat_hub.journal.writer import Writer
from hearthbeat_hub.link import Link
from hearthbeat_hub.outward import Interests, OutwardRequest
from hearthbeat_hub.route import RouteEvent
from hearthbeat_hub.routes import Routes
from hearthbeat_hub.store import Store, is_full
from hearthbeat_model.document import Message
from hearthbeat_model.rehearsal_messages import Rehearse
from hearthbeat_model.releases import FORGOTTEN, Forget
from hearthbeat_model.run_messages import RUNS_DOWN
from hearthbeat_model.thing_messages import THINGS_DOWN, Health, HubTrouble
from hearthbeat_model.topics import Channel, topic_prefix
from hearthbeat_mqtt import client as mqtt
from hearthbeat_mqtt.message import Message as MqttMessage

if TYPE_CHECKING:
    from hearthbeat_hub.external.outreach import Outreach
    from hearthbeat_hub.rehearsal.job import Job
    from hearthbeat_hub.rehearsal.process_queue import RehearsalQueue

log = logging.getLogger(__name__)

HEARTBEAT = timedelta(seconds=90)
SYNC_DELAY = timedelta(seconds=5)
# The most messages from the platform in one turn. A press may have to wait for that many.
BURST = 200


def _now() -> Now:
    return Now(time.time(), host_info.uptime())


class Shell:
    """Does the core's I/O. It is the `Outside` that `pump` works through."""

    def __init__(
        self,
        hub_id: str,
        store: Store,
        platform: mqtt.Broker,
        links: Sequence[Link],
        check_every: float,
    ) -> None:
        self._id = hub_id
        self._store = store
        self._forgotten = erasure.last_done(store)
        self._loop = asyncio.get_running_loop()
        self._ended: asyncio.Future[None] = self._loop.create_future()
        self._started = self._linked = host_info.uptime()
        self._alarm: asyncio.TimerHandle | None = None
        self._alarm_due = 0.0
        self._arrived: list[Event] = []
        self._group = asyncio.TaskGroup()
        self._tasks: set[asyncio.Task[None]] = set()
        self._interests = Interests()
        self._availability = f"{topic_prefix(hub_id)}/availability"
        self._links = links
        self._routes = Routes({link.name: link.route for link in links})
        self._routes.load(store.load(self._routes.records.prefix, -1))
        for link in links:
            link.records.load(store.load(link.records.prefix, -1))
        self._route_records = [self._routes.records, *(link.records for link in links)]
        self._hub = Hub(
            hub_id,
            self._routes,
            store.load_all_but(outbox.PREFIX),
            _now(),
            boot=host_info.boot_id(),
            seed=secrets.randbits(128),
            check_every=check_every,
            render=templating.render,
            prepare=templating.prepare,
            journal=Writer(volumes.folder_of(store.folder, hub_id)),
        )
        self._platform = mqtt.Client(
            platform,
            client_id=hub_id,
            subscriptions=[channel.to_hub(hub_id) for channel in Channel],
            on_message=self._from_platform,
            on_connect=self._platform_connected,
            on_disconnect=lambda: self._step([Signal.DISCONNECTED]),
            will=MqttMessage(self._availability, "offline", retain=True),
            burst=BURST,
        )

    async def run(self) -> None:
        """Run until a signal or an order to forget the home, or raise what broke the core."""
        for stop in (signal.SIGINT, signal.SIGTERM):
            self._loop.add_signal_handler(stop, self._stop)
        async with self._group:
            self._tick()
            # The objects that exist now are never freed, and a garbage collection that scanned them
            # would now and then delay a command.
            gc.freeze()
            links = (link.run(partial(self._from_route, link.name)) for link in self._links)
            for job in (self._platform.run(), self._keep_beating(), systemd.report_alive(), *links):
                self._spawn(job)
            await asyncio.wait([self._ended])
            for task in self._tasks:
                task.cancel()
        self._ended.result()

    def now(self) -> Now:
        return _now()

    def save(self, records: Mapping[str, bytes | None], *, durable: bool) -> None:
        if not self._store.unsynced:
            self._loop.call_later(SYNC_DELAY.total_seconds(), self._sync)
        self._store.save(records, durable=durable)

    def load(self, prefix: str, limit: int) -> Mapping[str, bytes]:
        return self._store.load(prefix, limit)

    def send(self, channel: Channel, message: Message) -> None:
        self._platform.publish(channel.from_hub(self._id), message.encode())

    def flush_route(self) -> None:
        for link in self._links:
            link.flush()

    def reach(self, token: str, request: OutwardRequest) -> None:
        self._outreach.reach(token, request)

    def listen(self, interests: Interests) -> None:
        if interests != self._interests:
            self._interests = interests
            self._outreach.listen(interests)

    @cached_property
    def _outreach(self) -> "Outreach":
        """The sender of outward requests. It is imported on first use, to keep the hub small."""
        from hearthbeat_hub.external.outreach import Outreach

        return Outreach(self._id, self._links, self._started, self._spawn, self._step)

    @cached_property
    def _rehearsals(self) -> "RehearsalQueue":
        from hearthbeat_hub.rehearsal.process_queue import RehearsalQueue

        return RehearsalQueue(
            self._job, partial(self._platform.publish, Channel.RUNS.from_hub(self._id))
        )

    def _job(self, asked: Rehearse) -> "Job":
        from hearthbeat_hub.rehearsal.job import job_of

        self._step([Signal.WRITE_JOURNAL])
        journal = volumes.folder_of(self._store.folder, self._id)
        return job_of(asked, self._hub, journal, self._store.load)

    def _spawn(self, job: Coroutine[object, object, None]) -> asyncio.Task[None]:
        self._tasks.add(task := self._group.create_task(job))
        task.add_done_callback(self._tasks.discard)
        return task

    def _stop(self) -> None:
        self._step([Signal.STOPPING])
        if not self._ended.done():
            self._ended.set_result(None)

    def _sync(self) -> None:
        try:
            self._store.sync()
        except Exception as error:
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        """Stop the hub. Memory may now be ahead of the disk, so only a restart is safe."""
        if self._ended.done():
            return
        if is_full(error, self._store.folder):
            trouble = HubTrouble(reason="disk_full")
            self.send(Channel.THINGS, Health(id=secrets.token_hex(16), troubles=(trouble,)))
        self._ended.set_exception(error)

    def _step(self, events: Iterable[Event]) -> None:
        if self._ended.done():
            return
        try:
            pump(self._hub, self._routes, self, events, _now())
            for records in self._route_records:
                if learnt := records.take_unsaved():
                    self.save(learnt, durable=False)
        except Exception as error:
            self._fail(error)
            return
        dues = [due for due in (self._hub.next_due(), self._routes.next_due()) if due is not None]
        # A timer that is set too early is left to fire, which costs less than moving it at every
        # step.
        if dues and (self._alarm is None or min(dues) < self._alarm_due):
            if self._alarm:
                self._alarm.cancel()
            self._alarm_due = min(dues)
            self._alarm = self._loop.call_later(self._alarm_due - host_info.uptime(), self._ring)

    def _ring(self) -> None:
        self._alarm = None
        self._tick()

    def _tick(self) -> None:
        self._step([*self._routes.tick(host_info.uptime()), Signal.TICK])

    def _from_route(self, name: str, events: list[RouteEvent]) -> None:
        self._step(self._routes.take(name, events, host_info.uptime()))

    def _from_platform(self, topic: str, payload: bytes, retained: bool) -> None:
        messages = RUNS_DOWN if topic == Channel.RUNS.to_hub(self._id) else THINGS_DOWN
        try:
            message = messages.validate_json(payload)
        except ValueError:
            log.warning("Ignored a message on %s that this hub does not understand.", topic)
            return
        if isinstance(message, Rehearse):
            if not self._ended.done():
                self._spawn(self._rehearsals.take(message))
            return
        if isinstance(message, Forget):
            self._forget(message)
            return
        if not self._arrived:
            self._loop.call_soon(self._take_arrived)
        self._arrived.append(message)

    def _forget(self, order: Forget) -> None:
        try:
            if not self._ended.done() and erasure.take(self._store, order):
                self._stop()
        except Exception as error:
            self._fail(error)

    def _take_arrived(self) -> None:
        """Messages that came together share a turn, and so one flush of the disk."""
        arrived, self._arrived = self._arrived, []
        self._step(arrived)

    def _platform_connected(self) -> None:
        self._linked = host_info.uptime()
        self._platform.publish(self._availability, "online", retain=True)
        self._platform.publish(f"{topic_prefix(self._id)}/firmware", version("hearthbeat"))
        self._beat()
        self._step([Signal.CONNECTED])

    async def _keep_beating(self) -> None:
        while True:
            await asyncio.sleep(HEARTBEAT.total_seconds())
            self._beat()
            self._tick()

    def _beat(self) -> None:
        heartbeat = {
            "rssi": host_info.signal_strength(),
            "uptime_s": int(host_info.uptime() - self._started),
            "heap_free": host_info.free_memory(),
            "link_s": int(host_info.uptime() - self._linked),
            FORGOTTEN: self._forgotten,
        }
        self._platform.publish(f"{topic_prefix(self._id)}/telemetry", json.dumps(heartbeat))
