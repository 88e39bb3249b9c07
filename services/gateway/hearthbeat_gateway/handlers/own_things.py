"""Variables and people, and the address at which a person's phone reports."""

from http import HTTPStatus

from pydantic import Field, RootModel

from hearthbeat.gateway.v1.people_pb2 import PhoneResponse
from hearthbeat.liveness.v1 import liveness_pb2 as pb
from hearthbeat_chassis import times
from hearthbeat_chassis.errors import INVALID
from hearthbeat_gateway import phone_reports
from hearthbeat_gateway.access import PhoneCaller, UserCaller
from hearthbeat_gateway.accounts.credentials import digest
from hearthbeat_gateway.store import members
from hearthbeat_gateway.web import request_parser
from hearthbeat_gateway.web.handler import Call, Handlers
from hearthbeat_gateway.web.seed import Seed
from hearthbeat_model.document import Document, Id, Name
from hearthbeat_model.own_things import AT_HOME
from hearthbeat_model.variables import Variable, VariablePatch

handlers = Handlers()


class NewVariable(Variable):
    name: Name


class PersonPatch(Document):
    user_id: Id | None = Field(None, description="The member who this is.")
    follows: Id | None = Field(
        None, description="A Home Assistant person that the hub has, in place of a phone."
    )


class NewPerson(PersonPatch):
    name: Name


class Placed(Document):
    home: bool
    """The person is at home."""
    place: str
    """`home`, `away` or a place's name."""


class PhoneAnswer(RootModel[Placed | tuple[()]]):
    """How a plain request was understood. OwnTracks gets the empty list that it expects."""


@handlers.add("POST /properties/{propertyId}/variables", HTTPStatus.CREATED)
async def create_variable(
    call: Call[UserCaller], body: NewVariable, seed: Seed
) -> pb.CreateVariableResponse:
    """Add a variable: a thing with the field `variable.value`, which the hub holds."""
    request = pb.CreateVariableRequest(
        property_id=call.home_id,
        name=body.name,
        variable_json=body.model_dump_json(exclude={"name"}),
        id=seed.id("thing"),
    )
    return await call.peers.liveness.CreateVariable(request)


@handlers.add("PATCH /variables/{variableId}")
async def update_variable(call: Call[UserCaller], body: VariablePatch) -> pb.UpdateVariableResponse:
    """Change a variable's choices, range or unit."""
    patch = body.model_dump_json(exclude_unset=True)
    request = pb.UpdateVariableRequest(scope=call.scope, id=call.id("variableId"), patch_json=patch)
    return await call.peers.liveness.UpdateVariable(request)


@handlers.add("POST /properties/{propertyId}/people", HTTPStatus.CREATED)
async def create_person(call: Call[UserCaller], body: NewPerson, seed: Seed) -> PhoneResponse:
    """Add a person: a thing with `person.home` and `person.place`."""
    await _require_member(call, call.home_id, body.user_id)
    secret = None if body.follows else seed.secret()
    changes = pb.PersonChanges(
        user_id=body.user_id, follows=body.follows, phone_hash=secret and digest(secret)
    )
    request = pb.CreatePersonRequest(
        property_id=call.home_id, name=body.name, changes=changes, id=seed.id("thing")
    )
    return _with_url(call, (await call.peers.liveness.CreatePerson(request)).endpoint, secret)


@handlers.add("PATCH /people/{personId}")
async def update_person(call: Call[UserCaller], body: PersonPatch) -> pb.UpdatePersonResponse:
    """Link a person to a member, or have them follow a thing. Null ends either."""
    if body.user_id:
        found = pb.GetEndpointRequest(scope=call.scope, id=call.id("personId"))
        person = (await call.peers.liveness.GetEndpoint(found)).endpoint
        await _require_member(call, person.property_id, body.user_id)
    given = {name: getattr(body, name) or "" for name in body.model_fields_set}
    return await _change_person(call, pb.PersonChanges(**given))


@handlers.add("POST /people/{personId}/phone", HTTPStatus.CREATED)
async def renew_phone(call: Call[UserCaller], seed: Seed) -> PhoneResponse:
    """Give a person's phone a new address. The old one stops working, and they follow nothing."""
    secret = seed.secret()
    changed = await _change_person(call, pb.PersonChanges(phone_hash=digest(secret)))
    return _with_url(call, changed.endpoint, secret)


@handlers.add("DELETE /people/{personId}/phone")
async def end_phone(call: Call[UserCaller]) -> None:
    """Stop a person's phone address from working."""
    await _change_person(call, pb.PersonChanges(phone_hash=""))


@handlers.add("POST /phone/{secret}")
async def report_from_phone(call: Call[PhoneCaller], raw: bytes) -> PhoneAnswer:
    """Say where a person is.

    Send a message of OwnTracks, or `place` as JSON, a form, a query or the whole body.
    """
    sighting = phone_reports.read(raw, request_parser.query(call.request), call.caller, times.now())
    if sighting is None:
        return PhoneAnswer(())
    request = pb.ReportSightingRequest(phone_hash=call.caller.secret_hash, sighting=sighting)
    await call.peers.liveness.ReportSighting(request)
    place = sighting.place
    return PhoneAnswer(Placed(home=place == AT_HOME, place=place) if place else ())


async def _require_member(call: Call[UserCaller], home_id: str, user_id: str | None) -> None:
    if user_id and user_id not in await members.ids(call.database, home_id):
        raise INVALID("userId", why="must be the id of a member of this home")


async def _change_person(
    call: Call[UserCaller], changes: pb.PersonChanges
) -> pb.UpdatePersonResponse:
    request = pb.UpdatePersonRequest(scope=call.scope, id=call.id("personId"), changes=changes)
    return await call.peers.liveness.UpdatePerson(request)


def _with_url(call: Call[UserCaller], person: pb.Endpoint, secret: str | None) -> PhoneResponse:
    url = secret and f"{call.request.base_url}phone/{secret}"
    return PhoneResponse(endpoint=person, phone_url=url)
