"""The platform as it runs in production: replicas, PostgreSQL and a cluster of brokers."""

import asyncio
import json
import secrets
from collections.abc import AsyncIterator, Mapping
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import asyncpg

from hearthbeat_cli.nats_server import find_or_install
from hearthbeat_cli.operator import Service
from hearthbeat_ingest.broker import config as broker_config
from tests.drill.parts import Process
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

    @property
    def processes(self) -> list[Process]:
        return [*self.nodes, *(each for group in self.replicas.values() for each in group)]


@asynccontextmanager
async def installed(
    folder: Path, *, nodes: int, replicas: int, env: Mapping[str, str] | None = None
) -> AsyncIterator[Installation]:
    mqtt_ports = [free_port() for _ in range(nodes)]
    brokers, settings = _brokers(folder, mqtt_ports)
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

    def replica(service: Service, index: int) -> Process:
        port = grpc_ports[service][index]
        own = {
            "database_url": f"{postgres.url}/{service}",
            "grpc_bind": f"127.0.0.1:{port}",
            "http_port": str(http_ports[index]),
        }
        variables = {f"HEARTHBEAT_{key.upper()}": value for key, value in (settings | own).items()}
        command = [*HEARTHBEAT, "serve", service]
        return Process(f"{service}-{index + 1}", folder, command, variables | dict(env or {}), port)

    with LocalPostgres() as postgres, ExitStack() as stack:
        installation = Installation(
            postgres,
            brokers,
            {
                service: [replica(service, index) for index in range(replicas)]
                for service in Service
            },
            mqtt_ports,
            [f"http://127.0.0.1:{port}" for port in http_ports],
            settings,
        )
        await _create_databases(postgres)
        # All at once and in no order, as pods start.
        async with asyncio.TaskGroup() as tasks:
            for process in installation.processes:
                tasks.create_task(stack.enter_context(process).start())
        yield installation


def _brokers(folder: Path, mqtt_ports: list[int]) -> tuple[list[Process], dict[str, str]]:
    """The nodes, and the settings that reach them."""
    seed = broker_config.new_signing_seed()
    service_password, system_password = secrets.token_hex(), secrets.token_hex()
    ports, route_ports = ([free_port() for _ in mqtt_ports] for _ in range(2))
    nodes = []
    for index, port in enumerate(ports):
        name = f"nats-{index + 1}"
        config = broker_config.broker_config(
            service_password=service_password,
            system_password=system_password,
            issuer=broker_config.issuer_of(seed),
            listen=f"127.0.0.1:{port}",
            mqtt_listen=f"127.0.0.1:{mqtt_ports[index]}",
            store_dir=str(folder / name),
            server_name=name,
        )
        if len(ports) > 1:
            config["cluster"] = {
                "name": "drill",
                "listen": f"127.0.0.1:{route_ports[index]}",
                "routes": [f"nats://127.0.0.1:{route}" for route in route_ports],
            }
        path = folder / f"{name}.json"
        path.write_text(json.dumps(config, ensure_ascii=False))
        nodes.append(Process(name, folder, [find_or_install(), "-c", path], port=port))

    def urls(user: str, password: str) -> str:
        return ",".join(f"nats://{user}:{password}@127.0.0.1:{port}" for port in ports)

    return nodes, {
        "nats_url": urls(broker_config.SERVICE_USER, service_password),
        "nats_system_url": urls(broker_config.SYSTEM_USER, system_password),
        "signing_seed": seed,
    }


async def _create_databases(postgres: LocalPostgres) -> None:
    connection = await asyncpg.connect(f"{postgres.url}/postgres")
    for service in Service:
        await connection.execute(f"CREATE DATABASE {service}")
    await connection.close()
