"""The released programs, taken from git history."""

import io
import os
import subprocess
import sys
import tarfile

from tests.deploy.tools import ROOT

COMMITS = {"0.1.0": "7b31141", "0.2.0": "def4a71", "0.3.0": "b489638"}


def environment_of(release, folder):
    """The environment in which `python -m hearthbeat_cli` is that release's program."""
    parts = ["services", "tests/hub", "tests/simulation"]
    archive = subprocess.check_output(["git", "archive", COMMITS[release], *parts], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder)
    env = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folder.glob("services/*")))}
    where = "import hearthbeat_hub; print(hearthbeat_hub.__file__)"
    found = subprocess.check_output([sys.executable, "-c", where], env=env, text=True)
    assert found.startswith(str(folder))
    return env
