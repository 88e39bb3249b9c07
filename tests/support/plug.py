"""The example firmware, as a process."""

import sys
from contextlib import contextmanager
from pathlib import Path

from tests.support.processes import child

FIRMWARE = Path(__file__).parents[2] / "examples/plug_firmware.py"


@contextmanager
def plug(mqtt, log):
    """`mqtt` is a device's credentials. Each write to the switch is a line of the file `log`."""
    settings = [mqtt[key] for key in ("url", "clientId", "password", "topicPrefix")]
    with (
        log.open("a") as output,
        child([sys.executable, FIRMWARE, *settings], stdout=output) as process,
    ):
        yield process
