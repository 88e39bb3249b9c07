"""Seeded stories of states and time for one automation, made from its source alone.

A story is a few episodes. Each aims at one branch by one trigger: it goes to a fitting time, sets
the entities that the conditions read, and fires the trigger. Then it meddles with the run.
"""

import json
import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from random import Random

from tests.compare.cast import OUTAGES, device_state, domain_of, is_number
from tests.compare.moments import Moments, period
from tests.compare.source import enabled, flat, listed, mappings, named_in, texts

FIRST_DAY = datetime(2027, 1, 4, tzinfo=UTC).timestamp()
DAY = 86400
EPISODES = 6
MOST_FIRINGS = 40
"""Of a `time_pattern`, which bounds the length of its stories."""
MARGIN = 3
"""How far short of a duration, or past it, a story goes."""
NEAR = 100
"""How far from a time of day or a sun event it tests a condition."""
NEAR_SUN = 600
"""Home Assistant's `sun.sun` turns some minutes away from its own sunrise and sunset."""
_WITHOUT_OUTAGES = ("automation", "script", "scene", "zone")


@dataclass(frozen=True)
class Move:
    at: float
    order: tuple
    """`set` with an entity, its state and attributes; `event` with data; `mqtt` with a payload."""
    is_outage: bool = False
    """One that the automation does not itself wait for."""


@dataclass(frozen=True)
class Story:
    number: int
    start: float
    states: dict
    moves: tuple[Move, ...]
    length: float

    @property
    def has_outages(self):
        return self != self.without_outages()

    def without_outages(self):
        kept = (it for it in self.moves if not it.is_outage)
        return replace(self, moves=tuple(kept))


def tell(source, cast, place, seed, number, unreached=()):
    """Every fourth has outages. `unreached` are the triggers and branches to aim at first."""
    random = Random(f"{seed} {source.entity_id} {number}")
    return _Teller(source, cast, place, random, number % 4 == 3).tell(number, unreached)


