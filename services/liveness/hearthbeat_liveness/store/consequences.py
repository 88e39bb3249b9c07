"""What follows from a change to a thing: history, watches, alarms and screen updates."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field, replace

from hearthbeat.liveness.v1.thing_events_pb2 import ThingEvent
from hearthbeat_chassis.prepared import Prepared
from hearthbeat_liveness import render
from hearthbeat_liveness.core import attention, notices, status
from hearthbeat_liveness.core.incidents import WatchChange
from hearthbeat_liveness.core.status import Status, StatusReason
from hearthbeat_liveness.core.thing import Thing
from hearthbeat_liveness.store import thing_events, watches
from hearthbeat_liveness.store.home import Home, room_names
from hearthbeat_liveness.tables import status_changes

_ADD_HISTORY = Prepared(lambda insert: insert(status_changes).on_conflict_do_nothing())

_Begun = list[tuple[Thing, attention.Finding]]


@dataclass
class Consequences:
    """One home's consequences, gathered in memory until `write` stores those of many homes."""

    home: Home
    history: list[dict[str, object]] = field(default_factory=list)
    watched: list[WatchChange] = field(default_factory=list)
    unwatched: list[str] = field(default_factory=list)
    begun: list[_Begun] = field(default_factory=list)
    """Findings that began together, and so share a notification."""
    events: list[tuple[ThingEvent, WatchChange | None]] = field(default_factory=list)
    """An event with a change is announced only if that change is new to the thing's watch."""

    def draw(self, changed: Iterable[Thing], to_show: Container[str]) -> list[Thing]:
        """Work out the consequences of changes, and return the things to store.

        A thing gets a screen update if its status is new or its id is in `to_show`.
        """
        recorded, now = [], self.home.now
        begun: _Begun = []
        for unreviewed in changed:
            thing, found = attention.reviewed(unreviewed, now)
            if found:
                begun += [(thing, finding) for finding in found]
            reason = status.judge(thing, now)
            is_new = reason.status != thing.recorded_status
            quiet = thing.on_wall_switch and (is_new or reason is StatusReason.NO_ANSWER)
            if quiet or thing.left_at or (is_new and not thing.enabled):
                self.unwatched.append(thing.id)
            if is_new:
                thing = self._record_status(thing, reason)
            if thing.episodes is not unreviewed.episodes:
                alarms = thing_events.of_alarms(self.home, unreviewed, thing)
                self.events += [(alarm, None) for alarm in alarms]
            if (is_new or thing.id in to_show) and not thing.left_at:
                self.home.shown.append(thing)
            recorded.append(thing)
        if begun:
            self.begun.append(begun)
        return recorded

    def _record_status(self, thing: Thing, reason: StatusReason) -> Thing:
        now = self.home.now
        explanation = status.explain(thing, reason, self.home.zone, now)
        # The sweep may come late, but when a state went stale is known exactly.
        went_stale = reason is StatusReason.OLD_STATE and status.stale_at(thing)
        self.history.append(
            {
                "subject_id": thing.id,
                "at": min(went_stale or now, now),
                "status": render.status(reason.status),
                "reason": reason.value,
                "explanation": explanation,
            }
        )
        if thing.on_wall_switch:
            pass
        elif reason is StatusReason.NODE_OFFLINE:
            # The node's own watch tells the household. The thing's starts anew at its return.
            self.unwatched.append(thing.id)
            self.events.append((thing_events.of_status(self.home, thing, reason), None))
        elif reason.status in (Status.ONLINE, Status.OFFLINE):
            down = reason.status is Status.OFFLINE
            change = WatchChange(thing.id, thing.name, down, explanation, now)
            self.watched.append(change)
            self.events.append((thing_events.of_status(self.home, thing, reason), change))
        return replace(thing, recorded_status=reason.status)


async def write(drawn: Sequence[Consequences]) -> None:
    """Store the consequences gathered for the homes of one transaction."""
    connection = drawn[0].home.connection
    await _ADD_HISTORY.run_many(connection, [row for own in drawn for row in own.history])
    watched = [(own.home, change) for own in drawn for change in own.watched]
    new = set(map(id, await watches.observe_all(watched)))
    for own in drawn:
        if own.events:
            real = [event for event, change in own.events if not change or id(change) in new]
            thing_events.announce(own.home, real)
        if own.unwatched:
            await watches.drop(own.home, own.unwatched)
    if troubled := [own for own in drawn if own.begun]:
        rooms = await room_names(connection, [own.home.id for own in troubled])
        for own in troubled:
            for begun in own.begun:
                _tell_of(own.home, begun, rooms)


def _tell_of(home: Home, begun: _Begun, rooms: dict[str | None, str]) -> None:
    for kind in (attention.FindingReason.ALARM, attention.FindingReason.LOW_BATTERY):
        if found := [(thing, finding) for thing, finding in begun if finding.reason == kind]:
            named = [
                (notices.NoticeSubject(it.name, rooms.get(it.room_id, "")), f) for it, f in found
            ]
            home.notify(kind, notices.word_findings(named))
