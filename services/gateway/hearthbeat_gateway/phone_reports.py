"""Turns what a phone sends into a sighting: OwnTracks' messages, or a word from any other app.

Coordinates go no further than this module. Only the distance from the home is passed on.
"""

import json
import math
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl

from pydantic import Field, ValidationError

from hearthbeat.liveness.v1.liveness_pb2 import Sighting
from hearthbeat_chassis.errors import INVALID
from hearthbeat_chassis.times import to_timestamp
from hearthbeat_gateway.access import PhoneCaller
from hearthbeat_gateway.web import request_parser
from hearthbeat_model.document import Message
from hearthbeat_model.field_row import is_one_line
from hearthbeat_model.own_things import AT_HOME, AWAY, LONGEST_PLACE
from hearthbeat_model.wording import reworded

EARTH_RADIUS = 6_371_000
MOST_REGIONS = 20

_WORDS = {
    AT_HOME: "home, at home, arrive, arrived, enter, entered, in, true, yes, on, 1",
    AWAY: "away, not home, leave, left, left home, exit, out, false, no, off, 0",
}
_PLACES = {word: place for place, words in _WORDS.items() for word in words.split(", ")}
_KEYS = ("place", "home", "state")
_OWNTRACKS_QUERY = {"u", "d"}
_BEACON = "b"
# On iOS, a region with such a name moves along with the phone, and only serves to wake the app.
_FOLLOWING = "+"


class _OwnTracks(Message):
    """An OwnTracks `location` message, or a `transition`, which also has an `event`."""

    lat: Annotated[float, Field(ge=-90, le=90)] | None = None
    lon: Annotated[float, Field(ge=-180, le=180)] | None = None
    acc: float | None = None
    tst: Annotated[float, Field(ge=0)] | None = None
    t: str | None = None
    inregions: tuple[str | None, ...] | None = None
    event: Literal["enter", "leave"] | None = None
    desc: str | None = None


def read(
    raw: bytes, query: Mapping[str, str], phone: PhoneCaller, now: datetime
) -> Sighting | None:
    """The sighting in a request, or None if the request does not say where the phone is."""
    try:
        text = raw.decode(json.detect_encoding(raw)).strip()
        sent = request_parser.decode(raw) if text.startswith(("{", "[")) else _form(text)
    except UnicodeDecodeError:
        raise INVALID(why="The body must be UTF-8 text.") from None
    if "_type" in sent:
        return _from_owntracks(sent, phone, now)
    given = {key.strip().lower(): value for key, value in {**query, **sent}.items()}
    key = next((key for key in _KEYS if key in given), None)
    if not text and given.keys() <= _OWNTRACKS_QUERY:
        return None  # OwnTracks sends this when a friend is deleted.
    return Sighting(place=_place(key or "place", given.get(key or "")))


def _form(text: str) -> dict[str, Any]:
    if "=" in text:
        return dict(parse_qsl(text, keep_blank_values=True, errors="strict"))
    return {"place": text.strip('"')} if text else {}


def _place(key: str, given: object) -> str:
    text = " ".join(str(given).split()) if isinstance(given, str | int) else ""
    if place := _PLACES.get(re.sub("[_-]", " ", text.lower()).rstrip(".!")):
        return place
    if key == "home":
        raise INVALID(key, why="must be true or false")
    if not (0 < len(text) <= LONGEST_PLACE and is_one_line(text)):
        raise INVALID(key, why=f"must be home, away, or a name of up to {LONGEST_PLACE} characters")
    return text


def _from_owntracks(sent: Mapping[str, Any], phone: PhoneCaller, now: datetime) -> Sighting | None:
    if sent["_type"] == "encrypted":
        raise INVALID(why="This address cannot read encrypted messages. Clear the app's key.")
    if sent["_type"] not in ("location", "transition"):
        return None
    try:
        it = _OwnTracks.model_validate(sent)
    except ValidationError as error:
        fault = error.errors()[0]
        raise INVALID(str(fault["loc"][0]), why=reworded(fault["msg"])) from None
    at = now if it.tst is None else datetime.fromtimestamp(min(it.tst, now.timestamp()), UTC)
    regions = [name for name in it.inregions or () if name and not name.startswith(_FOLLOWING)]
    sighting = Sighting(at=to_timestamp(at), regions=regions[:MOST_REGIONS])
    by_beacon = sent["_type"] == "transition" and it.t == _BEACON
    if it.lat is not None and it.lon is not None and not by_beacon:
        sighting.distance = _metres_between((it.lat, it.lon), (phone.latitude, phone.longitude))
    if sent["_type"] == "location":
        if not sighting.HasField("distance"):
            raise INVALID("lat" if it.lat is None else "lon", why="is needed in a location")
    elif it.event is None:
        raise INVALID("event", why="must be enter or leave")
    elif not (it.desc or "").strip() or (it.desc or "").startswith(_FOLLOWING):
        return None
    else:
        setattr(sighting, "entered" if it.event == "enter" else "left", it.desc)
    sighting.accuracy = 0 if by_beacon else it.acc or 0
    # iOS marks an invalid position with a negative accuracy.
    return sighting if sighting.accuracy >= 0 else None


def _metres_between(one: tuple[float, float], other: tuple[float, float]) -> float:
    (lat1, lon1), (lat2, lon2) = (map(math.radians, point) for point in (one, other))
    half_chord_squared = (
        math.sin((lat2 - lat1) / 2) ** 2
        + math.cos(lat1) * math.cos(lat2) * math.sin((lon2 - lon1) / 2) ** 2
    )
    return 2 * EARTH_RADIUS * math.asin(min(math.sqrt(half_chord_squared), 1))
