"""Requests to Home Assistant, a broker or a web server. Each is made once, and never again."""

from collections.abc import Callable
from datetime import timedelta

from hearthbeat_hub.core.turn import ReachCall, Turn
from hearthbeat_hub.outward import OutwardRequest, RequestEnded
from hearthbeat_model.run import ActionResult

PATIENCE = timedelta(seconds=15).total_seconds()
# A request that a stall has held for longer is not made, since the run may have given up on it.
LEAVING = timedelta(seconds=5).total_seconds()


class OutwardRequests:
    def __init__(self, turn: Turn, on_request: Callable[[OutwardRequest, int], None]) -> None:
        """`on_request` is told of each request and its chain, since it may come back as
        a trigger.
        """
        self._turn = turn
        self._on_request = on_request
        self._open: dict[str, Callable[[RequestEnded], None]] = {}

    def submit(
        self, request: OutwardRequest, chain: int, then: Callable[[RequestEnded], None]
    ) -> None:
        turn = self._turn
        self._open[token := turn.new_id()] = then
        silence = RequestEnded(token, ActionResult.UNCONFIRMED, "no_reply")
        turn.timers.set(("reach", token), turn.now + PATIENCE, lambda: self.ended(silence))
        turn.calls.append(ReachCall(token, request, turn.monotonic_of(turn.now + LEAVING)))
        self._on_request(request, chain)

    def ended(self, end: RequestEnded) -> None:
        if then := self._open.pop(end.token, None):
            self._turn.timers.cancel(("reach", end.token))
            then(end)
