"""The service, with runs that outlast their routine's version and the retention period."""

from datetime import timedelta

from hearthbeat.common.v1.common_pb2 import TagUsed
from hearthbeat_chassis import times
from hearthbeat_chassis.database import Database
from hearthbeat_model import run_messages as wire
from hearthbeat_routines import tables
from hearthbeat_routines.store.retention import prune
from tests.routines.house import OFF, call, write
from tests.routines.test_service import refusal, rig  # noqa: F401
from tests.support.waiting import eventually


async def test_an_open_run_keeps_its_key_its_row_and_the_words_of_a_nested_version(rig):  # noqa: F811
    await rig.settle()
    child = await rig.ready(write("lamp"))
    id, now = await rig.ready(call(child)), times.now()
    assert await refusal(rig.run(id, triggerId="dusk")) == (422, "invalid_field")
    run = await rig.run(id, key="once")
    database = Database(rig.settings.database_url.get_secret_value())
    async with database.write() as connection:  # As release 0.2.0 stored the request.
        await connection.execute(
            tables.runs.update().values(start='{"force":false,"cause":"manual"}')
        )
    assert await rig.run(id, key="once") == run
    await rig.report(run, id, "running", sequence=1)
    await rig.patch(child, do=[write("lamp", OFF)])

    await prune(database, timedelta(days=1), now + timedelta(days=30))
    await database.close()
    assert (await rig.read_run(run))["status"] == "running"
    nested = {"routineId": child, "version": 1, "path": "do[0]"}
    trace = [{"path": "do[0].do[0]", "kind": "thing", "at": now, "nested": nested}]
    await rig.report(run, id, "succeeded", sequence=5000, trace=trace)
    assert (await rig.read_run(run))["trace"][0]["description"] == "Turn on Lamp."

    clearing = {"text": "", "tag": "door", "clear": True, "number": 7}
    await rig.say(wire.Notice(id="n", routine_id=id, cause="every", **clearing))
    (used,) = await eventually(lambda: rig.announced(TagUsed))
    assert (used.tag, used.number, used.HasField("notification")) == ("door", 7, False)
