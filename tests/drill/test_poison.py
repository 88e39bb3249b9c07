"""A message that ingest's database always refuses."""

import asyncpg
import pytest

from hearthbeat.ingest.v1.ingest_pb2 import ReplaySetAsideRequest
from hearthbeat_streams.platform_bus import SET_ASIDE
from tests.ingest.rig import Broker, ingest


@pytest.mark.parametrize("database_kind", ["postgresql"])
async def test_it_is_set_aside_and_the_rest_of_its_batch_is_stored(tmp_path, database_url):
    with Broker(tmp_path) as broker:
        async with ingest(broker, database_url) as rig:
            connection = await asyncpg.connect(database_url)
            await connection.execute(
                "ALTER TABLE devices ADD CONSTRAINT no_bane CHECK (telemetry NOT LIKE '%bane%')"
            )
            before, poisoner, after = [await rig.add() for _ in range(3)]
            firmware = [await rig.connect(mqtt) for mqtt in (before, poisoner, after)]
            for each, payload in zip(firmware, ("{}", '{"bane":1}', "{}"), strict=True):
                each.say("telemetry", payload)
            for mqtt in (before, poisoner, after):
                await rig.until(mqtt, "online")

            kept = await rig.bus.jetstream().get_last_msg(SET_ASIDE, "set_aside.ingest")
            assert kept.data == b'{"bane":1}'
            assert kept.headers["Original-Subject"].endswith(f".{poisoner.client_id}.telemetry")
            firmware[1].say("telemetry", '{"well":1}')
            well = await rig.until(poisoner, lambda device: "well" in str(device))

            firmware[1].say("telemetry", '{"bane":2}')
            heard = await rig.until(
                poisoner,
                lambda device: (
                    "2 messages" in device.explanation and device.last_seen != well.last_seen
                ),
            )
            await connection.execute("ALTER TABLE devices DROP CONSTRAINT no_bane")
            await connection.close()
            for message_id, result, shown in (("1", "outdated", "well"), ("2", "replayed", "bane")):
                replayed = await rig.stub.ReplaySetAside(ReplaySetAsideRequest(id=message_id))
                device = await rig.get(poisoner)
                assert (replayed.result, shown in device.telemetry_json) == (result, True)
            assert (device.last_seen, device.troubles) == (heard.last_seen, [])
