"""Stands in for the kubelet and the cluster's DNS, with no container engine.

A container becomes a process, with the arguments, variables and files of its manifest. Only three
things are rewritten: a wildcard address becomes the pod's own on loopback, a mount's path moves
under the pod's folder, and names are looked up here.
"""

import base64
import os
import re
import socket
import socketserver
import struct
import threading
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from subprocess import Popen

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from hearthbeat_cli.operating.nats_server import find_or_install
from tests.deploy.chart import NAMESPACE, of_kind, selects
from tests.support.platform import HEARTHBEAT
from tests.support.processes import child
from tests.support.waiting import wait_for

_hosts = count(1)


def new_address():
    return f"127.77.{os.getpid() % 256}.{next(_hosts)}"


@dataclass
class Pod:
    template: dict
    container: dict
    address: str
    process: Popen
    log: Path
    ready: bool = False

    def port(self, name):
        [port] = (p["containerPort"] for p in self.container["ports"] if p["name"] == name)
        return port

    def passes(self, probe):
        """As the kubelet asks: without TLS."""
        assert self.process.poll() is None, self.log.read_text()
        asked = self.container[probe]["grpc"]
        request = health_pb2.HealthCheckRequest(service=asked.get("service", ""))
        target, direct = f"{self.address}:{asked['port']}", [("grpc.enable_http_proxy", 0)]
        with grpc.insecure_channel(target, direct) as channel, suppress(grpc.RpcError):
            answer = health_pb2_grpc.HealthStub(channel).Check(request, timeout=5)
            return answer.status == health_pb2.HealthCheckResponse.SERVING
        return False

    def until_ready(self):
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            wait_for(lambda probe=probe: self.passes(probe), timeout=120, interval=0.3)
        self.ready = True
        return self

    def delete(self):
        self.ready = False
        self.process.terminate()


class Node(ExitStack):
    def __init__(self, folder, objects):
        super().__init__()
        self.folder, self.objects, self.pods = folder, objects, []
        self.aliases = {}
        """Addresses for the names that programs look up with the system's resolver."""
        dns = self.enter_context(socketserver.UDPServer(("127.0.0.1", 0), self._answer))
        threading.Thread(target=dns.serve_forever).start()
        self.callback(dns.shutdown)
        self._dns = f"dns://127.0.0.1:{dns.server_address[1]}/"

    def start(self, template, index=0, name=None, address=None):
        container, address = template["spec"]["containers"][index], address or new_address()
        root = self.folder / address
        mounts = {mount["mountPath"]: mount["name"] for mount in container.get("volumeMounts", [])}
        moved = {path: f"{root}{path}" for path in mounts} | self.aliases
        moved |= {"0.0.0.0": address, "[::]": address, "dns:///": self._dns}
        pattern = "|".join(map(re.escape, sorted(moved, key=len, reverse=True)))

        def local(text):
            return re.sub(pattern, lambda match: moved[match[0]], text)

        root.mkdir()
        volumes = {volume["name"]: volume for volume in template["spec"].get("volumes", [])}
        for path, volume in mounts.items():
            Path(moved[path]).mkdir(parents=True)
            for file, text in self._files(volumes[volume], local).items():
                Path(moved[path], file).write_text(text)
        env = self._environment(container, name or container["name"], local)
        program = [find_or_install()] if container["name"] == "nats" else HEARTHBEAT
        command = [*program, *map(local, container["args"])]
        with (root / "log").open("w") as log:
            process = self.enter_context(child(command, env=env, cwd=root, stdout=log, stderr=log))
        self.pods.append(Pod(template, container, address, process, root / "log"))
        return self.pods[-1]

    def _data(self, kind, name):
        found = self.objects[kind, name]
        if kind == "ConfigMap":
            return found["data"]
        stored = {key: base64.b64decode(v).decode() for key, v in found.get("data", {}).items()}
        return stored | found.get("stringData", {})

    def _files(self, volume, local):
        if source := volume.get("configMap"):
            return {k: local(text) for k, text in self._data("ConfigMap", source["name"]).items()}
        if source := volume.get("secret"):
            data = self._data("Secret", source["secretName"])
            return {item["path"]: data[item["key"]] for item in source.get("items", [])} or data
        return {}

    def _environment(self, container, pod_name, local):
        env = {}
        for variable in container["env"]:
            match variable:
                case {"name": name, "value": value}:
                    env[name] = re.sub(r"\$\((\w+)\)", lambda known: env[known[1]], local(value))
                case {"name": name, "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}:
                    env[name] = pod_name
                case _:
                    source = variable["valueFrom"]["secretKeyRef"]
                    data = self._data("Secret", source["name"])
                    if source["key"] in data or not source.get("optional"):
                        env[variable["name"]] = data[source["key"]]
        return env

    def _addresses(self, name):
        return [
            pod.address
            for service in of_kind(self.objects, "Service")
            if name == f"{service['metadata']['name']}.{NAMESPACE}.svc.cluster.local"
            and service["spec"].get("clusterIP") == "None"
            for pod in self.pods
            if pod.process.poll() is None
            and (pod.ready or service["spec"].get("publishNotReadyAddresses"))
            and selects(service["spec"]["selector"], pod.template)
        ]

    def _answer(self, request, client, _server):
        """A DNS answer with the A records of a headless Service."""
        query, link = request
        end, labels = 12, []
        while size := query[end]:
            labels.append(query[end + 1 : end + 1 + size].decode().lower())
            end += 1 + size
        found = self._addresses(".".join(labels)) if query[end + 1 : end + 3] == b"\0\1" else []
        record = struct.pack("!3HIH", 0xC00C, 1, 1, 0, 4)
        head = query[:2] + struct.pack("!5H", 0x8580, 1, len(found), 0, 0)
        records = b"".join(record + socket.inet_aton(address) for address in found)
        link.sendto(head + query[12 : end + 5] + records, client)
