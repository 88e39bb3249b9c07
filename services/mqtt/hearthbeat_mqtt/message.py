"""An MQTT message, in a module that code without I/O may import."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Message:
    topic: str
    payload: bytes | str
    retain: bool = False
