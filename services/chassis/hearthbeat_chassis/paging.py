"""Paging by sort key, so that the thousandth page costs no more than the first."""

import base64
import json
from collections.abc import Callable, Sequence
from typing import TypeVar

from pydantic import TypeAdapter

from hearthbeat.common.v1.common_pb2 import Page
from hearthbeat_chassis.errors import INVALID

DEFAULT_SIZE = 100
MAX_SIZE = 1000
MAX_BYTES = 2 * 1024 * 1024

_Item = TypeVar("_Item")
_Key = TypeVar("_Key")


def size(page: Page) -> int:
    if not 0 <= page.size <= MAX_SIZE:
        raise INVALID("pageSize", why=f"must be from 1 to {MAX_SIZE}")
    return page.size or DEFAULT_SIZE


def after(page: Page, key: TypeAdapter[_Key]) -> _Key | None:
    """The sort key of the previous page's last item."""
    if not page.token:
        return None
    try:
        text = base64.urlsafe_b64decode(page.token)
        if b"\\u0000" in text:
            raise ValueError("PostgreSQL cannot compare text with a NUL in it")
        return key.validate_json(text)
    except ValueError:
        raise INVALID("pageToken", why="must be a nextPageToken from this list") from None


def cut(
    page: Page,
    items: Sequence[_Item],
    key: Callable[[_Item], object],
    weigh: Callable[[_Item], int] = lambda _: 0,
) -> tuple[Sequence[_Item], str]:
    """Give a page and the next page's token, from a query limited to `size(page) + 1`."""
    count = weight = 0
    for item in items[: size(page)]:
        weight += weigh(item)
        if count and weight > MAX_BYTES:
            break
        count += 1
    if count == len(items):
        return items, ""
    return items[:count], token_for(key(items[count - 1]))


def token_for(key: object) -> str:
    return base64.urlsafe_b64encode(json.dumps(key, default=str).encode()).decode()