class _Teller:
    def __init__(self, source, cast, place, random, outages):
        self._source, self._cast, self._random, self._outages = source, cast, random, outages
        self._held = {key: random.choice(values) for key, values in cast.values.items()}
        self._moments = Moments(place, lambda it: self._held.get((it, None)))
        self._entries = [
            flat(it)
            for it in mappings(list(source.parts.values()))
            if isinstance(it.get("platform", it.get("condition")), str)
        ]
        self._durations = sorted({*_durations(source.parts.values())}) or [10]
        periods = list(filter(None, map(period, self._entries)))
        # These change every few minutes, which makes a day with them costly.
        days = 1 if {"sun.sun", "sensor.time"} & cast.entities else 3
        self._near = NEAR_SUN if "sun.sun" in cast.entities else NEAR
        self._longest = min(days * DAY, MOST_FIRINGS * min(periods, default=DAY))
        self._start, self._now, self._moves = None, 0, []

    def tell(self, number, unreached):
        self._month = number * 5 % 12
        states = {it: self._first(it) for it in sorted(self._cast.entities)}
        for _ in range(EPISODES):
            if self._start is None or self._now < self._longest:
                self._episode(unreached)
        self._wait(sum(self._durations) + MARGIN)
        length = min(self._now, self._longest + 300)
        moves = tuple(it for it in self._moves if it.at < length)
        return Story(number, self._start, states, moves, int(length) + 0.99)

    def _first(self, entity_id):
        state = self._held.get((entity_id, None), "unknown")
        attributes = self._cast.attributes(entity_id) | self._implied(entity_id, state)
        attributes |= {a: it for (e, a), it in self._held.items() if e == entity_id and a}
        return "2026-01-01T00:00:00+00:00" if state == "now" else state, attributes

    def _implied(self, entity_id, state):
        if domain_of(entity_id) in ("person", "device_tracker") and state not in OUTAGES:
            return self._cast.whereabouts(state) if "zone" in self._kinds() else {}
        if domain_of(entity_id) == "event":
            return {
                "event_type": self._random.choice(self._cast.attributes(entity_id)["event_types"])
            }
        return {}

    def _kinds(self):
        return {it.get("platform", it.get("condition")) for it in self._entries}

    def _episode(self, unreached):
        random, source = self._random, self._source
        branches = [it for it in source.branches if (it.owner, it.path) in unreached]
        branch = random.choice(branches or source.branches) if source.branches else None
        wishes = [it for need in (branch.needs if branch else ()) for it in self._wishes(*need)]
        if wishes and not branches and random.random() < 0.35:
            entry, wanted = wishes.pop(random.randrange(len(wishes)))
            wishes.append((entry, not wanted))
        ids = [(listed(it["id"]), want) for it, want in wishes if it["condition"] == "trigger"]
        paths = [
            p for p, it in source.triggers.items() if all((it["id"] in i) == w for i, w in ids)
        ]
        paths = [it for it in paths if (source.entity_id, it) in unreached] or paths
        triggers = [source.triggers[it] for it in paths or source.triggers] or [{"platform": ""}]
        trigger = random.choice(triggers)
        if several := listed(trigger.get("entity_id")):
            trigger = trigger | {"entity_id": [random.choice(several)]}

        lead = 5 * len(wishes) + 25 + max((_held_for(it) for it, _ in wishes), default=0)
        moment = self._choose_moment(trigger, wishes, lead)
        if self._start is None:
            self._start, self._now = int(moment - lead) - 20, 20
        self._now = max(self._now, moment - self._start - lead)
        for entry, wanted in wishes:
            self._arrange(entry, wanted)
        self._arrange(trigger, False)
        if self._outages and random.random() < 0.6:
            self._fail(random.choice([trigger, trigger, *(it for it, _ in wishes)]))
        if not any(_held_for(it) for it, _ in wishes) or random.random() < 0.7:
            self._now = max(self._now, moment - self._start)
        self._fire(trigger)
        self._meddle(trigger)

    def _wishes(self, entry, wanted):
        """Plain conditions, each with its answer, that together give this answer."""
        if not isinstance(entry, dict):
            entry = {"condition": "template", "value_template": entry}
        entry = flat(entry)
        if entry.get("enabled") is False:
            return []
        if (kind := entry["condition"]) not in ("and", "or", "not"):
            return [(entry, wanted)]
        inner = entry["conditions"]
        if inner and wanted == (kind == "or"):
            inner = [self._random.choice(inner)]
        return [it for each in inner for it in self._wishes(each, wanted != (kind == "not"))]

    def _choose_moment(self, trigger, wishes, lead):
        random, moments = self._random, self._moments
        if self._start is None:
            # Twelve stories visit every month.
            soonest = FIRST_DAY + self._month * 30 * DAY + random.randrange(27 * DAY)
            latest = soonest + 7 * DAY
        else:
            soonest = self._start + self._now + lead
            latest = min(soonest + DAY, self._start + self._longest)
        days = range(int(soonest), int(latest) + DAY, DAY)
        found = [it - 10 for day in days for it in moments.of(trigger, day)]
        if not found or period(trigger):
            turns = [it for day in days for entry, _ in wishes for it in moments.of(entry, day)]
            found = [soonest, *(it + side for it in turns for side in (-self._near, self._near))]
            if re.search(r"now\(|weekday|sun\.sun|sensor\.(time|date)", str(self._source.parts)):
                found += [random.uniform(soonest, latest) for _ in range(8)]
            if period(trigger):
                found = [each - 10 for it in found for each in moments.of(trigger, it)]
        found = [it for it in found if soonest <= it <= latest] or [soonest]
        random.shuffle(found)
        asked = [*wishes, *[(trigger, True)] * ("weekday" in trigger and random.random() < 0.7)]
        return max(found, key=lambda it: sum(moments.holds(e, it + 10) == w for e, w in asked))

    def _fire(self, trigger):
        if self._moments.of(trigger, self._start + self._now):
            self._wait(NEAR)
        self._arrange(trigger, True, anew=True)
        if held := _held_for(trigger):
            if self._random.random() < 0.4:
                self._wait(held - MARGIN - 2)
                self._arrange(trigger, self._random.random() < 0.3, anew=True)
                self._arrange(trigger, True)
            self._wait(held + MARGIN)

    def _meddle(self, trigger):
        random = self._random
        steps = list(mappings(list(self._source.parts.values())))
        awaited = [flat(it) for step in steps for _, it in enabled(step.get("wait_for_trigger"))]
        for _ in range(random.randrange(4)):
            duration = random.choice(self._durations)
            self._wait(random.choice((0, duration / 2, duration - MARGIN - 4, duration + MARGIN)))
            match random.choice(("again", "again", "any", "any", "awaited", "outage")):
                case "again":
                    if random.random() < 0.7:
                        self._arrange(trigger, False)
                    self._arrange(trigger, True, anew=True)
                case "awaited" if awaited:
                    self._arrange(entry := random.choice(awaited), False)
                    self._fire(entry)
                case "outage" if self._outages and self._entries:
                    self._fail(random.choice(self._entries))
                case _ if self._cast.values:
                    key = random.choice(list(self._cast.values))
                    self._set(key, random.choice(self._cast.values[key]))
        self._wait(random.choice((0, sum(self._durations) + MARGIN)))

    def _fail(self, entry):
        keys = [(it, None) for it, _ in self._keys(entry) if it not in self._cast.helpers]
        if keys := [it for it in keys if domain_of(it[0]) not in _WITHOUT_OUTAGES]:
            key, outage = self._random.choice(keys), self._random.choice(OUTAGES)
            before = self._held.get(key)
            self._set(key, outage)
            self._wait(self._random.choice((0, 50)))
            if self._random.random() < 0.4:
                self._set(key, before)

    def _keys(self, entry):
        if "value_template" in entry and entry.get("platform") != "mqtt":
            named = {it for each in named_in(entry) for it in self._cast.members(each)}
            return [key for key in self._cast.values if key[0] in named]
        named = [it for each in listed(entry.get("entity_id")) for it in self._cast.members(each)]
        keys = ((it, entry.get("attribute")) for it in named)
        return [key for key in keys if key in self._cast.values]

    def _arrange(self, entry, wanted, anew=False):
        """With `anew`, a reading changes even if it is already as wanted."""
        kind = entry.get("platform", entry.get("condition"))
        if kind == "device" and entry["domain"] == "zwave_js" and "platform" in entry:
            entry, kind = _z_wave_event(entry), "event"
        elif kind == "device" and entry["domain"] == "mqtt":
            press = {"topic": f"remote/{entry['device_id']}", "payload": entry["subtype"]}
            entry, kind = press | {"platform": "mqtt"}, "mqtt"
        if kind in ("event", "mqtt", "tag"):
            if wanted or self._random.random() < 0.4:
                self._send(entry, wanted)
            return
        # Nothing here can tell what a template will answer, so its trigger gets several tries.
        for _ in range(3 if anew and "value_template" in entry else 1):
            for key in self._keys(entry):
                values = self._cast.values[key]
                values = [it for it in values if self._fits(entry, it) in (wanted, None)] or values
                others = [it for it in values if it != self._held[key] or it == "now"]
                self._set(key, self._random.choice((anew and others) or values))
                if anew and _held_for(entry) and kind == "template":
                    self._wait(_held_for(entry) + MARGIN)
        for key in self._keys(entry) if anew and self._random.random() < 0.15 else ():
            # A change of attributes alone is a change of state to Home Assistant.
            is_device = key[0] not in self._cast.helpers and self._held[key] != "now"
            if is_device and domain_of(key[0]) not in _WITHOUT_OUTAGES:
                self._set((key[0], "linkquality"), self._random.randrange(255))

    def _fits(self, entry, value):
        """For a trigger, False is a value to come from."""

        def among(*keys):
            return str(value) in [str(it) for key in keys for it in listed(entry.get(key))]

        kind = entry.get("platform", entry.get("condition"))
        if "value_template" in entry:
            return None
        if bounds := [(key, entry[key]) for key in ("above", "below") if key in entry]:
            bounds = [(key, self._held.get((it, None), it)) for key, it in bounds]
            return is_number(value) and all(
                is_number(it)
                and (float(value) > float(it) if k == "above" else float(value) < float(it))
                for k, it in bounds
            )
        if kind == "device":
            return value == device_state(entry)
        if kind == "zone":
            inside = value in map(self._cast.place_of, listed(entry["zone"]))
            return inside != (entry.get("event") == "leave")
        if kind != "state":
            return None
        if among("to", "state"):
            return True
        if among("from", "not_to") or (
            (entry.get("to") or "state" in entry) and not entry.get("from")
        ):
            return False
        return "neither" if entry.get("to") else True if entry.get("from") else None

    def _set(self, key, value):
        entity_id, attribute = key
        if value is None or (
            value == self._held.get(key) != "now" and domain_of(entity_id) != "timer"
        ):
            return
        self._held[key] = value
        if attribute:
            self._move("set", entity_id, None, {attribute: value})
        else:
            self._move("set", entity_id, value, self._implied(entity_id, value))

    def _send(self, entry, fitting):
        random = self._random
        if entry["platform"] == "mqtt":
            topic = entry["topic"].replace("+", "any").replace("#", "any/more")
            payload = entry.get("payload") if fitting else "other"
            if "value_template" in entry or payload is None:
                data = self._data(r"(?:payload_json|value_json)", payload)
                words = self._compared(r"trigger\.payload(?!_)")
                payload = json.dumps(data) if data else random.choice([*words, "12", "some words"])
            return self._move("mqtt", topic, payload)
        kind = random.choice(listed(entry.get("event_type", "tag_scanned")))
        wanted = entry.get("event_data") or {
            key: listed(entry[key])[0] for key in {"tag_id"} & {*entry}
        }
        if kind.startswith("timer.") and wanted.get("entity_id") in self._cast.helpers:
            self._move("set", wanted["entity_id"], "active", {})
            return self._move("set", wanted["entity_id"], kind.partition(".")[2], {})
        if kind in ("state_changed", "call_service"):
            return None
        data = self._data(r"trigger\.event\.data") | wanted
        if wanted and not fitting:
            data[random.choice(sorted(wanted))] = "other"
        return self._move("event", kind, data)

    def _templates(self):
        found = " ".join(it for _, it in texts(list(self._source.parts.values())) if "{" in it)
        return re.sub(r"""(?<=[\w\]])\[['"](\w+)['"]\]""", r".\1", found)

    def _compared(self, pattern):
        """What the templates compare with the expression that begins so."""
        found = re.findall(rf"""['"]([^'"]*)['"]\s*(?:==|in)\s*{pattern}""", self._templates())
        for rest in re.findall(
            rf"{pattern}[^=<>!}}]{{0,30}}?(?:[=!<>]=?|\bin\b)(.{{0,80}})", self._templates()
        ):
            rest = re.split(r"}|\band\b|\bor\b", rest)[0]
            found += re.findall(r"""['"]([^'"]*)['"]""", rest)
            for number in re.findall(r"^\s*(-?\d+)", rest):
                found += [str(int(number) + step) for step in (-1, 0, 1)]
        return found

    def _data(self, root, otherwise=None):
        """An object with each path that the templates read under `root`."""
        data = {}
        paths = re.findall(rf"""{root}((?:\.\w+\b(?!\()|\[['"][^'"]+['"]\])+)""", self._templates())
        for path in sorted(set(paths), key=lambda it: (-len(it), it)):
            *parents, last = re.findall(r"[^.\[\]'\"]+", path)
            inner = data
            for name in parents:
                inner = inner.setdefault(name, {})
            values = [*self._compared(root + re.escape(path)), *listed(otherwise)] * 3
            value = self._random.choice([*values, "other" if values else "12"])
            inner.setdefault(
                last, json.loads(value) if re.fullmatch(r"-?[1-9]\d*|0", value) else value
            )
        return data

    def _wait(self, seconds):
        self._now += min(max(seconds, 0), DAY + 60)

    def _move(self, *order):
        """Late in a second, so that it ties with no timer that a whole second began."""
        self._now = int(self._now) + 2 + self._random.uniform(0.55, 0.95)
        is_outage = order[0] == "set" and order[2] in OUTAGES
        is_outage = is_outage and order[2] not in self._cast.values[order[1], None]
        self._moves.append(Move(round(self._now, 3), order, is_outage))


def _z_wave_event(trigger):
    """What the integration fires for a press. Its trigger in Home Assistant decides if it fits."""
    keys = ("device_id", "command_class", "endpoint", "property", "property_key")
    data = {key: trigger.get(key) for key in keys} | {"value_raw": trigger.get("value", 1)}
    return {"platform": "event", "event_type": "zwave_js_value_notification", "event_data": data}


def _held_for(entry):
    held = entry.get("for", 0)
    return held if isinstance(held, int | float) else 120


def _durations(configs):
    for entry in mappings(list(configs)):
        for key in entry.keys() & {"delay", "timeout", "for", "duration"}:
            if isinstance(it := entry[key], int | float):
                yield it
            elif found := re.fullmatch(r"(\d+):(\d+):(\d+)", str(it)):
                yield int(found[1]) * 3600 + int(found[2]) * 60 + int(found[3])
            else:
                yield 120
