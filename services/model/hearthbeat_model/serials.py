"""The model and the serial numbers that a maker gives for a batch of devices."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints

from hearthbeat_model.document import Name

MOST_IN_A_BATCH = 10_000
# A whole batch of these fits in one request.
MAX_SERIAL_LENGTH = 64
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)


def _checked(text: str) -> str:
    if not text.isprintable():
        raise ValueError("must be one line of text, without invisible characters")
    if _ROUNDED.fullmatch(text):
        raise ValueError(
            f"is {text}: a spreadsheet has rounded a long number, and its last digits are lost. "
            "Format the column as text, and enter the serials again"
        )
    return unicodedata.normalize("NFC", text)


Serial = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_SERIAL_LENGTH),
    AfterValidator(_checked),
]
Serials = Annotated[list[Serial], Field(min_length=1, max_length=MOST_IN_A_BATCH)]
# A device is first named after its model and its serial.
ModelName = Annotated[Name, Field(max_length=100)]


def repeats(serials: Iterable[str]) -> list[tuple[int, int]]:
    """For each serial that came before, in any letter case: its first index, and this one."""
    seen: dict[str, int] = {}
    pairs = ((seen.setdefault(serial.casefold(), at), at) for at, serial in enumerate(serials))
    return [(first, again) for first, again in pairs if first != again]
