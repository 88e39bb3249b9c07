"""Starts or migrates a service by its name."""

import gc
import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any, TypeVar, cast

from pydantic import ValidationError

from hearthbeat_chassis import schema, telemetry
from hearthbeat_chassis.database import Database
from hearthbeat_chassis.errors import Problem
from hearthbeat_chassis.postgres import UnusableUrl
from hearthbeat_chassis.settings import DatabaseSettings
from hearthbeat_cli.failure import Failure
from hearthbeat_cli.operating.service_names import LOGGED_PACKAGES, Service

log = logging.getLogger(__name__)

_Settings = TypeVar("_Settings", bound=DatabaseSettings)


def load(service: Service) -> ModuleType:
    return import_module(f"hearthbeat_{service}.service")


def start(service: Service, **given: Any) -> AbstractAsyncContextManager[str]:
    """Yields the service's address. Settings that are not given come from the environment."""
    settings = _read(import_module(f"hearthbeat_{service}.settings").Settings, given)
    return cast("AbstractAsyncContextManager[str]", load(service).start(settings))


@asynccontextmanager
async def alone(service: Service) -> AsyncIterator[None]:
    telemetry.configure(f"hearthbeat-{service}", LOGGED_PACKAGES, json_logs=True)
    with _unusable_url_as_failure():
        async with start(service) as address:
            gc.freeze()
            log.info("%s is serving on %s", service, address)
            yield


async def migrate(service: Service) -> None:
    database = Database(_read(DatabaseSettings, {}).database_url.get_secret_value())
    try:
        with _unusable_url_as_failure():
            await schema.migrate(database, service)
    except Problem as problem:
        raise Failure(f"{problem.detail} ({problem.__cause__})") from problem
    finally:
        await database.close()


@contextmanager
def _unusable_url_as_failure() -> Iterator[None]:
    try:
        yield
    except (UnusableUrl, ExceptionGroup) as error:
        cause: Exception = error
        while isinstance(cause, ExceptionGroup):
            cause = cause.exceptions[0]
        if not isinstance(cause, UnusableUrl):
            raise
        raise Failure(f"HEARTHBEAT_DATABASE_URL: {cause}") from None


def _read(settings: type[_Settings], given: dict[str, Any]) -> _Settings:
    try:
        return settings(**given)
    except ValidationError as error:
        faults = (
            f"HEARTHBEAT_{'_'.join(map(str, e['loc'])).upper()}: "
            + e["msg"].removeprefix("Value error, ")
            for e in error.errors()
        )
        raise Failure("; ".join(faults)) from None
