"""Installs, offers, results and the owner's mark: the hub's side of the `runs` channel."""

import random

import pytest

from hearthbeat_hub.core.platform import outbox
from hearthbeat_hub.route import OwnerMark
from hearthbeat_model.clock_messages import Echo, EchoReply
from hearthbeat_model.run_messages import Cancel, Free, Receipt
from tests.hub.rig import OFF, ON, PRESS, Rig, chunks_of, reading, routine, wait, write

LIGHT = routine(write("porch", ON))
MANY = [routine({"k": "notify", "text": "おやすみ" * 20}, id=f"n{n}") for n in range(100)]


def receipt(rig):
    return rig.of(Receipt)[-1]


def test_a_set_installs_from_shuffled_and_repeated_chunks_and_outlasts_a_restart():
    rig = Rig(LIGHT)
    pieces = chunks_of(rig.house, MANY, 2) * 2
    random.Random(1).shuffle(pieces)
    rig.tell(*pieces)
    rig.restart()
    held = receipt(rig)
    assert (held.version, held.crc, held.size) == (2, pieces[0].crc, pieces[0].size)
    assert held.executable == tuple(f"n{n}" for n in range(100))


def test_a_part_of_a_set_that_a_restored_platform_has_forgotten_blocks_no_other():
    rig = Rig(LIGHT)
    rig.tell(chunks_of(rig.house, MANY, 3)[0])
    rig.run(11)
    rig.tell(*chunks_of(rig.house, MANY, 2))
    assert receipt(rig).version == 2


@pytest.mark.parametrize("fault", ["missing", "corrupt", "unparsable", "zone", "older", "huge"])
def test_anything_less_than_a_whole_good_set_leaves_the_old_one_running(fault):
    rig = Rig()
    rig.install(LIGHT)
    home = {"unparsable": {"protocol": 3}, "zone": {"zone": "Mars/Olympus"}}.get(fault, {})
    routines = MANY * 3 if fault == "huge" else MANY
    pieces = chunks_of(rig.house, routines, 1 if fault == "older" else 3, **home)
    if fault == "missing":
        del pieces[5]
    elif fault == "corrupt":
        pieces[5] = pieces[5].model_copy(update={"text": pieces[5].text.replace("お", "こ")})
    rig.tell(*pieces)
    rig.restart()
    assert (receipt(rig).version, rig.result().status) == (2, "succeeded")


@pytest.mark.parametrize(
    "unknown",
    [
        {"do": [{"k": "teleport"}]},
        {"do": [wait(1) | {"jitter": 3}]},
        {"when": [{"k": "eclipse"}]},
        {"shadowy": True},
    ],
)
def test_a_routine_with_an_unknown_part_does_not_run_and_the_others_do(unknown):
    rig = Rig(routine(wait(1), id="newer") | unknown, routine(wait(1), id="plain"), novelty=1)
    rig.restart()
    assert receipt(rig).executable == ("plain",)


def test_the_hub_takes_as_large_a_set_as_its_receipt_says():
    rig = Rig()
    limits = receipt(rig).limits
    many = [routine({"k": "notify", "text": "x" * 2000}, id=f"n{n}") for n in range(500)]
    pieces = chunks_of(rig.house, many, 2, limits.chunk_bytes)
    rig.tell(*pieces)
    assert 0.97 * 2**20 < pieces[0].size <= limits.set_bytes
    assert len(receipt(rig).executable) == 500


def test_a_routine_that_cannot_run_is_left_out_of_the_receipt_and_costs_no_other():
    chain = [routine({"k": "routine", "id": f"d{n + 1}"}, id=f"d{n}") for n in range(4)]
    rig = Rig(
        routine({"k": "routine", "id": "cycle"}, id="cycle"),
        routine({"k": "thing", "w": [[[99], ON]]}, id="lost"),
        routine(wait(1), id="cloud", when=[reading("coffee", "coffee_machine.power", True)]),
        *chain,
        routine(wait(1), id="d4"),
    )
    assert receipt(rig).executable == ("d1", "d2", "d3", "d4")


def test_an_install_disturbs_neither_a_run_nor_an_unchanged_timer():
    held = routine(
        write("hall/lamp", ON), id="held", when=[reading("leak", "sensor.leak", True, hold=100)]
    )
    slow = routine(wait(50), write("porch", ON))
    rig = Rig(slow, held)
    began = rig.time
    rig.offer()
    rig.report("leak", water_leak=True)
    rig.run(20)
    rig.install(slow | {"v": 2, "do": [wait(1)]}, held)
    rig.restart()
    rig.run(200)
    assert [round(at - began) for at, _, _ in rig.sets] == [50, 100]


