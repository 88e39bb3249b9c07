"""One read in progress: what it has asked, and which of the answers can be believed."""

import math
from dataclasses import dataclass, field

from hearthbeat_hub.zigbee.device import Thing, asked_key
from hearthbeat_hub.zigbee.radio import RadioRequest
from hearthbeat_model.state import State


@dataclass(eq=False, slots=True)
class Read:
    """A read with no `token` is the driver's own check, and ends without a `ReadFinished`."""

    token: str | None
    thing: Thing
    keys: list[str]
    """The fields, in the order of asking. The last is appended again for each repeated request."""
    deadline: float
    urgent: bool
    answered: int = 0
    shown: State = field(default_factory=dict)
    request: RadioRequest | None = None
    proved: set[str] = field(default_factory=set)
    """The keys for which the last message is known to follow the device's answer."""
    held_back: set[str] = field(default_factory=set)
    """The keys whose answers Zigbee2MQTT has, and has not yet published."""
    awaits_mark: bool = False
    crowded: bool = False
    """More messages came than the last request explains."""
    settles_at: float = math.inf
    in_line: bool = False
    heard: bool = False
    finished: bool = False

    @property
    def is_answered(self) -> bool:
        return self.answered == len(self.keys)

    @property
    def repeats(self) -> int:
        return len(self.keys) - len(set(self.keys))

    def start_over(self) -> None:
        self.keys = list(dict.fromkeys(self.keys))
        self.answered, self.shown, self.request, self.settles_at = 0, {}, None, math.inf
        self.proved, self.held_back, self.awaits_mark = set(), set(), False

    def drop(self, key: str) -> None:
        self.answered -= self.keys[: self.answered].count(key)
        self.keys = [other for other in self.keys if other != key]
        self.request, self.settles_at, self.awaits_mark = None, math.inf, False

    def unsure(self) -> set[str]:
        """The answered keys whose values may only be the cache, in an unrelated message."""
        thing, answered = self.thing, set(self.keys[: self.answered])
        if not thing.device.blurred:
            return set()
        if not thing.device.grouped:
            answered &= {asked_key(key) for key in thing.assumed}
        return answered - self.proved - self.held_back

    def believed(self) -> set[str]:
        return set(self.keys[: self.answered]) - self.unsure() - self.held_back


def main_keys(thing: Thing) -> list[str]:
    """What a read with no fields asks for: the controls, or else one reading."""
    readable = [known for known in thing.fields.values() if known.readable and known.main]
    return [known.key for known in readable if not known.sensed] or [k.key for k in readable[:1]]
