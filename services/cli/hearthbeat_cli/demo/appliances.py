"""A simulated speaker and coffee machine, which reach the platform as any connector's things do."""

import asyncio
import logging
from dataclasses import dataclass, field
from datetime import timedelta

from hearthbeat_connector.client import Connector, Refused
from hearthbeat_model.connectors import (
    Answer,
    DeclaredEndpoint,
    Job,
    MusicOperation,
    SayOperation,
    SetOperation,
)
from hearthbeat_model.routine import MusicAction
from hearthbeat_model.state import Capability, ReadOutcome, State

log = logging.getLogger(__name__)

ROOM = "Kitchen"
SPEAKER = DeclaredEndpoint(
    address="speaker", name="Kitchen speaker", capabilities=(Capability.SPEAKER,), room=ROOM
)
COFFEE_MACHINE = DeclaredEndpoint(
    address="coffee", name="Coffee machine", capabilities=(Capability.COFFEE_MACHINE,), room=ROOM
)
# Often enough that they never read `not_checked`.
REPORT_INTERVAL = timedelta(minutes=10)


@dataclass
class Habits:
    """How the appliances behave, which may change while they run, and the jobs that they got."""

    heating: timedelta = timedelta(seconds=8)
    speaking: timedelta = timedelta(seconds=2)
    gets_ready: bool = True
    speech_works: bool = True
    jobs: list[Job] = field(default_factory=list)

    def count(self, kind: str) -> int:
        return sum(job.operation.kind == kind for job in self.jobs)


class _Kitchen:
    def __init__(self, connector: Connector, habits: Habits) -> None:
        self._connector = connector
        self._habits = habits
        self._heating: asyncio.TimerHandle | None = None
        self._states: dict[str, State] = {
            SPEAKER.address: {"speaker.playing": False, "speaker.volume": 30},
            COFFEE_MACHINE.address: {"coffee_machine.power": False, "coffee_machine.status": "off"},
        }

    async def keep_reporting(self) -> None:
        while True:
            for address, state in self._states.items():
                self._connector.push(address, state)
            await asyncio.sleep(REPORT_INTERVAL.total_seconds())

    async def handle(self, job: Job) -> Answer:
        self._habits.jobs.append(job)
        state = self._states[job.address]
        played = False
        match job.operation:
            case SetOperation(set={"coffee_machine.power": bool(power)}):
                self._switch(power)
            case MusicOperation(action=action, volume=volume):
                state["speaker.playing"] = action is MusicAction.PLAY
                if volume is not None:
                    state["speaker.volume"] = volume
            case SayOperation(text=text):
                await asyncio.sleep(self._habits.speaking.total_seconds())
                if played := self._habits.speech_works:
                    log.info("The kitchen speaker says %r", text)
        return Answer(outcome=ReadOutcome.STATE, state=state, played=played)

    def _switch(self, power: bool) -> None:
        state = self._states[COFFEE_MACHINE.address]
        if state["coffee_machine.power"] == power:
            return
        state["coffee_machine.power"] = power
        state["coffee_machine.status"] = "heating" if power else "off"
        if self._heating:
            self._heating.cancel()
        if power and self._habits.gets_ready:
            delay = self._habits.heating.total_seconds()
            self._heating = asyncio.get_running_loop().call_later(delay, self._become_ready)

    def _become_ready(self) -> None:
        state = self._states[COFFEE_MACHINE.address]
        state["coffee_machine.status"] = "ready"
        self._connector.push(COFFEE_MACHINE.address, state)


async def run(
    url: str, app_id: str, secret: str, home_id: str, habits: Habits | None = None
) -> None:
    """Run the appliances until cancelled, or until the connector is removed from the home."""
    connector = Connector(url, app_id, secret, home_id)
    connector.declare([SPEAKER, COFFEE_MACHINE])
    kitchen = _Kitchen(connector, habits or Habits())
    try:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(kitchen.keep_reporting())
            await connector.run(kitchen.handle)
    except* Refused as refusals:
        log.warning("The demo's appliances have stopped. %s", refusals.exceptions[0])
