"""Whether what a thing reports is what it was asked for.

Each field has one tolerance, which every route uses.
"""

import math
from typing import assert_never

from hearthbeat_model import colour
from hearthbeat_model.connectors import MusicOperation, SecurityOperation, SetOperation
from hearthbeat_model.fields import row_of
from hearthbeat_model.routine import MusicAction
from hearthbeat_model.state import Limit, State, Value
from hearthbeat_model.wanted_state import without_levels_if_off

Change = SetOperation | MusicOperation | SecurityOperation

# Lamps count white in mireds, and at the cold end one mired is hundreds of kelvin.
_MIRED_TOLERANCE = 1.0
# Lamps clip a colour to their gamut and report the result. This is a distance in CIE xy.
_COLOUR_TOLERANCE = 0.03
# Gamuts differ most in deep blue, which lies below this y.
_DEEP_BLUE, _DEEP_BLUE_TOLERANCE = 0.1, 0.05


def expected(change: Change) -> State:
    """The state that a thing must report to confirm this operation."""
    match change:
        case SetOperation():
            return without_levels_if_off(change.state)
        case MusicOperation(action=action, volume=volume):
            playing: State = {"speaker.playing": action is MusicAction.PLAY}
            return playing if volume is None else playing | {"speaker.volume": volume}
        case SecurityOperation():
            return {"security.mode": change.mode.value}
        case _:
            assert_never(change)


def attainable(field: str, wanted: float, limit: Limit | None) -> float:
    """The nearest value that a thing with this limit can take."""
    if limit is None:
        return wanted
    if limit.step and math.isfinite(steps := wanted / limit.step):
        wanted = round(round(steps) * limit.step, 4)
    if row_of(field).clamped:
        wanted = wanted if limit.min is None else max(wanted, limit.min)
        wanted = wanted if limit.max is None else min(wanted, limit.max)
    return wanted


def agrees(field: str, wanted: Value, reported: Value, limit: Limit | None = None) -> bool:
    """Whether `reported` is near `wanted`, or near the closest value that the thing can take."""
    if isinstance(wanted, bool) or isinstance(reported, bool):
        return wanted is reported
    if isinstance(wanted, str) or isinstance(reported, str):
        one, other = str(wanted).lower(), str(reported).lower()
        return one == other or (field == "light.color" and _same_colour(one, other))
    return any(_near(field, aim, reported) for aim in (wanted, attainable(field, wanted, limit)))


def _near(field: str, aim: float, reported: float) -> bool:
    slack = row_of(field).tolerance
    if field == "light.colorTemp":
        slack = max(slack, aim * aim / 1e6 * _MIRED_TOLERANCE)
    return round(aim - slack, 6) <= reported <= round(aim + slack, 6)


def _same_colour(wanted: str, reported: str) -> bool:
    try:
        aim, shown = colour.to_xy(wanted), colour.to_xy(reported)
    except ValueError:
        return False
    slack = _DEEP_BLUE_TOLERANCE if aim[1] < _DEEP_BLUE else _COLOUR_TOLERANCE
    return math.dist(aim, shown) <= slack
