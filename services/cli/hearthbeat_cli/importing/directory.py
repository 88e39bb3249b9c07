"""The interface by which a translation asks which thing each of Home Assistant's entities is."""

from dataclasses import dataclass
from typing import Protocol

from hearthbeat_routines.core.layout import Thing


@dataclass(frozen=True)
class EntityMatch:
    thing: Thing
    field: str | None = None
    """The field that holds a sensor's state. None means the thing's first reading."""
    unit: str | None = None
    """The unit that Home Assistant shows for a sensor. For a temperature, None means `degrees`."""


class EntityDirectory(Protocol):
    @property
    def offline(self) -> bool:
        """Whether the things are only assumed, and so taken to have any attribute asked of them."""

    @property
    def degrees(self) -> str:
        """The unit of Home Assistant's temperatures: °C or °F."""

    def entity(self, entity_id: str) -> EntityMatch | None: ...

    def remote(self, device_id: str, action: str) -> Thing | None:
        """The thing with this device's presses."""

    def alarm(self, entity_id: str) -> Thing | None:
        """The connector's thing for an alarm panel, which a `security` step takes."""

    def room(self, area_id: str) -> str | None:
        """A room's id. Asked only if there is no registry to list the area's entities."""

    def recipients(self, notifier: str) -> tuple[str, ...] | None:
        """The ids of the members whom a notifier like `mobile_app_anna` reaches, if known."""


def domain_of(entity_id: str) -> str:
    return entity_id.partition(".")[0]
