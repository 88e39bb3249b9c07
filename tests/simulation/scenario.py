"""One seed's story: a home is set up, lived in while everything fails, and left to come to rest."""

from collections import Counter
from collections.abc import Callable, Collection
from datetime import timedelta
from functools import partial
from itertools import count

from hearthbeat_hub.core.observation.things import LOCKED
from hearthbeat_model.document import Message
from hearthbeat_model.run import Cause, Start
from hearthbeat_model.thing_messages import (
    Command,
    CommandAnswer,
    CommandAnswers,
    Hold,
    OwnThing,
    States,
    StatesStored,
    Whereabouts,
)
from hearthbeat_model.topics import Channel
from hearthbeat_routines.core.admission import Requested
from hearthbeat_routines.core.installation import Assignment
from tests.simulation.auditor import Auditor
from tests.simulation.author import EVERY, Author
from tests.simulation.checks import Check, Violation
from tests.simulation.house import (
    ADDRESSES,
    ALARM,
    COUNT,
    DOOR,
    LEVELS,
    LIMITS,
    PERSON,
    WINDOW,
    House,
    Mood,
)
from tests.simulation.machine import Machine
from tests.simulation.network import Network
from tests.simulation.script import Act
from tests.simulation.service import Service, Visit
from tests.simulation.stall import Stall
from tests.simulation.steps import CHILD
from tests.simulation.world import World

EVENTS = 11
PAUSES = (0, 0.03, 0.3, 0.3, 0.3, 1, 1, 1, 3, 3, 3, 12)
OUTAGES = (1, 4, 4, 15, 45)
STALLS = (1, 4, 15, 45, 45, 120, 700)
CAUSES = (Cause.MANUAL, Cause.MANUAL, Cause.MANUAL, Cause.VOICE, Cause.SCREEN, Cause.AI)
# The liveness service is not simulated. Its replies only keep the hub's reports moving.
LIVENESS_DELAY = 1.9
TIME_TO_REST = 4 * 3600
# A hub's clock keeps to one date, so that a daily trigger has one occasion.
HUB_CLOCK_ERRORS = (0, 5, 120, 120, 3 * 3600)
PLATFORM_CLOCK_ERROR = 10


def play(
    seed: int, log: Callable[[str], object] | None = None, only: Collection[str] = ()
) -> Counter[str]:
    """Gives a tally of what happened, or raises `Violation`. `only` names the events to draw."""
    world = World(seed, log)
    Scenario(world).play(only)
    return world.tally


