"""Writing to an entity that has a command topic for each of its fields."""

from collections.abc import Mapping
from dataclasses import dataclass

from hearthbeat_hub.discovery import templates
from hearthbeat_hub.discovery.codecs import Codec
from hearthbeat_hub.discovery.entities import shared
from hearthbeat_hub.discovery.home_assistant.options import Options
from hearthbeat_model.state import State, Value
from hearthbeat_mqtt.message import Message


def rendered(topic: str, template: str, variables: Mapping[str, object]) -> Message:
    if not (payload := templates.render(template, variables, templates.Allowance())):
        raise ValueError("the device's template gives no command for this value")
    return Message(topic, payload)


@dataclass(frozen=True, slots=True)
class Command:
    field: str
    topic: str
    codec: Codec
    template: str | None = None
    variables: tuple[tuple[str, float | None], ...] = ()
    plain_as: str = ""
    """The name of a template variable that gets the field's value on the hub's own scale."""

    def message(self, value: Value, more: Mapping[str, object] | None = None) -> Message:
        """The message is never retained, whatever the device asks: the broker would repeat it."""
        raw = self.codec.encode(value)
        if self.template is None:
            return Message(self.topic, str(raw))
        plain = {self.plain_as: value} if self.plain_as else {}
        variables = {"value": raw, **dict(self.variables), **plain, **(more or {})}
        return rendered(self.topic, self.template, variables)


def commands(
    options: Options,
    field: str,
    topic: str,
    template: str,
    codec: Codec,
    variables: Mapping[str, float | None] | None = None,
    plain_as: str = "",
) -> tuple[Command, ...]:
    """The command that these two options describe, if the topic is given."""
    if not (found := options.topic(topic, to_publish=True)):
        return ()
    given = tuple((variables or {}).items())
    return (Command(field, found, shared(codec), options.template(template), given, plain_as),)


@dataclass(frozen=True, slots=True)
class CommandWriter:
    in_order: tuple[Command, ...]

    def messages(self, set: State, fade: float | None) -> list[Message]:
        if set.get("fan.on") is False:
            # A speed or a preset would start the fan again.
            set = {"fan.on": False}
        return [each.message(set[each.field]) for each in self.in_order if each.field in set]
