"""Probes old hub boards over HTTP, and tells the platform about those that answer."""

import asyncio
import json
import logging
import time
from contextlib import suppress
from datetime import timedelta

import httpx
from pydantic import ValidationError

from hearthbeat_model.topics import topic_prefix
from hearthbeat_model.voice import VoiceReport, relayed_voice_topic
from hearthbeat_mqtt.client import Broker, Client
from hearthbeat_mqtt.message import Message
from hearthbeat_relay import http_get, mapping

log = logging.getLogger(__name__)

MAPPING_INTERVAL = timedelta(seconds=60)
PROBE_INTERVAL = timedelta(seconds=15)
MAX_ANSWER_BYTES = 64 * 1024


class Relay:
    def __init__(self, platform: Broker, relay_id: str, source: str, http: httpx.AsyncClient):
        self._id = relay_id
        self._source = source
        self._http = http
        self._links: dict[str, mapping.Link] = {}
        self._skipped: set[str] = set()
        self._started = time.monotonic()
        self._availability = f"{topic_prefix(relay_id)}/availability"
        self._telemetry = f"{topic_prefix(relay_id)}/telemetry"
        self._connected_anew = asyncio.Event()
        self._echoed = asyncio.Event()
        self._uplink = Client(
            platform,
            client_id=relay_id,
            subscriptions=[self._telemetry],
            on_message=lambda *_: self._echoed.set(),
            on_connect=self._announce,
            will=Message(self._availability, "offline", retain=True),
        )

    async def run(self) -> None:
        """Relay until cancelled. Raises MappingError if the first mapping cannot be used."""
        await self._load_mapping()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._uplink.run())
            tasks.create_task(self._follow_mapping())
            tasks.create_task(self._keep_probing())

    def _announce(self) -> None:
        self._uplink.publish(self._availability, "online", retain=True)
        self._connected_anew.set()

    async def _load_mapping(self) -> None:
        self._links, skipped = mapping.parse(await mapping.read_source(self._http, self._source))
        for sentence in skipped:
            if sentence not in self._skipped:
                log.warning("Skipping %s", sentence)
        self._skipped = set(skipped)

    async def _follow_mapping(self) -> None:
        while True:
            await asyncio.sleep(MAPPING_INTERVAL.total_seconds())
            try:
                await self._load_mapping()
            except mapping.MappingError as error:
                log.warning("Keeping the last mapping, because the new one is unusable: %s", error)

    async def _keep_probing(self) -> None:
        while True:
            next_round = asyncio.get_running_loop().time() + PROBE_INTERVAL.total_seconds()
            self._connected_anew.clear()
            if await self._heartbeat_comes_back():
                await asyncio.gather(*(self._probe(*item) for item in self._links.items()))
            with suppress(TimeoutError):
                async with asyncio.timeout_at(next_round):
                    await self._connected_anew.wait()

    async def _heartbeat_comes_back(self) -> bool:
        """Test the uplink: over a cut one, TCP would hold results and deliver them stale."""
        self._echoed.clear()
        beat = {"uptime_s": int(time.monotonic() - self._started), "boards": len(self._links)}
        if self._uplink.publish(self._telemetry, json.dumps(beat)):
            with suppress(TimeoutError):
                async with asyncio.timeout(http_get.TIMEOUT.total_seconds()):
                    await self._echoed.wait()
        return self._echoed.is_set()

    async def _probe(self, hub_id: str, link: mapping.Link) -> None:
        answer = await http_get.fetch(self._http, link.address, MAX_ANSWER_BYTES)
        if answer is None:
            return
        self._uplink.publish(f"{topic_prefix(hub_id)}/availability", "online")
        try:
            listening = VoiceReport.model_validate_json(answer.body).listening
        except ValidationError:
            if link.voice_enabled:
                return
            listening = False  # It is off for the room, whatever the board does.
        report = VoiceReport(listening=listening, room_enabled=link.voice_enabled)
        self._uplink.publish(relayed_voice_topic(self._id, hub_id), report.encode())
