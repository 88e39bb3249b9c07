"""The platform as it runs in production: replicas, PostgreSQL and a cluster of brokers."""

import asyncio
import json
import secrets
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import asyncpg

from hearthbeat_cli.operating.nats_server import find_or_install
from hearthbeat_cli.operating.service_names import Service
from hearthbeat_ingest.broker import config as broker_config
from tests.drill.network import Link
from tests.drill.parts import Process
from tests.drill.weak_points import WeakPoints
from tests.support.platform import HEARTHBEAT
from tests.support.processes import free_port
from tests.support.servers import LocalPostgres


@dataclass(frozen=True)
class Installation:
    postgres: LocalPostgres
    nodes: list[Process]
    replicas: dict[Service, list[Process]]
    mqtt_ports: list[int]
    gateway_urls: list[str]
    settings: dict[str, str]
    """What all the services share, without the `HEARTHBEAT_`."""
    weak: WeakPoints

    @property
    def processes(self) -> list[Process]:
        return [*self.nodes, *(each for group in self.replicas.values() for each in group)]


@asynccontextmanager
async def installed(
    folder: Path,
    *,
    nodes: int,
    replicas: int,
    env: Mapping[str, str] | None = None,
    weak: WeakPoints | None = None,
    before_start: Callable[[LocalPostgres], Awaitable[None]] | None = None,
) -> AsyncIterator[Installation]:
    weak = weak or WeakPoints()
    mqtt_ports, nats_ports = ([free_port() for _ in range(nodes)] for _ in range(2))
    keys = _BrokerKeys()
    postgres = LocalPostgres(weak.postgres_disk and weak.postgres_disk.folder)
    settings = keys.settings(nats_ports)
    first_settings = keys.settings([await _across(weak.to_broker, port) for port in nats_ports])
    first_postgres = (
        f"postgresql://postgres@127.0.0.1:{await _across(weak.to_postgres, postgres.port)}"
    )
    grpc_ports = {service: [free_port() for _ in range(replicas)] for service in Service}
    http_ports = [free_port() for _ in range(replicas)]
    settings |= {
        "service_token": secrets.token_hex(),
        "staff_token": secrets.token_hex(),
        "mqtt_url": f"mqtt://127.0.0.1:{mqtt_ports[0]}",
        "stream_replicas": str(nodes),
        "partitions": str(replicas),
    }
    for service, ports in grpc_ports.items():
        settings[f"{service}_address"] = "ipv4:" + ",".join(f"127.0.0.1:{port}" for port in ports)

    def node(index: int, cluster: Mapping[str, object]) -> Process:
        name, disk = f"nats-{index + 1}", None if index else weak.first_node_disk
        config = broker_config.broker_config(
            service_password=keys.service_password,
            system_password=keys.system_password,
            issuer=broker_config.issuer_of(keys.seed),
            listen=f"127.0.0.1:{nats_ports[index]}",
            mqtt_listen=f"127.0.0.1:{mqtt_ports[index]}",
            store_dir=str((disk.folder if disk else folder) / name),
            server_name=name,
        )
        if nodes > 1:
            config["cluster"] = cluster
        path = folder / f"{name}.json"
        path.write_text(json.dumps(config, ensure_ascii=False))
        return Process(name, folder, [find_or_install(), "-c", path], port=nats_ports[index])

    def replica(service: Service, index: int) -> Process:
        port = grpc_ports[service][index]
        own = {
            "database_url": f"{postgres.url if index else first_postgres}/{service}",
            "grpc_bind": f"127.0.0.1:{port}",
            "http_port": str(http_ports[index]),
        } | ({} if index else first_settings)
        variables = {f"HEARTHBEAT_{key.upper()}": value for key, value in (settings | own).items()}
        command = [*HEARTHBEAT, "serve", service]
        return Process(f"{service}-{index + 1}", folder, command, variables | dict(env or {}), port)

    with postgres, socket.socket() as closed, ExitStack() as stack:
        closed.bind(("127.0.0.1", 0))
        clusters = await _clusters(nodes, weak.to_last_node, closed.getsockname()[1])
        installation = Installation(
            postgres,
            [node(index, cluster) for index, cluster in enumerate(clusters)],
            {
                service: [replica(service, index) for index in range(replicas)]
                for service in Service
            },
            mqtt_ports,
            [f"http://127.0.0.1:{port}" for port in http_ports],
            settings,
            weak,
        )
        await _create_databases(postgres)
        if before_start:
            await before_start(postgres)
        # All at once and in no order, as pods start.
        async with asyncio.TaskGroup() as tasks:
            for process in installation.processes:
                tasks.create_task(stack.enter_context(process).start())
        yield installation


class _BrokerKeys:
    def __init__(self) -> None:
        self.seed = broker_config.new_signing_seed()
        self.service_password, self.system_password = secrets.token_hex(), secrets.token_hex()

    def settings(self, ports: list[int]) -> dict[str, str]:
        def urls(user: str, password: str) -> str:
            return ",".join(f"nats://{user}:{password}@127.0.0.1:{port}" for port in ports)

        return {
            "nats_url": urls(broker_config.SERVICE_USER, self.service_password),
            "nats_system_url": urls(broker_config.SYSTEM_USER, self.system_password),
            "signing_seed": self.seed,
        }


async def _clusters(nodes: int, to_last: Link | None, closed_port: int) -> list[dict[str, object]]:
    """Each node's `cluster` block. No node tells its address, or others could go round a link."""
    ports = [free_port() for _ in range(nodes)]

    async def route(own: int, other: int) -> str:
        link = to_last if ports[-1] in (own, other) else None
        return f"nats://127.0.0.1:{await _across(link, other)}"

    return [
        {
            "name": "drill",
            "listen": f"127.0.0.1:{own}",
            "routes": [await route(own, other) for other in ports if other != own],
            "advertise": f"127.0.0.1:{closed_port}",
            "no_advertise": True,
        }
        for own in ports
    ]


async def _across(link: Link | None, port: int) -> int:
    return await link.to(port) if link else port


async def _create_databases(postgres: LocalPostgres) -> None:
    connection = await asyncpg.connect(f"{postgres.url}/postgres")
    for service in Service:
        await connection.execute(f"CREATE DATABASE {service}")
    await connection.close()
