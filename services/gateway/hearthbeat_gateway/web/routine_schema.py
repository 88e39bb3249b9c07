"""Serves a routine's JSON Schema as a JavaScript module, for the console's editor."""

from functools import cache

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import Response

from hearthbeat_model.routine import Routine
from hearthbeat_model.template_checks import BUILT_IN, RESERVED

PATH = "/console/core/routine-schema.js"


class _OnlyGivenTitles(GenerateJsonSchema):
    """Pydantic would call `thingId` "Thingid", which the console could not tell from a label."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


@cache
def module(routine: type[BaseModel] = Routine) -> bytes:
    exports = {
        "SCHEMA": routine.model_json_schema(schema_generator=_OnlyGivenTitles),
        "BUILT_IN": BUILT_IN,
        "RESERVED": sorted(RESERVED),
    }
    return b"".join(
        b"export const %s = %s;\n" % (name.encode(), to_json(value))
        for name, value in exports.items()
    )


def serve(_: Request) -> Response:  # Not a coroutine, so the first call runs off the loop.
    return Response(module(), media_type="text/javascript", headers={"Cache-Control": "no-cache"})
