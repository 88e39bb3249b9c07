"""The life of a service: open its database and the bus, own its tasks, and stop in order."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from hearthbeat_chassis import schema
from hearthbeat_chassis.database import Database
from hearthbeat_chassis.periodic import every, until_available
from hearthbeat_chassis.settings import ServiceSettings
from hearthbeat_streams import event_outbox, event_retention, screens
from hearthbeat_streams.platform_bus import PlatformBus

CANCEL_AGAIN = timedelta(milliseconds=500)


@dataclass(frozen=True)
class Runtime:
    """A running service's database, bus and background tasks."""

    database: Database
    bus: PlatformBus
    _group: asyncio.TaskGroup
    _tasks: set[asyncio.Task[Any]] = field(default_factory=set)

    def spawn(self, work: Coroutine[Any, Any, object]) -> None:
        """Run `work` until it ends or the service stops. If it fails, so does the service."""
        task = self._group.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def stop_tasks(self) -> None:
        # asyncio.wait_for, which libraries use, swallows a cancel that comes just as its work ends.
        while self._tasks:
            for task in self._tasks:
                task.cancel()
            await asyncio.wait(self._tasks, timeout=CANCEL_AGAIN.total_seconds())


@asynccontextmanager
async def running(service: str, settings: ServiceSettings) -> AsyncIterator[Runtime]:
    """Open and migrate the database, connect, and start the tasks that every service has."""
    async with AsyncExitStack() as stack:
        database = Database(settings.database_url.get_secret_value())
        stack.push_async_callback(database.close)
        await database.resize_pages()
        if settings.migrate:
            await until_available(lambda: schema.migrate(database, service))
        connection = await stack.enter_async_context(PlatformBus.connect(service, settings))
        await until_available(connection.ensure_shared_streams)
        runtime = Runtime(
            database, connection, await stack.enter_async_context(asyncio.TaskGroup())
        )
        stack.push_async_callback(runtime.stop_tasks)
        database.commit_hook = sender = screens.Sender()
        await sender.listen(connection.client)
        runtime.spawn(database.watch())
        runtime.spawn(every(event_retention.INTERVAL, lambda: event_retention.remove(connection)))
        runtime.spawn(event_outbox.publish(database, connection))
        yield runtime
