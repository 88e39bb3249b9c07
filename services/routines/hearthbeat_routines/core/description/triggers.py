"""Triggers in words, each as the answer to "when?"."""

from datetime import UTC, datetime
from typing import assert_never

from cronsim import CronSim

from hearthbeat_model import routine as written
from hearthbeat_model.routine import USUAL_FLOOR, Reachability, Trigger
from hearthbeat_routines.core.description import conditions
from hearthbeat_routines.core.description.names import Names, amount
from hearthbeat_routines.core.description.prose import (
    clock,
    datum,
    duration,
    held,
    listed,
    quoted,
    shifted,
    shortened,
    source,
)

_ANY_MOMENT = datetime(2024, 1, 1, tzinfo=UTC)


def phrase(trigger: Trigger, names: Names) -> str:
    floor = getattr(trigger, "floor_seconds", USUAL_FLOOR)
    limit = "" if floor in (0, USUAL_FLOOR) else f", at most once {_every(floor)}"
    return moment(trigger, names) + limit + (f" ({quoted(trigger.id)})" if trigger.id else "")


def moment(trigger: Trigger, names: Names) -> str:
    match trigger:
        case written.TimeTrigger():
            if trigger.at is not None:
                return f"at {clock(trigger.at)}"
            variable = names.thing(trigger.variable_id or "")
            return _at(trigger.offset_minutes, f"the time in {variable}")
        case written.SunTrigger():
            return _at(trigger.offset_minutes, trigger.event)
        case written.EveryTrigger():
            if trigger.cron is None:
                return _every(trigger.seconds or 0)
            said = shortened(CronSim(trigger.cron, _ANY_MOMENT).explain())
            return said[0].lower() + said[1:]
        case written.StateTrigger():
            now = conditions.state(trigger, trigger.things, trigger.op, names)
            return f"when {now}{held(trigger.for_seconds)}{_before(trigger, names)}"
        case written.ChangeTrigger():
            row = names.row(trigger.things[0], trigger.field)
            by = f" by {row.quantity(trigger.by)} or more" if trigger.by else ""
            stays = trigger.for_seconds and f" and stays so{held(trigger.for_seconds)}"
            return f"when {names.reading(trigger.things, trigger.field)} changes{by}{stays or ''}"
        case written.TemplateTrigger():
            verb = "is" if trigger.for_seconds else "turns"
            return f"when {source(trigger.template)} {verb} true{held(trigger.for_seconds)}"
        case written.StatusTrigger():
            verb = "goes offline" if trigger.is_ is Reachability.OFFLINE else "is back online"
            return f"when {names.things(trigger.things, 'or')} {verb}{held(trigger.for_seconds)}"
        case written.PresenceTrigger():
            return f"when {conditions.presence(trigger, names)}"
        case written.ButtonTrigger():
            return f"when {names.thing(trigger.thing_id)} is pressed ({trigger.action})"
        case written.PhraseTrigger():
            return f"when someone says {quoted(trigger.text)}"
        case written.StartTrigger():
            return "when the hub starts"
        case written.MqttTrigger():
            message = "an MQTT message" if trigger.payload is None else datum(trigger.payload)
            return f"when {message} arrives on {trigger.topic}"
        case written.EventTrigger():
            parts = listed(f"{key} {datum(value)}" for key, value in (trigger.data or {}).items())
            having = f" with {shortened(parts)}" if parts else ""
            return f"when Home Assistant fires {trigger.event}{having}"
        case _:
            assert_never(trigger)


def _at(offset_minutes: int, time: str) -> str:
    return shifted(offset_minutes, time) if offset_minutes else f"at {time}"


def _every(seconds: int) -> str:
    length = duration(seconds)
    return f"every {length if ' and ' in length else length.removeprefix('1 ')}"


def _before(trigger: written.StateTrigger, names: Names) -> str:
    if trigger.from_ is None:
        return ""
    return f", having been {amount(names.row(trigger.things[0], trigger.field), trigger.from_)}"
