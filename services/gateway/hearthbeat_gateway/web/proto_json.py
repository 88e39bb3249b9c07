"""Protobuf messages as the API's JSON, and the JSON Schema of that, both from the descriptors.

Names are camelCase, enums are lower-case words, times are RFC 3339, an absent field is null and
`foo_json` is embedded as `foo`. A `*Response` that begins with one resource is that resource, with
any further fields beside its own.
"""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import cache
from operator import attrgetter
from typing import Any, TypeAlias

from google.protobuf.descriptor import Descriptor, EnumDescriptor, FieldDescriptor
from google.protobuf.message import Message
from pydantic import GetPydanticSchema, JsonValue
from pydantic.alias_generators import to_camel, to_snake
from pydantic_core import from_json, to_json

from hearthbeat_model.connectors import Job
from hearthbeat_model.document import Word
from hearthbeat_model.rehearsal import Rehearsal
from hearthbeat_model.routine import Match, Routine, SavedRoutine
from hearthbeat_model.run import Run
from hearthbeat_model.state import FieldLimits, State
from hearthbeat_model.variables import Variable

Schema: TypeAlias = dict[str, Any]
Refer: TypeAlias = Callable[[Any], Schema]
"""Gives the schema of a message's descriptor, or of a type that Pydantic knows."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TIMESTAMP = "google.protobuf.Timestamp"
_JSON = "_json"
# What each `*_json` field holds, by its name or, where that is not enough, with its message's.
_EMBEDDED: dict[str, Any] = {
    "telemetry_json": dict[str, JsonValue],
    "state_json": State,
    "limits_json": FieldLimits,
    "variable_json": Variable,
    "routine_json": SavedRoutine,
    "masked_json": Routine,
    "run_json": Run,
    "rehearsal_json": Rehearsal,
    "match_json": Match,
    "ListRoutinesResponse.items_json": SavedRoutine,
    "ListRunsResponse.items_json": Run,
    "TakeJobsResponse.items_json": Job,
}
# These fields were published before they could be absent, so an empty one stands for null.
_NULL_WHEN_EMPTY = {"hearthbeat.ingest.v1.Device.property_id"}
_SCALARS = {
    FieldDescriptor.CPPTYPE_BOOL: "boolean",
    FieldDescriptor.CPPTYPE_STRING: "string",
    FieldDescriptor.CPPTYPE_DOUBLE: "number",
    FieldDescriptor.CPPTYPE_INT32: "integer",
    FieldDescriptor.CPPTYPE_INT64: "integer",
}


def render(message: Message) -> bytes:
    return to_json(_converter(message.DESCRIPTOR)(message), inf_nan_mode="null")


def schema_of(message: Descriptor, refer: Refer) -> Schema:
    resource, fields = _split(message)
    own = {
        "type": "object",
        "properties": {_name(field): _field_schema(field, refer) for field in fields},
        "required": [_name(field) for field in fields],
    }
    if resource is None:
        return own
    inner = _value_schema(resource, refer)
    return {"allOf": [inner, own]} if fields else inner


def words_of(enum: EnumDescriptor) -> GetPydanticSchema:
    """Annotates a `Word` in a request as one of this enum's values. Its `name` is protobuf's."""
    members = {enum.values_by_number[number].name: word for number, word in _words(enum)}
    words = Word(enum.name, members)  # type: ignore[call-arg]
    return GetPydanticSchema(lambda _, handler: handler(words))


def _words(enum: EnumDescriptor) -> Iterator[tuple[int, str]]:
    prefix = f"{to_snake(enum.name)}_"
    return ((v.number, v.name.lower().removeprefix(prefix)) for v in enum.values if v.number)


def _name(field: FieldDescriptor) -> str:
    return to_camel(field.name.removesuffix(_JSON))


def _map_value(field: FieldDescriptor) -> FieldDescriptor | None:
    entry = field.message_type
    return entry.fields_by_name["value"] if entry and entry.GetOptions().map_entry else None


def _split(message: Descriptor) -> tuple[FieldDescriptor | None, list[FieldDescriptor]]:
    first, *others = message.fields
    is_resource = not first.is_repeated and (first.message_type or first.name.endswith(_JSON))
    if message.name.endswith("Response") and is_resource:
        return first, others
    return None, [first, *others]


@cache
def _converter(message: Descriptor) -> Callable[[Any], Any]:
    """A function that converts messages of this type.

    The descriptor is examined once, here, so that a page of 1,000 messages only reads their fields.
    """
    resource, fields = _split(message)
    readers = [(_name(field), _reader(field)) for field in fields]

    def convert(value: Any) -> dict[str, Any]:
        return {name: read(value) for name, read in readers}

    if resource is None:
        return convert
    read_resource = _reader(resource)
    return lambda value: read_resource(value) | convert(value)


def _reader(field: FieldDescriptor) -> Callable[[Any], Any]:
    name, get = field.name, attrgetter(field.name)
    if _map_value(field):
        return lambda message: dict(get(message))
    if field.full_name in _NULL_WHEN_EMPTY:
        return lambda message: get(message) or None
    convert = _value_converter(field)
    if field.is_repeated:
        return lambda message: list(map(convert, get(message)) if convert else get(message))
    read: Callable[[Any], Any] = (lambda message: convert(get(message))) if convert else get
    if field.has_presence:
        return lambda message: read(message) if message.HasField(name) else None
    return read


def _value_converter(field: FieldDescriptor) -> Callable[[Any], Any] | None:
    if field.name.endswith(_JSON):
        return from_json
    if field.enum_type:
        return dict(_words(field.enum_type)).get
    if field.message_type is None:
        return None
    if field.message_type.full_name == _TIMESTAMP:
        return lambda stamp: _EPOCH + timedelta(0, stamp.seconds, stamp.nanos // 1000)
    return _converter(field.message_type)


def _field_schema(field: FieldDescriptor, refer: Refer) -> Schema:
    if value := _map_value(field):
        return {"type": "object", "additionalProperties": _value_schema(value, refer)}
    schema = _value_schema(field, refer)
    if field.is_repeated:
        return {"type": "array", "items": schema}
    may_be_null = field.has_presence or field.full_name in _NULL_WHEN_EMPTY
    return {"anyOf": [schema, {"type": "null"}]} if may_be_null else schema


def _value_schema(field: FieldDescriptor, refer: Refer) -> Schema:
    if field.name.endswith(_JSON):
        in_full = ".".join(field.full_name.split(".")[-2:])
        return refer(_EMBEDDED.get(in_full) or _EMBEDDED[field.name])
    if field.enum_type:
        return {"type": "string", "enum": [word for _, word in _words(field.enum_type)]}
    if field.message_type is None:
        return {"type": _SCALARS[field.cpp_type]}
    if field.message_type.full_name == _TIMESTAMP:
        return {"type": "string", "format": "date-time"}
    return refer(field.message_type)
