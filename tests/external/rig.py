"""Real links and the way out for routines, with no core behind them."""

import asyncio
from contextlib import asynccontextmanager
from itertools import count

from hearthbeat_hub import host_info
from hearthbeat_hub.external.outreach import Outreach
from hearthbeat_hub.home_assistant.link import WebSocketLink
from hearthbeat_hub.outward import (
    ActionRequest,
    HttpRequest,
    Interests,
    PublishRequest,
    RequestEnded,
    Unheard,
)
from hearthbeat_model.routine import HttpMethod
from tests.connector.fake_home_assistant import TOKEN
from tests.support.waiting import eventually


async def soon(condition):
    return await eventually(condition, interval=0.005)


class Rig:
    def __init__(self, links, group):
        self.links, self.told, self.tasks = links, [], []
        self._group, self._tokens = group, count()
        self._outreach = Outreach("hub1", links, host_info.uptime(), self.spawn, self.told.extend)
        for link in links:
            self.spawn(link.run(lambda _, link=link: link.flush()))

    def spawn(self, job):
        self.tasks.append(self._group.create_task(job))
        return self.tasks[-1]

    def of(self, kind):
        return [event for event in self.told if isinstance(event, kind)]

    @property
    def unheard(self):
        return "; ".join(self.of(Unheard)[-1].subjects) if self.of(Unheard) else ""

    def listen(self, topics=(), events=()):
        self._outreach.listen(Interests(frozenset(topics), frozenset(events)))

    async def reach(self, request):
        """The result, the reason and the detail, as one text."""
        self._outreach.reach(token := str(next(self._tokens)), request)
        await self.tasks[-1]
        [end] = [it for it in self.of(RequestEnded) if it.token == token]
        return " ".join(filter(None, (end.result, end.reason, end.detail)))

    async def call(self, action, **data):
        return await self.reach(ActionRequest(action, data))

    async def publish(self, topic, payload="x", retain=False):
        return await self.reach(PublishRequest(topic, payload, retain))

    async def http(self, url, method="post", headers=None, query=None, body=None):
        request = HttpRequest(HttpMethod(method), url, headers or {}, query or {}, body)
        return await self.reach(request)


@asynccontextmanager
async def reaching(*links):
    async with asyncio.TaskGroup() as group:
        rig = Rig(links, group)
        try:
            yield rig
        finally:
            for task in rig.tasks:
                task.cancel()


def link_to(assistant):
    return WebSocketLink(assistant.url, TOKEN)
