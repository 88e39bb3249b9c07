"""The compact set of routines that a hub installs. A thing is its index in the set's table.

Defaults are left out on the wire, so a routine that uses nothing new installs on any hub.

Keys are short, since a hub has little room: `k` is the kind, `t` the index of a thing (or several),
`s` seconds, `w` what is written or remembered for groups of things, and `v` a routine's version.
The routines service compiles these from the documents in `routine/`.
"""

from collections.abc import Iterator
from datetime import time
from typing import Annotated, Literal, NamedTuple, assert_never, cast

from pydantic import AfterValidator, Field, JsonValue

from hearthbeat_model.connectors import SecurityOperation
from hearthbeat_model.document import Message
from hearthbeat_model.routine import (
    USUAL_FLOOR,
    Day,
    HttpMethod,
    IfRunning,
    MusicAction,
    Operator,
    Origin,
    Priority,
    SunEvent,
    WhenRunning,
)
from hearthbeat_model.routine_tree import EntryRole, walk
from hearthbeat_model.state import Value
from hearthbeat_model.templates import Template
from hearthbeat_model.wanted_state import LONGEST_FADE, StepWantedState

PROTOCOL = 2

LocalTime = Annotated[time, AfterValidator(lambda at: at.replace(tzinfo=None))]
Fade = Annotated[float, Field(ge=0, le=LONGEST_FADE)]


class Thing(NamedTuple):
    id: str
    address: str | None
    """None for a connector's thing, which the hub asks the platform to write to."""


# Triggers. `hold` is the seconds for which a test must have stayed true.


class At(Message):
    k: Literal["time"]
    at: LocalTime
    id: str | None = None


class AtVariable(Message):
    k: Literal["time_of"]
    t: int
    offset: int = Field(0, ge=-1440, le=1440)
    """In minutes."""
    id: str | None = None


class Sun(Message):
    k: Literal["sun"]
    event: SunEvent
    offset: int = Field(0, ge=-1440, le=1440)
    """In minutes."""
    id: str | None = None


class Every(Message):
    k: Literal["every"]
    s: int | None = Field(None, ge=1)
    cron: str | None = None
    id: str | None = None


class Press(Message):
    k: Literal["button"]
    t: int
    action: str
    id: str | None = None


class Reading(Message):
    """A test of one field, as a trigger or a condition. A trigger has one for each thing."""

    k: Literal["state"]
    t: int
    field: str
    op: Operator = Operator.EQ
    value: Value | Template
    hold: int | Template = 0
    was: Value | None = None
    floor: int = USUAL_FLOOR
    id: str | None = None


class Presence(Message):
    """A trigger or a condition. Occupied when any of the things says so; vacant when none does."""

    k: Literal["presence"]
    t: tuple[int, ...]
    occupied: bool
    hold: int | Template = 0
    people: bool = False
    """The things are people, and not occupancy sensors."""
    floor: int = USUAL_FLOOR
    id: str | None = None


class Change(Message):
    k: Literal["change"]
    t: int
    field: str
    by: float | None = None
    hold: int | Template = 0
    floor: int = USUAL_FLOOR
    id: str | None = None


class Truth(Message):
    """A template that must give true, as a trigger or a condition."""

    k: Literal["template"]
    template: str
    hold: int | Template = 0
    floor: int = USUAL_FLOOR
    id: str | None = None


class Status(Message):
    k: Literal["status"]
    t: int
    online: bool
    hold: int | Template = 0
    id: str | None = None


class Startup(Message):
    k: Literal["start"]
    id: str | None = None


class MqttMessage(Message):
    k: Literal["mqtt"]
    topic: str
    payload: str | None = None
    id: str | None = None


class HomeAssistantEvent(Message):
    k: Literal["event"]
    event: str
    data: dict[str, JsonValue] | None = None
    id: str | None = None


InstalledTrigger = Annotated[
    At
    | AtVariable
    | Sun
    | Every
    | Press
    | Reading
    | Presence
    | Change
    | Truth
    | Status
    | Startup
    | MqttMessage
    | HomeAssistantEvent,
    Field(discriminator="k"),
]


