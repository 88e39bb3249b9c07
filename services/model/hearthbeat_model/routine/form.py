"""What a routine's JSON Schema tells an editor, under `x-form`. None of it affects validation.

The console draws every kind from its schema. A kind or a field that says nothing here still gets
a form, from its name and its type.
"""

from typing import Literal, TypedDict, Unpack, cast

from pydantic import ConfigDict, Field, JsonValue

Control = Literal[
    "thing", "room", "routine", "member", "exclusions", "set", "fade", "reading", "operator",
    "value", "action", "trigger", "time", "duration", "offset", "lines", "address",
]  # fmt: skip
Group = Literal["Time", "The home", "Things", "Tell", "Flow", "Logic", "Beyond the home"]
GIVEN = "*"
"""In `applies`, any value at all."""


class KindForm(TypedDict, total=False):
    icon: str
    group: Group
    reads: str
    """A sentence with `{field}` in it. A part in `[ ]` is left out unless its fields are given."""
    starts: dict[str, JsonValue]
    """What a new one holds."""
    either: list[str]
    """The fields of which exactly one is given."""
    needs: Literal["owner", "consent"]
    waits: bool


class FieldForm(TypedDict, total=False):
    control: Control
    """For a list or a map, that of each of its values."""
    having: str
    """What an offered thing has: a capability, `fields`, `readings`, or a variable's type."""
    labels: dict[str, str]
    none: str
    """What leaving it out means."""
    example: str
    hint: str
    applies: dict[str, JsonValue]
    """What the other fields must hold for this one to have a meaning."""
    advanced: bool
    required: bool
    """Wherever it applies."""
    literal: bool
    """No template may stand in it."""
    key: str
    """What a map's keys are called."""
    without: list[str]
    """The kinds that this list cannot hold."""


def titled(title: str, **form: Unpack[KindForm]) -> ConfigDict:
    """For a kind's `model_config`."""
    return ConfigDict(json_schema_extra={"x-form": cast("JsonValue", {"title": title, **form})})


def shown(title: str, **form: Unpack[FieldForm]) -> object:
    """For a field's `Annotated`."""
    return Field(title=title, json_schema_extra={"x-form": cast("JsonValue", form)})
