"""Publishing one message, on a connection of its own.

The broker has then just answered when the message leaves, and no session is left over that could
send it again. MQTT 5 comes first: an older broker acknowledges even a message that it refuses.
"""

import asyncio
import secrets
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import cast

from paho.mqtt import client as paho
from paho.mqtt.enums import MQTTProtocolVersion
from paho.mqtt.reasoncodes import ReasonCode

from hearthbeat_hub.external.attempt import Attempt, NotSent, RequestOutcome, discard_unsent
from hearthbeat_hub.link import client_id
from hearthbeat_hub.outward import PublishRequest, as_text
from hearthbeat_model.run import ActionResult
from hearthbeat_mqtt import client as mqtt
from hearthbeat_mqtt.message import Message

_VERSIONS = (MQTTProtocolVersion.MQTTv5, MQTTProtocolVersion.MQTTv311)
# In seconds. It also ends a handshake that hangs.
_KEEPALIVE = 15
# These threads are apart from the loop's own, so that a broker which hangs keeps no other client
# from connecting.
_THREADS = ThreadPoolExecutor(4, "publishing")


async def publish(
    broker: mqtt.Broker, hub_id: str, request: PublishRequest, attempt: Attempt
) -> RequestOutcome:
    """Raises `NotSent`, or `OSError` once there is no connection."""
    try:
        message = Message(request.topic, as_text(request.payload).encode(), request.retain)
    except ValueError:
        raise NotSent("invalid_value") from None
    for version in _VERSIONS:
        name = client_id(hub_id, secrets.token_hex(8))
        dial = partial(mqtt.dial, broker, name, keepalive=_KEEPALIVE, version=version)
        session = _Session(await asyncio.get_running_loop().run_in_executor(_THREADS, dial))
        try:
            if not (answer := await session.answer()).is_failure:
                attempt.leave()
                answer = await session.publish(message)
            elif answer.getName() == "Unsupported protocol version":
                continue
        except ConnectionError:
            # Some brokers hang up on a version that they do not know.
            if attempt.has_left:
                raise
            continue
        finally:
            session.close()
        if answer.is_failure:
            return RequestOutcome(ActionResult.FAILED, "publish_refused", str(answer))
        return RequestOutcome(ActionResult.ACCEPTED)
    raise ConnectionError


class _Session:
    def __init__(self, client: paho.Client) -> None:
        self._client = client
        self._unanswered = False
        answers: list[ReasonCode] = []
        client.on_connect = client.on_publish = lambda *said: answers.append(said[3])
        self._answers = answers

    async def publish(self, message: Message) -> ReasonCode:
        self._unanswered = True
        self._client.publish(message.topic, message.payload, qos=1, retain=message.retain)
        answer, self._unanswered = await self.answer(), False
        return answer

    async def answer(self) -> ReasonCode:
        client, loop, ready = self._client, asyncio.get_running_loop(), asyncio.Event()
        while not self._answers:
            if (link := client.socket()) is None:
                raise ConnectionError
            if not (isinstance(link, ssl.SSLSocket) and link.pending()):
                ready.clear()
                loop.add_reader(link.fileno(), ready.set)
                if client.want_write():
                    loop.add_writer(link.fileno(), ready.set)
                try:
                    await ready.wait()
                finally:
                    loop.remove_reader(link.fileno())
                    loop.remove_writer(link.fileno())
            client.loop_write()
            client.loop_read()
        return self._answers.pop()

    def close(self) -> None:
        if (link := cast("socket.socket | None", self._client.socket())) is None:
            return
        if self._unanswered:
            discard_unsent(link)
        else:
            self._client.disconnect()
        link.close()
