"""Questions and orders to the broker's nodes, through its system account."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from nats.aio.client import Client
from nats.errors import Error as NatsError

from hearthbeat_ingest.broker_config import ACCOUNT
from hearthbeat_ingest.payloads import broker_time

TIMEOUT = timedelta(seconds=3)
# A node looks at every connection to answer any page, so few and large pages are cheapest.
PAGE = 16384
# For the same reason, one whole roll call is cheaper than many questions.
MOST_ASKED_SINGLY = 8


class NoAnswer(Exception):
    """Some node did not answer."""


@dataclass(frozen=True, slots=True)
class OpenSession:
    device_id: str
    node: str
    connection: int
    # What the callout named it.
    label: str


@dataclass(frozen=True)
class RollCall:
    # The earliest of the nodes' answers, on the broker's clock.
    at: float
    sessions: list[OpenSession]


class Nodes:
    def __init__(self, system: Client) -> None:
        self._system = system

    async def roll_call(self, device_ids: Sequence[str] = ()) -> RollCall:
        """Ask every node for the open sessions of these devices, or of all."""
        singly = device_ids if 0 < len(device_ids) <= MOST_ASKED_SINGLY else [""]
        try:
            nodes = await self._find_all()
            answers = await asyncio.gather(
                *(self._list(node, device_id) for node in nodes for device_id in singly)
            )
        except (TimeoutError, NatsError) as error:
            raise NoAnswer(repr(error)) from error
        wanted = set(device_ids)
        sessions = [
            session
            for answer in answers
            for session in answer.sessions
            if not wanted or session.device_id in wanted
        ]
        return RollCall(min(answer.at for answer in answers), sessions)

    async def close(self, session: OpenSession) -> None:
        order = json.dumps({"cid": session.connection}).encode()
        await self._system.request(
            f"$SYS.REQ.SERVER.{session.node}.KICK", order, TIMEOUT.total_seconds()
        )

    async def _find_all(self) -> list[str]:
        """Collect answers until every node that any of them has a route to has answered."""
        inbox = await self._system.subscribe(self._system.new_inbox())
        answered: dict[str, str] = {}
        expected: set[str] = set()
        try:
            await self._system.publish("$SYS.REQ.SERVER.PING.STATSZ", reply=inbox.subject)
            while not answered or not expected <= answered.keys():
                answer = json.loads((await inbox.next_msg(TIMEOUT.total_seconds())).data)
                answered[answer["server"]["name"]] = answer["server"]["id"]
                routes = answer["statsz"].get("routes", [])
                expected.update(route["name"] for route in routes if "name" in route)
        finally:
            await inbox.unsubscribe()
        return list(answered.values())

    async def _list(self, node: str, device_id: str) -> RollCall:
        pages: list[Any] = []
        while not pages or len(pages[-1]["connections"]) == PAGE:
            # Pages overlap, since each session that ends meanwhile moves the later ones forward.
            offset = len(pages) * (PAGE - PAGE // 16)
            question = {"acc": ACCOUNT, "mqtt_client": device_id, "auth": True}
            answer = await self._system.request(
                f"$SYS.REQ.SERVER.{node}.CONNZ",
                json.dumps({**question, "offset": offset, "limit": PAGE}).encode(),
                TIMEOUT.total_seconds(),
            )
            pages.append(json.loads(answer.data)["data"])
        sessions = [
            OpenSession(entry["mqtt_client"], node, entry["cid"], entry.get("authorized_user", ""))
            for page in pages
            for entry in page["connections"]
            if "mqtt_client" in entry
        ]
        return RollCall(broker_time(pages[0]["now"]), sessions)
