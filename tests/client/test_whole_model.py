"""Whatever the model can hold, `export` writes and `apply` reads back the same.

The routines are drawn from the model's own classes, so a new kind or field is drawn too.
"""

import json
from enum import Enum
from random import Random
from typing import get_args

from pydantic import BaseModel, ValidationError

from hearthbeat_cli.client.routine_file import platform_checks, syntax, writer
from hearthbeat_model import routine as model
from hearthbeat_model.routine_tree import LISTS, EntryRole, walk
from tests.client.paper import AWKWARD, home_of, read, thing, variable

SEEDS = 80


def classes(annotation):
    if isinstance(annotation, type):
        return [annotation] if issubclass(annotation, BaseModel) else []
    return [it for part in get_args(annotation) for it in classes(part)]


SHAPES = {
    EntryRole.TRIGGER: classes(model.Trigger),
    EntryRole.CONDITION: classes(model.Condition),
    EntryRole.STEP: classes(model.Step),
    EntryRole.BRANCH: [model.Branch],
}
BRACES = ["{{ a }}", "a {% b", "{% raw %}a{% endraw %}", "{%endraw%}{", "{{", "{# a #}", "a}}"]
TEXTS = [*AWKWARD, *BRACES, "True", "007", "1.10", "one\n\n  - name: two", "é \\ \"a\" 'b'"]
SOURCES = ["{{ a }}", " {{ 'a: b' }}\n", 'a\n{% if "b" %} #c', "plain", "5", BRACES[2], "{{[1]}}"]
READINGS = [
    (["thing_0", "thing_1"], "light.on", [True, False]),
    (["thing_0", "thing_1"], "light.brightness", [1, 50.5]),
    (["thing_3"], "sensor.mode", ["off", "5", 5, True, *BRACES]),
    (["var_0"], "variable.value", [True, False]),
    (["var_1"], "variable.value", ["off", "Night"]),
    (["var_2"], "variable.value", [-1, 2.5]),
    (["var_3"], "variable.value", ["", "toggle", "5", "on", "null", *BRACES]),
    (["var_4", "var_5"], "variable.value", ["07:05"]),
    (["person_0"], "person.home", [True]),
]
ROOMS = ["room_0", "room_1"]
VALUES = {
    "original": ["automation.hall#16 : a", "script.chime"],
    "variableId": ["var_4", "var_5"],
    "roomId": ROOMS,
    "roomIds": [ROOMS],
    "readyRoomIds": [ROOMS],
    "excludeThingIds": [["thing_1"]],
    "routineId": ["other"],
    "ifRunning": ["ignore", "restart"],
    "recipients": [["usr_a"], ["usr_b", "usr_a"]],
    "names": [{"hall": "thing_3", "on": "var_1", "null": "person_0", "template": "thing_0"}],
    **{it: ["07:05", "23:59:59"] for it in ("at", "after", "before")},
    **{it: [0, 1, 90, 3600, 90061] for it in ("seconds", "forSeconds", "floorSeconds")},
    **{it: [-90, 5] for it in ("offsetMinutes", "sunriseOffsetMinutes", "sunsetOffsetMinutes")},
    **{it: [0, 0.5, 2, 100] for it in ("transitionSeconds", "by", "volume", "times")},
    **dict.fromkeys(("text", "title", "tag", "media", "id", "payload"), TEXTS),
    "name": ["before", "on", "null", *TEXTS],
    "action": ["single", "light.turn_on"],
    "event": ["tag_scanned", "on"],
    "days": [["sun", "mon"]],
    "cron": ["*/5 * * * *", "0 9 1 1 MON", "1,2 3-4 L * *"],
    "topic": ["a/b", "a/+/#", "5", "a/{{b}}"],
    "url": ["https://example.org/a?b=c#d", "http://example.org/{{a}}"],
    "template": SOURCES,
}


