"""Everything that starts a routine or ends a run's wait, kept in step with the installed set."""

from collections.abc import Callable, Collection, Iterable, Sequence

from hearthbeat_hub import outward, route
from hearthbeat_hub.core.judging.conditions import Judge
from hearthbeat_hub.core.judging.readings import state_test
from hearthbeat_hub.core.judging.scope import Scope, needs_of
from hearthbeat_hub.core.observing.things import Things
from hearthbeat_hub.core.triggers.occasion import Occasion
from hearthbeat_hub.core.triggers.schedule import Schedule
from hearthbeat_hub.core.triggers.watches import Watch, Watches
from hearthbeat_hub.core.turn import Stored, Turn
from hearthbeat_hub.routes import Routes
from hearthbeat_model import installed
from hearthbeat_model.installed import At, InstalledSet, Presence, Press, Reading, Sun
from hearthbeat_model.run import Cause
from hearthbeat_model.walking import Role, walk


class Triggers:
    def __init__(
        self,
        turn: Turn,
        routes: Routes,
        things: Things,
        judge: Judge,
        stored: Stored,
        start: Callable[[str, Occasion], bool],
    ) -> None:
        self._turn = turn
        self._start = start
        self.schedule = Schedule(turn, stored, start)
        self.watches = Watches(turn, things, stored, start)
        self._buttons: dict[tuple[str, str], dict[str, None]] = {}
        self._awaiting: dict[str, tuple[Collection[str], Callable[[float], None]]] = {}

    def install(self, home: InstalledSet | None, runnable: Collection[str]) -> None:
        """After a restart, the runs that wait have asked again before the first call of this."""
        self._buttons = {}
        calendar: list[tuple[InstalledSet, str, At | Sun]] = []
        watches = []
        for routine in (it for it in home.routines if it.id in runnable) if home else ():
            assert home
            scope = Scope(routine, home.things)
            for _, role, test, _ in walk(routine):
                if role is Role.CONDITION and isinstance(test, Reading | Presence) and test.hold:
                    watches.append(Watch(state_test(scope, test)))
            for trigger in routine.when if routine.enabled else ():
                if isinstance(trigger, At | Sun):
                    calendar.append((home, routine.id, trigger))
                elif isinstance(trigger, Press):
                    press = scope.address(trigger.t), trigger.action.casefold()
                    self._buttons.setdefault(press, {})[routine.id] = None
                elif isinstance(trigger, Reading | Presence):
                    watches.append(Watch(state_test(scope, trigger), routine.id, Cause(trigger.k)))
        self.schedule.install(calendar)
        self.watches.install(watches)

    def clock_changed(self, missed_downtime: float | None) -> None:
        self.watches.clock_changed(missed_downtime)
        self.schedule.rearm()

    def pressed(self, address: str, action: str, max_age: float) -> None:
        for routine_id in self._buttons.get((address, action.casefold()), ()):
            press = Occasion(cause=Cause.BUTTON, due=self._turn.now, address=address, age=max_age)
            self._start(routine_id, press)

    def follow(self, event: route.RouteEvent) -> None:
        """Every event of a route, once the rest of the core has taken it in."""
        if self._awaiting and isinstance(event, route.Reported):
            for addresses, on_change in list(self._awaiting.values()):
                if event.address in addresses:
                    on_change(event.max_age)

    def outside(self, event: outward.Received | outward.Happened) -> None:
        raise NotImplementedError

    def reached_out(self, request: outward.Request, chain: int) -> None:
        """It may come back as a trigger."""

    # For conditions and templates

    def holds(self, scope: Scope, test: Reading | Presence, seconds: float) -> bool:
        return self.watches.holds(state_test(scope, test))

    def held(self, address: str, field: str) -> float | None:
        raise NotImplementedError

    # For runs. Each `key` lasts across a restart, and is asked for again after one.

    def keep(self, key: str, scopes: Iterable[Scope]) -> None:
        """Go on timing these routines' conditions and `held` readings, even if they are edited."""

    def await_any(
        self,
        key: str,
        scope: Scope,
        triggers: Sequence[installed.InstalledTrigger],
        on_fire: Callable[[Occasion], None],
    ) -> None:
        """`on_fire` may ignore an occasion that is too late, and may release the key."""
        raise NotImplementedError

    def await_change(
        self,
        key: str,
        scope: Scope,
        conditions: Sequence[installed.InstalledCondition],
        on_change: Callable[[float], None],
    ) -> None:
        """Call whenever their answer may have changed, with how long ago that may have been."""
        addresses = {address for address, _ in needs_of(scope, conditions).readings}
        self._awaiting[key] = addresses, on_change

    def release(self, key: str) -> None:
        self._awaiting.pop(key, None)
