"""An MQTT 3.1.1 client on the asyncio loop: paho's protocol, with no thread after the handshake.

Everything goes at QoS 0 and nothing is queued for a later connection, so nothing is sent twice.
"""

import asyncio
import itertools
import logging
import random
import select
import socket
import ssl
import sys
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from typing import Self, cast
from urllib.parse import unquote, urlsplit

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.reasoncodes import ReasonCode

from hearthbeat_mqtt.message import Message

log = logging.getLogger(__name__)

DEFAULT_PORTS = {"mqtt": 1883, "mqtts": 8883}
# nats-server refuses a second connection with the same client id inside a second.
SHORTEST_RETRY = timedelta(seconds=1.1)
LONGEST_RETRY = timedelta(seconds=10)
KEEPALIVE_CHECK = timedelta(seconds=1)


@dataclass(frozen=True, slots=True)
class Broker:
    """Where to connect. Neither `str` nor `repr` shows the password."""

    host: str
    port: int
    tls: bool = False
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    path: str = ""

    @classmethod
    def parse(cls, url: str) -> Self:
        """Read `mqtt[s]://[USER[:PASSWORD]@]HOST[:PORT][/PATH]`. An error never quotes the URL."""
        advice = (
            "write it as mqtt[s]://[USER:PASSWORD@]HOST:PORT, "
            "with any / ? # [ ] in the password percent-encoded"
        )
        try:
            parts = urlsplit(url.strip())
            port = parts.port
            (parts.hostname or "").encode("idna")
        except ValueError:
            raise ValueError(f"the broker's URL has a bad host or port; {advice}") from None
        if parts.scheme not in DEFAULT_PORTS:
            raise ValueError(f"the broker's URL must start with mqtt:// or mqtts://; {advice}")
        if not parts.hostname or port == 0 or "@" in parts.path or parts.query or parts.fragment:
            raise ValueError(f"the broker's URL has a bad host or port; {advice}")
        return cls(
            host=parts.hostname,
            port=port or DEFAULT_PORTS[parts.scheme],
            tls=parts.scheme == "mqtts",
            username=unquote(parts.username) if parts.username else None,
            password=unquote(parts.password) if parts.password else None,
            path=unquote(parts.path).strip("/"),
        )

    @property
    def place(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def __str__(self) -> str:
        return f"mqtt{'s' if self.tls else ''}://{self.place}"


def dial(
    broker: Broker,
    client_id: str,
    *,
    keepalive: int = 60,
    will: Message | None = None,
    version: MQTTProtocolVersion = MQTTProtocolVersion.MQTTv311,
) -> paho.Client:
    """Look up the host and shake hands. This blocks, so it needs a thread."""
    session = paho.Client(
        CallbackAPIVersion.VERSION2,
        client_id=client_id,
        protocol=version,
        reconnect_on_failure=False,
    )
    if broker.username:
        session.username_pw_set(broker.username, broker.password)
    if broker.tls:
        session.tls_set_context(ssl.create_default_context())
    if will:
        session.will_set(will.topic, will.payload, retain=will.retain)
    session.connect(broker.host, broker.port, keepalive)
    return session


def _is_readable(link: socket.socket) -> bool:
    waiting = select.poll()
    waiting.register(link, select.POLLIN)
    return bool(waiting.poll(0))


class Client:
    """Stays connected while `run` runs. Callbacks run on the loop and may publish."""

    def __init__(
        self,
        broker: Broker,
        *,
        client_id: str,
        subscriptions: Sequence[str],
        on_message: Callable[[str, bytes, bool], object],
        on_connect: Callable[[], object] = lambda: None,
        on_disconnect: Callable[[], object] = lambda: None,
        will: Message | None = None,
        keepalive: int = 60,
        burst: int = 1,
    ) -> None:
        """Up to `burst` messages that have already come are read before the loop does more."""
        self._burst = burst
        self._broker = broker
        self._dial = partial(dial, broker, client_id, keepalive=keepalive, will=will)
        self._subscriptions = subscriptions
        self._asked: dict[int | None, Sequence[str]] = {}
        self._trips: dict[int | None, Callable[[], object]] = {}
        self.refused: set[str] = set()
        """The topics for which the broker refused the client's latest subscription."""
        self._on_message = on_message
        self._on_connect = on_connect
        self._on_disconnect = on_disconnect
        self._will = will
        self._keepalive = keepalive
        self._session: paho.Client | None = None
        # paho holds back whatever is published inside its own callbacks, so ours run just after.
        self._calls: deque[Callable[[], object]] = deque()
        self._ended = asyncio.Event()
        self._trouble = ""
        self._failures = 0
        self._awake_at = time.monotonic()

    @property
    def connected(self) -> bool:
        return self._session is not None and not self._ended.is_set()

    def publish(self, topic: str, payload: bytes | str, retain: bool = False) -> bool:
        """Write to the socket now. False means that there is no connection and it was dropped."""
        session = self._session
        if session is None or not self._catch_up(session):
            return False
        sent = session.publish(topic, payload, retain=retain).rc == paho.MQTT_ERR_SUCCESS
        self._finish_writing(session)
        return sent

    def subscribe(self, topics: Sequence[str]) -> None:
        """Listen to these topics, and no others, from now on."""
        if topics is self._subscriptions:
            return
        before, self._subscriptions = set(self._subscriptions), topics
        if (session := self._session) and self._catch_up(session):
            self._ask_for(session, [topic for topic in topics if topic not in before])
            if unwanted := before.difference(topics):
                session.unsubscribe(list(unwanted))
            self._finish_writing(session)

    def round_trip(self, then: Callable[[], object]) -> None:
        """Call `then` once all that the broker has sent so far has come, if the connection lasts.

        It unsubscribes from a topic that it never had, which gets an answer whatever the broker's
        access rules allow.
        """
        if (session := self._session) and self._catch_up(session):
            self._trips[session.unsubscribe("hearthbeat/nothing")[1]] = then
            self._finish_writing(session)

    async def run(self) -> None:
        """Connect, and reconnect for ever. Cancelling publishes the will and disconnects."""
        while True:
            logged = self._trouble if self._failures else ""
            self._trouble = ""
            try:
                await self._converse(await asyncio.to_thread(self._dial))
            except OSError as error:
                self._trouble = str(error)
            self._trouble = self._trouble or "the connection was lost"
            if self._trouble != logged or not self._failures:
                log.warning("No connection to %s: %s. Trying again.", self._broker, self._trouble)
            self._failures += 1
            longest = min(SHORTEST_RETRY * (1 + self._failures), LONGEST_RETRY)
            await asyncio.sleep(
                random.uniform(SHORTEST_RETRY.total_seconds(), longest.total_seconds())
            )

    async def _converse(self, session: paho.Client) -> None:
        if session.socket() is None:
            return
        link = cast("socket.socket", session.socket())
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        loop = asyncio.get_running_loop()

        def closing(*_: object) -> None:
            loop.remove_reader(link.fileno())
            loop.remove_writer(link.fileno())
            self._ended.set()

        self._ended.clear()
        self._awake_at = time.monotonic()
        session.on_socket_close = closing
        session.on_connect = self._answered
        session.on_subscribe = self._subscribed
        session.on_unsubscribe = self._unsubscribed
        session.on_message = self._received
        loop.add_reader(link.fileno(), self._read, session, link)
        try:
            while not self._ended.is_set():
                try:
                    async with asyncio.timeout(KEEPALIVE_CHECK.total_seconds()):
                        await self._ended.wait()
                except TimeoutError:
                    if self._catch_up(session):
                        session.loop_misc()
                        self._finish_writing(session)
        finally:
            if self._will:
                self.publish(self._will.topic, self._will.payload, self._will.retain)
            was_connected, self._session = self._session is not None, None
            session.disconnect()
            if not self._ended.is_set():
                closing()
                link.close()
            session.on_socket_close = None
        if was_connected:
            self._on_disconnect()
            self._deliver()

    def _catch_up(self, session: paho.Client) -> bool:
        """Whether the connection still stands.

        The broker hangs up on a process that stands still for long. What it sent before then is
        in the socket, and the first write would throw it away, alarms and all.
        """
        before, self._awake_at = self._awake_at, time.monotonic()
        if self._awake_at > before + self._keepalive and not self._ended.is_set():
            link = cast("socket.socket", session.socket())
            while not self._ended.is_set() and _is_readable(link):
                session.loop_read()
            if not self._ended.is_set():
                asyncio.get_running_loop().call_soon(self._deliver)
        return not self._ended.is_set()

    def _deliver(self) -> None:
        while self._calls:
            try:
                self._calls.popleft()()
            except Exception:
                # A retained message would come again at every start, so the client goes on.
                log.exception("Could not handle a message from %s", self._broker)

    def _answered(
        self, session: paho.Client, _: object, __: object, answer: ReasonCode, ___: object
    ) -> None:
        if answer.is_failure:
            self._trouble = f"it refused us ({answer})"
            return
        log.info("Connected to %s", self._broker)
        self._session, self._failures = session, 0
        self._asked.clear()
        self._trips.clear()
        self._ask_for(session, self._subscriptions)
        self._calls.append(partial(self._flush, session))
        self._calls.append(self._on_connect)

    def _ask_for(self, session: paho.Client, topics: Sequence[str]) -> None:
        if topics:
            self._asked[session.subscribe([(topic, 0) for topic in topics])[1]] = topics

    def _subscribed(
        self, _: object, __: object, request: int, answers: list[ReasonCode], ___: object
    ) -> None:
        for topic, answer in zip(self._asked.pop(request, ()), answers, strict=False):
            self.refused.discard(topic)
            if answer.is_failure:
                self.refused.add(topic)
                log.error("%s does not let us subscribe to %r", self._broker, topic)

    def _unsubscribed(self, _: object, __: object, request: int, *___: object) -> None:
        if then := self._trips.pop(request, None):
            self._calls.append(then)

    def _received(self, _: object, __: object, message: paho.MQTTMessage) -> None:
        payload = bytes(message.payload)
        self._calls.append(lambda: self._on_message(message.topic, payload, message.retain))

    def _read(self, session: paho.Client, link: socket.socket) -> None:
        if not self._catch_up(session):
            return
        for count in itertools.count(1):
            session.loop_read()
            self._deliver()
            if self._ended.is_set():
                return
            # TLS may hold decrypted bytes that the socket no longer shows as readable.
            if isinstance(link, ssl.SSLSocket) and link.pending():
                continue
            if count >= self._burst or not _is_readable(link):
                break
        if sys.platform == "linux":
            # Mosquitto leaves Nagle on, so a delayed ACK would hold its next message for 40 ms.
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)

    def _finish_writing(self, session: paho.Client) -> None:
        if session.want_write() and (link := session.socket()):
            asyncio.get_running_loop().add_writer(link.fileno(), self._flush, session)

    def _flush(self, session: paho.Client) -> None:
        if link := session.socket():
            asyncio.get_running_loop().remove_writer(link.fileno())
            session.loop_write()
            self._finish_writing(session)
