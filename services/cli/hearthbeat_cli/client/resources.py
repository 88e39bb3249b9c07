"""The API's answers. `make resources` generates this file: do not edit it."""

# Pydantic copies a default for each instance.
# ruff: noqa: RUF012

from datetime import datetime
from enum import StrEnum

from pydantic import Field, JsonValue

from hearthbeat_cli.client.resource_base import LimitsOrEmpty, Resource
from hearthbeat_model.state import State
from hearthbeat_model.variables import Variable


class Attention(Resource):
    severity: str
    reason: str
    subject: str
    subject_id: str
    name: str
    explanation: str
    since: datetime | None = None


class Batch(Resource):
    id: str
    model: str
    kind: str
    size: int
    created_at: datetime | None = None


class MemberResult(Resource):
    address: str
    result: str
    reason: str | None = None
    thing_id: str | None = None
    thing_name: str


class CommandOutcome(Resource):
    endpoint_id: str
    result: str
    reason: str | None = None
    advice: str | None = None
    explanation: str | None = None
    members: list[MemberResult] = Field([], validate_default=True)


class DeveloperApp(Resource):
    id: str
    name: str
    sandbox_property_id: str


class Check(Resource):
    result: str
    reason: str | None = None
    explanation: str | None = None


class Person(Resource):
    user_id: str | None = None
    follows: str | None = None
    has_phone: bool = False


class Thing(Resource):
    id: str
    property_id: str
    name: str
    room_id: str | None = None
    enabled: bool = False
    capabilities: list[str] = []
    state: State = {}
    status: str
    reason: str
    explanation: str
    connected: bool = False
    state_updated_at: datetime | None = None
    unreachable_since: datetime | None = None
    fields: list[str] = []
    actions: list[str] = []
    sleepy: bool = False
    address: str
    connector_id: str | None = None
    vendor: str
    model: str
    check: Check | None = None
    readings: list[str] = []
    limits: LimitsOrEmpty = {}
    route: str | None = None
    on_wall_switch: bool = False
    members: list[str] = []
    variable: Variable | None = None
    person: Person | None = None
    entities: dict[str, str] = {}
    device_id: str | None = None


class StatusChange(Resource):
    at: datetime | None = None
    status: str
    reason: str
    explanation: str


class Span(Resource):
    start: datetime | None = None
    end: datetime | None = None


class History(Resource):
    items: list[StatusChange] = Field([], validate_default=True)
    next_page_token: str
    since: datetime | None = None
    uptime: float | None = None
    online_seconds: float
    offline_seconds: float
    gaps: list[Span] = Field([], validate_default=True)


class Member(Resource):
    user_id: str
    email: str
    role: str


class NotificationRaised(Resource):
    id: str
    property_id: str
    kind: str
    text: str
    created_at: datetime | None = None
    title: str | None = None
    priority: str
    tag: str | None = None
    recipients: list[str] = []


class Problem(Resource):
    type: str
    title: str
    status: int
    detail: str
    reason: str
    field: str | None = None


class Property(Resource):
    name: str
    time_zone: str
    latitude: float
    longitude: float
    place_guessed: bool = False
    address: str | None = None
    hosting: str = "hosted"
    id: str
    role: str
    may: list[str] = []


class Room(Resource):
    id: str
    property_id: str
    name: str


class Session(Resource):
    token: str


class SetAside(Resource):
    id: str
    service: str
    subject: str
    device_id: str | None = None
    received_at: datetime | None = None


class User(Resource):
    id: str
    email: str
    staff: bool = False
    has_password: bool = False
    email_confirmed: bool = False
    disabled: bool = False


class Refusal(Resource):
    at: datetime | None = None
    reason: str
    explanation: str
    resolved: bool = False


class Trouble(Resource):
    reason: str
    explanation: str
    since: datetime | None = None


class Device(Resource):
    id: str
    property_id: str | None = None
    name: str
    kind: str
    status: str
    reason: str
    explanation: str
    last_seen: datetime | None = None
    connected: bool = False
    telemetry: dict[str, JsonValue] | None = None
    voice: str | None = None
    grace_seconds: int | None = None
    relay_id: str | None = None
    last_refusal: Refusal | None = None
    topic_prefix: str
    created_at: datetime | None = None
    troubles: list[Trouble] = Field([], validate_default=True)
    serial: str | None = None
    model: str | None = None
    batch_id: str | None = None
    claimed_at: datetime | None = None
    firmware: str | None = None


class MqttCredentials(Resource):
    url: str
    client_id: str
    username: str
    password: str
    topic_prefix: str
    plain_url: str | None = None


class DeviceWithLogin(Device):
    mqtt: MqttCredentials | None = None


class FleetGroup(Resource):
    value: str | None = None
    total: int
    counts: dict[str, int] = {}
    offline_rate: float | None = None
    too_few: bool = False
    stands_out: bool = False


class FleetGroups(Resource):
    items: list[FleetGroup] = Field([], validate_default=True)
    left_out: int


class Fleet(Resource):
    counts: dict[str, int] = {}
    as_of: datetime | None = None
    items: list[Device] = Field([], validate_default=True)
    next_page_token: str
    selected: FleetGroup | None = None
    by_model: FleetGroups | None = None
    by_batch: FleetGroups | None = None
    by_firmware: FleetGroups | None = None
    homes_left_out: bool = False


class Hub(Resource):
    device_id: str | None = None
    desired_version: int
    installed_version: int | None = None
    in_sync: bool = False


class Receipt(Resource):
    id: str
    status: str


class ReplayOutcome(Resource):
    result: str


class ThingWithPhone(Thing):
    phone_url: str | None = None


class Status(StrEnum):
    ONLINE = "online"
    OFFLINE = "offline"
    NOT_HEARD_FROM = "not_heard_from"
    NOT_CHECKED = "not_checked"
    DISABLED = "disabled"
