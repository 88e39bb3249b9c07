import asyncio
from types import SimpleNamespace

from hearthbeat_ingest.broker import fault_watch
from hearthbeat_ingest.broker.nodes import Census, NoAnswer
from tests.support.waiting import eventually


class SlowNode:
    """A lone node that lets the first order time out."""

    reconnects = 0

    def __init__(self):
        self.orders = 0

    async def census(self):
        return Census(0, frozenset({"node"}), self.reconnects)

    async def turn_away_waiting(self, census):
        self.orders += 1
        if self.orders == 1:
            raise NoAnswer
        return 1


async def test_early_connections_are_turned_away_even_if_the_first_order_times_out(monkeypatch):
    async def any_is_frozen():
        return False

    monkeypatch.setattr(fault_watch, "INTERVAL", 0)
    node, looks = SlowNode(), []
    ticker = SimpleNamespace(vouch=looks.append, any_is_frozen=any_is_frozen)
    watching = asyncio.create_task(fault_watch.FaultWatch(node, ticker).run())
    await eventually(lambda: len(looks) > 10)
    watching.cancel()
    assert node.orders == 2
