"""Names as people search for them and expect them to be ordered."""

import re
import unicodedata

# It has to fit a page token and an index entry.
MAX_KEY_LENGTH = 400


def folded(text: str) -> str:
    """Without letter case, accents or extra spaces."""
    apart = unicodedata.normalize("NFKD", text).casefold()
    return " ".join(re.sub("[\u0300-\u036f]", "", apart).split())


def sort_key(name: str) -> str:
    """Each number follows its count of digits, so that Flat 9 comes before Flat 10."""
    key = re.sub("0*([0-9]+)", lambda found: f"{len(found[1]):03}{found[1]}", folded(name))
    return key[:MAX_KEY_LENGTH]


def search_text(name: str, address: str | None) -> str:
    return f"{folded(name)}\n{folded(address or '')}"
