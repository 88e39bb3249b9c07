"""`routine apply`: show how a file differs from the home, and then make the home match it."""

import shlex
import sys
import time
from collections import Counter
from collections.abc import Iterable
from datetime import timedelta

from hearthbeat_cli.client import routines, runs, shadow_switch, words
from hearthbeat_cli.client.api import Refused
from hearthbeat_cli.client.changes import Change, plan, send, sort_of
from hearthbeat_cli.client.exits import Exit, Stop
from hearthbeat_cli.client.homes import Home
from hearthbeat_cli.client.names import listed, quoted
from hearthbeat_cli.client.resources import Status, Thing
from hearthbeat_cli.client.routine_file import reader, yaml_tree
from hearthbeat_cli.client.routine_file.faults import Faults
from hearthbeat_cli.client.routine_file.reader import FileContents, FileRoutine
from hearthbeat_cli.client.routine_file.yaml_tree import Fault
from hearthbeat_cli.client.terminal import Terminal, bold, dim, styled

HUB_PATIENCE = timedelta(seconds=10)
HUB_POLL = timedelta(seconds=0.1)

_SWAPPED_SECRETS = (
    "Routines swap secrets, so saving either first would lose one. "
    "Type a secret itself in place of its mask."
)
_STYLES = {"+": "green", "-": "red", " ": "dim"}


def apply(out: Terminal, home: Home, file: str, *, dry_run: bool, prune: bool, yes: bool) -> Exit:
    try:
        contents = reader.read(content_of(file), home, prune=prune)
        shadow_switch.refuse_to_switch_imports(home, contents)
        changes = list(plan(home, contents, prune=prune))
    except Faults as found:
        lines = (*located(file, found.faults), "Nothing was changed.")
        raise Stop(Exit.BAD_INPUT, "bad_file", *lines, faults=_as_data(found.faults)) from None
    out.complain(*located(file, contents.warnings, "warning: "))

    _show(out, home, contents, changes)
    for change in changes:
        saved, wanted = home.routines.get(change.id), change.wanted
        disables = isinstance(wanted, FileRoutine) and not wanted.routine.enabled
        shadows = isinstance(wanted, FileRoutine) and wanted.routine.shadow
        ends_runs = wanted is None or shadows or (saved and saved.enabled and disables)
        if saved and not saved.shadow and ends_runs:
            runs.warn_if_under_way(out, home, saved)
    if changes and not dry_run:
        if out.declined("Apply?", yes=yes):
            return Exit.DID_NOT_RUN
        carry_out(home, file, changes)
        home = once_the_hub_has_them(out, home)
        tell_of(out, home, changes)
    out.data(
        {
            "changes": [change.summary() for change in changes],
            "warnings": _as_data(contents.warnings),
            "hub": home.hub,
        }
    )
    return Exit.TROUBLE if changes and dry_run else Exit.FINE


def tell_of(out: Terminal, home: Home, changes: Iterable[Change]) -> None:
    """Print what the user still has to do about each change that has been made."""
    for change in changes:
        if saved := home.routines.get(change.id):
            for remark in routines.remarks(saved):
                out.line(bold(saved.name), ": ", remark)
        elif change.action == "create" and (thing := home.things.get(change.id)):
            _offer_a_phone(out, thing)


def _offer_a_phone(out: Terminal, thing: Thing) -> None:
    """Print the command that gives a person's phone address, and not the address itself.

    The address is a secret, which has no place in the log of a script that applies a file.
    """
    if thing.person and not thing.person.follows:
        command = f"hearthbeat person phone {shlex.quote(thing.name)}"
        out.line(bold(thing.name), ": For their phone's address, run: ", command)


def content_of(file: str) -> bytes:
    try:
        with open(sys.stdin.fileno() if file == "-" else file, "rb", closefd=file != "-") as source:
            return source.read(yaml_tree.MAX_BYTES + 1)
    except OSError as error:
        raise Stop(Exit.BAD_INPUT, "bad_file", f"Cannot read {file} ({error.strerror}).") from None


def located(file: str, faults: Iterable[Fault], label: str = "") -> list[str]:
    return [f"{'stdin' if file == '-' else file}:{it.line}: {label}{it}" for it in faults]


