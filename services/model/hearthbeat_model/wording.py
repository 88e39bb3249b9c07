"""Phrases that several services put in their explanations and errors."""

from datetime import datetime, tzinfo


def local_moment(moment: datetime, zone: tzinfo, now: datetime) -> str:
    """A moment in the home's zone, with as much of the date as differs from today's."""
    local, today = moment.astimezone(zone), now.astimezone(zone)
    clock = f"{local.hour:02}:{local.minute:02}"
    if local.date() == today.date():
        return clock
    year = "" if local.year == today.year else f" {local.year}"
    return f"{local.day} {local:%b}{year}, {clock}"


def reworded(message: str) -> str:
    """Rewords Pydantic's "Input should be…" as "must be…", to follow the field's name."""
    if message.startswith("Value error, "):
        return message.removeprefix("Value error, ")
    _, should, rest = message.partition(" should ")
    return f"must {rest.replace(' after validation', '')}" if should else message
