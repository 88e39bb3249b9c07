"""An automation as Home Assistant's schemas gave it, with the scripts and scenes that it uses."""

import re
from dataclasses import dataclass
from functools import cached_property

_DOMAINS = (
    "air_quality|alarm_control_panel|alert|automation|binary_sensor|button|calendar|camera|climate"
    "|counter|cover|device_tracker|event|fan|group|humidifier|input_[a-z]+|lawn_mower|light|lock"
    "|media_player|number|person|plant|proximity|remote|scene|schedule|script|select|sensor|siren"
    "|sun|switch|text|timer|update|vacuum|valve|water_heater|weather|zone"
)
ENTITY = re.compile(rf"(?:(?<![\w./])|(?<=states\.))(?:{_DOMAINS})\.[a-z0-9_]*[a-z0-9](?![\w(])")
_CALLED = re.compile(r"\b(?:script\.(?!(?:turn_on|turn_off|toggle|reload)\b)|rest_command\.)\w+")
_READ = re.compile(r"""(?:states|is_state|state_attr|is_state_attr)(?:\(\s*['"]|\.)(\w+\.\w+)""")
_INDEXED = re.compile(r"""states(?:\.|\[['"])(\w+)(?:['"]\])?\[['"](\w+)['"]\]""")
_SERVICE_KEYS = ("action", "service", "service_template")
_PROSE_KEYS = ("alias", "description", "example", "event_type")


def listed(it):
    return it if isinstance(it, list) else [] if it is None else [it]


def flat(entry):
    """Home Assistant is moving its triggers' and conditions' keys under these two."""
    return entry | (entry.get("options") or {}) | (entry.get("target") or {})


def enabled(entries):
    return [(n, it) for n, it in enumerate(listed(entries)) if it.get("enabled") is not False]


def mappings(it):
    if isinstance(it, dict):
        yield it
    for inner in it.values() if isinstance(it, dict) else it if isinstance(it, list) else ():
        yield from mappings(inner)


def texts(it):
    """Each with the key that it is under."""
    for mapping in mappings(it):
        for key, value in mapping.items():
            yield from ((key, each) for each in listed(value) if isinstance(each, str))


def named_in(config):
    for key, text in texts(config):
        if key in _SERVICE_KEYS:
            yield from _CALLED.findall(text)
        if key not in _PROSE_KEYS and (key not in _SERVICE_KEYS or "{" in text):
            found = ENTITY.findall(text) + _READ.findall(text)
            found += map(".".join, _INDEXED.findall(text))
            if key == "entity_id" and "{" not in text:
                found = re.findall(r"\w+\.\w+", text.lower())
            yield from (it for it in found if not re.search(r"\.(turn_o(n|ff)|toggle)$", it))
    for mapping in mappings(config):
        yield from filter(ENTITY.fullmatch, mapping)


@dataclass(frozen=True)
class Branch:
    owner: str
    path: str
    """The path of the branch's first step, in the traces of its automation or script."""
    needs: tuple
    """The conditions on the way there, each with the answer that leads to it."""


class AutomationSource:
    def __init__(self, entity_id, folder, more=()):
        """`more` are entities that its text does not show, as when a template builds their ids."""
        self.entity_id, self._folder = entity_id, folder
        self.config = folder["parts"][entity_id]["config"]
        self.parts, self.entities = {}, set()
        for it in (entity_id, *more):
            self._take(it)

    def _take(self, entity_id):
        if entity_id in self.parts or entity_id in self.entities:
            return
        domain, _, key = entity_id.partition(".")
        part = self._folder["parts"].get(entity_id)
        # Such as one whose blueprint is missing. It can still be switched on and off.
        is_only_a_switch = domain == "automation" and entity_id != self.entity_id
        is_only_a_switch = is_only_a_switch and part and part["problem"]
        if domain == "rest_command":
            if key in self._folder["rest_commands"]:
                self.parts[entity_id] = self._folder["rest_commands"][key]
        elif part and domain != "zone" and not is_only_a_switch:
            self.parts[entity_id] = part["config"]
        else:
            self.entities.add(entity_id)
        config = self.parts.get(entity_id)
        if domain == "automation" and config and entity_id != self.entity_id:
            config = self.parts[entity_id] = config | {"triggers": []}
        for named in named_in({"": config}):
            self._take(named)

    @property
    def problem(self):
        """Why Home Assistant would not run it or something that it uses."""
        problems = (self._folder["parts"].get(it, {}).get("problem") for it in self.parts)
        return next(filter(None, problems), None)

    @cached_property
    def triggers(self):
        entries = enabled(self.config["triggers"])
        return {f"trigger/{n}": {"id": str(n)} | flat(it) for n, it in entries}

    @cached_property
    def branches(self):
        needs = tuple((it, True) for _, it in enabled(self.config.get("conditions")))
        found = self._branches(self.entity_id, "action", self.config["actions"], needs, ())
        return list({(it.owner, it.path): it for it in found}.values())

    def _branches(self, owner, path, steps, needs, callers, begins=True):
        for number, step in enumerate(listed(steps)):
            here = f"{path}/{number}"
            if begins:
                yield Branch(owner, here, needs)
            begins = False
            if step.get("enabled") is False:
                continue
            for inner, more, holds in _inside(step):
                yield from self._branches(owner, f"{here}/{inner}", holds, needs + more, callers)
            if "condition" in step:
                needs, begins = (*needs, (step, True)), True
            elif not any(_inside(step)) and not str(step.get("action")).endswith("turn_off"):
                for script in {it for it in named_in(step) if it.startswith("script.")}:
                    if script in self.parts and script not in callers:
                        sequence, within = self.parts[script].get("sequence"), (*callers, script)
                        yield from self._branches(script, "sequence", sequence, needs, within)


def _inside(step):
    def together(conditions):
        return {"condition": "and", "conditions": listed(conditions)}

    passed = ()
    for number, option in enumerate(listed(step.get("choose"))):
        test = together(option["conditions"])
        yield f"choose/{number}/sequence", (*passed, (test, True)), option["sequence"]
        passed += ((test, False),)
    if "default" in step:
        yield "default", passed, step["default"]
    if "if" in step:
        yield "then", ((together(step["if"]), True),), step["then"]
        yield "else", ((together(step["if"]), False),), step.get("else")
    if "repeat" in step:
        test = together(step["repeat"].get("while"))
        yield "repeat/sequence", ((test, True),), step["repeat"]["sequence"]
    for number, branch in enumerate(listed(step.get("parallel"))):
        yield f"parallel/{number}/sequence", (), branch["sequence"]
    if "sequence" in step:
        yield "sequence", (), step["sequence"]
