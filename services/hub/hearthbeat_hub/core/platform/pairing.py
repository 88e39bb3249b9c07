"""The platform's requests to let new devices join, passed on to every route that can pair.

A request names the time at which pairing ends, so a delayed request opens the network for less
time. The latest request is kept on disk, so that neither a repeat nor a late arrival can undo a
stop.
"""

from functools import partial

from hearthbeat_hub.core.clocks.platform_clock import PlatformClock
from hearthbeat_hub.core.turn import PairCall, Stored, Turn
from hearthbeat_hub.route import PairingAnswered, PairingRoute
from hearthbeat_hub.routes import Routes
from hearthbeat_model.thing_messages import MOST_DETAIL, Pair, PairAnswer, RoutePairing
from hearthbeat_model.topics import Channel

_LATEST = "pairing"


class PairingRequests:
    def __init__(self, turn: Turn, clock: PlatformClock, routes: Routes, stored: Stored) -> None:
        self._turn = turn
        self._clock = clock
        self._routes = {
            routes.shown_name(name): route
            for name, route in routes.by_name.items()
            if isinstance(route, PairingRoute)
        }
        self._latest = Pair.model_validate_json(stored[_LATEST]) if _LATEST in stored else None
        self._asked: dict[str, tuple[str, str]] = {}
        """The request's id and the route's name, by token."""
        self._answers: dict[str, list[RoutePairing]] = {}

    def request(self, pair: Pair) -> None:
        self._clock.once_known(partial(self._request, pair))

    def answered(self, event: PairingAnswered) -> None:
        id, name = self._asked.pop(event.token)
        detail = event.detail[:MOST_DETAIL]
        answer = RoutePairing(route=name, seconds=event.seconds, reason=event.reason, detail=detail)
        self._answers[id].append(answer)
        if len(self._answers[id]) == len(self._routes):
            answers = tuple(self._answers.pop(id))
            self._turn.send(Channel.THINGS, PairAnswer(id=id, routes=answers))

    def _request(self, pair: Pair) -> None:
        turn, latest = self._turn, self._latest
        if pair.id in self._answers or (latest and latest.id == pair.id):
            return
        if turn.now >= self._clock.steady(pair.expires_at):
            self._clock.check()
            self._refuse(pair, "expired")
        # The upper bound lets pairing go on after the platform's clock has been set back.
        elif latest and pair.asked_at < latest.asked_at < pair.expires_at:
            self._refuse(pair, "pairing_overtaken")
        elif not self._routes:
            turn.send(Channel.THINGS, PairAnswer(id=pair.id))
        else:
            self._pass_on(pair)

    def _pass_on(self, pair: Pair) -> None:
        turn = self._turn
        self._latest, self._answers[pair.id], turn.durable = pair, [], True
        turn.save(_LATEST, pair)
        until = turn.monotonic_of(self._clock.steady(pair.asked_at) + pair.seconds)
        for name, route in self._routes.items():
            self._asked[token := turn.new_id()] = pair.id, name
            turn.calls.append(PairCall(token, route, until if pair.seconds else None))

    def _refuse(self, pair: Pair, reason: str) -> None:
        refusals = tuple(RoutePairing(route=name, reason=reason) for name in self._routes)
        self._turn.send(Channel.THINGS, PairAnswer(id=pair.id, routes=refusals))
