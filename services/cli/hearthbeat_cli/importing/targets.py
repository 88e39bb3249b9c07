"""The entities that a `target` names, directly or through a device, an area, a floor or a label."""

from collections.abc import Iterator

from hearthbeat_cli.importing.directory import domain_of
from hearthbeat_cli.importing.draft import given
from hearthbeat_cli.importing.faults import Unsupported
from hearthbeat_cli.importing.folder.contents import Config, as_list, ids_of
from hearthbeat_cli.importing.household import Household

INDIRECT = ("device_id", "area_id", "floor_id", "label_id")
KEYS = ("entity_id", *INDIRECT)


def entities_named(home: Household, config: object) -> list[str]:
    ids = ids_of([given(it) for it in as_list(config)])
    return list(dict.fromkeys(home.entity_id(id) for id in ids if id != "none"))


def entities_reached(home: Household, target: Config) -> list[str]:
    """Every entity that a target reaches, with the folder's groups replaced by their members."""
    found = list(_members(home, entities_named(home, target.get("entity_id")), ()))
    registry = home.folder.registry
    for key in INDIRECT:
        for id in (it for it in ids_of(target.get(key)) if it != "none"):
            if key == "device_id" and id not in registry.devices:
                raise home.unregistered("device", id)
            if not registry.entities:
                raise Unsupported(f"Only Home Assistant's registry knows what {key} {id} holds.")
            found += registry.within(key, id)
    return list(dict.fromkeys(found))


def _members(home: Household, ids: list[str], above: tuple[str, ...]) -> Iterator[str]:
    for id in ids:
        if domain_of(id) != "group" or id not in home.folder.groups:
            yield id
        elif id not in above:
            members = entities_named(home, list(home.folder.groups[id]))
            yield from _members(home, members, (*above, id))
