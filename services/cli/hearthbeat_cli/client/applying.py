"""`routine apply`: show how a file differs from the home, and then make the home match it."""

import difflib
import json
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

import typer

from hearthbeat_cli.client import routines, runs, words
from hearthbeat_cli.client.api import Refused
from hearthbeat_cli.client.exits import Exit, Stop
from hearthbeat_cli.client.homes import Home
from hearthbeat_cli.client.names import quoted
from hearthbeat_cli.client.resources import Status
from hearthbeat_cli.client.routine_file import reading, shape, tree, writing
from hearthbeat_cli.client.routine_file.findings import Faults
from hearthbeat_cli.client.routine_file.reading import Contents, Wanted
from hearthbeat_cli.client.routine_file.tree import Fault
from hearthbeat_cli.client.terminal import Terminal, bold, dim, styled
from hearthbeat_model.routine import Routine, SavedRoutine

HUB_PATIENCE = timedelta(seconds=10)
HUB_POLL = timedelta(seconds=0.1)

_STYLES = {"+": "green", "-": "red", " ": "dim"}


@dataclass
class _Change:
    action: Literal["create", "update", "delete"]
    id: str
    name: str
    wanted: Wanted | None
    diff: list[str]
    done: bool = False

    def summary(self) -> dict[str, object]:
        id = self.id if self.done or self.action != "create" else None
        return {
            "action": self.action,
            "id": id,
            "name": self.name,
            "diff": self.diff,
            "done": self.done,
        }


def apply(out: Terminal, home: Home, file: str, *, dry_run: bool, prune: bool, yes: bool) -> Exit:
    try:
        contents = reading.read(_content(file), home, prune=prune)
    except Faults as found:
        lines = (*_located(file, found.faults), "Nothing was changed.")
        raise Stop(Exit.BAD_INPUT, "bad_file", *lines, faults=_as_data(found.faults)) from None
    out.complain(*_located(file, contents.warnings, "warning: "))

    changes = list(_plan(home, contents, prune=prune))
    _show(out, home, contents, changes)
    for change in changes:
        saved, wanted = home.routines.get(change.id), change.wanted
        if saved and (wanted is None or (saved.enabled and not wanted.routine.enabled)):
            runs.warn_if_under_way(out, home, saved)
    if changes and not dry_run:
        if sys.stdin.isatty() and not (yes or out.as_json or typer.confirm("Apply?", err=True)):
            out.line("Nothing was changed.")
            return Exit.DID_NOT_RUN
        _carry_out(home, file, changes)
        home = _once_the_hub_has_them(out, home)
        for change in changes:
            if saved := home.routines.get(change.id):
                for remark in routines.remarks(saved):
                    out.line(bold(saved.name), ": ", remark)
    out.data(
        {
            "changes": [change.summary() for change in changes],
            "warnings": _as_data(contents.warnings),
            "hub": home.hub,
        }
    )
    return Exit.TROUBLE if changes and dry_run else Exit.FINE


def _content(file: str) -> bytes:
    try:
        with open(sys.stdin.fileno() if file == "-" else file, "rb", closefd=file != "-") as source:
            return source.read(tree.MAX_BYTES + 1)
    except OSError as error:
        raise Stop(Exit.BAD_INPUT, "bad_file", f"Cannot read {file} ({error.strerror}).") from None


def _located(file: str, faults: Iterable[Fault], label: str = "") -> list[str]:
    return [f"{'stdin' if file == '-' else file}:{it.line}: {label}{it}" for it in faults]


def _as_data(faults: Iterable[Fault]) -> list[dict[str, object]]:
    return [{"line": it.line, "text": str(it)} for it in faults]


def _plan(home: Home, contents: Contents, *, prune: bool) -> Iterator[_Change]:
    old_names = shape.Names(home)
    for wanted in contents.routines:
        saved = home.routines.get(wanted.id)
        if saved is None or _fingerprint(saved) != _fingerprint(wanted.routine):
            diff = _diff(_lines(saved, old_names), _lines(wanted.routine, contents.names))
            name = wanted.routine.name
            yield _Change("update" if saved else "create", wanted.id, name, wanted, diff)
    in_file = {it.id for it in contents.routines}
    for saved in home.routines.values():
        if prune and saved.id not in in_file:
            yield _Change("delete", saved.id, saved.name, None, _diff(_lines(saved, old_names), []))


