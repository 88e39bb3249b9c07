"""Finding a folder's automations, and the scripts, scenes, groups and helpers that they use."""

from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path
from typing import Any

from hearthbeat_cli.failure import Failure
from hearthbeat_cli.importing.faults import Unsupported
from hearthbeat_cli.importing.folder import blueprints
from hearthbeat_cli.importing.folder.contents import (
    Automation,
    Config,
    Folder,
    Script,
    as_list,
    ids_of,
    slug,
)
from hearthbeat_cli.importing.folder.includes import Includes, TooLarge, Withheld
from hearthbeat_cli.importing.folder.registry import Registry, read_registry, stored
from hearthbeat_cli.importing.folder.yaml_file import Broken, Located, Tagged

MAIN = "configuration.yaml"
HELPERS = (
    "input_boolean", "input_number", "input_text", "input_select", "input_datetime", "counter",
)  # fmt: skip
MOST_AUTOMATIONS = 5000
_TOO_LARGE = "With its aliases and includes spelt out, it is too large or has no end."


def read_folder(path: Path, *, secrets: bool = False, registry: Registry | None = None) -> Folder:
    """`registry` stands in for that of `.storage`. Raises `Failure` for no such folder."""
    if not path.is_dir():
        raise Failure(f"{path} is not a folder. Give the one that holds {MAIN}.")
    return _FolderReader(Includes(path, secrets=secrets), registry).folder()


