"""The five promises. Each check yields a sentence for every breach of its own."""

from collections import Counter
from collections.abc import Callable, Iterator
from datetime import UTC, datetime

from tests.drill.record import Record, Result

# The platform's admission that it does not know, which the hub's report may replace.
NO_ANSWER = Result("unconfirmed", "no_answer")


def live_devices_offline(record: Record) -> Iterator[str]:
    for id, times in record.offline.items():
        deaths = record.deaths.get(id, [])
        if false := [at for at in times if not any(d.start <= at <= d.end for d in deaths)]:
            yield f"{id} was alive, and read offline at {_clock(min(false))}"


def dead_devices_not_offline(record: Record) -> Iterator[str]:
    told = {notification.home for notification in record.notifications}
    for id in record.killed:
        if (status := record.last_status.get(id)) != "offline":
            yield f"{id} was killed at {_clock(record.deaths[id][-1].start)}, and reads {status}"
        elif record.homes[id] not in told:
            yield f"{id} reads offline, and its household was not told"


def repeated_writes(record: Record) -> Iterator[str]:
    for id, writes in record.writes.items():
        asked, admitted = record.asked[id], record.admitted_writes[id]
        if writes > min(asked, admitted):
            yield f"{id} got {writes} writes; {asked} were asked for, and {admitted} are recorded"


def runs_without_one_result(record: Record) -> Iterator[str]:
    listed = Counter(record.listed_runs)
    for id in listed.keys() - record.accepted_runs:
        yield f"run {id} is in history, and was never accepted"
    for id in record.accepted_runs:
        results = record.results.get(id, set())
        if listed[id] != 1:
            yield f"run {id} is in history {listed[id]} times"
        elif not results or any(result.status in ("queued", "running") for result in results):
            yield f"run {id} got no result"
        elif len(results - {NO_ANSWER}) > 1:
            yield f"run {id} got several results: {sorted(results, key=str)}"


def notifications_of_our_outage(record: Record) -> Iterator[str]:
    """Devices die only in homes kept for that, so any other notification is a false one."""
    bereaved: dict[str, float] = {}
    for id, deaths in record.deaths.items():
        for death in deaths:
            bereaved[record.homes[id]] = min(
                death.start, bereaved.get(record.homes[id], death.start)
            )
    for home, at, text in record.notifications:
        if home not in bereaved or at < bereaved[home]:
            yield f"{home} was told at {_clock(at)}: {text:.200}"


CHECKS: dict[str, Callable[[Record], Iterator[str]]] = {
    "No live device ever read offline": live_devices_offline,
    "Every killed device read offline": dead_devices_not_offline,
    "No write was repeated": repeated_writes,
    "Every accepted run has exactly one result": runs_without_one_result,
    "No household was notified of our outage": notifications_of_our_outage,
}
SHOWN = 5


def report(record: Record) -> bool:
    """Print the verdicts, and say whether every promise was kept."""
    kept = True
    for promise, check in CHECKS.items():
        breaches = list(check(record))
        print(f"FAILED  {promise}: {len(breaches)} breaches" if breaches else f"ok      {promise}")
        for breach in breaches[:SHOWN]:
            print(f"          {breach}")
        kept &= not breaches
    return kept


def _clock(at: float) -> str:
    return f"{datetime.fromtimestamp(at, UTC):%H:%M:%S}"
