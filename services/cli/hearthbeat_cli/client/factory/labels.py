"""Labels: a QR code for each device, a page to print, and a table for a label printer."""

import csv
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import segno

from hearthbeat_model.spreadsheet_text import inert

PAGE, TABLE, PICTURES = "labels.html", "labels.csv", "qr"
# Pixels for each square of a QR code. At 300 dots to the inch a code is about 22 mm wide.
_SCALE = 6
# Trying all eight QR masks, as the standard advises, takes several times as long. Scanners read any
# mask.
_MASK = 2
_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<title>Labels</title>
<style>
  @page { margin: 10mm; }
  body { margin: 0; font: 9pt sans-serif; }
  figure { display: inline-flex; align-items: center; box-sizing: border-box; width: 63mm;
    min-height: 32mm; margin: 0; padding: 2mm; vertical-align: top; break-inside: avoid;
    border: 0.1mm dashed #bbb; }
  img { width: 26mm; image-rendering: pixelated; }
  figcaption { overflow-wrap: anywhere; }
  b { display: block; width: 15ch; margin: 1mm 0 2mm; font: bold 9pt monospace; }
</style>
"""


class Label(NamedTuple):
    serial: str
    claim_code: str

    @property
    def picture(self) -> str:
        """The QR picture's path. The serial is escaped, since a file name cannot hold all text."""
        return f"{PICTURES}/SN-{quote(self.serial, safe='')[:240]}.png"

    def link(self, console_url: str) -> str:
        """The QR code's link. The claim code follows the `#`, so no server or proxy logs it."""
        return f"{console_url}/#/claim/{self.claim_code.replace('-', '').lower()}"


def write(labels: Sequence[Label], folder: Path, console_url: str) -> None:
    (folder / PICTURES).mkdir(exist_ok=True)
    for label in labels:
        code = segno.make_qr(label.link(console_url), error="M", mask=_MASK)
        code.save(str(folder / label.picture), scale=_SCALE)
    (folder / PAGE).write_text(_HEAD + "".join(map(_figure, labels)), "utf-8")
    with (folder / TABLE).open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(["serial", "claimCode", "link", "picture"])
        table.writerows(
            [inert(it.serial), it.claim_code, it.link(console_url), it.picture] for it in labels
        )


def _figure(label: Label) -> str:
    return (
        f'<figure><img src="{quote(label.picture)}" alt="QR code"><figcaption>Claim code'
        f"<b>{escape(label.claim_code)}</b>S/N {escape(label.serial)}</figcaption></figure>"
    )
