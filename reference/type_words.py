"""A JSON Schema's type, limits and default, in a few words."""

import json
from collections.abc import Callable
from typing import Any

from reference.markdown import code

Schema = dict[str, Any]
Named = Callable[[Schema], str | None]
"""Gives the words for a schema that has a name, such as a link to its section."""

_FORMATS = {"date-time": "timestamp", "time": "time of day", "path": "path", "password": "secret"}


def type_words(schema: Schema, named: Named) -> str:
    if name := named(schema):
        return name
    if parts := schema.get("anyOf") or schema.get("oneOf"):
        # A null that is the default only means that the field was left out.
        said = [it for it in parts if "default" not in schema or it.get("type") != "null"]
        if {"type": "number"} in said:
            said = [it for it in said if it != {"type": "integer"}]
        return " or ".join(dict.fromkeys(type_words(part, named) for part in said))
    if "enum" in schema or "const" in schema:
        return code(*schema.get("enum") or [schema["const"]])
    match schema.get("type"):
        case "array":
            size = _range(schema.get("minItems"), schema.get("maxItems"))
            if "items" not in schema:
                return "empty list" if schema.get("maxItems") == 0 else f"list{size}"
            return f"list{size} of {type_words(schema['items'], named)}"
        case "object":
            size = _range(schema.get("minProperties"), schema.get("maxProperties"))
            values = [*schema.get("patternProperties", {}).values()]
            inner = values[0] if values else schema.get("additionalProperties")
            if isinstance(inner, dict):
                return f"map{size} of {type_words(inner, named)}"
            return f"object{size}"
        case "string":
            shortest = schema.get("minLength", 0)
            size = _range(shortest if shortest > 1 else None, schema.get("maxLength"))
            return _FORMATS.get(schema.get("format", ""), "text") + size
        case "integer" | "number" as kind:
            if (floor := schema.get("exclusiveMinimum")) is not None:
                return f"{kind} (over {floor:,.10g})"
            return f"{kind}{_range(schema.get('minimum'), schema.get('maximum'))}"
        case None:
            return "any JSON"
        case kind:
            return str(kind)


def default_words(field: Schema, *, required: bool) -> str:
    if required:
        return "required"
    if (default := field.get("default")) in (None, "", [], {}):
        return ""
    return code(default if isinstance(default, str) else json.dumps(default))


def _range(low: float | None, high: float | None) -> str:
    if low is None:
        return "" if high is None else f" (≤ {high:,.16g})"
    return f" (≥ {low:,.16g})" if high is None else f" ({low:,.16g} to {high:,.16g})"
