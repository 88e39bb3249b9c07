"""Applying the gateway's permission decision to a resource that a service has looked up."""

from hearthbeat.common.v1.common_pb2 import Scope
from hearthbeat_chassis.errors import FORBIDDEN, NOT_FOUND


def permits(scope: Scope, home_id: str) -> bool:
    if scope.everything:
        return home_id not in scope.deleted_property_ids
    return home_id in scope.permitted_property_ids


def require(scope: Scope, home_id: str, what: str) -> None:
    """Refuse another home's resource in the same words as one that does not exist."""
    if not permits(scope, home_id):
        raise FORBIDDEN() if home_id in scope.forbidden_property_ids else NOT_FOUND(what=what)
