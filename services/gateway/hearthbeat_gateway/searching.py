"""The forms of a name by which it is searched and sorted."""

import re
import unicodedata

# A sort key has to fit in a page token and in an index entry.
MAX_KEY_LENGTH = 400


def folded(text: str) -> str:
    """The text without letter case, accents or extra spaces."""
    apart = unicodedata.normalize("NFKD", text).casefold()
    return " ".join(re.sub("[\u0300-\u036f]", "", apart).split())


def sort_key(name: str) -> str:
    """Each number is prefixed with its count of digits, so that Flat 9 comes before Flat 10."""
    key = re.sub("0*([0-9]+)", lambda found: f"{len(found[1]):03}{found[1]}", folded(name))
    return key[:MAX_KEY_LENGTH]


def search_text(name: str, address: str | None) -> str:
    return f"{folded(name)}\n{folded(address or '')}"
