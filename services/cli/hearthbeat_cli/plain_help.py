"""Keeps Python's type names, such as `<bool>` and `<list[str]>`, out of the commands' help."""

import re
from typing import Any

from typer.core import TyperArgument, TyperOption

_WORDS = {"str": "TEXT", "int": "NUMBER", "float": "NUMBER", "directory": "DIR"}
_TYPE = re.compile(r"<(?:list\[)?(.*?)(?: range|\])?>")


def use() -> None:
    """Patch Typer's classes, since it has no setting for this and builds the objects itself."""
    for kind in (TyperOption, TyperArgument):
        kind.display_type_rich = _what_it_takes  # type: ignore[method-assign]
        kind._get_number_range_help_str = _range_in_words  # type: ignore[method-assign]


def _range_in_words(self: TyperOption | TyperArgument) -> str | None:
    """A number's range. It is left out beside a word such as PORT, to keep the column narrow."""
    if self.metavar or (self.min is None and self.max is None):
        return None
    if self.min is None or self.max is None:
        return f"up to {self.max}" if self.min is None else f"from {self.min}"
    return f"{self.min}-{self.max}"


def _what_it_takes(self: TyperOption | TyperArgument, ctx: Any) -> str | None:
    name = _TYPE.sub(r"\1", self.display_type(ctx))
    if "|" in name:
        return name
    if isinstance(self, TyperArgument) or self.is_flag:
        return None
    return self.metavar or _WORDS.get(name, name.upper())
