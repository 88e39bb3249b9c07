"""Runs the checks that fit what was given, and prints them."""

import os
from collections.abc import Iterator
from pathlib import Path

from hearthbeat_cli.client.exits import Exit
from hearthbeat_cli.client.terminal import Terminal, bold, joined, styled
from hearthbeat_cli.operating import last_start
from hearthbeat_cli.operating.doctor import brokers, hub_alone, machine, platform
from hearthbeat_cli.operating.doctor.finding import Finding, Verdict
from hearthbeat_hub.route_options import RouteUrls
from hearthbeat_mqtt.client import Broker

_MARKS = {
    Verdict.OK: ("✓", "green"),
    Verdict.WARNING: ("!", "yellow"),
    Verdict.FAULT: ("✗", "red"),
    Verdict.UNKNOWN: ("?", "dim"),
}


def show(out: Terminal, folder: Path, routes: RouteUrls, remote: Broker | None) -> Exit:
    """`remote` is the platform of a hub that runs alone."""
    findings = list(_findings(folder, routes, remote))
    out.data({"items": findings})
    rows = (
        (styled(*_MARKS[it.verdict]), bold(it.check), joined(it.found, bold(it.advice), by=" "))
        for it in findings
    )
    out.table(rows, indent=0)
    return Exit.TROUBLE if any(it.verdict is Verdict.FAULT for it in findings) else Exit.FINE


def _findings(folder: Path, routes: RouteUrls, remote: Broker | None) -> Iterator[Finding]:
    yield machine.disk(folder)
    yield from machine.databases(folder)
    yield machine.clock(folder)
    last = last_start.read(folder)
    if last.platform:
        remote = remote or Broker.parse(last.platform)
    if broker := remote or platform.broker_of(folder):
        yield brokers.platform(broker)
    if remote or os.path.exists(folder / hub_alone.LOCK):
        yield from hub_alone.findings(folder, knows_addresses=bool(remote or routes))
    # With routes and no data yet, someone is checking their addresses before the first start.
    elif folder.exists() or not routes:
        yield from platform.findings(folder, runs_hub=any(last.routes.values()))
    yield from brokers.routes(routes) if routes else brokers.remembered_routes(last.routes)
