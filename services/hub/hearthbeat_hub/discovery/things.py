"""From a device's entities to its things.

Each control is a thing. Sensors, settings and buttons join it if it is the only one, and otherwise
make a thing of their own. So a control's address never depends on what else the device announces.
"""

import hashlib
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from hearthbeat_hub.discovery.entities import (
    ANY_VALUE,
    Announcement,
    AvailabilityMode,
    Entity,
    Hardware,
    Presence,
)
from hearthbeat_hub.route import LOCK_BETWEEN
from hearthbeat_model.agreement import attainable
from hearthbeat_model.fields import FIELDS, capabilities_of, reading_field, setting_field
from hearthbeat_model.state import Capability, FieldType, Limit, State
from hearthbeat_model.thing_messages import ThingInfo
from hearthbeat_model.wanted_state import choice_for, misfit
from hearthbeat_mqtt.message import Message

MOST_ENTITIES = 512
MOST_SETTINGS = 64
MOST_ACTIONS = 256
# An `expire_after` of fewer seconds than this is a way to clear a value, not a heartbeat.
SHORTEST_EXPIRY = 60


class Unwritable(ValueError):
    """A write cannot be sent. The exception's text is the reason that the engine is given."""


class FieldFault(NamedTuple):
    why: str
    at: float


@dataclass(eq=False, slots=True)
class BoundEntity:
    """An entity as part of a thing."""

    thing: "Thing"
    entity: Entity
    field: str
    """What the thing calls the entity's one field."""
    written_at: float = -math.inf

    @property
    def settable(self) -> dict[str, Limit]:
        if self.entity.controls is not None:
            return dict(self.entity.controls)
        return {self.field: self.entity.limit} if self.entity.writer else {}


@dataclass(eq=False, slots=True)
class Thing:
    address: str
    device: "Device"
    name: str
    parts: list[BoundEntity] = field(default_factory=list)
    info: ThingInfo = field(init=False)
    presences: tuple[tuple[tuple[Presence, ...], AvailabilityMode], ...] = ()
    last: State = field(default_factory=dict)
    """Each field's latest value, from any message."""
    faults: dict[str, FieldFault] = field(default_factory=dict)
    """The fields whose template could not be run."""
    told_at: float = -math.inf
    suspected: bool = False

    def messages(self, set: State, fade: float | None, now: float) -> list[Message]:
        if not set.keys() <= {*self.info.fields}:
            raise Unwritable("unsupported_field")
        fitted: State = {}
        for name, value in set.items():
            limit = self.info.limits.get(name)
            if misfit(name, value, limit) is not None:
                raise Unwritable("invalid_value")
            if isinstance(value, str):
                fitted[name] = choice_for(value, limit) or value
            elif isinstance(value, bool) or name == "fan.speed":
                fitted[name] = value
            else:
                fitted[name] = attainable(name, value, limit)
        messages: list[Message] = []
        written = [part for part in self.parts if not fitted.keys().isdisjoint(part.settable)]
        try:
            for part in written:
                entity = part.entity
                own = {entity.field or name: fitted[name] for name in part.settable.keys() & fitted}
                messages += entity.writer.messages(own, fade) if entity.writer else []
        except (ValueError, ArithmeticError):
            raise Unwritable("invalid_value") from None
        if not messages:
            raise Unwritable("invalid_value")
        for part in written:
            part.written_at = now + (fade or 0)
        return messages


