"""Names from Home Assistant's templates that do not exist here, each with a hint for the error."""

_READING = "Give the thing a name in the routine's names, and write such as hall.temperature"
_NOW = "Write now.hour, now.time, now.weekday, now.date or now.timestamp, with no brackets"
_HELD = "held.NAME.reading is the seconds since a reading changed, and | duration puts it in words"

HABITS = {
    **dict.fromkeys(("states", "state_attr", "is_state", "is_state_attr"), _READING),
    **dict.fromkeys(("now", "utcnow", "as_local", "as_datetime", "weekday", "isoweekday"), _NOW),
    **dict.fromkeys(("date", "timestamp", "isoformat", "astimezone"), _NOW),
    **dict.fromkeys(("relative_time", "time_since", "total_seconds"), _HELD),
    **dict.fromkeys(
        ("expand", "area_entities", "label_entities", "device_entities"),
        "List the readings, such as [hall.on, porch.on]",
    ),
    **dict.fromkeys(
        ("today_at", "strptime"),
        "Compare times as text, now.time >= '07:30', or as numbers, now.time | minutes",
    ),
    "has_value": "Write such as hall.temperature is defined",
    "timedelta": "Add seconds to now.timestamp, or minutes to now.time | minutes",
    "strftime": "Write such as now.timestamp | timestamp_custom('%H:%M')",
    "random": "A template has no chance in it. To vary a choice, write LIST[now.second % 3]",
    "trigger.to_state": "Write trigger.value, and trigger.name for the thing's name",
    "trigger.from_state": "Write trigger.previous",
    "trigger.entity_id": "Write trigger.thingId or trigger.name",
    "trigger.payload_json": "Write trigger.json",
    "trigger.platform": "Write trigger.kind",
    "trigger.now": _NOW,
    "wait.completed": "Write wait.met",
    "wait.trigger": "Write wait.met, and such as wait.id or wait.value for what ended the wait",
    "repeat.first": "Write repeat.index == 1",
}
