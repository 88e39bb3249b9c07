"""Renders the chart."""

import json
from importlib import import_module

from deploy.new_secrets import new_secrets
from hearthbeat_cli.operating.service_names import Service
from tests.deploy.tools import CHART, documents, run

SERVICES = [service.value for service in Service]
NAMESPACE = "home"
LEAST = {
    "secrets": {"existingSecret": "own-secrets"},
    "databases": {"existingSecret": "own-databases"},
    "mqtt": {"host": "mqtt.example.org"},
}


def secret_values():
    secrets = new_secrets()
    del secrets["POSTGRES_PASSWORD"]
    return secrets


def everything():
    """Values that turn on all that needs no operator."""
    peers = [{"namespaceSelector": {"matchLabels": {"team": "apps"}}}]
    return LEAST | {
        "image": {"pullSecrets": ["pull"]},
        "secrets": {"values": secret_values()},
        "databases": {"values": {name: f"postgresql://u:p@db/{name}" for name in SERVICES}},
        "mqtt": LEAST["mqtt"] | {"plainPort": 1883},
        "tls": {
            link: {"existingSecret": f"{link}-tls"} for link in ("mqtt", "grpc", "nats", "database")
        },
        "http": {
            "trustedProxies": ["10.0.0.0/8"],
            "ingress": {"enabled": True, "className": "a", "host": "a.test", "tlsSecret": "a"},
        },
        "networkPolicy": {"httpFrom": peers, "mqttFrom": peers, "grpcFrom": peers},
        "telemetry": {"endpoint": "http://collector:4318"},
        "defaults": {
            "autoscaling": {"enabled": True},
            "env": {"A": 1, "B": {"valueFrom": {"configMapKeyRef": {"name": "b", "key": "b"}}}},
            "podAnnotations": {"a": "b"},
            "nodeSelector": {"a": "b"},
            "tolerations": [{"key": "a", "operator": "Exists"}],
        },
    }


def render(values, chart=CHART, release="hearthbeat"):
    """The objects, by kind and name."""
    options = ["--namespace", NAMESPACE, "--skip-tests", "--values", "-"]
    text = run("helm", "template", release, chart, *options, input=json.dumps(values))
    return {(found["kind"], found["metadata"]["name"]): found for found in documents(text)}


def of_kind(objects, *kinds):
    return [found for (kind, _), found in objects.items() if kind in kinds]


def selects(labels, template):
    return labels.items() <= template["metadata"]["labels"].items()


def settings_of(service):
    return import_module(f"hearthbeat_{service}.settings").Settings
