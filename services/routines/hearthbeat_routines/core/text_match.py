"""What a spoken or typed sentence asks for: a routine, or a plain command."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from functools import cache

from hassil import Intents, RecognizeResult, SlotList, TextSlotList, recognize_all

from hearthbeat_model.routine import Match, MatchedCommand, MatchKind
from hearthbeat_model.state import TOGGLE, State, Value
from hearthbeat_routines.core.layout import Layout
from hearthbeat_routines.core.results import RoutineBrief

_RULES = {
    "turn": "(turn|switch|put|shut)",
    "all": "[all [of]|every] [the|my]",
    "in": "(in|of) [the|my] {room}",
    "home": "([in] [the|my] [whole] (house|home)|everywhere)",
    "lights": "(<all> (light[s]|lamps) [<in>|<home>]|<all> {room} [light[s]|lamps])",
    "fans": "(<all> fan[s] [<in>|<home>]|<all> {room} fan[s])",
    "doors": "(<all> (doors|locks) [<in>|<home>])",
    "covers": "(<all> <cover> [<in>|<home>]|<all> {room} <cover>)",
    "cover": "(blind[s]|curtain[s]|shade[s]|shutter[s]|cover[s])",
    "it": "[the|my] {thing}",
}
_ON_AND_OFF = ["<turn> {on:value} TARGET", "[<turn>] TARGET {on:value}", "{toggle:value} TARGET"]
_LIGHTS_ON_IN = "[<turn>] <all> (light[s]|lamps) {on:value} (<in>|<home>)"
_DIM = [
    "(dim|brighten|set|change|turn) [[the] brightness (of|in)] TARGET [brightness] "
    "[up|down] [to] {level:value} [percent|per cent] [brightness]"
]
# Doors are unlocked only one at a time, by name.
_LOCK = ["{lock:value} (TARGET|<doors>)", "{unlock:value} TARGET"]
_MOVE = ["{open:value} TARGET", "(set|open|move) TARGET to {level:value} [percent|per cent]"]
_HEAT = ["(set|change|turn) TARGET to {degrees:value} [degrees]"]
# For each field, how it is asked for and what it can be asked of.
_COMMANDS = {
    "light.on": ([*_ON_AND_OFF, _LIGHTS_ON_IN], "(<it>|<lights>)"),
    "switch.on": (_ON_AND_OFF, "<it>"),
    "fan.on": (_ON_AND_OFF, "(<it>|<fans>)"),
    "coffee_machine.power": (_ON_AND_OFF[:2], "<it>"),
    "light.brightness": (_DIM, "(<it>|<lights>)"),
    "lock.locked": (_LOCK, "<it>"),
    "cover.position": (_MOVE, "(<it>|<covers>)"),
    "thermostat.target": (_HEAT, "<it>"),
}
_WORDS: dict[str, dict[str, Value]] = {
    "on": {"on": True, "off": False, "out": False},
    "toggle": {"toggle": TOGGLE},
    "lock": {"lock": True},
    "unlock": {"unlock": False},
    "open": {"open": 100, "raise": 100, "close": 0, "shut": 0, "lower": 0},
}
# Punctuation, spaces, controls and signs; not pictures, which may be all of a name.
_SILENT = ("P", "Z", "C", "Sm", "Sk")
_COURTESY = re.compile(r"^((please|(can|could|would|will) you) )+|( (please|thanks|thank you))+$")
_RUN = re.compile(r"(?:run|start|activate) (?:the |my )?(?:routine )?(.+?)(?: routine)?")


def match(text: str, routines: Mapping[str, RoutineBrief], layout: Layout) -> Match:
    """A phrase beats a routine's name, and either beats a command."""
    said = _plain(text)
    asked = _COURTESY.sub("", said)
    named = _RUN.fullmatch(asked)
    phrases = {id: {_squeezed(p) for p in routine.phrases} for id, routine in routines.items()}
    names = {id: {_squeezed(routine.name)} for id, routine in routines.items()}
    for wording in filter(None, (said, asked, named and named[1])):
        key = _squeezed(wording)
        for spellings in (phrases, names):
            found = [id for id in spellings if key in spellings[id]]
            # A shadow routine must not take a phrase or a name from a live routine.
            found = [id for id in found if not routines[id].shadow] or found
            if len(found) > 1:
                return Match(kind=MatchKind.AMBIGUOUS)
            if found:
                ids = routines[found[0]].phrase_ids.items()
                trigger_id = next((id for phrase, id in ids if _squeezed(phrase) == key), None)
                return Match(kind=MatchKind.ROUTINE, routine_id=found[0], trigger_id=trigger_id)

    commands = list(_commands(asked, layout))
    # "Kitchen light" is the thing of that name, if there is one, rather than the room's lights.
    best = [command for command in commands if command.thing_id] or commands
    if len({(command.thing_id, command.room_id) for command in best}) > 1:
        return Match(kind=MatchKind.AMBIGUOUS)
    return Match(kind=MatchKind.COMMAND, command=best[0]) if best else Match(kind=MatchKind.NONE)


