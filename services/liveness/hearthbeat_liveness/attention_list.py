"""Collects a home's list of what needs attention. The rules are in `core/attention.py`."""

from typing import TYPE_CHECKING

from hearthbeat.ingest.v1.ingest_pb2 import GetDevicesRequest, GetHubRequest
from hearthbeat_liveness.core import attention
from hearthbeat_liveness.core.route import troubles
from hearthbeat_liveness.core.thing import HUB, OF_THE_HUB, node_of
from hearthbeat_liveness.store import routes, things
from hearthbeat_liveness.store.home import Store

if TYPE_CHECKING:
    from hearthbeat.ingest.v1.ingest_pb2_grpc import IngestServiceAsyncStub


async def of_home(
    store: Store, ingest: "IngestServiceAsyncStub", home_id: str
) -> list[attention.Concern]:
    now = store.now()
    async with store.read() as connection:
        present = await things.of_home(connection, home_id, things.PRESENT)
        its_routes = await routes.of_home(connection, home_id)
    found = [concern for thing in present for concern in attention.of_thing(thing, now)]
    hub_is_offline = any(route.id == HUB and route.offline_since for route in its_routes)
    troubled = [route for route in its_routes if troubles(route, now)]
    if of_nodes := {id: route for route in troubled if (id := node_of(route.id))}:
        for node in (await ingest.GetDevices(GetDevicesRequest(ids=of_nodes))).items:
            if node.property_id == home_id:
                found += attention.of_device(of_nodes[node.id], node.id, node.name, now)
    for route in (route for route in troubled if not node_of(route.id)):
        if route.id.startswith(OF_THE_HUB) and hub_is_offline:
            continue
        if route.id == HUB or route.id.startswith(OF_THE_HUB):
            hub = (await ingest.GetHub(GetHubRequest(property_id=home_id))).device
            found += attention.of_device(route, hub.id, hub.name, now)
        else:
            found += attention.of_connector(route, present, now)
    return found
