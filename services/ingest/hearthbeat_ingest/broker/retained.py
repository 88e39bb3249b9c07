"""The MQTT messages that the broker retains under a device's topics."""

from contextlib import suppress

from nats.js.errors import NotFoundError

from hearthbeat.ingest.v1.ingest_pb2 import DeviceDeleted, DeviceReleased
from hearthbeat_chassis.bus import outages_as_problems
from hearthbeat_model.topics import topic_prefix
from hearthbeat_streams.platform_bus import PlatformBus

# nats-server's own streams, which it makes when the first MQTT client connects.
_RETAINED = ("$MQTT_rmsgs", "$MQTT.rmsgs")
# This stream holds messages for persistent sessions that are away. Neither stream has a limit on
# age.
_UNDELIVERED = ("$MQTT_msgs", "$MQTT.msgs")


async def forget(bus: PlatformBus, event: DeviceReleased | DeviceDeleted) -> None:
    """Purge a device's messages, or it would be handed them when it subscribes in its next home."""
    await purge(bus, event.device_id)


async def purge(bus: PlatformBus, device_id: str) -> None:
    for stream, subjects in (_RETAINED, _UNDELIVERED):
        root = f"{subjects}.{topic_prefix(device_id).replace('/', '.')}"
        with outages_as_problems(), suppress(NotFoundError):
            for subject in (root, f"{root}.>"):
                await bus.jetstream.purge_stream(stream, subject=subject)
