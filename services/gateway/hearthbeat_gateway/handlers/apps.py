"""Developer apps, and installing their connectors."""

from http import HTTPStatus

from hearthbeat.liveness.v1.liveness_pb2 import RemoveConnectorRequest
from hearthbeat_chassis import times
from hearthbeat_gateway.access import UserCaller
from hearthbeat_gateway.documents import (
    AppCredentials,
    Connector,
    CreatedApp,
    DeveloperApp,
    Environment,
    Listing,
)
from hearthbeat_gateway.store import apps
from hearthbeat_gateway.web.handler import Call, Handlers, Paged
from hearthbeat_model.document import Document, Name

handlers = Handlers()


class NewApp(Document):
    name: Name


class Rotation(Document):
    environment: Environment
    """Whose secret to replace. The old one stops at once, and the App ID stays."""


@handlers.add("GET /developer-apps")
async def list_apps(call: Call[UserCaller], query: Paged) -> Listing[DeveloperApp]:
    """List the developer apps."""
    return await apps.page(call.database, query.page)


@handlers.add("POST /developer-apps", HTTPStatus.CREATED)
async def create_app(call: Call[UserCaller], body: NewApp) -> CreatedApp:
    """Create a developer app, with a sandbox home and DEV and LIVE credentials."""
    return await apps.create(call.database, body.name, times.now())


@handlers.add("DELETE /developer-apps/{developerAppId}")
async def delete_app(call: Call[UserCaller]) -> None:
    """Delete an app that no home has installed, and its sandbox."""
    await apps.delete(call.database, call.id("developerAppId"), times.now())


@handlers.add("POST /developer-apps/{developerAppId}/credentials")
async def rotate_app_credentials(call: Call[UserCaller], body: Rotation) -> AppCredentials:
    """Replace the DEV or the LIVE secret. The old one stops working at once."""
    return await apps.rotate(call.database, call.id("developerAppId"), body.environment)


@handlers.add("GET /properties/{propertyId}/connectors")
async def list_connectors(call: Call[UserCaller], query: Paged) -> Listing[Connector]:
    """List the connectors installed here."""
    return await apps.installed_in(call.database, call.home_id, query.page)


@handlers.add("PUT /properties/{propertyId}/connectors/{developerAppId}")
async def install_connector(call: Call[UserCaller]) -> Connector:
    """Let an app's LIVE credentials bring things into this home."""
    return await apps.install(call.database, call.home_id, call.id("developerAppId"))


@handlers.add("DELETE /properties/{propertyId}/connectors/{developerAppId}")
async def remove_connector(call: Call[UserCaller]) -> None:
    """Remove a connector and its things.

    After a 503 its access has ended, and a repeat removes the things.
    """
    app_id = call.id("developerAppId")
    await apps.uninstall(call.database, call.home_id, app_id)
    request = RemoveConnectorRequest(property_id=call.home_id, connector_id=app_id)
    await call.peers.liveness.RemoveConnector(request)
