"""Errors as RFC 9457 problems."""

from collections.abc import Mapping
from http import HTTPStatus

from pydantic import Field
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from hearthbeat_chassis import errors
from hearthbeat_gateway.errors import RateLimited
from hearthbeat_gateway.permissions import DEVELOPER_PREFIX
from hearthbeat_model.document import Document

MEDIA_TYPE = "application/problem+json"


class Problem(Document):
    type: str
    """Always `about:blank`."""
    title: str
    """The phrase of the HTTP status."""
    status: int
    """The HTTP status."""
    detail: str = Field(description="What is wrong, for people. It may be reworded.")
    reason: str = Field(description="What is wrong, for programs. It is stable.")
    field: str | None = Field(None, description="The path of the field at fault: `do[2].thingId`.")


def response(request: Request, problem: errors.Problem) -> Response:
    headers = {}
    if isinstance(problem, RateLimited):
        headers["Retry-After"] = str(problem.seconds)
    if problem.kind is errors.ProblemKind.UNAUTHENTICATED:
        scheme = "Basic" if _is_for_apps(request) else "Bearer"
        headers["WWW-Authenticate"] = f'{scheme} realm="Hearthbeat"'
    return _response(
        HTTPStatus(problem.kind), problem.reason, problem.detail, headers, problem.field
    )


async def no_handler(request: Request, error: Exception) -> Response:
    """The router's own refusals: no such path, or not with this method."""
    assert isinstance(error, HTTPException)
    status = HTTPStatus(error.status_code)
    prefix = DEVELOPER_PREFIX if _is_for_apps(request) else ""
    detail = f"No route has this method and path. {prefix}/openapi.json lists them."
    return _response(status, status.name.lower(), detail, error.headers)


def _is_for_apps(request: Request) -> bool:
    return str(request.scope["path"]).startswith(DEVELOPER_PREFIX)


def _response(
    status: HTTPStatus, reason: str, detail: str, headers: Mapping[str, str] | None, field: str = ""
) -> Response:
    problem = Problem(
        type="about:blank",
        title=status.phrase,
        status=status,
        detail=detail,
        reason=reason,
        field=field or None,
    )
    return Response(problem.model_dump_json(exclude_none=True), status, headers, MEDIA_TYPE)
