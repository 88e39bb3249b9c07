"""Reads what the platform says, through its public API, into the record."""

import asyncio
import itertools
import time
from collections import Counter
from collections.abc import Iterable
from datetime import datetime

from tests.drill.gateways import Gateways, is_finished
from tests.drill.households import PLUGS, Household
from tests.drill.record import Notification, Record, Result

PAGES_PER_SECOND = 4
LATE_REPORT_SECONDS = 60
UNSENT = ("not_started", "already_satisfied", "failed")


async def statuses(api: Gateways, record: Record, home: str) -> dict[str, str]:
    found = {each["id"]: each["status"] for each in await api.items(f"/properties/{home}/devices")}
    for id, status in found.items():
        if status == "offline":
            record.offline[id].add(time.time())
    return found


async def keep_looking(api: Gateways, record: Record, homes: Iterable[str]) -> None:
    """A status is worked out when it is read, so it could be wrong and leave no history."""
    for home in itertools.cycle(homes):
        await statuses(api, record, home)
        await asyncio.sleep(1 / PAGES_PER_SECOND)


async def history(api: Gateways, record: Record, id: str, kind: str = "devices") -> str:
    """Records the history of a device or a thing, and returns its last status."""
    changes = await api.items(f"/{kind}/{id}/history")
    record.offline[id].update(_time(each["at"]) for each in changes if each["status"] == "offline")
    record.last_status[id] = changes[0]["status"] if changes else "nothing"
    return record.last_status[id]


async def runs_and_writes(home: Household) -> None:
    """A hub's report can be late, so a write that no run accounts for is given time."""
    record = home.record
    deadline = time.monotonic() + LATE_REPORT_SECONDS
    while True:
        runs = [
            *await home.api.items(f"/routines/{home.manual_routine}/runs"),
            *await home.api.items(f"/routines/{home.button_routine}/runs"),
        ]
        actions = (action for run in runs for step in run["steps"] for action in step["actions"])
        sent = Counter(each["thingId"] for each in actions if each.get("result") not in UNSENT)
        writes = Counter({home.things[plug]: home.writes(plug) for plug in PLUGS})
        accounted_for = writes <= sent + record.admitted_writes
        if (accounted_for and all(map(is_finished, runs))) or time.monotonic() > deadline:
            break
        await asyncio.sleep(1)
    record.writes += writes
    record.admitted_writes += sent
    for run in runs:
        record.results[run["id"]].add(Result(run["status"], run.get("reason")))
        if run["routineId"] == home.manual_routine:
            record.listed_runs.append(run["id"])


async def notifications(api: Gateways, record: Record, home: str) -> None:
    for each in await api.items(f"/properties/{home}/notifications"):
        record.notifications.append(Notification(home, _time(each["createdAt"]), each["text"]))


def _time(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()
