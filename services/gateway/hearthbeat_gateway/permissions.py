"""Who may call each HTTP handler. A handler that is in neither table is not served.

A request with `{propertyId}` in its path, or `propertyId` in its body, is decided in the gateway.
For any other, the caller's scope (the homes where they have the right) goes with the call, and the
service that finds the resource applies it.
"""

from collections.abc import Mapping
from enum import StrEnum

from hearthbeat_model.document import Word

DEVELOPER_PREFIX = "/developer/v1"


class Role(Word):
    VIEWER = "viewer"
    MEMBER = "member"
    INSTALLER = "installer"
    OWNER = "owner"


class Need(StrEnum):
    NOTHING = "nothing"
    """No sign-in is needed."""
    SIGNED_IN = "signed_in"
    """Any account's token."""
    VIEW = "view"
    """The right to read a home and all that is in it."""
    CONTROL = "control"
    """The right to command and refresh things, and to run and cancel routines."""
    MANAGE = "manage"
    """The right to edit a home and its rooms, devices, things and routines."""
    OWNER = "owner"
    """The right to choose a home's members, connectors and hub, and to delete it."""
    STAFF = "staff"
    """A staff account's token."""
    PHONE = "phone"
    """The secret of a person's phone, given in the path."""
    APP = "app"
    """DEV credentials in their sandbox, or LIVE ones where the connector is installed."""
    SANDBOX = "sandbox"
    """DEV credentials in their sandbox."""


GRANTS: Mapping[Role, frozenset[Need]] = {
    Role.VIEWER: frozenset({Need.VIEW}),
    Role.MEMBER: frozenset({Need.VIEW, Need.CONTROL}),
    Role.INSTALLER: frozenset({Need.VIEW, Need.CONTROL, Need.MANAGE}),
    Role.OWNER: frozenset({Need.VIEW, Need.CONTROL, Need.MANAGE, Need.OWNER}),
}

