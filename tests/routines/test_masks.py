"""Secrets in the service's answers and edits. The rules for masks are in tests/model."""

import json

from hearthbeat.common.v1.common_pb2 import Scope
from hearthbeat.routines.v1 import routines_pb2 as pb
from tests.routines.house import WAIT
from tests.routines.test_service import refusal, rig  # noqa: F401


def gate(pin):
    return {"kind": "publish", "topic": "gate/do", "payload": {"pin": pin}}


async def test_no_answer_holds_a_secret_and_only_an_owner_can_try_one(rig):  # noqa: F811
    async def preview(*do):
        routine = json.dumps({"name": "Night", "do": do})
        request = pb.MaskRoutineRequest(property_id="home", routine_json=routine)
        return json.loads((await rig.rpc.MaskRoutine(request)).masked_json)["do"]

    await rig.settle()
    made, again = [await rig.create(gate("hush"), key="once") for _ in range(2)]
    id, [shown] = made["id"], made["do"]
    assert again["do"] == await preview(gate("hush")) == [shown] != await preview(gate("other"))
    assert (await rig.patch(id, do=[shown]))["version"] == 1
    moved = await rig.patch(id, do=[WAIT, shown])
    assert moved["do"][1:] == await preview(gate("hush"))
    assert (await rig.create(shown, name="Copy"))["do"] == [shown]
    listed = await rig.rpc.ListRoutines(pb.ListRoutinesRequest(property_id="home"))
    answers = [made, again, moved, await rig.read(id), listed, await rig.attention(), rig.events]
    assert "hush" not in str(answers)

    for guess in ("hush", "wrong"):
        assert await refusal(rig.patch(id, Scope(), do=[WAIT, gate(guess)])) == (403, "forbidden")
    assert await refusal(rig.patch(id, do=[shown | {"topic": "a/b"}])) == (422, "invalid_field")
    await rig.create(gate("hush"), home="other")
    assert await refusal(rig.create(shown, home="other")) == (422, "invalid_field")
