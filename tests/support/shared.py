"""Material that cannot be kept in the project, found beside it when it is there."""

import os
from pathlib import Path

import pytest

_ROOT = Path(__file__).parents[3] / "shared"


def shared(path):
    """Skips the test without it, unless HEARTHBEAT_TEST_NO_SKIPS is set."""
    found = _ROOT / path
    if not found.exists():
        (pytest.fail if os.environ.get("HEARTHBEAT_TEST_NO_SKIPS") else pytest.skip)(f"no {path}")
    return found
