"""A connector for one lamp, which is a file that holds "on" or "off".

HEARTHBEAT_URL=... HEARTHBEAT_APP_ID=... HEARTHBEAT_APP_SECRET=... python file_lamp.py lamp.txt
"""

import asyncio
import os
import sys
from pathlib import Path

from hearthbeat_connector.client import Connector
from hearthbeat_model.connectors import Answer, DeclaredEndpoint, Job, SetOperation

LAMP = Path(sys.argv[1])


def read() -> dict[str, bool]:
    return {"light.on": LAMP.read_text().strip() == "on"}


async def handle(job: Job) -> Answer:
    if not LAMP.exists():
        return Answer(outcome="no_answer")
    if isinstance(job.operation, SetOperation):
        LAMP.write_text("on" if job.operation.set["light.on"] else "off")
    # Answer with what the lamp says, never with what was asked.
    return Answer(outcome="state", state=read())


async def main() -> None:
    connector = Connector(
        os.environ["HEARTHBEAT_URL"],
        os.environ["HEARTHBEAT_APP_ID"],
        os.environ["HEARTHBEAT_APP_SECRET"],
    )
    lamp = DeclaredEndpoint(
        address="lamp-1",
        name="File lamp",
        capabilities=["light"],
        fields=["light.on"],
        room="Study",
    )
    connector.declare([lamp])
    connector.push(lamp.address, read())
    await connector.run(handle)


asyncio.run(main())
