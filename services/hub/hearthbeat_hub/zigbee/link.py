"""Makes the links for `--zigbee2mqtt URL`."""

from collections.abc import Sequence

from hearthbeat_hub.link import Link, MqttLink, client_id
from hearthbeat_hub.zigbee.driver import Driver
from hearthbeat_mqtt.client import Broker

USUAL_BASE = "zigbee2mqtt"


def links(urls: Sequence[str], hub_id: str) -> list[Link]:
    if any(url.strip().lower().startswith(("http://", "https://")) for url in urls):
        raise ValueError(
            "that is a web page. Give its broker, mqtt://HOST:PORT, which is `mqtt: server:` "
            "in Zigbee2MQTT's configuration.yaml"
        )
    brokers = [Broker.parse(url) for url in urls]
    bases = [broker.path or USUAL_BASE for broker in brokers]
    made: list[Link] = []
    for broker, base in zip(brokers, bases, strict=True):
        name = f"Zigbee2MQTT at {broker.place}" + ("" if base == USUAL_BASE else f"/{base}")
        driver = Driver(base, kept_as=base if bases.count(base) == 1 else f"{broker.place}/{base}")
        made.append(MqttLink(name, driver, broker, client_id(hub_id, name if made else None)))
    return made
