"""Many reports and many commands cost the disk and the platform little, and lose nothing."""

from hearthbeat_cli.demo import house_devices
from hearthbeat_cli.demo.house import House
from hearthbeat_hub.core.hub import Signal
from hearthbeat_hub.core.platform.direct_requests import ANSWERS_PER_MESSAGE
from hearthbeat_hub.core.platform.thing_reporter import THINGS_PER_MESSAGE
from hearthbeat_hub.core.turn import SAVE_DELAY
from hearthbeat_model.thing_messages import Command, CommandAnswer, CommandAnswers, States
from tests.hub.rig import ON, Rig, reading, results, routine, write
from tests.hub.test_things import reports


def saves_of(rig):
    saves, save = [], rig.save

    def note(records, durable):
        saves.append(durable)
        save(records, durable=durable)

    rig.save = note
    return saves


def metering(*routines):
    rig = Rig(*routines)
    rig.report("plug", power=1)
    rig.run(SAVE_DELAY)
    return rig


def told_after_a_restart(rig, name):
    rig.restart()
    rig.heard.clear()
    rig.connect(True)
    return [report.state for report in reports(rig, name)]


def home_with_lamps(count):
    rig = Rig(house=House(house_devices.furnished() + house_devices.lamps(count), strict=True))
    return rig, [d for name, d in rig.house.devices.items() if name.startswith("lamp_")]


def test_a_meter_is_told_at_every_report_and_saved_once_in_half_a_minute():
    rig = metering()
    saves = saves_of(rig)
    rig.heard.clear()
    for watts in range(2, 62):
        rig.report("plug", power=watts)
    rig.run(1)
    assert [r.state["sensor.power"] for r in reports(rig, "plug")] == list(range(2, 62))
    assert saves == [False]


def test_a_meters_unsent_reading_outlasts_a_kill_after_half_a_minute():
    rig = metering()
    rig.connect(False)
    rig.report("plug", power=7)
    rig.run(SAVE_DELAY)
    assert told_after_a_restart(rig, "plug")[0]["sensor.power"] == 7


def test_a_hub_that_is_asked_to_stop_saves_its_last_readings():
    rig = metering()
    rig.connect(False)
    rig.report("plug", power=7)
    rig.tell(Signal.STOPPING)
    assert told_after_a_restart(rig, "plug")[0]["sensor.power"] == 7


def test_a_reading_that_starts_a_timer_is_saved_at_once():
    high = reading("plug", "sensor.power", 100, op="gt", hold=60)
    rig = metering(routine(write("porch", ON), when=[high]))
    rig.report("plug", power=500)
    rig.restart()
    rig.run(70)
    assert rig.ends() == ["succeeded"]


def test_an_alarm_that_ended_during_an_outage_is_still_told_with_its_age():
    rig = Rig()
    rig.connect(False)
    for wet in (True, False, True, False):
        rig.report("leak", water_leak=wet)
        rig.run(99.5)
    rig.restart()
    rig.connect(True)
    told = [(r.state["sensor.leak"], round(r.age_ms / 1000)) for r in reports(rig, "leak")]
    assert told == [(True, 400), (False, 300), (True, 200), (False, 100)]
    assert told_after_a_restart(rig, "leak") == []


def test_a_backlog_leaves_merged_a_message_at_a_time_and_with_its_alarm_first():
    rig, lamps = home_with_lamps(2 * THINGS_PER_MESSAGE)
    rig.connect(False)
    for level in (10, 20, 30):
        for lamp in lamps:
            rig.house.control(device=lamp.name, report={"brightness": level})
        rig.run(5)
    rig.report("leak", water_leak=True)
    rig.heard.clear()
    rig.acknowledging = False
    rig.connect(True)
    [first] = rig.of(States)
    assert first.reports[0].state["sensor.leak"] is True
    rig.acknowledging = True
    rig.run(10)
    batches = {states.id: states.reports for states in rig.of(States)}
    assert sum(map(len, batches.values())) == len(lamps) + 1


def test_commands_that_come_together_share_a_flush_and_their_answers_a_message():
    rig, lamps = home_with_lamps(ANSWERS_PER_MESSAGE + 20)
    saves = saves_of(rig)
    rig.step(*(Command(id=d.name, address=d.ieee, set=ON, expires_at=rig.date(5)) for d in lamps))
    rig.run(5)
    answers = {answer.id: answer.result for answer in rig.of(CommandAnswer)}
    assert answers == {lamp.name: "confirmed" for lamp in lamps}
    assert saves.count(True) == 1
    first, second = (len(message.answers) for message in rig.of(CommandAnswers))
    assert first + second == len(lamps)


def test_an_answer_does_not_wait_for_a_dead_lamps():
    rig, (dead, well) = home_with_lamps(2)
    rig.control(dead.name, mode="dead")
    rig.command(dead.name, ON)
    command = rig.command(well.name, ON)
    rig.run(1)
    assert [answer.id for answer in rig.of(CommandAnswer)] == [command.id]


def start_on_all_lamps(count):
    """Gives the rig, and the records of the run as they were saved."""
    rig, lamps = home_with_lamps(count)
    everything = routine({"k": "thing", "w": [[list(range(count)), ON]]})
    rig.install(everything, things=[[lamp.name, lamp.ieee] for lamp in lamps])
    rig.control(lamps[0].name, mode="dead")
    saved, save = [], rig.save

    def note(records, durable):
        saved.extend(record for key, record in records.items() if key.startswith("run/"))
        save(records, durable=durable)

    rig.save = note
    rig.offer()
    rig.run(3)
    return rig, saved


def test_a_wide_run_saves_its_verdicts_together_and_a_restart_keeps_them():
    rig, saved = start_on_all_lamps(100)
    assert len(saved) < 10
    rig.restart()
    [run] = rig.runs()
    assert results(run) == ["unconfirmed"] + ["confirmed"] * 99
