"""All that the commands print. Text is never read as markup, and cannot steer the terminal."""

import io
import json
import re
import sys
from collections.abc import Iterable, Sequence
from itertools import zip_longest

import typer
from pydantic_core import to_jsonable_python
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

Cell = str | Text

# Control characters, line breaks, overrides of direction, and halves of a character.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_NO_WRAPPING = 10_000


def safe(text: str) -> str:
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def styled(text: str, style: str = "") -> Text:
    return Text(safe(text), style)


def dim(text: str) -> Text:
    return styled(text, "dim")


def bold(text: str) -> Text:
    return styled(text, "bold")


def joined(*cells: Cell, by: str = "") -> Text:
    return Text(by).join(styled(it) if isinstance(it, str) else it for it in cells if it)


class Terminal:
    """A command's output. With `as_json` only `data` prints, and otherwise everything else does."""

    def __init__(self, *, as_json: bool) -> None:
        self.as_json = as_json
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")  # For a locale that lacks a mark or a name.
        self._console = Console(width=None if sys.stdout.isatty() else _NO_WRAPPING)

    def data(self, value: object) -> None:
        if self.as_json:
            print(json.dumps(to_jsonable_python(value)), flush=True)

    def line(self, *cells: Cell) -> None:
        """Print a line without wrapping it, so that it can be copied."""
        if not self.as_json:
            self._console.print(joined(*cells), soft_wrap=True)

    def table(self, rows: Iterable[Sequence[Cell]], indent: int = 2) -> None:
        if self.as_json:
            return
        grid = Table.grid(padding=(0, 2))
        # The library measures a column that is all empty too short, and wraps another for it.
        columns = (it for it in zip_longest(*rows, fillvalue="") if any(it))
        for row in zip(*columns, strict=True):
            grid.add_row(*map(joined, row))
        for column in grid.columns:
            column.overflow = "fold"
        with self._console.capture() as captured:
            self._console.print(Padding.indent(grid, indent))
        for line in captured.get().splitlines():
            print(line.rstrip(), flush=True)

    def section(self, title: str, rows: Sequence[Sequence[Cell]]) -> None:
        if rows:
            self.line()
            self.line(bold(title))
            self.table(rows)

    def declined(self, question: str, *, yes: bool) -> bool:
        """Ask the user, unless there is `--yes`, `--json` or no terminal. A no is acknowledged."""
        if yes or self.as_json or not sys.stdin.isatty() or typer.confirm(safe(question), err=True):
            return False
        self.line("Nothing was changed.")
        return True

    def complain(self, *lines: str) -> None:
        """Print on standard error, even with `--json`."""
        for line in lines:
            print(safe(line), file=sys.stderr, flush=True)
