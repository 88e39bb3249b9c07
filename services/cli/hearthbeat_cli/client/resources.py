"""The parts of the API's answers that the commands read. `--json` passes the rest on untouched."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated

from pydantic import BeforeValidator, ConfigDict, Field

from hearthbeat_model.document import Document
from hearthbeat_model.run import ActionResult
from hearthbeat_model.state import FieldLimits, State
from hearthbeat_model.variables import Variable


class Resource(Document):
    model_config = ConfigDict(extra="allow")


class Status(StrEnum):
    ONLINE = "online"
    OFFLINE = "offline"
    NOT_HEARD_FROM = "not_heard_from"
    NOT_CHECKED = "not_checked"
    DISABLED = "disabled"


class User(Resource):
    email: str
    staff: bool


class Session(Resource):
    token: str


class DeveloperApp(Resource):
    sandbox_property_id: str


class Room(Resource):
    id: str
    name: str


class Property(Resource):
    id: str
    name: str
    time_zone: str
    role: str
    place_guessed: bool = False


class Watched(Resource):
    """A device or a thing."""

    id: str
    name: str
    status: Status
    explanation: str


class Refusal(Resource):
    resolved: bool = False
    at: datetime
    explanation: str


class Device(Watched):
    kind: str
    last_seen: datetime | None
    last_refusal: Refusal | None


class Mqtt(Resource):
    url: str
    client_id: str
    username: str
    password: str
    topic_prefix: str
    plain_url: str | None = None


class Credentials(Resource):
    mqtt: Mqtt


class NewDevice(Device, Credentials):
    pass


class Check(Resource):
    result: str
    explanation: str | None


class Member(Resource):
    user_id: str
    email: str


class Person(Resource):
    user_id: str | None
    follows: str | None
    has_phone: bool


class Thing(Watched):
    address: str | None = None
    room_id: str | None
    capabilities: tuple[str, ...]
    fields: tuple[str, ...] = ()
    limits: Annotated[FieldLimits, BeforeValidator(lambda it: it or {})] = Field(default={})
    readings: tuple[str, ...]
    actions: tuple[str, ...]
    state: State
    state_updated_at: datetime | None
    connector_id: str | None
    device_id: str | None = None
    check: Check | None
    variable: Variable | None = None
    person: Person | None = None
    entities: dict[str, str] = Field(default={})

    @property
    def hub_address(self) -> str | None:
        """None for a connector's or a node's thing, whose address means nothing to the hub."""
        return None if self.connector_id or self.device_id else self.address


class WithPhone(Thing):
    phone_url: str | None


class CommandResult(Resource):
    result: ActionResult
    explanation: str | None


class Hub(Resource):
    device_id: str | None
    in_sync: bool


class StatusChange(Resource):
    at: datetime
    status: Status
    explanation: str


class History(Resource):
    items: tuple[StatusChange, ...]
    uptime: float | None


class Receipt(Resource):
    id: str
    status: str


class Attention(Resource):
    severity: str
    subject_id: str
    explanation: str


class Notification(Resource):
    title: str | None = None
    text: str
