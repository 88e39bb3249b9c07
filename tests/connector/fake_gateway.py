"""A Developer gateway whose clock, delays and faults a test controls."""

import asyncio
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from itertools import count

import uvicorn
from starlette.requests import Request
from starlette.responses import JSONResponse

from hearthbeat_model.connectors import Answer, Declaration, Push
from tests.support.processes import free_port
from tests.support.waiting import eventually


class FakeGateway:
    def __init__(self):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.homes = [{"id": "home", "name": "Home"}]
        self.lead = timedelta()
        self.faults = []
        """Statuses to answer the next requests with."""
        self.requests = []
        self.things, self.states, self.suspects, self.answers = {}, {}, [], {}
        self.jobs = asyncio.Queue()
        self._ids = count()

    def offer(self, address, operation, seconds=30, held=0, id=None):
        """`held` is how long the job was on its way, which `secondsLeft` cannot know."""
        id = id or f"job{next(self._ids)}"
        deadline = self.now() + timedelta(seconds=seconds - held)
        job = {"id": id, "address": address, "operation": operation}
        self.jobs.put_nowait(job | {"deadline": deadline.isoformat(), "secondsLeft": seconds})
        return id

    async def answer(self, id):
        return await eventually(lambda: self.answers.get(id), interval=0.01)

    async def ask(self, address, seconds=30, **operation):
        return await self.answer(self.offer(address, operation, seconds))

    def now(self):
        return datetime.now(UTC) + self.lead

    @asynccontextmanager
    async def serving(self):
        config = uvicorn.Config(
            self._application,
            port=self.port,
            interface="asgi3",
            lifespan="off",
            log_config=None,
            date_header=False,
            timeout_graceful_shutdown=0.01,
        )
        config.load()
        server = uvicorn.Server(config)
        server.lifespan = config.lifespan_class(config)
        await server.startup()
        try:
            yield self
        finally:
            await server.shutdown()

    async def _application(self, scope, receive, send):
        request = Request(scope, receive)
        operation = request.url.path.rpartition("/")[2]
        self.requests.append(operation)
        if self.faults:
            status, body = self.faults.pop(0), {"detail": "As the test wished."}
        else:
            status, body = 200, await self._operate(operation, request)
        headers = {"Date": format_datetime(self.now(), usegmt=True), "Retry-After": "1"}
        await JSONResponse(body, status, headers)(scope, receive, send)

    async def _operate(self, operation, request):
        body = await request.body()
        match operation:
            case "properties":
                return {"items": self.homes}
            case "endpoints":
                declared = Declaration.model_validate_json(body).endpoints
                self.things = {thing.address: thing for thing in declared}
            case "states":
                push = Push.model_validate_json(body)
                self.suspects += push.suspects
                for pushed in push.states:
                    if pushed.address in self.things:
                        state = self.states.setdefault(pushed.address, {})
                        state.update(pushed.state)
                        for field in pushed.unknown:
                            state.pop(field, None)
            case "take":
                with suppress(asyncio.CancelledError):
                    return {"items": [await self.jobs.get()]}
                return {"items": []}
            case "answer":
                self.answers[request.url.path.split("/")[-2]] = Answer.model_validate_json(body)
        return {}
