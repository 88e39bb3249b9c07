"""Carrying out one job in Home Assistant, and watching for what comes of it."""

import asyncio
import logging
from contextlib import suppress
from datetime import timedelta

from hearthbeat_connector.home_assistant import calls, confirmation
from hearthbeat_connector.home_assistant.command_socket import CommandError, Gone
from hearthbeat_connector.home_assistant.mirror import Mirror
from hearthbeat_connector.home_assistant.things import Thing
from hearthbeat_hub.home_assistant.mapping.calls import REFUSALS, Impossible
from hearthbeat_hub.home_assistant.mapping.entities import Entity
from hearthbeat_model.agreement import Change
from hearthbeat_model.connectors import Answer, Job, ReadOperation, SayOperation
from hearthbeat_model.state import ReadOutcome

log = logging.getLogger(__name__)

# Kept back from a job's time, so that the answer arrives by the deadline.
ANSWERING = timedelta(seconds=0.7)
PING_PATIENCE = timedelta(seconds=2)
SPEECH_START = timedelta(seconds=15)

DOWN = Answer(outcome=ReadOutcome.PROVIDER_DOWN, reason="home_assistant_down")
_MISS = Answer(outcome=ReadOutcome.NO_ANSWER, reason="unavailable")


async def carry_out(job: Job, mirror: Mirror) -> Answer:
    until = asyncio.get_running_loop().time() + job.seconds_left - ANSWERING.total_seconds()
    try:
        # Ping first, for two reasons. The pong comes after every earlier event, so the mirror is
        # then up to date. And a call sent to a Home Assistant that hangs would be carried out
        # whenever it wakes.
        async with asyncio.timeout(PING_PATIENCE.total_seconds()):
            await mirror.socket.command("ping")
    except (Gone, TimeoutError):
        return DOWN
    thing = mirror.things.get(job.address)
    entity = mirror.entities.get(thing.entity_id) if thing else None
    if thing is None or entity is None:
        return Answer(outcome=ReadOutcome.REFUSED, reason="no_such_entity")
    if entity.unavailable:
        return _MISS
    try:
        match job.operation:
            case ReadOperation() if state := mirror.state(thing):
                return Answer(outcome=ReadOutcome.STATE, state=state)
            case ReadOperation():
                return Answer(outcome=ReadOutcome.BUSY, reason="state_unknown")
            case SayOperation() as say:
                return await _say(say, thing, entity, mirror, until)
            case change:
                return await _change(change, thing, entity, mirror, until)
    except Impossible as impossible:
        return Answer(outcome=ReadOutcome.REFUSED, reason=str(impossible))
    except CommandError as error:
        log.warning("Home Assistant answered %s for %s: %s", error.code, entity.entity_id, error)
        outcome = ReadOutcome.REFUSED if error.code in REFUSALS else ReadOutcome.PROVIDER_DOWN
        return Answer(outcome=outcome, reason=error.code)
    except Gone:
        return DOWN


async def _change(
    change: Change, thing: Thing, before: Entity, mirror: Mirror, until: float
) -> Answer:
    was, limits = mirror.state(thing), thing.declared.limits
    if was.get("lock.jammed"):
        return Answer(outcome=ReadOutcome.STATE, state=was)

    def judged() -> Answer:
        after = mirror.entities.get(thing.entity_id)
        if not mirror.current:
            return DOWN
        if after is None or after.unavailable:
            return _MISS
        if thing.declared.assumed_state:
            return Answer(outcome=ReadOutcome.STATE)
        state = confirmation.shown(change, limits, before, was, after, mirror.state(thing))
        return Answer(outcome=ReadOutcome.STATE, state=state)

    with mirror.watching(thing.entity_id) as reports, suppress(TimeoutError):
        async with asyncio.timeout_at(until):
            for call in calls.for_change(change, before, mirror.degrees, mirror.choices):
                await mirror.socket.command("call_service", **call.message())
            while not thing.declared.assumed_state and not confirmation.settled(
                change, limits, judged().state
            ):
                if await reports.get() is None:
                    break
    return judged()


async def _say(
    say: SayOperation, thing: Thing, player: Entity, mirror: Mirror, until: float
) -> Answer:
    call = calls.for_speech(say, player, mirror.entities, mirror.choices)
    playback = confirmation.Playback(player)
    with mirror.watching(thing.entity_id) as reports, suppress(TimeoutError):
        async with asyncio.timeout_at(until) as limit:
            await mirror.socket.command("call_service", **call.message())
            start_by = asyncio.get_running_loop().time() + SPEECH_START.total_seconds()
            while not thing.declared.assumed_state and not playback.ended:
                limit.reschedule(until if playback.started else min(until, start_by))
                if (report := await reports.get()) is None:
                    break
                playback = playback.after(report)
    if not playback.played and not mirror.current:
        return DOWN
    if not playback.played and not mirror.state(thing):
        return _MISS
    return Answer(outcome=ReadOutcome.STATE, played=playback.played)
