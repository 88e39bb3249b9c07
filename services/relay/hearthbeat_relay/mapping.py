"""The link mapping: which board, at which address, is which hub."""

import asyncio
import json
from pathlib import Path
from typing import Annotated

import httpx
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError

from hearthbeat_model.document import Id
from hearthbeat_relay.http_get import fetch

MAX_MAPPING_BYTES = 1024 * 1024


class MappingError(Exception):
    """The mapping as a whole cannot be used."""


def _board_url(address: str) -> str:
    address = address.strip()
    try:
        url = httpx.URL(address if "://" in address else f"http://{address}")
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or not 0 <= (url.port or 0) < 2**16:
        raise ValueError("write it as HOST, HOST:PORT or an http(s) URL")
    return str(url)


def _tidy_id(value: object) -> object:
    return (value.strip().lower() or None) if isinstance(value, str) else value


class Link(BaseModel):
    model_config = ConfigDict(frozen=True)

    address: Annotated[str, AfterValidator(_board_url)]
    platform_device_id: Annotated[Id | None, BeforeValidator(_tidy_id)] = None
    voice_enabled: bool = True


async def read_source(http: httpx.AsyncClient, source: str) -> bytes:
    if source.lower().startswith(("http://", "https://")):
        answer = await fetch(http, source, MAX_MAPPING_BYTES, follow_redirects=True)
        if answer is None:
            raise MappingError("its server did not answer")
        if answer.status != httpx.codes.OK:
            raise MappingError(f"its server answered {answer.status}")
        return answer.body
    try:
        with Path(source).expanduser().open("rb") as file:
            return await asyncio.to_thread(file.read, MAX_MAPPING_BYTES + 1)
    except OSError as error:
        raise MappingError(f"{source}: {error.strerror}") from None


def parse(content: bytes) -> tuple[dict[str, Link], list[str]]:
    """Give the links by hub id, and a sentence for each entry that was skipped."""
    if len(content) > MAX_MAPPING_BYTES:
        raise MappingError("it is larger than 1 MiB")
    try:
        entries = json.loads(content)
    except UnicodeDecodeError:
        raise MappingError("it must be saved as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise MappingError(f"it must be a JSON list ({error})") from None
    if not isinstance(entries, list):
        raise MappingError("it must be a JSON list, with one object for each board")

    links: dict[str, Link] = {}
    skipped = []
    for number, entry in enumerate(entries, 1):
        try:
            link = Link.model_validate(entry)
        except ValidationError as error:
            fault = error.errors()[0]
            skipped.append(": ".join([f"entry {number}", *map(str, fault["loc"]), fault["msg"]]))
            continue
        board = f"the board at {httpx.URL(link.address).netloc.decode()}"
        if link.platform_device_id is None:
            skipped.append(f"{board}: it has no platform_device_id")
        elif links.setdefault(link.platform_device_id, link) != link:
            skipped.append(f"{board}: an earlier entry is already {link.platform_device_id}")
    return links, skipped
