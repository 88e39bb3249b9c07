"""`import home-assistant`, into a home: write the routines file, and apply it in shadow."""

import os
from functools import partial
from pathlib import Path

from hearthbeat_cli.client import routine_apply, words
from hearthbeat_cli.client.changes import plan
from hearthbeat_cli.client.exits import Exit, Stop
from hearthbeat_cli.client.homes import Home
from hearthbeat_cli.client.names import listed, quoted
from hearthbeat_cli.client.routine_file.faults import Faults
from hearthbeat_cli.client.terminal import Terminal, bold, dim
from hearthbeat_cli.importing import report
from hearthbeat_cli.importing.folder import Folder
from hearthbeat_cli.importing.live import routines_file
from hearthbeat_cli.importing.live.live_directory import LiveDirectory, reaches_home_assistant
from hearthbeat_cli.importing.translation import translate


def bring(
    out: Terminal,
    home: Home,
    folder: Folder,
    file: Path,
    *,
    dry_run: bool,
    overwrite: bool,
    variables: bool,
) -> Exit:
    # While both systems run, a helper that stays Home Assistant's is the same one for both.
    variables |= not reaches_home_assistant(home)
    directory = LiveDirectory(folder, home)
    translation = translate(folder, directory, variables=variables)
    try:
        draft = routines_file.draft(home, translation, directory.people, overwrite=overwrite)
        changes = list(plan(home, draft.contents, prune=False))
    except Faults as found:
        lines = (*map(str, found.faults), "Nothing was changed.")
        raise Stop(Exit.BAD_INPUT, "cannot_import", *lines) from None
    if out.as_json:
        out.complain(*folder.problems)
    else:
        report.show(draft.items, folder.problems, out)
    out.line()
    if draft.kept:
        names = listed(map(quoted, draft.kept), "and")
        out.line(f"Left as they are, though they differ from their originals: {names}.")
        out.line(dim("To import them afresh, add --overwrite."))
    if dry_run:
        out.line(f"This would make {words.count(len(changes), 'change')}. Nothing was changed.")
    else:
        _write(file, draft.text, overwrite=overwrite)
        out.line("Wrote ", bold(str(file)), ".")
        if changes:
            routine_apply.carry_out(home, str(file), changes)
            routine_apply.tell_of(out, routine_apply.once_the_hub_has_them(out, home), changes)
        else:
            out.line("The home has all of it already.")
        if any(it.routine.shadow for it in draft.contents.routines):
            out.line("In shadow, routines send nothing, and Home Assistant is still in charge.")
            out.line(dim("To see how they compare: hearthbeat routine list"))
            out.line(dim("To hand one over: hearthbeat import go-live NAME"))
    out.data(
        {
            "items": [report.as_data(it) for it in draft.items],
            "file": None if dry_run else str(file),
            "changes": [{k: v for k, v in it.summary().items() if k != "diff"} for it in changes],
        }
    )
    return Exit.FINE


def _write(file: Path, text: str, *, overwrite: bool) -> None:
    """Write the routines file for its owner's eyes only, since a request may hold a secret."""
    try:
        if not overwrite and file.exists():
            before = file.read_bytes().decode(errors="replace")
            if before and not routines_file.is_unedited(before):
                raise Stop(
                    Exit.BAD_INPUT,
                    "file_exists",
                    f"{file} is not as an import left it, so nothing was changed.",
                    "Name another file with --output, or replace it with --overwrite.",
                )
        with open(file, "wb", opener=partial(os.open, mode=0o600)) as written:
            if file.is_file():  # A file that already existed has kept its old mode.
                file.chmod(0o600)
            written.write(text.encode())
    except OSError as error:
        told = f"Cannot write {file} ({error.strerror}), so the home was not changed."
        raise Stop(Exit.BAD_INPUT, "bad_file", told) from None
