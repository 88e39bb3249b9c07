"""A time of day as people type it, and its one spelling."""

import re
import unicodedata
from datetime import time

CLOCK = re.compile(r"([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?", re.ASCII)


def clock_time(typed: object) -> time | None:
    parts = CLOCK.fullmatch(unicodedata.normalize("NFKC", str(typed)).strip())
    return time(int(parts[1]), int(parts[2]), int(parts[3] or 0)) if parts else None


def clock_text(at: time) -> str:
    return at.isoformat("seconds" if at.second else "minutes")