class Scenario:
    def __init__(self, world: World) -> None:
        self._world = world
        self._dice = world.dice
        self._house = House(world)
        self._author = author = Author(world, self._house.devices[WINDOW].name)
        self._auditor = Auditor(world, self._house, author.scripts)
        self._network = Network(world)
        routines = [author.child(), *(author.routine(id, 1) for id in ("first", "second"))]
        self._service = Service(world, self._auditor, routines, self._to_hub)
        self._machines: dict[str, Machine] = {}
        self._deleted: set[str] = set()
        self._commands: dict[str, Act] = {}
        self._numbers = count(1)
        self._person = OwnThing(address=ADDRESSES[PERSON], stamp=1, tenure=1)
        self._come_or_go()
        self._assign("hub_a")

    def play(self, only: Collection[str]) -> None:
        world, dice = self._world, self._dice
        events = {
            self._start_by_hand: 16,
            self._house.press: 5,
            self._house.move_the_window: 6,
            self._house.ring: 2,
            self._come_or_go: 1,
            self._leak: 2,
            self._command: 3,
            self._cancel: 3,
            self._edit: 3,
            self._hand_over: 0.6,
            self._upset_a_device: 4,
            self._turn_the_key: 1,
            self._light_the_hubs_fuse: 9,
            self._light_the_platforms_fuse: 4,
            self._kill_the_hub: 3,
            self._service.die: 1,
            self._step_a_clock: 4,
            self._cut_a_link: 3,
            self._stall_the_hub: 2,
            self._stall_a_save: 2,
            self._stall_the_route: 2,
            self._stall_the_link: 1,
            self._stall_a_report: 1,
            self._restore_a_backup: 3,
        }
        if only:
            by_name = {event.__name__.lstrip("_"): event for event in events}
            events = {by_name[name]: 1 for name in only}
        world.run(dice.choice((0.03, 2.5, 2.5, 2.5)))
        self._service.back_up()
        if world.chance(0.25):
            self._house.devices[DOOR].mood = Mood.STUBBORN
        self._network.trouble = dice.choice((0, 0.04, 0.08, 0.2))
        for event in dice.choices(list(events), list(events.values()), k=EVENTS):
            event()
            world.run(dice.choice(PAUSES))
        self._come_to_rest()
        self._auditor.close(self._deleted)

    def _come_to_rest(self) -> None:
        machines = [m for id, m in self._machines.items() if id not in self._deleted]
        self._network.trouble, self._service.fuse.steps, self._service.backup = 0, None, None
        for machine in self._machines.values():
            machine.fuse.steps, machine.slow_saves = None, []
        self._world.note("faults stop")
        self._world.after(EVERY, self._delete_the_endless)
        deadline, pause = self._world.now + TIME_TO_REST, 1.0
        while not (
            self._service.at_rest
            and not self._network.in_flight
            and all(machine.owes_nothing for machine in machines)
        ):
            if self._world.now > deadline:
                raise Violation(Check.RESULT, "the hubs and the platform never came to rest")
            self._world.run(pause)
            pause *= 1.3

    def _delete_the_endless(self) -> None:
        for id in self._author.endless:
            self._service.deliver(lambda visit, id=id: id in visit.definitions and visit.delete(id))

    # The wires

    def _to_hub(self, hub_id: str, message: Message, channel: Channel = Channel.RUNS) -> None:
        self._network.carry("to hubs", message, partial(self._machines[hub_id].receive, channel))

    def _from_hub(self, hub_id: str, channel: Channel, message: Message) -> None:
        if isinstance(message, CommandAnswer):
            self._auditor.command_answered(message, self._commands[message.id])
        elif isinstance(message, CommandAnswers):
            for answer in message.answers:
                self._from_hub(hub_id, channel, answer)
        elif channel is Channel.RUNS:
            self._network.carry("from hubs", message, partial(self._service.receive, hub_id))
        elif isinstance(message, States):
            self._auditor.alarms.told(hub_id, message)
            stored = StatesStored(id=message.id)
            self._world.after(LIVENESS_DELAY, lambda: self._machines[hub_id].step(stored))

    # The household

    def _start_by_hand(self) -> None:
        start = Start(force=self._world.chance(0.2), cause=self._dice.choice(CAUSES))
        routine_id = self._dice.choice(list(self._service.tables.definitions))
        request = Requested(f"run{next(self._numbers)}", routine_id, start)
        self._auditor.punctuality.asked_at[request.run_id] = self._world.now
        self._service.request(lambda visit: visit.start(request))

    def _cancel(self) -> None:
        runs = self._service.tables.runs
        if open_runs := [id for id, entry in runs.items() if not entry.run.status.finished]:
            self._world.note("household: cancels", id := self._dice.choice(open_runs))
            self._service.request(lambda visit: visit.cancel(id))

    def _command(self) -> None:
        world = self._world
        self._send_command((DOOR, world.chance(0.5)) if world.chance(0.4) else self._author.level())

    def _send_command(self, act: Act) -> None:
        id = f"command{next(self._numbers)}"
        thing, value = self._commands[id] = act
        self._auditor.punctuality.asked_at[id] = self._world.now
        command = Command(
            id=id,
            address=thing,
            set={LEVELS.get(thing, LOCKED): value},
            expires_at=self._service.now() + timedelta(seconds=15),
        )
        self._to_hub(self._assigned.id, command, Channel.THINGS)

    def _edit(self) -> None:
        if ids := [id for id in self._service.tables.definitions if id != CHILD]:
            self._world.note("household: edits", id := self._dice.choice(ids))
            if self._world.chance(0.15):
                self._service.request(lambda visit: visit.delete(id))
            else:
                edited = self._author.routine(id, next(self._numbers) + 1)
                self._service.request(lambda visit: visit.save(edited))

    def _hand_over(self) -> None:
        old = self._assigned
        if (new := "hub_b" if old.id == "hub_a" else "hub_a") in self._deleted:
            return
        self._world.note("household: handovers", new)
        self._service.backup = None
        self._assign(new)
        if self._world.chance(0.3):
            self._world.note("household: hubs deleted", old.id)
            self._deleted.add(old.id)
            old.set_online(False)
            self._service.deliver(lambda visit: visit.delete_hub(old.id))

    def _assign(self, hub_id: str) -> None:
        if hub_id not in self._machines:
            self._machines[hub_id] = Machine(
                hub_id,
                self._world,
                self._house,
                self._auditor,
                self._author.times,
                self._from_hub,
                self._own_things,
            )
        self._assigned = self._machines[hub_id]
        self._auditor.assignments[hub_id] += 1
        assignment = Assignment(next(self._numbers), hub_id)
        self._service.deliver(partial(Visit.assign, assignment=assignment))

    def _own_things(self) -> Hold:
        starts = {COUNT: 0, ALARM: f"12:00:{self._author.alarm:02}"}
        variables = (
            OwnThing(address=ADDRESSES[id], stamp=1, tenure=1, limit=LIMITS[id], value=value)
            for id, value in starts.items()
        )
        return Hold(things=(*variables, self._person))

    def _come_or_go(self) -> None:
        before, now = self._person.whereabouts, self._service.now()
        place = "home" if before and before.place == "away" else "away"
        self._house.arrivals += place == "home"
        where = Whereabouts(place=place, home_since=now, place_since=now)
        changes = {"stamp": self._person.stamp + 1, "whereabouts": where}
        self._person = self._person.model_copy(update=changes)
        for machine in self._machines.values():
            machine.send_own_things()

    def _leak(self) -> None:
        self._house.leak(self._dice.choice(PAUSES[2:]))

    def _turn_the_key(self) -> None:
        self._house.turn_the_key(locked=self._world.chance(0.5))

    # The faults

    def _some_machine(self) -> Machine:
        return self._dice.choice(list(self._machines.values()))

    def _upset_a_device(self) -> None:
        thing, mood = self._dice.choice([*LEVELS, DOOR, DOOR]), self._dice.choice(list(Mood))
        self._world.note(f"faults: devices made {mood}", thing)
        self._house.devices[thing].mood = mood

    def _light_the_hubs_fuse(self) -> None:
        self._some_machine().fuse.steps = self._dice.randrange(self._dice.choice((6, 30)))

    def _light_the_platforms_fuse(self) -> None:
        self._service.fuse.steps = self._dice.randrange(12)

    def _kill_the_hub(self) -> None:
        self._some_machine().die()

    def _step_a_clock(self) -> None:
        size = self._dice.choice((-1, 1)) * self._dice.uniform(0.5, 1)
        if self._world.chance(0.75):
            self._some_machine().set_clock(round(size * self._dice.choice(HUB_CLOCK_ERRORS)) * 2)
        else:
            self._service.clock_error = size * PLATFORM_CLOCK_ERROR
            self._auditor.punctuality.platform_error = PLATFORM_CLOCK_ERROR
            self._world.note("faults: platform clock steps", self._service.clock_error)

    def _stall_the_hub(self) -> None:
        self._stall("hub", self._assigned.stall)
        self._ask_for_something()

    def _stall_the_route(self) -> None:
        self._stall("route", self._assigned.route_stall)
        self._ask_for_something()

    def _stall_the_link(self) -> None:
        self._stall("link", self._assigned.link_stall)
        self._ask_for_something()

    def _stall_a_save(self) -> None:
        self._assigned.slow_saves = [self._dice.choice(STALLS)] + [0] * self._dice.randrange(4)
        self._ask_for_something()

    def _stall_a_report(self) -> None:
        """Delay a report so that it arrives after a write of the very value that it names."""
        self._stall("route", self._assigned.route_stall)
        self._house.flicker_and_die(*(act := self._author.level()))
        self._send_command(act)

    def _stall(self, what: str, stall: Stall) -> None:
        seconds = self._dice.choice(STALLS)
        self._world.note(f"faults: stalls of the {what}", self._assigned.id, seconds)
        stall.begin(seconds)

    def _ask_for_something(self) -> None:
        house = self._house
        self._dice.choice(
            (self._command, self._start_by_hand, house.press, house.move_the_window)
        )()

    def _restore_a_backup(self) -> None:
        if self._world.chance(0.6):
            self._start_by_hand()
            self._start_by_hand()
            self._world.run(self._dice.choice(PAUSES[:6]))
            self._service.back_up()
        self._world.after(self._dice.choice((0, 4, 15)), self._service.restore)

    def _cut_a_link(self) -> None:
        machine, seconds = self._some_machine(), self._dice.choice(OUTAGES)
        if self._world.chance(0.6):
            self._world.note("faults: internet outages", machine.id, seconds)
            machine.set_online(False)
            self._world.after(seconds, lambda: machine.set_online(machine.id not in self._deleted))
        else:
            self._world.note("faults: Zigbee2MQTT outages", machine.id, seconds)
            machine.set_in_range(False)
            self._world.after(seconds, lambda: machine.set_in_range(True))
