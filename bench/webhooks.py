"""Events a second from the broker, through one gateway, to a receiver that answers at once.

`python -m bench.webhooks` runs it. The broker's clients and the receiver share this process, and
the gateway has its own, whose CPU time is given for each delivery.
"""

import asyncio
import os
import tempfile
import time
import uuid
from contextlib import ExitStack
from pathlib import Path

import asyncpg
import nats
import psutil

from hearthbeat.routines.v1.run_events_pb2 import RunFinished
from hearthbeat_chassis import times
from hearthbeat_streams.platform_bus import event_subject
from tests.support import servers
from tests.support.platform import HEARTHBEAT, Api
from tests.support.processes import child, free_port
from tests.support.waiting import eventually

TOKEN = "a-token-for-the-benchmark"
HOMES = 100
EVENTS = 5000


class _Receiver:
    def __init__(self) -> None:
        self.ids: set[bytes] = set()

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                _, *lines = (await reader.readuntil(b"\r\n\r\n")).lower().strip().split(b"\r\n")
                headers = dict(line.split(b": ", 1) for line in lines)
                await reader.readexactly(int(headers[b"content-length"]))
                self.ids.add(headers[b"webhook-id"])
                writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()


async def _measure(api: Api, gateway: psutil.Process, nats_url: str, homes: list[str]) -> str:
    receiver, count = _Receiver(), EVENTS if homes[1:] else EVENTS // 5
    server = await asyncio.start_server(receiver.serve, "127.0.0.1", 0)
    url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    webhook = api.call("POST", "/webhooks", {"url": url})["id"]
    client = await nats.connect(nats_url)
    began, cpu = time.monotonic(), sum(gateway.cpu_times()[:2])
    for number in range(count):
        home = homes[number % len(homes)]
        run = RunFinished(
            property_id=home, run_id=f"run_{number}", at=times.to_timestamp(times.now())
        )
        await client.publish(event_subject(RunFinished), run.SerializeToString())
    await eventually(lambda: len(receiver.ids) == count, timeout=600)
    seconds, cpu = time.monotonic() - began, sum(gateway.cpu_times()[:2]) - cpu
    await client.close()
    api.call("DELETE", f"/webhooks/{webhook}")
    server.close()
    await asyncio.sleep(2)  # The next webhook would also get the last second's events.
    return f"{count / seconds:,.0f} a second, {cpu / count * 1000:.2f} ms of CPU each"


def _on(name: str, database_url: str, folder: Path) -> None:
    with ExitStack() as stack:
        nats_url, port = stack.enter_context(servers.nats_server(folder / name)), free_port()
        nobody = f"127.0.0.1:{free_port()}"
        settings = {
            "DATABASE_URL": database_url,
            "NATS_URL": nats_url,
            "SERVICE_TOKEN": TOKEN,
            "STAFF_TOKEN": TOKEN,
            "HTTP_PORT": str(port),
            "LOG_LEVEL": "error",
        } | {f"{peer}_ADDRESS": nobody for peer in ("INGEST", "LIVENESS", "ROUTINES")}
        env = os.environ | {f"HEARTHBEAT_{key}": value for key, value in settings.items()}
        process = stack.enter_context(child([*HEARTHBEAT, "serve", "gateway"], port, env=env))
        api = stack.enter_context(Api(f"http://127.0.0.1:{port}", TOKEN))
        homes = [api.new_home() for _ in range(HOMES)]
        for label, some in ((f"{HOMES} homes", homes), ("one home", homes[:1])):
            figures = asyncio.run(_measure(api, psutil.Process(process.pid), nats_url, some))
            print(f"{name}, {label}: {figures}")


async def _new_database(server: str) -> str:
    name, connection = f"bench_{uuid.uuid4().hex}", await asyncpg.connect(f"{server}/postgres")
    await connection.execute(f"CREATE DATABASE {name}")
    await connection.close()
    return f"{server}/{name}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        _on("SQLite", f"sqlite:///{temporary}/gateway.db", Path(temporary))
        with servers.postgres() as postgres:
            _on("PostgreSQL", asyncio.run(_new_database(postgres)), Path(temporary))
