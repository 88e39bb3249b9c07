"""A spreadsheet's file, CSV or .xlsx, as rows of text."""

import csv
import io
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import charset_normalizer
import openpyxl

from hearthbeat_cli.client.exits import Exit, Stop

MOST_BYTES = 20 * 2**20
MOST_ROWS = 100_000
MOST_COLUMNS = 200
# A spreadsheet keeps this many digits of a number, and puts zeros for the rest.
KEPT_DIGITS = 15
_SEPARATORS = "\t;,|"
_ZIP, _OLD_OFFICE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_NAMED_SEPARATOR = re.compile(r'"?sep=(.)"?[,;]*(?=[\r\n])', re.IGNORECASE)
# The two ways to make a spreadsheet keep a value as text.
_KEPT_AS_TEXT = re.compile(r"""="(.*)"|'(.+)""")
_AS_TEXT = "Format the column as text, and enter the serials again"
_NOT_UNICODE = "its letters depend on the file's encoding. Save it as CSV UTF-8"
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060"))


class SheetCell(NamedTuple):
    text: str
    fault: str = ""
    """Why the text may not be what its author meant."""


class Row(NamedTuple):
    number: int
    cells: Sequence[SheetCell]

    def at(self, column: int) -> SheetCell:
        return self.cells[column] if column < len(self.cells) else SheetCell("")

    @property
    def filled(self) -> list[int]:
        return [column for column, cell in enumerate(self.cells) if cell.text]


@dataclass(frozen=True)
class Sheet:
    name: str
    """Empty for a CSV file."""
    rows: Sequence[Row]
    """The rows that are not empty."""


def bad_file(path: Path, problem: str, *advice: str) -> Stop:
    return Stop(Exit.BAD_INPUT, "bad_file", f"{path}: {problem}", *advice)


def read(path: Path) -> list[Sheet]:
    try:
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise bad_file(path, f"{error.strerror}.") from None
    if len(data) > MOST_BYTES:
        raise bad_file(path, f"It is larger than {MOST_BYTES // 2**20} MiB.")
    if data.startswith(_OLD_OFFICE):
        raise bad_file(path, "It is an .xls file, or has a password. Save it as .xlsx or CSV.")
    return _workbook(path, data) if data.startswith(_ZIP) else [_csv(path, data)]


def _sheet(path: Path, name: str, rows: Iterator[Sequence[SheetCell]]) -> Sheet:
    numbered = (Row(number, cells) for number, cells in enumerate(rows, 1))
    kept = list(islice((row for row in numbered if row.filled), MOST_ROWS + 1))
    if len(kept) > MOST_ROWS:
        raise bad_file(path, f"It has more than {MOST_ROWS:,} rows.")
    return Sheet(name, kept)


def _csv(path: Path, data: bytes) -> Sheet:
    if (decoded := charset_normalizer.from_bytes(data, threshold=1).best()) is None:
        raise bad_file(path, "It is neither text nor an .xlsx file. Save it as one of those.")
    text = str(decoded).translate(_INVISIBLE)
    if named := _NAMED_SEPARATOR.match(text):
        separator, text = named[1], text[named.end() :]
    else:
        lines = text.splitlines()[:200]
        separator = max(_SEPARATORS, key=lambda it: sum(it in _unquoted(line) for line in lines))
    # Older encodings cannot be told apart for certain, though all agree on ASCII.
    doubt = "" if decoded.encoding.startswith("utf") else _NOT_UNICODE
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    rows = ([_text_cell(it, doubt) for it in row] for row in reader)
    try:
        return _sheet(path, "", rows)
    except csv.Error as error:
        raise bad_file(path, f"Line {reader.line_num} cannot be read: {error}.") from None


def _unquoted(line: str) -> str:
    """The line without quoted text and numbers like 1,2E+15, whose commas separate nothing."""
    return re.sub(r'"[^"]*"|\b\d,\d+E\+\d+\b', "", line)


def _text_cell(text: str, fault: str = "") -> SheetCell:
    text = text.translate(_INVISIBLE).strip()
    if kept := _KEPT_AS_TEXT.fullmatch(text):
        text = (kept[1] or kept[2] or "").strip()
    return SheetCell(text, "" if text.isascii() else fault)


def _workbook(path: Path, data: bytes) -> list[Sheet]:
    try:
        # The warnings are about styles and drawings.
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            shown: list[Any] = [it for it in book.worksheets if it.sheet_state == "visible"]
            return [_sheet(path, it.title, _rows_of(it)) for it in shown]
    except Stop:
        raise
    except Exception:  # A damaged file fails in zipfile, the XML parser or anywhere in openpyxl.
        raise bad_file(path, "It cannot be read as .xlsx. Save it as .xlsx or CSV.") from None


def _rows_of(worksheet: Any) -> Iterator[list[SheetCell]]:
    worksheet.reset_dimensions()  # Some programs state a size that is too small.
    for row in worksheet.iter_rows():
        yield [_workbook_cell(cell) for cell in row[:MOST_COLUMNS]]


def _workbook_cell(cell: Any) -> SheetCell:
    value, layout = cell.value, cell.number_format
    if value is None or (isinstance(value, str) and cell.data_type != "e"):
        return _text_cell(value or "")
    if type(value) not in (int, float) or value != int(value):
        return SheetCell(str(value), f"that is a date, a fraction or an error. {_AS_TEXT}")
    digits = str(int(value))
    if len(digits) > KEPT_DIGITS:
        return SheetCell(digits, f"a spreadsheet keeps only {KEPT_DIGITS} digits. {_AS_TEXT}")
    if re.fullmatch("0+", layout):
        return SheetCell(digits.zfill(len(layout)))
    if layout in ("General", "@", "#,##0", "0.00E+00"):
        return SheetCell(digits)
    return SheetCell(digits, f"the spreadsheet shows it as {layout}. Save the sheet as CSV")
