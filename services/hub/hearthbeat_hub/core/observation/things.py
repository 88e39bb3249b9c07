"""What the hub knows of each thing: its last readings, their age, and what was written since."""

from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from math import inf
from typing import NamedTuple, TypeVar

from pydantic import Field

from hearthbeat_hub.core.observation.groups import Groups
from hearthbeat_hub.core.observation.rhythm import Rhythm
from hearthbeat_hub.core.turn import PingCall, ReadCall, Record, Stored, Turn, restore
from hearthbeat_hub.route import Pong, ReadFinished
from hearthbeat_hub.routes import Routes
from hearthbeat_model.fields import row_of
from hearthbeat_model.own_things import is_own
from hearthbeat_model.readings import ALARMS
from hearthbeat_model.state import RIVAL_FIELDS, State, Value
from hearthbeat_model.thing_messages import ThingInfo

FRESH = timedelta(seconds=90).total_seconds()
# A report this soon after a write may have been caused by the write.
CONSEQUENCE = timedelta(seconds=30).total_seconds()
# The most alarm changes kept for one thing while the platform is unreachable. It bounds what a
# faulty sensor piles up.
MOST_ALARM_CHANGES = 100
# One power cut may be a fault. A lamp that has had this many of its own is on a wall switch.
WALL_SWITCH_CUTS = 2
# A member that has missed this many reads in a row no longer counts in its groups' states.
GONE_AFTER_MISSES = 2
# How often a member's report is passed on as its group's, if it changes nothing.
GROUP_HEARD_EVERY = timedelta(seconds=60).total_seconds()
LOCKED = "lock.locked"
JAMMED = "lock.jammed"
LIGHT_ON = "light.on"
BRIGHTNESS = "light.brightness"
LIGHT_LEVELS = (BRIGHTNESS, "light.colorTemp", "light.color")

_Value = TypeVar("_Value")


def effects_of(write: Mapping[str, _Value]) -> dict[str, _Value | bool | None]:
    """Every field that a write changes. None stands for a value that cannot be foretold."""
    effects: dict[str, _Value | bool | None] = {
        RIVAL_FIELDS[f]: None for f in write if f in RIVAL_FIELDS
    }
    effects.update({power: True for field in write if (power := row_of(field).level_of)})
    return {**effects, **write}


def replaced_by(write: Mapping[str, _Value]) -> dict[str, _Value | bool | None]:
    """Like `effects_of`, plus the levels that no longer matter once a light is switched off."""
    levels = LIGHT_LEVELS if write.get(LIGHT_ON) is False else ()
    return effects_of(write) | dict.fromkeys(levels)


def _is_measurement(field: str, value: Value) -> bool:
    return field.startswith("sensor.") and not isinstance(value, bool | str)


class AlarmChange(NamedTuple):
    field: str
    value: Value
    at: float


class ThingRecord(Record):
    """What the hub has stored about one thing."""

    state: dict[str, Value]
    heard_at: float | None = None
    listened: float = 0
    """The hub's listening time (`silences.py`) when the thing was last heard, or first listed."""
    rhythm: Rhythm | None = None
    power_cuts: int = 0
    misses: int = 0
    """The missed reads since the thing was last heard. Counted only for a member of a group."""
    news: list[str] | None = None
    """The fields that the platform has not yet stored. An empty list means that it only needs to
    learn that the thing was heard, and None that it is up to date.
    """
    alarm_changes: tuple[AlarmChange, ...] = ()
    """The alarm changes that the platform has not stored, oldest first. A later report never
    replaces one.
    """
    ignored: dict[str, Value] = Field(default_factory=dict)
    """The fields whose last reading cannot be true."""
    overwritten: dict[str, Value | None] = Field(default_factory=dict)
    """The values that were written or guessed since the thing last reported those fields."""
    changed_at: dict[str, float] = Field(default_factory=dict)
    """When each reading took its value, where that is known."""


class _Written(NamedTuple):
    value: Value
    chain: int
    at: float
    fade: float


