import re
from pathlib import Path

from tests.deploy.chart import LEAST, render
from tests.deploy.tools import CHART, ROOT, documents, run

RULES = CHART / "files/alerts.yaml"
CASES = Path(__file__).with_name("alert-cases.yaml")
INSTRUMENT = re.compile(r'create_(\w+)\(\s*"([\w.]+)"([^)]*"s")?')
SUFFIXES = {"counter": "_total", "histogram": "_count"}


def alerts():
    return {rule["alert"] for rule in documents(RULES.read_text())[0]["groups"][0]["rules"]}


def test_each_alert_fires_when_it_should_and_not_otherwise():
    assert "SUCCESS" in run("promtool", "check", "rules", RULES)
    assert "SUCCESS" in run("promtool", "test", "rules", CASES)
    assert set(re.findall(r'alertname="(\w+)"', CASES.read_text())) == alerts()


def test_the_rules_use_only_metrics_that_the_services_have():
    source = "".join(path.read_text() for path in (ROOT / "services").rglob("*.py"))
    exported = {
        name.replace(".", "_") + "_seconds" * bool(seconds) + SUFFIXES.get(kind, "")
        for kind, name, seconds in INSTRUMENT.findall(source)
    }
    assert set(re.findall(r"\b(?:hearthbeat|http_server)_\w+", RULES.read_text())) <= exported


def test_the_manual_lists_every_alert():
    page = (ROOT / "docs/maker/kubernetes.md").read_text()
    assert set(re.findall(r"`(Hearthbeat\w+)`", page)) == alerts()


def test_the_chart_hands_the_same_rules_to_the_prometheus_operator():
    objects = render(LEAST | {"alerts": {"enabled": True, "labels": {"release": "monitoring"}}})
    rule = objects["PrometheusRule", "hearthbeat-alerts"]
    assert [rule["spec"]] == documents(RULES.read_text())
    assert rule["metadata"]["labels"]["release"] == "monitoring"
