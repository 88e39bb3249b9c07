"""Reads a request's body and query as documents, or raises a problem that names the bad field."""

import difflib
import json
from collections.abc import Mapping
from functools import cache
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails, from_json
from starlette.requests import Request

from hearthbeat_chassis.errors import INVALID, Problem
from hearthbeat_gateway.errors import BODY_TOO_LARGE, INVALID_JSON, TOO_DEEP
from hearthbeat_gateway.web.proto_json import Schema
from hearthbeat_model.wording import reworded

MAX_BODY_BYTES = 2**20
MAX_DEPTH = 32
MAX_KEY_LENGTH = 200
# A problem quotes at most this many characters of the request's own text.
MAX_QUOTED = 100

_Model = TypeVar("_Model", bound=BaseModel)
_TYPES = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "an object",
}
_NO_NUL = "text without a NUL character"
_PATTERNS = {
    "^[a-z0-9_]+$": "an id as the API gave it, of lower-case letters, digits and underscores",
    r"^[a-z_]+\.[^\s\x00]+$": "a capability and a field, such as light.on",
    "^[A-Za-z][A-Za-z0-9_]*$": "a letter, and then only letters, digits and underscores",
    r"^[^\x00]*$": _NO_NUL,
    r"^[^\x00]+$": f"{_NO_NUL}, and not empty",
}


async def body(request: Request) -> dict[str, Any]:
    return decode(await raw_body(request))


async def raw_body(request: Request) -> bytes:
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise BODY_TOO_LARGE()
    raw = bytearray()
    async for chunk in request.stream():
        raw += chunk
        if len(raw) > MAX_BODY_BYTES:
            raise BODY_TOO_LARGE()
    return bytes(raw)


def decode(raw: bytes) -> dict[str, Any]:
    """Parse a JSON object. An empty body counts as an empty object."""
    try:
        text = raw.decode(json.detect_encoding(raw)).strip()
        value = from_json(text or "{}", allow_inf_nan=False)
    except ValueError as error:
        if str(error).startswith("recursion limit"):
            raise TOO_DEEP(limit=MAX_DEPTH) from None
        raise INVALID_JSON(why=error) from None
    level = [value]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            if isinstance(parent, dict | list)
            for child in (parent.values() if isinstance(parent, dict) else parent)
        ]
    if any(isinstance(child, dict | list) for child in level):
        raise TOO_DEEP(limit=MAX_DEPTH)
    if not isinstance(value, dict):
        raise INVALID_JSON(why="it does not begin with {")
    return value


def query(request: Request) -> dict[str, str]:
    """Parse the query. Starlette would accept bad UTF-8, and put in a replacement character."""
    try:
        text = request.scope["query_string"].decode()
        return dict(parse_qsl(text, keep_blank_values=True, errors="strict"))
    except UnicodeDecodeError:
        raise INVALID(why="The query must be UTF-8 text, percent-encoded.") from None


def idempotency_key(request: Request) -> str:
    key = request.headers.get("idempotency-key", "").strip()
    if len(key) > MAX_KEY_LENGTH:
        raise INVALID("Idempotency-Key", why=f"must be {MAX_KEY_LENGTH} characters at most")
    return key


def document(model: type[_Model], value: Mapping[str, Any]) -> _Model:
    try:
        return model.model_validate(value, by_alias=True, by_name=False, extra="forbid")
    except ValidationError as error:
        faults = error.errors(include_url=False, include_input=False)
        # A misspelt field is also a missing one, and the spelling is what needs mending.
        first = next((fault for fault in faults if fault["type"] == "extra_forbidden"), faults[0])
        raise _problem(_schema(model), first) from None


@cache
def _schema(model: type[BaseModel]) -> Schema:
    return model.model_json_schema()


def _problem(root: Schema, fault: ErrorDetails) -> Problem:
    """Word a validation error as a problem, with the path of its field.

    Pydantic's location mixes fields with the names of a union's arms. The schema tells them apart.
    """
    path, parent, node = "", root, root
    for part in fault["loc"]:
        if "discriminator" in node:
            node = resolve(root, {"$ref": node["discriminator"]["mapping"].get(part, "")})
        elif "oneOf" in node:  # A plain value, or a template in its place.
            node = resolve(root, node["oneOf"][part == "computed"])
        elif isinstance(part, int):
            path, node = f"{path}[{part}]", resolve(root, node.get("items", {}))
        elif node.get("type") == "object":
            path, parent = f"{path}.{part[:MAX_QUOTED]}", node
            node = resolve(root, node.get("properties", {}).get(part) or _values(node))
    path = path.removeprefix(".")

    match fault["type"]:
        case "extra_forbidden":
            fields = list(parent["properties"])
            near = difflib.get_close_matches(str(fault["loc"][-1])[:MAX_QUOTED], fields, 1)
            offered = f"use {', '.join(fields)}" if fields else "this route takes none"
            hint = f"did you mean {near[0]}?" if near else offered
            return INVALID(path, why=f"is not a field that can be given here; {hint}")
        case "union_tag_invalid" | "union_tag_not_found":
            tag, kinds = node["discriminator"]["propertyName"], node["discriminator"]["mapping"]
            return INVALID(f"{path}.{tag}", why=f"must be one of {', '.join(kinds)}")
        case "missing":
            return INVALID(path, why=f"is required, and must be {_expected(node)}")
        case "timezone_aware" | "datetime_parsing" | "datetime_from_date_parsing":
            return INVALID(path, why="must be a time with its zone, such as 2030-01-31T18:00:00Z")
        case "string_pattern_mismatch" if shape := _PATTERNS.get(fault["ctx"]["pattern"]):
            return INVALID(path, why=f"must be {shape}")
        case kind if kind == "enum" or kind.endswith("_type"):
            return INVALID(path, why=f"must be {_expected(node)}")
        case _:
            return INVALID(path, why=reworded(fault["msg"]))


def _values(node: Schema) -> Schema:
    values = next(
        iter(node.get("patternProperties", {}).values()), node.get("additionalProperties")
    )
    return values if isinstance(values, dict) else {}


def resolve(root: Schema, node: Schema) -> Schema:
    """The schema that a node stands for, after following `$ref` and dropping an optional's null."""
    if "$ref" in node:
        return resolve(root, root["$defs"].get(node["$ref"].rpartition("/")[2], {}))
    arms = [arm for arm in node.get("anyOf", ()) if arm.get("type") != "null"]
    return resolve(root, arms[0]) if len(arms) == 1 else node


def _expected(node: Schema) -> str:
    if "oneOf" in node and "discriminator" not in node:
        node = node["oneOf"][0]
    if "enum" in node:
        return f"one of {', '.join(node['enum'])}"
    arms = [arm.get("type", "object") for arm in node.get("anyOf", [node])]
    return ", or ".join(_TYPES[arm] for arm in arms if arm in _TYPES)
