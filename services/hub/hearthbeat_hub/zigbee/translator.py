"""One device's messages as states, and its states as messages.

It remembers what a message that holds only the changes leaves out: which setpoint a thermostat is
working to, and which of an alarm's inputs are raised.
"""

from hearthbeat_hub.zigbee import codecs
from hearthbeat_hub.zigbee.exposes import MODE, TARGET, Layout
from hearthbeat_hub.zigbee.field import Field
from hearthbeat_model.state import State

COOLING_MODES = frozenset({"cool", "precooling", "dry"})


class Unwritable(ValueError):
    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class Translator:
    __slots__ = ("_last", "_layout", "_swappable", "gangs")

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._last: dict[str, object] = {}
        self._swappable = {gang: dict(layout.gangs[gang]) for gang in layout.setpoints}
        self.gangs = {**layout.gangs, **self._swappable} if self._swappable else layout.gangs

    def decode(self, message: codecs.Payload) -> dict[str, State]:
        """The readings in a message, by gang."""
        for gang in self._swappable:
            self._follow_mode(gang, message)
        states: dict[str, State] = {}
        for name, raw in message.items():
            for gang, field in self._layout.by_property.get(name, ()):
                if field is not self.gangs[gang][field.key] or raw is None:
                    continue
                if field.chosen_by and self.gangs[gang][MODE].reported_as not in self._last:
                    continue
                context = message
                if isinstance(field.codec, codecs.AnyFlagSource):
                    self._last[name] = raw
                    context = {**self._last, **message}
                if (value := field.codec.decode(raw, context)) is not None:
                    states.setdefault(gang, {})[field.key] = value
        return states

    def action(self, message: codecs.Payload) -> str | None:
        """The button press in a message.

        Any action counts, even one that the model does not list.
        """
        for name, suffix in (("action", ""), *self._layout.buttons.items()):
            if isinstance(action := message.get(name), str) and action:
                return (action + suffix)[: codecs.LONGEST_TEXT]
        return None

    def encode(self, gang: str, set: State) -> dict[str, object]:
        """The payload of a `/set`. A mode in it is taken to hold until the device says another."""
        fields = dict(self.gangs[gang])
        if not set:
            raise Unwritable("invalid_value")
        if not all(key in fields and fields[key].settable for key in set):
            raise Unwritable("unsupported_field")
        if gang in self._swappable and TARGET in set:
            mode = set.get(MODE) or self._last.get(fields[MODE].reported_as)
            if mode is None:
                raise Unwritable("mode_unknown")
            fields[TARGET] = self._target(gang, mode)
        # Some thermostats keep a target for each mode, so the mode goes first. Some lamps go to
        # full when switched on, and Zigbee2MQTT takes `brightness` and `state` in reverse order.
        keys = sorted(set, key=lambda key: key not in (MODE, "light.brightness"))
        # A fan's mode switches it on, and `fan_state` would be one more mode.
        if "fan.on" in keys and any(fields[key].asked_as.startswith("fan_mode") for key in keys):
            modal = fields["fan.on"].asked_as.startswith("fan_state") and set["fan.on"]
            keys = [key for key in keys if not (modal and key == "fan.on")]
        try:
            payload = {fields[key].asked_as: fields[key].codec.encode(set[key]) for key in keys}
        except ValueError:
            raise Unwritable("invalid_value") from None
        if gang in self._swappable:
            self._follow_mode(gang, payload)
        return payload

    def _follow_mode(self, gang: str, message: codecs.Payload) -> None:
        running = self._layout.setpoints[gang].running_state
        if running and message.get(running) in ("heat", "cool"):
            self._last[running] = message[running]
        name = self.gangs[gang][MODE].reported_as
        if isinstance(message.get(name), str):
            self._last[name] = message[name]
        self._swappable[gang][TARGET] = self._target(gang, self._last.get(name))

    def _target(self, gang: str, mode: object) -> Field:
        """The setpoint that is the target in this mode.

        In `auto`, it is the one for whichever the thermostat last did, heating or cooling.
        """
        both = self._layout.setpoints[gang]
        if mode == "auto" and both.running_state:
            mode = self._last.get(both.running_state)
        return both.cooling if mode in COOLING_MODES else both.heating
