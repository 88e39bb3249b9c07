"""The page of the command line."""

import inspect
from collections import Counter
from collections.abc import Iterator
from typing import Any

from typer.core import TyperArgument, TyperGroup, TyperOption
from typer.main import get_command

from hearthbeat_cli.client.exits import Exit
from hearthbeat_cli.main import app
from reference import descriptions
from reference.markdown import Page, code

# An option that this many commands have is listed once.
_SHARED_BY = 4

_Row = tuple[str, str, str, str]


def page() -> Page:
    page = Page(
        "commands.md",
        "The command line",
        "Every `hearthbeat` command and option, with the variable that can stand in for it.",
    )
    commands = dict(_walk("hearthbeat", get_command(app)))
    rows = {
        name: [_row(it, command) for it in command.params if not it.hidden]
        for name, command in commands.items()
    }
    uses = Counter(row for each in rows.values() for row in each if row[0].startswith("`-"))
    shared = [row for row, count in uses.items() if count >= _SHARED_BY]
    page.heading("Shared options")
    _write_options(page, shared)
    for name, command in commands.items():
        page.heading(name, 2 if name.count(" ") < 2 else 3)
        page.add(page.described(name, inspect.cleandoc(command.help or "")))
        _write_options(page, [row for row in rows[name] if row not in shared])
        if also := [row[0] for row in rows[name] if row in shared]:
            page.add(f"[Shared options](#shared-options): {', '.join(also)}.")
    page.heading("Exit statuses")
    page.table(
        ["Status", "Meaning"],
        (
            [str(it), page.described(str(it), said)]
            for it, said in descriptions.of_words(Exit).items()
        ),
    )
    return page


def _walk(name: str, command: Any) -> Iterator[tuple[str, Any]]:
    yield name, command
    if isinstance(command, TyperGroup):
        for word, inner in sorted(command.commands.items()):
            if not inner.hidden:
                yield from _walk(f"{name} {word}", inner)


def _row(parameter: TyperOption | TyperArgument, command: Any) -> _Row:
    takes = parameter.display_type_rich(command.context_class(command))
    if isinstance(parameter, TyperOption):
        name = " ".join(filter(None, [", ".join(parameter.opts + parameter.secondary_opts), takes]))
    else:
        name = takes or parameter.metavar or str(parameter.name).upper()
    if parameter.required:
        default = "required"
    elif isinstance(parameter.show_default, str):
        default = parameter.show_default
    else:
        is_shown = parameter.show_default and parameter.default
        default = code(parameter.default) if is_shown else ""
    variables = [parameter.envvar] if isinstance(parameter.envvar, str) else parameter.envvar or []
    return code(name), code(*variables), default, parameter.help or ""


def _write_options(page: Page, rows: list[_Row]) -> None:
    page.table(
        ["Takes", "Variable", "Default", "Meaning"],
        ([*row[:3], page.described(row[0], row[3])] for row in rows),
    )
