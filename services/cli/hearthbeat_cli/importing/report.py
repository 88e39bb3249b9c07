"""Prints how well each automation fits as a routine."""

from collections import Counter
from collections.abc import Sequence

from hearthbeat_cli.client.terminal import Cell, Terminal, dim, styled
from hearthbeat_cli.importing.results import Fit, Translated

WHILE_AVAILABLE = (
    "Exact means the same while its entities are available. Here a thing that drops out keeps its "
    "last reading, and its return starts nothing."
)
_STYLES = {
    Fit.EXACT: "green",
    Fit.CHANGED: "yellow",
    Fit.NEEDS_REGISTRY: "cyan",
    Fit.UNSUPPORTED: "red",
}


def as_data(item: Translated) -> dict[str, object]:
    return {
        "name": item.automation.name,
        "file": item.automation.file,
        "line": item.automation.line,
        "fit": item.fit,
        "notes": item.notes,
        "needsHomeAssistant": item.needs_home_assistant,
    }


def show(items: Sequence[Translated], problems: Sequence[str], out: Terminal) -> None:
    out.complain(*problems)
    out.data({"items": [as_data(it) for it in items], "exactMeans": WHILE_AVAILABLE})
    rows: list[Sequence[Cell]] = []
    for it in items:
        stays = " (needs Home Assistant)" if it.needs_home_assistant else ""
        where = dim(f"  {it.automation.file}:{it.automation.line}")
        rows.append((styled(it.fit, _STYLES[it.fit]), styled(it.automation.name + stays) + where))
        rows += [("", dim(f"  {note}")) for note in it.notes]
    if rows:
        out.table(rows, indent=0)
        out.line()
    out.line(summary(items))
    out.line(dim(WHILE_AVAILABLE))


def summary(items: Sequence[Translated]) -> str:
    if not items:
        return "The folder has no automations."
    counts = Counter(it.fit for it in items)
    fits = ", ".join(f"{counts[fit]} {fit}" for fit in Fit if counts[fit])
    staying = sum(it.needs_home_assistant for it in items if it.routine_id)
    total = f"{len(items)} automation{'s' * (len(items) != 1)}"
    return f"{total}: {fits}. Home Assistant must stay for {staying} of the routines."
