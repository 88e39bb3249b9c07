"""The compact set of routines that a hub installs. A thing is its index in the set's table."""

from datetime import time
from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator, Field

from hearthbeat_model.connectors import Operation
from hearthbeat_model.document import Message
from hearthbeat_model.routine import Day, Operator, Origin, SunEvent
from hearthbeat_model.state import Value
from hearthbeat_model.wanted import LONGEST_FADE, Wanted

PROTOCOL = 2

LocalTime = Annotated[time, AfterValidator(lambda at: at.replace(tzinfo=None))]


class Thing(NamedTuple):
    id: str
    address: str | None
    """None for a connector's endpoint, whose writes are cloud effects."""


class At(Message):
    k: Literal["time"]
    at: LocalTime


class Sun(Message):
    k: Literal["sun"]
    event: SunEvent
    offset: int = Field(0, ge=-1440, le=1440)
    """Minutes."""


class Press(Message):
    k: Literal["button"]
    t: int
    action: str


class Reading(Message):
    k: Literal["state"]
    t: int
    field: str
    op: Operator = Operator.EQ
    value: Value
    hold: int = 0
    """Seconds for which the test must have stayed true."""


class Presence(Message):
    """Occupied when any of the sensors is; vacant when all of them are."""

    k: Literal["presence"]
    t: tuple[int, ...]
    occupied: bool
    hold: int = 0


class Window(Message):
    k: Literal["time"]
    after: LocalTime
    before: LocalTime


class Days(Message):
    k: Literal["days"]
    days: tuple[Day, ...]


class Daylight(Message):
    k: Literal["sun"]
    up: bool


class Write(NamedTuple):
    things: tuple[int, ...]
    set: Wanted


class Announcement(Message):
    """What to say, and where, once a coffee machine is ready."""

    t: tuple[int, ...]
    text: str
    wait: bool = False
    """The step is a barrier that opens only after the announcement."""


class Writes(Message):
    k: Literal["thing", "room"]
    w: tuple[Write, ...]
    transition_seconds: float | None = Field(None, ge=0, le=LONGEST_FADE)
    """For those of its writes that hold a field that can fade."""
    confirm: bool = False
    """The step is a barrier that opens only on confirmation."""
    ready: Announcement | None = None


class Wait(Message):
    k: Literal["wait"]
    s: int


class Notify(Message):
    k: Literal["notify"]
    text: str


class Effects(Message):
    """The same operation on each thing, through the platform."""

    k: Literal["say", "music", "security"]
    t: tuple[int, ...]
    op: Operation


class Call(Message):
    """Another routine of the same set."""

    k: Literal["routine"]
    id: str


InstalledTrigger = Annotated[At | Sun | Press | Reading | Presence, Field(discriminator="k")]
InstalledCondition = Annotated[
    Window | Days | Daylight | Reading | Presence, Field(discriminator="k")
]
InstalledStep = Annotated[Writes | Wait | Notify | Effects | Call, Field(discriminator="k")]


class InstalledRoutine(Message):
    """Conditions and steps keep the positions that they have in the definition."""

    id: str
    v: int
    when: tuple[InstalledTrigger, ...] = ()
    only: tuple[InstalledCondition, ...] = ()
    do: tuple[InstalledStep, ...]
    enabled: bool = True
    urgent: bool = False
    origin: Origin = Origin.APP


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
    withheld: tuple[str, ...] = ()
    """Routines that were in an earlier set and cannot start for now. Their runs go on."""

    def encode(self) -> bytes:
        return self.model_dump_json(exclude_defaults=True).encode()
