"""What the audit log records for each handler that is not a GET, and for the exports."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto

NAME = "{name}"
"""The placeholder in a phrase for the name of the entry's subject."""


class SubjectKind(Enum):
    """The kind of resource that an action is done to. The value is its path parameter."""

    HOME = "propertyId"
    USER = "userId"
    ROOM = "roomId"
    DEVICE = "deviceId"
    THING = "endpointId"
    VARIABLE = "variableId"
    PERSON = "personId"
    ROUTINE = "routineId"
    RUN = "runId"
    APP = "developerAppId"
    INVITATION = "invitationId"


class Unrecorded(Enum):
    """Why a handler leaves no audit entry."""

    CHANGES_NOTHING = auto()
    A_REPORT = auto()
    """A phone or a connector reports what it has seen, which is nobody's decision."""
    ASKS_FOR_A_LINK = auto()
    """Anyone may ask for a link without signing in. Using the link is what gets an entry."""


@dataclass(frozen=True)
class AuditAction:
    name: str
    """For programs and filters: the kind of subject, a dot, and what was done."""
    phrase: str
    """What follows the actor in a sentence. For a create, `{name}` is the new resource."""
    subject: SubjectKind | None = None
    """If None, the subject is the resource in the answer, or else the last id in the path."""


_P = "/properties/{propertyId}"
_D = "/developer/v1/properties/{propertyId}"
_W = "/webhooks/{webhookId}"
_S = SubjectKind
JOINED = AuditAction("member.joined", "joined the home by an invitation")
_ROUTINE_CREATED = AuditAction("routine.created", "saved the new routine {name}")

