"""What a hub and the liveness service say to each other, on the `things` channel."""

from typing import Annotated, Literal

from pydantic import AwareDatetime, Field, TypeAdapter

from hearthbeat_model.clock_messages import Echo, EchoReply
from hearthbeat_model.connectors import Address
from hearthbeat_model.document import Message, by_type
from hearthbeat_model.features import Features
from hearthbeat_model.run import ActionResult, MemberResult
from hearthbeat_model.state import (
    Capability,
    FieldLimits,
    FieldName,
    Limit,
    ReadOutcome,
    State,
    Value,
)
from hearthbeat_model.wanted_state import LONGEST_FADE, WantedState

MOST_DETAIL = 1000
MOST_TROUBLES = 32
# Zigbee counts the seconds in one byte, and 255 would mean for ever.
LONGEST_PAIRING = 254

# Room for all the variables and people of a home, and as many again that are yet to be dropped.
MOST_HELD = 1000

Stamp = Annotated[int, Field(ge=0, lt=2**53)]
# Milliseconds since 1970, by a clock that the platform has confirmed.
Date = Annotated[int, Field(ge=0, lt=3 * 10**13)]
# What a thing said at one time. None is for a field whose last value no longer holds.
Dated = tuple[Date, dict[FieldName, Value | None]]
MOST_STRETCHES = 50


class ThingInfo(Message):
    address: Address
    """The hardware address, followed by `/gang` on a device that has several."""
    name: str
    capabilities: tuple[Capability, ...]
    fields: tuple[str, ...] = ()
    """The fields that can be set, with the device's own settings as `setting.<name>`."""
    limits: FieldLimits = Field(default_factory=dict)
    """Its own ranges and choices, and the type and unit of each field that has no row."""
    readings: tuple[str, ...] = ()
    """The `sensor` fields that it can report."""
    actions: tuple[str, ...] = ()
    sleepy: bool = False
    vendor: str = ""
    model: str = ""
    room: str = ""
    """The room to put the thing in when it first joins the home."""
    on_wall_switch: bool = False
    """The hub has seen it lose power by itself, more than once."""
    route: str = ""
    """The name of the route that reaches it, on a hub that has several."""
    also: tuple[Address, ...] = ()
    """Its addresses on other routes. If the home has it under one of them, it keeps that id."""
    members: tuple[Address, ...] = ()
    """A group's members. A write to the group reaches them, and its state is made from theirs."""
    entities: dict[str, str] = Field(default_factory=dict, exclude_if=lambda it: not it)
    """The thing's entity ids in Home Assistant. A sensor's id maps to the field of its state."""


class Inventory(Message):
    """One part of everything that the hub reaches. All parts repeat until `inventory_stored`."""

    type: Literal["inventory"] = "inventory"
    id: str
    part: int = Field(ge=0)
    parts: int = Field(ge=1, le=1000)
    things: tuple[ThingInfo, ...]
    features: Features = ()


class InventoryStored(Message):
    type: Literal["inventory_stored"] = "inventory_stored"
    id: str
    keeps_readings: bool = False
    """The platform understands `recount`."""
    recount_since: AwareDatetime | None = None
    """The platform may have lost the readings from this time on, and asks for them again."""


class Report(Message):
    address: Address
    state: State
    """Only what the thing itself has reported. Empty when it was heard with nothing to say."""
    age_ms: int = Field(0, ge=0, le=10**12)
    unknown: tuple[FieldName, ...] = ()
    """Fields whose last reported value no longer holds, and which have no new one."""
    ignored: State = Field(default_factory=dict)
    """Readings that cannot be true, such as a probe's error code."""
    readings: tuple[Dated, ...] | None = None
    """The readings to store, in place of `state` dated by `age_ms`.

    Empty when a `Recount` will bring them.
    """
    at: Date | None = None
    """Short for `readings` that are just `state` at that time."""


class States(Message):
    """Things' latest reports. The hub sends what it holds again until `states_stored`."""

    type: Literal["states"] = "states"
    id: str
    reports: tuple[Report, ...] = ()
    suspects: tuple[Address, ...] = ()
    """Things that the route thinks are gone."""
    silent: tuple[Address, ...] = ()
    """Sleepy things not heard in 24 hours of listening."""
    overdue: tuple[Address, ...] = ()
    """Sleepy things that have been silent for several times their usual interval."""
    searching_ms: int | None = Field(None, ge=0, le=10**12)
    """For this long the hub may find more dead things, which should share one notification."""


class StatesStored(Message):
    type: Literal["states_stored"] = "states_stored"
    id: str


class Stretch(Message):
    """A time in which the hub ran and kept its journal."""

    since: Date
    until: Date
    routes_down: tuple[str, ...] = Field((), max_length=MOST_TROUBLES)


class Recount(Message):
    """Past readings, from the hub's journal. The platform keeps each once, however often told."""

    type: Literal["recount"] = "recount"
    id: str
    readings: dict[Address, list[Dated]] = Field(default_factory=dict)
    stretches: tuple[Stretch, ...] = Field((), max_length=MOST_STRETCHES)
    """The stretches whose readings the hub has now sent in full."""
    asked_since: AwareDatetime | None = None
    """The `recount_since` that the hub has taken on."""


