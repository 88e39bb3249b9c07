"""Serves the model's table of fields as a JavaScript module that the console imports."""

from functools import cache

from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import Response

from hearthbeat_model.fields import FIELDS

PATH = "/console/core/field-table.js"


@cache
def _module() -> bytes:
    return b"export const ROWS = " + to_json(list(FIELDS.values())) + b";\n"


async def serve(_: Request) -> Response:
    return Response(_module(), media_type="text/javascript", headers={"Cache-Control": "no-cache"})
