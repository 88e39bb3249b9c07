"""A job is one operation asked of one thing.

These rules say whether it is sent, and how it ends.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import TypeAlias

from hearthbeat_liveness.core.evidence import is_believable
from hearthbeat_liveness.core.status import Status, judge
from hearthbeat_liveness.core.thing import HUB, SyncStatus, Thing, Traits, node_of
from hearthbeat_model.agreement import agrees, expected
from hearthbeat_model.connectors import (
    Answer,
    MusicOperation,
    ReadOperation,
    ReadyOperation,
    SayOperation,
    SecurityOperation,
    SetOperation,
)
from hearthbeat_model.features import Feature
from hearthbeat_model.fields import is_setting, row_of
from hearthbeat_model.run import ActionResult
from hearthbeat_model.state import TOGGLE, Capability, ReadOutcome, State, Value, capability_of
from hearthbeat_model.thing_messages import CommandAnswer
from hearthbeat_model.topics import HUB_HEARD_WITHIN
from hearthbeat_model.wanted_state import (
    Order,
    WantedState,
    can_fade,
    definite,
    features_for,
    misfit,
)

WAIT = timedelta(seconds=5)
LOCK_WAIT = timedelta(seconds=15)
# A hub answers for every thing of a group at its deadline. The platform needs time to read that.
READING_TIME_PER_ANSWER = timedelta(milliseconds=2)

STILL_MOVING = "still_moving"
# The reasons that a hub gives for an unanswered write. A refresh then finds out whether the thing
# itself is at fault.
UNANSWERED = (
    *("no_answer", "no_report"),
    *("route_down", "broker_unreachable", "zigbee2mqtt_offline", "zigbee2mqtt_not_answering"),
)

_NEEDS = {
    "say": Capability.SPEAKER,
    "music": Capability.SPEAKER,
    "security": Capability.SECURITY,
    "ready": Capability.COFFEE_MACHINE,
}

AnyOperation: TypeAlias = (
    ReadOperation
    | SetOperation
    | SayOperation
    | MusicOperation
    | SecurityOperation
    | ReadyOperation
)


@dataclass(frozen=True)
class Job:
    home_id: str
    id: str
    """Reads that go to a hub or a node in one message have the same id."""
    address: str
    thing_id: str
    route: str
    operation: AnyOperation
    created_at: datetime
    deadline: datetime
    waiter: str | None
    """The refresh or command that waits for this job.

    A routine's effect has no waiter, and ends in an event.
    """
    fingerprint: str = ""
    """A hash of the command, so that a reused idempotency key is noticed."""
    taken_at: datetime | None = None
    result: str | None = None
    """A `ReadOutcome` from a read that was answered, and otherwise an `ActionResult`."""
    reason: str | None = None
    """`still_moving`, with no result, while a report may yet confirm an answered write."""
    members: Sequence[Mapping[str, str]] | None = None
    """The `address`, `result` and any `reason` of a group's members that did not confirm."""

    def ending(self, result: str, reason: str | None = None) -> "Job":
        if isinstance(self.operation, SayOperation) and result == ActionResult.UNCONFIRMED:
            reason = "playback_unconfirmed"
        return replace(self, result=result, reason=reason)


def wait_for(thing: Thing) -> timedelta:
    return LOCK_WAIT if Capability.LOCK in thing.traits.capabilities else WAIT


def hub_refusal(offline: bool, last_seen: datetime | None, now: datetime) -> str | None:
    if offline:
        return "hub_offline"
    return "hub_not_heard" if last_seen is None or now - last_seen > HUB_HEARD_WITHIN else None


