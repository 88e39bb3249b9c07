"""What a template calls each field of a thing: `on` for `light.on`, or in full `light_on`."""

from collections import Counter
from collections.abc import Collection, Iterator

from pydantic import BaseModel

from hearthbeat_model.fields import FIELDS
from hearthbeat_model.state import Capability, capability_of
from hearthbeat_model.template_engine import paths_read
from hearthbeat_routines.core.entry_tree import own_templates
from hearthbeat_routines.core.layout import Thing

NAME = "name"
"""The thing's own name, which is no reading."""


def paths_in(entry: BaseModel) -> list[str]:
    """All that the entry's own templates read, such as `held.hall.temperature`."""
    return sorted({path for _, source in own_templates(entry) for path in paths_read(source)})


def readings_in(entry: BaseModel, names: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each of the routine's `names` that the entry's own templates read, and what they read."""
    for path in paths_in(entry):
        name, _, rest = path.removeprefix("held.").partition(".")
        if name in names:
            yield name, rest.partition(".")[0]


def readings_of(thing: Thing) -> dict[str, str]:
    """The thing's fields, by each name that a template may use.

    Two fields with the same last part have only their full names.
    """
    shown = dict.fromkeys((*thing.fields, *thing.readings, *thing.reported, *thing.limits))
    usual = [field for field in FIELDS if field not in shown and _may_report(thing, field, shown)]
    short = _by_last_part([*shown, *usual]) | _by_last_part(shown)
    return short | {field.replace(".", "_", 1): field for field in (*usual, *shown)}


def field_for(thing: Thing, reading: str) -> str | None:
    """The field that a template's `reading` means.

    This accepts more than a save does, since a sensor may stop reporting a field and start again.
    """
    if reading in (readings := readings_of(thing)):
        return readings[reading]
    field = f"{Capability.SENSOR}.{reading.removeprefix('sensor_')}"
    is_anothers = any(reading in (_last_part(it), it.replace(".", "_")) for it in FIELDS)
    return field if thing.has(field) and (field in FIELDS or not is_anothers) else None


def _may_report(thing: Thing, field: str, shown: Collection[str]) -> bool:
    """Whether the thing may report a standard field that it has not yet been seen to have."""
    if not thing.has(field):
        return False
    if capability_of(field) == Capability.SENSOR:
        return not thing.readings
    return not FIELDS[field].settable or capability_of(field) not in map(capability_of, shown)


def _by_last_part(fields: Collection[str]) -> dict[str, str]:
    counts = Counter([NAME, *map(_last_part, fields)])
    return {_last_part(field): field for field in fields if counts[_last_part(field)] == 1}


def _last_part(field: str) -> str:
    return field.partition(".")[2]
