"""`routine rehearse`: what a routine would have done, or would do."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta, tzinfo
from itertools import groupby

from hearthbeat_cli.client import changes, routine_apply, runs, steps, words
from hearthbeat_cli.client.api import Refused
from hearthbeat_cli.client.exits import Exit, Stop
from hearthbeat_cli.client.homes import Home
from hearthbeat_cli.client.names import NameDirectory, NameEntry, listed, quoted
from hearthbeat_cli.client.routine_file import reader
from hearthbeat_cli.client.routine_file.faults import Faults
from hearthbeat_cli.client.routine_file.reader import FileRoutine
from hearthbeat_cli.client.routine_file.yaml_tree import Fault
from hearthbeat_cli.client.terminal import Cell, Terminal, bold, dim, joined, styled
from hearthbeat_model.rehearsal import Rehearsal, RehearsedRun
from hearthbeat_model.run import Run, RunStatus

# Only the last runs are listed, up to this many. Earlier ones appear on the timeline alone.
MOST_LISTED = 15
SLOTS_IN_A_DAY = 48

_AWAY = re.compile(r"([+-]) ?(\d{1,4}) ?([mhdw])")
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
# A slot of the timeline shows the first of these marks that applies to it.
_MARKS = {
    RunStatus.FAILED: ("✗", "bold red"),
    RunStatus.UNCONFIRMED: ("?", "yellow"),
    RunStatus.SUCCEEDED: ("●", "green"),
    RunStatus.CANCELLED: ("●", "green"),
    RunStatus.SKIPPED: ("○", "dim"),
}


def rehearse(
    out: Terminal,
    home: Home,
    name: str,
    file: str | None,
    since: str | None,
    until: str | None,
    *,
    with_steps: bool,
) -> Exit:
    now, given = datetime.now(UTC), {"from": since, "to": until}
    body: dict[str, object] = {
        key: _time(f"--{key}", text, now, home.zone).isoformat()
        for key, text in given.items()
        if text is not None
    }
    if until is not None and since is None and datetime.fromisoformat(str(body["to"])) > now:
        body["from"] = now.isoformat()
    elif until is None and since and since.strip().lower() == "now":
        body["to"] = (now + timedelta(weeks=1)).isoformat()
    wanted = _from_file(home, file, name) if file else None
    if wanted:
        title, id = wanted.routine.name, wanted.id if wanted.id in home.routines else None
        body["routine"] = changes.body_of(wanted.routine, home.routines.get(wanted.id), {})
    elif name:
        title = home.routines[id := home.routine_names.find(name)].name
    else:
        raise Stop(Exit.BAD_INPUT, "no_routine", "Name a routine, or give a file with --file.")
    try:
        found = home.api.send(
            Rehearsal, "POST", f"{home.path}/rehearsals", body | {"routineId": id}
        )
    except Refused as refused:
        if refused.field in given:
            text = re.sub(r"\b(from|to)\b(?! now)", r"--\1", str(refused))
            raise Stop(refused.exit, refused.reason, f"{text}.") from None
        if not (file and wanted and refused.field.startswith("routine.")):
            raise
        fault = Fault(wanted.line_of(refused.field.removeprefix("routine.")), str(refused))
        raise Stop(refused.exit, refused.reason, *routine_apply.located(file, [fault])) from None
    out.data(found)
    _show(out, home, title, found, with_steps=with_steps)
    return Exit.FINE


def _time(option: str, text: str, now: datetime, zone: tzinfo) -> datetime:
    if (said := text.strip().lower()) == "now":
        return now
    if away := _AWAY.fullmatch(said):
        return now + timedelta(**{_UNITS[away[3]]: int(away[1] + away[2])})
    with suppress(ValueError):
        at = datetime.fromisoformat(said.upper())
        return at if at.tzinfo else at.replace(tzinfo=zone)
    forms = "now, -3d, +12h, 2030-01-31 or 2030-01-31 18:00"
    raise Stop(Exit.BAD_INPUT, "bad_time", f"{option} takes a time such as {forms}.")


def _from_file(home: Home, file: str, name: str) -> FileRoutine:
    try:
        contents = reader.read(routine_apply.content_of(file), home, prune=False)
    except Faults as found:
        raise Stop(Exit.BAD_INPUT, "bad_file", *routine_apply.located(file, found.faults)) from None
    by_id = {it.id: it for it in contents.routines}
    if name:
        entries = (NameEntry(id, it.routine.name) for id, it in by_id.items())
        wanted = by_id[NameDirectory("routine in the file", entries).find(name)]
    elif len(by_id) == 1:
        [wanted] = by_id.values()
    else:
        which = listed((quoted(it.routine.name) for it in by_id.values()), "or")
        text = f"Name one of the file's routines: {which}." if by_id else "The file has no routine."
        raise Stop(Exit.BAD_INPUT, "no_routine", text)
    new = {id: it.routine.name for id, it in by_id.items() if id not in home.routines}
    new |= {it.thing.id: it.thing.name for it in contents.things if it.thing.id not in home.things}
    text = wanted.routine.model_dump_json()
    if lacking := [quoted(label) for id, label in new.items() if f'"{id}"' in text]:
        told = f"{quoted(wanted.routine.name)} uses {listed(lacking, 'and')}"
        raise Stop(Exit.BAD_INPUT, "not_saved", f"{told}, which the home lacks. Apply that first.")
    return wanted


def _show(out: Terminal, home: Home, title: str, found: Rehearsal, *, with_steps: bool) -> None:
    out.line(bold(title), " ", _summary(found, home.zone))
    out.line()
    out.table(_timeline(found, home.zone), indent=0)
    out.line(dim("● ran   ○ skipped   ? unconfirmed   ✗ failed   ░ no journal"))
    out.line()
    shown = [_as_run(it) for it in (found.runs if with_steps else found.runs[-MOST_LISTED:])]
    if earlier := len(found.runs) - len(shown):
        out.line(dim(f"{earlier:,} earlier ones are left out. --steps shows them all."))
    rows = [
        (dim(_moment(it.triggered_at or found.to, home.zone)), dim(runs.cause(it)), _outcome(it))
        for it in shown
    ]
    if with_steps:
        for row, run in zip(rows, shown, strict=True):
            out.line(joined(*row, by="  "))
            steps.show(out, home, None, run)
    elif rows:
        out.table(rows, indent=0)
        out.line()
    for remark in _remarks(found, home.zone):
        out.line(styled("! ", "yellow"), remark)
    for assumption in found.assumptions:
        out.line(dim(f"Assumed: {assumption.text}"))


def _summary(found: Rehearsal, zone: tzinfo) -> str:
    counts = Counter(found.counts)
    skipped, is_past = (
        counts.pop(RunStatus.SKIPPED, 0),
        found.to <= found.now + timedelta(minutes=1),
    )
    verb = "would have run" if is_past else "would run"
    said = f"{verb} {_times(counts.total())}" if counts.total() else verb.replace(" ", " not ", 1)
    said += f" from {_moment(found.from_, zone)} to {_moment(found.to, zone)}."
    others = [
        f"{counts[it]:,} {it}" for it in _MARKS if counts[it] and it is not RunStatus.SUCCEEDED
    ]
    said += f" Of those, {listed(others, 'and')}." if others else ""
    return said + (f" It was triggered and skipped {_times(skipped)}." if skipped else "")


def _moment(at: datetime, zone: tzinfo) -> str:
    local = at.astimezone(zone)
    return f"{local:%a} {local.day} {local:%b %H:%M}"


def _outcome(run: Run) -> Cell:
    return joined(words.verdict(run.status), run.explanation or "", by="  ")


def _times(count: int) -> str:
    return "once" if count == 1 else f"{count:,} times"


def _timeline(found: Rehearsal, zone: tzinfo) -> Iterator[tuple[Cell, ...]]:
    """A line for each day, by the home's clock."""
    slot = timedelta(days=1) / SLOTS_IN_A_DAY

    def start_of_slot(run: RehearsedRun) -> datetime:
        local = run.at.astimezone(zone).replace(tzinfo=None)
        return local - (local - datetime.combine(local, time())) % slot

    statuses: dict[datetime, set[RunStatus]] = {}
    for start, its in groupby(found.runs, start_of_slot):
        statuses.setdefault(start, set()).update(it.status for it in its)

    def mark(local: datetime) -> Cell:
        middle = (local + slot / 2).replace(tzinfo=zone)
        if status := next((it for it in _MARKS if it in statuses.get(local, ())), None):
            return styled(*_MARKS[status])
        if (
            not found.from_
            <= middle
            < (found.runs[-1].at if found.unlisted and found.runs else found.to)
        ):
            return " "
        return dim("░" if any(it.from_ <= middle < it.to for it in found.holes) else "·")

    yield "", dim("".join(f"{hour:02}:00".ljust(SLOTS_IN_A_DAY // 4) for hour in (0, 6, 12, 18)))
    first, last = (it.astimezone(zone).date() for it in (found.from_, found.to - slot / 1000))
    for day in (first + timedelta(days=n) for n in range((last - first).days + 1)):
        midnight = datetime.combine(day, time())
        marks = (mark(midnight + slot * n) for n in range(SLOTS_IN_A_DAY))
        yield dim(f"{day:%a} {day.day} {day:%b}"), joined(*marks, by="")


def _remarks(found: Rehearsal, zone: tzinfo) -> Iterator[str]:
    if not found.complete:
        yield f"The hub's time ran out at {_moment(found.to, zone)}. Ask for a shorter time."
    if found.unlisted:
        yield f"The last {found.unlisted:,} are counted, but not shown. Ask for a shorter time."
    for hole in found.holes:
        span = f"{_moment(hole.from_, zone)} to {_moment(hole.to, zone)}"
        yield f"{span}: {hole.explanation}"


def _as_run(run: RehearsedRun) -> Run:
    parts = {key: value for key, value in vars(run).items() if key in Run.model_fields}
    return Run(
        id="rehearsed",
        routine_id="rehearsed",
        routine_version=0,
        cause=run.trigger,
        triggered_at=run.at,
        **parts,
    )
