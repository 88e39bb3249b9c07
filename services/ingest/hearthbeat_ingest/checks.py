"""Checks of what a request holds, and of whether an owner of the home sent it."""

from collections.abc import Iterable
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from hearthbeat.ingest.v1 import ingest_pb2 as pb
from hearthbeat_chassis.errors import INVALID
from hearthbeat_ingest import errors, render
from hearthbeat_ingest.core.kinds import DeviceKind
from hearthbeat_ingest.store import judged_devices
from hearthbeat_model.document import Name
from hearthbeat_model.serials import ModelName, Serials
from hearthbeat_records import scope

_NAME: TypeAdapter[str] = TypeAdapter(Name)
_MODEL: TypeAdapter[str] = TypeAdapter(ModelName)
_SERIALS: TypeAdapter[list[str]] = TypeAdapter(Serials)
_KINDS = {number: DeviceKind(kind) for kind, number in render.KINDS.items()}
_HubChange = (
    pb.CreateDeviceRequest
    | pb.DeleteDeviceRequest
    | pb.RotateCredentialsRequest
    | pb.ClaimDeviceRequest
    | pb.ReleaseDeviceRequest
)
_Value = TypeVar("_Value")


def by_owner(request: _HubChange, home_id: str) -> bool:
    """Whether the caller owns the home.

    A program that acts for no person sends no owner scope, and counts as an owner, since the
    service token reaches every home.
    """
    return not request.HasField("owner_scope") or scope.permits(request.owner_scope, home_id)


def spare_home_hub(row: judged_devices.DeviceRow, request: _HubChange, act: str) -> None:
    """Refuse to `act` on the home's hub unless the caller is an owner."""
    if row.is_home_hub and not by_owner(request, row.home_id):
        raise errors.OWNER_NEEDED(act=act)


def name(text: str) -> str:
    return _checked(_NAME, text, "name")


def model(text: str) -> str:
    return _checked(_MODEL, text, "model")


def serials(given: Iterable[str]) -> list[str]:
    return _checked(_SERIALS, list(given), "serials")


def kind(number: pb.DeviceKind.ValueType) -> DeviceKind:
    if number not in _KINDS:
        raise INVALID("kind", why=f"must be one of {', '.join(DeviceKind)}")
    return _KINDS[number]


def _checked(rule: TypeAdapter[_Value], given: _Value, field: str) -> _Value:
    try:
        return rule.validate_python(given)
    except ValidationError as error:
        raise INVALID(field, why=error.errors()[0]["msg"]) from None
