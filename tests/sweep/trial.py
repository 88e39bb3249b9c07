"""One model's trial: the hub refreshes it, writes each field, and hears its alarms."""

import math
import re
from dataclasses import dataclass, field
from enum import StrEnum

from hearthbeat_model import readings
from hearthbeat_model import thing_messages as things
from hearthbeat_model.fields import is_setting
from hearthbeat_model.state import Limit
from tests.hub.rig import Rig
from tests.sweep.converters import OneDevice

SECONDS = 30
VALUES = {
    "light.on": (True, False),
    "light.brightness": (40,),
    "light.colorTemp": (4000, 1500),
    "light.color": ("#0000ff",),
    "switch.on": (True, False),
    "fan.on": (True, False),
    "lock.locked": (True, False),
    "fan.speed": (60,),
    "cover.position": (30, 100),
    "cover.tilt": (30,),
    "siren.on": (True, False),
    "valve.open": (True, False),
}
# Counted by themselves, and not with their capability.
APART = (
    *("light.effect", "fan.speed", "fan.preset", "cover.tilt"),
    *("thermostat.heatTarget", "thermostat.coolTarget", "thermostat.preset", "thermostat.fanMode"),
)
ALARM_NAME = re.compile(r"(smoke|gas|carbon_monoxide|water_leak|battery_low)(_alarm)?(_l?\d)?")


class Unmodelled(StrEnum):
    """Why the stand-in is no healthy device of a model, judged without the hub."""

    OWN_COMMAND = "It takes a command of its maker's own"
    OTHER_VALUE = "Its converters read back another value than they wrote"
    CONVERTER_ERROR = "Its converter refuses or lacks a write that it exposes"


@dataclass
class Outcome:
    model: str
    description: str
    confirmed: dict[str, bool] = field(default_factory=dict)
    """For each capability, whether every write was confirmed."""
    unmodelled: dict[str, Unmodelled] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    capabilities: set[str] = field(default_factory=set)
    readings: set[str] = field(default_factory=set)
    alarms: int = 0


