"""One home on the real store, whose hub, connector and clock the test plays step by step."""

import json
from datetime import timedelta
from itertools import count

from hearthbeat.common.v1 import common_pb2 as common
from hearthbeat.ingest.v1.ingest_pb2 import Device, DeviceStatusChanged, HubAssigned
from hearthbeat.liveness.v1 import liveness_pb2 as pb
from hearthbeat_chassis import times
from hearthbeat_chassis.outbox import OUTBOX
from hearthbeat_liveness import checkpoints, events, hub_route, route_sweep, sweeps
from hearthbeat_liveness.hub_message_parser import FROM_HUB
from hearthbeat_liveness.rechecks import Rechecks
from hearthbeat_liveness.rpc import Liveness
from hearthbeat_streams.hub_batch import FromHub
from hearthbeat_streams.platform_bus import event_subject
from tests.liveness.peers import HOME, Connector, Household
from tests.support.screen import InProcessScreen

STEP = 5
RETENTION = timedelta(days=90)


class _InProcess:
    def __init__(self, servicer):
        self._servicer = servicer

    def __getattr__(self, method):
        return lambda request, timeout: getattr(self._servicer, method)(request, None)


class PlayedHome(Household):
    def __init__(self, store, ingest, clock):
        self.servicer = Liveness(store, ingest, RETENTION)
        super().__init__(_InProcess(self.servicer), None)
        self.store, self.ingest, self.clock = store, ingest, clock
        self.connector = Connector(self)
        self.rechecked = []
        self.screen = InProcessScreen()
        self.gateway_is_up = True
        self._ids = map(str, count())

    async def begin(self):
        await checkpoints.take(self.store, 1)
        await self.check_in()
        await self.announce(HubAssigned(property_id=HOME, device_id="hub_one", revision=1))
        await self.hub_is("online")
        return self

    async def check_in(self):
        await self.servicer.CheckIn(pb.CheckInRequest(), None)

    async def announce(self, event):
        await self.screen.watch(self.store.database, HOME)
        await events.handlers(self.store)[type(event)](event)

    async def hub_is(self, status):
        status = common.Status.Value(f"STATUS_{status.upper()}")
        hub = Device(id="hub_one", property_id=HOME, name="Hub", status=status)
        await self.announce(DeviceStatusChanged(device=hub, at=times.to_timestamp(self._tick())))

    async def hub_says(self, type, **fields):
        await self.screen.watch(self.store.database, HOME)
        message = FROM_HUB.validate_json(json.dumps({"type": type, "id": next(self._ids)} | fields))
        await hub_route.receive(self.store, [FromHub("hub_one", self._tick(), message)])

    async def lists(self, *things):
        listed = [t if isinstance(t, dict) else t.model_dump(mode="json") for t in things]
        await self.hub_says("inventory", part=0, parts=1, things=listed)

    async def reports(self, address, state, **more):
        await self.hub_says("states", reports=[{"address": address, "state": state, **more}])

    async def route_is_down(self, reason):
        await self.hub_says("health", troubles=[{"reason": reason, "routeDown": True}])

    async def passes(self, seconds):
        """The periodic work runs, but a recheck is only noted."""

        async def note(due):
            self.rechecked.extend(thing.address for thing in due)

        for _ in range(seconds // STEP):
            self.clock.advance(seconds=STEP)
            await self.screen.watch(self.store.database, HOME)
            await checkpoints.take(self.store, 1)
            if self.gateway_is_up:
                await self.check_in()
            await route_sweep.look_at_due(self.store, self.ingest)
            for sweep in (sweeps.record_stale, sweeps.tell_households, sweeps.expire_jobs):
                await sweep(self.store)
            started = []
            await Rechecks(self.store, note, started.append).start_due()
            for work in started:
                await work

    async def announced(self, kind):
        own = OUTBOX.select().where(OUTBOX.c.subject == event_subject(kind)).order_by("id")
        async with self.store.read() as connection:
            return [kind.FromString(row.payload) for row in await connection.execute(own)]

    async def told(self):
        return [
            (
                common.NotificationKind.Name(n.kind).removeprefix("NOTIFICATION_KIND_").lower(),
                n.text,
            )
            for n in await self.announced(common.NotificationRaised)
        ]

    async def kinds_told(self):
        return [kind for kind, _ in await self.told()]

    async def attention(self):
        return (await self.call("ListAttention")).items

    async def listed(self):
        return [(item.reason, item.name) for item in await self.attention()]

    async def state(self, address):
        return json.loads((await self.thing(address)).state_json)

    async def last_shown(self):
        return self.screen.shown(pb.EndpointsChanged)[-1].endpoints[0]

    def _tick(self):
        self.clock.now += timedelta(milliseconds=1)
        return self.clock.now