def admitted(job: Job, thing: Thing, now: datetime) -> Job:
    """The job as its route should get it, or already ended if it is not to be sent."""
    operation = job.operation
    needed = _NEEDS.get(operation.kind)
    if not thing.enabled:
        return job.ending(ActionResult.FAILED, "disabled")
    if thing.traits.own and thing.traits.own.keeping is SyncStatus.HUB_TOO_OLD:
        return job.ending(ActionResult.FAILED, "hub_too_old")
    if job.deadline <= now:
        return job.ending(ActionResult.UNCONFIRMED, "expired")
    if needed and needed not in thing.traits.capabilities:
        return job.ending(ActionResult.FAILED, "unsupported_operation")
    if isinstance(operation, ReadyOperation):
        watched = replace(job, taken_at=now)  # So that no connector is handed it.
        return watched.ending(ActionResult.CONFIRMED) if is_ready(thing, now) else watched
    if isinstance(operation, SetOperation):
        if not operation.set or not operation.set.keys() <= set(thing.traits.fields):
            return job.ending(ActionResult.FAILED, "unsupported_field")
        limits = thing.traits.limits
        if any(misfit(field, value, limits.get(field)) for field, value in operation.set.items()):
            return job.ending(ActionResult.FAILED, "invalid_value")
        if node_of(thing.route):
            return _fitted_to_node(job, operation, thing)
        if thing.route != HUB:  # A hub knows its things' state better, and does this itself.
            return _made_definite(job, operation, thing)
    elif node_of(thing.route) and not isinstance(operation, ReadOperation):
        return job.ending(ActionResult.FAILED, "unsupported_operation")  # No message carries it.
    return job


def _fitted_to_node(job: Job, operation: SetOperation, thing: Thing) -> Job:
    """Simplify a write for a node that lacks features: absolute values, and no fade."""
    if Feature.FADES not in thing.traits.features:
        operation = operation.model_copy(update={"transition_seconds": None})
    if Feature.RELATIVE_VALUES in thing.traits.features:
        return replace(job, operation=operation)
    return _with_definite_values(job, operation, thing)


def _made_definite(job: Job, operation: SetOperation, thing: Thing) -> Job:
    if "lock.locked" in operation.set and thing.state.get("lock.jammed") is True:
        return job.ending(ActionResult.JAMMED, "jammed")
    return _with_definite_values(job, operation, thing)


def _with_definite_values(job: Job, operation: SetOperation, thing: Thing) -> Job:
    wanted = definite(operation.set, thing.state, thing.traits.limits)
    if wanted is None:
        return job.ending(ActionResult.FAILED, "state_unknown")
    if not wanted:
        return job.ending(ActionResult.ALREADY_SATISFIED)
    return replace(job, operation=operation.model_copy(update={"set": wanted}))


def is_addressed(thing: Thing, wanted: WantedState) -> bool:
    """Whether a command to the thing's room applies to it.

    A setting must match by name, since most things have settings and few have the named one.
    """
    traits = thing.traits
    return any(
        field in traits.fields if is_setting(field) else capability_of(field) in traits.capabilities
        for field in wanted
    )


def standing_for(named: Sequence[Thing], members: Sequence[Thing]) -> list[Thing]:
    """Replace each group with its enabled `members`, so that no lamp is written to twice."""
    found = {it.id: it for it in (*named, *members) if it.enabled and not it.traits.members}
    return list(found.values())


def share_of(order: Order, thing: Thing) -> SetOperation:
    """The part of an order that this thing can take."""
    own = {field: value for field, value in order.set.items() if field in thing.traits.fields}
    seconds = order.transition_seconds if can_fade(own) else None
    return SetOperation(kind="set", set=own, transition_seconds=seconds)


def within_features(job: Job, traits: Traits, hub_id: str) -> Job:
    """Fail a write that needs a feature which the hub lacks, since an older hub would drop it.

    Features that the home's previous hub listed do not count.
    """
    if job.result or traits.own or not isinstance(job.operation, SetOperation):
        return job
    listed = traits.features if traits.listed_by == hub_id else ()
    needed = features_for(job.operation.set, job.operation.transition_seconds)
    return job if set(needed) <= set(listed) else job.ending(ActionResult.FAILED, "hub_too_old")


