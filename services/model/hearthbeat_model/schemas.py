"""JSON Schema for the documents that users, connectors and hub firmware write."""

import json
import sys
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from hearthbeat_model import connectors, installed, routine, run, run_messages, thing_messages

_DOCUMENTS: dict[str, TypeAdapter[Any]] = {
    "routine": TypeAdapter(routine.Routine),
    "run": TypeAdapter(run.Run),
    "installed-set": TypeAdapter(installed.InstalledSet),
    "things-from-hub": thing_messages.THINGS_UP,
    "things-to-hub": thing_messages.THINGS_DOWN,
    "runs-from-hub": run_messages.RUNS_UP,
    "runs-to-hub": run_messages.RUNS_DOWN,
    "from-connector": TypeAdapter(connectors.Declaration | connectors.Push | connectors.Answer),
    "to-connector": TypeAdapter(connectors.Job),
}


def files() -> dict[str, str]:
    return {
        f"{name}.json": json.dumps(document.json_schema(), indent=1) + "\n"
        for name, document in _DOCUMENTS.items()
    }


if __name__ == "__main__":
    for name, text in files().items():
        Path(sys.argv[1], name).write_text(text)
