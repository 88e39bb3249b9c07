"""What the driver keeps across the hub's restart.

Zigbee2MQTT publishes its devices, groups and settings once, as retained messages. A broker that
restarts with no persistence loses them, and nothing asks for them again.
"""

import logging
from collections.abc import Mapping

from pydantic import TypeAdapter

from hearthbeat_hub.route_records import RouteRecords

log = logging.getLogger(__name__)

_ANSWERS, _VERSION = "answers", "version"
_BY_MODEL = TypeAdapter(dict[str, dict[str, bool]])


class Memory(RouteRecords):
    def __init__(self, name: str) -> None:
        super().__init__(f"zigbee/{name}/")
        self._answers: dict[str, dict[str, bool]] = {}

    def load(self, records: Mapping[str, bytes]) -> None:
        super().load(records)
        try:
            self._answers = _BY_MODEL.validate_json(self.recall(_ANSWERS) or b"{}")
        except ValueError:
            log.warning("Ignoring the hub's damaged record of which models answer.")

    def learn_for(self, version: str) -> None:
        """Forget which models answer if Zigbee2MQTT has a new version, and so new converters."""
        if self.recall(_VERSION) != version.encode():
            self._answers = {}
            self.keep(_VERSION, version.encode())
            self.keep(_ANSWERS, b"{}")

    def answers(self, model: str, name: str) -> bool | None:
        """Whether a `/get` of this property brings a message from such a device, if known."""
        return self._answers.get(model, {}).get(name)

    def learn(self, model: str, name: str, *, answers: bool) -> None:
        """Note whether a model answers reads of a property.

        One device that answers shows that the model does, so a later failure does not undo that.
        """
        if not self.answers(model, name):
            self._set(model, name, answers)

    def unlearn(self, model: str, name: str) -> None:
        self._set(model, name, False)

    def _set(self, model: str, name: str, answers: bool) -> None:
        if self.answers(model, name) != answers:
            self._answers.setdefault(model, {})[name] = answers
            self.keep(_ANSWERS, _BY_MODEL.dump_json(self._answers))
