"""Triggers that watch entities."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hearthbeat_cli.importing.conditions import numeric, state_word, tested, zone_name
from hearthbeat_cli.importing.directory import domain_of
from hearthbeat_cli.importing.draft import EntryJson, Reliance, RoutineDraft
from hearthbeat_cli.importing.durations import hold_of, seconds_of
from hearthbeat_cli.importing.faults import Unsupported
from hearthbeat_cli.importing.folder.contents import Config, as_list
from hearthbeat_cli.importing.folder.reader import HELPERS
from hearthbeat_cli.importing.logic import Leaf, entries_of, expression_of, holding
from hearthbeat_cli.importing.readings import NO_VALUE, Reading, ReadingTest, reading_of
from hearthbeat_cli.importing.targets import entities_named
from hearthbeat_cli.importing.templates import entities
from hearthbeat_cli.importing.templates.conversion import test_of
from hearthbeat_cli.importing.templates.operators import compared
from hearthbeat_cli.importing.templates.values import (
    TRUE,
    Const,
    Value,
    both,
    either,
    negated,
)
from hearthbeat_cli.importing.triggers.translated_trigger import TranslatedTrigger, TriggerMakers
from hearthbeat_hub.home_assistant.states import PRESSES
from hearthbeat_model.template_engine import paths_read

_SIDES = ("from", "to", "not_from", "not_to")
_SUN_EVENTS = {"above_horizon": "sunrise", "below_horizon": "sunset"}


@dataclass(frozen=True)
class _Side:
    """The values that `from` or `to` lets through."""

    only: Sequence[Any] | None
    but: Sequence[Any]

    def admits(self, word: object) -> bool:
        return word not in self.but and (self.only is None or word in self.only)

    @property
    def real(self) -> "_Side":
        only = None if self.only is None else [it for it in self.only if it not in NO_VALUE]
        return _Side(only, [it for it in self.but if it not in NO_VALUE])

    def test(self, draft: RoutineDraft, value: Value) -> Value:
        def among(words: Sequence[Any]) -> Value:
            return either(*(compared(draft, value, "==", Const(it)) for it in words))

        return both(TRUE if self.only is None else among(self.only), negated(among(self.but)))


def _side(draft: RoutineDraft, config: Config, key: str) -> _Side:
    def words(name: str) -> list[Any]:
        return [state_word(draft, it, config.get("attribute")) for it in as_list(config.get(name))]

    return _Side(None if config.get(key) in (None, "*") else words(key), words(f"not_{key}"))


def _state(draft: RoutineDraft, config: Config) -> list[TranslatedTrigger]:
    made: list[TranslatedTrigger] = []
    for entity_id in entities_named(draft.home, config["entity_id"]):
        try:
            made += _of_one(draft, entity_id, config)
        except Unsupported:
            if config.get("for"):
                raise
            made.append(_as_an_event(draft, entity_id, config))
    return made


def _of_one(draft: RoutineDraft, entity_id: str, config: Config) -> list[TranslatedTrigger]:
    was, now = _side(draft, config, "from"), _side(draft, config, "to")
    attribute, hold = config.get("attribute"), hold_of(draft, config.get("for"))
    is_choosy = any(key in config for key in _SIDES)
    if draft.works_out_the_sun(entity_id):
        if attribute or not is_choosy:
            raise Unsupported("A state trigger with a for watches the attributes of the sun.")
        draft.changed(entities.SUN_STATE)
        return _of_the_sun(was, now, hold)
    if entity_id == "sensor.time" and not (attribute or hold or was.only or now.only):
        return [TranslatedTrigger({"kind": "every", "cron": "* * * * *"}, entity_id)]
    if PRESSES.get(domain_of(entity_id)) and not (attribute or hold or was.only or now.only):
        thing, action = draft.home.match(entity_id).thing, PRESSES[domain_of(entity_id)]
        return [
            TranslatedTrigger({"kind": "button", "thingId": thing.id, "action": action}, entity_id)
        ]
    takes_attributes = not (is_choosy or attribute or domain_of(entity_id) in HELPERS)
    needed = Reliance.WHERE_OURS_DIFFER if takes_attributes else Reliance.EVERY_STATE_TRIGGER
    if draft.reliance >= needed and not (hold or draft.home.variable(entity_id)):
        return [_as_an_event(draft, entity_id, config)]
    reading = reading_of(draft.home, entity_id, attribute)
    made = [] if attribute else _of_dropping_out(draft, reading, was, now, hold)
    if was.real.only != [] and now.real.only != []:
        made += _of_values(draft, reading, was.real, now.real, hold, attribute)
    if takes_attributes:
        draft.changed(f"It starts when the state of {entity_id} changes, and not its attributes.")
    if hold and was.only and "to" in config and now.only is None and not reading.is_pair:
        draft.changed(f"Its for goes on here when {entity_id} moves from one new state to another.")
    if attribute and reading.field.startswith("light."):
        draft.changed(f"Switching {entity_id} is no change of its {attribute} here.")
    if not made:
        draft.remark(f"A trigger asks for a state that {entity_id} never has, and is left out.")
    return made


def _of_the_sun(was: _Side, now: _Side, hold: EntryJson) -> list[TranslatedTrigger]:
    seconds = hold.get("forSeconds", 0)
    if not isinstance(seconds, int) or seconds % 60:
        raise Unsupported("A state trigger on the sun has a for that is not whole minutes.")
    moved = {"offsetMinutes": seconds // 60} if seconds else {}
    turns = zip(reversed(_SUN_EVENTS), _SUN_EVENTS, strict=True)
    events = [_SUN_EVENTS[new] for old, new in turns if was.admits(old) and now.admits(new)]
    return [TranslatedTrigger({"kind": "sun", "event": it, **moved}, entities.SUN) for it in events]


def _of_dropping_out(
    draft: RoutineDraft, reading: Reading, was: _Side, now: _Side, hold: EntryJson
) -> list[TranslatedTrigger]:
    made, id = [], reading.entity_id
    for side, status in ((now, "offline"), (was, "online")):
        if "unknown" in (side.only or ()):
            draft.changed(f"{id} being unknown starts nothing here.")
        if "unavailable" in (side.only or ()):
            how = "is found offline, which takes 30 s or more" if side is now else "is back online"
            draft.changed(f"In place of unavailable, it starts when {id} {how}.")
            entry = {"kind": "status", "thingId": reading.thing.id, "is": status, **hold}
            made.append(TranslatedTrigger(entry, id, reading))
    return made


def _of_values(
    draft: RoutineDraft,
    reading: Reading,
    was: _Side,
    now: _Side,
    hold: EntryJson,
    attribute: str | None,
) -> list[TranslatedTrigger]:
    def made(test: ReadingTest, old: ReadingTest | None = None) -> TranslatedTrigger:
        entry = tested(draft, reading, test, hold).entry | ({"from": old.value} if old else {})
        return TranslatedTrigger(entry, reading.entity_id, reading, attribute)

    old_tests, new_tests = (
        [t for w in it.only or () if (t := reading.test(w))] for it in (was, now)
    )
    if reading.is_pair:
        turns = zip(reversed(list(reading.words)), reading.words, strict=True)
        tests = [reading.words[new] for old, new in turns if was.admits(old) and now.admits(new)]
        if len(tests) < 2 or hold or reading.field == "cover.position":
            return list(map(made, tests))
    elif now.only is not None and not was.but:
        return [
            made(new, old)
            for new in new_tests
            for old in (old_tests if was.only else [None])
            if old != new
        ]
    elif was.only is not None and not now.but:
        return [made(ReadingTest("ne", old.value), old) for old in old_tests]
    if hold:
        draft.changed(
            f"A value of {reading.entity_id} that leaves and returns within its for starts nothing."
        )
    spelt = entities.scaled if attribute else entities.state_at
    previous, value = spelt(reading, "trigger.previous"), spelt(reading, "trigger.value")
    guard = reading.is_pair or holding(both(was.test(draft, previous), now.test(draft, value)))
    entry = {"kind": "change", "thingId": reading.thing.id, "field": reading.field, **hold}
    return [TranslatedTrigger(entry, reading.entity_id, reading, attribute, guard)]


def _as_an_event(draft: RoutineDraft, entity_id: str, config: Config) -> TranslatedTrigger:
    """Listen for `state_changed`, to see what no thing shows, such as a cover that is opening."""
    attribute = config.get("attribute")
    part = f"attributes[{attribute!r}]" if attribute else "state"
    old, new = (entities.optional(f"trigger.data.{it}_state.{part}") for it in ("old", "new"))
    is_choosy = attribute or any(key in config for key in _SIDES)
    was, now = _side(draft, config, "from"), _side(draft, config, "to")
    guard = both(
        compared(draft, old, "!=", new) if is_choosy else TRUE,
        was.test(draft, old),
        now.test(draft, new),
    )
    data: EntryJson = {"entity_id": entity_id}
    if not attribute and now.only and len(now.only) == 1:
        data["new_state"] = {"state": str(now.only[0])}
    draft.remark(f"No thing shows what it watches of {entity_id}, so it hears state_changed.")
    entry = {"kind": "event", "event": "state_changed", "data": data}
    return TranslatedTrigger(entry, entity_id, guard=holding(guard))


def _numeric(draft: RoutineDraft, config: Config) -> list[TranslatedTrigger]:
    made, attribute = [], config.get("attribute")
    hold = hold_of(draft, config.get("for"))
    for id in entities_named(draft.home, config["entity_id"]):
        test = numeric(draft, id, config)
        if not (isinstance(test, Leaf) and test.entry["kind"] == "state"):
            if (value := expression_of(test)) is None:
                raise Unsupported(f"The thing for {id} has not reported what a trigger watches.")
            test = holding(value)
        [entry] = entries_of(test) or entries_of(False)
        read = {it.partition(".")[0] for it in paths_read(entry.get("template", ""))}
        if config.get("value_template") and len(read) > 1:
            draft.changed(f"Not only {id} starts it, but all that its value_template reads.")
        is_plain = not draft.works_out_the_sun(id) and not config.get("value_template")
        reading = reading_of(draft.home, id, attribute) if is_plain else None
        made.append(TranslatedTrigger(entry | hold, id, reading, attribute))
    for end in (config.get("above"), config.get("below")):
        if isinstance(end, str) and end[:1].isalpha():
            draft.changed(f"It also starts when {end} is what moves, and the reading stays.")
    return made


def _template(draft: RoutineDraft, config: Config) -> list[TranslatedTrigger]:
    test = holding(test_of(draft, config["value_template"], lax=True))
    if isinstance(test, bool):
        draft.remark("A template trigger can never change, and is left out.")
        return []
    [entry] = entries_of(test)
    note_the_clock(draft, entry)
    return [TranslatedTrigger(entry | hold_of(draft, config.get("for")))]


def note_the_clock(draft: RoutineDraft, entry: EntryJson) -> None:
    paths = paths_read(entry.get("template", ""))
    if any(it in ("now.timestamp", "now.second") or it.startswith("held.") for it in paths):
        draft.changed("A template that watches the clock is up to the second, and not the minute.")


def _zone(draft: RoutineDraft, config: Config) -> list[TranslatedTrigger]:
    side = "from" if config.get("event") == "leave" else "to"
    return _state(draft, {"entity_id": config["entity_id"], side: zone_name(draft, config["zone"])})


def _calendar(draft: RoutineDraft, config: Config) -> list[TranslatedTrigger]:
    if seconds_of(draft, config.get("offset") or 0) != Const(0):
        raise Unsupported("A calendar trigger has an offset, and the hub sees only what is on now.")
    id = config["entity_id"]
    draft.changed(f"It goes by whether {id} has an entry on, so entries that touch count as one.")
    return _state(draft, {"entity_id": id, "to": "off" if config.get("event") == "end" else "on"})


MAKERS: TriggerMakers = {
    "calendar": (_calendar, ("entity_id", "event", "offset")),
    "state": (_state, ("entity_id", "attribute", "for", *_SIDES)),
    "numeric_state": (
        _numeric,
        ("entity_id", "attribute", "for", "above", "below", "value_template"),
    ),
    "template": (_template, ("value_template", "for")),
    "zone": (_zone, ("entity_id", "zone", "event")),
}