class Things:
    """The inventory and the state of every thing. Reads and pings also start here."""

    def __init__(self, turn: Turn, routes: Routes, stored: Stored) -> None:
        self._turn = turn
        self._routes = routes
        self.known = dict(restore(stored, "thing/", ThingRecord))
        self.info: dict[str, ThingInfo] = {}
        self.groups = Groups(routes.things())
        self._reported_at: dict[str, dict[str, float]] = {}
        self._written: dict[str, dict[str, _Written]] = {}
        self._recalled: dict[str, State] = {}
        self._reads: dict[str, tuple[float, Callable[[ReadFinished], None]]] = {}
        self._pings: dict[str, Callable[[Pong], None]] = {}
        self._last_read = 0

    def take_inventory(self, things: Sequence[ThingInfo], listened: float) -> None:
        self.info = {thing.address: thing for thing in things} | self._routes.own.things
        self.groups = Groups(things)
        for address in [address for address in self.known if address not in self.info]:
            self.remove(address)
        for thing in self.info.values():
            self.add(thing, listened)

    def add(self, thing: ThingInfo, listened: float = 0) -> None:
        self.info[address := thing.address] = thing
        if address not in self.known:
            self.known[address] = ThingRecord(state={}, listened=listened)
            self.save(address)
        self._mark_wall_switch(address)

    def remove(self, address: str) -> None:
        for each in (self.info, self.known, self._reported_at, self._written, self._recalled):
            each.pop(address, None)
        self._turn.save(f"thing/{address}", None)

    def had_power_cut(self, address: str) -> bool:
        """Count a power cut of this lamp alone.

        Returns True if that marks it as on a wall switch.
        """
        self.known[address].power_cuts += 1
        self.save(address)
        self._mark_wall_switch(address)
        return self.known[address].power_cuts == WALL_SWITCH_CUTS

    def _mark_wall_switch(self, address: str) -> None:
        if self.known[address].power_cuts >= WALL_SWITCH_CUTS:
            self.info[address] = self.info[address].model_copy(update={"on_wall_switch": True})

    def save(self, address: str) -> None:
        self._turn.save(f"thing/{address}", self.known[address])

    def save_unless_postponed(self, address: str) -> None:
        if not self._turn.is_postponed(f"thing/{address}"):
            self.save(address)

    def save_if_postponed(self, address: str) -> None:
        for each in (address, *self.groups.members.get(address, ())):
            if self._turn.is_postponed(f"thing/{each}"):
                self.save(each)

    def record(
        self,
        address: str,
        state: State,
        ignored: State,
        listened: float,
        max_age: float,
        *,
        standing: bool,
    ) -> None:
        """Store a report. One of unknown age is dated as early as it can be, and is never fresh."""
        if (known := self.known.get(address)) is None:
            known = self.known[address] = ThingRecord(state={})
        at = self._turn.now - max_age
        # A metering plug reports every second, and its next report makes up for a lost one.
        can_wait, known.misses = known.heard_at is not None and not known.misses, 0
        for field, value in state.items():
            before = known.state.get(field)
            if field in known.overwritten or before is None:
                can_wait = False
            elif value != before:
                can_wait &= _is_measurement(field, value)
            if value != before:
                if (standing or max_age) and is_own(address):
                    known.changed_at[field] = at
                elif standing:
                    known.changed_at.pop(field, None)
                else:
                    known.changed_at[field] = self._turn.now
            changes_alarm = field in ALARMS and value != bool(before)
            if changes_alarm and len(known.alarm_changes) < MOST_ALARM_CHANGES:
                known.alarm_changes += (AlarmChange(field, value, at),)
                can_wait, self._turn.durable = False, True
        if self.is_sleepy(address):
            rhythm = known.rhythm
            known.rhythm = rhythm.heard(known.listened, listened) if rhythm else Rhythm(listened)
        known.state.update(state)
        known.ignored.update(ignored)
        known.heard_at, known.listened = max(at, known.heard_at or at), listened
        reported_at = self._reported_at.setdefault(address, {})
        for field in state:
            known.ignored.pop(field, None)
            if not max_age:
                known.overwritten.pop(field, None)
                reported_at[field] = at
            else:
                reported_at.pop(field, None)
                # A report of unknown age may predate a write, unless the last write is older still.
                write = self._written.get(address, {}).get(field)
                if write is None or write.at < at:
                    known.overwritten.pop(field, None)
        if not can_wait:
            self.save(address)
            return
        self._turn.save_later(f"thing/{address}", known)
        if self.is_sleepy(address):
            # A sleepy thing may not report again for hours, so save it in this turn, after any
            # writes that its press has caused.
            self._turn.afterwards(("thing", address), lambda: self.save_if_postponed(address))

    def missed(self, address: str) -> None:
        known = self.known.get(address)
        if known and address in self.groups.holding and known.misses < GONE_AFTER_MISSES:
            known.misses += 1
            self.save(address)

    def derive(self, group: str) -> list[str] | None:
        """Work out a group's state from its members' last reports.

        Returns the fields that have changed, or None if there is nothing to report.
        """
        if group not in self.info:
            return None
        known, fields = self.known[group], self.info[group].fields
        members = {member: self.known[member] for member in self._counted(group)}
        state = self.groups.combined(fields, {member: it.state for member, it in members.items()})
        changed = [f for f in known.state | state if known.state.get(f) != state.get(f)]
        heard = (it.heard_at for it in members.values() if it.heard_at is not None)
        heard_at = max(heard, default=-inf)
        told_at = -inf if known.heard_at is None else known.heard_at
        if not changed and heard_at <= told_at + GROUP_HEARD_EVERY:
            return None
        for field in changed:
            # If no member was heard since the hub started, the change is older and was never saved,
            # so its time is unknown.
            if self._turn.clock.is_before_the_start(heard_at):
                known.changed_at.pop(field, None)
            else:
                known.changed_at[field] = self._turn.now
        # The platform would pass over a change that is dated before the value that it has.
        known.state, known.heard_at = state, self._turn.now if changed else heard_at
        self._turn.save_later(f"thing/{group}", known)
        return changed

    def is_missing(self, address: str) -> bool:
        """Whether this member of a group missed its last read."""
        return address in self.known and self.known[address].misses > 0

    def _counted(self, group: str) -> list[str]:
        members = (member for member in self.groups.members[group] if member in self.known)
        return [member for member in members if self.known[member].misses < GONE_AFTER_MISSES]

    def _group_reading(
        self, group: str, field: str, reading: Callable[[str, str], Value | None]
    ) -> Value | None:
        """A group's reading. One member that is on is enough; any other value needs them all."""
        states: dict[str, State] = {}
        for member in self._counted(group):
            names = (self.groups.own_field(member, field), LIGHT_ON)
            states[member] = {f: value for f in names if (value := reading(member, f)) is not None}
        found = self.groups.combined([field], states).get(field)
        whole = all(self.groups.own_field(m, field) in state for m, state in states.items())
        return found if whole or found is True else None

    def forget(self, address: str, field: str) -> None:
        if known := self.known.get(address):
            known.state.pop(field, None)
            self.save(address)

    def doubt(self, address: str, assumed: State) -> list[str]:
        """The thing may have changed unseen. Returns the readings that a guess has displaced."""
        self._reported_at.pop(address, None)
        if not assumed or (known := self.known.get(address)) is None:
            return []
        known.overwritten.update(assumed)
        self.save(address)
        return [field for field in assumed if known.state.pop(field, None) is not None]

    def on_route(self, name: str) -> list[str]:
        return [address for address in self.known if self._routes.name_of(address) == name]

    def recall(self, address: str, state: State) -> list[str]:
        """Take an undated state as a guess. Returns the readings that it has displaced."""
        self._recalled.setdefault(address, {}).update(state)
        other = {f: value for f, value in state.items() if self.likeliest(address, f) != value}
        return self.doubt(address, other) if other else []

    def take_recalled(self, address: str, fields: State) -> State:
        """What was recalled of these fields since they were last reported."""
        if not (recalled := self._recalled.get(address)):
            return {}
        return {field: recalled.pop(field) for field in fields if field in recalled}

    def has_said(self, address: str, state: State) -> bool:
        known = self.known.get(address)
        return known is not None and state.items() <= known.state.items()

    def reading(self, address: str, field: str) -> Value | None:
        """The thing's last reported value, or None if another value has been written since."""
        if address in self.groups.members:
            return self._group_reading(address, field, self.reading)
        known = self.known.get(address)
        if known and field in known.overwritten:
            # A write to a variable has taken effect by the time that it is known to have left.
            return known.overwritten[field] if is_own(address) else None
        return known.state.get(field) if known else None

    def last_word(self, address: str, field: str) -> Value | None:
        return self.known[address].state.get(field) if address in self.known else None

    def held(self, address: str, field: str) -> float | None:
        """The seconds since the reading last changed."""
        known, reading = self.known.get(address), self.reading(address, field)
        if known is None or reading is None:
            return None
        if reading != known.state.get(field):
            # The thing is a variable that was just written. Its report follows within this turn.
            return 0
        at, clock = known.changed_at.get(field), self._turn.clock
        is_downtime_unknown = clock.rebooted and not clock.tells_the_time
        if at is None or (is_downtime_unknown and clock.is_before_the_start(at)):
            return None
        return max(self._turn.now - at, 0)

    def date_back(self, missed_downtime: float) -> None:
        """The machine was off for this much longer than steady time says."""
        for address, known in self.known.items() if abs(missed_downtime) >= 1 else ():
            for field, at in known.changed_at.items():
                if self._turn.clock.is_before_the_start(at):
                    known.changed_at[field] = at - missed_downtime
                    self.save(address)

    def likeliest(self, address: str, field: str) -> Value | None:
        """The last report or the last write, whichever is later. It is good enough for a toggle,
        but proves nothing.
        """
        known = self.known.get(address)
        return known.overwritten.get(field, known.state.get(field)) if known else None

    def fresh_reading(self, address: str, field: str) -> Value | None:
        """The reading, if it is recent, and neither a write nor a fade has moved it since."""
        if address in self.groups.members:
            return self._group_reading(address, field, self.fresh_reading)
        at = self._reported_at.get(address, {}).get(field)
        if at is None or self._turn.now - at > FRESH:
            return None
        write = self._written.get(address, {}).get(field)
        return None if write and at < write.at + write.fade else self.reading(address, field)

    def reported_at(self, address: str, field: str) -> float:
        """When the thing last gave that field in a live report, since the hub started."""
        return self._reported_at.get(address, {}).get(field, -inf)

    def is_sleepy(self, address: str) -> bool:
        return address in self.info and self.info[address].sleepy

    def can_set(self, address: str, field: str) -> bool:
        return address in self.info and field in self.info[address].fields

    def wrote(self, address: str, set: State, chain: int, fade: float) -> None:
        reported_at = self._reported_at.get(address, {})
        written = self._written.setdefault(address, {})
        for field, value in set.items():
            written[field] = _Written(value, chain, self._turn.now, fade)
        for field, effect in effects_of(set).items():
            reported_at.pop(field, None)
            if (known := self.known.get(address)) and self.reading(address, field) != effect:
                known.overwritten[field] = effect
                self.save(address)

    def chain_behind(self, address: str, field: str, value: Value) -> int:
        """How many runs in a row, each triggered by the last one's writes, led to this report.

        The runner uses the count to stop loops. A write explains only the first report that matches
        it.
        """
        write = self._written.get(address, {}).get(field)
        if write is None or self._turn.now - write.at > CONSEQUENCE + write.fade:
            return 0
        if self._routes.to(address).matches(address, field, write.value, value):
            del self._written[address][field]
        elif isinstance(value, bool | str):
            return 0
        return write.chain

    def read(
        self, address: str, fields: Sequence[str], then: Callable[[ReadFinished], None]
    ) -> None:
        self._last_read += 1
        self._reads[token := str(self._last_read)] = self._turn.now, then
        self._turn.calls.append(ReadCall(token, address, tuple(fields)))

    def ping(self, address: str, then: Callable[[Pong], None]) -> None:
        self._last_read += 1
        self._pings[token := str(self._last_read)] = then
        self._turn.calls.append(PingCall(token, address))

    def ping_finished(self, pong: Pong) -> None:
        if then := self._pings.pop(pong.token, None):
            then(pong)

    def read_began(self, finished: ReadFinished) -> float:
        return self._reads[finished.token][0] if finished.token in self._reads else self._turn.now

    def read_finished(self, finished: ReadFinished) -> None:
        if finished.token in self._reads:
            _, then = self._reads.pop(finished.token)
            then(finished)
