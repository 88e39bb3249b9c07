"""The MQTT topics of the platform's broker."""

import zlib
from datetime import timedelta
from enum import StrEnum

SHARDS = "0123456789abcdef"
MAX_PAYLOAD_BYTES = 256 * 1024
# Nothing is asked of a hub that has been silent for longer, and so has missed two heartbeats.
HUB_HEARD_WITHIN = timedelta(seconds=200)


class Channel(StrEnum):
    """A hub's two conversations: with liveness about things, and with routines about runs."""

    THINGS = "things"
    RUNS = "runs"

    def from_hub(self, hub_id: str) -> str:
        return f"{self}/{hub_id}"

    def to_hub(self, hub_id: str) -> str:
        return f"to/{hub_id}/{self}"


def shard(device_id: str) -> str:
    return SHARDS[zlib.crc32(device_id.encode()) % len(SHARDS)]


def topic_prefix(device_id: str) -> str:
    return f"devices/{shard(device_id)}/{device_id}"
