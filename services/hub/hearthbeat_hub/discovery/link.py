"""Makes the links for `--mqtt URL`."""

from collections.abc import Sequence

from hearthbeat_hub.discovery.driver import USUAL_PREFIX, Driver
from hearthbeat_hub.link import Link, MqttLink, client_id
from hearthbeat_mqtt.client import Broker


def links(urls: Sequence[str], hub_id: str) -> list[Link]:
    brokers = [Broker.parse(url) for url in urls]
    made: list[Link] = []
    for broker in brokers:
        name = f"MQTT at {broker.place}"
        # A lone broker may move to another address, and its devices are still the same.
        driver = Driver(broker.path or USUAL_PREFIX, kept_as=broker.place * (len(brokers) > 1))
        made.append(MqttLink(name, driver, broker, client_id(hub_id, name), searches=True))
    return made
