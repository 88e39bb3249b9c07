"""The rules in real time, with stock MQTT clients, a real broker and the real service."""

import asyncio
import shutil
import time
from contextlib import suppress

import pytest

from hearthbeat.ingest.v1 import ingest_pb2 as pb
from hearthbeat_chassis.errors import Problem
from tests.ingest.rig import Broker, ingest, status_and_reason, together
from tests.support.servers import LocalPostgres
from tests.support.waiting import eventually


async def killed_reads_offline_after_the_hold(rig):
    events = await rig.watch(pb.DeviceStatusChanged)
    mqtt, firmware = await rig.online()
    killed_at = time.time()
    firmware.kill()
    device = await rig.until(mqtt, "offline")
    assert time.time() - killed_at >= 10
    assert (device.reason, device.connected) == ("disconnected", False)
    assert device.last_seen.seconds <= killed_at

    (await rig.connect(mqtt)).say("availability", "online")
    await rig.until(mqtt, "online")
    await eventually(lambda: sum(event.device.id == device.id for event in events) == 3)
    assert await rig.changes(mqtt) == ["online", "offline", "online"]
    history = await rig.history(mqtt)
    assert history.offline_seconds >= 10
    assert 0 < history.uptime < 1


async def never_reads_offline(rig, mqtt):
    """Watch the device until another, which is killed later, has been found offline."""
    await asyncio.sleep(1)
    witness, firmware = await rig.online()
    firmware.kill()
    while await rig.status(witness) != "offline":
        assert await rig.status(mqtt) == "online"
        await asyncio.sleep(0.3)
    assert await rig.changes(mqtt) == ["online"]


async def reconnected_within_the_hold_never_reads_offline(rig):
    mqtt, firmware = await rig.online()
    firmware.kill()
    await asyncio.sleep(1.2)
    await rig.connect(mqtt)
    await never_reads_offline(rig, mqtt)


async def stray_will_is_overruled_by_the_broker(rig):
    mqtt, firmware = await rig.online()
    firmware.say("availability", "offline")
    await never_reads_offline(rig, mqtt)


async def sleepy_device_may_disconnect(rig):
    mqtt, firmware = await rig.online("battery")
    firmware.kill()
    await never_reads_offline(rig, mqtt)


async def silent_for_its_grace_reads_offline(rig):
    mqtt, _ = await rig.online(grace_seconds=5)
    device = await rig.until(mqtt, lambda device: not device.connected)
    assert status_and_reason(device) == ("offline", "silent")


@pytest.mark.parametrize("database_kind", ["postgresql"])
async def test_goodbyes_and_silence_with_two_replicas_over_four_partitions(broker, database_url):
    async with (
        ingest(broker, database_url, partitions=4) as rig,
        ingest(broker, database_url, partitions=4) as other,
    ):
        await together(
            killed_reads_offline_after_the_hold(rig),
            reconnected_within_the_hold_never_reads_offline(other),
            stray_will_is_overruled_by_the_broker(rig),
            sleepy_device_may_disconnect(other),
            silent_for_its_grace_reads_offline(rig),
        )
        assert not (await rig.stub.ListGaps(pb.ListGapsRequest())).gaps


@pytest.mark.parametrize("broker_data", ["kept", "lost"])
async def test_an_outage_longer_than_the_grace_shows_nobody_offline(tmp_path, broker_data):
    database_url, broker = f"sqlite:///{tmp_path}/ingest.db", Broker(tmp_path)
    with broker:
        async with ingest(broker, database_url) as rig:
            mqtt, _ = await rig.online(grace_seconds=6)
    if broker_data == "lost":
        shutil.rmtree(broker.store)
    await asyncio.sleep(6.5)
    with broker:
        async with ingest(broker, database_url, partitions=2) as rig:
            waiting = ("not_heard_from", "platform_not_listening")
            assert status_and_reason(await rig.get(mqtt)) == waiting
            (await rig.connect(mqtt)).say("availability", "online")
            await rig.until(mqtt, "online")
            history = await rig.history(mqtt)
            assert "offline" not in await rig.changes(mqtt)
            assert [gap.end.seconds - gap.start.seconds >= 6 for gap in history.gaps] == [True]
            assert history.offline_seconds == 0


async def test_a_device_locked_out_by_a_database_outage_is_not_blamed(broker):
    with LocalPostgres() as postgres:
        async with ingest(broker, f"{postgres.url}/postgres") as rig:
            mqtt, firmware = await rig.online()
            await asyncio.to_thread(postgres.stop)
            firmware.kill()
            with pytest.raises(Problem, match="database"):
                await rig.get(mqtt)
            assert not (await rig.connect(mqtt)).admitted
            await asyncio.sleep(11)
            await asyncio.to_thread(postgres.start)

            # A newcomer that has been swept proves that ingest has caught up.
            async def added():
                with suppress(Problem):
                    return await rig.online()

            newcomer, _ = await eventually(added)
            await eventually(lambda: rig.changes(newcomer))
            assert len((await rig.history(mqtt)).gaps) == 1
            assert await rig.status(mqtt) == "online"
