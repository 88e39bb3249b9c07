"""A variable as the household defines it."""

import json
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, Field, StringConstraints, ValidationInfo, field_validator

from hearthbeat_model.document import Document, Word
from hearthbeat_model.field_row import LARGEST_NUMBER, LONGEST_CHOICE, is_one_line
from hearthbeat_model.own_things import VALUE
from hearthbeat_model.state import FieldType, Limit, Value
from hearthbeat_model.typed_input import NOT_A_BOOLEAN
from hearthbeat_model.wanted_state import as_held, choice_for, misfit

MOST_CHOICES = 100
MOST_CHOICE_BYTES = 8192
LONGEST_UNIT = 12


def _up_to(length: int) -> StringConstraints:
    return StringConstraints(strip_whitespace=True, min_length=1, max_length=length)


def _one_line(text: str) -> str:
    if not is_one_line(text):
        raise ValueError("must be one line of text, without control characters")
    return text


Bound = Annotated[float, Field(ge=-LARGEST_NUMBER, le=LARGEST_NUMBER), NOT_A_BOOLEAN]
Unit = Annotated[str, _up_to(LONGEST_UNIT), AfterValidator(_one_line)]
Choice = Annotated[str, _up_to(LONGEST_CHOICE), AfterValidator(_one_line)]
Choices = Annotated[tuple[Choice, ...], Field(min_length=1, max_length=MOST_CHOICES)]


class VariableType(Word):
    BOOLEAN = "boolean"
    NUMBER = "number"
    TEXT = "text"
    CHOICE = "choice"
    TIME = "time"


class Variable(Document):
    type: VariableType
    """What it holds."""
    choices: Choices | None = Field(None, validate_default=True)
    """The words that a `choice` may hold."""
    min: Bound | None = None
    """The lowest value of a `number`."""
    max: Bound | None = None
    """The highest value of a `number`."""
    unit: Unit | None = None
    """The unit of a `number`."""
    initial: Value
    """Its value until something sets it."""

    @property
    def limit(self) -> Limit:
        return _limit(vars(self))

    @field_validator("choices")
    @classmethod
    def _for_a_choice(
        cls, choices: tuple[str, ...] | None, info: ValidationInfo
    ) -> tuple[str, ...] | None:
        if (info.data.get("type") is VariableType.CHOICE) != (choices is not None):
            raise ValueError("is only for the type choice" if choices else "is needed for a choice")
        for place, choice in enumerate(choices or ()):
            if choices and choice_for(choice, Limit(choices=choices[:place])) is not None:
                raise ValueError(f"has {choice!r} twice; letter case does not count")
        if len(json.dumps(choices, ensure_ascii=False).encode()) > MOST_CHOICE_BYTES:
            raise ValueError(f"must come to {MOST_CHOICE_BYTES // 1024} KiB at most")
        return choices

    @field_validator("min", "max", "unit")
    @classmethod
    def _for_a_number(cls, given: float | str | None, info: ValidationInfo) -> float | str | None:
        if given is not None and info.data.get("type") is not VariableType.NUMBER:
            raise ValueError("is only for the type number")
        low = info.data.get("min")
        if isinstance(given, float) and low is not None and given <= low:
            raise ValueError("must be more than min")
        return given

    @field_validator("initial")
    @classmethod
    def _of_its_type(cls, initial: Value, info: ValidationInfo) -> Value:
        if "type" not in info.data:
            return initial
        limit, value = _limit(info.data), initial.strip() if isinstance(initial, str) else initial
        if limit.type is FieldType.BOOLEAN and not isinstance(value, bool):
            raise ValueError("must be true or false")
        if takes := misfit(VALUE, value, limit):
            raise ValueError(f"must be {takes}")
        return as_held(value, limit)


class VariablePatch(Document):
    """What can change of a variable. Null removes `min`, `max` or `unit`."""

    choices: Choices | None = None
    min: Bound | None = None
    max: Bound | None = None
    unit: Unit | None = None


def _limit(parts: Mapping[str, Any]) -> Limit:
    type = FieldType.TEXT if parts["type"] is VariableType.CHOICE else FieldType(parts["type"])
    return Limit(type=type, **{name: parts.get(name) for name in VariablePatch.model_fields})
