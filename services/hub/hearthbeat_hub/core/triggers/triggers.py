"""Everything that starts a routine or ends a run's wait, kept in step with the installed set.

A routine and a wait are each a `Subscriber`, whose triggers are shared out by kind: to `schedule`
(the calendar), `intervals`, `watches` (readings, templates and statuses), `messages` and `startup`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import assert_never

from hearthbeat_hub import outward
from hearthbeat_hub.core.evaluation.conditions import Judge
from hearthbeat_hub.core.evaluation.readings import state_test
from hearthbeat_hub.core.evaluation.scope import FieldOf, Scope
from hearthbeat_hub.core.evaluation.values import ROUNDING
from hearthbeat_hub.core.observation.reachability import Reachability
from hearthbeat_hub.core.observation.things import Things
from hearthbeat_hub.core.runs.plan import Plan
from hearthbeat_hub.core.triggers.dependants import Dependants
from hearthbeat_hub.core.triggers.forecaster import Forecaster, Outlook
from hearthbeat_hub.core.triggers.intervals import Intervals
from hearthbeat_hub.core.triggers.messages import MessageTrigger, MessageTriggers
from hearthbeat_hub.core.triggers.occasion import Occasion
from hearthbeat_hub.core.triggers.reading_history import ReadingHistories
from hearthbeat_hub.core.triggers.schedule import CalendarTrigger, Schedule
from hearthbeat_hub.core.triggers.startup import StartTriggers
from hearthbeat_hub.core.triggers.subscriber import Subscriber
from hearthbeat_hub.core.triggers.until_waits import UntilWaits
from hearthbeat_hub.core.triggers.watch import Watch, WatchMaker, key_of
from hearthbeat_hub.core.triggers.watches import Watches
from hearthbeat_hub.core.turn import Stored, Turn
from hearthbeat_hub.routes import Routes
from hearthbeat_model import installed
from hearthbeat_model.installed import InstalledSet, InstalledTrigger, Presence, Reading
from hearthbeat_model.routine_tree import EntryRole, walk
from hearthbeat_model.run import Cause
from hearthbeat_model.template_engine import paths_read
from hearthbeat_model.templates import Template, templates_in

# The prefix of a wait's subscriber name. No routine's id begins with it.
_WAIT = "~"


@dataclass(frozen=True, slots=True)
class _Wait:
    scope: Scope
    triggers: Sequence[InstalledTrigger] = ()
    on_fire: Callable[[Occasion], None] | None = None
    conditions: Sequence[installed.InstalledCondition] = ()
    on_change: Callable[[float], None] | None = None


class Triggers:
    def __init__(
        self,
        turn: Turn,
        routes: Routes,
        things: Things,
        reachability: Reachability,
        judge: Judge,
        stored: Stored,
        start: Callable[[str, Occasion], bool],
    ) -> None:
        self._turn = turn
        self._routes = routes
        self._things = things
        self._reachability = reachability
        self._judge = judge
        self._start = start
        self.dependants = dependants = Dependants(turn, things)
        forecaster = Forecaster(turn, things, judge, self._true_for)
        self._maker = WatchMaker(turn, things, judge, reachability)
        self._watches = Watches(turn, things, judge, dependants, forecaster, stored)
        self._histories = ReadingHistories(turn, things, dependants, stored)
        self._until_waits = UntilWaits(turn, dependants, forecaster)
        self._schedule = Schedule(turn, things, dependants, stored)
        self._intervals = Intervals(turn, stored)
        self._messages = MessageTriggers(turn)
        self.start = StartTriggers(turn, routes, stored)
        self._buttons: dict[tuple[str, str], dict[str, tuple[Subscriber, str | None]]] = {}
        self._presses: dict[str, list[tuple[str, str]]] = {}
        self._home: InstalledSet | None = None
        self._routines: dict[str, Subscriber] = {}
        self._waits: dict[str, _Wait] = {}
        self._kept: dict[str, Iterable[Scope]] = {}
        self._interests = outward.Interests()

    def install(self, home: InstalledSet | None, plans: Mapping[str, Plan]) -> None:
        """Follow the triggers of a new set. After a restart, waiting runs have registered their
        waits again before the first call.
        """
        self._home, before = home, self._routines
        self._routines = {
            id: self._subscriber(home, plan)
            for id, plan in plans.items()
            if home and plan.routine.enabled and plan.routine.when
        }
        for name in [name for name in before if name not in self._routines]:
            self._drop(name)
        for subscriber in self._routines.values():
            self._follow(subscriber, subscriber.scope.routine.when)
        self._prepare_for_runs([plan.scope for plan in plans.values()])
        for name in self._waits:
            self._follow_the_wait(name)
        for part in (self._schedule, self._intervals, self._watches):
            part.sweep()
        self._follow_statuses()
        self.start.install(
            (subscriber, trigger)
            for subscriber in self._routines.values()
            for trigger in subscriber.scope.routine.when
            if isinstance(trigger, installed.Startup)
        )

    def clock_changed(self, missed_downtime: float | None) -> None:
        if missed_downtime:
            self._histories.date_back(missed_downtime)
        self._watches.clock_changed(missed_downtime)
        self._schedule.rearm()
        self._intervals.clock_changed(missed_downtime)
        self._until_waits.clock_changed()
        self.start.review()

    def pressed(self, address: str, action: str, max_age: float) -> None:
        for subscriber, id in list(self._buttons.get((address, action.casefold()), {}).values()):
            press = Occasion(
                cause=Cause.BUTTON,
                due=self._turn.now,
                address=address,
                age=max_age,
                id=id,
                facts=None if subscriber.plain else {"action": action},
            )
            subscriber.fire(press)

    def outside(self, event: outward.MessageReceived | outward.EventReceived) -> None:
        if isinstance(event, outward.MessageReceived):
            self._messages.received(event)
        else:
            self._messages.happened(event)

    def reached_out(self, request: outward.OutwardRequest, chain: int) -> None:
        """Note a run's outward request, since it may come back as a trigger and make a loop."""
        if isinstance(request, outward.PublishRequest):
            self._messages.published(request, chain)
        elif isinstance(request, outward.ActionRequest):
            self._messages.called(chain)
            for route in self._routes.by_name.values():
                if isinstance(route, outward.CalledRoute):
                    for address in route.things_named(request.data):
                        self.dependants.called(address, chain)

    # For conditions and templates

    def holds(self, scope: Scope, test: Reading | Presence, seconds: float) -> bool:
        so_far = self._true_for(scope, test)
        return so_far is not None and so_far + ROUNDING >= seconds

    def held(self, address: str, field: str) -> float | None:
        return self._things.held(address, field)

    # For runs. A `key` is the same after a restart, when the run must register it again.

    def keep(self, key: str, scopes: Iterable[Scope]) -> None:
        """Go on timing these routines' conditions, and listening for them, after an edit."""
        self._kept[key] = scopes

    def await_any(
        self,
        key: str,
        scope: Scope,
        triggers: Sequence[InstalledTrigger],
        on_fire: Callable[[Occasion], None],
    ) -> None:
        """Call `on_fire` when any trigger fires.

        It may ignore a late occasion, or release the key.
        """
        self._waits[_WAIT + key] = _Wait(scope, triggers, on_fire)
        self._follow_the_wait(_WAIT + key)
        if self._home:
            self._follow_statuses()

    def await_change(
        self,
        key: str,
        scope: Scope,
        conditions: Sequence[installed.InstalledCondition],
        on_change: Callable[[float], None],
    ) -> None:
        """Call `on_change` whenever the conditions' answer may have changed, with how long ago."""
        self._waits[_WAIT + key] = _Wait(scope, conditions=conditions, on_change=on_change)
        self._follow_the_wait(_WAIT + key)

    def release(self, key: str) -> None:
        """End a wait or a `keep`. The holds and topics that only `keep` needed go at the next
        install.
        """
        self._kept.pop(key, None)
        if self._waits.pop(_WAIT + key, None):
            self._until_waits.drop(_WAIT + key)
            self._drop(_WAIT + key)
            self._follow_statuses()

    def _subscriber(self, home: InstalledSet, plan: Plan) -> Subscriber:
        id, asks_which = plan.routine.id, not plan.plain and _asks_which(plan)
        start = partial(self._start, id)
        return Subscriber(id, home, plan.scope, start, plain=plan.plain, asks_which=asks_which)

    def _follow_the_wait(self, name: str) -> None:
        if (home := self._home) is None:
            return
        wait = self._waits[name]
        if wait.on_change:
            self._until_waits.follow(
                name, Outlook(home, wait.scope, wait.conditions), wait.on_change
            )
        else:
            end = partial(self._end_the_wait, name)
            self._follow(Subscriber(name, home, wait.scope, end, is_wait=True), wait.triggers)

    def _end_the_wait(self, name: str, occasion: Occasion) -> bool:
        """Pass a firing to the wait, unless it is gone: the same press or message may just have
        ended its run, by restarting the routine.
        """
        if (wait := self._waits.get(name)) and wait.on_fire:
            wait.on_fire(occasion)
        return False

    def _follow(self, subscriber: Subscriber, triggers: Sequence[InstalledTrigger]) -> None:
        dated: list[CalendarTrigger] = []
        intervals: list[installed.Every] = []
        watches: list[Watch] = []
        heard: list[MessageTrigger] = []
        self._drop_presses(subscriber.name)
        for trigger in triggers:
            match trigger:
                case installed.Every(cron=None):
                    intervals.append(trigger)
                case installed.At() | installed.AtVariable() | installed.Sun() | installed.Every():
                    dated.append(trigger)
                case installed.Press():
                    press = subscriber.scope.address(trigger.t), trigger.action.casefold()
                    self._presses.setdefault(subscriber.name, []).append(press)
                    pressing = self._buttons.setdefault(press, {})
                    pressing.setdefault(subscriber.name, (subscriber, trigger.id))
                case (
                    Reading()
                    | Presence()
                    | installed.Change()
                    | installed.Truth()
                    | installed.Status()
                ):
                    watches.append(self._maker.for_trigger(subscriber, trigger))
                case installed.MqttMessage() | installed.HomeAssistantEvent():
                    heard.append(trigger)
                case installed.Startup():
                    pass
                case _:
                    assert_never(trigger)
        self._schedule.follow(subscriber, dated)
        self._intervals.follow(subscriber, intervals)
        self._watches.follow(subscriber.name, watches)
        self._messages.follow(subscriber, heard)

    def _drop(self, name: str) -> None:
        self._drop_presses(name)
        self._watches.follow(name, ())
        for part in (self._schedule, self._intervals, self._messages):
            part.drop(name)

    def _drop_presses(self, name: str) -> None:
        for press in self._presses.pop(name, ()):
            self._buttons[press].pop(name, None)

    def _follow_statuses(self) -> None:
        self._reachability.follow(self._watches.statuses, self._watches.status_changed)

    def _prepare_for_runs(self, scopes: list[Scope]) -> None:
        """Start timing holds and listening to topics before any run needs them.

        A hold must be timed before a run asks about it, and a reply could outrun a new
        subscription.
        """
        holds: list[Watch] = []
        pasts: set[FieldOf] = set()
        topics: set[str] = set()
        events: set[str] = set()
        for scope in (*scopes, *(scope for kept in self._kept.values() for scope in kept)):
            starts = self._routines.get(scope.routine.id)
            for _, role, entry, parents in walk(scope.routine):
                is_heard = parents or (starts is not None and starts.scope is scope)
                match entry:
                    case Reading(value=Template()) if role is EntryRole.CONDITION and entry.hold:
                        pasts.add((scope.address(entry.t), entry.field))
                    case Reading() | Presence() if role is EntryRole.CONDITION and entry.hold:
                        holds.append(self._maker.for_condition(scope, entry))
                    case installed.MqttMessage() if is_heard:
                        topics.add(entry.topic)
                    case installed.HomeAssistantEvent() if is_heard:
                        events.add(entry.event)
        self._watches.follow("", holds)
        self._histories.follow(pasts)
        if (
            interests := outward.Interests(frozenset(topics), frozenset(events))
        ) != self._interests:
            self._interests = interests
            self._turn.calls.append(interests)

    def _true_for(self, scope: Scope, test: Reading | Presence) -> float | None:
        """For how long a condition with a hold has been true. Its template may raise `NoValue`."""
        if isinstance(test, Reading) and isinstance(test.value, Template):
            wanted = self._judge.values(scope).scalar(test.value)
            return self._histories.true_for((scope.address(test.t), test.field), test.op, wanted)
        return self._watches.true_for(key_of("", state_test(scope, test).encode()))


def _asks_which(plan: Plan) -> bool:
    entries = (entry for routine in plan.routines for entry in installed.entries_of(routine))
    paths = (path for _, source in templates_in(plan.routines) for path in paths_read(source))
    return any(isinstance(entry, installed.Fired) for entry in entries) or any(
        path.partition(".")[0] == "trigger" for path in paths
    )
