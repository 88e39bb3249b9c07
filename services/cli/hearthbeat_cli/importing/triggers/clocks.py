"""Triggers that go by the clock, the sun, or Home Assistant's own start."""

from typing import Any

from hearthbeat_cli.importing.conditions import days
from hearthbeat_cli.importing.directory import domain_of
from hearthbeat_cli.importing.draft import EntryJson, Reliance, RoutineDraft
from hearthbeat_cli.importing.durations import offset_minutes, time_of_day
from hearthbeat_cli.importing.faults import Unsupported
from hearthbeat_cli.importing.folder.contents import Config, as_list
from hearthbeat_cli.importing.logic import all_of, holding
from hearthbeat_cli.importing.readings import ValueKind, reading_of
from hearthbeat_cli.importing.templates.conversion import value_of
from hearthbeat_cli.importing.templates.entities import path_of
from hearthbeat_cli.importing.templates.values import Code, Const, Level
from hearthbeat_cli.importing.triggers.translated_trigger import TranslatedTrigger, TriggerMakers
from hearthbeat_hub.home_assistant.restarts import STARTED

# The hub tries a template a minute ahead, and so could pass over a shorter stretch of truth.
_SURE_TO_BE_SEEN = 90
_JUST_NOW = 10


def _time(draft: RoutineDraft, config: Config) -> list[TranslatedTrigger]:
    if not isinstance(times := value_of(draft, config["at"]), Const):
        raise Unsupported("A time trigger's at is a template that only the run can answer.")
    found = [_at(draft, it) for it in as_list(times.value)]
    guards = [days(config.get("weekday"))]
    if ages := [age for _, age in found if age]:
        # A time that is moved into the past starts nothing.
        just_now = " or ".join(f"0 <= {age} < {_JUST_NOW}" for age in ages)
        others = "trigger.kind != 'template' or " * (len(ages) < len(found))
        guards.append(holding(Code(others + just_now, ValueKind.BOOLEAN, Level.OR)))
    return [TranslatedTrigger(entry, guard=all_of(guards)) for entry, _ in found]


def _at(draft: RoutineDraft, at: Any) -> tuple[EntryJson, str | None]:
    """A time trigger and, if a template watches the time, an expression for how overdue it is."""
    if not isinstance(at, dict) and (fixed := time_of_day(draft, at)):
        return {"kind": "time", "at": fixed}, None
    entity_id = draft.home.entity_id(at["entity_id"] if isinstance(at, dict) else at)
    minutes = offset_minutes(draft, at.get("offset")) if isinstance(at, dict) else 0
    reading = reading_of(draft.home, entity_id)
    if draft.home.variable(entity_id):
        moved = {"offsetMinutes": minutes} if minutes else {}
        return {"kind": "time", "variableId": reading.thing.id, **moved}, None
    moment = path = path_of(draft, reading)
    if domain_of(entity_id) == "input_datetime":
        # Its state is a time, a date, or both.
        moment = f"({path} if '-' in {path} else now.date ~ ' ' ~ {path})"
    due = f"{moment} | as_timestamp(0)" + (f" + {minutes * 60}" if minutes else "")
    draft.remark(f"The time in {entity_id} is watched by a template.")
    age = f"now.timestamp - ({due})"
    return {"kind": "template", "template": f"{{{{ 0 <= {age} < {_SURE_TO_BE_SEEN} }}}}"}, age


def _pattern(draft: RoutineDraft, config: Config) -> list[TranslatedTrigger]:
    hours, minutes, seconds = (config.get(it) for it in ("hours", "minutes", "seconds"))
    if hours is minutes is seconds is None:
        raise Unsupported("A time_pattern trigger gives no hours, minutes or seconds.")
    minutes = 0 if minutes is None and hours is not None else minutes
    hour, minute, second = _cron(hours, 24), _cron(minutes, 60), _cron(seconds or 0, 60)
    if second == "0":
        return [TranslatedTrigger({"kind": "every", "cron": f"{minute} {hour} * * *"})]
    if hour == minute == "*" and not second.isdigit():
        every = int(second[2:] or 1)
        draft.changed(f"It runs every {every} s, but not at the same seconds of each minute.")
        return [TranslatedTrigger({"kind": "every", "seconds": every})]
    draft.changed(f"It runs once at the start of each such minute, and not at seconds: {seconds}.")
    return [TranslatedTrigger({"kind": "every", "cron": f"{minute} {hour} * * *"})]


def _cron(part: Any, size: int) -> str:
    text = "*" if part is None else str(part).strip()
    if not text.startswith("/"):
        return text if text == "*" else str(int(text))
    return "0" if (step := int(text[1:])) >= size else "*" if step == 1 else f"*/{step}"


def _sun(draft: RoutineDraft, config: Config) -> list[TranslatedTrigger]:
    minutes = offset_minutes(draft, config.get("offset"))
    moved = {"offsetMinutes": minutes} if minutes else {}
    return [TranslatedTrigger({"kind": "sun", "event": config["event"], **moved})]


def _start(draft: RoutineDraft, config: Config) -> list[TranslatedTrigger]:
    if config["event"] != "start":
        raise Unsupported(
            f"The trigger homeassistant, for its {config['event']}, has no match here."
        )
    if draft.reliance is not Reliance.LEAST:
        return [TranslatedTrigger({"kind": "event", "event": STARTED})]
    draft.changed("It runs when the hub starts, and not when Home Assistant does.")
    return [TranslatedTrigger({"kind": "start"})]


MAKERS: TriggerMakers = {
    "time": (_time, ("at", "weekday")),
    "time_pattern": (_pattern, ("hours", "minutes", "seconds")),
    "sun": (_sun, ("event", "offset")),
    "homeassistant": (_start, ("event",)),
}