def _fingerprint(routine: Routine) -> str:
    """As text, since Python holds `True` equal to 1."""
    return json.dumps(writing.essence(routine), sort_keys=True)


def _lines(routine: Routine | None, names: shape.Names) -> list[str]:
    return writing.as_yaml(writing.spelt(routine, names)).splitlines() if routine else []


def _diff(before: list[str], after: list[str]) -> list[str]:
    """Empty when only an id has changed, behind a name that stays."""
    lines = list(difflib.unified_diff(before, after, lineterm="", n=2))[3:]
    return ["  …" if it.startswith("@@") else f"{it[0]} {it[1:]}" for it in lines]


def _show(out: Terminal, home: Home, contents: Contents, changes: list[_Change]) -> None:
    for change in changes:
        out.line(change.action.capitalize(), " ", bold(change.name))
        for line in change.diff:
            out.line(styled(f"  {line}", _STYLES[line[0]]))
        out.line()
    actions = [change.action for change in changes]
    counts = [
        f"{actions.count(it)} to {it}" for it in ("create", "update", "delete") if it in actions
    ]
    if same := len(contents.routines) - sum(it.wanted is not None for it in changes):
        counts.append(f"{same} unchanged")
    out.line(f"{', '.join(counts)}." if changes else "Nothing to change.")
    named = {it.id for it in contents.routines} | {it.id for it in changes}
    if others := len(home.routines.keys() - named):
        left = words.count(others, "other routine")
        out.line(dim(f"Leaving {left} alone. With --prune, what the file lacks is deleted."))


def _carry_out(home: Home, file: str, changes: list[_Change]) -> None:
    """In rounds, since one change can make way for another.

    A routine must exist before another runs it, and be out of use before it is deleted.
    """
    ids = {id: id for id in home.routines}
    refusals: list[tuple[_Change, Refused]] = []
    progress = True
    while progress:
        progress, refusals = False, []
        for change in (it for it in changes if not it.done):
            if change.wanted and not change.wanted.children <= ids.keys():
                continue
            try:
                ids[change.id] = change.id = _send(home, change, ids)
                change.done = progress = True
            except Refused as refused:
                refusals.append((change, refused))
    if refusals:
        done = sum(it.done for it in changes)
        raise Stop(
            refusals[0][1].exit,
            refusals[0][1].reason,
            *(_refusal(file, *it) for it in refusals),
            f"Made {done} of {words.count(len(changes), 'change')}. Applying again does the rest.",
            changes=[change.summary() for change in changes],
        )


def _send(home: Home, change: _Change, ids: Mapping[str, str]) -> str:
    """The routine's id."""
    if change.wanted is None:
        home.api.delete(f"/routines/{change.id}")
        return change.id
    body = change.wanted.routine.model_dump(mode="json", exclude_none=True)
    for step in writing.entries_in(body):
        if step.get("kind") == "routine":
            step["routineId"] = ids[step["routineId"]]
        elif step.get("kind") == "room":
            step.setdefault("excludeThingIds", [])  # The diff has shown any that this clears.
    if change.action == "create":
        return home.api.send(SavedRoutine, "POST", f"{home.path}/routines", body).id
    body["version"] = home.routines[change.id].version
    return home.api.send(SavedRoutine, "PATCH", f"/routines/{change.id}", body).id


def _refusal(file: str, change: _Change, refused: Refused) -> str:
    text = f"Cannot {change.action} {quoted(change.name)}: {refused}"
    if change.wanted is None:
        return text
    return _located(file, [Fault(change.wanted.line_of(refused.field), text)])[0]


def _once_the_hub_has_them(out: Terminal, home: Home) -> Home:
    home = home.reread()
    hub = home.devices.get(home.hub.device_id or "")
    deadline = time.monotonic() + HUB_PATIENCE.total_seconds()
    while hub and hub.status is Status.ONLINE and not home.hub.in_sync:
        if time.monotonic() > deadline:
            break
        time.sleep(HUB_POLL.total_seconds())
        home = home.reread()
    if hub and home.hub.in_sync:
        out.line(styled("✓ Saved, and installed on the hub.", "green"))
    else:
        out.line(styled("Saved, but not on a hub yet.", "yellow"))
    return home
