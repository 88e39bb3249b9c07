"""The MQTT messages that the broker retains under a device's topics."""

from contextlib import suppress

from nats.js.errors import NotFoundError

from hearthbeat.ingest.v1.ingest_pb2 import DeviceDeleted, DeviceReleased
from hearthbeat_chassis.bus import Bus, outages_as_problems
from hearthbeat_model.topics import topic_prefix

# nats-server's own stream, which it makes when the first MQTT client connects.
_STREAM = "$MQTT_rmsgs"
_SUBJECTS = "$MQTT.rmsgs"


async def forget(bus: Bus, event: DeviceReleased | DeviceDeleted) -> None:
    """A device would otherwise be handed them when it subscribes, in whatever home."""
    root = f"{_SUBJECTS}.{topic_prefix(event.device_id).replace('/', '.')}"
    with outages_as_problems(), suppress(NotFoundError):
        for subject in (root, f"{root}.>"):
            await bus.jetstream.purge_stream(_STREAM, subject=subject)
