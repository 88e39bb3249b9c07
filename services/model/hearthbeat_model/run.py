"""One run of a routine, and what each of its actions came to."""

from pydantic import AwareDatetime, Field, JsonValue, StrictBool, field_validator

from hearthbeat_model.document import Document, Id, Message, Name, Word
from hearthbeat_model.state import Value
from hearthbeat_model.wanted import Wanted


class Cause(Word):
    MANUAL = "manual"
    VOICE = "voice"
    SCREEN = "screen"
    AI = "ai"
    TIME = "time"
    SUN = "sun"
    STATE = "state"
    BUTTON = "button"
    PRESENCE = "presence"
    EVERY = "every"
    CHANGE = "change"
    TEMPLATE = "template"
    STATUS = "status"
    START = "start"
    MQTT = "mqtt"
    EVENT = "event"


BY_HAND = (Cause.MANUAL, Cause.VOICE, Cause.SCREEN, Cause.AI)


class ActionResult(Word):
    CONFIRMED = "confirmed"
    ALREADY_SATISFIED = "already_satisfied"
    SUPERSEDED = "superseded"
    ACCEPTED = "accepted"
    """Home Assistant, a broker or a web server took the request. It says no more than that."""
    UNCONFIRMED = "unconfirmed"
    JAMMED = "jammed"
    FAILED = "failed"
    NOT_STARTED = "not_started"
    WITHHELD = "withheld"
    """A shadow run would have sent it."""

    @property
    def advice(self) -> str | None:
        if self is ActionResult.JAMMED:
            return "Go and look at the lock before trying again: something may be in its way."
        if self is ActionResult.UNCONFIRMED:
            return "Go and look at the device before trying again: it may have acted."
        return None


class Agreement(Word):
    """Whether a thing got to the state that a shadow run would have given it."""

    WATCHING = "watching"
    AGREED = "agreed"
    DIFFERED = "differed"
    UNKNOWN = "unknown"


class RunStatus(Word):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    UNCONFIRMED = "unconfirmed"
    FAILED = "failed"
    CANCELLED = "cancelled"
    SKIPPED = "skipped"
    SHADOWED = "shadowed"
    """A shadow run that went to its end. Its actions' `agreement` may come a little later."""

    @property
    def finished(self) -> bool:
        return self not in (RunStatus.QUEUED, RunStatus.RUNNING)


class Start(Document):
    """A request to run a routine by hand."""

    force: StrictBool = False
    cause: Cause = Cause.MANUAL
    trigger_id: Name | None = Field(None, description="Run as if this trigger had fired.")

    @field_validator("cause")
    @classmethod
    def _by_hand(cls, cause: Cause) -> Cause:
        if cause not in BY_HAND:
            raise ValueError(f"must be one of {', '.join(BY_HAND)}")
        return cause


class MemberResult(Message):
    """A member of a group that did not confirm the group's write. The platform adds its name."""

    address: str
    result: ActionResult
    reason: str | None = None
    thing_id: str | None = None
    thing_name: str | None = None


class Action(Message):
    """`result` is absent while the action is under way; the platform adds the words."""

    thing_id: str | None = None
    thing_name: str | None = None
    set: Wanted | None = None
    result: ActionResult | None = None
    reason: str | None = None
    explanation: str | None = None
    advice: str | None = None
    members: tuple[MemberResult, ...] | None = None
    target: str | None = Field(None, exclude_if=lambda it: it is None)
    """The action, the topic or the host that a step reached out to."""
    detail: str | None = Field(None, exclude_if=lambda it: it is None)
    """What went wrong, such as the name that a template lacked, or a server's status."""
    agreement: Agreement | None = Field(None, exclude_if=lambda it: it is None)
    """Of a write that was `withheld`."""
    found: dict[str, Value] | None = Field(None, exclude_if=lambda it: it is None)
    """What the thing read instead, where it `differed`."""


