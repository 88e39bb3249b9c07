"""The services on the three nodes that the official NATS chart makes of our values.

That chart is not part of the project, so only `make nats-chart NATS_CHART=FOLDER` runs this.
"""

import os

from tests.deploy.chart import of_kind, render, selects
from tests.deploy.installation import Installation
from tests.deploy.node import new_address
from tests.deploy.tools import documents


def test_a_device_reads_online_through_the_official_charts_cluster(tmp_path, postgres_url):
    with Installation(tmp_path, postgres_url, official_chart=True) as installed:
        ours = installed.objects
        [values] = documents(ours["ConfigMap", "hearthbeat-broker"]["data"]["nats-values.yaml"])
        theirs = render(values, os.environ["NATS_CHART"], "any-name")
        [nodes] = (found["spec"] for found in of_kind(theirs, "StatefulSet"))
        pod = nodes["template"]
        assert ("Service", "hearthbeat-nats") in theirs
        assert selects(ours["Service", "hearthbeat-mqtt"]["spec"]["selector"], pod)
        policy = ours["NetworkPolicy", "hearthbeat-nats"]["spec"]
        assert selects(policy["podSelector"]["matchLabels"], pod)
        assert "mqtt" in [port["name"] for port in pod["spec"]["containers"][0]["ports"]]

        # Its listeners name no address, and would take every one of this machine's.
        local = {"merge": {"host": "0.0.0.0"}}
        values["config"]["merge"]["host"] = "0.0.0.0"
        values["config"]["mqtt"]["merge"] |= local["merge"]
        values["config"]["cluster"] |= local
        ours |= render(values, os.environ["NATS_CHART"], "any-name")
        pod["spec"]["volumes"] += [claim["metadata"] for claim in nodes["volumeClaimTemplates"]]
        addresses = [installed.broker_address, new_address(), new_address()]
        names = [f"hearthbeat-nats-{index}" for index in range(nodes["replicas"])]
        installed.aliases["@hearthbeat-nats:"] = f"@{addresses[0]}:"
        for name, address in zip(names, addresses, strict=True):
            installed.aliases[f"{name}.hearthbeat-nats-headless"] = address
        for name, address in zip(names, addresses, strict=True):
            installed.start(pod, name=name, address=address)
        installed.start_services()
        with installed.device_online() as device:
            assert installed.api.read(f"/devices/{device['id']}")["connected"]
