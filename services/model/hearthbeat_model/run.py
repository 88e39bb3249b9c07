"""One run of a routine, and what each of its actions came to."""

from pydantic import AwareDatetime, Field, JsonValue, StrictBool, field_validator

from hearthbeat_model.document import Document, Id, Message, Name, Word
from hearthbeat_model.state import Value
from hearthbeat_model.wanted_state import WantedState


class Cause(Word):
    MANUAL = "manual"
    """Someone started it by hand. It waits its turn on a busy hub."""
    VOICE = "voice"
    """Someone spoke a sentence that matched it. It waits its turn on a busy hub."""
    SCREEN = "screen"
    """Someone started it from a screen. On a busy hub it fails as `hub_busy`."""
    AI = "ai"
    """An assistant started it. On a busy hub it fails as `hub_busy`."""
    TIME = "time"
    """A time of day came."""
    SUN = "sun"
    """The sun rose or set."""
    STATE = "state"
    """A reading came to have a value."""
    BUTTON = "button"
    """A button was pressed."""
    PRESENCE = "presence"
    """Someone came, or everyone had gone."""
    EVERY = "every"
    """An interval passed, or a cron time came."""
    CHANGE = "change"
    """A reading changed."""
    TEMPLATE = "template"
    """A template turned true."""
    STATUS = "status"
    """A thing went offline or came back."""
    START = "start"
    """The hub started."""
    MQTT = "mqtt"
    """A message arrived on the home's broker."""
    EVENT = "event"
    """Home Assistant fired an event."""


BY_HAND = (Cause.MANUAL, Cause.VOICE, Cause.SCREEN, Cause.AI)


class ActionResult(Word):
    CONFIRMED = "confirmed"
    """The thing itself reported the value."""
    ALREADY_SATISFIED = "already_satisfied"
    """The thing had just reported that value, so nothing was sent."""
    SUPERSEDED = "superseded"
    """A later write took its place."""
    ACCEPTED = "accepted"
    """Home Assistant, a broker or a web server took the request. It says no more than that."""
    UNCONFIRMED = "unconfirmed"
    """It was sent, and there is no evidence either way."""
    JAMMED = "jammed"
    """The lock is jammed."""
    FAILED = "failed"
    """It was refused, or the thing reported something else."""
    NOT_STARTED = "not_started"
    """The run stopped before it."""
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
    """The hub is still watching the thing."""
    AGREED = "agreed"
    """The thing was in that state and stayed for 3 s, or got there within 30 s. A cover has 2
    minutes, and a fade adds its length."""
    DIFFERED = "differed"
    """The thing did not get there. `found` has what it read instead."""
    UNKNOWN = "unknown"
    """The hub cannot tell, as when the thing is offline or a connector's, or the hub restarted."""


class RunStatus(Word):
    QUEUED = "queued"
    """It is waiting its turn."""
    RUNNING = "running"
    """It is under way."""
    SUCCEEDED = "succeeded"
    """Every action is `confirmed`, `already_satisfied`, `superseded` or `accepted`."""
    UNCONFIRMED = "unconfirmed"
    """Nothing failed, but some thing or the hub gave no evidence."""
    FAILED = "failed"
    """An action or a step failed, or the run could not start."""
    CANCELLED = "cancelled"
    """Someone cancelled it, the routine was deleted or switched off, or a new run took its
    place."""
    SKIPPED = "skipped"
    """It did nothing, as when a condition did not hold."""
    SHADOWED = "shadowed"
    """A shadow run that went to its end. Its actions' `agreement` may come a little later."""

    @property
    def finished(self) -> bool:
        return self not in (RunStatus.QUEUED, RunStatus.RUNNING)


class Start(Document):
    """A request to run a routine by hand."""

    force: StrictBool = False
    """Run it even if it is disabled or its conditions fail."""
    cause: Cause = Cause.MANUAL
    """`manual` and `voice` wait for a busy hub, and `screen` and `ai` fail. No other is allowed."""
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
    """The member's hardware address."""
    result: ActionResult
    """What the write came to for this member."""
    reason: str | None = None
    """Why, for programs."""
    thing_id: str | None = None
    """The member, if the home has it."""
    thing_name: str | None = None
    """The member's name."""


class Action(Message):
    """`result` is absent while the action is under way; the platform adds the words."""

    thing_id: str | None = None
    """The thing that it acted on."""
    thing_name: str | None = None
    """That thing's name."""
    set: WantedState | None = None
    """The values that it was to set, by field."""
    result: ActionResult | None = None
    """What it came to."""
    reason: str | None = None
    """Why it came to that, for programs."""
    explanation: str | None = None
    """The same, for people."""
    advice: str | None = None
    """What to do before trying again."""
    members: tuple[MemberResult, ...] | None = None
    """The members of a group that did not confirm its write."""
    target: str | None = Field(None, exclude_if=lambda it: it is None)
    """The action, the topic or the host that a step reached out to."""
    detail: str | None = Field(None, exclude_if=lambda it: it is None)
    """What went wrong, such as the name that a template lacked, or a server's status."""
    agreement: Agreement | None = Field(None, exclude_if=lambda it: it is None)
    """For a write that was `withheld`, whether the thing got to that state anyway."""
    found: dict[str, Value] | None = Field(None, exclude_if=lambda it: it is None)
    """What the thing read instead, where it `differed`."""


