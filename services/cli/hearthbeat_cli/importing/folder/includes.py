"""Following `!include`, `!secret` and `!env_var`, without ever leaving the folder."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hearthbeat_cli.importing.folder.yaml_file import Broken, Located, Tagged, parse

SECRETS = "secrets.yaml"
# The limit counts values with aliases and includes expanded. A household of 200 automations comes
# to about 20,000.
MOST_VALUES = 500_000
DEEPEST = 120
_OF_FOLDERS = (
    "include_dir_list", "include_dir_named", "include_dir_merge_list", "include_dir_merge_named",
)  # fmt: skip


@dataclass(frozen=True)
class Withheld:
    """Stands for a value that was not read."""

    why: str
    default: str | None = None


class TooLarge(Exception):
    pass


class Includes:
    """Reads the files of one folder and follows their tags, noting what it could not read."""

    def __init__(self, root: Path, *, secrets: bool) -> None:
        self.root = root.resolve()
        self.problems: list[str] = []
        self.revealed: set[str] = set()
        self._secrets = secrets
        self._parsed: dict[Path, Any] = {}
        self._left = MOST_VALUES

    def name(self, file: Path) -> str:
        return Path(os.path.relpath(file, self.root)).as_posix()

    def was_read(self, file: Path) -> bool:
        return Path(os.path.realpath(file)) in self._parsed

    def is_inside(self, path: Path) -> bool:
        return Path(os.path.realpath(path)).is_relative_to(self.root)

    def file(self, path: Path) -> Any:
        real = Path(os.path.realpath(path))
        if not self.is_inside(real):
            return self._unread(path, "is outside the folder, so it was not read")
        if SECRETS in (real.name, path.name) and not self._secrets:
            return self._unread(path, "is read only with --secrets")
        # Unlike `Path.is_file`, this does not raise for a bad name or a lack of rights.
        if not os.path.isfile(real):
            return self._unread(path, "is not in the folder")
        if real not in self._parsed:
            self._parsed[real] = parse(Path(os.path.normpath(path)))
        return self._parsed[real]

    def files_in(self, folder: Path) -> list[Path]:
        if self._unread_folder(folder):
            return []
        found = (it for it in sorted(folder.rglob("*.yaml")) if it.name != SECRETS)
        return [it for it in found if "/." not in f"/{it.relative_to(folder).as_posix()}"]

    def opened(self, value: Any) -> Any:
        """The value with its own tag followed, but not the tags inside it."""
        seen = set()
        while isinstance(value, Tagged) and value.tag != "input":
            if value in seen:
                return self._unread(value.file, "includes itself")
            seen.add(value)
            value = self._followed(value)
        return value

    def whole(self, value: Any, depth: int = 0) -> Any:
        """A copy with every tag followed, except for `!input`. Raises `TooLarge`."""
        self._left -= 1
        if self._left < 0 or depth > DEEPEST:
            self._left = max(self._left, MOST_VALUES // 10)
            raise TooLarge
        match value := self.opened(value):
            case dict():
                content = {key: self.whole(part, depth + 1) for key, part in value.items()}
                return value.holding(content) if isinstance(value, Located) else content
            case list():
                return [self.whole(part, depth + 1) for part in value]
        return value

    def _followed(self, it: Tagged) -> Any:
        path = it.file.parent / it.text.replace("\0", "")
        match it.tag:
            case "include":
                return self.file(path)
            case "secret":
                return self._secret(it)
            case "env_var":
                name, _, default = it.text.partition(" ")
                why = f"!env_var {name} is in Home Assistant's environment, which cannot be read."
                return Withheld(why, default.strip() or None)
            case tag if tag in _OF_FOLDERS:
                return self._folder(tag, path)
        return Withheld(f"The tag !{it.tag} is not one of Home Assistant's.")

    def _unread_folder(self, path: Path) -> Withheld | None:
        if self.is_inside(path) and os.path.isdir(path):
            return None
        return self._unread(path, "is not a folder inside this one")

    def _folder(self, tag: str, path: Path) -> Any:
        """Follow an `!include_dir_*` tag.

        A file that was not read keeps its place, or an automation could silently lose conditions.
        """
        if unread := self._unread_folder(path):
            return unread
        parts = [(it.stem, self.opened_file(it)) for it in self.files_in(path)]
        parts = [(stem, part) for stem, part in parts if part is not None]
        if tag == "include_dir_list":
            return [part for _, part in parts]
        if tag == "include_dir_named":
            return dict(parts)
        kind = list if tag == "include_dir_merge_list" else dict
        merged: list[tuple[Any, Any]] = []
        for stem, part in parts:
            if isinstance(part, kind):
                merged += part.items() if isinstance(part, dict) else enumerate(part)
            elif isinstance(part, Broken) or (isinstance(part, Withheld) and kind is list):
                merged.append((stem, part))
            elif not isinstance(part, Withheld):
                what = "list" if kind is list else "mapping"
                self._unread(path / f"{stem}.yaml", f"is no {what}, so Home Assistant skips it too")
        return [part for _, part in merged] if kind is list else dict(merged)

    def opened_file(self, path: Path) -> Any:
        found = self.file(path)
        return self.opened(found) if isinstance(found, Tagged) and found.tag == "include" else found

    def _secret(self, it: Tagged) -> Any:
        if not self._secrets:
            return Withheld(f"It needs !secret {it.text}, which is read only with --secrets.")
        for folder in it.file.parents:
            if self.is_inside(folder) and (folder / SECRETS).is_file():
                found = self.file(folder / SECRETS)
                if isinstance(found, dict) and it.text in found:
                    self.revealed.add(str(found[it.text]))
                    return found[it.text]
        return Withheld(f"It needs !secret {it.text}, which no {SECRETS} in the folder has.")

    def _unread(self, path: Path, why: str) -> Withheld:
        if (problem := f"{self.name(path)} {why}.") not in self.problems:
            self.problems.append(problem)
        return Withheld(problem)
