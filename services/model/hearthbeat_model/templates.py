"""A value that the hub works out when it is needed, and where such values can stand."""

import json
from collections.abc import Iterator
from typing import Annotated, TypeAlias, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    Discriminator,
    Field,
    JsonValue,
    StringConstraints,
    Tag,
)

from hearthbeat_model.document import Document

LONGEST_TEMPLATE = 2000
LARGEST_DATA = 4096
DEEPEST_DATA = 8

_T = TypeVar("_T")

TemplateSource = Annotated[
    str,
    StringConstraints(min_length=1, max_length=LONGEST_TEMPLATE, pattern=r"^[^\x00]*$"),
    Field(
        description="Jinja, such as {{ hall.temperature > 20 }}.",
        json_schema_extra={"format": "template"},
    ),
]
Identifier = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_]*$", max_length=40)]
"""A name that a template can read."""


class Template(Document):
    template: TemplateSource
    """The template's source, such as `{{ hall.temperature }}`."""


def _form(value: object) -> str:
    return "computed" if isinstance(value, dict | Template) else "plain"


Computable: TypeAlias = Annotated[
    Annotated[_T, Tag("plain")] | Annotated[Template, Tag("computed")], Discriminator(_form)
]


def source_of(data: JsonValue) -> str | None:
    """Inside `Data`, an object whose only key is `template` is a template."""
    if isinstance(data, dict) and len(data) == 1 and isinstance(text := data.get("template"), str):
        return text
    return None


def _depth(data: JsonValue) -> int:
    if not isinstance(data, dict | list):
        return 0
    return 1 + max(map(_depth, data.values() if isinstance(data, dict) else data), default=0)


def _small(data: JsonValue) -> JsonValue:
    try:
        text = json.dumps(data, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
        size = len(text.encode())
    except ValueError:
        raise ValueError("must hold only finite numbers and whole characters") from None
    if size > LARGEST_DATA:
        raise ValueError(f"must be at most {LARGEST_DATA} bytes as JSON")
    if _depth(data) > DEEPEST_DATA:
        raise ValueError(f"must be nested at most {DEEPEST_DATA} deep")
    if any(not 0 < len(source) <= LONGEST_TEMPLATE for _, source in templates_in(data)):
        raise ValueError(f"must hold only templates of 1 to {LONGEST_TEMPLATE} characters")
    return data


SMALL = AfterValidator(_small)
Data = Annotated[JsonValue, SMALL]
"""Any JSON, with templates in place of any of its values."""


def templates_in(value: object, path: str = "") -> Iterator[tuple[str, str]]:
    """The path and the source of every template in a document, or in any part of one."""
    if isinstance(value, BaseModel):
        for name, field in type(value).model_fields.items():
            part = getattr(value, name)
            if name == "template":
                yield path if isinstance(value, Template) else f"{path}.template".lstrip("."), part
            else:
                yield from templates_in(part, f"{path}.{field.alias or name}".lstrip("."))
    elif isinstance(value, dict):
        if (source := source_of(value)) is not None:
            yield path, source
        else:
            for key, part in value.items():
                yield from templates_in(part, f"{path}.{key}")
    elif isinstance(value, list | tuple):
        for index, part in enumerate(value):
            yield from templates_in(part, f"{path}[{index}]")
