"""A run that a released hub left on its disk goes on as that hub would have taken it on."""

import json
import subprocess
import sys

import pytest

from tests.upgrades import cut_runs
from tests.upgrades.releases import COMMITS, environment_of

SEEDS = 30


@pytest.mark.parametrize("release", COMMITS)
def test_todays_hub_makes_the_same_of_it(release, tmp_path):
    env = environment_of(release, tmp_path)
    env["PYTHONPATH"] += f":{tmp_path}"
    command = [sys.executable, "-P", cut_runs.__file__, str(SEEDS)]
    cuts = json.loads(subprocess.check_output(command, env=env, cwd=tmp_path))
    assert sum(bool(expected["writes"]) for *_, expected in cuts) > SEEDS / 5  # Runs did go on.
    for seed, (records, time, expected) in enumerate(cuts):
        assert json.loads(json.dumps(cut_runs.carry_on(records, time))) == expected, seed
