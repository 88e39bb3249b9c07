"""Text in a CSV file, which a spreadsheet must not run."""

import re

_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])""")
_GUARD = re.compile(r"""(^|[;\t\r\n])'(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])""")


def inert(text: str) -> str:
    """A spreadsheet would run a text that begins like a formula, also after a `;` or a tab."""
    return _FORMULA.sub(r"\1'", text)


def as_written(text: str) -> str:
    """Undo `inert`."""
    return _GUARD.sub(r"\1", text)
