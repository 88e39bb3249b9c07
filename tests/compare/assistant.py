"""The process that holds real Home Assistant. Its other end is `inside/`."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tests.compare.effects import Effect


class CannotPlay(Exception):
    pass


@dataclass(frozen=True)
class PlayedStory:
    effects: list[Effect]
    reached: set
    errors: list[str]


class Assistant:
    def __init__(self, python, folder):
        command = [python, Path(__file__).with_name("inside"), Path(folder).resolve()]
        # Home Assistant goes through sets of entities, and a story must come out the same again.
        environment = os.environ | {"PYTHONHASHSEED": "0"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen(command, **pipes, env=environment, text=True)
        self._is_open = False

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.stdin.close()
        self._process.wait()

    def describe(self):
        return self._answer()

    def open(self, source, cast, story, *, live):
        """With `live`, the automation is on. Without, only the entities are there."""
        if self._is_open:
            self.close()
        parts = dict.fromkeys(source.parts) | cast.helpers
        self._is_open = True
        return self.ask(["open", story.start, parts, story.states, live and source.entity_id])

    def ask(self, *orders):
        print(json.dumps(orders), file=self._process.stdin, flush=True)
        return self._answer()

    def close(self, *orders):
        answer, self._is_open = self.ask(*orders, ["close"]), False
        effects = [Effect(**it | {"strand": tuple(it["strand"])}) for it in answer["effects"]]
        reached = {(it.removeprefix("automation."), path) for it, path in answer["reached"]}
        return PlayedStory(effects, reached, answer["errors"])

    def play(self, source, cast, story):
        self.open(source, cast, story, live=True)
        orders = [it for move in story.moves for it in (["advance", move.at], move.order)]
        return self.close(*orders, ["advance", story.length])

    def _answer(self):
        answer = json.loads(
            self._process.stdout.readline() or '{"failure": "Home Assistant ended"}'
        )
        if "failure" in answer:
            self._is_open = False
            raise CannotPlay(answer["failure"])
        return answer
