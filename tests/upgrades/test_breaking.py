import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.deploy.tools import ROOT
from tests.upgrades.releases import COMMITS


def test_the_baseline_catches_a_renumbered_field(tmp_path):
    protos = shutil.copytree(ROOT / "protos", tmp_path / "protos")
    common = protos / "hearthbeat/common/v1/common.proto"
    common.write_text(common.read_text().replace("bool everything = 1;", "bool everything = 99;"))
    buf, baseline = Path(sys.executable).with_name("buf"), Path(__file__).with_name("protos.binpb")
    command = [buf, "breaking", protos, "--against", baseline]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode != 0
    assert '"everything" on message "Scope" was deleted' in done.stdout


@pytest.mark.parametrize("commit", COMMITS.values())
def test_no_released_migration_has_changed(commit):
    changes = ["git", "diff", "--name-only", "--no-renames", "--diff-filter=MD", commit, "--"]
    changed = subprocess.check_output([*changes, "services/*/migrations/0*.py"], cwd=ROOT)
    assert changed == b""
