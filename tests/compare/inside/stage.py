"""One story's Home Assistant: the parts of the folder that it needs, among stand-ins."""

import re
import sys
from collections import defaultdict
from datetime import timedelta
from types import SimpleNamespace

import stand_ins
from clock import LOOP
from folder import HELPERS, fresh
from homeassistant import core
from homeassistant.components.sun.entity import Sun
from homeassistant.const import MATCH_ALL
from homeassistant.helpers import entity_registry, event
from homeassistant.helpers.entity_component import EntityComponent
from homeassistant.setup import async_setup_component
from homeassistant.util import dt
from paho.mqtt.client import topic_matches_sub
from recording import Recording, WebSession, in_kelvin

_SETTERS = {
    "input_number": ("set_value", "value"),
    "input_text": ("set_value", "value"),
    "counter": ("set_value", "value"),
    "input_select": ("select_option", "option"),
}
_CLOCKS = {"sensor.time": "%H:%M", "sensor.date": "%Y-%m-%d", "sensor.date_time": "%Y-%m-%d, %H:%M"}
_HOUSEKEEPING = ("call_service", "automation_triggered", "script_started", "state_changed")
_NEVER = {"trigger": "event", "event_type": "never_fired"}


def _dated(value):
    """A story says `now`, or `now+3` for three hours ahead."""
    if found := isinstance(value, str) and re.fullmatch(r"now([-+]\d+)?", value):
        return (dt.utcnow() + timedelta(hours=int(found[1] or 0))).isoformat()
    return value