# Conditions


class Window(Message):
    k: Literal["time"]
    after: LocalTime | Template
    before: LocalTime | Template


class Days(Message):
    k: Literal["days"]
    days: tuple[Day, ...]


class Daylight(Message):
    k: Literal["sun"]
    up: bool
    rise: int = Field(0, ge=-1440, le=1440)
    set: int = Field(0, ge=-1440, le=1440)
    """Minutes by which sunrise and sunset are moved."""


class Fired(Message):
    k: Literal["trigger"]
    id: str


class Group(Message):
    k: Literal["any", "all", "not"]
    of: "tuple[InstalledCondition, ...]"


InstalledCondition = Annotated[
    Window | Days | Daylight | Reading | Presence | Truth | Fired | Group, Field(discriminator="k")
]


# Steps


class Write(NamedTuple):
    things: tuple[int, ...]
    set: StepWantedState


class Announcement(Message):
    """What to say, and where, once a coffee machine is ready."""

    t: tuple[int, ...]
    text: str
    wait: bool = False
    """Later steps wait until the announcement has been made."""


class Writes(Message):
    k: Literal["thing", "room"]
    w: tuple[Write, ...]
    transition_seconds: Fade | Template | None = None
    """The fade, for each write that holds a field that can fade."""
    confirm: bool = False
    """Later steps run only once the writes are confirmed."""
    ready: Announcement | None = None


class Wait(Message):
    k: Literal["wait"]
    s: int | Template


class Notify(Message):
    k: Literal["notify"]
    text: str | Template
    title: str | Template | None = None
    to: tuple[str, ...] | None = None
    priority: Priority = Priority.NORMAL
    tag: str | Template | None = None
    clear: bool = False


class Speech(Message):
    kind: Literal["say"]
    text: str | Template


class Music(Message):
    kind: Literal["music"]
    action: MusicAction
    media: str | Template | None = None
    volume: int | Template | None = None


class Effects(Message):
    """The same operation on each thing, through the platform."""

    k: Literal["say", "music", "security"]
    t: tuple[int, ...]
    op: Annotated[Speech | Music | SecurityOperation, Field(discriminator="kind")]


class Call(Message):
    """Another routine of the same set."""

    k: Literal["routine"]
    id: str
    if_running: IfRunning | None = None


class If(Message):
    k: Literal["if"]
    only: tuple[InstalledCondition, ...]
    then: "tuple[InstalledStep, ...]"
    else_: "tuple[InstalledStep, ...]" = Field((), alias="else")


class WaitFor(Message):
    """With neither `until` nor `any`, as when its triggers' things have gone, it times out."""

    k: Literal["wait_for"]
    until: tuple[InstalledCondition, ...] = ()
    any: tuple[InstalledTrigger, ...] = ()
    s: int | Template
    stop: bool = False
    """A timeout ends the routine."""


class Repeat(Message):
    k: Literal["repeat"]
    times: int | Template | None = None
    while_: tuple[InstalledCondition, ...] = Field((), alias="while")
    each: list[JsonValue] | Template | None = None
    do: "tuple[InstalledStep, ...]"


class Let(Message):
    k: Literal["let"]
    values: dict[str, JsonValue]


class Stop(Message):
    k: Literal["stop"]
    text: str | Template | None = None
    fail: bool = False


class Branch(Message):
    do: "tuple[InstalledStep, ...]"


class Parallel(Message):
    k: Literal["parallel"]
    branches: tuple[Branch, ...]


class Kept(NamedTuple):
    things: tuple[int, ...]
    fields: tuple[str, ...]


class Remember(Message):
    k: Literal["remember"]
    name: str
    w: tuple[Kept, ...]


class Restore(Message):
    k: Literal["restore"]
    name: str
    transition_seconds: Fade | None = None


class ActionCall(Message):
    k: Literal["call"]
    action: str
    data: dict[str, JsonValue] | None = None


