"""Questions and orders to the broker's nodes, through its system account."""

import asyncio
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from nats.aio.client import Client
from nats.errors import Error as NatsError

from hearthbeat_ingest.broker.config import ACCOUNT
from hearthbeat_ingest.core.payloads import broker_time

TIMEOUT = timedelta(seconds=3)
# A node looks at every connection to answer any page, so few and large pages are cheapest.
PAGE = 16384
# For more devices than this, one whole roll call is cheaper than a question about each.
MOST_ASKED_SINGLY = 8
# The account that holds a connection until the callout has answered.
NOT_ADMITTED = "$G"


class NoAnswer(Exception):
    """Some node did not answer."""


@dataclass(frozen=True, slots=True)
class OpenSession:
    device_id: str
    node: str
    connection: int
    # The name that the callout gave the session, from `access.session_label`.
    label: str


@dataclass(frozen=True)
class RollCall:
    # The earliest of the nodes' answers, on the broker's clock.
    at: float
    sessions: list[OpenSession]


@dataclass(frozen=True)
class Census:
    """Which of the broker's nodes are running."""

    # When the census was taken, on the broker's clock.
    at: float
    nodes: frozenset[str]
    # How many times ingest's own connection had reconnected by then.
    reconnects: int
    # When each node's process began.
    starts: frozenset[float] = frozenset()


class BrokerNodes:
    def __init__(self, system: Client) -> None:
        self._system = system

    @property
    def reconnects(self) -> int:
        return self._system.stats["reconnects"]

    async def roll_call(self, device_ids: Sequence[str] = ()) -> RollCall:
        """Ask every node for the open sessions of these devices, or of all."""
        singly = device_ids if 0 < len(device_ids) <= MOST_ASKED_SINGLY else [""]
        nodes = (await self.census()).nodes
        with _silence_as_no_answer():
            answers = await asyncio.gather(
                *(self._list(node, device_id) for node in nodes for device_id in singly)
            )
        wanted = set(device_ids)
        sessions = [
            session
            for answer in answers
            for session in answer.sessions
            if not wanted or session.device_id in wanted
        ]
        return RollCall(min(answer.at for answer in answers), sessions)

    async def roll_call_of(self, node: str) -> RollCall:
        with _silence_as_no_answer():
            return await self._list(node, "")

    async def close(self, session: OpenSession) -> None:
        await self._system.request(*_kick(session.node, session.connection), TIMEOUT.seconds)

    async def turn_away_waiting(self, census: Census) -> int:
        """Close the connections that have waited to be admitted since before the census."""
        count = 0
        with _silence_as_no_answer():
            for node in census.nodes:
                for entry in (await self._connections(node, acc=NOT_ADMITTED))[1]:
                    if broker_time(entry["start"]) < census.at:
                        await self._system.publish(*_kick(node, entry["cid"]), "ingest.unheard")
                        count += 1
        return count

    async def census(self) -> Census:
        """Collect answers until every node that any of them names as a peer has answered."""
        if not self._system.is_connected:
            raise NoAnswer("there is no connection")
        reconnects = self.reconnects
        answered: dict[str, str] = {}
        expected: set[str] = set()
        starts: set[float] = set()
        with _silence_as_no_answer():
            inbox = await self._system.subscribe(self._system.new_inbox())
            try:
                await self._system.publish("$SYS.REQ.SERVER.PING.STATSZ", reply=inbox.subject)
                while not answered or not expected <= answered.keys():
                    answer = json.loads((await inbox.next_msg(TIMEOUT.total_seconds())).data)
                    answered[answer["server"]["name"]] = answer["server"]["id"]
                    starts.add(broker_time(answer["statsz"]["start"]))
                    routes = answer["statsz"].get("routes", [])
                    expected.update(route["name"] for route in routes if "name" in route)
            finally:
                await inbox.unsubscribe()
        at = broker_time(answer["server"]["time"])
        return Census(at, frozenset(answered.values()), reconnects, frozenset(starts))

    async def _list(self, node: str, device_id: str) -> RollCall:
        at, entries = await self._connections(node, acc=ACCOUNT, mqtt_client=device_id, auth=True)
        sessions = [
            OpenSession(entry["mqtt_client"], node, entry["cid"], entry.get("authorized_user", ""))
            for entry in entries
        ]
        return RollCall(at, sessions)

    async def _connections(self, node: str, **question: object) -> tuple[float, list[Any]]:
        """Give the node's time, and its MQTT connections."""
        pages: list[Any] = []
        while not pages or len(pages[-1]["connections"]) == PAGE:
            # Pages overlap, since each session that ends meanwhile moves the later ones forward.
            offset = len(pages) * (PAGE - PAGE // 16)
            answer = await self._system.request(
                f"$SYS.REQ.SERVER.{node}.CONNZ",
                json.dumps({**question, "offset": offset, "limit": PAGE}).encode(),
                TIMEOUT.total_seconds(),
            )
            pages.append(json.loads(answer.data)["data"])
        entries = [each for page in pages for each in page["connections"] if "mqtt_client" in each]
        return broker_time(pages[0]["now"]), entries


def _kick(node: str, connection: int) -> tuple[str, bytes]:
    return f"$SYS.REQ.SERVER.{node}.KICK", json.dumps({"cid": connection}).encode()


@contextmanager
def _silence_as_no_answer() -> Iterator[None]:
    try:
        yield
    except (TimeoutError, NatsError) as error:
        raise NoAnswer(repr(error)) from error
