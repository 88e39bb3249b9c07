"""How an HTTP handler is declared, and what it is given.

A handler's signature is the whole declaration: `body` and `query` are read as their annotated
documents, `idempotency_key` is that header, and the return type is the response's schema. A handler
that takes `raw` gets the body's bytes, and reads the request by itself. A create that takes `seed`
draws its ids and secrets from that, and promises that running it twice with one seed makes one
resource.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from http import HTTPStatus
from typing import TYPE_CHECKING, Annotated, Any, Generic, TypeVar

from pydantic import AwareDatetime, Field, StringConstraints
from starlette.requests import Request

from hearthbeat.common.v1.common_pb2 import Page, Scope
from hearthbeat_chassis import paging
from hearthbeat_chassis.database import Database
from hearthbeat_gateway.access import UserCaller
from hearthbeat_gateway.accounts.credentials import Passwords
from hearthbeat_gateway.accounts.link_delivery import LinkDelivery
from hearthbeat_gateway.accounts.oidc import Provider
from hearthbeat_gateway.accounts.settings import AccountSettings
from hearthbeat_gateway.permissions import Need
from hearthbeat_gateway.rate_limits import AppLimits
from hearthbeat_gateway.screen_updates.feed import ScreenFeed
from hearthbeat_gateway.sealer import Sealer
from hearthbeat_model.document import MAX_NAME_LENGTH, Document, Id

if TYPE_CHECKING:
    from hearthbeat.ingest.v1.ingest_pb2_grpc import IngestServiceAsyncStub
    from hearthbeat.liveness.v1.liveness_pb2_grpc import LivenessServiceAsyncStub
    from hearthbeat.routines.v1.routines_pb2_grpc import RoutinesServiceAsyncStub

_NO_NUL = r"^[^\x00]*$"

_Caller = TypeVar("_Caller")
_Function = TypeVar("_Function", bound=Callable[..., Awaitable[Any]])


@dataclass(frozen=True)
class Peers:
    """The gRPC clients of the other services."""

    ingest: "IngestServiceAsyncStub"
    liveness: "LivenessServiceAsyncStub"
    routines: "RoutinesServiceAsyncStub"


@dataclass(frozen=True)
class GatewayParts:
    """The gateway's long-lived objects, which every handler can use."""

    database: Database
    peers: Peers
    passwords: Passwords
    sealer: Sealer
    account_settings: AccountSettings
    links: LinkDelivery
    provider: Provider | None
    app_limits: AppLimits
    feed: ScreenFeed
    webhooks_due: asyncio.Event
    """Set by whatever may have made a webhook's delivery due."""
    stopping: asyncio.Event


@dataclass(frozen=True)
class Call(Generic[_Caller]):
    """A request that the table of permissions has let through."""

    parts: GatewayParts
    request: Request
    need: Need
    caller: _Caller

    @property
    def database(self) -> Database:
        return self.parts.database

    @property
    def peers(self) -> Peers:
        return self.parts.peers

    @property
    def home_id(self) -> str:
        return self.id("propertyId")

    @property
    def scope(self: "Call[UserCaller]") -> Scope:
        return self.caller.scope(self.need)

    def id(self, name: str) -> str:
        return str(self.request.path_params[name])


@dataclass(frozen=True)
class Handler:
    """A handler's function, and the status of its successful answer."""

    function: Callable[..., Awaitable[Any]]
    status: HTTPStatus

    @property
    def types(self) -> dict[str, Any]:
        return self.function.__annotations__

    @property
    def gateway_keeps_key(self) -> bool:
        """True for a create whose service does not deal with `Idempotency-Key` itself."""
        creates = self.status in (HTTPStatus.CREATED, HTTPStatus.ACCEPTED)
        return creates and "idempotency_key" not in self.types


class Handlers(dict[str, Handler]):
    """One module's handlers, by method and path as in the table of permissions."""

    def add(self, key: str, status: HTTPStatus = HTTPStatus.OK) -> Callable[[_Function], _Function]:
        def register(function: _Function) -> _Function:
            is_empty = function.__annotations__["return"] is None
            self[key] = Handler(function, HTTPStatus.NO_CONTENT if is_empty else status)
            return function

        return register


SearchText = Annotated[
    str,
    StringConstraints(strip_whitespace=True, max_length=MAX_NAME_LENGTH, pattern=_NO_NUL),
]


class NoFields(Document):
    """The query or body of a handler that takes none."""


class BodyWithHome(Document):
    """A body that names the home, which is then checked as one in the path would be."""

    property_id: Id


class Paged(Document):
    page_size: int = Field(paging.DEFAULT_SIZE, ge=1, le=paging.MAX_SIZE)
    """The most items in a page."""
    page_token: str = Field(
        "", max_length=8000, pattern=_NO_NUL, description="The last page's `nextPageToken`."
    )

    @property
    def page(self) -> Page:
        return Page(size=self.page_size, token=self.page_token)


class HistoryQuery(Paged):
    since: AwareDatetime | None = Field(
        None,
        ge=datetime(1970, 1, 1, tzinfo=UTC),
        lt=datetime(3000, 1, 1, tzinfo=UTC),
        description="Where to begin. A week ago by default.",
    )
