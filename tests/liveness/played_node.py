"""A node that the test plays step by step, with ingest's word of where it is."""

import json
from itertools import count

from hearthbeat.common.v1 import common_pb2 as common
from hearthbeat.ingest.v1 import ingest_pb2 as ingest
from hearthbeat_chassis.times import to_timestamp
from hearthbeat_liveness.hub_message_parser import FROM_HUB
from hearthbeat_liveness.node_route import Receiver
from hearthbeat_streams.hub_batch import FromHub

_ids = count()


def switch(address="output", **more):
    basics = {"name": address, "capabilities": ["switch"], "fields": ["switch.on"]}
    return {"address": address, **basics, **more}


class PlayedNode:
    """`sent` has what the platform sent to any device, as `(device id, message)`."""

    def __init__(self, played, sent, id, home):
        self.played, self.sent, self.id = played, sent, id
        self.device = played.ingest.devices[id] = ingest.Device(
            id=id,
            name=f"Device {id}",
            property_id=home,
            kind=ingest.DEVICE_KIND_NODE,
            status=common.STATUS_ONLINE,
        )

    def got(self, type):
        return [message for id, message in self.sent if (id, message.type) == (self.id, type)]

    def message(self, type, **fields):
        text = json.dumps({"type": type, "id": f"m{next(_ids)}"} | fields)
        return FromHub(self.id, self._tick(), FROM_HUB.validate_json(text))

    async def deliver(self, *batch):
        await Receiver(self.played.store, self.played.ingest).receive(batch)

    async def says(self, type, **fields):
        await self.deliver(self.message(type, **fields))

    async def lists(self, *things, **fields):
        await self.says("inventory", part=0, parts=1, things=things, **fields)

    async def reports(self, address, state, **more):
        await self.says("states", reports=[{"address": address, "state": state, **more}])

    async def becomes(self, status):
        self.device.status = common.Status.Value(f"STATUS_{status.upper()}")
        at = to_timestamp(self._tick())
        await self.played.announce(ingest.DeviceStatusChanged(device=self.device, at=at))

    def claimed(self, home):
        """Ingest knows at once. The test announces the event when it likes."""
        at = to_timestamp(self._tick())
        self.device.property_id = home
        self.device.claimed_at.CopyFrom(at)
        return ingest.DeviceClaimed(property_id=home, device_id=self.id, at=at, device=self.device)

    def released(self):
        home, self.device.property_id = self.device.property_id, ""
        self.device.ClearField("claimed_at")
        at = to_timestamp(self._tick())
        return ingest.DeviceReleased(property_id=home, device_id=self.id, at=at)

    def _tick(self):
        return self.played.clock.advance(milliseconds=1)
