"""Probes."""

from typing import Literal

from hearthbeat_gateway.web.route import Call, Routes
from hearthbeat_model.document import Document

routes = Routes()


class Health(Document):
    status: Literal["ok"]
    """Anything else is answered as a problem."""


@routes.add("GET /healthz")
async def check_health(call: Call[None]) -> Health:
    """Whether the process answers."""
    return Health(status="ok")


@routes.add("GET /readyz")
async def check_readiness(call: Call[None]) -> Health:
    """Whether the gateway has the broker, and a database with room to write."""
    call.parts.feed.require_broker()
    await call.database.check()
    return Health(status="ok")
