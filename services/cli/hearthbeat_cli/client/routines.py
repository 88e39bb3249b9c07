"""`routine list`, and `why` for a routine: whether each can run, and if not what to do."""

from collections.abc import Iterable

from hearthbeat_cli.client import runs, steps, words
from hearthbeat_cli.client.exits import Exit
from hearthbeat_cli.client.homes import Home
from hearthbeat_cli.client.resources import Attention
from hearthbeat_cli.client.terminal import Cell, Terminal, bold, dim, joined, styled
from hearthbeat_model.routine import SavedRoutine


def remarks(routine: SavedRoutine, attention: Iterable[Attention] = ()) -> list[Cell]:
    texts = [
        routine.not_executable_explanation,
        *(it.explanation for it in attention if routine.executable),
        *(it.text for it in routine.warnings),
    ]
    return [styled(text, "yellow") for text in dict.fromkeys(texts) if text]


def _standing(home: Home, routine: SavedRoutine) -> Cell:
    if not routine.executable:
        return words.verdict("cannot_run")
    if items := home.attention_to(routine.id):
        return words.verdict(items[0].severity)
    if routine.shadow and routine.enabled:
        return words.verdict("in_shadow")
    return words.verdict("ready" if routine.enabled else "disabled")


def _tally(routine: SavedRoutine) -> Cell:
    counts = routine.tally.model_dump() if routine.tally else {}
    return dim(", ".join(f"{count:,} {word}" for word, count in counts.items() if count))


def show_all(out: Terminal, home: Home) -> Exit:
    routines = list(home.routines.values())
    out.data({"items": routines})
    rows = (
        (
            bold(home.routine_names.label(it.id)),
            _standing(home, it),
            dim(words.count(len(it.do), "step")),
            joined(
                *(it.description.when or ["By hand."]),
                _tally(it),
                *remarks(it, home.attention_to(it.id)),
                by="\n",
            ),
        )
        for it in routines
    )
    out.table(rows, indent=0)
    if not routines:
        out.line("No routines yet. Write some in a file, and run: hearthbeat routine apply FILE")
    return Exit.FINE


def explain(out: Terminal, home: Home, routine: SavedRoutine) -> Exit:
    last = next(iter(runs.latest(home, routine, 1)), None)
    out.data({"routine": routine, "lastRun": last, "attention": home.attention_to(routine.id)})
    out.line(joined(bold(routine.name), _standing(home, routine), _tally(routine), by="  "))
    for remark in remarks(routine, home.attention_to(routine.id)):
        out.line(remark)
    out.line()
    told = routine.description
    parts = {"When": told.when or ("By hand.",), "Only": told.only, "Do": told.do}
    out.table((dim(label), joined(*lines, by="\n")) for label, lines in parts.items() if lines)
    out.line()
    if last is None:
        out.line("It has not run yet.")
    else:
        at = runs.began(last)
        when = f"{words.moment(at, home.zone)}, {runs.cause(last)}" if at else runs.cause(last)
        out.line(joined(bold("Last run"), dim(when), runs.outcome(last), by="  "))
        steps.show(out, home, routine, last)
    if not routine.executable or home.attention_to(routine.id):
        return Exit.TROUBLE
    return runs.EXITS.get(last.status, Exit.FINE) if last else Exit.FINE
