"""`routine run` and `routine history`: what each device really did."""

import time
from datetime import UTC, datetime, timedelta
from itertools import islice

from rich.text import Text

from hearthbeat_cli.client import words
from hearthbeat_cli.client.exits import Exit
from hearthbeat_cli.client.homes import Home
from hearthbeat_cli.client.resources import Receipt
from hearthbeat_cli.client.terminal import Cell, Terminal, bold, dim, joined
from hearthbeat_model.routine import SavedRoutine
from hearthbeat_model.run import Run, RunStatus

FIRST_POLL = timedelta(seconds=0.1)
SLOWEST_POLL = timedelta(seconds=1)

EXITS = {
    RunStatus.FAILED: Exit.TROUBLE,
    RunStatus.UNCONFIRMED: Exit.IN_DOUBT,
    RunStatus.SKIPPED: Exit.DID_NOT_RUN,
    RunStatus.CANCELLED: Exit.DID_NOT_RUN,
}


def start(out: Terminal, home: Home, name: str, *, force: bool, wait: bool) -> Exit:
    routine = home.routines[home.routine_names.find(name)]
    receipt = home.api.send(Receipt, "POST", f"/routines/{routine.id}/run", {"force": force})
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
    show_steps(out, home, routine, run)
    out.line(outcome(run))
    if run.reason in ("routine_disabled", "condition_failed"):
        out.line(dim("To run it anyway, add --force."))
    return EXITS.get(run.status, Exit.FINE)


def latest(home: Home, routine: SavedRoutine, limit: int) -> list[Run]:
    return list(islice(home.api.items(Run, f"/routines/{routine.id}/runs", limit), limit))


def history(out: Terminal, home: Home, name: str, limit: int, *, steps: bool) -> Exit:
    ids = [home.routine_names.find(name)] if name else home.routines
    now = datetime.now(UTC)
    runs = [run for id in ids for run in latest(home, home.routines[id], limit)]
    runs.sort(key=lambda run: run.started_at or run.finished_at or now, reverse=True)
    del runs[limit:]
    out.data({"items": runs})

    def heading(run: Run) -> list[Cell]:
        at = words.moment(run.started_at or run.finished_at or now, home.zone)
        return [dim(at), bold(home.routines[run.routine_id].name), dim(run.cause), outcome(run)]

    if not runs:
        out.line("No runs yet.")
    elif not steps:
        out.table(map(heading, runs), indent=0)
    else:
        for run in runs:
            out.line(joined(*heading(run), by="  "))
            show_steps(out, home, home.routines[run.routine_id], run)
    return Exit.FINE


def outcome(run: Run) -> Text:
    took = run.finished_at - run.started_at if run.finished_at and run.started_at else None
    timing = dim(f"in {words.span(took)}" if took else "")
    return joined(joined(words.verdict(run.status), timing, by=" "), run.explanation or "", by="  ")


def show_steps(out: Terminal, home: Home, routine: SavedRoutine, run: Run) -> None:
    if not run.steps:
        return
    # The sentences describe today's version, which an older run may not have followed.
    sentences = routine.description.do if run.routine_version == routine.version else ()
    out.line()
    for step in run.steps:
        title = sentences[step.index] if step.index < len(sentences) else step.kind
        out.line(dim(f"{step.index + 1:3}  "), title, dim(words.aside(step.reason)))
        out.table(
            (
                (
                    words.verdict(action.result or "under_way"),
                    home.thing_names.label(action.thing_id) if action.thing_id else "",
                    joined(words.state(action.set or {}), dim(words.aside(action.reason))),
                )
                for action in step.actions
            ),
            indent=5,
        )
    out.line()
    for advice in dict.fromkeys(it.advice for step in run.steps for it in step.actions):
        if advice and advice not in (run.explanation or ""):
            out.line(advice)
