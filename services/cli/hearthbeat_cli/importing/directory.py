"""Which thing each of Home Assistant's entities is, as a translation asks it."""

from dataclasses import dataclass
from typing import Protocol

from hearthbeat_routines.core.layout import Thing


@dataclass(frozen=True)
class EntityMatch:
    thing: Thing
    field: str | None = None
    """Of a sensor or a binary sensor, the field that holds its state. The first reading if None."""
    unit: str | None = None
    """Of a sensor, the unit that Home Assistant shows. A temperature's is `degrees` if None."""


class EntityDirectory(Protocol):
    @property
    def offline(self) -> bool:
        """Its things are assumed, so each is taken to have whatever attribute is asked of it."""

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
        """The ids of the members whom such as `mobile_app_anna` reaches, if that is known."""


def domain_of(entity_id: str) -> str:
    return entity_id.partition(".")[0]
