"""What a rehearsal had to take for granted. Only what bears on its routine is said."""

from collections.abc import Iterator
from datetime import datetime
from zoneinfo import ZoneInfo

from hearthbeat_model import installed
from hearthbeat_model.rehearsal import Assumption
from hearthbeat_model.rehearsal_messages import Findings
from hearthbeat_routines.core.description.prose import listed
from hearthbeat_routines.core.layout import Layout
from hearthbeat_routines.core.rehearsal.script import Script

_ACTS = (installed.Writes, installed.Remember, installed.Effects)


def assumptions(
    script: Script, layout: Layout, zone: str, window: tuple[datetime, datetime], found: Findings
) -> Iterator[Assumption]:
    has_past, has_future = window[0] < found.now, window[1] > found.now
    said = (
        *_of_the_routine(script),
        *_of_its_steps(script, layout, has_past=has_past),
        *_of_its_triggers(script, has_past=has_past, has_future=has_future),
        *_of_missing_readings(layout, ZoneInfo(zone), found),
    )
    return (Assumption(reason=reason, text=text) for reason, text in said)


def _entries(script: Script) -> list[installed.Entry]:
    return [it for routine in script.contents.routines for it in installed.entries_of(routine)]


def _read(script: Script) -> set[int]:
    entries = (it for it in _entries(script) if not isinstance(it, _ACTS))
    sources = (it.t for routine in script.contents.routines for it in routine.reads.values())
    return {*sources, *(number for entry in entries for number in installed.numbers_in(entry))}


def _of_the_routine(script: Script) -> Iterator[tuple[str, str]]:
    routine = script.definitions[script.routine_id].routine
    if not routine.enabled or routine.shadow:
        state = "in shadow" if routine.enabled else "disabled"
        yield "as_if_live", f"It is {state}, and was rehearsed as if it were live."
    secures = any(it.k == "security" for it in _entries(script))
    if secures and not routine.security_consent:
        yield "as_if_allowed", "It changes the alarm, and was rehearsed as if an owner allowed it."
    own = next(it for it in script.contents.routines if it.id == script.routine_id)
    if len(own.when) < len(routine.when) or not own.when:
        yield "by_hand", "Starts by hand or by voice are not rehearsed."


def _of_its_steps(script: Script, layout: Layout, *, has_past: bool) -> Iterator[tuple[str, str]]:
    entries, things = _entries(script), script.contents.things
    if any(isinstance(it, installed.Writes | installed.Effects) for it in entries):
        yield "things_obey", "Each thing does as it is told at once, unless it was offline."
    if any(isinstance(it, installed.Outward) for it in entries):
        yield "outside_accepts", "Each call, message and web request is accepted, and does nothing."
    writes = (it for it in entries if isinstance(it, installed.Writes))
    written = {number for step in writes for number in installed.numbers_in(step)}
    if has_past and (both := sorted(written & _read(script))):
        names = listed(layout.name_of(things[number].id) or "a thing" for number in both)
        yield (
            "own_writes",
            f"It both reads and changes {names}. What it would have set holds until the next "
            "change that really happened, which may be the work of a routine that was live.",
        )


def _of_its_triggers(
    script: Script, *, has_past: bool, has_future: bool
) -> Iterator[tuple[str, str]]:
    entries = _entries(script)
    hears = any(it.k in ("mqtt", "event") for it in entries)
    if has_past and hears:
        yield (
            "only_what_was_heard",
            "The journal has only the messages and events that a saved routine was listening for.",
        )
    if any(isinstance(it, installed.Every) and it.s for it in entries):
        yield "rhythm", "An interval counts from when it is saved, so its minutes may differ."
    if has_future and (hears or _read(script)):
        yield (
            "future_is_still",
            "From now on each thing stays as it is, unless this routine changes it. "
            "Nobody presses a button, and no other routine runs.",
        )


def _of_missing_readings(
    layout: Layout, zone: ZoneInfo, found: Findings
) -> Iterator[tuple[str, str]]:
    by_time: dict[str, dict[str, None]] = {}
    for unread in found.unread:
        if thing := layout.by_address.get(unread.address):
            at = unread.until and unread.until.astimezone(zone)
            until = f" before {at.day} {at:%b, %H:%M}" if at else ""
            by_time.setdefault(until, {})[f"{thing.name} ({unread.field})"] = None
    for until, names in by_time.items():
        yield (
            "no_reading",
            f"There is no reading of {listed(names)}{until}. A condition fails without one.",
        )