class RecountStored(Message):
    type: Literal["recount_stored"] = "recount_stored"
    id: str


class HubTrouble(Message):
    reason: str = Field(pattern=r"^[a-z0-9_]{1,64}$")
    age_ms: int = Field(0, ge=0, le=10**12)
    """How long it has lasted."""
    route_down: bool = False
    """The hub can neither hear nor reach its things meanwhile."""
    route: str = ""
    """The one route that is down, on a hub that has several. Only its things are out of reach."""
    detail: str = Field("", max_length=MOST_DETAIL)
    """Which things the trouble is about, for the household."""


class Health(Message):
    """All that is wrong with the hub itself.

    Sent on each connection and after each change, until `health_stored`.
    """

    type: Literal["health"] = "health"
    id: str
    troubles: tuple[HubTrouble, ...] = Field((), max_length=MOST_TROUBLES)


class HealthStored(Message):
    type: Literal["health_stored"] = "health_stored"
    id: str


class Resync(Message):
    """Asks for the inventory and every known state again."""

    type: Literal["resync"] = "resync"


class Read(Message):
    type: Literal["read"] = "read"
    id: str
    addresses: tuple[Address, ...]
    expires_at: AwareDatetime


class ReadResult(Message):
    address: Address
    outcome: ReadOutcome
    state: State = Field(default_factory=dict)
    reason: str | None = None


class ReadAnswer(Message):
    """One read may be answered in several of these. Silence from the hub is never a miss."""

    type: Literal["read_answer"] = "read_answer"
    id: str
    results: tuple[ReadResult, ...]


class Command(Message):
    """The hub carries out an id at most once, and never after it expires."""

    type: Literal["command"] = "command"
    id: str
    address: Address
    set: WantedState
    transition_seconds: float | None = Field(None, ge=0, le=LONGEST_FADE)
    expires_at: AwareDatetime


class CommandAnswer(Message):
    type: Literal["command_answer"] = "command_answer"
    id: str
    address: Address
    result: ActionResult
    reason: str | None = None
    state: State = Field(default_factory=dict)
    members: tuple[MemberResult, ...] | None = None


class CommandAnswers(Message):
    """Answers that were ready at about the same time."""

    type: Literal["command_answers"] = "command_answers"
    answers: tuple[CommandAnswer, ...]


class Pair(Message):
    """Let new devices join until `seconds` after `asked_at`. 0 stops that."""

    type: Literal["pair"] = "pair"
    id: str
    seconds: int = Field(ge=0, le=LONGEST_PAIRING)
    asked_at: AwareDatetime
    expires_at: AwareDatetime


class RoutePairing(Message):
    route: str = ""
    seconds: int = Field(0, ge=0, le=LONGEST_PAIRING)
    """How long the route has agreed to stay open."""
    reason: str | None = None
    """Why the route did not agree."""
    detail: str = Field("", max_length=MOST_DETAIL)


class PairAnswer(Message):
    type: Literal["pair_answer"] = "pair_answer"
    id: str
    routes: tuple[RoutePairing, ...] = ()
    """Each of the hub's routes that can pair."""


class Whereabouts(Message):
    place: str
    """`home`, `away`, or the name of another place."""
    place_since: AwareDatetime
    home_since: AwareDatetime
    """When the person last came home or left it."""


class OwnThing(Message):
    """A variable or a person. No inventory lists one."""

    address: Address
    stamp: Stamp
    """Grows with each change. The hub ignores a change that is no newer than what it holds."""
    tenure: Stamp
    """Changes with the home's hub. What a hub held under another tenure is out of date."""
    limit: Limit | None = None
    value: Value | None = None
    """What a variable starts from, unless the hub holds it under this tenure."""
    follows: Address | None = None
    """The thing whose `person.home` and `person.place` are this person's."""
    whereabouts: Whereabouts | None = None


class Hold(Message):
    """Changes to the variables and people that the hub holds.

    The hub answers with `held`, even if there are no changes.
    """

    type: Literal["hold"] = "hold"
    things: tuple[OwnThing, ...] = ()
    drop: tuple[Address, ...] = ()


class Held(Message):
    """Every variable and person that the hub has on its disk."""

    type: Literal["held"] = "held"
    stamps: dict[Address, Stamp] = Field(max_length=MOST_HELD)


ThingsUp = (
    Echo
    | Inventory
    | States
    | Recount
    | Health
    | ReadAnswer
    | CommandAnswer
    | CommandAnswers
    | PairAnswer
    | Held
)
ThingsDown = (
    EchoReply
    | InventoryStored
    | StatesStored
    | RecountStored
    | HealthStored
    | Resync
    | Read
    | Command
    | Pair
    | Hold
)
THINGS_UP: TypeAdapter[ThingsUp] = by_type(ThingsUp)
THINGS_DOWN: TypeAdapter[ThingsDown] = by_type(ThingsDown)
