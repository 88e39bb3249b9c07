"""What a hub says is wrong with itself. Liveness acknowledges it; ingest only repeats it."""

from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from hearthbeat_model.thing_messages import THINGS_UP, Health


class HubHealth(NamedTuple):
    at: float
    # When each trouble began, by its reason.
    troubles: dict[str, float]


_HUB_HEALTH = TypeAdapter(HubHealth)


def read(payload: bytes, at: float) -> HubHealth | None:
    """Read a message of the things channel. Nearly all are something else, and go unparsed."""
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
    """A hub states its health anew on each connection, or else has no trouble."""
    stated = _HUB_HEALTH.validate_json(text) if text else None
    return stated.troubles if stated and stated.at >= session_start else {}
