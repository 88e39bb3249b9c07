"""Someone at a terminal, with settings of their own."""

import json
import os
import subprocess
import tempfile
from contextlib import contextmanager

from typer.testing import CliRunner

from hearthbeat_cli.main import app
from tests.support.platform import HEARTHBEAT
from tests.support.processes import child


class User:
    def __init__(self, folder, **variables):
        self.folder = folder
        unset = ("HEARTHBEAT_URL", "HEARTHBEAT_TOKEN", "HEARTHBEAT_HOME", "FORCE_COLOR")
        own = {"XDG_CONFIG_HOME": str(folder), "XDG_DATA_HOME": str(folder)}
        self.env = dict.fromkeys(unset, "") | own | variables

    def __call__(self, *words, exits=0, input=None):
        """Run a command and return its output. It runs in this process, to save starting Python."""
        result = CliRunner().invoke(
            app, list(map(str, words)), input=input, env=self.env, catch_exceptions=False
        )
        assert result.exit_code == exits, result.output
        return result.output if "--json" not in words else json.loads(result.stdout)

    def apply(self, text, *options, exits=0):
        file = self.folder / "routines.yaml"
        file.write_text(text)
        return self("routine", "apply", file, *options, exits=exits)

    @contextmanager
    def started(self, *words, **options):
        """Run a command as a process. Yields the process, and a reader of its output so far."""
        with tempfile.NamedTemporaryFile("w", dir=self.folder) as log:
            output = {"stdout": log, "stderr": subprocess.STDOUT, "stdin": subprocess.DEVNULL}
            env = os.environ | self.env
            with child([*HEARTHBEAT, *words], env=env, **output | options) as process:
                yield process, (self.folder / log.name).read_text