class RunStep(Message):
    """A step of `do` itself, with all the actions of the steps and the routines inside it."""

    index: int
    kind: str
    actions: tuple[Action, ...] = ()
    reason: str | None = None
    started_at: AwareDatetime | None = None
    ends_at: AwareDatetime | None = None
    """When the step's wait ends."""
    skipped: tuple[str, ...] = ()
    """The nested routines whose conditions did not hold, by id."""
    description: str | None = None
    """The step as it read in the version that ran. The platform adds it."""


class Seen(Message):
    """A value that a condition or a template read. It has no `value` if the hub had none."""

    name: str | None = None
    """As a template calls it, such as `hall.temperature` or `now.time`."""
    thing_id: str | None = None
    thing_name: str | None = None
    field: str | None = None
    value: Value | None = None


class Tested(Message):
    """One condition, and what decided it."""

    path: str
    """From the routine or the step that holds it, such as `only[0].of[1]`."""
    held: bool | None = None
    """Absent if it could not be told, as for a missing reading. That fails it."""
    seen: tuple[Seen, ...] = ()
    description: str | None = None
    """The platform adds it."""


class Nested(Message):
    """Where a step of a nested routine stands in that routine."""

    routine_id: str
    version: int
    path: str


class StepOutcome(Word):
    THEN = "then"
    ELSE = "else"
    ENTERED = "entered"
    SKIPPED = "skipped"
    """A nested routine's conditions failed."""
    PASS = "pass"
    """A `repeat` has an entry for each pass that it begins, and one for being `done`."""
    DONE = "done"
    MET = "met"
    TIMED_OUT = "timed_out"
    """These two are the second entry of a `wait_for`, which has one as it begins."""
    STOPPED = "stopped"
    FAILED = "failed"


class TraceEntry(Message):
    """One thing that happened at one step."""

    path: str
    """Such as `do[1].then[0]`. A nested routine's steps are the `do` of the step that names it."""
    kind: str
    at: AwareDatetime
    nested: Nested | None = None
    outcome: StepOutcome | None = None
    number: int | None = None
    """Of a pass, from 1."""
    ends_at: AwareDatetime | None = None
    """When its wait ends at the latest."""
    tests: tuple[Tested, ...] = ()
    seen: tuple[Seen, ...] = ()
    """What its templates read, or what it remembered."""
    values: dict[str, JsonValue] | None = None
    """What it worked out, such as a `let`'s values or a notification's `text`, cut short."""
    actions: tuple[int, ...] = ()
    """Positions among the `actions` of the run's step that its path begins with."""
    reason: str | None = None
    detail: str | None = None
    description: str | None = None
    explanation: str | None = None
    """The step as it read in the version that ran, and why it went so. The platform adds both."""


class Run(Message):
    id: Id
    routine_id: Id
    routine_version: int
    cause: Cause
    status: RunStatus
    reason: str | None = None
    explanation: str | None = None
    triggered_at: AwareDatetime | None = None
    """When its trigger was due or happened, or the person asked."""
    delay_seconds: float | None = None
    """From `triggered_at` to `started_at`. The platform adds it."""
    cancel_requested_at: AwareDatetime | None = None
    """When a cancel was asked for. The platform adds it."""
    started_at: AwareDatetime | None = None
    finished_at: AwareDatetime | None = None
    steps: tuple[RunStep, ...] = ()
    shadow: bool = Field(False, exclude_if=lambda it: not it)
    trigger_id: str | None = Field(None, exclude_if=lambda it: it is None)
    detail: str | None = Field(None, exclude_if=lambda it: it is None)
    """What was wrong with the template of its trigger or of its own conditions."""
    tests: tuple[Tested, ...] = Field((), exclude_if=lambda it: not it)
    """The routine's own conditions, as far as they were judged."""
    trace: tuple[TraceEntry, ...] = Field((), exclude_if=lambda it: not it)
    """In order. Absent when `steps` tells it all, as for a routine with no branch or template."""
    trace_cut: int | None = Field(None, exclude_if=lambda it: it is None)
    """How many entries are left out of the middle of a trace that was too long to send."""
