"""Every definition in zigbee-herdsman-converters, under both settings: `make sweep`."""

import re
from collections import defaultdict
from pathlib import Path

import pytest

from hearthbeat_model.readings import ALARMS
from tests.sweep.trial import APART, Trial, Unmodelled

pytestmark = pytest.mark.timeout(1800)

PAGE = Path(__file__).parents[2] / "docs/household/zigbee2mqtt.md"
CONTROLS = ("light", "switch", "thermostat", "cover", "lock", "fan")
FURTHER = ("fade", "siren", "valve", "setting", *APART)
DETECTOR = re.compile(
    r"(smoke|gas|\bco|monoxide|water leak(age)?|flood|heat) (sensor|detector|alarm)", re.IGNORECASE
)
UNMODELLED = {
    Unmodelled.OWN_COMMAND: {
        "8720169277243", "TI0001", "TI0001-cover", "TI0001-curtain-switch", "TI0001-dimmer",
        "TI0001-socket", "TI0001-switch", "TI0001-switch-2gang", "TS0505A_led", "TS0505B_2",
    },
    Unmodelled.OTHER_VALUE: {
        "HY08WE", "TAFFETAS2/PERCALE2", "TS0601_fan_5_levels_and_light_5_levels",
    },
    Unmodelled.CONVERTER_ERROR: {
        "CoZB_dha", "D3-DPWK-TY", "HPZERAD-V1", "Icon2", "SG-V100-ZB", "VNTH-T2_v1", "VNTH-T2_v2",
    },
}  # fmt: skip


@pytest.fixture(scope="module")
def outcomes(ask):
    """Each definition's outcome under the defaults, and under the strict settings."""
    count = len(ask(list=True)["models"])
    return [[Trial(ask, n, strict).carry_out() for strict in (False, True)] for n in range(count)]


def test_no_healthy_device_is_called_dead_or_failed_and_none_is_falsely_confirmed(outcomes):
    faults = [f"{it.model}: {fault}" for both in outcomes for it in both for fault in it.faults]
    assert not faults, "\n".join(faults)


def test_the_stand_in_models_all_but_the_known_few(outcomes):
    found = defaultdict(set)
    for outcome in (outcome for both in outcomes for outcome in both):
        for name, cause in outcome.unmodelled.items():
            if name in CONTROLS:
                found[cause].add(outcome.model)
    for cause, models in found.items():
        print(f"\n{cause}: {', '.join(sorted(models))}")
    assert found == UNMODELLED


def test_every_detector_has_an_alarm_field(outcomes):
    detectors = [it for it, _ in outcomes if DETECTOR.search(it.description)]
    assert len(detectors) > 100
    assert [it.model for it in detectors if it.readings.isdisjoint(ALARMS)] == []


def test_as_many_models_are_confirmed_as_the_page_says(outcomes):
    print(
        f"\n{len(outcomes)} definitions; {sum(it.alarms > 0 for it, _ in outcomes)} raised alarms"
    )
    measured = {}
    for name in (*CONTROLS, *FURTHER):
        having = [both for both in outcomes if name in both[0].confirmed]
        confirmed = (sum(both[n].confirmed.get(name, False) for both in having) for n in (0, 1))
        measured[name] = [len(having), *confirmed]
        print(f"| `{name}` |", *(f"{count:,} |" for count in measured[name]))
    for name in ("sensor", "button"):
        print(name, sum(name in it.capabilities for it, _ in outcomes))
    print("nothing", sum(not it.capabilities for it, _ in outcomes))
    rows = re.findall(r"^\| `([\w.]+)` ((?:\| [\d,]+ ){3})\|$", PAGE.read_text(), re.MULTILINE)
    stated = {
        name: [int(n) for n in re.findall(r"\d+", row.replace(",", ""))] for name, row in rows
    }
    assert measured == stated