ACTIONS: Mapping[str, AuditAction | Unrecorded] = {
    "POST /sessions": AuditAction("session.started", "signed in"),
    "POST /sessions/link": AuditAction("session.started", "signed in by the link from the start"),
    "DELETE /sessions/current": AuditAction("session.ended", "signed out"),
    "POST /users": AuditAction("user.created", "created the account {name}"),
    "PATCH /users/me": AuditAction("user.changed", "changed their account"),
    "PATCH /users/{userId}": AuditAction("user.changed", "changed the account {name}", _S.USER),
    "DELETE /users/me": AuditAction("user.erased", "asked to be erased"),
    "DELETE /users/{userId}": AuditAction("user.erased", "erased an account", _S.USER),
    "GET /users/me/export": AuditAction("user.exported", "exported their data"),
    "GET /users/{userId}/export": AuditAction(
        "user.exported", "exported the data of {name}", _S.USER
    ),
    "POST /sessions/oidc/start": Unrecorded.CHANGES_NOTHING,
    "POST /sessions/oidc": AuditAction("session.started", "signed in through the provider"),
    "DELETE /sessions/{sessionId}": AuditAction("session.ended", "ended one of their sign-ins"),
    "POST /users/me/identities": AuditAction(
        "identity.connected", "connected a provider's sign-in"
    ),
    "DELETE /users/me/identities": AuditAction(
        "identity.disconnected", "disconnected the provider"
    ),
    "POST /tokens": AuditAction("token.created", "made the API token {name}"),
    "DELETE /tokens/{tokenId}": AuditAction("token.revoked", "revoked the API token {name}"),
    "POST /password-resets": Unrecorded.ASKS_FOR_A_LINK,
    "POST /users/{userId}/password-resets": AuditAction(
        "password.link_made", "made a link that resets the password of {name}", _S.USER
    ),
    "POST /password-resets/complete": AuditAction("password.reset", "set a new password by a link"),
    "POST /sign-ups": Unrecorded.ASKS_FOR_A_LINK,
    "POST /sign-ups/complete": AuditAction("user.created", "signed up"),
    f"POST {_P}/invitations": AuditAction("invitation.created", "invited {name}"),
    f"DELETE {_P}/invitations/{{invitationId}}": AuditAction(
        "invitation.revoked", "revoked the invitation of {name}", _S.INVITATION
    ),
    "POST /invitations/preview": Unrecorded.CHANGES_NOTHING,
    "POST /invitations/accept": JOINED,
    "POST /invitations/sign-up": JOINED,
    f"DELETE {_P}/members/me": AuditAction("member.left", "left the home"),
    f"POST {_P}/members/me/targets": AuditAction("targets.changed", "added a target of their own"),
    f"DELETE {_P}/members/me/targets/{{targetId}}": AuditAction(
        "targets.changed", "removed a target of their own"
    ),
    "POST /webhooks": AuditAction("webhook.created", "created the webhook {name}"),
    f"PATCH {_W}": AuditAction("webhook.changed", "changed the webhook {name}"),
    f"DELETE {_W}": AuditAction("webhook.deleted", "deleted the webhook {name}"),
    f"POST {_W}/secret": AuditAction(
        "webhook.rekeyed", "replaced the secret of the webhook {name}"
    ),
    f"POST {_W}/replay": AuditAction("webhook.replayed", "replayed events to the webhook {name}"),
    f"POST {_W}/deliveries/{{deliveryId}}/replay": AuditAction(
        "delivery.replayed", "replayed the webhook delivery {name}"
    ),
    f"POST {_W}/deliveries/{{deliveryId}}/skip": AuditAction(
        "delivery.skipped", "skipped the webhook delivery {name}"
    ),
    "POST /set-aside/{messageId}/replay": AuditAction(
        "message.replayed", "replayed message {name}"
    ),
    "DELETE /set-aside/{messageId}": AuditAction("message.discarded", "discarded message {name}"),
    "POST /properties": AuditAction("home.created", "created the home {name}"),
    f"PATCH {_P}": AuditAction("home.changed", "changed the home {name}", _S.HOME),
    f"DELETE {_P}": AuditAction("home.deleted", "deleted the home {name}", _S.HOME),
    f"POST {_P}/members": AuditAction("member.added", "added the member {name}"),
    f"PUT {_P}/members/{{userId}}": AuditAction(
        "member.changed", "set the role of {name}", _S.USER
    ),
    f"DELETE {_P}/members/{{userId}}": AuditAction(
        "member.removed", "removed the member {name}", _S.USER
    ),
    f"POST {_P}/rooms": AuditAction("room.created", "added the room {name}"),
    "PATCH /rooms/{roomId}": AuditAction("room.changed", "changed the room {name}", _S.ROOM),
    "DELETE /rooms/{roomId}": AuditAction("room.deleted", "deleted the room {name}", _S.ROOM),
    f"POST {_P}/devices": AuditAction("device.created", "added the device {name}"),
    "PATCH /devices/{deviceId}": AuditAction(
        "device.changed", "changed the device {name}", _S.DEVICE
    ),
    "DELETE /devices/{deviceId}": AuditAction(
        "device.deleted", "deleted the device {name}", _S.DEVICE
    ),
    "POST /devices/{deviceId}/credentials": AuditAction(
        "device.rekeyed", "replaced the password of the device {name}", _S.DEVICE
    ),
    "POST /batches": AuditAction("batch.created", "made the batch {name}"),
    "DELETE /batches/{batchId}": AuditAction("batch.deleted", "deleted the batch {name}"),
    f"POST {_P}/claims": AuditAction("device.claimed", "claimed the device {name}"),
    "POST /devices/{deviceId}/release": AuditAction(
        "device.released", "released the device {name}", _S.DEVICE
    ),
    "POST /devices/{deviceId}/retire": AuditAction(
        "device.retired", "retired the device {name}", _S.DEVICE
    ),
    f"PUT {_P}/hub": AuditAction("hub.assigned", "made {name} the home's hub", _S.DEVICE),
    f"POST {_P}/pairing": AuditAction("hub.pairing", "set the time for Zigbee devices to join"),
    "PATCH /endpoints/{endpointId}": AuditAction("thing.changed", "changed {name}", _S.THING),
    "DELETE /endpoints/{endpointId}": AuditAction("thing.deleted", "deleted {name}", _S.THING),
    "POST /endpoints/{endpointId}/replace": AuditAction(
        "thing.replaced", "replaced {name}", _S.THING
    ),
    f"POST {_P}/variables": AuditAction("variable.created", "added the variable {name}"),
    "PATCH /variables/{variableId}": AuditAction(
        "variable.changed", "changed the variable {name}", _S.VARIABLE
    ),
    f"POST {_P}/people": AuditAction("person.created", "added the person {name}"),
    "PATCH /people/{personId}": AuditAction(
        "person.changed", "changed the person {name}", _S.PERSON
    ),
    "POST /people/{personId}/phone": AuditAction(
        "phone.created", "made a new phone address for {name}", _S.PERSON
    ),
    "DELETE /people/{personId}/phone": AuditAction(
        "phone.deleted", "ended the phone address of {name}", _S.PERSON
    ),
    "POST /phone/{secret}": Unrecorded.A_REPORT,
    "POST /endpoints/{endpointId}/refresh": Unrecorded.CHANGES_NOTHING,
    f"POST {_P}/refresh": Unrecorded.CHANGES_NOTHING,
    "POST /endpoints/{endpointId}/commands": AuditAction(
        "thing.commanded", "commanded {name}", _S.THING
    ),
    "POST /rooms/{roomId}/commands": AuditAction(
        "room.commanded", "commanded the room {name}", _S.ROOM
    ),
    f"POST {_P}/commands": AuditAction("home.commanded", "commanded all of {name}", _S.HOME),
    f"POST {_P}/routines": _ROUTINE_CREATED,
    f"POST {_P}/routines/masks": Unrecorded.CHANGES_NOTHING,
    f"POST {_P}/rehearsals": Unrecorded.CHANGES_NOTHING,
    "POST /routines/match": Unrecorded.CHANGES_NOTHING,
    "PATCH /routines/{routineId}": AuditAction(
        "routine.changed", "changed the routine {name}", _S.ROUTINE
    ),
    "DELETE /routines/{routineId}": AuditAction(
        "routine.deleted", "deleted the routine {name}", _S.ROUTINE
    ),
    "POST /routines/{routineId}/run": AuditAction(
        "routine.started", "started the routine {name}", _S.ROUTINE
    ),
    "POST /runs/{runId}/cancel": AuditAction("run.cancelled", "cancelled a run of {name}", _S.RUN),
    f"PUT {_P}/notification-targets": AuditAction(
        "targets.changed", "changed where the home's notifications go"
    ),
    f"PUT {_P}/connectors/{{developerAppId}}": AuditAction(
        "connector.installed", "installed the connector {name}", _S.APP
    ),
    f"DELETE {_P}/connectors/{{developerAppId}}": AuditAction(
        "connector.removed", "removed the connector {name}", _S.APP
    ),
    "POST /developer-apps": AuditAction("app.created", "created the app {name}"),
    "DELETE /developer-apps/{developerAppId}": AuditAction(
        "app.deleted", "deleted the app {name}", _S.APP
    ),
    "POST /developer-apps/{developerAppId}/credentials": AuditAction(
        "app.rekeyed", "replaced a secret of the app {name}", _S.APP
    ),
    f"PUT {_D}/endpoints": Unrecorded.A_REPORT,
    f"POST {_D}/states": Unrecorded.A_REPORT,
    f"POST {_D}/jobs/take": Unrecorded.A_REPORT,
    f"POST {_D}/jobs/{{jobId}}/answer": Unrecorded.A_REPORT,
    f"POST {_D}/routines": _ROUTINE_CREATED,
    "POST /developer/v1/routines/match": Unrecorded.CHANGES_NOTHING,
}


def action_of(key: str) -> AuditAction | None:
    """The action for a method and path, or None if that handler leaves no entry.

    A handler that changes something and is missing from `ACTIONS` is recorded all the same.
    """
    if key.startswith("GET ") and key not in ACTIONS:
        return None
    action = ACTIONS.get(key, AuditAction("route.called", f"called {key}"))
    return action if isinstance(action, AuditAction) else None
