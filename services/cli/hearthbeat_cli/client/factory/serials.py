"""Finds the serials in a spreadsheet, and refuses any that the spreadsheet may have altered.

A serial ends up on a label and in a device for good, so in doubt the user is asked.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from hearthbeat_cli.client.factory import sheets
from hearthbeat_cli.client.factory.sheets import KEPT_DIGITS, Row, Sheet, bad_file
from hearthbeat_model.serials import MOST_IN_A_BATCH, Serial, repeats

# How far down a heading may be, below titles and notes.
HEADING_WITHIN = 50
_HEADING = re.compile(
    "(device|unit|product)?(serials?(numbers?|num|nos?|nr|id|code)?|sn|sno)"
    "|seriennummern?|seriennr|serienummers?|n(umero|o)?(de|di)?serie|序列号|シリアル番号"
)
_SERIAL: TypeAdapter[str] = TypeAdapter(Serial)
_NUMBER = re.compile("[0-9]+")
_FORMATTED_NUMBER = re.compile(r"[0-9]+[.,]0+|[0-9]{1,3}([,. \xa0'][0-9]{3})+")
_AS_IS = "If it is right, add --as-is."


@dataclass(frozen=True)
class SerialsFile:
    """A spreadsheet, with the user's options for finding the serials in it."""

    path: Path
    column: str | None = None
    sheet: str | None = None
    digits: int | None = None
    as_is: bool = False


@dataclass(frozen=True)
class FoundSerials:
    serials: list[str]
    rows_without: list[int]
    """The numbers of rows that hold something, but no serial."""


class _Column(NamedTuple):
    rows: Sequence[Row]
    position: int
    heading: Row | None


class _SerialInRow(NamedTuple):
    row: int
    serial: str


def read(source: SerialsFile) -> FoundSerials:
    path, column = source.path, _column(source, sheets.read(source.path))
    entries = list(_entries(source, column))
    if not entries:
        raise bad_file(path, "It has no serials.")
    if len(entries) > MOST_IN_A_BATCH:
        problem = f"It has {len(entries):,} serials, and a batch has at most {MOST_IN_A_BATCH:,}."
        raise bad_file(path, problem, "Split it into several files.")
    if not source.as_is and (doubt := next(_doubts(entries, column), None)):
        raise bad_file(path, doubt, _AS_IS)
    serials = [entry.serial for entry in entries]
    if twice := repeats(serials):
        first, again = (entries[index] for index in twice[0])
        more = f" {len(twice) - 1:,} more rows repeat a serial." if len(twice) > 1 else ""
        raise bad_file(path, f"{again.serial} is in row {first.row} and in row {again.row}.{more}")
    without = [row.number for row in column.rows if not row.at(column.position).text]
    return FoundSerials(serials, without)


def checked(path: Path, row: Row, column: int) -> str:
    text, fault = row.at(column)
    if fault:
        raise bad_file(path, f"Row {row.number} reads {text}, but {fault}.")
    try:
        return _SERIAL.validate_python(text)
    except ValidationError as error:
        why = error.errors()[0]["msg"].removeprefix("Value error, ").removeprefix("String ")
        raise bad_file(path, f"The serial in row {row.number} {why}.") from None


