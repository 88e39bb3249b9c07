"""The troubles that a hub reports about itself.

Liveness acknowledges these reports, and ingest only shows them on the device.
"""

from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from hearthbeat_model.thing_messages import THINGS_UP, Health


class HubHealth(NamedTuple):
    at: float
    # When each trouble began, by its reason.
    troubles: dict[str, float]


_HUB_HEALTH = TypeAdapter(HubHealth)


def read(payload: bytes, at: float) -> HubHealth | None:
    """Read a health report from the things channel. Most other messages are not even parsed."""
    if b'"health"' not in payload:
        return None
    try:
        message = THINGS_UP.validate_json(payload)
    except ValidationError:
        return None
    if not isinstance(message, Health):
        return None
    return HubHealth(
        at, {each.reason: max(0, at - each.age_ms / 1000) for each in message.troubles}
    )


def dump(stated: HubHealth) -> str | None:
    return _HUB_HEALTH.dump_json(stated).decode() if stated.troubles else None


def troubles(text: str | None, session_start: float) -> dict[str, float]:
    """Give the troubles stated in the present session.

    A hub that still has a trouble states it again on each connection.
    """
    stated = _HUB_HEALTH.validate_json(text) if text else None
    return stated.troubles if stated and stated.at >= session_start else {}
