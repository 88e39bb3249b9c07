"""What every document shares: camelCase JSON, frozen values, and text as people type it."""

import re
import unicodedata
from enum import StrEnum
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints, TypeAdapter
from pydantic.alias_generators import to_camel

MAX_NAME_LENGTH = 200
MAX_TEXT_LENGTH = 1000
MAX_ID_LENGTH = 64
ID_PATTERN = r"^[a-z0-9_]+$"


class Document(BaseModel):
    """JSON that people write, so an unknown field is an error."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        allow_inf_nan=False,
        defer_build=True,
    )


class Message(Document):
    """JSON that older or newer programs write, so an unknown field is ignored."""

    model_config = ConfigDict(extra="ignore")

    def encode(self) -> bytes:
        return self.__pydantic_serializer__.to_json(self, exclude_none=True)


class Word(StrEnum):
    """An enum that forgives letter case and surrounding spaces."""

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        return next((word for word in cls if word == str(value).strip().lower()), None)


def by_type(messages: object) -> TypeAdapter[Any]:
    """An adapter that reads any message of a union by its `type`.

    Like the messages, it is built on first use, so a program pays only for those that it needs.
    """
    union: Any = Annotated[messages, Field(discriminator="type")]
    return TypeAdapter(union, config={"defer_build": True})


def is_id(text: str) -> bool:
    return len(text) <= MAX_ID_LENGTH and re.fullmatch(ID_PATTERN, text) is not None


def _one_line(text: str) -> str:
    if any(unicodedata.category(character) == "Cc" for character in text):
        raise ValueError("must be one line of text, without control characters")
    return unicodedata.normalize("NFC", text)


Id = Annotated[str, StringConstraints(pattern=ID_PATTERN, max_length=MAX_ID_LENGTH)]
Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME_LENGTH),
    AfterValidator(_one_line),
]
Text = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True, min_length=1, max_length=MAX_TEXT_LENGTH, pattern=r"^[^\x00]*$"
    ),
]
