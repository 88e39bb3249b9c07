"""The auth callout: answers, in batches, when the broker asks whether to admit a connection."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import Error as NatsError
from sqlalchemy import Row, select

from hearthbeat_chassis.bus import until_subscribed
from hearthbeat_chassis.database import Database
from hearthbeat_chassis.errors import Problem
from hearthbeat_ingest import metrics
from hearthbeat_ingest.broker.tokens import Signer, read_question
from hearthbeat_ingest.core import access
from hearthbeat_ingest.core.access import ConnectionAttempt, Refusal
from hearthbeat_ingest.core.kinds import DeviceKind
from hearthbeat_ingest.store.device_writes import ColumnValues, update_each
from hearthbeat_ingest.tables import devices
from hearthbeat_model.document import is_id

SUBJECT = "$SYS.REQ.USER.AUTH"
BATCH = 250

log = logging.getLogger(__name__)


class Callout:
    def __init__(self, database: Database, signer: Signer, on_admit: Callable[[], None]) -> None:
        self._database = database
        self._signer = signer
        self._on_admit = on_admit
        self._waiting: asyncio.Queue[Msg] = asyncio.Queue()
        self._refusals: dict[str, ColumnValues] = {}
        self.refused = asyncio.Event()

    async def subscribe(self, system: Client) -> None:
        await system.subscribe(SUBJECT, queue="ingest", cb=self._waiting.put)
        await until_subscribed(system)

    async def run(self) -> None:
        while True:
            requests = [await self._waiting.get()]
            while len(requests) < BATCH and not self._waiting.empty():
                requests.append(self._waiting.get_nowait())
            answers = await self._decide(requests)
            with suppress(NatsError):  # The broker times the device out, and it tries again.
                for request, answer in zip(requests, answers, strict=True):
                    await request.respond(answer)

    async def note_refusals(self) -> None:
        """Store the refusals.

        This is a task of its own, so that wrong passwords cannot make right ones wait for the disk.
        """
        refusals, self._refusals = self._refusals, {}
        if refusals:
            async with self._database.write() as connection:
                await update_each(connection, dict(sorted(refusals.items())))

    async def _decide(self, requests: Sequence[Msg]) -> list[bytes]:
        questions = [read_question(request.data) for request in requests]
        try:
            known, hubs = await self._look_up([question.attempt for question in questions])
        except Problem as problem:
            log.warning("Refusing %d connections: %s", len(questions), problem.detail)
            metrics.REFUSALS.add(len(questions), {"cause": problem.reason})
            return [self._signer.refuse(question, problem.reason) for question in questions]

        answers = []
        for question in questions:
            attempt = question.attempt
            device = known.get(attempt.username) or known.get(attempt.client_id)
            if device is None:
                refusal: Refusal | None = Refusal.UNKNOWN_DEVICE
            elif refusal := access.refusal_of(attempt, device.id, device.password_hash):
                self._refusals[device.id] = {"refused_at": time.time(), "refusal": refusal}
                self.refused.set()
            else:
                label = access.session_label(device.id, device.access_revision)
                publish = access.may_publish(device.id, device.kind, hubs.get(device.id, ()))
                subscribe = access.may_subscribe(device.id)
                answers.append(self._signer.admit(question, label, publish, subscribe))
                self._on_admit()
                continue
            metrics.REFUSALS.add(1, {"cause": str(refusal)})
            answers.append(self._signer.refuse(question, str(refusal)))
        return answers

    async def _look_up(
        self, attempts: Sequence[ConnectionAttempt]
    ) -> tuple[dict[str, Row[Any]], dict[str, list[str]]]:
        """Give the devices named, and the hubs of those that are relays."""
        names = {name for attempt in attempts for name in (attempt.username, attempt.client_id)}
        named = select(*devices.c["id", "kind", "password_hash", "access_revision"]).where(
            devices.c.id.in_(list(filter(is_id, names)))
        )
        hubs: dict[str, list[str]] = defaultdict(list)
        async with self._database.read() as connection:
            known = {row.id: row for row in await connection.execute(named)}
            if relays := [row.id for row in known.values() if row.kind == DeviceKind.RELAY]:
                relayed = select(devices.c.relay_id, devices.c.id)
                for relay_id, hub_id in await connection.execute(
                    relayed.where(devices.c.relay_id.in_(relays))
                ):
                    hubs[relay_id].append(hub_id)
        return known, hubs
