"""The time to make a full batch of devices, and to draw its labels.

`python -m bench.batches` runs it: over HTTP under `hearthbeat up`, and over gRPC on PostgreSQL.
"""

import asyncio
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from hearthbeat.ingest.v1.ingest_pb2 import DEVICE_KIND_NODE, CreateBatchRequest
from hearthbeat_cli.client.factory import labels
from hearthbeat_model.serials import MOST_IN_A_BATCH
from tests.ingest.rig import Broker, ingest
from tests.support import servers
from tests.support.platform import Platform


def _serials(prefix: str) -> list[str]:
    return [f"{prefix}-{number:08}" for number in range(MOST_IN_A_BATCH)]


@contextmanager
def _timed(what: str) -> Iterator[None]:
    """CPU time is that of this process and all that it has started."""
    own = psutil.Process()
    processes = [own, *own.children(recursive=True)]

    def cpu() -> float:
        return sum(sum(it.cpu_times()[:2]) for it in processes if it.is_running())

    began, used = time.perf_counter(), cpu()
    yield
    print(f"{what}: {time.perf_counter() - began:.1f} s, with {cpu() - used:.1f} s of CPU")


def _on_sqlite(folder: Path) -> None:
    with Platform(folder) as platform:
        for format in ("csv", "json"):
            body = {"model": "Plug", "kind": "node", "serials": _serials(format)}
            with _timed(f"SQLite, as {format}"):
                answer = platform.api.post("/batches", json=body, params={"format": format})
            answer.raise_for_status()
    made = [labels.Label(it["serial"], it["claimCode"]) for it in answer.json()["items"]]
    with _timed(f"{len(made):,} labels"):
        labels.write(made, folder, "https://home.example.com")


async def _on_postgresql(broker: Broker, url: str) -> None:
    request = CreateBatchRequest(model="Plug", kind=DEVICE_KIND_NODE, serials=_serials("pg"))
    async with ingest(broker, url) as rig:
        with _timed("PostgreSQL, ingest alone"):
            await rig.stub.CreateBatch(request, timeout=60)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        _on_sqlite(Path(temporary))
        with servers.postgres() as postgres, Broker(Path(temporary)) as running:
            asyncio.run(_on_postgresql(running, f"{postgres}/postgres"))
