"""Requests to a Shelly, and the topics on which it speaks."""

import json
from dataclasses import dataclass

from hearthbeat_hub.discovery.codecs import Colour
from hearthbeat_model.state import State
from hearthbeat_mqtt.message import Message

# A device answers on `SOURCE/rpc`. The hub uses another source for each device, to tell their
# answers apart.
SOURCES = "hearthbeat/shelly/"
TO_ALL = "shellies/command"
# An answer repeats its request's id. Each component's writes have one id, from `FIRST_WRITE` on.
STATUS, CONFIG, FIRST_WRITE = 1, 2, 10
SHORTEST_FADE = 0.5


def answers_topic(prefix: str) -> str:
    return f"{SOURCES}{prefix}/rpc"


def events_topic(prefix: str) -> str:
    return f"{prefix}/events/rpc"


def request(prefix: str, id: int, method: str, /, **params: object) -> Message:
    frame = {"id": id, "src": SOURCES + prefix, "method": method}
    return Message(f"{prefix}/rpc", json.dumps(frame | ({"params": params} if params else {})))


@dataclass(frozen=True, slots=True)
class Output:
    """Writes to a switch or a light."""

    prefix: str
    request_id: int
    component: str
    index: int

    def messages(self, set: State, fade: float | None) -> list[Message]:
        on = set.get("switch.on", set.get("light.on", True))
        params: dict[str, object] = {"id": self.index, "on": on}
        if on and "light.brightness" in set:
            params["brightness"] = round(float(set["light.brightness"]))
        if on and "light.colorTemp" in set:
            params["ct"] = round(float(set["light.colorTemp"]))
        if on and "light.color" in set:
            params["rgb"] = Colour.RGB.parts(set["light.color"])
        if self.component == "RGBCCT" and ("ct" in params or "rgb" in params):
            params["mode"] = "cct" if "ct" in params else "rgb"
        if fade and self.component != "Switch":
            params["transition_duration"] = max(fade, SHORTEST_FADE)
        return [request(self.prefix, self.request_id, f"{self.component}.Set", **params)]


@dataclass(frozen=True, slots=True)
class Cover:
    prefix: str
    request_id: int
    index: int
    calibrated: bool

    def messages(self, set: State, fade: float | None) -> list[Message]:
        method, params = "Open" if set.get("cover.position") else "Close", {}
        if self.calibrated:
            names = {"cover.position": "pos", "cover.tilt": "slat_pos"}
            method, params = "GoToPosition", {names[f]: round(float(v)) for f, v in set.items()}
        return [request(self.prefix, self.request_id, f"Cover.{method}", id=self.index, **params)]
