"""What really happened in a drill, beside what the platform said of it."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple


class Death(NamedTuple):
    start: float
    end: float = math.inf


class Result(NamedTuple):
    status: str
    reason: str | None = None


class Notification(NamedTuple):
    home: str
    at: float
    text: str


@dataclass
class Record:
    """Keys are the platform's ids, and times are seconds since 1970."""

    # What the drill did, and what the simulated houses received.
    homes: dict[str, str] = field(default_factory=dict)
    """The home of each device and thing."""
    deaths: dict[str, list[Death]] = field(default_factory=lambda: defaultdict(list))
    accepted_runs: set[str] = field(default_factory=set)
    asked: Counter[str] = field(default_factory=Counter)
    """By thing: the runs, presses and commands, each of which is worth one write."""
    writes: Counter[str] = field(default_factory=Counter)

    # What the platform said.
    offline: dict[str, set[float]] = field(default_factory=lambda: defaultdict(set))
    """When each device or thing read `offline`, in its history or to someone who asked."""
    last_status: dict[str, str] = field(default_factory=dict)
    """The last status in each device's history."""
    listed_runs: list[str] = field(default_factory=list)
    """The runs in history that were started by hand."""
    results: dict[str, set[Result]] = field(default_factory=lambda: defaultdict(set))
    """By run: as first read, and as history has it at the end."""
    admitted_writes: Counter[str] = field(default_factory=Counter)
    """By thing: the actions and commands that the platform says were sent."""
    notifications: list[Notification] = field(default_factory=list)

    @property
    def killed(self) -> list[str]:
        return [id for id, deaths in self.deaths.items() if deaths and deaths[-1].end == math.inf]
