"""Writing a small configuration folder, and reading back what it becomes."""

import json
import re
from pathlib import Path
from textwrap import dedent
from typing import Any

from hearthbeat_cli.importing.folder import read_folder
from hearthbeat_cli.importing.offline_directory import OfflineDirectory
from hearthbeat_cli.importing.results import Translated, Translation
from hearthbeat_cli.importing.translation import translate

AT_SEVEN = "{trigger: time, at: '07:00'}"
LAMP_ON = "{action: light.turn_on, entity_id: light.lamp}"
HELPERS = """
input_boolean: {guests: }
input_select: {mode: {options: [Day, Night]}}
input_number: {level: {min: 0, max: 10, step: 2}}
input_datetime: {alarm: {has_time: true}}
group: {downstairs: [light.lamp, switch.plug]}
"""


def written(root: Path, files: dict[str, str]) -> Path:
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(dedent(text))
    return root


def translated(root: Path, files: dict[str, str], *, secrets: bool = False) -> Translation:
    folder = read_folder(written(root, files), secrets=secrets)
    return translate(folder, OfflineDirectory(folder))


def automation(alias: str = "One", when: str = AT_SEVEN, do: str = LAMP_ON, more: str = "") -> str:
    return f"- alias: {alias}\n  triggers: [{when}]\n  actions: [{do}]\n  {more}\n"


def document(translation: Translation, id: str | None) -> Any:
    """With each stand-in id cut down to its name, such as `light_lamp`."""
    assert id, [it.notes for it in translation.items]
    text = translation.routines[id].model_dump_json(exclude_defaults=True)
    return json.loads(re.sub(r'"[a-z]+_(\w+)_[0-9a-f]{8}"', r'"\1"', text))


def one(root: Path, beside: str = "", **parts: str) -> tuple[Translated, Any]:
    main = f"automation: !include automations.yaml{HELPERS}{dedent(beside)}"
    found = translated(root, {"configuration.yaml": main, "automations.yaml": automation(**parts)})
    [item] = found.items
    return item, item.routine_id and document(found, item.routine_id)
