"""Watches homes as a gateway does, and keeps the screen updates that the services send."""

import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace

from hearthbeat.common.v1.screens_pb2 import ScreenNews, WatchedHomes
from hearthbeat_streams import screens
from tests.support.waiting import eventually


class Screen:
    def __init__(self):
        self.updates = []

    def shown(self, kind):
        name = kind.DESCRIPTOR.full_name
        return [kind.FromString(n.event.value) for n in self.updates if n.event.TypeName() == name]


@asynccontextmanager
async def watching(client, home):
    """Enters once a running service has answered."""
    screen = Screen()

    async def keep(message):
        screen.updates.append(ScreenNews.FromString(message.data))

    async def renew():
        while True:
            watched = WatchedHomes(property_ids=[home])
            await client.publish(screens.WATCH_SUBJECT, watched.SerializeToString())
            await asyncio.sleep(0.2)

    await client.subscribe(screens.home_subject(home), cb=keep)
    renewing = asyncio.create_task(renew())
    try:
        await eventually(lambda: screen.updates)
        yield screen
    finally:
        renewing.cancel()


class InProcessScreen(Screen):
    """Takes the broker's place for a database that has no running service."""

    async def watch(self, database, home):
        """Call this again before each step of a long test, since a watch lapses."""
        database.commit_hook = database.commit_hook or screens.Sender()
        await database.commit_hook.listen(self)
        watched = WatchedHomes(property_ids=[home])
        await self._answer(SimpleNamespace(data=watched.SerializeToString()))
        return self

    async def subscribe(self, subject, cb):
        self._answer = cb

    async def publish(self, subject, payload):
        if subject != screens.SENDERS_SUBJECT:
            self.updates.append(ScreenNews.FromString(payload))