def is_ready(thing: Thing, now: datetime) -> bool:
    return (
        thing.state.get("coffee_machine.status") == "ready"
        and not thing.traits.assumed_state
        and judge(thing, now).status is Status.ONLINE
    )


def expired(job: Job) -> Job:
    if isinstance(job.operation, ReadyOperation):
        return job.ending(ActionResult.FAILED, "not_ready")
    if job.reason == STILL_MOVING:
        return job.ending(ActionResult.UNCONFIRMED, STILL_MOVING)
    if job.route == HUB:
        return job.ending(ActionResult.UNCONFIRMED, "hub_no_reply")
    if node_of(job.route):
        return job.ending(ActionResult.UNCONFIRMED, "node_no_reply")
    reason = "connector_no_reply" if job.taken_at else "connector_not_polling"
    return job.ending(ActionResult.UNCONFIRMED, reason)


def answered(job: Job, answer: Answer, traits: Traits) -> Job:
    """Judge a connector's answer by what the thing reported, never by the call having returned."""
    if isinstance(job.operation, ReadOperation):
        return job.ending(answer.outcome, answer.reason)
    if answer.outcome is not ReadOutcome.STATE:
        nothing_sent = answer.outcome in (ReadOutcome.BUSY, ReadOutcome.REFUSED)
        result = ActionResult.FAILED if nothing_sent else ActionResult.UNCONFIRMED
        return job.ending(result, answer.reason or answer.outcome)
    if traits.assumed_state:
        return job.ending(ActionResult.UNCONFIRMED, "assumed_state")
    if isinstance(job.operation, SayOperation):
        return job.ending(ActionResult.CONFIRMED if answer.played else ActionResult.UNCONFIRMED)

    assert not isinstance(job.operation, ReadyOperation), "no connector is handed one"
    wanted = expected(job.operation)
    state = {field: value for field, value in answer.state.items() if is_believable(field, value)}
    if "lock.locked" in wanted and state.get("lock.jammed") is True:
        return job.ending(ActionResult.JAMMED, "jammed")
    differing = _differing(wanted, state, traits)
    if not all(row_of(field).gradual for field in differing):
        return job.ending(ActionResult.FAILED, "reported_other_value")
    if not wanted.keys() <= state.keys():
        return job.ending(ActionResult.UNCONFIRMED, answer.reason or "not_reported")
    return replace(job, reason=STILL_MOVING) if differing else job.ending(ActionResult.CONFIRMED)


def checked(job: Job, answer: CommandAnswer, traits: Traits) -> CommandAnswer:
    """Overrule a node's claim of success if the state in its answer contradicts it."""
    succeeded = answer.result in (ActionResult.CONFIRMED, ActionResult.ALREADY_SATISFIED)
    if not succeeded or not isinstance(job.operation, SetOperation):
        return answer
    wanted = {f: value for f, value in expected(job.operation).items() if value != TOGGLE}
    if not (differing := _differing(wanted, answer.state, traits)):
        return answer
    if all(row_of(field).gradual for field in differing):
        verdict = {"result": ActionResult.UNCONFIRMED, "reason": STILL_MOVING}
    else:
        verdict = {"result": ActionResult.FAILED, "reason": "reported_other_value"}
    return answer.model_copy(update=verdict)


def is_fulfilled(job: Job, thing: Thing, now: datetime) -> bool:
    """Whether a report has brought what an open job is watching for."""
    if isinstance(job.operation, ReadyOperation):
        return is_ready(thing, now)
    if job.reason != STILL_MOVING or not isinstance(job.operation, SetOperation):
        return False
    wanted = expected(job.operation)
    arrived = not _differing(wanted, thing.state, thing.traits)
    return arrived and wanted.keys() <= thing.state.keys()


def _differing(wanted: State, state: Mapping[str, Value], traits: Traits) -> set[str]:
    return {
        field
        for field, value in wanted.items()
        if field in state and not agrees(field, value, state[field], traits.limits.get(field))
    }