def folded(heading: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", heading).casefold()))


def _is_heading(source: SerialsFile, text: str) -> bool:
    if source.column and not _NUMBER.fullmatch(source.column):
        return bool(text) and folded(text) == folded(source.column)
    return bool(_HEADING.fullmatch(folded(text)))


def _column(source: SerialsFile, found: list[Sheet]) -> _Column:
    names = ", ".join(sheet.name for sheet in found)
    if source.sheet is not None:
        found = [sheet for sheet in found if folded(sheet.name) == folded(source.sheet)]
        if not found:
            raise bad_file(source.path, f"It has no sheet {source.sheet}, only: {names or 'one'}.")
    if not (found := [sheet for sheet in found if sheet.rows]):
        raise bad_file(source.path, "It has no serials.")
    headed = [column for sheet in found if (column := _under_a_heading(source, sheet))]
    if len(headed or found) > 1:
        raise bad_file(source.path, f"It has several sheets: {names}. Choose one with --sheet.")
    return headed[0] if headed else _without_a_heading(source, found[0])


def _under_a_heading(source: SerialsFile, sheet: Sheet) -> _Column | None:
    def named(row: Row) -> list[int]:
        return [at for at, cell in enumerate(row.cells) if _is_heading(source, cell.text)]

    if not (candidates := [row for row in sheet.rows[:HEADING_WITHIN] if named(row)]):
        return None
    heading = max(candidates, key=lambda row: len(row.filled))  # A title fills fewer cells.
    positions = named(heading)
    if source.column and _NUMBER.fullmatch(source.column):
        positions = [max(int(source.column), 1) - 1]
    if len(positions) > 1:
        numbers = " and ".join(str(at + 1) for at in positions)
        problem = f"Columns {numbers} may each hold the serials. Choose one with --column NUMBER."
        raise bad_file(source.path, problem)
    name = folded(heading.at(positions[0]).text)
    below = [row for row in sheet.rows if row.number > heading.number]
    # Files that were joined repeat their heading.
    rows = [row for row in below if folded(row.at(positions[0]).text) != name or not name]
    return _Column(rows, positions[0], heading)


def _without_a_heading(source: SerialsFile, sheet: Sheet) -> _Column:
    if source.column and _NUMBER.fullmatch(source.column):
        return _Column(sheet.rows, max(int(source.column), 1) - 1, None)
    filled = {at for row in sheet.rows for at in row.filled}
    if source.column or len(filled) > 1:
        widest = max(sheet.rows[:HEADING_WITHIN], key=lambda row: len(row.filled))
        seen = ", ".join(widest.at(at).text[:40] for at in widest.filled)
        raise bad_file(
            source.path,
            f"No column has the heading {source.column or 'Serial'}. "
            f"Row {widest.number} has: {seen}",
            "Name the column of serials with --column, by its heading or its number.",
        )
    return _Column(sheet.rows, filled.pop(), None)


def _entries(source: SerialsFile, column: _Column) -> Iterator[_SerialInRow]:
    for row in column.rows:
        if row.at(column.position).text:
            serial = checked(source.path, row, column.position)
            if source.digits and _NUMBER.fullmatch(serial):
                serial = serial.zfill(source.digits)
            yield _SerialInRow(row.number, serial)


def _doubts(entries: Sequence[_SerialInRow], column: _Column) -> Iterator[str]:
    """Yield a sentence for each sign that a serial is not what its author meant."""
    if column.heading:
        for row in column.rows:
            if len(column.heading.cells) == 1 and len(row.filled) > 1:
                yield f"Row {row.number} has several cells, but there is only one heading."
    for number, serial in entries:
        if _FORMATTED_NUMBER.fullmatch(serial):
            yield f"Row {number} reads {serial}, as if a spreadsheet had formatted a number."

    worded = [entry for entry in entries if _is_words(entry.serial)]
    if 0 < len(worded) <= len(entries) / 2:
        # A serial may lack digits by chance, so it is doubted only where a heading or a total would
        # be, or if it has a space.
        ends = {entries[-1]} if column.heading else {entries[0], entries[-1]}
        for entry in worded:
            if entry in ends or " " in entry.serial:
                yield (
                    f"Row {entry.row} reads {entry.serial}, which is unlike the other serials. "
                    "If it is a heading, give it as --column. If it is a note, remove it."
                )

    numbers = [entry for entry in entries if _NUMBER.fullmatch(entry.serial)]
    long = [entry for entry in numbers if len(entry.serial.lstrip("0")) > KEPT_DIGITS]
    if len(long) > 1 and not any(it.serial.lstrip("0")[KEPT_DIGITS:].strip("0") for it in long):
        yield (
            f"Row {long[0].row} reads {long[0].serial}. Every long serial ends in zeros, "
            f"as when a spreadsheet keeps only {KEPT_DIGITS} digits of a number."
        )
    width = max((len(entry.serial) for entry in numbers), default=0)
    for number, serial in numbers:
        if len(serial) < width:
            yield (
                f"Row {number} reads {serial}, and other serials have {width} digits. If a "
                f"spreadsheet has dropped leading zeros, put them back with --digits {width}."
            )


def _is_words(text: str) -> bool:
    return " " in text or not re.search(r"\d|^[A-F:-]+$|^[a-f:-]+$", text)
