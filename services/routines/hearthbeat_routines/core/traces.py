"""A run's trace in words: what each entry was, why it went so, and what that means for the run."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import assert_never

from hearthbeat_model.reasons import explain, explain_step
from hearthbeat_model.routine import Description
from hearthbeat_model.run import Run, Seen, StepOutcome, Tested, TraceEntry
from hearthbeat_model.state import Value
from hearthbeat_routines.core import condition_readings
from hearthbeat_routines.core.description.names import Names
from hearthbeat_routines.core.description.prose import sentence, several, shortened
from hearthbeat_routines.core.layout import Layout

# A loop repeats its sentences, so those of a long trace are cut to share this many characters.
WORDS_OF_A_TRACE = 200_000
SHORTEST_SENTENCE = 40
LONGEST_SENTENCE = 400
# The longest quotation of a step in the run's own explanation.
LONGEST_MENTION = 120

Version = tuple[str, int]
"""A routine's id, and a version of it."""

_OUTERMOST = re.compile(r"(only|do)\[([0-9]{1,3})\]")


def versions_of(run: Run) -> set[Version]:
    """The version that the run ran, and the versions of the routines that it has nested so far."""
    nested = (version for entry in run.trace for version in (_nested(entry), _called(entry)))
    return {(run.routine_id, run.routine_version), *filter(None, nested)}


