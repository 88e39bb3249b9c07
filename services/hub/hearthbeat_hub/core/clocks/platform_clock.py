"""The platform's time, learned by an echo and carried on steady time. Deadlines are judged by it.

A reply is dated as if it were made the moment the echo left. That can only make the platform's
clock seem ahead, so a request is never carried out after its deadline.

Each reply also corrects the hub's own clock. While the first one may be moments away, that clock
is *being checked*, and whatever goes by the calendar waits.
"""

from collections import deque
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from hearthbeat_hub.core.clocks.clock import EARLIEST, FURTHEST
from hearthbeat_hub.core.turn import Turn
from hearthbeat_model.clock_messages import Echo, EchoReply
from hearthbeat_model.topics import Channel

GOOD_ROUND_TRIP = timedelta(seconds=1).total_seconds()
LONGEST_ROUND_TRIP = timedelta(seconds=10).total_seconds()
REFRESH = timedelta(minutes=15).total_seconds()
# How long the calendar waits for the platform's time. It is short enough that a hub with no
# internet still sends an unlock that fell due as it started.
LONGEST_CHECK = timedelta(seconds=10).total_seconds()
MOST_WAITING = 4096


class PlatformClock:
    def __init__(self, turn: Turn, on_change: Callable[[], None]) -> None:
        """`on_change` is called when the hub's wall time, or the trust in it, has changed."""
        self._turn = turn
        self._on_change = on_change
        self._has_connected = False
        self._ahead: float | None = None
        self._echoes: dict[str, float] = {}
        self._waiting: deque[Callable[[], None]] = deque(maxlen=MOST_WAITING)
        self.uncertainty = 0.0
        self._hold_the_calendar()

    @property
    def known(self) -> bool:
        return self._ahead is not None

    def connected(self) -> None:
        # A virtual machine may have been paused, which steady time does not always count.
        self._ahead = None
        self._ask()
        if not (self._has_connected and self._turn.clock.checking):
            self._hold_the_calendar()
        self._has_connected = True
        if self._turn.clock.checking:
            self._on_change()

    def stepped(self) -> None:
        """The system's clock has been set, rightly or not."""
        if self._turn.connected and not self._turn.clock.confirmed:
            self._ahead, self._echoes = None, {}
            self._hold_the_calendar()
            self._turn.timers.set("echo", self._turn.now, self._ask)
        self._on_change()

    def once_known(self, action: Callable[[], None]) -> None:
        """Run the action now, or as soon as the platform's time is known."""
        if self.known:
            action()
        else:
            self._waiting.append(action)
            self.check()

    def check(self) -> None:
        """Ask again now, unless an echo has only just left."""
        if all(self._turn.now - sent >= GOOD_ROUND_TRIP for sent in self._echoes.values()):
            self._ask()

    def steady(self, moment: datetime) -> float:
        assert self._ahead is not None
        return moment.timestamp() - self._ahead

    def date_of(self, steady: float) -> datetime:
        assert self._ahead is not None
        return datetime.fromtimestamp(steady + self._ahead, UTC)

    def replied(self, reply: EchoReply) -> None:
        sent = self._echoes.get(reply.nonce)
        if sent is None or (trip := self._turn.now - sent) > LONGEST_ROUND_TRIP:
            # A service has come back and is working through old echoes.
            if not self.known:
                self.check()
            return
        if not self.known or trip <= max(GOOD_ROUND_TRIP, self.uncertainty):
            self._ahead, self.uncertainty = reply.time.timestamp() - sent, trip
            self._correct(reply.time.timestamp(), trip)
        if trip <= GOOD_ROUND_TRIP:
            self._turn.timers.set("echo", self._turn.now + REFRESH, self._ask)
        while self._waiting:
            self._turn.soon(self._waiting.popleft())

    def _correct(self, told: float, trip: float) -> None:
        turn = self._turn
        if EARLIEST <= told < FURTHEST and turn.clock.correct(told, told + trip):
            turn.flush_time()
            self._end_the_check(0)

    def _hold_the_calendar(self) -> None:
        turn, due = self._turn, self._turn.now + LONGEST_CHECK

        def time_is_up() -> None:
            if turn.now - due > GOOD_ROUND_TRIP:
                # The hub itself stalled, so the platform has not had its full time to answer.
                self._hold_the_calendar()
            else:
                self._end_the_check(LONGEST_CHECK)

        if not turn.clock.confirmed:
            turn.clock.checking = True
            turn.timers.set("clock_check", due, time_is_up)

    def _end_the_check(self, took: float) -> None:
        self._turn.timers.cancel("clock_check")
        self._turn.clock.end_check(took)
        self._on_change()

    def _ask(self) -> None:
        self._turn.repeat("echo", self._echo)

    def _echo(self) -> None:
        now, echo = self._turn.now, Echo(nonce=self._turn.new_id())
        self._echoes = {n: at for n, at in self._echoes.items() if now - at <= LONGEST_ROUND_TRIP}
        self._echoes[echo.nonce] = now
        for channel in Channel:
            self._turn.send(channel, echo)