class Device:
    __slots__ = (
        "announcements", "expires_after", "hardware", "heard_at", "identities", "key", "left_out",
        "sleepy", "things",
    )  # fmt: skip

    def __init__(
        self,
        key: str,
        announcements: Sequence[Announcement],
        identities: tuple[str, ...],
        before: "Device | None",
    ) -> None:
        self.key = _short(key if key.startswith("mqtt:") else f"mqtt:{key}")
        self.announcements, self.identities = announcements, identities
        self.hardware: Hardware = max(
            (each.hardware for each in announcements), key=lambda it: bool(it.vendor or it.model)
        )
        self.heard_at: float = before.heard_at if before else -math.inf
        by_key = {entity.key: entity for each in announcements for entity in each.entities}
        self.left_out = max(len(by_key) - MOST_ENTITIES, 0)
        entities = _without_wills([by_key[key] for key in sorted(by_key)[:MOST_ENTITIES]])
        controls = {name for entity in entities for name in entity.controls or ()}
        on_battery = any(e.field in ("sensor.battery", "sensor.batteryLow") for e in entities)
        self.sleepy = self.hardware.sleepy or (
            on_battery and "lock.locked" not in controls and not self.hardware.question
        )
        expiries = [e.expires_after for e in entities if e.points and not e.actions] or [0]
        self.expires_after = max(expiries) if min(expiries) >= SHORTEST_EXPIRY else 0
        self.things = list(self._lay_out(entities))
        earlier = {thing.address: thing for thing in before.things} if before else {}
        for thing in self.things:
            thing.info = self._describe(thing)
            rules = ((part.entity.presences, part.entity.needs) for part in thing.parts)
            thing.presences = tuple({rule for rule in rules if rule[0]})
            if old := earlier.get(thing.address):
                thing.last, thing.suspected = old.last, old.suspected
                for part in thing.parts:
                    part.written_at = max(each.written_at for each in old.parts)

    def _lay_out(self, entities: Sequence[Entity]) -> Iterator[Thing]:
        controls = [entity for entity in entities if entity.controls is not None]
        things = [self._alone(entity, named=len(controls) > 1) for entity in controls]
        main = things[0] if len(things) == 1 else Thing(self.key, self, self.hardware.name)
        rest = [entity for entity in entities if entity.controls is None]
        taken = {point.field for part in main.parts for point in part.entity.points}
        claims = Counter(entity.field for entity in rest)
        named_for_it = {entity.field for entity in rest if entity.own_field == entity.field}
        settings = 0
        for entity in rest:
            name, row = entity.field, FIELDS.get(entity.field)
            if name and (claims[name] > 1 or name in taken):
                is_flag = row is not None and entity.limit.type is FieldType.BOOLEAN
                if is_flag or (row and name not in taken and name not in named_for_it):
                    # The entity becomes a thing of its own, because under another field name an
                    # alarm or a door would not be recognised as one.
                    things.append(self._alone(entity, named=True))
                    continue
                name = entity.own_field
            if name in taken:
                mark = f"{name.partition('.')[2][:48]} {_digest(entity.key)[:4]}"
                name = setting_field(mark) if entity.writer else reading_field(mark)
            settings += entity.writer is not None
            if entity.writer and settings > MOST_SETTINGS:
                continue
            taken |= {name} if name else set()
            main.parts.append(BoundEntity(main, entity, name))
        yield from things
        if main.parts and main not in things:
            yield main

    def _alone(self, entity: Entity, *, named: bool) -> Thing:
        device, own = self.hardware.name, entity.name or entity.key.rpartition(".")[2][:60]
        if not named:
            name = device
        else:
            name = own if own.casefold().startswith(device.casefold()) else f"{device} {own}"
        thing = Thing(f"{self.key}/{_short(entity.key)}", self, name)
        thing.parts.append(BoundEntity(thing, entity, entity.field))
        return thing

    def _describe(self, thing: Thing) -> ThingInfo:
        settable: dict[str, Limit] = {}
        said: dict[str, Limit] = {}
        actions: dict[str, None] = {}
        for part in thing.parts:
            entity = part.entity
            settable |= part.settable
            actions |= dict.fromkeys(entity.actions)
            for point in entity.points:
                if "." in point.field and point.field != LOCK_BETWEEN:
                    limit = (entity.limits or {}).get(point.field, entity.limit)
                    said[part.field or point.field] = limit
        limits = {name: limit for name, limit in said.items() if name not in FIELDS} | settable
        return ThingInfo(
            address=thing.address,
            name=" ".join(thing.name.replace("\x00", "").split())[:100] or self.key,
            capabilities=capabilities_of((*settable, *said)) + (Capability.BUTTON,) * bool(actions),
            fields=tuple(settable),
            limits={name: limit for name, limit in limits.items() if limit != ANY_VALUE},
            readings=tuple(name for name in said if name.startswith("sensor.")),
            actions=tuple(actions)[:MOST_ACTIONS],
            sleepy=self.sleepy,
            vendor=self.hardware.vendor.replace("\x00", ""),
            model=self.hardware.model.replace("\x00", ""),
        )


def _without_wills(entities: list[Entity]) -> list[Entity]:
    """Leave out sensors on a last will's topic, which would show a device alive just as it died."""
    wills = {p.topic for entity in entities for p in entity.presences if not p.finder.template}
    return [e for e in entities if not (e.field and any(p.topic in wills for p in e.points))]


def _digest(text: str) -> str:
    return hashlib.blake2s(text.encode(errors="replace"), digest_size=8).hexdigest()


def _short(key: str) -> str:
    """Make the key short and plain enough to be half of an address."""
    if len(key) <= 100 and "/" not in key and key.isprintable():
        return key
    return "".join(c if c.isprintable() and c != "/" else "_" for c in key[:80]) + _digest(key)
