"""What a handler returned, and the response that it becomes."""

from dataclasses import dataclass
from functools import cached_property
from http import HTTPStatus
from typing import Any, Self

from google.protobuf.message import Message
from pydantic import BaseModel
from pydantic_core import from_json
from starlette.responses import Response

from hearthbeat_gateway.web.proto_json import render

NO_STORE = {"Cache-Control": "no-store"}
_JSON = "application/json"
_HOME_PREFIX = "prp_"


@dataclass(frozen=True)
class HandlerAnswer:
    value: object
    response: Response

    @classmethod
    def of(cls, value: object, status: HTTPStatus) -> Self:
        match value:
            case Message():
                return cls(value, Response(render(value), status, NO_STORE, _JSON))
            case BaseModel():
                return cls(value, Response(value.model_dump_json(), status, NO_STORE, _JSON))
            case Response():
                return cls(value, value)
            case _:
                return cls(value, Response(status_code=status))

    def text(self, field: str) -> str | None:
        """A field at the top of the JSON, if it is there and is text."""
        value = self._fields.get(field)
        return value if isinstance(value, str) and value else None

    @property
    def home_id(self) -> str | None:
        """The id of the home that the answer shows, or that the resource in the answer is in."""
        id = self.text("id") or ""
        return id if id.startswith(_HOME_PREFIX) else self.text("propertyId")

    @cached_property
    def _fields(self) -> dict[str, Any]:
        is_json = self.response.media_type == _JSON and hasattr(self.response, "body")
        document = from_json(bytes(self.response.body)) if is_json else None
        return document if isinstance(document, dict) else {}
