"""A power cut takes back whatever the hub had saved and not flushed."""

import pytest

from tests.hub.rig import OFF, ON, PRESS, Rig, reading, results, routine, wait, write
from tests.simulation.crashes import Killed

PLUG = write("plug", {"switch.on": True})


def test_a_press_reaches_its_devices_before_the_one_flush():
    rig = Rig(routine(write("porch", ON), PLUG, when=[PRESS]))
    flushes, save = [], rig.save

    def note_the_writes_before_each_flush(records, durable):
        flushes.extend([len(rig.sets)] * durable)
        save(records, durable=durable)

    rig.save = note_the_writes_before_each_flush
    rig.press()
    assert rig.ends() == ["succeeded"]
    assert flushes == [2]


def test_a_hub_killed_before_a_press_was_flushed_flushes_it_as_it_starts():
    rig = Rig(routine(write("porch", ON), when=[PRESS]))
    rig.connect(False)
    save = rig.save

    def die_at_the_flush(records, durable):
        if durable:
            raise Killed
        save(records, durable=durable)

    rig.save = die_at_the_flush
    rig.press()
    assert rig.hub is None and rig.disk.unflushed
    rig.save = save
    rig.start()
    rig.cut_power()
    rig.connect(True)
    assert [(run.cause, run.reason) for run in rig.runs()] == [("button", "interrupted")]
    assert len(rig.sets) == 1


def test_a_power_cut_just_after_a_press_does_not_hide_its_run():
    rig = Rig(routine(write("porch", ON), when=[PRESS]))
    rig.connect(False)
    rig.press()
    rig.cut_power()
    rig.connect(True)
    assert [run.cause for run in rig.runs()] == ["button"]
    assert len(rig.sets) == 1


def test_a_sensor_that_repeats_itself_after_a_power_cut_starts_no_second_run():
    rig = Rig(routine(write("porch", ON), when=[reading("leak", "sensor.leak", True)]))
    rig.report("leak", water_leak=True)
    rig.cut_power()
    rig.run(60)
    rig.report("leak", water_leak=True)
    assert len(rig.sent("porch")) == 1


def test_a_command_that_comes_again_after_a_power_cut_is_not_sent_again():
    rig = Rig()
    command = rig.command("porch", ON, seconds=15)
    rig.cut_power()
    rig.run(4)
    rig.tell(command)
    assert len(rig.sent("porch")) == 1


def test_a_write_that_left_before_a_power_cut_never_reads_as_not_started():
    rig = Rig(routine(write("porch", ON, confirm=True), PLUG))
    rig.control("plug", mode="dead")
    rig.offer()
    rig.run(2)
    rig.cut_power()
    assert [results(run) for run in rig.runs()] == [["confirmed", "unconfirmed"]]


def test_a_run_that_the_platform_has_heard_of_gets_a_result():
    rig = Rig(routine(write("porch", ON), when=[PRESS]))
    rig.control("porch", mode="dead")
    rig.press()
    rig.cut_power()
    assert rig.ends() == ["interrupted"]


def test_a_clock_step_just_before_a_power_cut_does_not_shorten_a_wait():
    rig = Rig(routine(write("porch", ON), wait(300), write("porch", OFF)))
    rig.offer()
    rig.run(10)
    rig.step_clock(200)
    rig.cut_power()
    rig.run(400)
    assert rig.sets[1][0] - rig.sets[0][0] == pytest.approx(300, abs=0.01)
