"""A configuration folder is read as people keep it."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from hearthbeat_cli.failure import Failure
from hearthbeat_cli.importing.folder import read_folder
from hearthbeat_cli.importing.report import WHILE_AVAILABLE
from hearthbeat_cli.main import app
from tests.importing.folders import AT_SEVEN, LAMP_ON, automation, document, translated, written

SECRET = "{action: notify.notify, data: {message: !secret word}}"


def test_the_command_prints_one_item_for_each_automation(tmp_path: Path) -> None:
    text = automation("Plain") + automation("Far", do="{action: sonos.snapshot}")
    written(tmp_path, {"automations.yaml": text})
    words = ["import", "home-assistant", str(tmp_path), "--dry-run", "--offline"]
    common = {"file": "automations.yaml", "fit": "exact", "notes": []}
    assert json.loads(CliRunner().invoke(app, [*words, "--json"]).stdout) == {
        "items": [
            common | {"name": "Plain", "line": 1, "needsHomeAssistant": False},
            common | {"name": "Far", "line": 5, "needsHomeAssistant": True},
        ],
        "exactMeans": WHILE_AVAILABLE,
    }
    assert "2 automations: 2 exact" in CliRunner().invoke(app, words).stdout


def test_every_form_of_include_is_followed(tmp_path: Path) -> None:
    files = {
        "configuration.yaml": """
            homeassistant: {packages: !include_dir_named packages}
            automation: !include automations.yaml
            automation lists: !include_dir_merge_list lists
            automation single: !include_dir_list single
            script: !include_dir_merge_named scripts
        """,
        "automations.yaml": automation("Main"),
        "lists/deep/a.yaml": automation("Listed"),
        "lists/.hidden/a.yaml": automation("Hidden"),
        "single/a.yaml": f"alias: Single\ntrigger: {AT_SEVEN}\naction: !include ../do.yaml",
        "do.yaml": LAMP_ON,
        "packages/p.yaml": "automation:\n" + automation("Packaged"),
        "scripts/s.yaml": f"greet: {{sequence: [{LAMP_ON}]}}",
    }
    found = translated(tmp_path, files).items
    assert [
        (it.automation.name, it.automation.file, it.automation.line, it.fit) for it in found
    ] == [
        ("Main", "automations.yaml", 1, "exact"),
        ("Listed", "lists/deep/a.yaml", 1, "exact"),
        ("Single", "single/a.yaml", 1, "exact"),
        ("Packaged", "packages/p.yaml", 2, "exact"),
    ]
    assert list(read_folder(tmp_path).scripts) == ["script.greet"]


@pytest.mark.parametrize(
    ("bad", "note"),
    [
        ("- alias: Bad\n  triggers: [unclosed\n", "YAML cannot be read"),
        ("- alias: Bad\n  actions: {{ oops }}\n", "needs quotes"),
        ("- alias: Bad\n  triggers: 5\n  actions: 7\n", "not in Home Assistant's form"),
        ("- alias: Bad\n  use_blueprint: {path: gone.yaml}\n", "gone.yaml is not in the folder"),
        ("- alias: Bad\n  actions: &a [*a]\n", "YAML cannot be read"),
        ("- alias: Bad\n  actions: " + "[" * 500 + "]" * 500 + "\n", "deep"),
        (automation("Bad", do="!include automations.yaml"), "has no end"),
        (automation("Bad", do="{delay: !!bool x}"), "YAML cannot be read"),
        (automation("Bad", do="!!map [a, b]"), "YAML cannot be read"),
        pytest.param(f"- alias: Bad\n  id: 0x{'f' * 5000}\n", "YAML cannot be read", id="huge"),
        pytest.param(automation("Bad", do=f"!include {'a' * 300}"), "not in the", id="include"),
        pytest.param(automation("Bad", do=f"!include_dir_list {'a' * 300}"), "not a", id="folder"),
        pytest.param(
            f"- alias: Bad\n  use_blueprint: {{path: {'a' * 300}}}\n", "not in the", id="blueprint"
        ),
    ],
)
def test_one_bad_automation_stops_no_other(tmp_path: Path, bad: str, note: str) -> None:
    text = automation("Before") + bad + automation("After")
    before, it, after = translated(tmp_path, {"automations.yaml": text}).items
    assert (before.fit, it.fit, after.fit) == ("exact", "unsupported", "exact")
    assert (it.automation.name, it.automation.line) == ("Bad", 5)
    assert note in " ".join(it.notes)


def test_secrets_are_read_only_when_asked_for(tmp_path: Path) -> None:
    files = {"automations.yaml": automation(do=SECRET), "secrets.yaml": "word: swordfish"}
    [unasked] = translated(tmp_path, files).items
    assert (unasked.fit, "!secret word" in unasked.notes[0]) == ("unsupported", True)
    asked = translated(tmp_path, files, secrets=True)
    assert document(asked, asked.items[0].routine_id)["do"][0]["text"] == "swordfish"


@pytest.mark.parametrize("name", ["../outside.yaml", "link.yaml", "secrets.yaml"])
def test_no_include_reaches_outside_or_into_the_secrets(tmp_path: Path, name: str) -> None:
    main = f"automation: !include {name}"
    files = {"outside.yaml": automation(), "home/secrets.yaml": automation()}
    written(tmp_path, files | {"home/configuration.yaml": main})
    (tmp_path / "home/link.yaml").symlink_to(tmp_path / "outside.yaml")
    folder = read_folder(tmp_path / "home")
    assert folder.automations == ()
    assert folder.problems[0].startswith(name)


@pytest.mark.parametrize("name", ["../tests", "links", "gone"])
def test_conditions_that_were_not_read_are_not_left_out(tmp_path: Path, name: str) -> None:
    text = automation() + f"  conditions: !include_dir_merge_list {name}\n"
    written(tmp_path, {"tests/a.yaml": "- '{{ false }}'", "home/links/empty.yaml": ""})
    (tmp_path / "home/links/a.yaml").symlink_to(tmp_path / "tests/a.yaml")
    [item] = translated(tmp_path / "home", {"automations.yaml": text}).items
    assert (item.fit, item.notes[0].startswith(name)) == ("unsupported", True)


def test_a_file_from_windows_reads_the_same(tmp_path: Path) -> None:
    plain = translated(tmp_path, {"automations.yaml": automation("Küche")})
    text = automation("Küche").replace("\n", "\r\n")
    (tmp_path / "automations.yaml").write_bytes(text.encode("utf-8-sig"))
    assert translated(tmp_path, {}).routines == plain.routines


def test_a_blueprint_takes_its_inputs_and_its_defaults(tmp_path: Path) -> None:
    files = {
        "blueprints/automation/me/hot.yaml": """
            blueprint:
              input: {probe: , more: {input: {limit: {default: 25}, then: {default: []}}}}
            variables: {probe: !input probe, unused: "{{ states | count }}"}
            triggers: {trigger: numeric_state, entity_id: !input probe, above: !input limit}
            actions:
              - {action: notify.notify, data: {message: "It is {{ states(probe) }}"}}
              - {choose: [], default: !input then}
        """,
        "automations.yaml": """
            - use_blueprint: {path: me/hot.yaml, input: {probe: sensor.attic}}
            - use_blueprint:
                path: homeassistant/motion_light.yaml
                input: {motion_entity: binary_sensor.hall, light_target: {entity_id: light.lamp}}
        """,
    }
    found = translated(tmp_path, files)
    own, stock = (document(found, it.routine_id) for it in found.items)
    assert (own["when"][0]["thingId"], own["when"][0]["value"]) == ("sensor_attic", 25)
    assert own["do"] == [{"kind": "notify", "text": {"template": "It is {{ attic.value }}"}}]
    assert [it["kind"] for it in stock["do"]] == ["thing", "wait_for", "wait", "thing"]
    assert stock["whenRunning"] == "restart"


def test_an_opaque_id_needs_the_registry_which_also_gives_the_unit(tmp_path: Path) -> None:
    id = "a" * 32
    when = f"{{trigger: device, domain: sensor, type: temperature, device_id: d, entity_id: {id}"
    files = {"automations.yaml": automation(when=when + ", above: 77}")}
    assert translated(tmp_path, files).items[0].fit == "needs_registry"
    row = {"id": id, "entity_id": "sensor.attic", "original_device_class": "temperature"}
    registry = {"data": {"entities": [row | {"unit_of_measurement": "°F"}]}}
    found = translated(tmp_path, {".storage/core.entity_registry": json.dumps(registry)})
    [trigger] = document(found, found.items[0].routine_id)["when"]
    assert (trigger["field"], trigger["op"], trigger["value"]) == ("sensor.temperature", "gt", 25)


def test_a_folder_that_is_not_home_assistants_is_refused(tmp_path: Path) -> None:
    written(tmp_path, {"config/configuration.yaml": ""})
    with pytest.raises(Failure, match=r"Did you mean .*config"):
        read_folder(tmp_path)


def test_aliases_that_make_thousands_of_automations_are_refused(tmp_path: Path) -> None:
    written(tmp_path, {"automations.yaml": f"- &a [{'{a: 1},' * 300}]\n- [{'*a,' * 300}]"})
    with pytest.raises(Failure, match="over 5,000 automations"):
        read_folder(tmp_path)
