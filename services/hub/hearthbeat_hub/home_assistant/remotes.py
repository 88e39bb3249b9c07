"""Remotes that have no entity, and only fire an event. Each is learnt from its presses."""

import re
from collections.abc import Mapping
from contextlib import suppress

from pydantic import TypeAdapter

from hearthbeat_hub.route_records import RouteRecords

# Each event, with the keys of its data that name the press.
EVENTS = {
    "zha_event": ("command",),
    "deconz_event": ("event",),
    "hue_event": ("event",),
    "shelly.click": ("channel", "click_type"),
    "lutron_caseta_button_event": ("button_type", "action"),
    "zwave_js_value_notification": ("label", "value"),
}
# The integrations whose remotes cannot be heard in any other way.
NEEDING_EVENTS = frozenset({"zha", "deconz"})
MOST_REMOTES = 256
MOST_PRESSES = 64

_NO_PRESS = ("attribute_updated", "checkin")
_LEARNT = TypeAdapter(dict[str, tuple[str, ...]])


def presses_in(event_type: str, data: Mapping[str, object]) -> list[str]:
    words = [data.get(key) for key in EVENTS[event_type]]
    if not all(isinstance(word, str | int) for word in words) or words[0] in _NO_PRESS:
        return []
    if (endpoint := data.get("endpoint_id", 1)) != 1:
        words.insert(0, endpoint)
    named = [words]
    # A Zigbee command's first argument often says which button it was, such as up or down.
    match data.get("args"):
        case [int() | str() as first, *_]:
            named.append([*words, first])
    spelled = ("_".join(re.findall(r"\w+", " ".join(map(str, it)).lower()))[:64] for it in named)
    return [press for press in spelled if press]


class Remotes:
    def __init__(self, kept: RouteRecords) -> None:
        self._kept = kept
        self.by_device: dict[str, tuple[str, ...]] = {}

    def restore(self) -> None:
        with suppress(ValueError):
            self.by_device = _LEARNT.validate_json(self._kept.recall("remotes"))

    def learn(self, device: str, presses: list[str]) -> bool:
        """Remember a remote's presses. Returns whether any of them was new."""
        known = self.by_device.get(device, ())
        every = tuple(dict.fromkeys((*known, *presses)))[:MOST_PRESSES]
        if every == known or (not known and len(self.by_device) >= MOST_REMOTES):
            return False
        self.by_device[device] = every
        self._kept.keep("remotes", _LEARNT.dump_json(self.by_device))
        return True