def _plain(text: str) -> str:
    """Lower case, with no punctuation but a number's own point and sign."""
    text = unicodedata.normalize("NFKC", text).casefold().replace("%", " percent ")
    text = re.sub(r"['’]", "", re.sub(r"° ?c?", " degrees ", text))
    numeric = {found.start() for found in re.finditer(r"(?<=\d)\.(?=\d)|(?<= )-(?=\d)", text)}
    kept = (
        " "
        if unicodedata.category(character).startswith(_SILENT) and at not in numeric
        else character
        for at, character in enumerate(text)
    )
    return " ".join("".join(kept).split())


def _squeezed(text: str) -> str:
    """Drop spaces: speech may give "goodnight" or "good night", and some scripts have none."""
    return _plain(text).replace(" ", "")


def _commands(text: str, layout: Layout) -> Iterator[MatchedCommand]:
    lists = {
        "thing": _mentioned(text, _thing_names(layout)),
        "room": _mentioned(text, ((_plain(name), id) for id, name in layout.rooms.items())),
    }
    for result in recognize_all(text, _grammar(), slot_lists=lists):
        thing_id, room_id = _slot(result, "thing"), _slot(result, "room")
        if thing_id is None or layout.things[thing_id].has(result.intent.name):
            wanted = _wanted(result.intent.name, result.entities["value"].value)
            yield MatchedCommand(thing_id=thing_id, room_id=room_id, set=wanted)


def _thing_names(layout: Layout) -> Iterator[tuple[str, str]]:
    """A light called "Porch" is also "the porch light", unless another thing has that name."""
    names = {id: _plain(thing.name) for id, thing in layout.things.items() if thing.enabled}
    taken = set(names.values())
    for id, name in names.items():
        yield name, id
        if layout.things[id].has("light.on"):
            spoken = (f"{name} light", f"{name} lamp")
            yield from ((longer, id) for longer in spoken if longer not in taken)


def _mentioned(text: str, plain_names: Iterable[tuple[str, str]]) -> SlotList:
    found = [(name, id) for name, id in plain_names if name and name in text]
    return TextSlotList.from_tuples(found, allow_template=False)


def _slot(result: RecognizeResult, name: str) -> str | None:
    return str(result.entities[name].value) if name in result.entities else None


def _wanted(field: str, value: Value) -> State:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if field == "light.brightness":
        return {field: value} if value else {"light.on": False}
    return {field: value}


@cache
def _grammar() -> Intents:
    words = {
        name: {"values": [{"in": word, "out": value} for word, value in values.items()]}
        for name, values in _WORDS.items()
    }
    numbers = {
        "level": {"range": {"from": 0, "to": 100}},
        "degrees": {"range": {"from": 0, "to": 40, "fractions": "halves"}},
    }
    intents = {
        field: {"data": [{"sentences": [form.replace("TARGET", target) for form in forms]}]}
        for field, (forms, target) in _COMMANDS.items()
    }
    return Intents.from_dict(
        {"language": "en", "intents": intents, "lists": words | numbers, "expansion_rules": _RULES}
    )
