"""Writing to a device: a message to `cmnd/TOPIC/COMMAND` for each field."""

from dataclasses import dataclass

from hearthbeat_hub.discovery.codecs import Codec, Colour
from hearthbeat_model.state import State
from hearthbeat_mqtt.message import Message


@dataclass(frozen=True, slots=True)
class ColourPart:
    """The hue or the saturation of a colour."""

    index: int

    def decode(self, text: str) -> None:
        return None

    def encode(self, value: str | float) -> float:
        return Colour.HS.parts(value)[self.index]


@dataclass(frozen=True, slots=True)
class TasmotaWriter:
    base: str
    in_order: tuple[tuple[str, str, Codec], ...]
    """Each field, with its command."""

    def messages(self, set: State, fade: float | None) -> list[Message]:
        for power in ("light.on", "fan.on"):
            if set.get(power) is False:
                set = {power: False}
        if "fan.speed" in set:
            set = {"fan.speed": set["fan.speed"]}
        wanted = (each for each in self.in_order if each[0] in set)
        return [Message(self.base + name, str(codec.encode(set[f]))) for f, name, codec in wanted]