class _FolderReader:
    def __init__(self, files: Includes, registry: Registry | None) -> None:
        self._files = files
        self._registry = registry or read_registry(files)
        self._core: Config = {}
        self._sources = self._configured() or self._by_custom()

    def folder(self) -> Folder:
        files = self._files
        automations = tuple(self._automations())
        if (usual := files.root / "automations.yaml").is_file() and not files.was_read(usual):
            files.problems.append(f"{usual.name} was not read, since {MAIN} does not include it.")
        core = stored(files, "core.config")
        units = f"{self._core.get('unit_system')} {self._core.get('temperature_unit')}".split()
        if isinstance(core, dict):
            units.append(str(core.get("unit_system_v2", core.get("unit_system"))))
        is_us = any(it in ("imperial", "us_customary", "F") for it in units)
        return Folder(
            automations=automations,
            scripts=dict(self._scripts()),
            scenes=dict(self._scenes()),
            groups=dict(self._groups()),
            helpers={id: it for domain in HELPERS for id, it in self._helpers(domain)},
            zones=dict(self._zones()),
            last_states=dict(self._last_states()),
            registry=self._registry,
            degrees="°F" if is_us else "°C",
            problems=tuple(files.problems),
            secrets=frozenset(files.revealed),
        )

    def _configured(self) -> list[Config]:
        """The main file and each package."""
        files = self._files
        if not (files.root / MAIN).exists():
            return []
        if not isinstance(main := self._opened(files.file(files.root / MAIN)), dict):
            return []
        core = self._opened(main.get("homeassistant"))
        self._core = core if isinstance(core, dict) else {}
        return [main, *self._packages(self._core.get("packages"))]

    def _by_custom(self) -> list[Config]:
        """Without a main file, find the configuration by the usual names of files and folders."""
        root, found = self._files.root, list[Config]()
        for domain in ("automation", "script", "scene", "group", *HELPERS):
            for path in (root / f"{domain}s.yaml", root / f"{domain}.yaml"):
                found += [{domain: self._files.file(path)}] if path.is_file() else []
            for path in (root / f"{domain}s", root / domain):
                files = self._files.files_in(path) if path.is_dir() else []
                found += [self._one_of(domain, it) for it in files if not self._files.was_read(it)]
        if (root / "packages").is_dir():
            found += self._packages(Tagged("include_dir_named", "packages", root / MAIN))
        if not (found or (root / MAIN).exists()):
            inner = sorted(root.glob(f"*/{MAIN}"))
            hint = f" Did you mean {inner[0].parent}?" if inner else ""
            raise Failure(f"{root} has no {MAIN} and no automations.yaml.{hint}")
        return found

    def _one_of(self, domain: str, path: Path) -> Config:
        content = self._files.file(path)
        is_one_script = isinstance(content, dict) and "sequence" in content
        return {domain: {path.stem: content} if is_one_script else content}

    def _packages(self, given: Any) -> list[Config]:
        packages = self._opened(given)
        opened = map(self._opened, packages.values()) if isinstance(packages, dict) else ()
        return [it for it in opened if isinstance(it, dict)]

    def _opened(self, value: Any) -> Any:
        if isinstance(value := self._files.opened(value), Broken):
            where = f"{self._files.name(value.file)}, line {value.line},"
            self._files.problems.append(f"{where} cannot be read: {value.why}.")
        return value

    def _sections(self, domain: str) -> Iterator[Any]:
        """Yield a domain's sections, such as `automation:` and `automation kitchen:`."""
        for source in self._sources:
            yield from (it for key, it in source.items() if str(key).split(" ")[0] == domain)

    def _listed(self, value: Any, depth: int = 0) -> Iterator[Any]:
        value = self._files.opened(value)
        if isinstance(value, list) and depth < 3:
            for part in value:
                yield from self._listed(part, depth + 1)
        elif value and not isinstance(value, Withheld):
            yield value

    def _entries(self, domain: str) -> Iterator[Config]:
        found = (it for section in self._sections(domain) for it in self._listed(section))
        return (it for it in map(self._whole, found) if isinstance(it, dict))

    def _named(self, domain: str) -> Iterator[tuple[str, Any]]:
        for section in map(self._opened, self._sections(domain)):
            for part in map(self._opened, as_list(section)):
                yield from part.items() if isinstance(part, dict) else ()

    def _whole(self, value: Any) -> Any:
        try:
            return self._files.whole(self._opened(value))
        except TooLarge:
            self._files.problems.append(f"A scene, group or helper was left out. {_TOO_LARGE}")
            return None

    def _filled(self, given: Any, domain: str) -> tuple[Config, str | None]:
        try:
            if isinstance(config := self._files.whole(given), Broken):
                return {}, f"Its YAML cannot be read: {config.why}."
            if not isinstance(config, dict):
                return {}, f"It is not a mapping, as each {domain} must be."
            return blueprints.expanded(config, domain, self._files), None
        except TooLarge:
            return {}, _TOO_LARGE
        except Unsupported as error:
            return {}, str(error)

    def _automations(self) -> Iterator[Automation]:
        taken: set[str] = set()
        given = (it for section in self._sections("automation") for it in self._listed(section))
        # Stop at the limit, since YAML aliases can make millions of automations from a few lines.
        found = list(islice(given, MOST_AUTOMATIONS + 1))
        if len(found) > MOST_AUTOMATIONS:
            raise Failure(f"{self._files.root} has over {MOST_AUTOMATIONS:,} automations.")
        for index, it in enumerate(found):
            config, fault = self._filled(it, "automation")
            own = it if isinstance(it, dict) else {"alias": getattr(it, "name", None)}
            alias, id = (
                str(part).strip() if isinstance(part := own.get(key), str | int | float) else None
                for key in ("alias", "id")
            )
            entity_id = stem = f"automation.{slug(alias or f'automation {index}')}"
            numbered = (f"{stem}_{number}" for number in count(2))
            while entity_id in taken:
                entity_id = next(numbered)
            taken.add(entity_id)
            place = it if isinstance(it, Located | Broken) else None
            yield Automation(
                name=alias or id or f"Automation {index + 1}",
                file=self._files.name(place.file) if place else MAIN,
                line=place.line if place else 1,
                entity_id=self._registry.by_unique_id("automation", id) or entity_id,
                id=id,
                config=config,
                fault=fault,
            )

    def _scripts(self) -> Iterator[tuple[str, Script]]:
        for key, given in self._named("script"):
            config, fault = self._filled(given, "script")
            alias = config.get("alias")
            script = Script(alias if isinstance(alias, str) else str(key), config, fault)
            yield f"script.{key}", script
            if renamed := self._registry.by_unique_id("script", key):
                yield renamed, script

    def _scenes(self) -> Iterator[tuple[str, Config]]:
        for scene in self._entries("scene"):
            if isinstance(scene.get("entities"), dict):
                known = self._registry.by_unique_id("homeassistant", scene.get("id"))
                yield known or f"scene.{slug(scene.get('name'))}", scene["entities"]

    def _groups(self) -> Iterator[tuple[str, tuple[str, ...]]]:
        for key, given in self._named("group"):
            group = self._whole(given)
            members = as_list(group.get("entities") if isinstance(group, dict) else group)
            # A group with `all` is on only while each member is, and is left to Home Assistant.
            wants_all = isinstance(group, dict) and group.get("all")
            if members and not wants_all and all(isinstance(it, str) for it in members):
                yield f"group.{slug(key)}", tuple(ids_of(members))

    def _helpers(self, domain: str) -> Iterator[tuple[str, Config]]:
        for item in as_list(stored(self._files, domain, "items")):
            if isinstance(item, dict):
                known = self._registry.by_unique_id(domain, item.get("id"))
                yield known or f"{domain}.{slug(item.get('name'))}", item
        for key, given in self._named(domain):
            if isinstance(config := self._whole(given) or {}, dict):
                yield f"{domain}.{slug(key)}", config

    def _zones(self) -> Iterator[tuple[str, str]]:
        for zone in (*as_list(stored(self._files, "zone", "items")), *self._entries("zone")):
            if isinstance(zone, dict) and isinstance(name := zone.get("name"), str):
                known = self._registry.by_unique_id("zone", zone.get("id"))
                yield known or f"zone.{slug(name)}", name

    def _last_states(self) -> Iterator[tuple[str, str]]:
        for row in as_list(stored(self._files, "core.restore_state")):
            match row:
                case {"state": {"entity_id": str(id), "state": str(state)}}:
                    if id.partition(".")[0] in (*HELPERS, "automation"):
                        yield id, state