def _as_data(faults: Iterable[Fault]) -> list[dict[str, object]]:
    return [{"line": it.line, "text": str(it)} for it in faults]


def _show(out: Terminal, home: Home, contents: FileContents, changes: list[Change]) -> None:
    for change in changes:
        sort = "" if change.sort == "routine" else f"{change.sort} "
        out.line(change.action.capitalize(), " ", sort, bold(change.name))
        for line in change.diff:
            out.line(styled(f"  {line}", _STYLES[line[0]]))
        out.line()
    actions = [change.action for change in changes]
    counts = [
        f"{actions.count(it)} to {it}" for it in ("create", "update", "delete") if it in actions
    ]
    in_file = len(contents.routines) + len(contents.things)
    if same := in_file - sum(it.wanted is not None for it in changes):
        counts.append(f"{same} unchanged")
    out.line(f"{', '.join(counts)}." if changes else "Nothing to change.")
    if contents.unlisted and "delete" not in actions:
        sorts = Counter(sort_of(home.things.get(id)) for id in contents.unlisted)
        left = listed((words.count(it, f"other {sort}") for sort, it in sorts.items()), "and")
        out.line(dim(f"Leaving {left} alone. With --prune, what the file lacks is deleted."))


def carry_out(home: Home, file: str, changes: list[Change]) -> None:
    """Make the changes in rounds, since one change can make way for another.

    What a routine names must exist before it does, and be out of use before it is deleted.
    """
    home = shadow_switch.switch_families(home, changes)
    new = {it.id for it in changes if it.action == "create"}
    made: dict[str, str] = {}
    refusals: list[tuple[Change, Refused]] = []
    progress = True
    while progress:
        progress, refusals = False, []
        for change in (it for it in changes if not it.done):
            if not change.needs & new <= made.keys() or _takes_what_is_in_use(change, changes):
                continue
            try:
                made[change.id] = change.id = send(home, change, made)
                change.done = progress = True
            except Refused as refused:
                refusals.append((change, refused))
    if (done := sum(it.done for it in changes)) < len(changes):
        lines = [_refusal(file, *it) for it in refusals] or [_SWAPPED_SECRETS]
        raise Stop(
            refusals[0][1].exit if refusals else Exit.BAD_INPUT,
            refusals[0][1].reason if refusals else "bad_file",
            *lines,
            f"Made {done} of {words.count(len(changes), 'change')}. Applying again does the rest.",
            changes=[change.summary() for change in changes],
        )


def _takes_what_is_in_use(change: Change, changes: list[Change]) -> bool:
    """Whether the change would remove something that a routine yet to be saved still needs.

    The platform would allow such a change, so the order has to be kept here.
    """
    waiting = [it for it in changes if it.sort == "routine" and not it.done]
    if change.action == "delete" and change.sort != "routine":
        return bool(waiting)
    # The platform keeps a secret only while some routine has it.
    return any(change.masks_lost & it.masks_gained for it in waiting)


def _refusal(file: str, change: Change, refused: Refused) -> str:
    text = f"Cannot {change.action} {quoted(change.name)}: {refused}"
    if (wanted := change.wanted) is None:
        return text
    line = wanted.line_of(refused.field) if isinstance(wanted, FileRoutine) else wanted.line
    return located(file, [Fault(line, text)])[0]


def in_sync(home: Home) -> Home:
    """Read the home again, once the hub has the latest routines or `HUB_PATIENCE` has passed."""
    home = home.reread()
    hub = home.devices.get(home.hub.device_id or "")
    deadline = time.monotonic() + HUB_PATIENCE.total_seconds()
    while hub and hub.status == Status.ONLINE and not home.hub.in_sync:
        if time.monotonic() > deadline:
            break
        time.sleep(HUB_POLL.total_seconds())
        home = home.reread()
    return home


def once_the_hub_has_them(out: Terminal, home: Home) -> Home:
    home = in_sync(home)
    if home.hub.device_id and home.hub.in_sync:
        out.line(styled("✓ Saved, and installed on the hub.", "green"))
    else:
        out.line(styled("Saved, but not on a hub yet.", "yellow"))
    return home