def worded(
    run: Run, description_of: Callable[[Version], Description | None], layout: Layout
) -> Run:
    """The run with a sentence and an explanation for each trace entry and tested condition."""
    if not (run.trace or run.tests):
        return run
    sentences = len(run.tests) + sum(2 + len(entry.tests) for entry in run.trace)
    length = min(max(WORDS_OF_A_TRACE // sentences, SHORTEST_SENTENCE), LONGEST_SENTENCE)
    writer = _Writer((run.routine_id, run.routine_version), description_of, Names(layout), length)
    tests = writer.tests(run.tests, description_of(writer.version), "")
    return run.model_copy(update={"tests": tests, "trace": tuple(map(writer.entry, run.trace))})


def with_detail(explanation: str, detail: str | None) -> str:
    """Put the hub's `detail` in brackets after the first sentence, before any advice."""
    if not detail:
        return explanation
    first, stop, advice = explanation.removesuffix(".").partition(". ")
    return f"{first} ({shortened(detail).removesuffix('.')}){stop}{advice}."


def ending(run: Run) -> str:
    """The sentence for a run that a `stop` step or a step's fault made fail. Otherwise empty."""
    ends = (StepOutcome.FAILED, StepOutcome.STOPPED)
    last = next((entry for entry in reversed(run.trace) if entry.outcome in ends), None)
    if run.reason == "stopped" and last and last.kind == "stop":
        return f"A stop step ended it{_stop_text(last)}."
    if last is None or last.outcome is StepOutcome.STOPPED or last.reason != run.reason:
        return ""
    return f"It ended at {_mention(last)}. {last.explanation}"


def was_stopped(run: Run) -> bool:
    """Whether the routine's own `stop` or timeout ended the run, and not a nested routine's."""
    return any(entry.reason == "stopped" and not entry.nested for entry in run.trace)


def remarks(run: Run) -> Iterator[str]:
    """Sentences for the run's explanation, so that people need not read the trace."""
    if not run.status.finished:
        ends = {step.ends_at for step in run.steps if step.ends_at}
        waiting = (entry for entry in run.trace if entry.ends_at in ends)
        yield several(f"It is at {_mention(entry)}." for entry in waiting)
        return
    timeouts = (entry for entry in run.trace if entry.outcome is StepOutcome.TIMED_OUT)
    yield several(f"The time ran out at {_mention(entry)}." for entry in timeouts)
    if not ending(run):
        stops = (e for e in run.trace if e.outcome is StepOutcome.STOPPED and e.kind == "stop")
        yield several(
            f"A stop step ended {'a routine that it runs' if e.nested else 'it'}{_stop_text(e)}."
            for e in stops
        )


@dataclass(frozen=True)
class _Writer:
    version: Version
    description_of: Callable[[Version], Description | None]
    names: Names
    length: int

    def entry(self, entry: TraceEntry) -> TraceEntry:
        description = self.description_of(_nested(entry) or self.version)
        path = entry.nested.path if entry.nested else entry.path
        if entry.kind == "routine":
            called = _called(entry)
            tests = self.tests(entry.tests, self.description_of(called) if called else None, "")
        else:
            tests = self.tests(entry.tests, description, f"{path}.")
        has_else = description is None or f"{path}.else[0]" in description.inside
        why = _explanation(entry, tests, self.names, has_else=has_else)
        words = {
            "description": self._sentence(description, path),
            "explanation": shortened(why, 2 * self.length) or None,
            "tests": tests,
            "seen": self._named(entry.seen),
        }
        return entry.model_copy(update=words)

    def tests(
        self, tests: Sequence[Tested], description: Description | None, prefix: str
    ) -> tuple[Tested, ...]:
        return tuple(
            test.model_copy(
                update={
                    "description": self._sentence(description, prefix + test.path),
                    "seen": self._named(test.seen),
                }
            )
            for test in tests
        )

    def _sentence(self, description: Description | None, path: str) -> str | None:
        if description is None:
            return None
        found = description.inside.get(path)
        if outermost := _OUTERMOST.fullmatch(path):
            sentences = description.do if outermost[1] == "do" else description.only
            found = next(iter(sentences[int(outermost[2]) :]), None)
        return found and shortened(found, self.length)

    def _named(self, seen: Sequence[Seen]) -> tuple[Seen, ...]:
        name_of = self.names.layout.name_of
        return tuple(
            it.model_copy(update={"thing_name": name_of(it.thing_id or "")}) for it in seen
        )


def _explanation(
    entry: TraceEntry, tests: Sequence[Tested], names: Names, *, has_else: bool
) -> str:
    def because(*, held: bool) -> str:
        return condition_readings.because(tests, names, held=held)

    read = condition_readings.readings(entry.seen, names)
    match entry.outcome:
        case None if entry.reason:
            return _fault(entry)
        case None if tests:
            said = f"It began to wait{because(held=False)}"
        case None:
            return sentence(read) if read else ""
        case StepOutcome.THEN:
            said = f"It took the “then” branch{because(held=True)}"
        case StepOutcome.ELSE:
            taken = "took the “else” branch" if has_else else "passed over these steps"
            said = f"It {taken}{because(held=False)}"
        case StepOutcome.ENTERED:
            said = f"It ran the routine{because(held=True)}"
        case StepOutcome.SKIPPED if entry.reason == "already_running":
            said = "It skipped the routine, which was already running"
        case StepOutcome.SKIPPED:
            said = f"It skipped the routine{because(held=False)}"
        case StepOutcome.PASS:
            said = f"It began pass {entry.number or 1}{because(held=True)}"
        case StepOutcome.DONE:
            after = "" if entry.number is None else f" after {_passes(entry.number)}"
            said = f"The loop ended{after}{because(held=False)}"
        case StepOutcome.MET:
            said = f"The wait ended{because(held=True) or _fired(entry, names)}"
        case StepOutcome.TIMED_OUT:
            stops = ", which stopped the routine" if entry.reason == "stopped" else ""
            still = because(held=False).replace(", since t", ". T", 1)
            said = f"The time ran out{stops}{still}"
        case StepOutcome.STOPPED if entry.reason == "restarted":
            said = "It left the routine here, since another run started that over"
        case StepOutcome.STOPPED:
            said = f"It stopped here{_stop_text(entry)}"
        case StepOutcome.FAILED if entry.reason == "stopped":
            said = f"It stopped here, and failed the run{_stop_text(entry)}"
        case StepOutcome.FAILED:
            return _fault(entry)
        case _:
            assert_never(entry.outcome)
    return f"{said}. {sentence(read)}" if read else f"{said}."


def _passes(count: int) -> str:
    return "1 pass" if count == 1 else f"{count} passes"


def _fault(entry: TraceEntry) -> str:
    reason = entry.reason or "no_reason_given"
    return with_detail(explain_step(reason) or explain(reason, "The step"), entry.detail)


def _fired(entry: TraceEntry, names: Names) -> str:
    facts = {key: it for key, it in (entry.values or {}).items() if isinstance(it, Value)}
    which = f"the trigger “{facts['id']}”" if "id" in facts else f"its {facts.get('kind')} trigger"
    said = f", since {which} fired" if facts.keys() & {"id", "kind"} else ""
    if not facts.keys() >= {"thingId", "field", "value"}:
        return said
    seen = Seen(thing_id=str(facts["thingId"]), field=str(facts["field"]), value=facts["value"])
    return f"{said} ({condition_readings.readings([seen], names)})"


def _stop_text(entry: TraceEntry) -> str:
    text = (entry.values or {}).get("text")
    return f": “{shortened(text)}”" if text and isinstance(text, str) else ""


def _mention(entry: TraceEntry) -> str:
    said = shortened((entry.description or "").removesuffix("."), LONGEST_MENTION)
    return f"“{said}”" if said else shortened(entry.path, LONGEST_MENTION)


def _nested(entry: TraceEntry) -> Version | None:
    return (entry.nested.routine_id, entry.nested.version) if entry.nested else None


def _called(entry: TraceEntry) -> Version | None:
    """The routine that a `routine` step runs. The entry's tests are that routine's conditions."""
    values = (entry.kind == "routine" and entry.values) or {}
    id, version = values.get("routineId"), values.get("version")
    return (id, version) if isinstance(id, str) and isinstance(version, int) else None