class Publish(Message):
    k: Literal["publish"]
    topic: str
    payload: JsonValue = ""
    retain: bool = False


class Http(Message):
    k: Literal["http"]
    method: HttpMethod
    url: str | Template
    headers: dict[str, str | Template] | None = None
    query: dict[str, str | Template] | None = None
    body: JsonValue = None


Outward = ActionCall | Publish | Http
InstalledStep = Annotated[
    Writes
    | Wait
    | Notify
    | Effects
    | Call
    | If
    | WaitFor
    | Repeat
    | Let
    | Stop
    | Parallel
    | Remember
    | Restore
    | Outward,
    Field(discriminator="k"),
]
Entry = InstalledTrigger | InstalledCondition | InstalledStep


class Source(NamedTuple):
    t: int
    field: str


class InstalledRoutine(Message):
    """Conditions and steps keep the paths that they have in the definition."""

    id: str
    v: int
    when: tuple[InstalledTrigger, ...] = ()
    only: tuple[InstalledCondition, ...] = ()
    do: tuple[InstalledStep, ...]
    enabled: bool = True
    urgent: bool = False
    origin: Origin = Origin.APP
    when_running: WhenRunning = WhenRunning.QUEUE
    shadow: bool = False
    reads: dict[str, Source] = Field(default_factory=dict)
    """Each reading that the routine's templates name, such as `hall.temperature`."""
    texts: dict[str, str] = Field(default_factory=dict)
    """Each fixed text that the templates name, such as `hall.name`."""
    labels: tuple[tuple[int, str], ...] = ()
    """The names of its triggers' things, if a template reads them."""


def entries_of(root: InstalledRoutine | InstalledStep | InstalledCondition) -> Iterator[Entry]:
    """Every trigger, condition and step inside `root`, however deep."""
    return (cast("Entry", it.entry) for it in walk(root) if it.role is not EntryRole.BRANCH)


def steps_of(root: InstalledRoutine | InstalledStep) -> Iterator[InstalledStep]:
    return (cast("InstalledStep", it.entry) for it in walk(root) if it.role is EntryRole.STEP)


def numbers_in(entry: Entry) -> Iterator[int]:
    """The indexes of the things that the entry itself names, not counting entries inside it."""
    match entry:
        case AtVariable() | Press() | Reading() | Change() | Status():
            yield entry.t
        case Presence() | Effects():
            yield from entry.t
        case Writes() | Remember():
            yield from (number for part in entry.w for number in part.things)
            yield from entry.ready.t if isinstance(entry, Writes) and entry.ready else ()
        case At() | Sun() | Every() | Truth() | Startup() | MqttMessage() | HomeAssistantEvent():
            pass
        case Window() | Days() | Daylight() | Fired() | Group():
            pass
        case Wait() | Notify() | Call() | If() | WaitFor() | Repeat() | Let() | Stop():
            pass
        case Parallel() | Restore() | ActionCall() | Publish() | Http():
            pass
        case _:
            assert_never(entry)


def numbers_of(routine: InstalledRoutine) -> Iterator[int]:
    """The index of every thing that the routine uses, not counting the routines that it nests."""
    yield from (number for entry in entries_of(routine) for number in numbers_in(entry))
    yield from (source.t for source in routine.reads.values())


class InstalledSet(Message):
    protocol: Literal[2]
    version: int
    property_id: str
    epoch: int
    """The revision of the hub's assignment, for the owner's mark. 0 when it is not the owner."""
    zone: str
    latitude: float
    longitude: float
    things: tuple[Thing, ...] = ()
    routines: tuple[InstalledRoutine, ...] = ()
    shadows: tuple[InstalledRoutine, ...] = ()
    """The routines in shadow.

    They are kept apart from `routines`, where an older hub that ignores `shadow` would run them
    live.
    """
    withheld: tuple[str, ...] = ()
    """Routines that were in an earlier set and cannot start for now. Their runs go on."""

    def encode(self) -> bytes:
        return self.model_dump_json(exclude_defaults=True).encode()
