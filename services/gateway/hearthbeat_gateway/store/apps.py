"""Developer apps, their credentials, and where their connectors are installed."""

from datetime import datetime

from sqlalchemy import RowMapping, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat.common.v1.common_pb2 import Page
from hearthbeat_chassis.database import Database, insert, lock
from hearthbeat_chassis.errors import NOT_FOUND
from hearthbeat_chassis.ids import new_id
from hearthbeat_gateway.accounts.credentials import digest, new_token
from hearthbeat_gateway.documents import (
    AppCredentials,
    ConnectedProperty,
    Connector,
    CreatedApp,
    DeveloperApp,
    Environment,
    Listing,
    NewProperty,
)
from hearthbeat_gateway.errors import APP_IN_USE
from hearthbeat_gateway.store import homes as home_store
from hearthbeat_gateway.store import pages
from hearthbeat_gateway.tables import app_credentials, connectors, developer_apps, homes
from hearthbeat_model.document import MAX_NAME_LENGTH


async def create(database: Database, name: str, now: datetime) -> CreatedApp:
    title = f"Sandbox: {name}"[:MAX_NAME_LENGTH]
    new = NewProperty(name=title, time_zone="UTC", latitude=0, longitude=0)
    async with database.write() as connection:
        sandbox = await home_store.add(connection, new, now)
        app = DeveloperApp(id=new_id("app"), name=name, sandbox_property_id=sandbox["id"])
        await connection.execute(
            developer_apps.insert().values(id=app.id, name=name, sandbox_home_id=sandbox["id"])
        )
        dev = await _issue(connection, app.id, Environment.DEV)
        live = await _issue(connection, app.id, Environment.LIVE)
    return CreatedApp(**dict(app), dev=dev, live=live)


async def page(database: Database, wanted: Page) -> Listing[DeveloperApp]:
    rows, token = await pages.fetch(database, select(developer_apps), wanted, developer_apps.c.id)
    return Listing(items=[DeveloperApp(**row) for row in rows], next_page_token=token)


async def rotate(
    database: Database, developer_app_id: str, environment: Environment
) -> AppCredentials:
    async with database.write() as connection:
        await _hold(connection, developer_app_id)
        return await _issue(connection, developer_app_id, environment)


async def delete(database: Database, developer_app_id: str, now: datetime) -> None:
    async with database.write() as connection:
        sandbox_id = (await _hold(connection, developer_app_id))["sandbox_home_id"]
        installed = (
            select(homes.c.name)
            .join(connectors)
            .where(
                connectors.c.developer_app_id == developer_app_id,
                connectors.c.home_id != sandbox_id,
            )
        )
        if name := await connection.scalar(installed.limit(1)):
            raise APP_IN_USE(name=name)
        # Deleting the sandbox cascades to the app's rows.
        await home_store.remove(connection, sandbox_id, now)


async def install(database: Database, home_id: str, developer_app_id: str) -> Connector:
    async with database.write() as connection:
        app = await _hold(connection, developer_app_id)
        await home_store.hold(connection, home_id)
        row = insert(connection, connectors).values(
            developer_app_id=developer_app_id, home_id=home_id
        )
        await connection.execute(row.on_conflict_do_nothing())
    return Connector(developer_app_id=developer_app_id, name=app["name"])


async def uninstall(database: Database, home_id: str, developer_app_id: str) -> None:
    async with database.write() as connection:
        await _hold(connection, developer_app_id)
        await connection.execute(
            connectors.delete().where(
                connectors.c.developer_app_id == developer_app_id,
                connectors.c.home_id == home_id,
            )
        )


async def installed_in(database: Database, home_id: str, wanted: Page) -> Listing[Connector]:
    query = (
        select(connectors.c.developer_app_id, developer_apps.c.name)
        .join(developer_apps)
        .where(connectors.c.home_id == home_id)
    )
    rows, token = await pages.fetch(database, query, wanted, connectors.c.developer_app_id)
    return Listing(items=[Connector(**row) for row in rows], next_page_token=token)


async def reached_by(
    database: Database, developer_app_id: str, environment: Environment, wanted: Page
) -> Listing[ConnectedProperty]:
    query = select(homes.c.id, homes.c.name)
    if environment is Environment.DEV:
        query = query.join(developer_apps).where(developer_apps.c.id == developer_app_id)
    else:
        query = query.join(connectors).where(connectors.c.developer_app_id == developer_app_id)
    rows, token = await pages.fetch(database, query, wanted, homes.c.id)
    return Listing(items=[ConnectedProperty(**row) for row in rows], next_page_token=token)


async def _hold(connection: AsyncConnection, developer_app_id: str) -> RowMapping:
    await lock(connection, developer_app_id)
    query = select(developer_apps).where(developer_apps.c.id == developer_app_id)
    if (app := (await connection.execute(query)).mappings().first()) is None:
        raise NOT_FOUND(what="developer app")
    return app


async def _issue(
    connection: AsyncConnection, developer_app_id: str, environment: Environment
) -> AppCredentials:
    """Issue a new secret, under the App ID that the environment already has, if any."""
    secret = new_token()
    hashed = {"secret_hash": digest(secret)}
    row = insert(connection, app_credentials).values(
        developer_app_id=developer_app_id,
        environment=environment,
        app_id=new_id(environment),
        **hashed,
    )
    stored = row.on_conflict_do_update(index_elements=app_credentials.primary_key, set_=hashed)
    app_id = (await connection.execute(stored.returning(app_credentials.c.app_id))).scalar_one()
    return AppCredentials(app_id=app_id, secret=secret)
