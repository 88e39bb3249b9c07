"""Reading a hub's message so that one bad thing, report or value does not void the rest.

A hub repeats a message until it is stored and sends nothing behind it, so a refusal would
silence the whole home.
"""

import json
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import BaseModel, Field, Tag, TypeAdapter, ValidationError, WrapValidator

from hearthbeat_model.connectors import Address
from hearthbeat_model.state import Capability, FieldLimits, FieldName, Value
from hearthbeat_model.thing_messages import (
    MOST_STRETCHES,
    MOST_TROUBLES,
    CommandAnswer,
    Date,
    Dated,
    HubTrouble,
    ReadResult,
    Report,
    Stretch,
    ThingInfo,
    ThingsUp,
)

NO_ADDRESS = "\ufffd"
"""Stands for an address that cannot be stored, so that its thing can still be named."""

_Json = dict[str, Any]
_ADDRESS: TypeAdapter[str] = TypeAdapter(Address)
_CAPABILITY = TypeAdapter(Capability)
_DATE: TypeAdapter[int] = TypeAdapter(Date)
_DATED: TypeAdapter[Dated] = TypeAdapter(Dated, config={"allow_inf_nan": False})
_FIELD: TypeAdapter[str] = TypeAdapter(FieldName)
_LIMITS: TypeAdapter[FieldLimits] = TypeAdapter(FieldLimits)
_TEXT = TypeAdapter(str)
_VALUE: TypeAdapter[Value] = TypeAdapter(Value, config={"allow_inf_nan": False})


def _salvaged(sent: Any, validate: Callable[[object], ThingsUp]) -> ThingsUp:
    try:
        return validate(sent)
    except ValidationError:
        mended: _Json
        match sent:
            case {"type": "inventory", "things": list(things)}:
                mended = {"things": [_thing(_object(thing)) for thing in things]}
            case {"type": "states"}:
                mended = {
                    "reports": _valid(Report, map(_report, _list(sent.get("reports")))),
                    "suspects": _only(_ADDRESS, sent.get("suspects")),
                    "silent": _only(_ADDRESS, sent.get("silent")),
                    "overdue": _only(_ADDRESS, sent.get("overdue")),
                    "searchingMs": None,
                }
            case {"type": "recount"}:
                told = _object(sent.get("readings"))
                mended = {
                    "readings": {a: _only(_DATED, told[a]) for a in _only(_ADDRESS, list(told))},
                    "stretches": _valid(Stretch, _list(sent.get("stretches")))[:MOST_STRETCHES],
                }
            case {"type": "read_answer", "results": list(results)}:
                mended = {"results": _valid(ReadResult, map(_report, results))}
            case {"type": "command_answer"}:
                mended = _report(sent)
            case {"type": "command_answers", "answers": list(answers)}:
                mended = {"answers": _valid(CommandAnswer, map(_report, answers))}
            case {"type": "health", "troubles": list(troubles)}:
                mended = {"troubles": _valid(HubTrouble, troubles)[:MOST_TROUBLES]}
            case _:
                raise
        return validate({**sent, **mended})


def _thing(sent: _Json) -> _Json:
    """Keep the valid parts of a listed thing. Its address alone keeps a known thing in the home."""
    address = (
        sent["address"] if _fits(_ADDRESS.validate_python, sent.get("address")) else NO_ADDRESS
    )
    bare: _Json = {"address": address, "name": address, "capabilities": []}
    parts = sent | {
        "capabilities": _only(_CAPABILITY, sent.get("capabilities")),
        "limits": {
            name: limit
            for name, limit in _object(sent.get("limits")).items()
            if _fits(_LIMITS.validate_python, {name: limit})
        },
        "members": _only(_ADDRESS, sent.get("members")),
        **{key: _only(_TEXT, sent.get(key)) for key in ("fields", "readings", "actions")},
    }
    return bare | {k: v for k, v in parts.items() if _fits(ThingInfo.model_validate, bare | {k: v})}


def _report(given: object) -> _Json:
    """Keep the valid parts of a report. A null, a NaN or the like becomes an ignored reading."""
    sent = _object(given)
    state, ignored = (
        {k: v for k, v in _object(sent.get(key)).items() if _fits(_FIELD.validate_python, k)}
        for key in ("state", "ignored")
    )
    good = {name: value for name, value in state.items() if _fits(_VALUE.validate_python, value)}
    bad = ignored | {name: value for name, value in state.items() if name not in good}
    return sent | {
        "state": good,
        "ignored": {name: json.dumps(value) for name, value in bad.items()},
        "unknown": _only(_FIELD, sent.get("unknown")),
        "readings": _only(_DATED, sent["readings"]) if sent.get("readings") is not None else None,
        "at": sent.get("at") if _fits(_DATE.validate_python, sent.get("at")) else None,
    }


def _valid(model: type[BaseModel], items: Any) -> list[Any]:
    return [item for item in items if _fits(model.model_validate, item)]


def _only(kind: TypeAdapter[Any], items: object) -> list[Any]:
    return [item for item in _list(items) if _fits(kind.validate_python, item)]


def _fits(validate: Callable[[object], object], value: object) -> bool:
    try:
        validate(value)
    except ValidationError:
        return False
    return True


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _object(value: object) -> _Json:
    return value if isinstance(value, dict) else {}


_AsSent = Annotated[ThingsUp, Field(discriminator="type")]
# A sound message is read straight from its bytes, at half the cost of one that may need mending.
FROM_HUB: TypeAdapter[ThingsUp] = TypeAdapter(
    Annotated[
        Annotated[_AsSent, Tag("sent")]
        | Annotated[_AsSent, WrapValidator(_salvaged), Tag("mended")],
        Field(union_mode="left_to_right"),
    ]
)
