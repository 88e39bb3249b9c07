"""What Home Assistant does to the world, and which parts of its traces it reaches."""

import re
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from functools import partial
from itertools import count
from types import SimpleNamespace

from clock import LOOP
from homeassistant import core
from homeassistant.exceptions import HomeAssistantError
from homeassistant.helpers import config_validation, trace
from homeassistant.util.color import color_temperature_mired_to_kelvin
from integrations import A_PHONE

_CALL = ContextVar("call", default=(None, 0, ()))
"""The outermost call that is not a script's: its context, its number and its strand."""
_ONLY_RECORDED = re.compile(r"homeassistant\.(?!turn_o|toggle)|\w+\.reload$")
_ALSO_RECORDED = re.compile(r"timer\.|automation\.(turn_o|toggle)")
_STATES = {
    "turn_on": "on", "turn_off": "off", "media_play": "playing", "media_pause": "paused",
    "media_stop": "idle", "start": "cleaning", "return_to_base": "returning",
}  # fmt: skip
_ATTRIBUTES = {"volume_set": "volume_level", "select_source": "source"}


class Recording:
    def __init__(self, hass, stand_ins):
        self.effects, self.reached, self.errors = [], set(), []
        self.by_story = False
        self._hass, self._stand_ins, self._numbers = hass, stand_ins, count(1)
        self._real_call, self._real_append = (
            core.ServiceRegistry.async_call,
            trace.TraceElement.__init__,
        )
        core.ServiceRegistry.async_call = self._call
        core.ServiceRegistry.supports_response = lambda *_: core.SupportsResponse.OPTIONAL
        trace.TraceElement.__init__ = lambda *given: self._traced(*given)

    def record(self, subject, values, idle=False):
        if not self.by_story:
            _, call, strand = _CALL.get()
            effect = {"at": LOOP.elapsed, "subject": subject, "values": values, "idle": idle}
            self.effects.append(effect | {"call": call, "strand": strand})

    async def unrecorded(self, domain, service, data, context):
        """A story's own call. One that Home Assistant refuses is as if nobody had made it."""
        with suppress(HomeAssistantError):
            await self._real_call(self._hass.services, domain, service, data, True, context)

    def is_step(self, kind):
        """Whether an event that is being fired now is an `event` step's."""
        steps = trace.trace_stack_cv.get()
        return bool(steps) and (steps[-1]._result or {}).get("event") == kind

    def _traced(self, element, variables, path):
        self._real_append(element, variables, path)
        if run := trace.trace_id_get():
            self.reached.add((run[0], path))

    async def _call(
        self, domain, service, service_data=None, blocking=False, context=None, target=None, **more
    ):
        if domain == "light" and service_data:
            service_data = in_kelvin(service_data)
        name, data = f"{domain}.{service}".lower(), {**(service_data or {}), **(target or {})}
        run, call, strand = outer = _CALL.get()
        if context and context.id != run:
            run, strand = context.id, (context.id,)
        strand += tuple(re.findall(r"parallel/\d+", trace.trace_path_get()))
        if not call or run != outer[0]:
            call = next(self._numbers)
        if name == "script.turn_on":
            strand += (f"script {call}",)
        token = _CALL.set((run, 0 if domain in ("script", "automation") else call, strand))
        try:
            services = self._hass.services
            real = services.has_service(domain, service) and not _ONLY_RECORDED.match(name)
            if not real or _ALSO_RECORDED.match(name):
                self.take(name, data)
            elif domain in ("scene", "script", "automation"):
                # One that the folder does not define is taken to exist somewhere.
                named = config_validation.ensure_list_csv(data.get("entity_id") or [])
                if unknown := [it for it in named if it in self._stand_ins]:
                    self.take(name, data | {"entity_id": unknown})
            if real:
                given = (domain, service, service_data, blocking, context, target)
                return await self._real_call(services, *given, **more)
            return {} if more.get("return_response") else None
        except Exception as error:
            self.errors.append(f"{name}: {error}"[:200])
            raise
        finally:
            _CALL.reset(token)

    def take(self, name, data):
        """A call that no real integration is behind. Each entity that it names gets its own."""
        data = {key: it for key, it in data.items() if not str(it).startswith(A_PHONE)}
        if name.startswith(
            ("notify.", "telegram_bot.", "mqtt.publish", "persistent_notification.create")
        ):
            # As their schemas do. A template's result that looked like JSON gets its text back.
            for key in ("message", "title", "payload"):
                if data.get(key) is not None:
                    data[key] = config_validation.string(data[key])
        for key in data.keys() & {"device_id", "area_id", "floor_id", "label_id"}:
            data[key] = config_validation.ensure_list(data[key])
        named = data.pop("entity_id", None)
        if not named:
            return self.record(name, data)
        domain, _, service = name.partition(".")
        named = config_validation.ensure_list_csv(named)
        for entity_id in (str(it).lower() for it in named):
            it = self._stand_ins.get(entity_id) if entity_id.startswith(f"{domain}.") else None
            if it and it.held == "unavailable":
                continue
            if it and service == "toggle":
                name = f"{domain}.turn_on" if it.held == "off" else f"{domain}.turn_off"
            if "volume_level" in data:
                data["volume_level"] = float(data["volume_level"])
            self.record(f"{name} {entity_id}", data)
            if it:
                shown = {key: data.get(key) for key in [_ATTRIBUTES.get(service)] if key}
                it.show(_STATES.get(name.partition(".")[2]), shown)
        return None


def in_kelvin(data):
    """Many folders still have the two keys that Home Assistant has since dropped."""
    data = dict(data)
    if mireds := data.pop("color_temp", None):
        data.setdefault("color_temp_kelvin", color_temperature_mired_to_kelvin(int(mireds)))
    if "kelvin" in data:
        data["color_temp_kelvin"] = data.pop("kelvin")
    return data


class WebSession:
    """For `rest_command`. Each request is recorded, and none is made."""

    def __init__(self, record):
        for method in ("get", "post", "put", "patch", "delete"):
            setattr(self, method, partial(self._request, record, method))

    @asynccontextmanager
    async def _request(self, record, method, url, data=None, headers=None, auth=None, **_):
        values = {"url": str(url), "headers": dict(headers or {}), "body": (data or b"").decode()}
        record(f"http {method}", values | ({"auth": list(auth[:2])} if auth else {}))
        yield SimpleNamespace(
            status=200, url=url, content_type="", headers={}, text=self.text, content=self
        )

    async def text(self):
        return ""

    async def iter_chunked(self, _size):
        yield b""
