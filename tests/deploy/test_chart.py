import json
import re

import pytest

from deploy.broker_files import broker_files
from tests.deploy.chart import (
    LEAST,
    SERVICES,
    everything,
    of_kind,
    render,
    secret_values,
    selects,
    settings_of,
)
from tests.deploy.tools import CHART, ROOT, documents, run


@pytest.fixture(scope="module")
def full():
    return render(everything())


def pod(objects, service):
    return objects["Deployment", f"hearthbeat-{service}"]["spec"]["template"]


def variables(objects, service):
    return {
        v["name"]: v.get("value") for v in pod(objects, service)["spec"]["containers"][0]["env"]
    }


@pytest.mark.parametrize(
    "values", [{}, LEAST, everything()], ids=["default", "least", "everything"]
)
def test_helm_lint_passes(values):
    printed = run("helm", "lint", "--strict", CHART, "--values", "-", input=json.dumps(values))
    assert "0 chart(s) failed" in printed


def test_the_brokers_files_are_those_that_make_broker_files_writes():
    for path, text in broker_files().items():
        assert path.read_text() == text


def test_the_official_chart_is_given_the_same_broker_as_one_that_you_bring():
    def broker(values):
        return render(LEAST | values)["ConfigMap", "hearthbeat-broker"]["data"]

    text = broker({"broker": {"hosts": ["nats"]}})["nats.conf"]
    own = json.loads(re.sub(r"(?<=: )(\$\w+)", r'"<< \1 >>"', text))
    del own["server_name"], own["listen"], own["mqtt"]["listen"], own["jetstream"]["store_dir"]
    [official] = documents(broker({})["nats-values.yaml"])
    config = official["config"]
    assert config["merge"] | {part: config[part]["merge"] for part in ("mqtt", "jetstream")} == own
    assert set(official["container"]["env"]) == set(re.findall(r"\$(NATS_\w+)", text))


def test_the_chart_has_the_projects_version():
    [chart] = documents((CHART / "Chart.yaml").read_text())
    assert f'\nversion = "{chart["appVersion"]}"\n' in (ROOT / "pyproject.toml").read_text()


@pytest.mark.parametrize("service", SERVICES)
def test_every_variable_is_one_that_the_service_reads(full, service):
    known = {f"HEARTHBEAT_{name.upper()}" for name in settings_of(service).model_fields}
    given = {name for name in variables(full, service) if name.startswith("HEARTHBEAT_")}
    assert given - known <= {"HEARTHBEAT_LOG_LEVEL"}


def test_secrets_stand_only_in_secrets_and_only_ingest_gets_the_brokers_keys():
    values = everything()
    objects = render(values)
    public = json.dumps([found for (kind, _), found in objects.items() if kind != "Secret"])
    for secret in (*values["secrets"]["values"].values(), *values["databases"]["values"].values()):
        assert secret not in public
    for key in ("NATS_SIGNING_SEED", "NATS_SYSTEM_PASSWORD"):
        assert [name for name in SERVICES if key in json.dumps(pod(objects, name))] == ["ingest"]
    assert of_kind(render(LEAST), "Secret") == []


def test_a_service_is_open_to_just_those_that_have_its_address(full):
    for called in SERVICES[:-1]:
        policy = full["NetworkPolicy", f"hearthbeat-{called}"]["spec"]
        assert selects(policy["podSelector"]["matchLabels"], pod(full, called))
        [rule] = policy["ingress"]
        peers = [
            peer["podSelector"]["matchLabels"] for peer in rule["from"] if "podSelector" in peer
        ]
        let_in = {s for s in SERVICES if any(selects(peer, pod(full, s)) for peer in peers)}
        assert let_in == {s for s in SERVICES if f"{called}_address" in settings_of(s).model_fields}
        assert rule["ports"] == [{"port": 50051}]


def test_plain_mqtt_beside_tls_is_a_second_port_and_only_when_asked_for(full):
    def ports_and_broker(objects):
        ports = objects["Service", "hearthbeat-mqtt"]["spec"]["ports"]
        [official] = documents(
            objects["ConfigMap", "hearthbeat-broker"]["data"]["nats-values.yaml"]
        )
        plain_url = variables(objects, "ingest").get("HEARTHBEAT_MQTT_PLAIN_URL")
        return (
            [p["port"] for p in ports],
            official["config"]["merge"].get("allow_non_tls"),
            plain_url,
        )

    assert ports_and_broker(full) == ([8883, 1883], True, "mqtt://mqtt.example.org:1883")
    assert ports_and_broker(render(everything() | LEAST)) == (
        [8883],
        None,
        None,
    )


def test_each_budget_and_autoscaler_covers_one_service(full):
    for service in SERVICES:
        name = f"hearthbeat-{service}"
        labels = full["PodDisruptionBudget", name]["spec"]["selector"]["matchLabels"]
        assert [other for other in SERVICES if selects(labels, pod(full, other))] == [service]
        assert full["HorizontalPodAutoscaler", name]["spec"]["scaleTargetRef"]["name"] == name
        assert "replicas" not in full["Deployment", name]["spec"]


def test_one_services_values_override_the_defaults_even_with_zero_and_false():
    own = {"replicas": 0, "autoscaling": {"enabled": False}, "env": {"HEARTHBEAT_MIGRATE": True}}
    defaults = {"autoscaling": {"enabled": True}, "env": {"LARGE": 10_000_000, "CODE": "007"}}
    objects = render(LEAST | {"defaults": defaults, "services": {"ingest": own}})
    assert objects["Deployment", "hearthbeat-ingest"]["spec"]["replicas"] == 0
    assert len(of_kind(objects, "HorizontalPodAutoscaler")) == 3
    wanted = {"HEARTHBEAT_MIGRATE": "true", "LARGE": "10000000", "CODE": "007"}
    assert wanted.items() <= variables(objects, "ingest").items()
    assert variables(objects, "gateway")["HEARTHBEAT_MIGRATE"] == "false"


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"mqtt": {}}, "Set mqtt.host"),
        ({"mqtt": {"host": "mqtts://a.test"}}, "/mqtt/host"),
        ({"secrets": {}}, "secrets.existingSecret or secrets.values"),
        ({"secrets": {"existingSecret": "a", "values": secret_values()}}, "Set either secrets"),
        ({"databases": {"values": {"ingest": "postgresql://db/a"}}}, "missing properties"),
        ({"secrets": {"values": secret_values() | {"NATS_SYSTEM_PASSWORD": "1" * 20}}}, "PASSWORD"),
        ({"services": {"ingest": {"replica": 3}}}, "'replica' not allowed"),
        ({"broker": {"partitions": 17}}, "/broker/partitions"),
        ({"defaults": {"autoscaling": {"enabled": True, "minReplicas": 9}}}, "above maxReplicas"),
    ],
)
def test_wrong_values_are_refused_by_name(values, cause):
    with pytest.raises(AssertionError, match=cause):
        render(LEAST | values)
