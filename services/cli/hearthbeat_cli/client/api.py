"""Calls to the public HTTP API, with each way of failing turned into a `Stop`."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Generic, TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from hearthbeat_cli.client.exits import Exit, Stop
from hearthbeat_cli.client.resources import Problem
from hearthbeat_model.document import Message

# The timeout is longer than a refresh takes, and than the live stream ever stays quiet.
PATIENCE = timedelta(seconds=45)
PAGE_SIZE = 1000

_Reply = TypeVar("_Reply", bound=BaseModel)
_EXITS = {401: Exit.NOT_ALLOWED, 403: Exit.NOT_ALLOWED, 422: Exit.BAD_INPUT}


class _Page(Message, Generic[_Reply]):
    items: list[_Reply]
    next_page_token: str


class Refused(Stop):
    """The platform understood the request, and did not carry it out."""

    def __init__(self, status: int, problem: Problem) -> None:
        self.field, self.detail = problem.field or "", problem.detail
        # A detail in lower case continues the name of its field.
        text = f"{self.field} {self.detail}" if self.detail[:1].islower() else self.detail
        if problem.reason == "not_signed_in":
            text = "The platform does not accept this sign-in. Run: hearthbeat login"
        super().__init__(_EXITS.get(status, Exit.REFUSED), problem.reason, text.strip())


class Api:
    """A client for one platform and one token. Every failure is raised as a `Stop`."""

    def __init__(self, url: str, token: str = "") -> None:
        self.url = url
        self._http = httpx.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=httpx.Timeout(PATIENCE.total_seconds(), connect=5),
            # A proxy would take the token to its own loopback.
            trust_env=httpx.URL(url).host not in ("localhost", "127.0.0.1", "::1"),
        )

    def get(self, reply: type[_Reply], path: str, **query: str | int) -> _Reply:
        with self._failures():
            response = self._checked(self._http.get(path, params=query))
            return reply.model_validate_json(response.content)

    def send(self, reply: type[_Reply], method: str, path: str, body: object = None) -> _Reply:
        with self._failures():
            response = self._checked(self._http.request(method, path, json=body))
            return reply.model_validate_json(response.content)

    def create(self, path: str, body: object, key: str, **query: str) -> bytes:
        """Post, and return the raw answer. A repeat with the same `key` creates nothing more."""
        with self._failures():
            sent = self._http.post(path, json=body, params=query, headers={"Idempotency-Key": key})
            return self._checked(sent).content

    def post(self, path: str) -> None:
        with self._failures():
            self._checked(self._http.post(path))

    def delete(self, path: str) -> None:
        with self._failures():
            self._checked(self._http.delete(path))

    def items(self, item: type[_Reply], path: str, page_size: int = PAGE_SIZE) -> Iterator[_Reply]:
        """Yield every item of a paged list, reading each page only when it is needed."""
        shape: type[_Page[_Reply]] = _Page[item]  # type: ignore[valid-type]
        token = ""
        while True:
            page = self.get(shape, path, pageSize=min(page_size, PAGE_SIZE), pageToken=token)
            yield from page.items
            if not (token := page.next_page_token):
                return

    def download(self, path: str, **query: str) -> Iterator[str]:
        """Yield the text of a response as it arrives."""
        with self._failures(), self._http.stream("GET", path, params=query) as response:
            yield from self._checked(response).iter_text()

    def screen_updates(self, path: str) -> Iterator[tuple[str, str]]:
        """Yield each screen update's name and data, after an `open` once the stream is live."""
        with self._failures(), self._http.stream("GET", path) as response:
            self._checked(response)
            name, rest = "", b""
            # Not `iter_lines`, which also splits at characters that JSON text may hold.
            for chunk in response.iter_bytes():
                *lines, rest = (rest + chunk).split(b"\n")
                for line in lines:
                    match line.decode().rstrip("\r").partition(": "):
                        case "", _, "open":
                            yield "open", "{}"
                        case "event", _, text:
                            name = text
                        case "data", _, text:
                            yield name, text

    def _checked(self, response: httpx.Response) -> httpx.Response:
        if response.is_success:
            return response
        if response.is_server_error:
            with suppress(ValidationError):  # A proxy's error is no problem document.
                problem = Problem.model_validate_json(response.read())
                if problem.reason == "disk_full":
                    raise Stop(Exit.UNREACHABLE, problem.reason, problem.detail)
            raise Stop(
                Exit.UNREACHABLE,
                "unavailable",
                f"Part of the platform at {self.url} is away (HTTP {response.status_code}). "
                "The request may have been carried out.",
            )
        raise Refused(response.status_code, Problem.model_validate_json(response.read()))

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except httpx.RequestError as error:
            text = f"No answer from {self.url} ({error}). Is Hearthbeat running there?"
            raise Stop(Exit.UNREACHABLE, "unreachable", text) from None
        except ValidationError:
            text = f"{self.url} does not answer as this version of Hearthbeat does."
            raise Stop(Exit.UNREACHABLE, "not_hearthbeat", text) from None
        except UnicodeEncodeError:
            raise Stop(Exit.BAD_INPUT, "not_text", "What you typed is not UTF-8.") from None
