"""What every connector does: declare things, push their state and carry out jobs."""

import asyncio
import logging
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterable
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta
from itertools import islice
from urllib.parse import quote

from hearthbeat_connector.gateway import Gateway, Refused
from hearthbeat_model.connectors import (
    Answer,
    Declaration,
    DeclaredEndpoint,
    Job,
    Push,
    PushedState,
    ReadOperation,
)
from hearthbeat_model.document import Message
from hearthbeat_model.state import ReadOutcome, State

__all__ = ["Connector", "Handler", "Refused"]

log = logging.getLogger(__name__)

POLL = timedelta(seconds=20)
# Changes that come closer together than this share a request.
PUSH_INTERVAL = timedelta(seconds=0.1)
PUSH_SIZE = 500
ANSWERS_AT_ONCE = 8
# How long past its deadline a job's id is remembered and its answer is offered.
AFTERMATH = timedelta(seconds=30)

Handler = Callable[[Job], Awaitable[Answer]]


class _Home(Message):
    id: str
    name: str


class _Homes(Message):
    items: tuple[_Home, ...]


class _Take(Message):
    wait_seconds: float


class _Jobs(Message):
    items: tuple[Job, ...]


class Connector:
    """One app's connection to one home. `property_id` may be left out if the app has only one home.

    `declare`, `push` and `suspect` return at once. `run` delivers the latest of what they were
    given.
    """

    def __init__(self, url: str, app_id: str, secret: str, property_id: str | None = None) -> None:
        self._gateway = Gateway(url, app_id, secret)
        self._home_id = property_id
        self._declaration: Declaration | None = None
        self._declared: Declaration | None = None
        self._states: dict[str, State] = {}
        self._unknown: dict[str, tuple[str, ...]] = {}
        self._unsent: set[str] = set()
        self._pushing: set[str] = set()
        """The addresses in the push that is on its way."""
        self._activity: Counter[str] = Counter()
        """By address: goes up with each new state and each finished push."""
        self._suspects: set[str] = set()
        self._has_updates = asyncio.Event()
        self._taken: set[str] = set()
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._answering = asyncio.Semaphore(ANSWERS_AT_ONCE)

    def declare(self, endpoints: Iterable[DeclaredEndpoint]) -> None:
        """Name all of this connector's things."""
        self._declaration = Declaration(endpoints=tuple(endpoints))
        self._has_updates.set()

    def push(self, address: str, state: State, unknown: Iterable[str] = ()) -> None:
        """Pass on what a thing has just reported, and the fields whose value is no longer known."""
        self._merge(PushedState(address=address, state=state, unknown=tuple(unknown)))
        self._suspects.discard(address)
        self._unsent.add(address)
        self._has_updates.set()

    def suspect(self, address: str) -> None:
        """Have the platform check a thing that seems gone."""
        self.retract(address)
        self._suspects.add(address)
        self._has_updates.set()

    def retract(self, address: str) -> None:
        """Drop state that is not delivered yet, which would pass for a sign of life later."""
        self._states.pop(address, None)
        self._unknown.pop(address, None)
        self._unsent.discard(address)

    async def run(self, handle: Handler) -> None:
        """Serve until cancelled or `Refused`.

        `handle` gets a job once and never late, with `seconds_left` brought up to date, and is
        cancelled at the deadline. Writes to one address take turns; all else overlaps.
        """
        async with self._gateway.http:
            # This request also gives the first reading of the platform's clock, so it must come
            # before any job.
            offered = await self._gateway.ask("GET", "/properties", None, _Homes)
            home = f"/properties/{quote(self._home_id or _only(offered.items), safe='')}"
            try:
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(self._deliver_updates(home))
                    take = _Take(wait_seconds=POLL.total_seconds())
                    while True:
                        jobs = await self._gateway.ask("POST", f"{home}/jobs/take", take, _Jobs)
                        received = datetime.now(UTC)
                        for job in jobs.items:
                            if job.id not in self._taken:
                                self._taken.add(job.id)
                                tasks.create_task(self._serve(home, job, received, handle))
            except* Refused as refusals:
                raise refusals.exceptions[0] from None

    def _merge(self, update: PushedState) -> None:
        self._activity[update.address] += 1
        before = self._states.get(update.address, {})
        state = {key: value for key, value in before.items() if key not in update.unknown}
        self._states[update.address] = state | update.state
        void = dict.fromkeys((*self._unknown.get(update.address, ()), *update.unknown))
        self._unknown[update.address] = tuple(key for key in void if key not in update.state)

    async def _deliver_updates(self, home: str) -> None:
        while await self._has_updates.wait():
            self._has_updates.clear()
            while await self._deliver_next(home):
                await asyncio.sleep(PUSH_INTERVAL.total_seconds())

    async def _deliver_next(self, home: str) -> bool:
        if (declaration := self._declaration) != self._declared:
            await self._gateway.send("PUT", f"{home}/endpoints", declaration)
            self._declared = declaration
        elif self._unsent or self._suspects:
            push = self._next_push()
            self._pushing = {state.address for state in push.states}
            await self._gateway.send("POST", f"{home}/states", push)
            self._activity.update(self._pushing)
            self._pushing = set()
        else:
            return False
        return True

    def _next_push(self) -> Push:
        changed = tuple(islice(self._unsent, PUSH_SIZE))
        suspects = tuple(islice(self._suspects, PUSH_SIZE))
        self._unsent.difference_update(changed)
        self._suspects.difference_update(suspects)
        states = (
            PushedState(
                address=address, state=self._states[address], unknown=self._unknown[address]
            )
            for address in changed
        )
        return Push(states=tuple(states), suspects=suspects)

    async def _serve(self, home: str, job: Job, received: datetime, handle: Handler) -> None:
        loop = asyncio.get_running_loop()
        forgotten = loop.time() + job.seconds_left + AFTERMATH.total_seconds()
        loop.call_at(forgotten, self._taken.discard, job.id)
        if (answer := await self._carry_out(job, received, handle)) is None:
            return
        if answer.state:
            self._merge(PushedState(address=job.address, state=answer.state))
        elif answer.outcome is ReadOutcome.NO_ANSWER:
            self.retract(job.address)
        activity, taken = self._activity[job.address], False
        try:
            async with asyncio.timeout_at(forgotten), self._answering:
                await self._gateway.send("POST", f"{home}/jobs/{job.id}/answer", answer)
                taken = True
        except (Refused, TimeoutError) as error:
            log.warning("The answer to job %s was not taken: %r", job.id, error)
        # If the answer was lost, or may have crossed a push or another answer, the newest state is
        # pushed once more. Otherwise it is not: the platform would take it for a new sign of life.
        crossed = self._activity[job.address] != activity or job.address in self._pushing
        if answer.state and job.address in self._states and (crossed or not taken):
            self.push(job.address, {})

    async def _carry_out(self, job: Job, received: datetime, handle: Handler) -> Answer | None:
        """Run the handler. Returns None if the thing may or may not have acted."""
        latest_start = self._gateway.clock.latest_start(job, received)
        reading = isinstance(job.operation, ReadOperation)
        async with nullcontext() if reading else self._turns[job.address]:
            now = datetime.now(UTC)
            if now >= latest_start:
                return Answer(outcome=ReadOutcome.BUSY, reason="too_late")
            left = job.seconds_left - max(0, (now - received).total_seconds())
            try:
                async with asyncio.timeout(left):
                    return await handle(job.model_copy(update={"seconds_left": left}))
            except TimeoutError:
                log.warning("Job %s for %r was not done by its deadline", job.id, job.address)
            except Exception:
                log.exception("Job %s for %r failed", job.id, job.address)
            return None


def _only(homes: tuple[_Home, ...]) -> str:
    if not homes:
        raise Refused("No home has installed this connector yet. Its owner can do that.")
    if len(homes) > 1:
        choices = ", ".join(f"{home.id} ({home.name})" for home in homes)
        raise Refused(f"Say which home this connector serves: {choices}.")
    return homes[0].id
