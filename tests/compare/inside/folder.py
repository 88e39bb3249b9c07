"""A household's folder, as Home Assistant's own loader and schemas read it."""

import copy
import datetime
import enum
import json
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

import integrations
from homeassistant import bootstrap, config, config_entries, core, loader
from homeassistant.components.automation import config as automations
from homeassistant.components.script import config as scripts
from homeassistant.exceptions import HomeAssistantError
from homeassistant.helpers import config_validation as cv
from homeassistant.helpers import device_registry, entity_registry, target
from homeassistant.helpers.script_variables import ScriptVariables
from homeassistant.helpers.template import Template
from homeassistant.util import slugify
from homeassistant.util.unit_system import US_CUSTOMARY_SYSTEM
from homeassistant.util.yaml import Secrets

HELPERS = (
    "input_boolean", "input_number", "input_select", "input_text", "input_datetime", "counter",
    "timer",
)  # fmt: skip
_PLAYED = (*HELPERS, "automation", "script", "scene", "group", "zone", "rest_command")
_STORED = (
    "core.config",
    *(f"core.{it}_registry" for it in ["area", "device", "entity", "floor", "label"]),
)
_PLACE = {"time_zone": "Europe/London", "latitude": 51.5, "longitude": -0.12}
_OPAQUE = re.compile("[0-9a-f]{32}")


def copy_folder(source, destination):
    """Home Assistant writes to its folder. Secrets and credentials are not copied."""

    def ignored(parent, names):
        def wanted(path):
            if path.parent.name == ".storage":
                return path.name in (*_STORED, *HELPERS, "zone")
            if path.is_dir():
                return path.name not in (".git", "deps", "custom_components", "node_modules")
            readable = path.is_file() and path.suffix in (".yaml", ".yml", ".jinja")
            return readable and path.stem != "secrets"

        return [name for name in names if not wanted(Path(parent, name))]

    shutil.copytree(source, destination, ignore=ignored, dirs_exist_ok=True)


