"""One entity as a thing, with what the route remembers of it."""

import math
from dataclasses import dataclass, field

from hearthbeat_hub.home_assistant import states
from hearthbeat_hub.home_assistant.mapping.entities import Entity
from hearthbeat_hub.home_assistant.mapping.registries import as_name
from hearthbeat_model.fields import FIELDS, capabilities_of
from hearthbeat_model.state import Capability, FieldLimits, State, capability_of
from hearthbeat_model.thing_messages import ThingInfo

MOST_READINGS = 48
MOST_ACTIONS = 128


@dataclass(frozen=True, slots=True)
class Origin:
    """What the registries say of a thing."""

    device: str = ""
    integration: str = ""
    """The id of the thing's config entry, such as one Zigbee network or one bridge."""
    platform: str = ""
    room: str = ""
    vendor: str = ""
    model: str = ""
    identities: tuple[str, ...] = ()
    name: str = ""
    """Only a remote has a name here, because it is a device with no entity to name it."""
    presses: tuple[str, ...] = ()


@dataclass(eq=False, slots=True)
class Thing:
    address: str
    origin: Origin
    entity: Entity | None = None
    """For a remote, this is its battery's entity, or None."""
    state: State = field(default_factory=dict)
    battery: State = field(default_factory=dict)
    info: ThingInfo = field(init=False)
    attributes: tuple[str, ...] = ()
    """Every reading that the thing has shown, since attributes come and go with the state."""
    pressed_at: str = ""
    absent_from: float = math.inf
    """From this time on, being unavailable counts as the thing having gone."""
    suspected: bool = False
    told_at: float = -math.inf
    untold: bool = True
    """The engine may not have been given the thing's whole state."""

    @property
    def unavailable(self) -> bool:
        return self.entity is not None and self.entity.unavailable

    @property
    def assumed(self) -> bool:
        return self.entity is not None and bool(self.entity.attributes.assumed_state)

    @property
    def stateless(self) -> bool:
        return self.entity is not None and self.entity.domain in states.PRESSES

    def note_attributes(self) -> bool:
        """Add the readings that are shown now to `attributes`. Returns whether any was new."""
        shown = (*self.attributes, *self.battery, *self.state)
        readings = {name: None for name in shown if capability_of(name) == Capability.SENSOR}
        before, self.attributes = self.attributes, tuple(readings)[:MOST_READINGS]
        return before != self.attributes

    def _state_field(self, entity: Entity) -> str:
        is_sensor = entity.domain in ("sensor", "binary_sensor")
        return next(iter(states.main_readings(entity))) if is_sensor else ""

    def describe(self, degrees: str) -> None:
        entity, origin = self.entity, self.origin
        settable = states.settable(entity, degrees) if entity else {}
        said: FieldLimits = states.main_readings(entity) if entity else {}
        self.note_attributes()
        for name in self.attributes:
            said.setdefault(name, states.reading_limit())
        limits = {name: limit for name, limit in said.items() if name not in FIELDS} | settable
        actions = (*origin.presses, *(states.actions(entity) if entity else ()))[:MOST_ACTIONS]
        is_button = bool(actions) or self.stateless
        own_name = (
            (as_name(entity.attributes.friendly_name) or entity.entity_id) if entity else None
        )
        self.info = ThingInfo(
            address=self.address,
            name=origin.name or as_name(own_name),
            capabilities=capabilities_of((*settable, *said)) + (Capability.BUTTON,) * is_button
            or (Capability.SENSOR,),
            fields=tuple(settable),
            limits={f: limit for f, limit in limits.items() if limit != states.reading_limit()},
            readings=tuple(f for f in said if capability_of(f) == Capability.SENSOR),
            actions=actions,
            vendor=origin.vendor,
            model=origin.model,
            room=origin.room,
            entities={entity.entity_id: self._state_field(entity)} if entity else {},
        )
