"""Whatever the simulation's author writes, in shadow it sends nothing."""

from dataclasses import replace

from hearthbeat_model import chunks, installed
from hearthbeat_model import run_messages as runs
from hearthbeat_routines.core.abilities import FULLEST
from hearthbeat_routines.core.compiler import compile_home
from tests.hub.language import move_window
from tests.hub.rig import LONDON, Rig
from tests.simulation.author import Author
from tests.simulation.house import LAYOUT, OPEN
from tests.simulation.world import World

IN_THE_RIG = {"lamp": "porch", "heater": "thermostat", "door": "door", "window": "window"}
IDS = [f"r{n}" for n in range(10)]


def install(rig, seed):
    author = Author(World(seed, None), OPEN)
    written = [author.child(), *(author.routine(id, 1) for id in IDS)]
    shadows = [
        replace(it, routine=it.routine.model_copy(update={"shadow": True})) for it in written
    ]
    real = {
        id: replace(LAYOUT.things[id], address=rig.house.devices[name].ieee)
        for id, name in IN_THE_RIG.items()
    }
    contents = compile_home(shadows, replace(LAYOUT, things=LAYOUT.things | real), FULLEST).contents
    heading = installed.InstalledSet(protocol=2, version=9, property_id="home", epoch=1, **LONDON)
    data = contents.under(heading)
    pieces, whole = chunks.split(data, 1024), {"crc": chunks.checksum(data), "size": len(data)}
    for index, text in enumerate(pieces):
        rig.tell(runs.Chunk(version=9, **whole, index=index, count=len(pieces), text=text))
    return [it.id for it in contents.routines]


def test_no_kind_of_step_sends_anything():
    taken = set()
    for seed in range(6):
        rig = Rig()
        rig.hold("count", 0, type="number")
        rig.run(60)
        rig.house.frames.clear()
        ids = install(rig, seed)
        offers = [rig.offer(id, force=True) for id in ids]
        for opened in (True, False):
            move_window(rig, opened)
            rig.run(45)
        # A `status` trigger asks after its thing, which is listening and not acting.
        assert {frame.device for frame in rig.house.frames} <= {"porch"}
        rig.restart(after=2)
        rig.run(900)
        assert (rig.sets, rig.requests) == ([], [])
        assert rig.of((runs.Notice, runs.EffectRequest)) == []
        ended = {run.id: run for run in rig.runs()}
        accepted = [it.run_id for it in offers if rig.answer(it) == "accepted"]
        assert accepted
        for run in map(ended.__getitem__, accepted):
            assert run.shadow
            assert run.status not in ("succeeded", "unconfirmed")
            actions = [it for step in run.steps for it in step.actions if it.thing_id != "count"]
            results = {it.result for it in actions if it.result != "failed"}
            faults = {it.reason for it in actions if it.result == "failed"}
            assert faults <= {"value_unknown", "invalid_value"}
            assert results <= {"withheld", "superseded", "not_started"}
            assert "watching" not in {it.agreement for it in actions}
            taken |= {entry.kind for entry in run.trace}
    assert taken >= {"thing", "room", "say", "notify", "call", "publish", "http", "routine"}
    assert taken >= {"if", "repeat", "parallel", "wait", "wait_for"}
