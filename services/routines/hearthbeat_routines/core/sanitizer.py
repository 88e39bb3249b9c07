"""Makes a hub's messages safe to store, by bounding their text, sizes and dates.

An unreadable report or notice is still recognised and answered, or the hub would repeat it.
"""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field, JsonValue, TypeAdapter

from hearthbeat_model import run_messages as wire
from hearthbeat_model.document import MAX_TEXT_LENGTH, Message
from hearthbeat_model.run import Run, TraceEntry
from hearthbeat_model.templates import DEEPEST_DATA

EARLIEST_RUN = datetime(2020, 1, 1, tzinfo=UTC)
CLOCK_TOLERANCE = timedelta(minutes=10)
LONGEST_RUN = timedelta(days=31)
# What each entry of a trace may add to `LONGEST_RUN`: the longest `wait_for`.
LONGEST_WAIT = timedelta(weeks=1)
MAX_WAITS = 1000
MAX_ENTRIES = 2100
# Enough for ten conditions and the groups that hold them.
MAX_TESTS = 30
MAX_SEEN = 100


class _Whole(Message):
    """A message that keeps its unknown fields, so that it can be set aside whole."""

    model_config = ConfigDict(extra="allow")


class _RunId(_Whole):
    id: str


class UnreadableReport(_Whole):
    type: Literal["run"]
    sequence: int
    run: _RunId

    @property
    def answer(self) -> wire.RunsDown:
        return wire.RunStored(run_id=self.run.id, sequence=self.sequence)


class UnreadableNotice(_Whole):
    type: Literal["notice"]
    id: str

    @property
    def answer(self) -> wire.RunsDown:
        return wire.NoticeStored(id=self.id)


def _storable(value: object) -> object:
    """PostgreSQL's text cannot hold a NUL."""
    match value:
        case str():
            return value[:MAX_TEXT_LENGTH].replace("\0", "\N{REPLACEMENT CHARACTER}")
        case list():
            return [_storable(item) for item in value]
        case dict():
            return {_storable(key): _storable(item) for key, item in value.items()}
    return value


HubMessage = wire.RunsUp | UnreadableReport | UnreadableNotice
HUB_MESSAGE: TypeAdapter[HubMessage] = TypeAdapter(
    Annotated[
        Annotated[wire.RunsUp, Field(discriminator="type"), BeforeValidator(_storable)]
        | UnreadableReport
        | UnreadableNotice,
        Field(union_mode="left_to_right"),
    ]
)


def screened(run: Run, heard_at: datetime) -> Run:
    """The run with its trace cut to the limits above, and with plausible dates."""
    if run.trace or run.tests:
        half = MAX_ENTRIES // 2
        kept = (*run.trace[:half], *run.trace[half:][-half:])
        counts = {f"do[{step.index}]": len(step.actions) for step in run.steps}
        trace = tuple(_bounded(it, counts.get(it.path.partition(".")[0], 0)) for it in kept)
        cut = max(run.trace_cut or 0, 0) + len(run.trace) - len(kept)
        parts = {"trace": trace, "tests": run.tests[:MAX_TESTS], "trace_cut": cut or None}
        run = run.model_copy(update=parts)
    return dated(run, heard_at)


def _bounded(entry: TraceEntry, actions: int) -> TraceEntry:
    parts = {
        "tests": entry.tests[:MAX_TESTS],
        "seen": entry.seen[:MAX_SEEN],
        "values": entry.values and _shallow(entry.values, DEEPEST_DATA + 1),
        "actions": tuple(position for position in entry.actions if 0 <= position < actions),
    }
    return entry if parts.items() <= vars(entry).items() else entry.model_copy(update=parts)


def _shallow(value: JsonValue, depth: int) -> JsonValue:
    if isinstance(value, dict):
        return {key: _shallow(it, depth - 1) for key, it in value.items()} if depth else "…"
    if isinstance(value, list):
        return [_shallow(it, depth - 1) for it in value] if depth else "…"
    return value


def dated(run: Run, heard_at: datetime) -> Run:
    """A run whose dates cannot be true is moved to when it was heard of, keeping its length."""
    anchor = run.finished_at or run.started_at or run.triggered_at or heard_at
    true = anchor if EARLIEST_RUN <= anchor <= heard_at + CLOCK_TOLERANCE else heard_at
    of_steps = (date for step in run.steps for date in (step.started_at, step.ends_at))
    of_trace = (date for entry in run.trace for date in (entry.at, entry.ends_at))
    given = filter(None, (run.triggered_at, run.started_at, *of_steps, *of_trace))
    longest = LONGEST_RUN + LONGEST_WAIT * (
        MAX_WAITS if run.trace_cut else min(len(run.trace), MAX_WAITS)
    )
    if true is anchor and all(abs(date - anchor) <= longest for date in given):
        return run

    def moved(holder: Message, *names: str) -> dict[str, Any]:
        dates = {name: getattr(holder, name) for name in names}
        return {
            name: true + (date - anchor) if date and abs(date - anchor) <= longest else None
            for name, date in dates.items()
        }

    steps = tuple(s.model_copy(update=moved(s, "started_at", "ends_at")) for s in run.steps)
    dates = ((entry, moved(entry, "at", "ends_at")) for entry in run.trace)
    trace = tuple(entry.model_copy(update=it | {"at": it["at"] or true}) for entry, it in dates)
    own = moved(run, "triggered_at", "started_at", "finished_at")
    if run.started_at:
        own["started_at"] = own["started_at"] or true
    return run.model_copy(update=own | {"steps": steps, "trace": trace})
