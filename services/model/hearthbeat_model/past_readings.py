"""A thing's past readings, as the API gives them."""

from datetime import timedelta

from pydantic import AwareDatetime, Field

from hearthbeat_model.document import Message
from hearthbeat_model.state import Value

PRESS = "button.action"
"""The field under which presses are kept. No state holds it."""
WHOLE_FOR = timedelta(days=14)
MOST_ITEMS = 10_000
MOST_POINTS = 2000


class Reading(Message):
    at: AwareDatetime
    """When it was reported."""
    value: Value | None = Field(description="The value. Null where the last value stopped holding.")


class Bucket(Message):
    """A stretch of time from `at`. True counts as 1, and text has no `min`, `mean` or `max`."""

    at: AwareDatetime
    """When the stretch begins."""
    value: Value = Field(description="The mean of numbers, and otherwise the last value.")
    min: float | None
    """The lowest value in it."""
    mean: float | None = Field(description="Weighted by how long each value held.")
    max: float | None
    """The highest value in it."""
    count: int = Field(description="The readings in it. With none, an earlier value still held.")


class Gap(Message):
    start: AwareDatetime
    """When knowledge of the field stopped."""
    end: AwareDatetime
    """When it resumed."""


class Readings(Message):
    items: list[Bucket | Reading] = Field(description="Oldest first.")
    next_page_token: str
    """Send it as `pageToken` for the next page. Empty on the last."""
    since: AwareDatetime
    """The start of the time that was asked for."""
    until: AwareDatetime
    """Its end."""
    bucket_seconds: float | None
    """The length of each bucket. Null where the items are single readings."""
    gaps: list[Gap] = Field(description="When nothing was known, in the time that the page covers.")
