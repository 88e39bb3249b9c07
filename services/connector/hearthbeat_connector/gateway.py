"""HTTP calls to the Developer gateway, repeated until the platform answers."""

import asyncio
import logging
import random
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from hearthbeat_connector.deadlines import PlatformClock
from hearthbeat_model.document import Message

log = logging.getLogger(__name__)

FIRST_PAUSE = timedelta(seconds=0.2)
LONGEST_PAUSE = timedelta(seconds=5)
PATIENCE = timedelta(seconds=35)

_Reply = TypeVar("_Reply", bound=Message)


class Refused(Exception):
    """Trying again cannot help. The text says what to change."""


class _Problem(Message):
    detail: str


class Gateway:
    def __init__(self, url: str, app_id: str, secret: str) -> None:
        self.clock = PlatformClock()
        self._away = False
        self.http = httpx.AsyncClient(
            base_url=f"{url.rstrip('/')}/developer/v1",
            auth=(app_id, secret),
            timeout=httpx.Timeout(PATIENCE.total_seconds(), connect=5),
        )

    async def ask(
        self, method: str, path: str, body: BaseModel | None, reply: type[_Reply]
    ) -> _Reply:
        response = await self.send(method, path, body)
        try:
            return reply.model_validate_json(response.content)
        except ValidationError:
            raise Refused(f"{response.url} does not answer as Hearthbeat does.") from None

    async def send(self, method: str, path: str, body: BaseModel | None) -> httpx.Response:
        """Send a request until it is answered. Every operation of a connector is safe to repeat."""
        json = body and body.model_dump(mode="json", exclude_defaults=True)
        pause = FIRST_PAUSE
        while True:
            asked_pause = 0
            try:
                response = await self.http.request(method, path, json=json)
            except httpx.TransportError as error:
                self._note_away(repr(error))
            else:
                if response.status_code == httpx.codes.TOO_MANY_REQUESTS:
                    retry_after = response.headers.get("Retry-After", "")
                    asked_pause = int(retry_after) if retry_after.isdecimal() else 0
                elif response.is_server_error:
                    self._note_away(f"HTTP {response.status_code}")
                else:
                    return self._accept(response)
            await asyncio.sleep(asked_pause + pause.total_seconds() * random.uniform(0.5, 1))
            pause = min(pause * 2, LONGEST_PAUSE)

    def _note_away(self, cause: str) -> None:
        if not self._away:
            log.warning("Hearthbeat is not answering (%s); trying until it does", cause)
        self._away = True

    def _accept(self, response: httpx.Response) -> httpx.Response:
        if not response.is_success:
            try:
                detail = _Problem.model_validate_json(response.content).detail
            except ValidationError:
                detail = "Is that its address?"
            raise Refused(f"Hearthbeat answered {response.status_code} at {response.url}: {detail}")
        if self._away:
            log.info("Hearthbeat answers again")
        self._away = False
        if date := response.headers.get("Date"):
            self.clock.heard(parsedate_to_datetime(date), datetime.now(UTC))
        return response
