"""Finding Shellies: whatever says `true` on `PREFIX/online` is asked what it is."""

import re
from datetime import timedelta

from hearthbeat_hub.discovery.catalogue import Catalogue
from hearthbeat_hub.discovery.payloads import Payload, within
from hearthbeat_hub.discovery.shelly import rpc
from hearthbeat_hub.discovery.shelly.announcements import KINDS
from hearthbeat_hub.discovery.shelly.description import Description, Setup
from hearthbeat_model.home_topics import is_topic
from hearthbeat_mqtt.message import Message

_PREFIXES = ("+", "+/+", "+/+/+")
# These topics have no retained messages, and must be subscribed to before anything is asked.
LISTENED_TO = (f"{rpc.SOURCES}#", *map(rpc.events_topic, _PREFIXES))
SEARCH = tuple(f"{prefix}/online" for prefix in _PREFIXES)
ASK_AGAIN = timedelta(minutes=1).total_seconds()
MOST_STRANGERS = 2000

_COMPONENT = re.compile(rf"(?:{'|'.join(KINDS)}):\d{{1,3}}")


class Search:
    def __init__(self, catalogue: Catalogue, outbox: list[Message]) -> None:
        self._catalogue = catalogue
        self._outbox = outbox
        self._asked_at: dict[str, float] = {}
        # A configuration that has come ahead of the first status.
        self._begun: dict[str, Description] = {}

    def take(self, topic: str, payload: Payload, retained: bool, now: float) -> bool:
        """Look at a message for signs of a Shelly. Returns whether a description has changed."""
        if topic.endswith("/online"):
            prefix = topic.removesuffix("/online")
            if payload.text == "true":
                self._ask(prefix, now)
            return not payload.text and self._catalogue.forget(rpc.SOURCES + prefix)
        if retained or not topic.endswith("/rpc"):
            return False
        frame = payload.document
        if topic.startswith(rpc.SOURCES):
            prefix = topic.removeprefix(rpc.SOURCES).removesuffix("/rpc")
            if within(frame, "id") == rpc.CONFIG:
                return self._configured(prefix, within(frame, "result"))
            is_status = within(frame, "id") == rpc.STATUS
            return is_status and self._stated(prefix, frame, within(frame, "result"))
        prefix, method = topic.removesuffix("/events/rpc"), within(frame, "method")
        if prefix == topic or not str(method).startswith("Notify"):
            return False
        stranger = rpc.SOURCES + prefix not in self._catalogue.announcements
        waited = now > self._asked_at.get(prefix, -ASK_AGAIN) + ASK_AGAIN
        if (stranger and waited) or "config_changed" in payload.text:
            self._ask(prefix, now)
        # A battery device says this as it wakes, and may be asleep again before it is asked.
        return method == "NotifyFullStatus" and self._stated(prefix, frame, within(frame, "params"))

    def _ask(self, prefix: str, now: float) -> None:
        if len(self._asked_at) >= MOST_STRANGERS:
            self._asked_at.clear()
            self._begun.clear()
        if is_topic(rpc.answers_topic(prefix)) and is_topic(prefix):
            self._asked_at[prefix] = now
            self._outbox.append(rpc.request(prefix, rpc.CONFIG, "Shelly.GetConfig"))
            self._outbox.append(rpc.request(prefix, rpc.STATUS, "Shelly.GetStatus"))

    def _described(self, prefix: str) -> Description:
        if kept := self._catalogue.recall(rpc.SOURCES + prefix):
            return Description.model_validate_json(kept)
        return self._begun.pop(prefix, None) or Description()

    def _configured(self, prefix: str, config: object) -> bool:
        if not isinstance(config, dict) or prefix not in self._asked_at:
            return False
        it, uses = self._described(prefix), within(config, "sys", "ui_data", "consumption_types")
        it.name = str(within(config, "sys", "device", "name") or "") or None
        it.notifies = within(config, "mqtt", "rpc_ntf") is not False
        uses = uses if isinstance(uses, list) else []
        it.lights = [n for n, use in enumerate(uses) if str(use).lower().startswith("light")]
        it.setups = {
            k: Setup.model_validate(v) for k, v in config.items() if _COMPONENT.fullmatch(k)
        }
        if not it.mac:
            self._begun[prefix] = it
            return False
        return self._keep(prefix, it)

    def _stated(self, prefix: str, frame: object, status: object) -> bool:
        mac = within(status, "sys", "mac")
        if not (isinstance(status, dict) and isinstance(mac, str) and is_topic(prefix)):
            return False
        it = self._described(prefix)
        it.mac, it.id = mac, str(within(frame, "src") or "")
        it.sleepy = bool(within(status, "sys", "wakeup_period"))
        it.components = {
            key: _lasting_keys(component)
            for key, component in status.items()
            if _COMPONENT.fullmatch(key) and isinstance(component, dict)
        }
        if not self._keep(prefix, it):
            return False
        # The device may have been given another prefix, and no longer listens to the old one.
        announced = self._catalogue.announcements
        if own := announced.get(name := rpc.SOURCES + prefix):
            for other in [other for other in announced if other.startswith(rpc.SOURCES)]:
                if (
                    other != name
                    and announced[other].hardware.identities == own.hardware.identities
                ):
                    self._catalogue.forget(other)
        return True

    def _keep(self, prefix: str, it: Description) -> bool:
        payload = it.model_dump_json(exclude_defaults=True).encode()
        return self._catalogue.take(rpc.SOURCES + prefix, payload, retained=False)


def _lasting_keys(status: dict[str, object]) -> list[str]:
    """The keys of a component's status, less those of a timer or a movement, which come and go."""
    keys = {key for key in status if not re.match("timer_|move_|target_|transition|errors", key)}
    # Only a calibrated cover takes a position.
    keys = keys | {"current_pos"} if status.get("pos_control") else keys - {"current_pos"}
    return sorted(keys)
