"""The ASGI application: the handlers in the permission tables, OpenAPI, and the console's files."""

import os
from collections import defaultdict
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path

from pydantic_core import to_json
from starlette import routing
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from hearthbeat_gateway.handlers import (
    accounts,
    apps,
    audit,
    developer,
    devices,
    factory,
    fleet,
    health,
    homes,
    invitations,
    notifications,
    oidc,
    own_data,
    own_targets,
    own_things,
    readings,
    rehearsals,
    resets,
    routines,
    set_aside,
    sign_ups,
    things,
    tokens,
    webhooks,
)
from hearthbeat_gateway.permissions import APPLICATION, DEVELOPER, DEVELOPER_PREFIX, Need
from hearthbeat_gateway.web import field_table, openapi, problems, routine_schema
from hearthbeat_gateway.web.dispatch import dispatch
from hearthbeat_gateway.web.handler import GatewayParts, Handler

CONSOLE = Path(__file__).parents[1] / "console"
HANDLERS = {
    **health.handlers,
    **accounts.handlers,
    **tokens.handlers,
    **oidc.handlers,
    **sign_ups.handlers,
    **resets.handlers,
    **invitations.handlers,
    **own_targets.handlers,
    **homes.handlers,
    **devices.handlers,
    **factory.handlers,
    **fleet.handlers,
    **things.handlers,
    **own_things.handlers,
    **readings.handlers,
    **routines.handlers,
    **rehearsals.handlers,
    **notifications.handlers,
    **set_aside.handlers,
    **webhooks.handlers,
    **apps.handlers,
    **audit.handlers,
    **own_data.handlers,
    **developer.handlers,
}


class _Console(StaticFiles):
    def file_response(
        self,
        full_path: str | os.PathLike[str],
        stat_result: os.stat_result,
        scope: Scope,
        status_code: int = 200,
    ) -> Response:
        response = super().file_response(full_path, stat_result, scope, status_code)
        # So a browser never mixes the files of two versions.
        response.headers["Cache-Control"] = "no-cache"
        return response

    async def index(self, request: Request) -> Response:
        return await self.get_response("index.html", request.scope)


def build(parts: GatewayParts) -> Starlette:
    paths: defaultdict[str, dict[str, tuple[Handler, Need]]] = defaultdict(dict)
    for key, need in {**APPLICATION, **DEVELOPER}.items():
        method, path = key.split()
        paths[path][method] = (HANDLERS[key], need)
    console = _Console(directory=CONSOLE, check_dir=False)
    app = Starlette(
        routes=[
            *(
                routing.Route(path, partial(dispatch, parts, path, methods), methods=list(methods))
                for path, methods in paths.items()
            ),
            _described("", "Hearthbeat", "bearer", APPLICATION),
            _described(DEVELOPER_PREFIX, "Hearthbeat Developer gateway", "basic", DEVELOPER),
            routing.Route("/", console.index),
            routing.Route(field_table.PATH, field_table.serve),
            routing.Route(routine_schema.PATH, routine_schema.serve),
            routing.Mount("/console", console),
        ],
        exception_handlers={HTTPException: problems.no_handler},
    )
    app.router.redirect_slashes = False
    if origins := parts.account_settings.cors_origins:
        # Callers send a token and never a cookie, so no credentials are allowed.
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["*"],
        )
    return app


def _described(prefix: str, title: str, scheme: str, needs: Mapping[str, Need]) -> routing.Route:
    @cache
    def text() -> bytes:
        return to_json(openapi.document(title, scheme, needs, HANDLERS))

    def serve(_: Request) -> Response:  # Not a coroutine, so the first call runs off the loop.
        return Response(text(), media_type="application/json")

    return routing.Route(f"{prefix}/openapi.json", serve)
