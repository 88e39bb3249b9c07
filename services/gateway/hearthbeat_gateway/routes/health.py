"""Probes."""

from typing import Literal

from sqlalchemy import select

from hearthbeat_gateway.web.route import Call, Routes
from hearthbeat_model.document import Document

routes = Routes()


class Health(Document):
    status: Literal["ok"]


@routes.add("GET /healthz")
async def check_health(call: Call[None]) -> Health:
    """Whether the process answers."""
    return Health(status="ok")


@routes.add("GET /readyz")
async def check_readiness(call: Call[None]) -> Health:
    """Whether the gateway has its database and the broker."""
    call.parts.feed.require_broker()
    async with call.database.read() as connection:
        await connection.execute(select(1))
    return Health(status="ok")
