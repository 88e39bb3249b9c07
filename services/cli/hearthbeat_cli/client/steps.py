"""A run's steps: what each action came to, the branch that was taken and why, and loops."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from itertools import groupby

from hearthbeat_cli.client import words
from hearthbeat_cli.client.homes import Home
from hearthbeat_cli.client.terminal import Cell, Terminal, dim, joined, styled
from hearthbeat_model.fields import row_of
from hearthbeat_model.reasons import explain
from hearthbeat_model.routine import SavedRoutine
from hearthbeat_model.run import Action, Run, RunStep, Seen, StepOutcome, Tested, TraceEntry

_MARGIN = 5
_INSIDE = re.compile(r"(?:\.branches\[(\d+)\])?\.\w+\[\d+\]")
_HELD = {True: "held", False: "not_held", None: "not_known"}


def show(out: Terminal, home: Home, routine: SavedRoutine | None, run: Run) -> None:
    if run.tests and not run.steps:
        out.line()
        out.table(_tests(home, run.tests))
        out.line()
    if not run.steps:
        return
    # The routine describes today's version, which an older run may not have followed.
    sentences = routine.description.do if routine and run.routine_version == routine.version else ()
    traces = defaultdict(list)
    for entry in run.trace:
        traces[entry.path.partition(".")[0]].append(entry)
    out.line()
    for step in run.steps:
        title = sentences[step.index] if step.index < len(sentences) else step.kind
        aside = dim(_aside(home, run, step))
        out.line(joined(dim(f"{step.index + 1:3}"), step.description or title, aside, by="  "))
        trace = traces[path := f"do[{step.index}]"]
        _Trace(out, home, step).step(path, trace, _MARGIN)
        told = {position for entry in trace for position in entry.actions}
        rows = [_action(home, it) for at, it in enumerate(step.actions) if at not in told]
        if not trace:
            names = map(home.routine_names.label, step.skipped)
            why = dim("A condition did not hold.")
            rows += [(words.verdict("skipped"), name, why) for name in names]
        out.table(rows, indent=_MARGIN)
    if run.trace_cut:
        out.line(dim(f"The hub left {run.trace_cut:,} entries out of the middle of this long run."))
    out.line()
    for advice in dict.fromkeys(it.advice for step in run.steps for it in step.actions):
        if advice and advice not in (run.explanation or ""):
            out.line(advice)


class _Trace:
    """Prints one top-level step's trace as an outline, with parallel branches one after another."""

    def __init__(self, out: Terminal, home: Home, step: RunStep) -> None:
        self._out, self._home, self._actions = out, home, step.actions

    def step(self, path: str, entries: Sequence[TraceEntry], indent: int) -> None:
        """Print a step from its own trace entries and those of the steps inside it."""
        stretches: list[list[TraceEntry]] = []
        for entry in entries:
            if entry.path == path or not stretches:
                stretches.append([])
            stretches[-1].append(entry)
        for _, group in groupby(stretches, self._course):
            first, *others = group
            self._stretch(path, first, indent)
            if len(others) > 2 and first[0].outcome is StepOutcome.PASS:
                span = f"passes {others[0][0].number} to {others[-2][0].number}"
                self._out.line(" " * indent, dim(f"→ {span} went the same way"))
                del others[:-1]
            for stretch in others:
                self._stretch(path, stretch, indent)

    def _course(self, entries: Iterable[TraceEntry]) -> object:
        """A key that is equal for passes of a loop that differ only in their values."""
        return sorted(
            (it.path, it.outcome or "", [(a.thing_id or "", a.result or "") for a in self._of(it)])
            for it in entries
        )

    def _stretch(self, path: str, entries: Sequence[TraceEntry], indent: int) -> None:
        inside: defaultdict[tuple[int, str], list[TraceEntry]] = defaultdict(list)
        for entry in entries:
            if found := _INSIDE.match(entry.path, len(path)):
                inside[int(found[1] or -1), path + found[0]].append(entry)
            else:
                self._entry(entry, indent)
        for branch, places in groupby(sorted(inside, key=lambda it: it[0]), lambda it: it[0]):
            if branch >= 0:
                self._out.line(" " * indent, styled(f"→ branch {branch + 1}", "cyan"))
            for place in places:
                first = inside[place][0]
                self._out.line(" " * (indent + 2), first.description or words.plain(first.kind))
                self.step(place[1], inside[place], indent + 4)

    def _entry(self, entry: TraceEntry, indent: int) -> None:
        # The platform's explanation holds the readings. A huge run comes without it.
        why = entry.explanation or _readings(self._home, entry.seen)
        values = entry.values or {}
        has_more = entry.tests or entry.seen or entry.reason or values.keys() - {"item"}
        if entry.outcome and not has_more:
            why = ""  # The explanation would only repeat the outcome.
        turn = words.plain(entry.outcome or "") if entry.outcome is not StepOutcome.ENTERED else ""
        if entry.outcome is StepOutcome.PASS:
            turn += f" {entry.number}" + (f": {_json(values['item'])}" if "item" in values else "")
        style = "bold red" if entry.outcome is StepOutcome.FAILED else "cyan"
        if line := joined(styled(turn and f"→ {turn}", style), dim(why), by="  "):
            self._out.line(" " * indent, line)
        if entry.kind in ("let", "notify", "say"):
            self._out.table(((dim(f"{key} = {_json(it)}"),) for key, it in values.items()), indent)
        if not entry.explanation:
            self._out.table(_tests(self._home, entry.tests), indent + 2)
        self._out.table((_action(self._home, it) for it in self._of(entry)), indent)

    def _of(self, entry: TraceEntry) -> list[Action]:
        return [self._actions[at] for at in entry.actions if 0 <= at < len(self._actions)]


def _tests(home: Home, tests: Iterable[Tested]) -> list[tuple[Cell, ...]]:
    return [
        (
            words.verdict(_HELD[it.held]),
            "  " * it.path.count(".") + (it.description or it.path),
            dim(_readings(home, it.seen)),
        )
        for it in tests
    ]


def _readings(home: Home, seen: Iterable[Seen]) -> str:
    def told(it: Seen) -> str:
        if it.name or not it.field:
            value = "no reading" if it.value is None else _json(it.value)
            return f"{it.name or it.thing_name}: {value}"
        thing = home.things.get(it.thing_id or "")
        row = row_of(it.field, thing.limits.get(it.field) if thing else None)
        value = "no reading" if it.value is None else row.said(it.value)
        return f"{it.thing_name or it.thing_id}: {value}"

    return ", ".join(map(told, seen))


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _aside(home: Home, run: Run, step: RunStep) -> str:
    if step.ends_at and not run.status.finished and step.ends_at > datetime.now(UTC):
        return f"until {words.moment(step.ends_at, home.zone)}"
    return explain(step.reason, "This step") if step.reason and not step.skipped else ""


def _action(home: Home, action: Action) -> tuple[Cell, ...]:
    thing = home.things.get(id := action.thing_id or "")
    name = home.thing_names.label(id) if thing else action.thing_name or action.target or id
    state = words.state(action.set or {}, thing.limits if thing else None)
    why = action.explanation or ""
    detail = "" if not action.detail or action.detail in why else action.detail
    if action.found:
        detail = f"Found: {words.state(action.found, thing.limits if thing else None)}."
    return (
        words.verdict(action.agreement or action.result or "under_way"),
        name,
        joined(state, dim(why), dim(detail), by="  "),
    )
