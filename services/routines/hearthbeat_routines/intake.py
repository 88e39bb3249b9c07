"""Stores hubs' messages in batches.

A batch is one transaction, with the same result as handling its messages one at a time.
"""

import logging
from dataclasses import dataclass
from datetime import datetime
from typing import assert_never

from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_model import run_messages as wire
from hearthbeat_model.clock_messages import Echo
from hearthbeat_model.rehearsal_messages import Rehearsed
from hearthbeat_model.run import BY_HAND, RunStatus
from hearthbeat_model.topics import Channel
from hearthbeat_routines import installer, rehearser
from hearthbeat_routines.core import admission, grants, installation, notices, results, sanitizer
from hearthbeat_routines.core.sanitizer import HubMessage, UnreadableNotice, UnreadableReport
from hearthbeat_routines.effects import EffectForwarder
from hearthbeat_routines.settings import NAME
from hearthbeat_routines.store import effects, homes, run_ledger
from hearthbeat_routines.store.effects import Effect
from hearthbeat_routines.store.locked_home import LockedHome, transaction
from hearthbeat_streams import set_aside
from hearthbeat_streams.hub_batch import BatchPolicy, FromHub
from hearthbeat_streams.runtime import Runtime

_AS_PLANNED = ("condition_failed", "restarted", "already_running")

log = logging.getLogger(__name__)


def is_urgent(message: HubMessage) -> bool:
    """Whether to store the message at once. Nobody waits for a triggered run that goes well."""
    if isinstance(message, wire.RunReport):
        ordinary = (RunStatus.QUEUED, RunStatus.RUNNING, RunStatus.SUCCEEDED, RunStatus.SHADOWED)
        run = message.run
        return run.cause in BY_HAND or not (run.status in ordinary or run.reason in _AS_PLANNED)
    return not isinstance(message, UnreadableReport | UnreadableNotice)


POLICY = BatchPolicy(is_urgent)


@dataclass(frozen=True)
class Intake:
    runtime: Runtime
    forwarder: EffectForwarder

    async def store(self, heard: list[FromHub[HubMessage]]) -> None:
        for each in heard:
            if isinstance(each.message, Rehearsed):
                await rehearser.pass_on(self.runtime.bus, each.hub_id, each.message)
        if not (heard := [each for each in heard if not isinstance(each.message, Rehearsed)]):
            return
        async with transaction(self.runtime) as current:
            held = await homes.hold_of_hubs(current.connection, {each.hub_id for each in heard})
            batch = _Batch(current.connection, {row.hub_id: current.home(row) for row in held})
            assigned = [each for each in heard if each.hub_id in batch.locked_homes]
            await batch.load(assigned)
            for each in assigned:
                await batch.hear(each)
            await batch.save()
        for effect in batch.to_start:
            self.forwarder.start(effect)
        for each in assigned:
            if isinstance(each.message, UnreadableReport | UnreadableNotice):
                await self._set_aside(each, each.message)

    async def _set_aside(
        self, heard: FromHub[HubMessage], message: UnreadableReport | UnreadableNotice
    ) -> None:
        hub_id, bus = heard.hub_id, self.runtime.bus
        log.warning("hub %s sent a %s that cannot be read", hub_id, message.type)
        original = set_aside.OriginalMessage(f"{Channel.RUNS}.{hub_id}", message.encode(), heard.at)
        await set_aside.keep(bus, NAME, original, hub_id)
        await bus.send(hub_id, Channel.RUNS, message.answer)


