"""The tables of the performance page: each figure beside Home Assistant's and its target."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from bench import million
from bench.figures import Figures


class Line(NamedTuple):
    label: str
    unit: str = ""
    most: float | None = None
    least: float | None = None
    most_of_theirs: float | None = None


HOMES = 1_000_000
HEADINGS = ("Measure", "Hearthbeat", "Home Assistant", "Ratio", "Target")
TABLES = {
    "In the home": {
        "remote_median": Line("A press to its command, median", "ms", most_of_theirs=0.6),
        "remote_p99": Line("The same, p99", "ms", most_of_theirs=1),
        "motion_median": Line("A motion report to its command, median", "ms", most_of_theirs=0.7),
        "motion_p99": Line("The same, p99", "ms", most_of_theirs=1),
        "hub_disk": Line("Disk that the hub writes for a report", "kB", most=1),
        "home_memory": Line("Memory", "MB", most=70),
        "hub_memory_early": Line("The hub's memory after 5,000 runs", "MB", most=70),
        "hub_memory_late": Line("The same after 100,000", "MB", most=70),
    },
    "Rehearsing a week of a million reports a day": {
        "rehearsal_dusk_seconds": Line("A lamp at dusk", "s", most=3),
        "rehearsal_meter_seconds": Line("A threshold on a plug's 600,000 reports", "s", most=3),
        "rehearsal_motion_seconds": Line("A motion light with 2,000 triggers", "s", most=3),
        "rehearsal_alone_p50": Line("A press to its command, median", "ms"),
        "rehearsal_meanwhile_p50": Line("The same during a rehearsal", "ms"),
        "rehearsal_alone_p95": Line("A press to its command, p95", "ms"),
        "rehearsal_meanwhile_p95": Line("The same during a rehearsal", "ms"),
    },
    "Reports and runs": {
        "report_cpu": Line("CPU for a thing's stored report", "µs", most_of_theirs=0.5),
        "report_rate": Line("The load under which that was measured", "a second"),
        "most_reports": Line("Reports sustained on one core", "a second", least=4000),
        "most_reports_lag": Line("Their longest lag", "s", most=2),
        "load_cores": Line("Cores that the load itself took"),
        "lone_report_cpu": Line("CPU for a lone report", "ms", most=1.5),
        "run_cpu": Line("CPU for a triggered run with its reports", "ms", most=2),
        "run_rate": Line("The load under which that was measured", "a second"),
        "platform_disk": Line("Disk that the platform writes for a report", "kB", most=5),
        "manual_median": Line("A manual run's request to its command, median", "ms", most=30),
        "manual_p99": Line("The same, p99", "ms"),
        "lamps_no_reply": Line('"All lights" with 1,200 lamps: `hub_no_reply`', most=0),
        "lamps_confirmed": Line("Of those lamps, `confirmed`"),
        "lamps_seconds": Line("Until the answer", "s"),
    },
    "A quiet home": {
        "flood_report": Line("Its slowest report, beside a hub that floods", "ms", most=1000),
        "flood_command": Line("Its slowest command", "ms", most=1000),
        "flood_unconfirmed": Line("Its commands that were not confirmed", most=0),
        "flood_rate": Line("The flood", "messages a second"),
        "backlog_report": Line("Its slowest report, beside 100 backlogs", "ms", most=1000),
        "backlog_command": Line("Its slowest command", "ms", most=1000),
        "backlog_unconfirmed": Line("Its commands that were not confirmed", most=0),
        "backlog_messages": Line("The backlogs", "messages"),
        "backlog_seconds": Line("Until they are stored", "s"),
    },
    "On PostgreSQL": {
        "postgres_report_cpu": Line("CPU for a report, with one replica of each service", "µs"),
        "replicas_report_cpu": Line("The same with three", "µs"),
        "replicas_ratio": Line("Three over one", most=1.3),
        "replicas_report_rate": Line("The load under which that was measured", "a second"),
        "liveness_share": Line("The busiest of three liveness replicas' share", "%", most=40),
        "routines_share": Line("The same for routines", "%", most=40),
        "ingest_share": Line("The same for ingest, of heartbeats", "%", most=40),
        "replicas_events": Line("Events published"),
        "replicas_repeated": Line("Of those, more than once", most=0),
        "replicas_run_cpu": Line("CPU for a triggered run, with three", "ms"),
        "replicas_heartbeat_cpu": Line("CPU for a heartbeat, with three", "µs"),
    },
    "Devices": {
        "heartbeat_cpu": Line("CPU for a stored heartbeat", "µs", most_of_theirs=0.15),
        "sustained_rate": Line("Sustained heartbeats", "a second", least=11_111),
        "sustained_lag": Line("Their longest lag", "s", most=2),
        "sustained_cores": Line("Cores that they take"),
        "sustained_memory": Line("Memory under that load, with 10,000 connections", "MB"),
        "reconnect_seconds": Line("10,000 devices reconnect at once", "s", most=20),
        "reconnect_offline": Line("Of those, ever `offline`", most=0),
        "device_median": Line("Reading a device, median", "ms"),
        "device_p99": Line("The same, p99", "ms", most=20),
        "page_median": Line("Reading a page of 1,000, median", "ms"),
        "page_p99": Line("The same, p99", "ms", most=150),
    },
    "Upgrading a million devices, homes and accounts": {
        "ingest_migration": Line("Ingest's migration", "s"),
        "gateway_migration": Line("The gateway's migration", "s"),
    },
    "At rest": {
        "start_seconds": Line("A second start, until ready", "s", most=3),
        "idle_percent": Line("CPU when idle", "% of a core", most=3),
        "idle_memory": Line("Memory when idle", "MB", most=300),
    },
}


def tables(figures: Figures) -> str:
    return "\n\n".join(_sections(figures))


def _sections(figures: Figures) -> Iterator[str]:
    for title, lines in TABLES.items():
        rows = [
            _row(line, figures[key], figures.get(f"their_{key}"))
            for key, line in lines.items()
            if key in figures
        ]
        if rows:
            yield _table(title, HEADINGS, rows)
    if "ingest_migration" in figures:
        headings = ("Question", "Median", "Slowest", "CPU", "Target")
        yield _table("A fleet of a million", headings, list(_fleet_answers(figures)))
    if "replicas_report_cpu" in figures:
        assumptions = ("Assume that each home has", "In all", "Takes")
        yield _table("A million homes, on paper", assumptions, list(_million_homes(figures)))


def _fleet_answers(figures: Figures) -> Iterator[list[str]]:
    for name in million.CASES:
        times = [figures[f"{name}, {which}"] for which in ("median", "slowest", "CPU")]
        target = _target(Line(name, "ms", most=300), times[1], None)
        yield [name, *(_amount(each, "ms") for each in times), target]


def _million_homes(figures: Figures) -> Iterator[list[str]]:
    work = (
        ("One hub, with a heartbeat every 90 s", 1 / 90, figures["replicas_heartbeat_cpu"] / 1e6),
        ("20 runs a day", 20 / 86_400, figures["replicas_run_cpu"] / 1000),
        (
            "20 things, each reporting every 10 minutes",
            20 / 600,
            figures["replicas_report_cpu"] / 1e6,
        ),
    )
    for assumed, per_second, seconds_each in work:
        rate = per_second * HOMES
        yield [assumed, _amount(rate, "a second"), f"{rate * seconds_each:.1f} cores"]
    if kilobytes := figures.get("connection_memory"):
        assumed = f"One connection, at {_amount(kilobytes, 'kB')}"
        yield [assumed, _amount(HOMES), _amount(kilobytes * HOMES / 1e6, "GB")]


def _row(line: Line, ours: float, theirs: float | None) -> list[str]:
    beside = [_amount(theirs, line.unit), f"{ours / theirs:.2f}"] if theirs else ["", ""]
    return [line.label, _amount(ours, line.unit), *beside, _target(line, ours, theirs)]


def _target(line: Line, ours: float, theirs: float | None) -> str:
    if line.most_of_theirs and theirs:
        target, met = f"{line.most_of_theirs} of theirs", ours / theirs <= line.most_of_theirs
    elif line.least is not None:
        target, met = _amount(line.least, line.unit), ours >= line.least
    elif line.most is not None:
        target, met = _amount(line.most, line.unit), ours <= line.most
    else:
        return ""
    return target if met else f"{target}: **missed**"


def _table(title: str, headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Leaves out the columns that are empty."""
    kept = [n for n in range(len(headings)) if any(row[n] for row in rows)]

    def line(cells: Iterable[str]) -> str:
        return "|" + "".join(f" {cell} |" if cell else " |" for cell in cells)

    head, *body = (line(row[n] for n in kept) for row in (headings, *rows))
    return "\n".join([f"## {title}", "", head, "|" + "---|" * len(kept), *body])


def _amount(value: float, unit: str = "") -> str:
    number = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return f"{number} {unit}".replace(" %", "%").strip()
