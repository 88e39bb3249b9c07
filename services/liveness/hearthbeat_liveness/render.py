"""Converts the core's values to protobuf messages."""

import json
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, tzinfo

from hearthbeat.common.v1 import common_pb2
from hearthbeat.liveness.v1 import liveness_pb2 as pb
from hearthbeat_chassis.outbox import MAX_EVENT_BYTES
from hearthbeat_chassis.times import to_timestamp
from hearthbeat_liveness.core.attention import Concern, headline
from hearthbeat_liveness.core.jobs import Job
from hearthbeat_liveness.core.refresh import Check, CheckResult
from hearthbeat_liveness.core.status import Status, explain, is_connected, judge
from hearthbeat_liveness.core.thing import OF_THE_HUB, OwnTraits, Thing, is_sent_to, node_of
from hearthbeat_model import reasons
from hearthbeat_model.run import ActionResult

_EVENT_BYTES = MAX_EVENT_BYTES // 2


def status(value: Status) -> common_pb2.Status.ValueType:
    return common_pb2.Status.Value(f"STATUS_{value.name}")


def thing(thing: Thing, zone: tzinfo, now: datetime) -> pb.Endpoint:
    reason = judge(thing, now)
    own = thing.traits.own
    limits = {f: limit.model_dump(exclude_none=True) for f, limit in thing.traits.limits.items()}
    return pb.Endpoint(
        id=thing.id,
        property_id=thing.home_id,
        name=thing.name,
        room_id=thing.room_id,
        enabled=thing.enabled,
        capabilities=thing.traits.capabilities,
        state_json=json.dumps(thing.state, ensure_ascii=False),
        status=status(reason.status),
        reason=reason,
        explanation=" ".join([*headline(thing, now), explain(thing, reason, zone, now)]),
        connected=is_connected(thing, reason),
        state_updated_at=to_timestamp(thing.state_updated_at),
        unreachable_since=to_timestamp(thing.unreachable_since),
        fields=thing.traits.fields,
        limits_json=json.dumps(limits, ensure_ascii=False) if limits else None,
        readings=thing.traits.readings,
        actions=thing.traits.actions,
        sleepy=thing.traits.sleepy,
        address=thing.address,
        connector_id=None if is_sent_to(thing.route) else thing.route,
        device_id=node_of(thing.route),
        route=thing.hub_route and thing.hub_route.removeprefix(OF_THE_HUB),
        members=thing.traits.members,
        entities=thing.traits.entities,
        on_wall_switch=bool(thing.on_wall_switch),
        vendor=thing.traits.vendor,
        model=thing.traits.model,
        variable_json=own.variable.model_dump_json() if own and own.variable else None,
        person=_person(own) if own and thing.traits.is_person else None,
    )


def _person(own: OwnTraits) -> pb.Person:
    return pb.Person(user_id=own.user_id, follows=own.follows, has_phone=own.has_phone)


def checked(rendered: pb.Endpoint, check: Check) -> pb.Endpoint:
    result = pb.CheckResult.Value(f"CHECK_RESULT_{check.result.name}")
    words = check.reason and reasons.explain(check.reason, rendered.name)
    rendered.check.CopyFrom(pb.Check(result=result, reason=check.reason, explanation=words))
    if check.result is CheckResult.INCONCLUSIVE and words and words not in rendered.explanation:
        rendered.explanation += f" It could not be checked. {words}"
    return rendered


def attention(concern: Concern) -> common_pb2.Attention:
    return common_pb2.Attention(
        severity=common_pb2.Severity.Value(f"SEVERITY_{concern.severity.name}"),
        reason=concern.reason,
        subject=common_pb2.SUBJECT_DEVICE if concern.of_device else common_pb2.SUBJECT_ENDPOINT,
        subject_id=concern.subject_id,
        name=concern.name,
        explanation=concern.explanation,
        since=to_timestamp(concern.since),
    )


def changes(home_id: str, changed: Sequence[pb.Endpoint]) -> Iterator[pb.EndpointsChanged]:
    """Pack things into as few screen updates as the bus's limit on a payload allows."""
    start = size = 0
    for index, item in enumerate(changed):
        size += item.ByteSize()
        if size > _EVENT_BYTES and index > start:
            yield pb.EndpointsChanged(property_id=home_id, endpoints=changed[start:index])
            start, size = index, item.ByteSize()
    if changed:
        yield pb.EndpointsChanged(property_id=home_id, endpoints=changed[start:])


def outcome(job: Job, name: str | None = None, things: Sequence[Thing] = ()) -> pb.CommandOutcome:
    """A job's outcome. `things` holds the group members that the job names."""
    result = ActionResult(job.result or ActionResult.UNCONFIRMED)
    by_address = {thing.address: thing for thing in things}
    members = [_member(found, by_address.get(found["address"])) for found in job.members or ()]
    words = job.reason and name and reasons.explain(job.reason, name)
    if words and members:
        words += f" {reasons.explain_members([(m.thing_name, m.reason) for m in members])}"
    return pb.CommandOutcome(
        endpoint_id=job.thing_id,
        result=result,
        reason=job.reason,
        advice=result.advice,
        explanation=words,
        members=members,
    )


def _member(found: Mapping[str, str], thing: Thing | None) -> pb.MemberResult:
    return pb.MemberResult(
        address=found["address"],
        result=found["result"],
        reason=found["reason"] or None,
        thing_id=thing.id if thing else None,
        thing_name=thing.name if thing else found["address"],
    )
