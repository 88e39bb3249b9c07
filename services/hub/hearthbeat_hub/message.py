"""An MQTT message, as the cores and the client pass it."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Message:
    topic: str
    payload: bytes | str
    retain: bool = False
