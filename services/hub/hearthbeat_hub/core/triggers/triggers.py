"""Everything that starts a routine by itself, kept in step with the installed set."""

from collections.abc import Callable, Mapping

from hearthbeat_hub.core.observing.things import Things
from hearthbeat_hub.core.running.plan import Plan, StateTest, address_of, state_test
from hearthbeat_hub.core.running.run_record import Occasion
from hearthbeat_hub.core.triggers.schedule import Schedule
from hearthbeat_hub.core.triggers.watches import Watch, Watches
from hearthbeat_hub.core.turn import Stored, Turn
from hearthbeat_model.installed import At, InstalledSet, Press, Sun
from hearthbeat_model.run import Cause


class Triggers:
    def __init__(
        self, turn: Turn, things: Things, stored: Stored, start: Callable[[str, Occasion], bool]
    ) -> None:
        self._turn = turn
        self._start = start
        self.schedule = Schedule(turn, stored, start)
        self.watches = Watches(turn, things, stored, start)
        self._buttons: dict[tuple[str, str], dict[str, None]] = {}

    def install(self, home: InstalledSet | None, plans: Mapping[str, Plan]) -> None:
        self._buttons = {}
        calendar: list[tuple[InstalledSet, str, At | Sun]] = []
        watches = [
            Watch(condition)
            for plan in plans.values()
            for conditions in (plan.only, *(step.only for step in plan.steps))
            for condition in conditions
            if isinstance(condition, StateTest) and condition.hold
        ]
        if home:
            for routine in home.routines:
                for trigger in routine.when if routine.enabled and routine.id in plans else ():
                    if isinstance(trigger, At | Sun):
                        calendar.append((home, routine.id, trigger))
                    elif isinstance(trigger, Press):
                        press = address_of(home, trigger.t), trigger.action.casefold()
                        self._buttons.setdefault(press, {})[routine.id] = None
                    else:
                        test = state_test(home, trigger)
                        watches.append(Watch(test, routine.id, Cause(trigger.k)))
        self.schedule.install(calendar)
        self.watches.install(watches)

    def clock_changed(self, missed_downtime: float | None) -> None:
        self.watches.clock_changed(missed_downtime)
        self.schedule.rearm()

    def pressed(self, address: str, action: str, max_age: float) -> None:
        for routine_id in self._buttons.get((address, action.casefold()), ()):
            press = Occasion(cause=Cause.BUTTON, due=self._turn.now, address=address, age=max_age)
            self._start(routine_id, press)
