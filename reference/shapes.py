"""Every body, query and answer of the API as JSON Schema, with its fields' descriptions."""

from collections.abc import Collection, Iterator
from types import UnionType
from typing import Any, get_args

from google.protobuf.descriptor import Descriptor
from google.protobuf.message import Message
from pydantic import BaseModel, TypeAdapter
from pydantic.alias_generators import to_camel
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core.core_schema import ModelSchema

from hearthbeat_gateway.web import app, problems, proto_json
from hearthbeat_model.document import ID_PATTERN
from hearthbeat_model.routine import Condition, Routine, Step, Trigger
from reference import descriptions
from reference.markdown import Page, anchor, code, prose
from reference.type_words import Schema, default_words, type_words

ROUTINES_FILE, RESOURCES_FILE = "routines.md", "resources.md"
UNIONS: dict[str, Any] = {"trigger": Trigger, "condition": Condition, "step": Step}
# A description of these could only repeat the name.
_SELF_EVIDENT = {"id", "name", "propertyId", "createdAt"}


class DescribedSchema(GenerateJsonSchema):
    """Adds each field's docstring, and the names of the model's base classes."""

    def model_schema(self, schema: ModelSchema) -> Schema:
        made, model = super().model_schema(schema), schema["cls"]
        for name, field in model.model_fields.items():
            if (shown := made.get("properties", {}).get(field.alias or name)) is not None:
                shown["description"] = descriptions.of_field(model, name)
        return made | {"x-bases": [base.__name__ for base in model.__mro__[1:]]}


class Shapes:
    def __init__(self) -> None:
        self._wanted: dict[Any, Schema] = {}
        self._messages: dict[str, Schema] = {}
        self.of_handlers = {
            key: {part: self._refer(it.types.get(part)) for part in ("query", "body", "return")}
            for key, it in app.HANDLERS.items()
        }
        self.problem, self.routine = self._refer(problems.Problem), self._refer(Routine)
        self.unions = {word: self._model(union) for word, union in UNIONS.items()}
        found, shared = TypeAdapter.json_schemas(
            [(kind, "validation", TypeAdapter(kind)) for kind in self._wanted],
            ref_template="{model}",
            schema_generator=DescribedSchema,
        )
        for kind, schema in self._wanted.items():
            schema.update(found[kind, "validation"])
        self.by_name: dict[str, Schema] = shared["$defs"] | self._messages
        self.in_routines = self.reached_from(self.routine)

    def reached_from(self, *schemas: Schema) -> set[str]:
        """The names of the shapes with a table of their own that these schemas lead to."""
        seen: set[str] = set()
        waiting = list(_references(list(schemas)))
        while waiting:
            if (name := waiting.pop()) not in seen:
                seen.add(name)
                waiting += _references(self.by_name[name])
        return {name for name in seen if _has_table(self.by_name[name])}

    def words(self, schema: Schema, file: str) -> str:
        """A type, with links that work from this file."""

        def link(text: str, target: str, heading: str) -> str:
            return f"[{text}]({'' if target == file else target}{anchor(heading)})"

        def named(part: Schema) -> str | None:
            if part.get("pattern") == ID_PATTERN:
                return "id"
            for word, union in self.unions.items():
                if set(_references(part.get("oneOf", []))) == set(_references(union)):
                    return link(word, ROUTINES_FILE, f"{word}s")
            if (name := part.get("$ref")) is None:
                return None
            if _has_table(shape := self.by_name[name]):
                return link(
                    name, ROUTINES_FILE if name in self.in_routines else RESOURCES_FILE, name
                )
            if _is_page(shape):
                return f"page of {type_words(shape['properties']['items']['items'], named)}"
            return type_words(shape, named)

        return type_words(schema, named)

    def write_fields(
        self, page: Page, name: str, *, is_input: bool, omit: Collection[str] = ()
    ) -> None:
        shape = self.by_name[name]
        fields = {key: it for key, it in shape["properties"].items() if key not in omit}
        bases = (it for it in shape["x-bases"] if it != name and it in self.by_name)
        if base := next((it for it in bases if _has_table(self.by_name[it])), None):
            inherited = self.by_name[base]["properties"]
            fields = {key: it for key, it in fields.items() if inherited.get(key) != it}
            page.add(f"It has the fields of {self.words({'$ref': base}, page.file)}.")
        # NewDevice and DevicePatch need not say again what a Device's fields mean.
        whole = self.by_name.get(name.removeprefix("New").removesuffix("Patch"), shape)
        rows = []
        for key, field in fields.items():
            said = field["description"] or whole["properties"].get(key, {}).get("description")
            default = default_words(field, required=key in shape.get("required", ()))
            meaning = page.described(key, said) if said or key not in _SELF_EVIDENT else ""
            rows.append([code(key), self.words(field, page.file), default * is_input, meaning])
        page.table(["Field", "Type", "Default", "Meaning"], rows)

    def write_section(self, page: Page, name: str, level: int, *, is_input: bool) -> None:
        page.heading(name, level)
        page.add(prose(self.by_name[name].get("description", "")))
        self.write_fields(page, name, is_input=is_input)

    def _refer(self, kind: Any) -> Schema:
        """The schema of a handler's query, body or answer. Empty if that is not a JSON document."""
        if isinstance(kind, UnionType):  # A document, or the same as CSV.
            kind = get_args(kind)[0]
        if kind is not None and issubclass(kind, Message):
            return self._inner(kind.DESCRIPTOR)
        return self._model(kind) if kind is not None and issubclass(kind, BaseModel) else {}

    def _model(self, kind: Any) -> Schema:
        """The model's schema, which stays empty until all the models have been collected."""
        return self._wanted.setdefault(kind, {})

    def _inner(self, kind: Any) -> Schema:
        if not isinstance(kind, Descriptor):
            return self._model(kind)
        schema, bases = proto_json.schema_of(kind, self._inner), []
        if "allOf" in schema:
            base, schema = schema["allOf"]
            bases = [base["$ref"]]
        if "properties" not in schema:
            return schema
        comments = {
            to_camel(it.name.removesuffix("_json")): descriptions.of_proto(it.full_name)
            for it in kind.fields
        }
        # A model's schema is filled in later, so it is wrapped and not copied.
        fields = {
            key: {"anyOf": [it], "description": comments[key]}
            for key, it in schema["properties"].items()
        }
        if _is_page(schema):
            fields = schema["properties"]
        self._messages[kind.name] = {"properties": fields, "x-bases": bases}
        return {"$ref": kind.name}


def _is_page(shape: Schema) -> bool:
    return list(shape.get("properties", ())) == ["items", "nextPageToken"]


def _has_table(shape: Schema) -> bool:
    return "properties" in shape and not _is_page(shape)


def _references(schema: object) -> Iterator[str]:
    if isinstance(schema, dict):
        if "$ref" in schema:
            yield schema["$ref"]
        schema = list(schema.values())
    if isinstance(schema, list):
        for part in schema:
            yield from _references(part)
