"""Filling a blueprint in with its inputs."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from hearthbeat_cli.importing.faults import Unsupported
from hearthbeat_cli.importing.folder.contents import Config
from hearthbeat_cli.importing.folder.includes import Includes
from hearthbeat_cli.importing.folder.yaml_file import Broken, Tagged

_MOTION = {"trigger": "state", "entity_id": Tagged("input", "motion_entity", Path())}
_LAMPS = {"target": Tagged("input", "light_target", Path())}
# Every installation has this blueprint, so households seldom keep it with their own files.
_STOCK: Mapping[str, Config] = {
    "automation/homeassistant/motion_light.yaml": {
        "blueprint": {"input": {"no_motion_wait": {"default": 120}}},
        "mode": "restart",
        "triggers": _MOTION | {"from": "off", "to": "on"},
        "actions": [
            _LAMPS | {"action": "light.turn_on"},
            {"wait_for_trigger": _MOTION | {"from": "on", "to": "off"}},
            {"delay": Tagged("input", "no_motion_wait", Path())},
            _LAMPS | {"action": "light.turn_off"},
        ],
    }
}


def expanded(config: Config, domain: str, files: Includes) -> Config:
    """Fill in any blueprint, whose keys yield to the automation's own. Raises `Unsupported`."""
    if (use := config.get("use_blueprint")) is None:
        return config
    if not (isinstance(use, dict) and isinstance(use.get("path"), str)):
        raise Unsupported("use_blueprint gives no path.")
    name = f"{domain}/{use['path']}".replace("\0", "")
    path = files.root / "blueprints" / name
    blueprint = files.whole(files.file(path)) if os.path.exists(path) else _STOCK.get(name)
    if isinstance(blueprint, Broken):
        raise Unsupported(f"The blueprint blueprints/{name} cannot be read: {blueprint.why}.")
    if not (isinstance(blueprint, dict) and isinstance(blueprint.get("blueprint"), dict)):
        raise Unsupported(f"The blueprint blueprints/{name} is not in the folder.")
    given = use["input"] if isinstance(use.get("input"), dict) else {}
    inputs = dict(_defaults(blueprint["blueprint"])) | given
    filled = {key: _filled(part, inputs) for key, part in blueprint.items() if key != "blueprint"}
    return filled | {key: part for key, part in config.items() if key != "use_blueprint"}


def _defaults(section: Config) -> Iterator[tuple[str, Any]]:
    inputs = section.get("input")
    for name, declared in inputs.items() if isinstance(inputs, dict) else ():
        if isinstance(declared, dict) and "input" in declared:
            yield from _defaults(declared)
        elif isinstance(declared, dict) and "default" in declared:
            yield name, declared["default"]


def _filled(value: Any, inputs: Config) -> Any:
    match value:
        case Tagged(text=name):
            if name not in inputs:
                raise Unsupported(f"The blueprint's input {name} is not given.")
            return inputs[name]
        case dict():
            return {key: _filled(part, inputs) for key, part in value.items()}
        case list():
            return [_filled(part, inputs) for part in value]
    return value
