"""Whether what a connector's thing reports is what it was asked for."""

import re
from typing import assert_never

from hearthbeat_model.connectors import MusicOperation, SecurityOperation, SetOperation
from hearthbeat_model.routine import MusicAction
from hearthbeat_model.state import State, Value

Change = SetOperation | MusicOperation | SecurityOperation

# How far a provider's own scale may round a value that it was given.
_TOLERANCE = {
    "light.brightness": 1.0,
    "light.colorTemp": 100.0,
    "cover.position": 2.0,
    "thermostat.target": 0.3,
    "speaker.volume": 2.0,
}
_TINT_TOLERANCE = 0.03


def expected(change: Change) -> State:
    match change:
        case SetOperation(set=wanted) if wanted.get("light.on") is False:
            return {"light.on": False} | {f: v for f, v in wanted.items() if "light." not in f}
        case SetOperation():
            return change.set
        case MusicOperation(action=action, volume=volume):
            playing: State = {"speaker.playing": action is MusicAction.PLAY}
            return playing if volume is None else playing | {"speaker.volume": volume}
        case SecurityOperation():
            return {"security.mode": change.mode.value}
        case _:
            assert_never(change)


def agrees(field: str, wanted: Value, reported: Value) -> bool:
    if isinstance(wanted, bool) or isinstance(reported, bool):
        return wanted is reported
    if field == "light.color" and (one := _tint(wanted)) and (other := _tint(reported)):
        return all(abs(a - b) <= _TINT_TOLERANCE for a, b in zip(one, other, strict=True))
    if isinstance(wanted, str) or isinstance(reported, str):
        return str(wanted).lower() == str(reported).lower()
    slack = _TOLERANCE.get(field, 0)
    return wanted - slack <= reported <= wanted + slack


def _tint(color: Value) -> list[float] | None:
    """The colour at full strength, since lights keep brightness apart from it."""
    if not re.fullmatch("#[0-9a-fA-F]{6}", str(color)):
        return None
    parts = bytes.fromhex(str(color)[1:])
    return [part / (max(parts) or 1) for part in parts]
