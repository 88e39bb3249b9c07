"""Faults of the broker and of replicas that shut only some devices out."""

import signal
from contextlib import ExitStack, suppress
from unittest.mock import create_autospec

import nats
import pytest

from hearthbeat.ingest.v1.ingest_pb2 import ListGapsRequest
from hearthbeat_ingest.broker import config as broker_config
from hearthbeat_ingest.broker import fault_watch, nodes, ticks
from hearthbeat_ingest.broker.nodes import BrokerNodes, Census, NoAnswer
from tests.ingest.rig import Broker, Firmware, ingest, until_subscribed
from tests.support.processes import free_port
from tests.support.waiting import eventually


@pytest.fixture
def cluster(tmp_path):
    seed, ports = broker_config.new_signing_seed(), [free_port() for _ in range(3)]
    routes = [f"nats://127.0.0.1:{port}" for port in ports]
    with ExitStack() as stack:
        yield [
            stack.enter_context(
                Broker(
                    tmp_path,
                    seed,
                    f"node{port}",
                    cluster={"name": "test", "listen": f"127.0.0.1:{port}", "routes": routes},
                )
            )
            for port in ports
        ]


async def test_a_roll_call_covers_every_node_and_fails_while_one_is_frozen(
    cluster, tmp_path, monkeypatch
):
    monkeypatch.setattr(nodes, "PAGE", 2)
    async with (
        ingest(cluster[0], f"sqlite:///{tmp_path}/db", stream_replicas=3) as rig,
        await nats.connect(cluster[0].system_url) as system,
    ):
        connected = []
        for rig.broker in (*cluster, *cluster[2:] * 3):
            mqtt = await rig.add()

            async def admitted(mqtt=mqtt):
                firmware = await rig.connect(mqtt)
                return firmware.admitted and firmware

            (await eventually(admitted, interval=1.1)).say("availability", "online")
            connected.append(mqtt)
        for mqtt in connected:
            await rig.until(mqtt, "online")
        ids = [mqtt.client_id for mqtt in connected]

        async def present(*device_ids):
            with suppress(NoAnswer):
                answer = await BrokerNodes(system).roll_call(device_ids)
                return {session.device_id for session in answer.sessions}

        assert await eventually(present) == set(ids)
        assert await eventually(lambda: present(ids[1], "dev_absent")) == {ids[1]}
        cluster[2].process.send_signal(signal.SIGSTOP)
        try:
            assert await present() is None
        finally:
            cluster[2].process.kill()
        assert await eventually(present) == set(ids[:2])


async def test_a_connection_that_came_before_ingest_is_not_left_waiting(tmp_path, monkeypatch):
    monkeypatch.setattr(broker_config, "AUTH_TIMEOUT_SECONDS", 3600)
    database_url = f"sqlite:///{tmp_path}/db"
    with Broker(tmp_path) as broker:
        async with ingest(broker, database_url) as rig:
            mqtt = await rig.add()
        async with await nats.connect(broker.system_url) as system:
            questions = await system.subscribe("$SYS.REQ.USER.AUTH")
            await until_subscribed(system)
            early = Firmware(broker.mqtt_port, mqtt)
            await questions.next_msg(60)
        async with ingest(broker, database_url):
            await eventually(lambda: early.ended)


async def test_the_time_of_a_frozen_replica_is_a_gap(broker, tmp_path):
    async def gaps():
        return (await rig.stub.ListGaps(ListGapsRequest())).gaps

    async with ingest(broker, f"sqlite:///{tmp_path}/db") as rig:
        await rig.online()
        async with await nats.connect(broker.system_url) as frozen:
            unanswered = await frozen.subscribe(f"{ticks.REPLICAS_SUBJECT}.frozen")
            await until_subscribed(frozen)
            await rig.bus.publish(ticks.REPLICAS_SUBJECT, b"frozen")
            for _ in range(5):  # These take longer than ticks may be apart.
                await unanswered.next_msg(60)
        await eventually(gaps, interval=0.3)


async def test_no_tick_is_vouched_for_while_a_node_is_silent_or_just_gone(monkeypatch):
    """This test has no cluster, where a stream that the node led would stall the ticks anyway."""
    monkeypatch.setattr(fault_watch, "INTERVAL", 0)
    monkeypatch.setattr(fault_watch, "TAKEOVER", 3600)
    three, two = (Census(0, frozenset(names), 0) for names in ("abc", "ab"))
    answers = [three, NoAnswer(), three, two, two, EOFError()]
    broker, ticker = create_autospec(BrokerNodes), create_autospec(ticks.Ticker)
    broker.census.side_effect = answers
    ticker.any_is_frozen.return_value = False
    vouched = []
    ticker.vouch.side_effect = lambda _: vouched.append(broker.census.call_count)
    with pytest.raises(EOFError):
        await fault_watch.FaultWatch(broker, ticker).run()
    assert vouched == [0, 1, 3]
