"""What the command line asked for, and what the parts share."""

import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from bench.installation import Installation


@dataclass
class Setting:
    stack: ExitStack
    folder: Path
    size: int
    """How many devices are registered in `installation`, and how many past runs it has."""
    seconds: float
    """How long each load lasts."""
    scale: float

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    @cached_property
    def installation(self) -> Installation:
        return Installation(self.stack, self.new_folder(), self.size)
