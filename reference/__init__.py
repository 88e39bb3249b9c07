"""Writes docs/reference/ from the code's own declarations. `make reference` runs it."""

from pathlib import Path

ROOT = Path(__file__).parent.parent
OUTPUT = ROOT / "docs/reference"
