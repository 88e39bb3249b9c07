"""The chart, installed on the stand-in node with PostgreSQL and with TLS on every link."""

import ssl
from contextlib import contextmanager

import httpx
import paho.mqtt.client as paho

from tests.deploy.chart import SERVICES, render, secret_values
from tests.deploy.node import Node, new_address
from tests.deploy.tools import certificate
from tests.support.platform import Api
from tests.support.processes import free_port
from tests.support.waiting import wait_for
from tests.upgrades.postgres import new_database

GRPC_NAME = "hearthbeat.internal"


class Installation(Node):
    """Its broker is the caller's to start, at `broker_address`."""

    def __init__(self, folder, postgres_url, *, official_chart, database_ca=None):
        mqtt_port = free_port()
        self.broker_address, self.secrets = new_address(), secret_values()
        own_broker = {"hosts": [self.broker_address], "replicas": 1}
        self.ports = {name: free_port() for name in ("http", "grpc", "health")}
        values = {
            "secrets": {"existingSecret": "own"},
            "databases": {"values": {name: new_database(postgres_url) for name in SERVICES}},
            "mqtt": {"host": self.broker_address, "port": mqtt_port, "plainPort": mqtt_port},
            "broker": {"port": free_port(), "partitions": 2}
            | ({} if official_chart else own_broker),
            "ports": self.ports,
            "tls": {
                "mqtt": {"existingSecret": "broker-tls"},
                "nats": {"existingSecret": "broker-tls"},
                "grpc": {"existingSecret": "grpc-tls", "serverName": GRPC_NAME},
            },
        }
        self.broker_ca, self.grpc_ca = folder / "broker/tls.crt", folder / "grpc/tls.crt"
        own = {
            "own": self.secrets,
            "broker-tls": certificate(self.broker_ca.parent, f"IP:{self.broker_address}"),
            "grpc-tls": certificate(self.grpc_ca.parent, f"DNS:{GRPC_NAME}"),
        }
        if database_ca:
            values["tls"]["database"] = {"existingSecret": "database-ca"}
            own["database-ca"] = {"ca.crt": database_ca.read_text()}
        secrets = {("Secret", name): {"stringData": data} for name, data in own.items()}
        super().__init__(folder, render(values) | secrets)

    def replica(self, service):
        return self.start(self.objects["Deployment", f"hearthbeat-{service}"]["spec"]["template"])

    def start_services(self, *more):
        """Migrate, then start a pod of each service and of `more`, all at once, and sign in."""
        job = self.objects["Job", "hearthbeat-migrate"]["spec"]["template"]
        for step in [self.start(job, index) for index in range(len(job["spec"]["containers"]))]:
            assert step.process.wait(120) == 0, step.log.read_text()
        for pod in [self.replica(service) for service in (*SERVICES, *more)]:
            pod.until_ready()
        url = f"http://{self.ready('gateway')[0].address}:{self.ports['http']}"
        staff = {"email": "admin@hearthbeat.local", "password": self.secrets["STAFF_PASSWORD"]}
        self.token = httpx.post(f"{url}/sessions", json=staff, timeout=40).json()["token"]
        self.api = self.enter_context(Api(url, self.token))
        self.home = self.api.new_home()

    def ready(self, service):
        return [pod for pod in self.pods if pod.ready and pod.container["name"] == service]

    @contextmanager
    def device_online(self, *, tls=True):
        """Yields a device once it reads online, having connected as the API told it to."""
        device = self.api.new_device(self.home, "generic", "Boiler")
        mqtt, url = device["mqtt"], httpx.URL(device["mqtt"]["url" if tls else "plainUrl"])
        assert url.scheme == ("mqtts" if tls else "mqtt")
        client = paho.Client(paho.CallbackAPIVersion.VERSION2, mqtt["clientId"])
        client.username_pw_set(mqtt["username"], mqtt["password"])
        if tls:
            client.tls_set_context(ssl.create_default_context(cafile=self.broker_ca))
        client.reconnect_delay_set(2, 2)
        client.on_connect = lambda *_: client.publish(f"{mqtt['topicPrefix']}/telemetry", "{}")
        client.connect_async(url.host, url.port)
        client.loop_start()
        try:
            wait_for(lambda: self.api.read(f"/devices/{device['id']}")["status"] == "online")
            yield device
        finally:
            client.disconnect()
            client.loop_stop()
