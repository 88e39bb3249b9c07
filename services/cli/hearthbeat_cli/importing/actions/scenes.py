"""A scene as the steps that bring each of its entities to its state."""

from collections.abc import Iterator
from typing import Any

from hearthbeat_cli.importing.actions.request import NoStep
from hearthbeat_cli.importing.directory import EntityDirectory, domain_of
from hearthbeat_cli.importing.folder.contents import Config

_COLOUR_OF_MODE = {
    "color_temp": ("color_temp_kelvin", "color_temp"),
    "hs": ("hs_color", "rgb_color"),
}
_ANY_COLOUR = ("hs_color", "color_temp_kelvin", "color_temp", "rgb_color", "xy_color")
_ONE_VALUE = {
    "input_number": ("set_value", "value"), "number": ("set_value", "value"),
    "input_text": ("set_value", "value"), "input_select": ("select_option", "option"),
    "select": ("select_option", "option"),
}  # fmt: skip


def actions_of(entities: Config, transition: Any, directory: EntityDirectory) -> Iterator[Config]:
    """Yield a scene as Home Assistant actions. Raises `NoStep` if an entity has no plain one."""
    for entity_id, given in entities.items():
        attributes = given if isinstance(given, dict) else {"state": given}
        state = attributes["state"]
        state = ("on" if state else "off") if isinstance(state, bool) else str(state)
        if state not in ("unavailable", "unknown"):
            known = {key: it for key, it in attributes.items() if it is not None}
            service, data = _action(domain_of(entity_id), state, known)
            if transition is not None and domain_of(entity_id) == "light":
                data["transition"] = transition
            yield {
                "action": f"{domain_of(entity_id)}.{service}",
                "entity_id": entity_id,
                "data": data,
            }
            if domain_of(entity_id) == "cover":
                yield from _slats(entity_id, state, known, directory)


def _slats(
    entity_id: str, state: str, attributes: Config, directory: EntityDirectory
) -> list[Config]:
    """The action for a cover's slats, which follow the cover unless the scene gives a tilt."""
    if (found := directory.entity(entity_id)) is None:
        raise NoStep
    if "cover.tilt" not in found.thing.fields:
        return []
    data = {"tilt_position": attributes.get("current_tilt_position", 100 if state == "open" else 0)}
    return [{"action": "cover.set_cover_tilt_position", "entity_id": entity_id, "data": data}]


def _action(domain: str, state: str, attributes: Config) -> tuple[str, dict[str, Any]]:
    def kept(*keys: str) -> dict[str, Any]:
        return {key: attributes[key] for key in keys if key in attributes}

    match domain, state:
        case "light", "on":
            mode = attributes.get("color_mode")
            has_none = mode in ("onoff", "brightness")
            keys = _COLOUR_OF_MODE.get(str(mode), ("rgb_color",) if mode else _ANY_COLOUR)
            colour = [] if has_none else [key for key in keys if key in attributes][:1]
            is_plain = str(attributes.get("effect")).lower() in ("none", "off")
            return "turn_on", kept("brightness", *colour, *([] if is_plain else ["effect"]))
        case "fan", "on" if not kept("preset_mode", "oscillating", "direction"):
            return "turn_on", kept("percentage")
        case ("light" | "fan", "off") | ("switch" | "input_boolean" | "automation", "on" | "off"):
            return f"turn_{state}", {}
        case "lock", "locked" | "unlocked":
            return state.removesuffix("ed"), {}
        case "cover", "open" | "closed":
            position = attributes.get("current_position", 100 if state == "open" else 0)
            return "set_cover_position", {"position": position}
        case _ if domain in _ONE_VALUE:
            return _ONE_VALUE[domain][0], {_ONE_VALUE[domain][1]: state}
    raise NoStep