class RunStep(Message):
    """A step of `do` itself, with all the actions of the steps and the routines inside it."""

    index: int
    """Its position in `do`, from 0."""
    kind: str
    """The step's kind."""
    actions: tuple[Action, ...] = ()
    """What it sent, or was to send."""
    reason: str | None = None
    """Why it failed or did not start."""
    started_at: AwareDatetime | None = None
    """When it began."""
    ends_at: AwareDatetime | None = None
    """When the step's wait ends."""
    skipped: tuple[str, ...] = ()
    """The nested routines whose conditions did not hold, by id."""
    description: str | None = None
    """The step as it read in the version that ran. The platform adds it."""


class Seen(Message):
    """A value that a condition or a template read. It has no `value` if the hub had none."""

    name: str | None = None
    """What a template calls it, such as `hall.temperature` or `now.time`."""
    thing_id: str | None = None
    """The thing that was read."""
    thing_name: str | None = None
    """That thing's name."""
    field: str | None = None
    """The field that was read."""
    value: Value | None = None
    """What was read."""


class Tested(Message):
    """One condition, and what decided it."""

    path: str
    """Its place in the routine or the step that holds it, such as `only[0].of[1]`."""
    held: bool | None = None
    """Whether it held. Absent if that could not be told, which fails it."""
    seen: tuple[Seen, ...] = ()
    """The values that it read."""
    description: str | None = None
    """The condition as a sentence. The platform adds it."""


class Nested(Message):
    """Where a step of a nested routine stands in that routine."""

    routine_id: str
    """The nested routine."""
    version: int
    """The version of it that ran."""
    path: str
    """The step's path in that routine."""


class StepOutcome(Word):
    THEN = "then"
    """The conditions of an `if` held."""
    ELSE = "else"
    """The conditions of an `if` did not hold."""
    ENTERED = "entered"
    """A nested routine began."""
    SKIPPED = "skipped"
    """A nested routine's conditions failed."""
    PASS = "pass"
    """A `repeat` began a pass."""
    DONE = "done"
    """A `repeat` ended."""
    MET = "met"
    """A `wait_for` got what it waited for."""
    TIMED_OUT = "timed_out"
    """A `wait_for` ran out of time."""
    STOPPED = "stopped"
    """A `stop` step ended the routine."""
    FAILED = "failed"
    """The step failed, and `reason` says why."""


class TraceEntry(Message):
    """One thing that happened at one step."""

    path: str
    """The step, such as `do[1].then[0]`. A nested routine's steps are the `do` of the step that
    names it."""
    kind: str
    """The step's kind."""
    at: AwareDatetime
    """When it happened."""
    nested: Nested | None = None
    """For a step of a nested routine, where it stands there."""
    outcome: StepOutcome | None = None
    """Which way the step went."""
    number: int | None = None
    """Which pass of a loop this is, from 1."""
    ends_at: AwareDatetime | None = None
    """When its wait ends at the latest."""
    tests: tuple[Tested, ...] = ()
    """Each condition that was judged."""
    seen: tuple[Seen, ...] = ()
    """What its templates read, or what it remembered."""
    values: dict[str, JsonValue] | None = None
    """What it worked out, such as a `let`'s values or a notification's `text`, cut short."""
    actions: tuple[int, ...] = ()
    """Positions among the `actions` of the run's step that its path begins with."""
    reason: str | None = None
    """Why the step failed, for programs."""
    detail: str | None = None
    """What went wrong, such as the name that a template lacked."""
    description: str | None = None
    """The step as it read in the version that ran. The platform adds it."""
    explanation: str | None = None
    """Why it went as it did. The platform adds it."""


class Run(Message):
    id: Id
    routine_id: Id
    """The routine that ran."""
    routine_version: int
    """The version of it that ran."""
    cause: Cause
    """What started it."""
    status: RunStatus
    """How far it is, or how it ended."""
    reason: str | None = None
    """Why it ended so, for programs."""
    explanation: str | None = None
    """The same, for people."""
    triggered_at: AwareDatetime | None = None
    """When its trigger was due or happened, or the person asked."""
    delay_seconds: float | None = None
    """The time from `triggeredAt` to `startedAt`. The platform adds it."""
    cancel_requested_at: AwareDatetime | None = None
    """When a cancel was asked for. The platform adds it."""
    started_at: AwareDatetime | None = None
    """When it began."""
    finished_at: AwareDatetime | None = None
    """When it ended."""
    steps: tuple[RunStep, ...] = ()
    """Each step of `do`, with its actions."""
    shadow: bool = Field(False, exclude_if=lambda it: not it)
    """The routine was in shadow, so nothing was sent."""
    trigger_id: str | None = Field(None, exclude_if=lambda it: it is None)
    """The `id` of the trigger that started it, if that has one."""
    detail: str | None = Field(None, exclude_if=lambda it: it is None)
    """What was wrong with the template of its trigger or of its own conditions."""
    tests: tuple[Tested, ...] = Field((), exclude_if=lambda it: not it)
    """The routine's own conditions, as far as they were judged."""
    trace: tuple[TraceEntry, ...] = Field((), exclude_if=lambda it: not it)
    """What happened at each step, in order.

    Absent when `steps` tells it all, as for a routine with no branch or template.
    """
    trace_cut: int | None = Field(None, exclude_if=lambda it: it is None)
    """How many entries are left out of the middle of a trace that was too long to send."""
