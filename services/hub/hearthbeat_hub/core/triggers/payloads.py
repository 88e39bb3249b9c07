"""Parses the payloads of MQTT messages and Home Assistant events, and matches them to triggers."""

import math
from collections.abc import Mapping

from pydantic import JsonValue
from pydantic_core import from_json

from hearthbeat_hub.core.evaluation.readings import compare
from hearthbeat_model.routine import Operator
from hearthbeat_model.state import Value

# A run's record holds the data, and must read back after a restart.
DEEPEST = 24
_LARGEST_WHOLE_NUMBER = 2**63 - 1


def json_in(payload: str) -> JsonValue:
    """The parsed payload, or None if it is not JSON."""
    try:
        return storable(from_json(payload.removeprefix("\ufeff"), allow_inf_nan=False))
    except ValueError:
        return None


def storable(data: object, depth: int = DEEPEST) -> JsonValue:
    """The data as storable JSON, with None for any part that is too deep or is not a
    finite number.
    """
    match data:
        case str():
            return data.encode(errors="replace").decode()
        case int() if abs(data) <= _LARGEST_WHOLE_NUMBER:
            return data
        case int():
            return float(data) if data.bit_length() < 1000 else None
        case float() if math.isfinite(data):
            return data
        case Mapping() if depth:
            return {str(storable(key)): storable(part, depth - 1) for key, part in data.items()}
        case list() if depth:
            return [storable(part, depth - 1) for part in data]
        case _:
            return None


def payload_is(wanted: str, payload: str, parsed: JsonValue) -> bool:
    """Whether the payload equals `wanted`: as text, ignoring case and outer spaces, or as JSON."""
    if _same_text(wanted, payload):
        return True
    data = json_in(wanted) if isinstance(parsed, dict | list) else None
    return data is not None and has(parsed, data) and has(data, parsed)


def has(found: JsonValue, wanted: JsonValue) -> bool:
    """Whether `found` matches `wanted`. An object may have extra keys, at any depth."""
    if isinstance(wanted, dict):
        return isinstance(found, dict) and all(
            key in found and has(found[key], part) for key, part in wanted.items()
        )
    if isinstance(wanted, list):
        return (
            isinstance(found, list) and len(found) == len(wanted) and all(map(has, found, wanted))
        )
    if isinstance(found, str) and isinstance(wanted, str):
        return _same_text(found, wanted)
    if isinstance(found, Value) and isinstance(wanted, Value):
        return found == wanted if type(found) is type(wanted) else _same_number(found, wanted)
    return found is None and wanted is None


def _same_text(one: str, other: str) -> bool:
    return one.strip().casefold() == other.strip().casefold()


def _same_number(one: Value, other: Value) -> bool:
    """A button that Home Assistant calls "1" is the 1 that a person types."""
    return compare(one, Operator.EQ, other) is True
