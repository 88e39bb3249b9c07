"""`routine list`, and `why` for a routine: whether each can run, and if not what to do."""

from hearthbeat_cli.client import runs, words
from hearthbeat_cli.client.exits import Exit
from hearthbeat_cli.client.homes import Home
from hearthbeat_cli.client.terminal import Cell, Terminal, bold, dim, joined, styled
from hearthbeat_model.routine import NotExecutable, SavedRoutine

_OBSTACLES = {
    NotExecutable.PHONE_PRESENCE: "The hub cannot see phones. Use occupancy sensors.",
    NotExecutable.CLOUD_STATE: "The hub cannot test a connector's thing. Test one of its own.",
    NotExecutable.SECURITY_CONSENT: "An owner must save it with securityConsent: true.",
    NotExecutable.MISSING_THING: "Something that it needs is missing from the home.",
    NotExecutable.TOO_LARGE: "It has outgrown its limits or the hub. Shorten it.",
    NotExecutable.NO_HUB: "The home has no hub to run it.",
    NotExecutable.AWAITING_RECEIPT: "The hub has not confirmed this version yet.",
}


def remarks(routine: SavedRoutine) -> list[Cell]:
    reason = routine.not_executable_reason
    texts = [*([_OBSTACLES[reason]] if reason else []), *(it.text for it in routine.warnings)]
    return [styled(text, "yellow") for text in texts]


def _standing(routine: SavedRoutine) -> Cell:
    if not routine.executable:
        return words.verdict("cannot_run")
    return words.verdict("ready" if routine.enabled else "disabled")


def show_all(out: Terminal, home: Home) -> Exit:
    routines = list(home.routines.values())
    out.data({"items": routines})
    rows = (
        (
            bold(home.routine_names.label(it.id)),
            _standing(it),
            dim(words.count(len(it.do), "step")),
            joined(*(it.description.when or ["By hand."]), *remarks(it), by="\n"),
        )
        for it in routines
    )
    out.table(rows, indent=0)
    if not routines:
        out.line("No routines yet. Write some in a file, and run: hearthbeat routine apply FILE")
    return Exit.FINE


def explain(out: Terminal, home: Home, routine: SavedRoutine) -> Exit:
    last = next(iter(runs.latest(home, routine, 1)), None)
    out.data({"routine": routine, "lastRun": last})
    out.line(bold(routine.name), "  ", _standing(routine))
    for remark in remarks(routine):
        out.line(remark)
    out.line()
    told = routine.description
    parts = {"When": told.when or ("By hand.",), "Only": told.only, "Do": told.do}
    out.table((dim(label), joined(*lines, by="\n")) for label, lines in parts.items() if lines)
    out.line()
    if last is None:
        out.line("It has not run yet.")
    else:
        at = last.started_at or last.finished_at
        when = f"{words.moment(at, home.zone)}, {last.cause}" if at else last.cause
        out.line(joined(bold("Last run"), dim(when), runs.outcome(last), by="  "))
        runs.show_steps(out, home, routine, last)
    if not routine.executable:
        return Exit.TROUBLE
    return runs.EXITS.get(last.status, Exit.FINE) if last else Exit.FINE
