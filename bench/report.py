"""The table of figures, each beside its target."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table

from bench.figures import OursAndTheirs

PEER = "Home Assistant"
MOST_GROWTH = 1.5


class Line(NamedTuple):
    label: str
    most: float | None = None
    least: float | None = None
    most_of_peer: float | None = None


LINES = {
    "start_seconds": Line("Second start, until ready (s)", most=3),
    "idle_percent": Line("Idle (% of a core)", most=3),
    "idle_memory": Line("Idle memory (MB)", most=300),
    "heartbeat_cpu": Line("CPU per stored heartbeat (µs)", most_of_peer=0.25),
    "device_median": Line("Read a device, median (ms)"),
    "device_p99": Line("Read a device, p99 (ms)", most=20),
    "page_median": Line("Read a page of 1,000, median (ms)"),
    "page_p99": Line("Read a page of 1,000, p99 (ms)", most=150),
    "sustained_rate": Line("Sustained heartbeats (a second)", least=11_111),
    "sustained_lag": Line("Their longest lag (s)", most=2),
    "sustained_cores": Line("Cores that they take"),
    "sustained_memory": Line("Memory that they take (MB)"),
    "reconnect_seconds": Line("10,000 reconnect (s)", most=20),
    "reconnect_offline": Line("Of those, ever offline", most=0),
    "motion_median": Line("Motion to command, median (ms)", most_of_peer=0.7),
    "motion_p99": Line("Motion to command, p99 (ms)", most_of_peer=1),
    "remote_median": Line("Press to command, median (ms)", most_of_peer=0.7),
    "remote_p99": Line("Press to command, p99 (ms)", most_of_peer=1),
    "home_memory": Line("Memory in the home (MB)", most=70),
    "manual_median": Line("Request to command, median (ms)", most=30),
    "manual_p99": Line("Request to command, p99 (ms)"),
    "report_cpu": Line("Platform's CPU for a thing's report (ms)"),
    "run_cpu": Line("Platform's CPU for a button's run (ms)"),
    "hub_memory_early": Line("Hub after 5,000 runs (MB)", most=70),
    "hub_memory_late": Line("Hub after 100,000 runs (MB)", most=70),
}


def show(by_size: Mapping[int, OursAndTheirs]) -> None:
    headings = [heading for size in by_size for heading in (f"{size:,}", PEER)]
    table = Table("Measure", *headings, "Target", "Met", box=box.MARKDOWN)
    for key, line in LINES.items():
        if found := [(c.ours[key], c.theirs.get(key)) for c in by_size.values() if key in c.ours]:
            cells = [_number(figures.get(key)) for column in by_size.values() for figures in column]
            table.add_row(line.label, *cells, *_verdict(line, found))
    Console(width=160).print(table)


def _verdict(line: Line, found: Sequence[tuple[float, float | None]]) -> tuple[str, str]:
    ratios = [ours / theirs for ours, theirs in found if theirs]
    values = [ours for ours, _ in found]
    if line.most_of_peer and ratios:
        target, met = f"≤ {line.most_of_peer} of theirs", max(ratios) <= line.most_of_peer
    elif line.least is not None:
        target, met = f"≥ {_number(line.least)}", min(values) >= line.least
    elif line.most is not None:
        target, met = f"≤ {_number(line.most)}", max(values) <= line.most
    else:
        return "", ""
    if met and values[-1] > MOST_GROWTH * values[0]:
        return target, f"yes, but {values[-1] / values[0]:.1f} times the first"
    return target, "yes" if met else "no"


def _number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
