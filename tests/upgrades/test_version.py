import subprocess
import tomllib

from tests.deploy.tools import ROOT
from tests.support.platform import HEARTHBEAT


def test_the_command_prints_the_version_that_the_changelog_has():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    printed = subprocess.check_output([*HEARTHBEAT, "--version"], text=True)
    assert printed == f"hearthbeat {version}\n"
    assert f"\n## {version}\n" in (ROOT / "CHANGELOG.md").read_text()
