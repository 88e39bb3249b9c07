"""Parses a message on `PREFIX/PLATFORM/[NODE/]OBJECT/config`: one entity, or a whole device."""

import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from hearthbeat_hub.discovery.entities import (
    Announcement,
    AvailabilityMode,
    Entity,
    Format,
    Hardware,
    Presence,
    shared,
)
from hearthbeat_hub.discovery.home_assistant import controls, lights, readings
from hearthbeat_hub.discovery.home_assistant.options import Options
from hearthbeat_hub.discovery.payloads import Rendered
from hearthbeat_hub.route import hardware_identity

_CONTROLS: Mapping[str, Callable[[Options], Entity]] = {
    "light": lights.light,
    "lock": controls.lock,
    "cover": controls.cover,
    "valve": controls.valve,
    "fan": controls.fan,
    "siren": controls.siren,
    "climate": controls.climate,
}
_NAMED: Mapping[str, Callable[[Options, str], Entity | None]] = {
    "binary_sensor": readings.binary_sensor,
    "sensor": readings.sensor,
    "switch": readings.switch,
    "number": readings.number,
    "select": readings.select,
    "text": readings.text,
    "event": readings.event,
    "device_automation": readings.device_automation,
}
PLATFORMS = ("device", *_CONTROLS, *_NAMED)
# An alarm panel is no thing. It is read only so that no routine can publish its commands.
SEARCHED = (*PLATFORMS, "alarm_control_panel")
# What a device's announcement may say once for all of its components.
_SHARED = (
    "availability", "availability_mode", "availability_template", "availability_topic",
    "payload_available", "payload_not_available", "command_topic", "state_topic", "~",
)  # fmt: skip
_COMMANDING = ("command_topic", "set_position_topic")
_ADDRESS_KINDS = ("mac", "bluetooth", "zigbee", "ieee")
_ZIGBEE2MQTT_DEVICE = re.compile("zigbee2mqtt_(0x[0-9a-f]{16})")


def parse(place: str, document: object) -> Announcement | None:
    """`place` is the topic between the prefix and `config`. None if there is nothing to keep."""
    platform, _, path = place.partition("/")
    it = Options(document)
    if it.flag("migrate_discovery"):
        return None
    is_device = platform == "device"
    if is_device and "device" not in it:
        raise ValueError("it names no device")
    hardware = _hardware(it, path)
    if hardware.cached and hardware.model in ("Bridge", "Group"):
        return None
    entities, faults, reserved = [], [], list[str]()
    for key, component in _components(it) if is_device else [(path.rpartition("/")[2], it)]:
        try:
            own = Options(component) if is_device else it
            if is_device and own.given.keys() == {"platform"}:
                continue  # This is how a device withdraws one component.
            own.inherit(it, *_SHARED)
            reserved += _command_topics(own)
            kind = own.text("platform") if is_device else platform
            if entity := _entity(kind, key, own, echoes=hardware.cached):
                entities.append(entity)
        except ValueError as error:
            faults.append(f"{key[:80]}: {error}" if is_device else str(error))
    found = tuple(entities), tuple(faults), tuple(dict.fromkeys(reserved))
    return Announcement(Format.HOME_ASSISTANT, hardware, *found)


def _command_topics(it: Options) -> Iterator[str]:
    for name in it.given:
        if name.endswith(_COMMANDING):
            with suppress(ValueError):
                yield it.topic(name, to_publish=True)


def _components(it: Options) -> Iterator[tuple[str, object]]:
    for owner in (it, *(Options(child, "a child device") for child in it.list("child_devices"))):
        if not isinstance(components := owner.given.get("components", {}), dict):
            raise ValueError("components is not a JSON object")
        yield from components.items()


def _hardware(it: Options, path: str) -> Hardware:
    device = it.part("device")
    identifiers = [each[:150] for each in device.texts("identifiers")[:8] if each]
    addresses = [found[1] for each in identifiers if (found := _ZIGBEE2MQTT_DEVICE.fullmatch(each))]
    for pair in device.list("connections")[:8]:
        if not isinstance(pair, list) or len(pair) != 2:
            raise ValueError("a connection is not a pair")
        if pair[0] in _ADDRESS_KINDS and hardware_identity(str(pair[1])):
            addresses.append(str(pair[1]))
        else:
            identifiers.append(f"{pair[0]}:{pair[1]}"[:150])
    identities = [identity for each in addresses if (identity := hardware_identity(each))]
    identities += [f"mqtt:{identifier}" for identifier in identifiers]
    by_zigbee2mqtt = it.part("origin").text("name") == "Zigbee2MQTT"
    model = device.text("model")
    hardware = Hardware(
        tuple(identities) or (f"mqtt:{(it.text('unique_id') or path)[:150]}",),
        (device.text("name") or ("" if identities else it.text("name")) or path)[:200],
        device.text("manufacturer")[:100],
        ((device.text("model_id") or model) if by_zigbee2mqtt else model)[:100],
        cached=by_zigbee2mqtt,
    )
    return shared(hardware)


def _entity(platform: str, key: str, it: Options, *, echoes: bool) -> Entity | None:
    if not platform:
        raise ValueError("it names no platform")
    if platform not in PLATFORMS[1:] or not it.flag("enabled_by_default", True):
        return None
    name = sys.intern(it.text("name")[:200])
    if platform in _CONTROLS:
        entity: Entity | None = _CONTROLS[platform](it)
    else:
        # A field's name is made of Latin letters and digits.
        label = name if re.search("[A-Za-z]", name) else it.text("device_class") or key
        entity = _NAMED[platform](it, label)
    if entity is None:
        return None
    mode = it.text("availability_mode", "latest").upper()
    if mode not in AvailabilityMode.__members__:
        raise ValueError("availability_mode is not all, any or latest")
    optimistic = entity.writer is not None and (echoes or it.flag("optimistic"))
    watched = [name for name in it.given if name.endswith(_COMMANDING)]
    topics = {it.topic(name, to_publish=True) for name in watched if optimistic and entity.controls}
    return replace(
        entity,
        key=f"{platform}.{it.text('unique_id') or key}",
        name=name,
        optimistic=optimistic,
        command_topics=tuple(sorted(topics - {""})),
        presences=shared(_presences(it)),
        needs=AvailabilityMode[mode],
        expires_after=max(it.number("expire_after", 0), 0),
    )


def _presences(it: Options) -> tuple[Presence, ...]:
    def presence(each: Options, topic: str, template: str) -> Presence:
        return Presence(
            each.topic(topic, required=True),
            each.text("payload_available", "online"),
            each.text("payload_not_available", "offline"),
            Rendered(each.template(template)),
        )

    if it.topic("availability_topic"):
        return (presence(it, "availability_topic", "availability_template"),)
    listed = (Options(each, "an availability").inherit(it, "~") for each in it.list("availability"))
    return tuple(presence(each, "topic", "value_template") for each in listed)
