"""Answers as CSV, for spreadsheets."""

import csv
import io
from collections.abc import Iterable

from starlette.requests import Request

from hearthbeat_model.document import Word
from hearthbeat_model.spreadsheet_text import inert

CSV = "text/csv"


class Format(Word):
    JSON = "json"
    CSV = "csv"


def is_wanted(request: Request, chosen: Format | None) -> bool:
    accepts_csv = request.headers.get("accept", "").lower().lstrip().startswith(CSV)
    return chosen is Format.CSV or (accepts_csv and chosen is None)


def headers(name: str) -> dict[str, str]:
    return {
        "Cache-Control": "no-store",
        "Content-Disposition": f'attachment; filename="{name}.csv"',
    }


def lines(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    return inert(value) if isinstance(value, str) else value
