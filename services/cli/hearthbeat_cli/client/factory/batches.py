"""The `batch` commands: make devices from a spreadsheet, and save their credentials, which the
platform gives out only once.
"""

import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote, urlsplit

from hearthbeat_cli.client import sign_in
from hearthbeat_cli.client.api import Api, Refused
from hearthbeat_cli.client.exits import Exit, Stop
from hearthbeat_cli.client.factory import labels, serials, sheets
from hearthbeat_cli.client.factory.labels import Label
from hearthbeat_cli.client.resources import Batch
from hearthbeat_cli.client.terminal import Terminal, bold, dim, styled
from hearthbeat_model.spreadsheet_text import as_written

CREDENTIALS = "devices.csv"
# This file holds the request's Idempotency-Key until the answer is on the disk.
_UNFINISHED = "unfinished"
_MOST_ROWS_NAMED = 10
# From this many labels on, drawing takes seconds, so the user is told to wait.
_SLOW_FROM = 500


def preview(out: Terminal, source: serials.SerialsFile) -> Exit:
    found = _read(out, source)
    out.data({"serials": found})
    for serial in found:
        out.line(serial)
    return Exit.FINE


def add(
    out: Terminal,
    source: serials.SerialsFile,
    model: str,
    kind: str,
    folder: Path | None,
    console_url: str | None,
) -> Exit:
    found, api = _read(out, source), sign_in.current().api()
    console_url = _checked(console_url or api.url)
    folder = folder or Path(f"{source.path.stem}-batch")
    if (credentials := folder / CREDENTIALS).exists():
        text = f"{credentials} holds a batch already. For another, name a new folder with --out."
        raise Stop(Exit.BAD_INPUT, "folder_in_use", text)
    with _writing_in(folder):
        _make(api, {"model": model, "kind": kind, "serials": found}, folder)
        out.line("Made ", bold(f"{len(found):,}"), f" {model}, from {found[0]} to {found[-1]}.")
        out.line(f"  {credentials}", dim("  The only copy of their passwords. Keep it safe."))
        written = _draw(out, _labels_in(credentials), folder, console_url)
    out.data({"credentials": credentials, **written})
    return Exit.FINE


def draw_labels(out: Terminal, file: Path, folder: Path | None, console_url: str | None) -> Exit:
    found, folder = _labels_in(file), folder or Path(f"{file.stem}-labels")
    console_url = _checked(console_url or sign_in.current().api().url)
    with _writing_in(folder):
        out.data(_draw(out, found, folder, console_url))
    return Exit.FINE


def show_all(out: Terminal, api: Api) -> Exit:
    found = list(api.items(Batch, "/batches"))
    out.data({"items": found})
    out.table(
        ([it.id, bold(it.model), it.kind, f"{it.size:,}", f"{it.created_at:%F}"] for it in found), 0
    )
    if not found:
        out.line("No batch has been made.")
    return Exit.FINE


def delete(out: Terminal, api: Api, batch_id: str, *, yes: bool) -> Exit:
    if out.declined("Its devices will never connect again. Delete the batch?", yes=yes):
        return Exit.DID_NOT_RUN
    api.delete(f"/batches/{quote(batch_id.strip().lower(), safe='')}")
    out.data({"id": batch_id})
    out.line("The batch is deleted, and its serials are free.")
    return Exit.FINE


def _read(out: Terminal, source: serials.SerialsFile) -> list[str]:
    found = serials.read(source)
    if without := found.rows_without:
        rows = ", ".join(map(str, without[:_MOST_ROWS_NAMED]))
        more = " and more" * (len(without) > _MOST_ROWS_NAMED)
        out.complain(f"{source.path}: Rows without a serial are left out: {rows}{more}.")
    return found.serials


def _make(api: Api, body: object, folder: Path) -> None:
    """Create the batch and save its credentials.

    The idempotency key stays in the folder, so a repeat after any failure gets the same batch.
    """
    key_file, partial = folder / _UNFINISHED, folder / f"{CREDENTIALS}.part"
    if is_first_try := not key_file.exists():
        _write_secret(key_file, secrets.token_hex(16).encode())
    try:
        answer = api.create("/batches", body, key_file.read_text(), format="csv")
    except Refused:
        if is_first_try:
            key_file.unlink()
            with suppress(OSError):  # The folder has other files.
                folder.rmdir()
        raise
    except Stop as stop:
        advice = "Run the same command again within a day: it makes no second batch."
        raise Stop(stop.exit, stop.reason, *stop.lines, advice) from None
    _write_secret(partial, answer)
    partial.rename(folder / CREDENTIALS)
    key_file.unlink()


def _write_secret(path: Path, data: bytes) -> None:
    with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def _writing_in(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        yield
    except OSError as error:
        text = f"Cannot write in {folder}: {error.strerror}."
        raise Stop(Exit.BAD_INPUT, "cannot_write", text) from None


def _labels_in(file: Path) -> list[Label]:
    rows = [row for sheet in sheets.read(file) for row in sheet.rows]
    for at, row in enumerate(rows[: serials.HEADING_WITHIN]):
        headings = [serials.folded(cell.text) for cell in row.cells]
        if {"serial", "claimcode"} <= set(headings):
            columns = headings.index("serial"), headings.index("claimcode")
            return [_label(file, each, *columns) for each in rows[at + 1 :]]
    raise sheets.bad_file(file, "It lacks the columns serial and claimCode of a batch's CSV.")


def _label(file: Path, row: sheets.Row, serial_column: int, code_column: int) -> Label:
    serial, code = serials.checked(file, row, serial_column), row.at(code_column).text
    if not re.fullmatch("[0-9A-Z]+(-[0-9A-Z]+)+", code.upper()):
        raise sheets.bad_file(file, f"Row {row.number} has no claim code.")
    return Label(as_written(serial), code.upper())


def _draw(out: Terminal, found: list[Label], folder: Path, console_url: str) -> dict[str, object]:
    if len(found) >= _SLOW_FROM:
        out.line(dim(f"  Drawing {len(found):,} QR codes…"))
    labels.write(found, folder, console_url)
    page, table = folder / labels.PAGE, folder / labels.TABLE
    out.line(f"  {page}", dim("  The labels, to print from a browser."))
    out.line(f"  {table}", dim(f"   The same for a label printer, with {labels.PICTURES}/*.png."))
    if urlsplit(console_url).hostname in ("localhost", "127.0.0.1", "::1"):
        caution = f"The QR codes lead to {console_url}, which no phone can reach."
        advice = "Before you print, run: hearthbeat batch labels FILE --console-url URL"
        out.line(styled(f"{caution} {advice}", "yellow"))
    return {"count": len(found), "labelsPage": page, "labelsTable": table}


def _checked(console_url: str) -> str:
    if not re.fullmatch(r"https?://[^\s/#?@]+(/[^\s#?]*)?", url := console_url.strip()):
        text = "--console-url must be an address such as https://home.example.com"
        raise Stop(Exit.BAD_INPUT, "usage", text)
    return url.rstrip("/")
