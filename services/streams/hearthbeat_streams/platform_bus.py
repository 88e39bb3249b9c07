"""The platform's streams, and a bus that declares them and sends to hubs."""

from google.protobuf.message import Message as Event
from nats.js.api import StreamConfig
from opentelemetry.trace import SpanKind

from hearthbeat_chassis.bus import Bus
from hearthbeat_chassis.telemetry import hop
from hearthbeat_model.document import Message
from hearthbeat_model.topics import Channel

EVENTS = "EVENTS"
SET_ASIDE = "SET_ASIDE"
HELD_BACK = "HELD_BACK"
LARGEST_FROM_HUB_BYTES = 2**20


def event_subject(event: type[Event]) -> str:
    return f"events.{event.DESCRIPTOR.full_name}"


class PlatformBus(Bus):
    async def ensure_shared_streams(self) -> None:
        # The stream of events has no limits. `event_retention` removes what every service has read.
        await self._declare(StreamConfig(name=EVENTS, subjects=["events.>"], max_bytes=-1))
        await self.ensure_stream(SET_ASIDE, "set_aside.>")
        # This stream is small, because it holds only the sequences of other streams' messages.
        await self.ensure_stream(HELD_BACK, "held_back.*", largest=2**13, share=1 / 8)
        for channel in Channel:
            await self.ensure_stream(channel.name, f"{channel}.*", largest=LARGEST_FROM_HUB_BYTES)

    async def send(self, hub_id: str, channel: Channel, *messages: Message) -> None:
        """Publish to a hub, once. Raises `unavailable` only when nothing was sent."""
        self._require_connection()
        subject = channel.to_hub(hub_id).replace("/", ".")
        for message in messages:
            with hop(f"send {type(message).__name__}", SpanKind.PRODUCER):
                await self.client.publish(subject, message.encode())
