"""One trigger or condition that is followed over time, as made from its installed form."""

import hashlib
from dataclasses import dataclass
from typing import assert_never

from hearthbeat_hub.core.evaluation.conditions import Judge
from hearthbeat_hub.core.evaluation.readings import state_test
from hearthbeat_hub.core.evaluation.scope import Scope, field_of, reading_named
from hearthbeat_hub.core.observation.reachability import Reachability
from hearthbeat_hub.core.observation.things import Things
from hearthbeat_hub.core.triggers.forecaster import Outlook
from hearthbeat_hub.core.triggers.probes import (
    ChangeProbe,
    ComputedProbe,
    Probe,
    StateProbe,
    StatusProbe,
    Trail,
)
from hearthbeat_hub.core.triggers.subscriber import Subscriber
from hearthbeat_hub.core.turn import Turn
from hearthbeat_model.installed import Change, Presence, Reading, Status, Truth
from hearthbeat_model.run import Cause
from hearthbeat_model.template_engine import paths_read
from hearthbeat_model.templates import Template

Watched = Reading | Presence | Change | Truth | Status


@dataclass(frozen=True, slots=True)
class Watch:
    """A trigger, or with no subscriber a condition that must have held for some time."""

    key: str
    probe: Probe
    subscriber: Subscriber | None = None
    cause: Cause = Cause.STATE
    id: str | None = None
    hold: int | Template = 0
    floor: int = 0

    @property
    def name(self) -> str:
        return self.subscriber.name if self.subscriber else ""


def key_of(name: str, identity: bytes) -> str:
    return f"{name}/{hashlib.blake2s(identity, digest_size=8).hexdigest()}"


@dataclass(frozen=True, slots=True)
class WatchMaker:
    turn: Turn
    things: Things
    judge: Judge
    reachability: Reachability

    def for_condition(self, scope: Scope, condition: Reading | Presence) -> Watch:
        probe = StateProbe(self.things, state_test(scope, condition))
        return Watch(key_of("", probe.identity), probe)

    def for_trigger(self, subscriber: Subscriber, trigger: Watched) -> Watch:
        probe, hold = self._probe(subscriber, trigger), trigger.hold
        # A `StateTest` already includes a fixed hold. Adding it again would change the keys that
        # released hubs have stored.
        is_in_test = isinstance(probe, StateProbe) and isinstance(hold, int)
        key = key_of(subscriber.name, probe.identity + (b"" if is_in_test else _spelled(hold)))
        floor = 0 if subscriber.is_wait or isinstance(trigger, Status) else trigger.floor
        return Watch(key, probe, subscriber, Cause(trigger.k), trigger.id, hold, floor)

    def _probe(self, subscriber: Subscriber, trigger: Watched) -> Probe:
        scope, things, afresh = subscriber.scope, self.things, subscriber.is_wait
        match trigger:
            case Truth() | Reading(value=Template()):
                return self._computed(subscriber, trigger)
            case Reading() | Presence():
                test = state_test(scope, trigger)
                readings = [(address, test.field) for address in test.addresses]
                trail = None if subscriber.plain else Trail(things, readings, afresh=afresh)
                was = trigger.was if isinstance(trigger, Reading) else None
                return StateProbe(things, test, trail, was)
            case Change():
                reading = scope.address(trigger.t), trigger.field
                trail = Trail(things, [reading], afresh=afresh)
                return ChangeProbe(things, reading, trigger.by, trail, holds=bool(trigger.hold))
            case Status():
                address, online = scope.address(trigger.t), trigger.online
                return StatusProbe(self.turn, things, self.reachability, address, online=online)
            case _:
                assert_never(trigger)

    def _computed(self, subscriber: Subscriber, trigger: Truth | Reading) -> Probe:
        scope = subscriber.scope
        outlook = Outlook(subscriber.home, scope, [trigger.model_copy(update={"hold": 0})])
        trail = Trail(self.things, sorted(outlook.needs.readings), afresh=subscriber.is_wait)
        if isinstance(trigger, Truth):
            return ComputedProbe(self.judge, outlook, trail, _meaning(scope, trigger.template))
        assert isinstance(trigger.value, Template)
        tested, was = (scope.address(trigger.t), field_of(trigger)), trigger.was
        identity = _meaning(scope, trigger.value.template, tested, trigger.op.value, was)
        return ComputedProbe(self.judge, outlook, trail, identity, tested, was)


def _spelled(hold: int | Template) -> bytes:
    return (hold.template if isinstance(hold, Template) else str(hold)).encode()


def _meaning(scope: Scope, source: str, *more: object) -> bytes:
    """A template's identity. It includes the readings, since the same text means something else
    once a name in it stands for another thing.
    """
    names = sorted(
        {reading_named(path) for path in paths_read(source)} & scope.routine.reads.keys()
    )
    readings = [
        (scope.address(it.t), it.field) for it in map(scope.routine.reads.__getitem__, names)
    ]
    return repr((source, readings, more)).encode()