class Trial(Rig):
    def __init__(self, ask, index, strict):
        super().__init__(house=OneDevice(ask, index, strict))
        definition = self.house.entry["definition"]
        self.found = Outcome(definition["model"], definition["description"])
        self.shown = {}

    def install(self, *routines, **home):
        """Commands need no routines."""

    def carry_out(self):
        inventory = self.of(things.Inventory)
        listed = [
            thing for part in inventory if part.id == inventory[-1].id for thing in part.things
        ]
        for thing in listed:
            self.found.capabilities.update(thing.capabilities)
            self.found.readings.update(thing.readings)
            self._refresh(thing)
            for name, value in _writes(thing):
                self._write(thing, name, value)
            if "light.brightness" in thing.fields:
                self._write(thing, "light.brightness", 70, fade=2)
            if "light.color" in thing.fields:
                self._refresh(thing)
        # Last, since a setting may change how the device takes any other write.
        for thing in listed:
            for name, value in _further_writes(thing):
                self._write(thing, name, value)
            if any(map(is_setting, thing.fields)):
                self._refresh(thing)
        for number in range(self.house.alarms):
            self._sound_alarm(number)
        return self.found

    def _asked(self, kind, answer_kind, **fields):
        self.heard.clear()
        self.house.said.clear()
        self.house.errors.clear()
        self.tell(kind(id=str(next(self._numbers)), expires_at=self.date(SECONDS), **fields))
        for _ in range(SECONDS + 1):
            self.run(1)
            if answers := self.of(answer_kind):
                return answers[0]
        raise AssertionError(f"{self.found.model}: no answer to {fields}")

    def _refresh(self, thing):
        [result] = self._asked(things.Read, things.ReadAnswer, addresses=(thing.address,)).results
        is_lamp = "light.on" in thing.fields and "/" not in thing.address
        shows_on = is_lamp and any("state" in said for said in self.house.said)
        if result.outcome == "no_answer" or (shows_on and "light.on" not in result.state):
            self.found.faults.append(f"refresh of {thing.name}: {result.outcome} {result.reason}")

    def _write(self, thing, name, value, fade=None):
        strange, sets = self.house.strange_commands, len(self.sets)
        answer = self._asked(
            things.Command,
            things.CommandAnswer,
            address=thing.address,
            set={name: value},
            transition_seconds=fade,
        )
        capability = "fade" if fade else name if name in APART else name.partition(".")[0]
        good = answer.result in ("confirmed", "already_satisfied")
        self.found.confirmed[capability] = good and self.found.confirmed.get(capability, True)
        sent = self.sets[-1][2] if len(self.sets) > sets else {}
        what = f"{name} = {value} as {sent}: {answer.result} {answer.reason}"
        heard = {key: raw for said in self.house.said for key, raw in said.items() if key in sent}
        if good and sent and not heard:
            self.found.faults.append(f"{what}, though the device said nothing")
        if good:
            return
        if self.house.strange_commands > strange:
            self.found.unmodelled.setdefault(capability, Unmodelled.OWN_COMMAND)
        elif any(_is_about_a_write(error) for error in self.house.errors):
            self.found.unmodelled.setdefault(capability, Unmodelled.CONVERTER_ERROR)
        elif any(not _same(sent[key], raw) for key, raw in heard.items()):
            self.found.unmodelled.setdefault(capability, Unmodelled.OTHER_VALUE)
        elif answer.result != "unconfirmed" or answer.reason == "no_answer":
            self.found.faults.append(what)
        elif self.house.strict and heard == sent:
            self.found.faults.append(f"{what}, though the device said so")

    def _sound_alarm(self, number):
        self.heard.clear()
        self.house.said.clear()
        self.house.alarm(number, self.time)
        self.run(3)
        exposed = {expose.get("property") for expose in self.house.entry["definition"]["exposes"]}
        raised = [
            key
            for said in self.house.said
            for key, raw in said.items()
            if raw is True and key in exposed and ALARM_NAME.fullmatch(key)
        ]
        for states in self.of(things.States):
            for report in states.reports:
                self.shown.setdefault(report.address, {}).update(report.state)
        for key in raised:
            shows = readings.battery_is_low if "battery" in key else readings.alarms_in
            self.found.alarms += 1
            if not any(shows(state) for state in self.shown.values()):
                self.found.faults.append(f"{key} is true, and the hub reports no alarm")


def _writes(thing):
    for name in thing.fields:
        limit = thing.limits.get(name, Limit())
        if name == "thermostat.mode" or name in APART or is_setting(name):
            continue
        if name == "thermostat.target":
            yield name, min(max(22, limit.min or 0), limit.max or math.inf)
        else:
            yield from ((name, v) for v in VALUES[name] if limit.step != 100 or v == 100)
    if "thermostat.mode" in thing.fields:
        choices = thing.limits.get("thermostat.mode", Limit()).choices or ()
        for mode in sorted({"off", "heat", "cool"} & set(choices), reverse=True):
            yield "thermostat.mode", mode
            if mode == "cool" and "thermostat.target" in thing.fields:
                yield "thermostat.target", 24


def _further_writes(thing):
    for name in thing.fields:
        limit = thing.limits.get(name, Limit())
        if name not in APART and not is_setting(name):
            continue
        if name in VALUES:
            yield name, VALUES[name][0]
        elif limit.choices:
            yield name, limit.choices[0 if name == "light.effect" else -1]
        elif limit.type == "boolean":
            yield name, True
        else:
            usual = 23 if name.endswith("Target") else 2
            highest = math.inf if limit.max is None else limit.max
            yield name, min(max(usual, limit.min or 0), highest)


def _is_about_a_write(error):
    """A write has a value, and a read's is empty."""
    return "'set'" in error or re.search(r"No converter available for '\w+' on .*[^\"]\)$", error)


def _same(sent, raw):
    if isinstance(sent, dict) and isinstance(raw, dict):
        return all(_same(part, raw.get(key, raw.get(key[0]))) for key, part in sent.items())
    if isinstance(sent, int | float) and re.fullmatch(r"-?\d+(\.\d+)?", str(raw)):
        return math.isclose(sent, float(raw), rel_tol=0.01)
    return sent == raw
