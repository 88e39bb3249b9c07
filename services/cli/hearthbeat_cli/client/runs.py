"""`routine run` and `routine history`: what each device really did."""

import re
import time
from datetime import UTC, datetime, timedelta
from itertools import islice

from rich.text import Text

from hearthbeat_cli.client import steps, words
from hearthbeat_cli.client.exits import Exit, Stop
from hearthbeat_cli.client.homes import Home
from hearthbeat_cli.client.names import NameDirectory, NameEntry, quoted
from hearthbeat_cli.client.resources import Receipt
from hearthbeat_cli.client.terminal import Cell, Terminal, bold, dim, joined
from hearthbeat_model.routine import SavedRoutine
from hearthbeat_model.run import Run, RunStatus

FIRST_POLL = timedelta(seconds=0.1)
SLOWEST_POLL = timedelta(seconds=1)
# A run's delay is shown only if it is at least this long.
NOTICEABLE_DELAY = timedelta(seconds=2)
# How many of a routine's latest runs are searched for one that is under way.
RUNS_SEARCHED = 300

EXITS = {
    RunStatus.FAILED: Exit.TROUBLE,
    RunStatus.UNCONFIRMED: Exit.IN_DOUBT,
    RunStatus.SKIPPED: Exit.DID_NOT_RUN,
    RunStatus.CANCELLED: Exit.DID_NOT_RUN,
}


def start(
    out: Terminal, home: Home, name: str, trigger: str | None, *, force: bool, wait: bool
) -> Exit:
    routine = home.routines[home.routine_names.find(name)]
    body: dict[str, object] = {"force": force}
    if trigger is not None:
        if not (ids := [NameEntry(it.id, it.id) for it in routine.when if it.id]):
            raise Stop(Exit.BAD_INPUT, "usage", f"No trigger of {quoted(routine.name)} has an id.")
        body["triggerId"] = NameDirectory("trigger of this routine", ids).find(trigger)
    receipt = home.api.send(Receipt, "POST", f"/routines/{routine.id}/run", body)
    if not wait:
        out.data(receipt)
        out.line("Asked the hub to run ", bold(routine.name), ". ", dim(f"Run {receipt.id}"))
        return Exit.FINE
    out.line("Running ", bold(routine.name), "…")
    pause = FIRST_POLL
    while not (run := home.api.get(Run, f"/runs/{receipt.id}")).status.finished:
        time.sleep(pause.total_seconds())
        pause = min(pause * 1.3, SLOWEST_POLL)
    out.data(run)
    steps.show(out, home, routine, run)
    out.line(outcome(run))
    if run.status is RunStatus.SKIPPED and run.reason in ("routine_disabled", "condition_failed"):
        out.line(dim("To run it anyway, add --force."))
    return EXITS.get(run.status, Exit.FINE)


def cancel(out: Terminal, home: Home, name: str) -> Exit:
    """Cancel one run by its id, or all of a routine's runs that are under way."""
    ids = [name]
    if not re.fullmatch("[0-9a-f]{32}", name) or home.routine_names.matches(name):
        routine = home.routines[home.routine_names.find(name)]
        # Newest first, so that ending one does not let a queued one start.
        ids = [it.id for it in latest(home, routine, RUNS_SEARCHED) if not it.status.finished]
        if not ids:
            raise Stop(Exit.REFUSED, "not_running", f"{quoted(routine.name)} has no run under way.")
    runs = [home.api.send(Run, "POST", f"/runs/{id}/cancel") for id in ids]
    out.data({"items": runs})
    for run in runs:
        out.line(outcome(run))
    return Exit.FINE if all(it.status.finished for it in runs) else Exit.IN_DOUBT


def latest(home: Home, routine: SavedRoutine, limit: int) -> list[Run]:
    return list(islice(home.api.items(Run, f"/routines/{routine.id}/runs", limit), limit))


def warn_if_under_way(out: Terminal, home: Home, routine: SavedRoutine) -> None:
    """Warn that deleting or switching off the routine will cancel a run."""
    if any(not run.status.finished for run in latest(home, routine, RUNS_SEARCHED)):
        text = "has a run under way. It will be cancelled, and its remaining steps left undone."
        out.complain(f"{quoted(routine.name)} {text}")


def began(run: Run) -> datetime | None:
    return run.triggered_at or run.started_at or run.finished_at


def cause(run: Run) -> str:
    return f"{run.cause} ({run.trigger_id})" if run.trigger_id else run.cause


def history(out: Terminal, home: Home, name: str, limit: int, *, with_steps: bool) -> Exit:
    ids = [home.routine_names.find(name)] if name else home.routines
    now = datetime.now(UTC)
    runs = [run for id in ids for run in latest(home, home.routines[id], limit)]
    runs.sort(key=lambda run: began(run) or now, reverse=True)
    del runs[limit:]
    out.data({"items": runs})

    def heading(run: Run) -> list[Cell]:
        at = words.moment(began(run) or now, home.zone)
        return [dim(at), bold(home.routines[run.routine_id].name), dim(cause(run)), outcome(run)]

    if not runs:
        out.line("No runs yet.")
    elif not with_steps:
        out.table(map(heading, runs), indent=0)
    else:
        for run in runs:
            out.line(joined(*heading(run), by="  "))
            steps.show(out, home, home.routines[run.routine_id], run)
    return Exit.FINE


def outcome(run: Run) -> Text:
    timing = []
    if run.finished_at and run.started_at:
        timing.append(f"in {words.span(run.finished_at - run.started_at)}")
    if (delay := timedelta(seconds=run.delay_seconds or 0)) >= NOTICEABLE_DELAY:
        timing.append(f"{words.span(delay)} late")
    verdict = joined(words.verdict(run.status), dim(", ".join(timing)), by=" ")
    return joined(verdict, explanation(run), by="  ")


def explanation(run: Run) -> str:
    asked = run.cancel_requested_at and not run.status.finished
    text = run.explanation or ""
    return f"{text} (cancel asked for)".strip() if asked else text