def test_an_offer_runs_once_however_often_and_whenever_it_comes():
    rig = Rig(routine(write("door", {"lock.locked": True})))
    offer = rig.offer()
    rig.tell(offer)
    rig.run(2)
    rig.restart()
    rig.tell(offer, offer.model_copy(update={"attempt": 2}))
    assert rig.answer(offer) == "accepted"
    rig.run(3600)
    rig.tell(offer)
    assert (len(rig.sets), len(rig.runs())) == (1, 1)
    assert len([key for key in rig.disk.records if key.startswith("offer/")]) == 1


@pytest.mark.parametrize("clock_error", [-86400, 0, 86400])
def test_an_offer_expires_by_the_platform_s_clock(clock_error):
    rig = Rig(LIGHT)
    rig.step_clock(clock_error)
    assert rig.answer(rig.offer(expires_at=rig.date(-1))) == "offer_expired"
    assert rig.answer(rig.offer(expires_at=rig.date(1))) == "accepted"


def test_an_offer_waits_for_an_echo_and_a_slow_echo_errs_on_the_safe_side():
    rig = Rig(LIGHT)
    rig.acknowledging = False
    rig.restart()
    soon, later = rig.offer(expires_at=rig.date(1.5)), rig.offer()
    reply = EchoReply(nonce=rig.of(Echo)[-1].nonce, time=rig.date())
    rig.run(1.9)
    assert rig.sets == []
    rig.tell(reply)
    assert (rig.answer(soon), rig.answer(later)) == ("offer_expired", "accepted")


def test_busy_is_a_promise_for_that_attempt_and_the_hub_says_when_it_is_free():
    rig = Rig(LIGHT, routine(wait(5), id="slow"))
    rig.offer("slow")
    offer = rig.offer()
    rig.run(6)
    assert len(rig.of(Free)) == 1
    rig.restart()
    rig.tell(offer)
    assert (rig.answer(offer), rig.sets) == ("busy", [])
    rig.tell(offer.model_copy(update={"attempt": 2}))
    assert (rig.answer(offer), len(rig.sets)) == ("accepted", 1)


def test_an_offer_for_what_the_hub_does_not_hold_is_refused():
    rig = Rig(LIGHT)
    assert rig.answer(rig.offer("other")) == "not_executable"
    assert rig.answer(rig.offer(routine_version=2)) == "routine_changed"


def test_a_cancel_that_overtakes_its_offer_still_stops_it():
    rig = Rig(LIGHT)
    rig.tell(Cancel(run_id="abc"))
    assert (rig.answer(rig.offer(run_id="abc")), rig.sets) == ("cancelled", [])


def test_force_passes_conditions_and_being_disabled():
    rig = Rig(LIGHT | {"enabled": False, "only": [{"k": "sun", "up": False}]})
    assert rig.result().reason == "routine_disabled"
    assert rig.result(force=True).status == "succeeded"


def test_a_newer_owner_s_mark_stops_the_hub_until_it_is_assigned_again():
    slow = routine(wait(60), write("porch", OFF), when=[PRESS])
    rig = Rig(slow, epoch=5)
    assert [topic for topic, mark in rig.retained.items() if b'"hub"' in mark]
    rig.tell(OwnerMark("earlier", 4))
    rig.press()
    rig.tell(OwnerMark("later", 6))
    rig.restart()
    rig.press()
    assert rig.answer(rig.offer(force=True)) == "not_owner"
    rig.run(100)
    assert (rig.ends(), rig.sets) == (["not_owner"], [])
    rig.install(slow, epoch=7)
    assert rig.answer(rig.offer()) == "accepted"


def test_results_wait_on_disk_in_order_until_they_are_stored():
    rig = Rig(routine(write("porch", {"light.on": "toggle"}), when=[PRESS]))
    rig.connect(False)
    for _ in range(100):
        rig.press()
    rig.acknowledging = False
    rig.restart()
    rig.connect(True)
    assert len(rig.runs()) == outbox.WINDOW
    rig.acknowledging = True
    rig.run(60)
    starts = [run.started_at for run in rig.runs()]
    assert (len(starts), starts) == (100, sorted(starts))
    assert not [key for key in rig.disk.records if key.startswith(outbox.PREFIX)]


def test_an_idle_hub_wakes_only_every_few_minutes():
    rig = Rig(LIGHT)
    rig.run(100)
    assert rig.hub.next_due() - rig.now().monotonic > 400
