"""The ASGI application: the routes in the tables of permissions, their documents, the console."""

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

from hearthbeat_gateway.permissions import APPLICATION, DEVELOPER, DEVELOPER_PREFIX, Need
from hearthbeat_gateway.routes import (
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
from hearthbeat_gateway.web import field_table, openapi, problems, routine_schema
from hearthbeat_gateway.web.dispatch import dispatch
from hearthbeat_gateway.web.route import Parts, Route

CONSOLE = Path(__file__).parents[1] / "console"
ROUTES = {
    **health.routes,
    **accounts.routes,
    **tokens.routes,
    **oidc.routes,
    **sign_ups.routes,
    **resets.routes,
    **invitations.routes,
    **own_targets.routes,
    **homes.routes,
    **devices.routes,
    **factory.routes,
    **fleet.routes,
    **things.routes,
    **own_things.routes,
    **readings.routes,
    **routines.routes,
    **rehearsals.routes,
    **notifications.routes,
    **set_aside.routes,
    **webhooks.routes,
    **apps.routes,
    **audit.routes,
    **own_data.routes,
    **developer.routes,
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
        response.headers["Cache-Control"] = "no-cache"  # Never half of one version, half another.
        return response

    async def index(self, request: Request) -> Response:
        return await self.get_response("index.html", request.scope)


def build(parts: Parts) -> Starlette:
    paths: defaultdict[str, dict[str, tuple[Route, Need]]] = defaultdict(dict)
    for key, need in {**APPLICATION, **DEVELOPER}.items():
        method, path = key.split()
        paths[path][method] = (ROUTES[key], need)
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
        exception_handlers={HTTPException: problems.no_route},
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
        return to_json(openapi.document(title, scheme, needs, ROUTES))

    def serve(_: Request) -> Response:  # Not a coroutine, so the first call runs off the loop.
        return Response(text(), media_type="application/json")

    return routing.Route(f"{prefix}/openapi.json", serve)
