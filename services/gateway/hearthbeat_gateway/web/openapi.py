"""Builds an OpenAPI document from a table of permissions and its handlers' signatures."""

import inspect
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from types import UnionType
from typing import Any

from google.protobuf.descriptor import Descriptor
from google.protobuf.message import Message
from pydantic import TypeAdapter
from pydantic.json_schema import JsonSchemaMode
from sse_starlette import EventSourceResponse
from starlette.responses import StreamingResponse

from hearthbeat_gateway.permissions import Need
from hearthbeat_gateway.web import problems, request_parser
from hearthbeat_gateway.web.handler import Handler
from hearthbeat_gateway.web.proto_json import Schema, schema_of
from hearthbeat_model.document import ID_PATTERN

_SCHEMAS = "#/components/schemas/"


class _Schemas:
    """Collects the types that a document uses. `finish` fills in what `refer` handed out."""

    def __init__(self) -> None:
        self._messages: dict[str, Schema] = {}
        self._wanted: dict[tuple[Any, JsonSchemaMode], Schema] = {}

    def refer(self, kind: Any, mode: JsonSchemaMode = "serialization") -> Schema:
        if not isinstance(kind, Descriptor):
            return self._wanted.setdefault((kind, mode), {})
        schema = schema_of(kind, self.refer)
        if kind.name.endswith("Response"):
            return schema
        self._messages[kind.name] = schema
        return {"$ref": _SCHEMAS + kind.name}

    def finish(self) -> dict[str, Schema]:
        found, shared = TypeAdapter.json_schemas(
            [(kind, mode, TypeAdapter(kind)) for kind, mode in self._wanted],
            ref_template=_SCHEMAS + "{model}",
        )
        for key, schema in self._wanted.items():
            schema.update(found[key])
        return dict(sorted({**shared["$defs"], **self._messages}.items()))


def document(
    title: str, scheme: str, needs: Mapping[str, Need], handlers: Mapping[str, Handler]
) -> Schema:
    schemas = _Schemas()
    paths: defaultdict[str, Schema] = defaultdict(dict)
    for key, need in needs.items():
        method, path = key.split()
        paths[path][method.lower()] = _operation(path, handlers[key], schemas) | {
            "security": [] if need in (Need.NOTHING, Need.PHONE) else [{scheme: []}],
            "x-needs": need,
        }
    problem = {problems.MEDIA_TYPE: {"schema": schemas.refer(problems.Problem)}}
    return {
        "openapi": "3.1.0",
        "info": {"title": title, "version": version("hearthbeat")},
        "paths": paths,
        "components": {
            "schemas": schemas.finish(),
            "responses": {"Problem": {"description": "A problem.", "content": problem}},
            "securitySchemes": {scheme: {"type": "http", "scheme": scheme}},
        },
    }


def _operation(path: str, handler: Handler, schemas: _Schemas) -> Schema:
    summary, _, description = (inspect.getdoc(handler.function) or "").partition("\n\n")
    operation = {
        "operationId": handler.function.__name__,
        "tags": [handler.function.__module__.rpartition(".")[2]],
        "summary": summary,
        "description": description,
        "parameters": list(_parameters(path, handler)),
        "responses": {
            str(handler.status.value): {"description": handler.status.phrase}
            | _content(handler.types["return"], schemas),
            "default": {"$ref": "#/components/responses/Problem"},
        },
    }
    if body := handler.types.get("body"):
        operation["requestBody"] = {
            "required": any(field.is_required() for field in body.model_fields.values()),
            "content": {"application/json": {"schema": schemas.refer(body, "validation")}},
        }
    return operation


def _content(kind: type | UnionType | None, schemas: _Schemas) -> Schema:
    if kind is None:
        return {}
    if kind is EventSourceResponse:
        return {"content": {"text/event-stream": {}}}
    if kind is StreamingResponse:
        return {"content": {"application/json": {"schema": {"type": "object"}}}}
    if isinstance(kind, UnionType):  # A document, or the same as CSV.
        return {"content": _content(kind.__args__[0], schemas)["content"] | {"text/csv": {}}}
    schema = schemas.refer(kind.DESCRIPTOR if issubclass(kind, Message) else kind)
    return {"content": {"application/json": {"schema": schema}}}


def _parameters(path: str, handler: Handler) -> Iterator[Schema]:
    for name in re.findall(r"{(\w+)}", path):
        schema: Schema = {"type": "string", "pattern": ID_PATTERN}
        yield {"name": name, "in": "path", "required": True, "schema": schema}
    if query := handler.types.get("query"):
        root = query.model_json_schema()
        for name, field in root["properties"].items():
            yield {"name": name, "in": "query", "schema": request_parser.resolve(root, field)}
    if handler.gateway_keeps_key or "idempotency_key" in handler.types:
        yield {
            "name": "Idempotency-Key",
            "in": "header",
            "description": "A repeat with the same key gets the first answer, and acts no more.",
            "schema": {"type": "string", "maxLength": request_parser.MAX_KEY_LENGTH},
        }
