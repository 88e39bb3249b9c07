"""Health and readiness probes."""

from typing import Literal

from hearthbeat_gateway.web.handler import Call, Handlers
from hearthbeat_model.document import Document

handlers = Handlers()


class Health(Document):
    status: Literal["ok"]
    """Always `ok`, since a failure is answered as a problem."""


@handlers.add("GET /healthz")
async def check_health(call: Call[None]) -> Health:
    """Whether the process answers."""
    return Health(status="ok")


@handlers.add("GET /readyz")
async def check_readiness(call: Call[None]) -> Health:
    """Whether the gateway has the broker, and a database with room to write."""
    call.parts.feed.require_broker()
    await call.database.check()
    return Health(status="ok")