class Stage:
    def __init__(self, folder):
        self._folder, self.hass = folder, folder.hass
        self._stand_ins, self._subscriptions, self._story = {}, [], None
        self.recording, self.news, self.shown = Recording(self.hass, self._stand_ins), [], set()

    async def open(self, parts, states, live):
        """Only the automation `live` keeps its triggers. `parts` has made-up helpers' configs."""
        hass, self.shown = self.hass, {*parts, *states}
        self.recording.by_story = True
        # Before any trigger listens, or a helper's change is recorded after the run that it starts.
        hass.bus.async_listen("state_changed", core.callback(lambda it: self._changed(it)))
        sections = self._sections(parts, states, live)
        for domain in {it.partition(".")[0] for it in states} & {*stand_ins.DOMAINS}:
            await self._set_up(domain, {})
        for entity_id in states.keys() - parts.keys() - {"sun.sun"}:
            self._add(entity_id)
        for domain in sections.keys() & {*HELPERS}:
            await self._set_up(domain, sections.pop(domain))
        for entity_id, (state, attributes) in states.items():
            if entity_id not in parts or not entity_id.startswith("automation."):
                await self.set(entity_id, state, attributes)
        if "sun.sun" in states:
            await EntityComponent(None, "sun", hass).async_add_entities([Sun(hass)])
        if _CLOCKS.keys() & states.keys():
            self._tell_time(dt.now())
        if mqtt := sys.modules.get("homeassistant.components.mqtt.trigger"):
            mqtt.async_subscribe_internal = self._subscribe
        if rest := sys.modules.get("homeassistant.components.rest_command.services"):
            rest.async_get_clientsession = lambda *_, **__: WebSession(self.recording.record)
        for domain in sorted(sections, key=lambda it: it == "automation"):
            await self._set_up(domain, sections[domain])
        self.recording.by_story = False
        hass.bus.async_listen(MATCH_ALL, core.callback(lambda it: self._heard(it)))
        await hass.async_start()

    def _sections(self, parts, states, live):
        sections = defaultdict(dict, automation=[], scene=[])
        registry = entity_registry.async_get(self.hass)
        for entity_id, made_up in parts.items():
            domain, _, key = entity_id.partition(".")
            if domain == "rest_command":
                sections[domain][key] = fresh(self._folder.rest_commands[key])
                continue
            part = fresh(self._folder.parts.get(entity_id, made_up))
            if known := registry.async_get(entity_id):
                registry.entities.pop(known.entity_id)
            if domain in ("automation", "scene"):
                # This gives it its own entity id, whichever others are left out.
                part["id"] = entity_id
                platform = "homeassistant" if domain == "scene" else domain
                registry.async_get_or_create(domain, platform, entity_id, suggested_object_id=key)
                sections[domain].append(part)
            else:
                sections[domain][key] = part
            if domain == "scene":
                for name, wanted in part["entities"].items():
                    if name.startswith("light.") and isinstance(wanted, dict):
                        part["entities"][name] = in_kelvin(wanted)
            if domain == "automation":
                part["initial_state"] = states.get(entity_id, ["on"])[0] == "on"
                if entity_id != live:
                    part.pop("trigger", None)
                    part["triggers"] = [dict(_NEVER)]
        return sections

    async def _set_up(self, domain, section):
        if not await async_setup_component(self.hass, domain, {domain: section}):
            raise ValueError(f"Home Assistant could not set up its {domain}")

    def _add(self, entity_id):
        self._stand_ins[entity_id] = stand_ins.make(self.hass, entity_id, self.recording.record)
        domain = entity_id.partition(".")[0]
        if domain in ("media_player", "remote", "vacuum", "humidifier", "camera", "water_heater"):
            # `homeassistant.turn_on` passes over a domain that lacks the service.
            for service in ("turn_on", "turn_off", "toggle"):
                self.hass.services.async_register(
                    domain, service, core.callback(lambda it: self._switched(it))
                )

    def _switched(self, call):
        self.recording.take(f"{call.domain}.{call.service}", call.data)

    def _tell_time(self, now):
        """On the very minute, as the real sensors do. A time pattern fires a little later."""
        due = dt.as_utc(now).replace(second=0, microsecond=0) + timedelta(minutes=1)
        event.async_track_point_in_time(
            self.hass, core.callback(lambda _: self._tell_time(dt.now())), due
        )
        for entity_id in _CLOCKS.keys() & self._stand_ins.keys():
            self._stand_ins[entity_id].show(now.strftime(_CLOCKS[entity_id]), {})

    async def set(self, entity_id, state, attributes):
        if stand_in := self._stand_ins.get(entity_id):
            return stand_in.show(_dated(state), {k: _dated(v) for k, v in attributes.items()})
        domain, data = entity_id.partition(".")[0], {"entity_id": entity_id}
        if domain in _SETTERS:
            service, key = _SETTERS[domain]
            data[key] = state
        elif domain in ("input_boolean", "automation"):
            service = f"turn_{state}"
        elif domain == "input_datetime":
            service = "set_datetime"
            data["datetime" if " " in state else "time" if ":" in state else "date"] = state
        elif domain == "timer":
            service = {"active": "start", "paused": "pause", "finished": "finish"}.get(
                state, "cancel"
            )
        else:
            return None
        context = self._story = core.Context()
        return await self.recording.unrecorded(domain, service, data, context)

    def fire(self, kind, data):
        self.hass.bus.async_fire(kind, data)

    def publish(self, topic, payload):
        for wanted, listener in list(self._subscriptions):
            if topic_matches_sub(wanted, topic):
                listener(SimpleNamespace(topic=topic, payload=payload, qos=0))

    def _subscribe(self, _hass, topic, listener, **_):
        self._subscriptions.append(subscription := (topic, listener))
        return lambda: self._subscriptions.remove(subscription)

    def _changed(self, it):
        entity_id, old, new = (it.data[key] for key in ("entity_id", "old_state", "new_state"))
        is_value = entity_id.partition(".")[0] in HELPERS and not entity_id.startswith("timer.")
        has_changed = old and new and old.state != new.state
        if is_value and has_changed and entity_id in self.shown and it.context is not self._story:
            self.recording.record(entity_id, {"state": new.state})

    def _heard(self, it):
        kind, entity_id = it.event_type, it.data.get("entity_id")
        if kind == "state_changed":
            if entity_id not in self.shown:
                return
        elif kind in _HOUSEKEEPING:
            return
        elif self.recording.is_step(kind):
            self.recording.record(f"event {kind}", dict(it.data))
        self.news.append(it.as_dict())

    def states(self):
        return [it.as_dict() for it in self.hass.states.async_all() if it.entity_id in self.shown]

    def take_news(self):
        news, self.news = self.news, []
        return {"news": news, "due": LOOP.next_due()}
