"""The HTTP API as a well-made app uses it: any replica, and again after a 503."""

import asyncio
import random
import secrets
import time
from collections import Counter
from typing import Any

import httpx

from tests.drill.installation import Installation
from tests.drill.parts import PATIENCE_SECONDS
from tests.support.waiting import eventually

Json = dict[str, Any]

RETRY_SECONDS = 0.5
AT_ONCE = 8


def is_finished(run: Json) -> bool:
    return run["status"] not in ("queued", "running")


class Gateways(httpx.AsyncClient):
    def __init__(self, installation: Installation) -> None:
        authorization = f"Bearer {installation.settings['staff_token']}"
        super().__init__(headers={"Authorization": authorization}, timeout=30, trust_env=False)
        self._urls = installation.gateway_urls
        self._turns = asyncio.Semaphore(AT_ONCE)
        self.answers: Counter[int] = Counter()

    async def call(self, method: str, path: str, body: Json | None = None, **query: Any) -> Any:
        """The first success. Any answer but that, a 409 or a 503 is a fault."""
        headers = {"Idempotency-Key": secrets.token_hex(8)}
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            url = random.choice(self._urls) + path
            try:
                response = await self.request(method, url, json=body, params=query, headers=headers)
            except httpx.TransportError as error:
                trouble = repr(error)
            else:
                self.answers[response.status_code] += 1
                if response.is_success:
                    return response.json()
                trouble = f"{response.status_code} {response.text}"
                assert response.status_code in (409, 503), f"{method} {path}: {trouble}"
            assert time.monotonic() < deadline, f"{method} {path} never recovered: {trouble}"
            await asyncio.sleep(RETRY_SECONDS)

    async def create(self, path: str, body: Json) -> Any:
        async with self._turns:
            return await self.call("POST", path, body)

    async def create_once(self, path: str, body: Json) -> str:
        """Returns the new id.

        A request that got 503 may have worked, so each attempt looks first.
        """

        async def made() -> list[str]:
            found = [each["id"] for each in await self.items(path) if each["name"] == body["name"]]
            if not found:
                answer = await self.post(random.choice(self._urls) + path, json=body)
                assert answer.status_code in (201, 409, 503), answer.text
                return [answer.json()["id"]] if answer.is_success else []
            return found

        return str((await eventually(made, PATIENCE_SECONDS, 3))[0])

    async def items(self, path: str) -> list[Json]:
        found: list[Json] = []
        token = ""
        async with self._turns:
            while True:
                page = await self.call("GET", path, pageSize=1000, pageToken=token)
                found += page["items"]
                if not (token := page["nextPageToken"]):
                    return found

    async def result(self, run_id: str) -> Json:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            await asyncio.sleep(1)
            run: Json = await self.call("GET", f"/runs/{run_id}")
            if is_finished(run) or time.monotonic() > deadline:
                return run
