"""`helm install` against a real kube-apiserver. No controller or kubelet runs, so no pod does."""

import json
import ssl
from contextlib import ExitStack, suppress
from subprocess import PIPE, STDOUT

import httpx
import pytest

from tests.deploy.chart import LEAST, NAMESPACE, SERVICES, everything
from tests.deploy.tools import CHART, certificate, run, tool
from tests.support.processes import child, free_port
from tests.support.waiting import wait_for

TOKEN = "for-this-test"
JOB = f"/apis/batch/v1/namespaces/{NAMESPACE}/jobs/hearthbeat-migrate"
DEPLOYMENTS = f"/apis/apps/v1/namespaces/{NAMESPACE}/deployments"
CORE = f"/api/v1/namespaces/{NAMESPACE}"


@pytest.fixture
def kubernetes(tmp_path):
    """A client of the server, whose kubeconfig is in `tmp_path`."""
    certificate(tmp_path / "tls", "IP:127.0.0.1")
    cert, key = tmp_path / "tls/tls.crt", tmp_path / "tls/tls.key"
    (tmp_path / "tokens").write_text(f"{TOKEN},admin,1,system:masters\n")
    store, peers, port = free_port(), free_port(), free_port()
    url, store_url = f"https://127.0.0.1:{port}", f"http://127.0.0.1:{store}"
    etcd = [
        tool("etcd"),
        f"--data-dir={tmp_path}/etcd",
        f"--listen-client-urls={store_url}",
        f"--advertise-client-urls={store_url}",
        f"--listen-peer-urls=http://127.0.0.1:{peers}",
    ]
    server = [
        tool("kube-apiserver"),
        f"--etcd-servers={store_url}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--secure-port={port}",
        f"--tls-cert-file={cert}",
        f"--tls-private-key-file={key}",
        f"--token-auth-file={tmp_path}/tokens",
        f"--service-account-issuer={url}",
        f"--service-account-key-file={cert}",
        f"--service-account-signing-key-file={key}",
        "--service-cluster-ip-range=10.0.0.0/24",
    ]
    kubeconfig = {
        "clusters": [{"name": "a", "cluster": {"server": url, "certificate-authority": str(cert)}}],
        "users": [{"name": "a", "user": {"token": TOKEN}}],
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "current-context": "a",
    }
    (tmp_path / "kubeconfig").write_text(json.dumps(kubeconfig))
    with ExitStack() as stack:
        stack.enter_context(child(etcd, store))
        process = stack.enter_context(child(server, port))
        stack.callback(process.kill)  # Its graceful stop is slow.
        trust, headers = (
            ssl.create_default_context(cafile=cert),
            {"Authorization": f"Bearer {TOKEN}"},
        )
        api = httpx.Client(base_url=url, verify=trust, headers=headers, timeout=60, trust_env=False)
        stack.enter_context(api)

        def ready():
            assert process.poll() is None
            with suppress(httpx.TransportError):
                return api.get("/readyz").is_success

        wait_for(ready, timeout=120, interval=0.5)
        strict = {"pod-security.kubernetes.io/enforce": "restricted"}
        create(api, "/api/v1/namespaces", {"metadata": {"name": NAMESPACE, "labels": strict}})
        create(api, f"{CORE}/serviceaccounts", {"metadata": {"name": "default"}})
        yield api


def create(api, path, body, **params):
    answer = api.post(path, json=body, params=params)
    assert answer.is_success, answer.text


def admit_pod(api, owner):
    pod = {"metadata": {"name": "trial"}, "spec": owner["spec"]["template"]["spec"]}
    create(api, f"{CORE}/pods", pod, dryRun="All")


def finish(api, job):
    """As the job controller would."""
    now = job["metadata"]["creationTimestamp"]
    conditions = [{"type": kind, "status": "True"} for kind in ("SuccessCriteriaMet", "Complete")]
    status = {"startTime": now, "completionTime": now, "succeeded": 1, "conditions": conditions}
    api.put(f"{JOB}/status", json=job | {"status": status}).raise_for_status()


def test_the_chart_installs_and_upgrades_each_time_after_its_migration(kubernetes, tmp_path):
    api, values = kubernetes, tmp_path / "values.json"
    where = ["--kubeconfig", tmp_path / "kubeconfig", "--namespace", NAMESPACE]
    upgrade = [
        tool("helm"),
        "upgrade",
        "--install",
        "hearthbeat",
        CHART,
        "--values",
        values,
        *where,
    ]

    def deployments():
        return api.get(DEPLOYMENTS).json()["items"]

    for chosen in (everything(), LEAST | {"broker": {"hosts": ["nats.example.org"]}}):
        values.write_text(json.dumps(chosen))
        before = deployments()
        with child(upgrade, stdout=PIPE, stderr=STDOUT, text=True) as helm:
            wait_for(lambda: helm.poll() is not None or api.get(JOB).is_success)
            assert helm.poll() is None, helm.stdout.read()
            assert deployments() == before
            job = api.get(JOB).json()
            admit_pod(api, job)
            if "values" in chosen["databases"]:
                assert api.get(f"{CORE}/secrets/hearthbeat-migrate").is_success
            finish(api, job)
            printed, _ = helm.communicate(timeout=120)
        assert helm.returncode == 0, printed
        assert len(deployments()) == len(SERVICES)
        for deployment in deployments():
            admit_pod(api, deployment)

    run("helm", "uninstall", "hearthbeat", *where)
    assert deployments() == api.get(f"{CORE}/secrets").json()["items"] == []
