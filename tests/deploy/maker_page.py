"""The commands of docs/maker/README.md, step by step, and a folder to run them in."""

import os
import re
import sys
from pathlib import Path

from tests.deploy.tools import ROOT

PAGE = (ROOT / "docs/maker/README.md").read_text()
INSTALL, SIGN_IN, MAKE, START, CLAIM, SWITCH = re.findall(r"^```sh\n(.*?)^```", PAGE, re.S | re.M)
[SWITCHED] = re.findall(r"^```console\n(.*?)^```", PAGE, re.S | re.M)


def clone(folder):
    """Returns the options for a process that runs there, with no sign-in of the real user's."""
    (folder / "deploy").mkdir()
    for shared in ("examples", "deploy/helm", "deploy/Dockerfile"):
        (folder / shared).symlink_to(ROOT / shared)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return {"cwd": folder, "env": {"PATH": path, "HOME": str(folder), "LANG": "C.UTF-8"}}