class _Batch:
    """One batch of messages: `load` what they need, `hear` each in turn, and then `save`."""

    def __init__(self, connection: AsyncConnection, locked_homes: dict[str, LockedHome]) -> None:
        self.locked_homes = locked_homes
        """The locked home of each hub, by the hub's id."""
        self.to_start: list[Effect] = []
        self._connection = connection
        self._wanted = run_ledger.RunSelection()
        self._ledger = run_ledger.Ledger(connection, self._wanted)
        self._new_effects: list[tuple[Effect, wire.EffectAnswer | None]] = []

    async def load(self, heard: list[FromHub[HubMessage]]) -> None:
        """Load all that the messages need, with at most one statement for each kind of record."""
        connection, wanted = self._connection, self._wanted
        with_receipts, with_effects, effect_ids = set[str](), set[str](), set[str]()
        for each in heard:
            home_id = self.locked_homes[each.hub_id].home_id
            match each.message:
                case wire.RunReport(run=run):
                    wanted.run_ids.add(run.id)
                    wanted.reported.append(run)
                case wire.Receipt():
                    wanted.hub_ids.add(each.hub_id)
                    with_receipts.add(home_id)
                case wire.Notice(routine_id=routine_id):
                    wanted.routine_ids.add(routine_id)
                case wire.EffectRequest() as request:
                    wanted.run_ids.add(request.run_id)
                    with_effects.add(home_id)
                    effect_ids.add(effects.id_of(each.hub_id, request))
        await self._ledger.load({locked.home_id for locked in self.locked_homes.values()})
        self._homes = await homes.load_all(connection, with_receipts)
        self._grants = await homes.grants(connection, with_effects)
        self._answers = await effects.answers(connection, effect_ids)
        # Deleted hubs are read after the homes are locked, since another replica may have been
        # deleting one.
        former = [
            id for id, locked in self.locked_homes.items() if id != locked.installation.holder
        ]
        self._deleted_hubs = await homes.deleted_hubs(connection, former)

    async def hear(self, heard: FromHub[HubMessage]) -> None:
        hub_id, message, locked = heard.hub_id, heard.message, self.locked_homes[heard.hub_id]
        match message:
            case wire.RunReport() if locked.installation.deleted:
                stored = wire.RunStored(run_id=message.run.id, sequence=message.sequence)
                locked.messages.append((hub_id, stored))
            case wire.RunReport():
                run = sanitizer.screened(message.run, heard.at)
                report = message.model_copy(update={"run": run})
                reported = admission.Reported(hub_id, report, hub_id in self._deleted_hubs)
                await self._ledger.advance(locked, reported)
            case wire.OfferAnswer():
                await self._ledger.advance(locked, admission.Answered(hub_id, message))
            case wire.Free():
                await self._ledger.advance(locked, admission.HubReady(hub_id))
            case wire.Receipt():
                await self._hear_receipt(locked, installation.Received(hub_id, message, heard.at))
            case wire.Notice():
                self._hear_notice(locked, hub_id, message, heard.at)
            case wire.EffectRequest():
                self._hear_request(locked, Effect(locked.home_id, hub_id, message, locked.now))
            case Echo() | Rehearsed() | UnreadableReport() | UnreadableNotice():
                pass  # These messages store nothing.
            case _:
                assert_never(message)

    async def save(self) -> None:
        await self._ledger.save()
        await effects.add(self._connection, self._new_effects)

    async def _hear_receipt(self, locked: LockedHome, received: installation.Received) -> None:
        step = await installer.learn(locked, self._homes[locked.home_id], received)
        self._homes[locked.home_id] = step.home
        self._grants[locked.home_id] = step.home.grants
        if step.compiled:
            await self._ledger.load_routines()
        for input in step.for_runs:
            await self._ledger.advance(locked, input)

    def _hear_notice(
        self, locked: LockedHome, hub_id: str, notice: wire.Notice, at: datetime
    ) -> None:
        if not locked.installation.deleted:
            briefs = self._ledger.routines[locked.home_id].briefs
            name = briefs.get(notice.routine_id, results.UNKNOWN_ROUTINE).name
            message = notices.message(notice, name, locked.layout.name_of(notice.thing_id or ""))
            if use := notices.tag_use(notice, hub_id, at):
                locked.use_tag(use, message)
            elif message:
                locked.notify(message)
        locked.messages.append((hub_id, wire.NoticeStored(id=notice.id)))

    def _hear_request(self, locked: LockedHome, effect: Effect) -> None:
        if effect.id not in self._answers:
            holds = effect.hub_id == locked.installation.holder
            granted = self._grants[locked.home_id] if holds else {}
            run = self._ledger.find(locked, effect.request.run_id)
            self._answers[effect.id] = grants.refusal(granted, effect.request, run, locked.now)
            self._new_effects.append((effect, self._answers[effect.id]))
        if answer := self._answers[effect.id]:
            locked.messages.append((effect.hub_id, answer))
        else:
            self.to_start.append(effect)
