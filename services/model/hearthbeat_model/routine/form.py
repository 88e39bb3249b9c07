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
MenuGroup = Literal["Time", "The home", "Things", "Tell", "Flow", "Logic", "Beyond the home"]
GIVEN = "*"
"""In `applies`, any value at all."""


class KindForm(TypedDict, total=False):
    """How the editor shows one kind of trigger, condition or step."""

    icon: str
    group: MenuGroup
    reads: str
    """A sentence with `{field}` in it. A part in `[ ]` is left out unless its fields are given."""
    starts: dict[str, JsonValue]
    """The values that a newly added entry starts with."""
    either: list[str]
    """The fields of which exactly one is given."""
    needs: Literal["owner", "consent"]
    waits: bool


class FieldForm(TypedDict, total=False):
    """How the editor shows one field."""

    control: Control
    """The control to draw. For a list or a map, the control of each value."""
    having: str
    """What an offered thing has: a capability, `fields`, `readings`, or a variable's type."""
    labels: dict[str, str]
    none: str
    """The words for what leaving the field out means."""
    example: str
    hint: str
    applies: dict[str, JsonValue]
    """What the other fields must hold for this one to have a meaning."""
    advanced: bool
    required: bool
    """The field must be given wherever it applies."""
    literal: bool
    """The field takes no template."""
    key: str
    """What a map's keys are called."""
    without: list[str]
    """The kinds that this list cannot hold."""


def titled(title: str, **form: Unpack[KindForm]) -> ConfigDict:
    """The `model_config` that gives a kind its title and form."""
    return ConfigDict(json_schema_extra={"x-form": cast("JsonValue", {"title": title, **form})})


def shown(title: str, **form: Unpack[FieldForm]) -> object:
    """The `Annotated` metadata that gives a field its title and form."""
    return Field(title=title, json_schema_extra={"x-form": cast("JsonValue", form)})
