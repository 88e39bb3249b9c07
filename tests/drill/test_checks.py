"""Each of the drill's checks fails on its own kind of breach, and on no other."""

import pytest

from tests.drill import checks
from tests.drill.record import Death, Notification, Record, Result


def sound():
    record = Record(homes={"live": "home", "plug": "home", "dead": "bereaved", "hub": "cut"})
    record.deaths |= {"dead": [Death(100)], "hub": [Death(100, 130)]}
    record.offline |= {"dead": {101, 500}, "hub": {101}}
    record.last_status |= {"live": "online", "dead": "offline", "hub": "online"}
    record.notifications.append(Notification("bereaved", 112, "Device is offline."))
    record.accepted_runs.add("run")
    record.listed_runs.append("run")
    record.results["run"] |= {checks.NO_ANSWER, Result("succeeded")}
    record.asked["plug"], record.admitted_writes["plug"], record.writes["plug"] = 3, 2, 2
    return record


BREACHES = {
    checks.live_devices_offline: [
        lambda r: r.offline["live"].add(50),
        lambda r: r.offline["plug"].add(50),
        lambda r: r.offline["dead"].add(99),
        lambda r: r.offline["hub"].add(131),
    ],
    checks.dead_devices_not_offline: [
        lambda r: r.last_status.update(dead="not_heard_from"),
        lambda r: r.last_status.pop("dead"),
        lambda r: r.notifications.clear(),
    ],
    checks.repeated_writes: [
        lambda r: r.writes.update(["plug"]),
        lambda r: r.asked.subtract(plug=2),
    ],
    checks.runs_without_one_result: [
        lambda r: r.listed_runs.clear(),
        lambda r: r.listed_runs.append("run"),
        lambda r: r.listed_runs.append("unasked"),
        lambda r: r.results.clear(),
        lambda r: r.results.update(run={Result("running")}),
        lambda r: r.results["run"].add(Result("failed", "interrupted")),
    ],
    checks.notifications_of_our_outage: [
        lambda r: r.notifications.append(Notification("home", 200, "Hub is offline.")),
        lambda r: r.notifications.append(Notification("bereaved", 99, "Device is offline.")),
    ],
}


def test_a_sound_record_passes():
    assert checks.report(sound())


@pytest.mark.parametrize("check", checks.CHECKS.values())
def test_a_breach_fails_its_own_check_alone(check):
    for breach in BREACHES[check]:
        record = sound()
        breach(record)
        assert [each for each in checks.CHECKS.values() if any(each(record))] == [check]
        assert not checks.report(record)
