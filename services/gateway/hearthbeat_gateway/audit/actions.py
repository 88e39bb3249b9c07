"""What the audit log says of each route that is not a GET."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto

NAME = "{name}"
"""In a phrase, where the subject is named."""


class Subject(Enum):
    """What an action is done to, where the request names it. The value is its path parameter."""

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
    """Why a route leaves no entry."""

    CHANGES_NOTHING = auto()
    A_REPORT = auto()
    """A phone or a connector says what it has seen. Nobody has decided anything."""
    ASKS_FOR_A_LINK = auto()
    """Any stranger may. The use of the link has an entry."""


@dataclass(frozen=True)
class Action:
    name: str
    """For programs and filters: the kind of subject, a dot, and what was done."""
    phrase: str
    """What follows the actor in a sentence. It names the answer's resource if that is new."""
    subject: Subject | None = None
    """None for what the answer shows, or else the last id in the path."""


_P = "/properties/{propertyId}"
_D = "/developer/v1/properties/{propertyId}"
_W = "/webhooks/{webhookId}"
_S = Subject
JOINED = Action("member.joined", "joined the home by an invitation")
_ROUTINE_CREATED = Action("routine.created", "saved the new routine {name}")

ACTIONS: Mapping[str, Action | Unrecorded] = {
    "POST /sessions": Action("session.started", "signed in"),
    "POST /sessions/link": Action("session.started", "signed in by the link from the start"),
    "DELETE /sessions/current": Action("session.ended", "signed out"),
    "POST /users": Action("user.created", "created the account {name}"),
    "PATCH /users/me": Action("user.changed", "changed their account"),
    "PATCH /users/{userId}": Action("user.changed", "changed the account {name}", _S.USER),
    "DELETE /users/me": Action("user.erased", "asked to be erased"),
    "DELETE /users/{userId}": Action("user.erased", "erased an account", _S.USER),
    "GET /users/me/export": Action("user.exported", "exported their data"),
    "GET /users/{userId}/export": Action("user.exported", "exported the data of {name}", _S.USER),
    "POST /sessions/oidc/start": Unrecorded.CHANGES_NOTHING,
    "POST /sessions/oidc": Action("session.started", "signed in through the provider"),
    "DELETE /sessions/{sessionId}": Action("session.ended", "ended one of their sign-ins"),
    "POST /users/me/identities": Action("identity.connected", "connected a provider's sign-in"),
    "DELETE /users/me/identities": Action("identity.disconnected", "disconnected the provider"),
    "POST /tokens": Action("token.created", "made the API token {name}"),
    "DELETE /tokens/{tokenId}": Action("token.revoked", "revoked the API token {name}"),
    "POST /password-resets": Unrecorded.ASKS_FOR_A_LINK,
    "POST /users/{userId}/password-resets": Action(
        "password.link_made", "made a link that resets the password of {name}", _S.USER
    ),
    "POST /password-resets/complete": Action("password.reset", "set a new password by a link"),
    "POST /sign-ups": Unrecorded.ASKS_FOR_A_LINK,
    "POST /sign-ups/complete": Action("user.created", "signed up"),
    f"POST {_P}/invitations": Action("invitation.created", "invited {name}"),
    f"DELETE {_P}/invitations/{{invitationId}}": Action(
        "invitation.revoked", "revoked the invitation of {name}", _S.INVITATION
    ),
    "POST /invitations/preview": Unrecorded.CHANGES_NOTHING,
    "POST /invitations/accept": JOINED,
    "POST /invitations/sign-up": JOINED,
    f"DELETE {_P}/members/me": Action("member.left", "left the home"),
    f"POST {_P}/members/me/targets": Action("targets.changed", "added a target of their own"),
    f"DELETE {_P}/members/me/targets/{{targetId}}": Action(
        "targets.changed", "removed a target of their own"
    ),
    "POST /webhooks": Action("webhook.created", "created the webhook {name}"),
    f"PATCH {_W}": Action("webhook.changed", "changed the webhook {name}"),
    f"DELETE {_W}": Action("webhook.deleted", "deleted the webhook {name}"),
    f"POST {_W}/secret": Action("webhook.rekeyed", "replaced the secret of the webhook {name}"),
    f"POST {_W}/replay": Action("webhook.replayed", "replayed events to the webhook {name}"),
    f"POST {_W}/deliveries/{{deliveryId}}/replay": Action(
        "delivery.replayed", "replayed the webhook delivery {name}"
    ),
    f"POST {_W}/deliveries/{{deliveryId}}/skip": Action(
        "delivery.skipped", "skipped the webhook delivery {name}"
    ),
    "POST /set-aside/{messageId}/replay": Action("message.replayed", "replayed message {name}"),
    "DELETE /set-aside/{messageId}": Action("message.discarded", "discarded message {name}"),
    "POST /properties": Action("home.created", "created the home {name}"),
    f"PATCH {_P}": Action("home.changed", "changed the home {name}", _S.HOME),
    f"DELETE {_P}": Action("home.deleted", "deleted the home {name}", _S.HOME),
    f"POST {_P}/members": Action("member.added", "added the member {name}"),
    f"PUT {_P}/members/{{userId}}": Action("member.changed", "set the role of {name}", _S.USER),
    f"DELETE {_P}/members/{{userId}}": Action(
        "member.removed", "removed the member {name}", _S.USER
    ),
    f"POST {_P}/rooms": Action("room.created", "added the room {name}"),
    "PATCH /rooms/{roomId}": Action("room.changed", "changed the room {name}", _S.ROOM),
    "DELETE /rooms/{roomId}": Action("room.deleted", "deleted the room {name}", _S.ROOM),
    f"POST {_P}/devices": Action("device.created", "added the device {name}"),
    "PATCH /devices/{deviceId}": Action("device.changed", "changed the device {name}", _S.DEVICE),
    "DELETE /devices/{deviceId}": Action("device.deleted", "deleted the device {name}", _S.DEVICE),
    "POST /devices/{deviceId}/credentials": Action(
        "device.rekeyed", "replaced the password of the device {name}", _S.DEVICE
    ),
    "POST /batches": Action("batch.created", "made the batch {name}"),
    "DELETE /batches/{batchId}": Action("batch.deleted", "deleted the batch {name}"),
    f"POST {_P}/claims": Action("device.claimed", "claimed the device {name}"),
    "POST /devices/{deviceId}/release": Action(
        "device.released", "released the device {name}", _S.DEVICE
    ),
    "POST /devices/{deviceId}/retire": Action(
        "device.retired", "retired the device {name}", _S.DEVICE
    ),
    f"PUT {_P}/hub": Action("hub.assigned", "made {name} the home's hub", _S.DEVICE),
    f"POST {_P}/pairing": Action("hub.pairing", "set the time for Zigbee devices to join"),
    "PATCH /endpoints/{endpointId}": Action("thing.changed", "changed {name}", _S.THING),
    "DELETE /endpoints/{endpointId}": Action("thing.deleted", "deleted {name}", _S.THING),
    "POST /endpoints/{endpointId}/replace": Action("thing.replaced", "replaced {name}", _S.THING),
    f"POST {_P}/variables": Action("variable.created", "added the variable {name}"),
    "PATCH /variables/{variableId}": Action(
        "variable.changed", "changed the variable {name}", _S.VARIABLE
    ),
    f"POST {_P}/people": Action("person.created", "added the person {name}"),
    "PATCH /people/{personId}": Action("person.changed", "changed the person {name}", _S.PERSON),
    "POST /people/{personId}/phone": Action(
        "phone.created", "made a new phone address for {name}", _S.PERSON
    ),
    "DELETE /people/{personId}/phone": Action(
        "phone.deleted", "ended the phone address of {name}", _S.PERSON
    ),
    "POST /phone/{secret}": Unrecorded.A_REPORT,
    "POST /endpoints/{endpointId}/refresh": Unrecorded.CHANGES_NOTHING,
    f"POST {_P}/refresh": Unrecorded.CHANGES_NOTHING,
    "POST /endpoints/{endpointId}/commands": Action(
        "thing.commanded", "commanded {name}", _S.THING
    ),
    "POST /rooms/{roomId}/commands": Action("room.commanded", "commanded the room {name}", _S.ROOM),
    f"POST {_P}/commands": Action("home.commanded", "commanded all of {name}", _S.HOME),
    f"POST {_P}/routines": _ROUTINE_CREATED,
    f"POST {_P}/routines/masks": Unrecorded.CHANGES_NOTHING,
    f"POST {_P}/rehearsals": Unrecorded.CHANGES_NOTHING,
    "POST /routines/match": Unrecorded.CHANGES_NOTHING,
    "PATCH /routines/{routineId}": Action(
        "routine.changed", "changed the routine {name}", _S.ROUTINE
    ),
    "DELETE /routines/{routineId}": Action(
        "routine.deleted", "deleted the routine {name}", _S.ROUTINE
    ),
    "POST /routines/{routineId}/run": Action(
        "routine.started", "started the routine {name}", _S.ROUTINE
    ),
    "POST /runs/{runId}/cancel": Action("run.cancelled", "cancelled a run of {name}", _S.RUN),
    f"PUT {_P}/notification-targets": Action(
        "targets.changed", "changed where the home's notifications go"
    ),
    f"PUT {_P}/connectors/{{developerAppId}}": Action(
        "connector.installed", "installed the connector {name}", _S.APP
    ),
    f"DELETE {_P}/connectors/{{developerAppId}}": Action(
        "connector.removed", "removed the connector {name}", _S.APP
    ),
    "POST /developer-apps": Action("app.created", "created the app {name}"),
    "DELETE /developer-apps/{developerAppId}": Action(
        "app.deleted", "deleted the app {name}", _S.APP
    ),
    "POST /developer-apps/{developerAppId}/credentials": Action(
        "app.rekeyed", "replaced a secret of the app {name}", _S.APP
    ),
    f"PUT {_D}/endpoints": Unrecorded.A_REPORT,
    f"POST {_D}/states": Unrecorded.A_REPORT,
    f"POST {_D}/jobs/take": Unrecorded.A_REPORT,
    f"POST {_D}/jobs/{{jobId}}/answer": Unrecorded.A_REPORT,
    f"POST {_D}/routines": _ROUTINE_CREATED,
    "POST /developer/v1/routines/match": Unrecorded.CHANGES_NOTHING,
}


def action_of(key: str) -> Action | None:
    """None for a route that leaves no entry. One that the table lacks is recorded all the same."""
    if key.startswith("GET ") and key not in ACTIONS:
        return None
    action = ACTIONS.get(key, Action("route.called", f"called {key}"))
    return action if isinstance(action, Action) else None
