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
    value: Value | None = Field(description="Null where the last value stopped holding.")


class Bucket(Message):
    """A stretch of time from `at`. True counts as 1, and text has no `min`, `mean` or `max`."""

    at: AwareDatetime
    value: Value = Field(description="The mean of numbers, and otherwise the last value.")
    min: float | None
    mean: float | None = Field(description="Weighted by how long each value held.")
    max: float | None
    count: int = Field(description="The readings in it. With none, an earlier value still held.")


class Gap(Message):
    start: AwareDatetime
    end: AwareDatetime


class Readings(Message):
    items: list[Bucket | Reading] = Field(description="Oldest first.")
    next_page_token: str
    since: AwareDatetime
    until: AwareDatetime
    bucket_seconds: float | None
    gaps: list[Gap] = Field(description="When nothing was known, in the time that the page covers.")