APPLICATION: Mapping[str, Need] = {
    "GET /healthz": Need.NOTHING,
    "GET /readyz": Need.NOTHING,
    "POST /sessions": Need.NOTHING,
    "POST /sessions/link": Need.NOTHING,
    "GET /sign-in-options": Need.NOTHING,
    "POST /sessions/oidc/start": Need.NOTHING,
    "POST /sessions/oidc": Need.NOTHING,
    "POST /sign-ups": Need.NOTHING,
    "POST /sign-ups/complete": Need.NOTHING,
    "POST /password-resets": Need.NOTHING,
    "POST /password-resets/complete": Need.NOTHING,
    "POST /invitations/preview": Need.NOTHING,
    "POST /invitations/sign-up": Need.NOTHING,
    "POST /invitations/accept": Need.SIGNED_IN,
    "GET /sessions": Need.SIGNED_IN,
    # The first path that matches is taken, so `current` and `me` come before the ids.
    "DELETE /sessions/current": Need.SIGNED_IN,
    "DELETE /sessions/{sessionId}": Need.SIGNED_IN,
    "GET /tokens": Need.SIGNED_IN,
    "POST /tokens": Need.SIGNED_IN,
    "DELETE /tokens/{tokenId}": Need.SIGNED_IN,
    "GET /users": Need.STAFF,
    "POST /users": Need.STAFF,
    "GET /users/me": Need.SIGNED_IN,
    "PATCH /users/me": Need.SIGNED_IN,
    "DELETE /users/me": Need.SIGNED_IN,
    "GET /users/me/identities": Need.SIGNED_IN,
    "POST /users/me/identities": Need.SIGNED_IN,
    "DELETE /users/me/identities": Need.SIGNED_IN,
    "GET /users/me/export": Need.SIGNED_IN,
    "PATCH /users/{userId}": Need.STAFF,
    "DELETE /users/{userId}": Need.STAFF,
    "GET /users/{userId}/export": Need.STAFF,
    "POST /users/{userId}/password-resets": Need.STAFF,
    "GET /fleet": Need.STAFF,
    "GET /audit": Need.STAFF,
    "GET /properties/{propertyId}/audit": Need.OWNER,
    "GET /set-aside": Need.STAFF,
    "POST /set-aside/{messageId}/replay": Need.STAFF,
    "DELETE /set-aside/{messageId}": Need.STAFF,
    "GET /webhooks": Need.STAFF,
    "POST /webhooks": Need.STAFF,
    "GET /webhooks/{webhookId}": Need.STAFF,
    "PATCH /webhooks/{webhookId}": Need.STAFF,
    "DELETE /webhooks/{webhookId}": Need.STAFF,
    "POST /webhooks/{webhookId}/secret": Need.STAFF,
    "POST /webhooks/{webhookId}/replay": Need.STAFF,
    "GET /webhooks/{webhookId}/deliveries": Need.STAFF,
    "POST /webhooks/{webhookId}/deliveries/{deliveryId}/replay": Need.STAFF,
    "POST /webhooks/{webhookId}/deliveries/{deliveryId}/skip": Need.STAFF,
    "GET /properties": Need.SIGNED_IN,
    "POST /properties": Need.SIGNED_IN,
    "GET /properties/{propertyId}": Need.VIEW,
    "PATCH /properties/{propertyId}": Need.MANAGE,
    "DELETE /properties/{propertyId}": Need.OWNER,
    "GET /properties/{propertyId}/members": Need.VIEW,
    "POST /properties/{propertyId}/members": Need.OWNER,
    "DELETE /properties/{propertyId}/members/me": Need.VIEW,
    "GET /properties/{propertyId}/members/me/targets": Need.VIEW,
    "POST /properties/{propertyId}/members/me/targets": Need.VIEW,
    "DELETE /properties/{propertyId}/members/me/targets/{targetId}": Need.VIEW,
    "PUT /properties/{propertyId}/members/{userId}": Need.OWNER,
    "DELETE /properties/{propertyId}/members/{userId}": Need.OWNER,
    "GET /properties/{propertyId}/invitations": Need.OWNER,
    "POST /properties/{propertyId}/invitations": Need.OWNER,
    "DELETE /properties/{propertyId}/invitations/{invitationId}": Need.OWNER,
    "GET /properties/{propertyId}/rooms": Need.VIEW,
    "POST /properties/{propertyId}/rooms": Need.MANAGE,
    "PATCH /rooms/{roomId}": Need.MANAGE,
    "DELETE /rooms/{roomId}": Need.MANAGE,
    "GET /properties/{propertyId}/devices": Need.VIEW,
    "POST /properties/{propertyId}/devices": Need.MANAGE,
    "GET /devices/{deviceId}": Need.VIEW,
    "PATCH /devices/{deviceId}": Need.MANAGE,
    # For the home's hub, ingest also asks for an owner: see `spare_home_hub` in its `checks.py`.
    "DELETE /devices/{deviceId}": Need.MANAGE,
    "POST /devices/{deviceId}/credentials": Need.MANAGE,
    "POST /properties/{propertyId}/claims": Need.MANAGE,
    "POST /devices/{deviceId}/release": Need.MANAGE,
    "POST /devices/{deviceId}/retire": Need.STAFF,
    "GET /batches": Need.STAFF,
    "POST /batches": Need.STAFF,
    "DELETE /batches/{batchId}": Need.STAFF,
    "GET /devices/{deviceId}/history": Need.VIEW,
    "GET /properties/{propertyId}/hub": Need.VIEW,
    "PUT /properties/{propertyId}/hub": Need.OWNER,
    "GET /properties/{propertyId}/endpoints": Need.VIEW,
    "GET /endpoints/{endpointId}": Need.VIEW,
    "PATCH /endpoints/{endpointId}": Need.MANAGE,
    "DELETE /endpoints/{endpointId}": Need.MANAGE,
    "POST /endpoints/{endpointId}/replace": Need.MANAGE,
    "POST /properties/{propertyId}/variables": Need.MANAGE,
    "PATCH /variables/{variableId}": Need.MANAGE,
    "POST /properties/{propertyId}/people": Need.MANAGE,
    "PATCH /people/{personId}": Need.MANAGE,
    "POST /people/{personId}/phone": Need.MANAGE,
    "DELETE /people/{personId}/phone": Need.MANAGE,
    "POST /phone/{secret}": Need.PHONE,
    "POST /properties/{propertyId}/pairing": Need.MANAGE,
    "GET /endpoints/{endpointId}/history": Need.VIEW,
    "GET /endpoints/{endpointId}/readings": Need.VIEW,
    "POST /endpoints/{endpointId}/refresh": Need.CONTROL,
    "POST /properties/{propertyId}/refresh": Need.CONTROL,
    "POST /endpoints/{endpointId}/commands": Need.CONTROL,
    "POST /rooms/{roomId}/commands": Need.CONTROL,
    "POST /properties/{propertyId}/commands": Need.CONTROL,
    "GET /properties/{propertyId}/routines": Need.VIEW,
    "POST /properties/{propertyId}/routines": Need.MANAGE,
    "POST /properties/{propertyId}/routines/masks": Need.OWNER,
    # Rehearsing a routine that is not saved needs MANAGE, which the handler checks.
    "POST /properties/{propertyId}/rehearsals": Need.VIEW,
    "POST /routines/match": Need.VIEW,
    "GET /routines/{routineId}": Need.VIEW,
    "PATCH /routines/{routineId}": Need.MANAGE,
    "DELETE /routines/{routineId}": Need.MANAGE,
    "POST /routines/{routineId}/run": Need.CONTROL,
    "GET /routines/{routineId}/runs": Need.VIEW,
    "GET /runs/{runId}": Need.VIEW,
    "POST /runs/{runId}/cancel": Need.CONTROL,
    "GET /properties/{propertyId}/attention": Need.VIEW,
    "GET /properties/{propertyId}/notifications": Need.VIEW,
    "GET /properties/{propertyId}/events": Need.VIEW,
    "GET /properties/{propertyId}/notification-targets": Need.STAFF,
    "PUT /properties/{propertyId}/notification-targets": Need.STAFF,
    "GET /properties/{propertyId}/connectors": Need.VIEW,
    "PUT /properties/{propertyId}/connectors/{developerAppId}": Need.OWNER,
    "DELETE /properties/{propertyId}/connectors/{developerAppId}": Need.OWNER,
    "GET /developer-apps": Need.STAFF,
    "POST /developer-apps": Need.STAFF,
    "DELETE /developer-apps/{developerAppId}": Need.STAFF,
    "POST /developer-apps/{developerAppId}/credentials": Need.STAFF,
}

# All that the Developer gateway offers.
DEVELOPER: Mapping[str, Need] = {
    "GET /developer/v1/properties": Need.APP,
    "GET /developer/v1/properties/{propertyId}/endpoints": Need.APP,
    "PUT /developer/v1/properties/{propertyId}/endpoints": Need.APP,
    "POST /developer/v1/properties/{propertyId}/states": Need.APP,
    "POST /developer/v1/properties/{propertyId}/jobs/take": Need.APP,
    "POST /developer/v1/properties/{propertyId}/jobs/{jobId}/answer": Need.APP,
    "GET /developer/v1/properties/{propertyId}/routines": Need.SANDBOX,
    "POST /developer/v1/properties/{propertyId}/routines": Need.SANDBOX,
    "POST /developer/v1/routines/match": Need.SANDBOX,
}