class Folder:
    """`root` is a copy. Each part is kept as written, by its entity id."""

    def __init__(self, root):
        self.root, self.notes = Path(root), []
        self.parts, self.rest_commands = {}, {}

    async def load(self):
        self.hass = hass = core.HomeAssistant(str(self.root))
        hass.config.skip_pip = True
        loader.async_setup(hass)
        hass.config_entries = config_entries.ConfigEntries(hass, {})
        self._keep_devices()
        await bootstrap.async_load_base_functionality(hass)
        integrations.prepare(hass)
        whole = await self._configuration()
        await self._settle(whole.get("homeassistant", {}))
        self._entities = entity_registry.async_get(hass)

        def sections(domain):
            found = (whole[key] for key in config.extract_domain_configs(whole, domain))
            return [it for each in found for it in cv.ensure_list(each)]

        described = {}
        for domain in (*HELPERS, "group", "script"):
            for section in filter(lambda it: isinstance(it, dict), sections(domain)):
                for key, part in section.items():
                    self.parts[self._entity_id(domain, key, key)] = part or {}
        for domain in HELPERS:
            for part in self._stored(domain).get("items", ()):
                key = part.pop("id")
                self.parts[self._entity_id(domain, key, key)] = part
            (self.root / ".storage" / domain).unlink(missing_ok=True)
        for section in sections("rest_command"):
            self.rest_commands |= section
        zones = [it for _, it in config.config_per_platform(whole, "zone")]
        for part in (*zones, *self._stored("zone").get("items", ())):
            self.parts[f"zone.{slugify(part['name'])}"] = part
        for _, section in config.config_per_platform(whole, "scene"):
            for part in section.get("states", [section]):
                if "name" in part and "entities" in part:
                    self.parts[self._entity_id("scene", part.get("id"), part["name"])] = part
        for number, (_, part) in enumerate(config.config_per_platform(whole, "automation")):
            if isinstance(part, dict):
                name = part.get("alias") or f"automation {number}"
                self.parts[self._entity_id("automation", part.get("id"), name)] = part
        for entity_id, part in self.parts.items():
            described[entity_id] = await self._describe(entity_id, part)
        classes = {
            it.entity_id: it.device_class or it.original_device_class
            for it in self._entities.entities.values()
        }
        return {"place": self.place, "parts": described, "classes": classes, "notes": self.notes}

    def _keep_devices(self):
        """Home Assistant drops a device whose config entry it lacks. Those hold credentials."""
        devices = self._stored("core.device_registry").get("devices", ())
        ids = {id for it in devices for id in it.get("config_entries", [it.get("config_entry_id")])}
        blank = {"domain": "stand_in", "title": "", "source": "user", "data": {}, "version": 1}
        entries = [blank | {"entry_id": id} for id in sorted(filter(None, ids))]
        if entries:
            stored = {"version": 1, "key": "core.config_entries", "data": {"entries": entries}}
            (self.root / ".storage/core.config_entries").write_text(json.dumps(stored))

    async def _configuration(self):
        Secrets.get = lambda _self, _file, name: f"secret_{name}"
        main = self.root / "configuration.yaml"
        if not main.exists():
            usual = ("automation", "script", "scene", "group")
            found = [it for it in usual if (self.root / f"{it}s.yaml").exists()]
            lines = [f"{it}: !include {it}s.yaml" for it in found]
            if (self.root / "automations").is_dir():
                lines.append("automation folder: !include_dir_merge_list automations")
            if (self.root / "scripts").is_dir():
                lines.append("script folder: !include_dir_merge_named scripts")
            if (self.root / "packages").is_dir():
                lines.append("homeassistant: {packages: !include_dir_named packages}")
            main.write_text("\n".join(lines))
        whole = self._read(main)
        packages = whole.get("homeassistant", {}).get("packages") or {}
        # Merging imports each integration, so only those that stories use are left in.
        played = {
            name: {key: it for key, it in package.items() if key.split(" ")[0] in _PLAYED}
            for name, package in packages.items()
            if isinstance(package, dict)
        }
        return await config.merge_packages_config(self.hass, whole, played)

    def _read(self, main):
        """People leave private files out of what they share, so a missing one counts as empty."""
        while True:
            try:
                return config.load_yaml_config_file(str(main), Secrets(self.root))
            except HomeAssistantError as error:
                found = re.search(r"Unable to read file (/.+?)(?:: \[Errno.*)?$", str(error))
                missing = Path(found[1]).resolve() if found else None
                if not missing or missing.exists() or not missing.is_relative_to(self.root):
                    raise
                missing.parent.mkdir(parents=True, exist_ok=True)
                missing.touch()
                self.notes.append(f"{missing.relative_to(self.root)} is missing")

    async def _settle(self, written):
        self.place = place = dict(_PLACE)
        for given in (self._stored("core.config"), written):
            for key, usual in _PLACE.items():
                value = given.get(key)
                if isinstance(value, type(usual)) and not str(value).startswith("secret_"):
                    place[key] = value
        stored = self._stored("core.config")
        units = (
            written.get("unit_system") or stored.get("unit_system_v2") or stored.get("unit_system")
        )
        if units in ("imperial", "us_customary") or written.get("temperature_unit") == "F":
            self.hass.config.units = US_CUSTOMARY_SYSTEM
        place["degrees"] = self.hass.config.units.temperature_unit
        await self.hass.config.async_set_time_zone(place["time_zone"])
        self.hass.config.latitude, self.hass.config.longitude = (
            place["latitude"],
            place["longitude"],
        )

    def _stored(self, name):
        path = self.root / ".storage" / name
        return json.loads(path.read_text())["data"] if path.exists() else {}

    def _entity_id(self, domain, unique_id, name):
        platform = "homeassistant" if domain == "scene" else domain
        known = self._entities.async_get_entity_id(domain, platform, str(unique_id))
        first = entity_id = known or f"{domain}.{slugify(str(name))}"
        number = 1
        while entity_id in self.parts:
            entity_id = f"{first}_{(number := number + 1)}"
        return entity_id

    async def _describe(self, entity_id, part):
        domain, _, key = entity_id.partition(".")
        file = getattr(part, "__config_file__", None)
        found = {"file": file and str(Path(file).relative_to(self.root)), "problem": None}
        found["line"] = getattr(part, "__line__", None)
        self._add_devices(part)
        try:
            if domain == "automation":
                found["name"] = str(part.get("alias") or part.get("id") or key)
                part = await automations.async_validate_config_item(self.hass, "", fresh(part))
            elif domain == "script":
                part = await scripts.async_validate_config_item(self.hass, key, fresh(part))
        except Exception as error:
            found["problem"] = f"Home Assistant refuses it: {error}"[:300]
        return found | {"config": self._plain(part)}

    def _add_devices(self, part):
        """A device trigger that names its entity needs only that the device exists."""
        if isinstance(part, Mapping) and (
            ("domain" in part and "entity_id" in part) or part.get("domain") == "zwave_js"
        ):
            devices, id = device_registry.async_get(self.hass), part.get("device_id")
            if isinstance(id, str) and id and not devices.async_get(id):
                devices._devices[id] = device_registry.DeviceEntry(id=id, config_entry_id="none")
        for inner in part.values() if isinstance(part, Mapping) else part:
            if isinstance(inner, Mapping | list):
                self._add_devices(inner)

    def _plain(self, it):
        """As JSON, with the registry's ids and each area's and device's entities spelled out."""
        match it:
            case Mapping():
                plain = {str(key): self._plain(value) for key, value in it.items()}
                kinds = ("area_id", "device_id", "floor_id", "label_id")
                if "domain" not in it and (named := {k: plain[k] for k in kinds if k in plain}):
                    selection = target.TargetSelection(named)
                    found = target.async_extract_referenced_entity_ids(self.hass, selection)
                    plain["members"] = sorted(found.indirectly_referenced)
                return plain
            case list() | tuple() | set():
                return [self._plain(each) for each in it]
            case ScriptVariables():
                return self._plain(it.variables)
            case Template():
                return it.template
            case datetime.timedelta():
                return it.total_seconds()
            case enum.Enum():
                return it.value
            case str() if _OPAQUE.fullmatch(it) and (entry := self._entities.async_get(it)):
                return entry.entity_id
            case str() | int() | float() | None:
                return it
        return str(it)


def fresh(part):
    """The schemas change what they are given."""
    return copy.deepcopy(part)