class Drawer:
    """Tries values until the model takes them, so that it need not know the model's rules."""

    def __init__(self, seed, unseen):
        self.random, self.unseen = Random(seed), unseen
        self.pick = self.random.choice

    def entry(self, kind, depth):
        fields = {it.alias or name: it for name, it in kind.model_fields.items()}
        inside = {it: self.entries(LISTS[it], depth) for it in fields if it in LISTS}
        for _ in range(2000):
            reading = self.pick(READINGS)
            chosen = (
                name
                for name, it in fields.items()
                if it.is_required() or self.random.random() < 0.5 + 0.3 * self.lacks(kind, name)
            )
            values = {it: inside.get(it) or self.value(kind, it, reading) for it in chosen}
            try:
                return kind.model_validate(values)
            except ValidationError:
                continue
        raise AssertionError(f"no {kind.__name__} could be drawn")

    def lacks(self, kind, field):
        return (kind, field) in self.unseen

    def entries(self, role, depth):
        def is_flat(kind):
            return LISTS.keys().isdisjoint(syntax.keys_of(kind))

        kinds = [it for it in SHAPES[role] if depth < 2 or is_flat(it) or role is EntryRole.BRANCH]
        if depth and role is EntryRole.TRIGGER:
            kinds = [it for it in kinds if it not in (model.PhraseTrigger, model.StartTrigger)]
        kinds = [it for it in kinds if any(it is kind for kind, _ in self.unseen)] + kinds[:]
        count = 2 if role is EntryRole.BRANCH or not depth else 1
        return [self.entry(self.pick(kinds), depth + 1) for _ in range(count)]

    def value(self, kind, field, reading):
        annotation = syntax.annotation_of(kind, field)
        things, tested, values = reading
        if field == "kind":
            return get_args(annotation)[0]
        if annotation is bool:
            return self.pick([True, False])
        if isinstance(annotation, type) and issubclass(annotation, Enum):
            return self.pick(list(annotation))
        if field != "set" and syntax.is_computable(kind, field) and self.random.random() < 0.25:
            prefix = "https://example.org/" * (field == "url")
            template = {"template": prefix + self.pick(SOURCES)}
            return {"a": template} if field in ("headers", "query") else template
        match field:
            case "thingId" if kind is model.ThingStep:
                self.target = self.pick([reading, (["coffee"], "coffee_machine.power", [True])])
                return self.target[0][0]
            case "thingId":
                own = {model.MusicStep: "speaker", model.SecurityStep: "alarm"}
                return (own | {model.ButtonTrigger: "thing_4"}).get(kind, things[0])
            case "thingIds":
                return things
            case "field":
                return tested
            case "value" | "from":
                return self.pick(values)
            case "set":
                _, tested, values = self.target if kind is model.ThingStep else READINGS[1]
                steps = [{"by": -1}] * isinstance(values[-1], float)
                return {tested: self.pick([*values, *steps, {"template": self.pick(SOURCES)}])}
            case "headers" | "query":
                return {self.pick(["X-A", "template", "5", "null"]): self.pick(TEXTS)}
            case "values":
                return {self.pick(["a", "values", "template", "kind", "null"]): self.data(0)}
            case "data" | "body" | "each":
                return self.data(0)
            case "payload" if kind is model.PublishStep:
                return [self.data(1)] if (found := self.data(0)) is None else found
        return self.pick(VALUES[field])

    def data(self, depth):
        match self.random.randrange(5 if depth < 2 else 3):
            case 0:
                return self.pick([*TEXTS, "", " a ", "a\n"])
            case 1:
                return self.pick([None, True, False, 0, -7, 10**30, 1.0, 1e-7, 1e22, [], {}])
            case 2:
                return {"template": self.pick(SOURCES)}
            case 3:
                return [self.data(depth + 1) for _ in range(2)]
        keys = self.random.sample([*TEXTS, "", " a", "template", "kind"], self.pick([1, 2]))
        return {it: self.data(depth + 1) for it in self.pick([keys, ["template"]])}


def furnished():
    home = home_of(rooms=("Hall", "on"))
    more = [
        variable("var_5", "7 o'clock", {"type": "time"}, "07:00"),
        thing("coffee", "Mode", "coffee_machine"),
        thing("speaker", "{{ Radio }}", "speaker"),
        thing("alarm", "stop", "security"),
    ]
    home.things |= {it.id: it for it in more}
    home.routines = {"other": model.SavedRoutine.model_construct(id="other", name="Another")}
    return home


def test_the_file_has_every_kind_that_the_model_has():
    for role, kinds in syntax.KINDS.items():
        named = {get_args(syntax.annotation_of(it, "kind"))[0]: it for it in SHAPES[role]}
        assert {name: it.model for name, it in kinds.items()} == named


def test_every_field_of_every_kind_survives_being_written_and_read(monkeypatch):
    # Random templates read unknown names. Only spelling is tested, so the checks are skipped.
    monkeypatch.setattr(platform_checks, "refusal", lambda *_: None)
    home = furnished()
    names = syntax.ReferenceNames(home)
    everything = [model.Routine, *(it for kinds in SHAPES.values() for it in kinds)]
    unseen = {(kind, field) for kind in everything for field in syntax.keys_of(kind)}
    unseen |= {(kind, "kind") for kind in everything if "kind" in kind.model_fields}
    # A new field changes every draw, so it goes on until chance has shown them all.
    for seed in (it for it in range(5 * SEEDS) if it < SEEDS or unseen):
        routine = Drawer(seed, unseen).entry(model.Routine, 0)
        for entry in (routine, *(it.entry for it in walk(routine))):
            unseen -= {(type(entry), it) for it in entry.model_dump(exclude_defaults=True)}
        spelt = writer.spelt(routine, names)
        for text in (writer.as_yaml(spelt), json.dumps(spelt, ensure_ascii=False)):
            [wanted] = read(text, home).routines
            assert wanted.routine.model_dump_json() == routine.model_dump_json(), (seed, text)
    assert not unseen
