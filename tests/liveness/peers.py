"""The liveness service's neighbours: a hub on real NATS, ingest on real gRPC, and a household."""

import asyncio
import json
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from itertools import count

from hearthbeat.common.v1 import common_pb2 as common
from hearthbeat.ingest.v1 import ingest_pb2, ingest_pb2_grpc
from hearthbeat.liveness.v1 import liveness_pb2 as pb
from hearthbeat_chassis import times
from hearthbeat_chassis.bus import MESSAGE_ID
from hearthbeat_model import thing_messages as things
from hearthbeat_streams.platform_bus import event_subject
from tests.support.waiting import eventually

EVERYTHING = common.Scope(everything=True)
HOME = "prop_home"
T0 = datetime(2026, 7, 1, tzinfo=UTC)
_ids = count()


class Clock:
    now = T0

    def advance(self, **by):
        self.now += timedelta(**by)
        return self.now


def lamp(address, name=None, **fields):
    defaults = {"capabilities": ["light"], "fields": ["light.on", "light.brightness"]}
    return things.ThingInfo(address=address, name=name or address, **defaults | fields)


def sensor(address):
    return things.ThingInfo(address=address, name=address, capabilities=["sensor"], sleepy=True)


class Ingest(ingest_pb2_grpc.IngestServiceServicer):
    def __init__(self):
        self.hub_id = "hub_one"
        self.status = common.STATUS_ONLINE
        self.silence = timedelta()
        self.gaps = []
        self.devices = {}

    async def GetHub(self, request, context=None):
        seen = times.to_timestamp(times.now() - self.silence)
        hub = ingest_pb2.Device(id=self.hub_id, name="Hub", status=self.status, last_seen=seen)
        return ingest_pb2.GetHubResponse(device=hub if self.hub_id else None)

    async def GetDevices(self, request, context=None, timeout=None):
        found = [self.devices[id] for id in request.ids if id in self.devices]
        return ingest_pb2.GetDevicesResponse(items=found)

    async def ListGaps(self, request, context=None):
        return ingest_pb2.ListGapsResponse(
            gaps=[gap for gap in self.gaps if gap.end.seconds >= request.since.seconds]
        )


class Hub:
    """Each thing answers a read with its state, unless `script` holds other outcomes for it."""

    def __init__(self, client, id):
        self.client, self.id = client, id
        self.script = defaultdict(list)
        self.dead = set()
        self.mute = False
        self.reads = Counter()
        self.received = []

    async def connect(self):
        await self.client.subscribe(f"to.{self.id}.things", cb=self._receive)
        return self

    def got(self, kind):
        return [message for message in self.received if isinstance(message, kind)]

    async def say(self, message):
        await self.client.jetstream().publish(f"things.{self.id}", message.encode())

    async def list_things(self, *listed, per_part=100, features=()):
        id, starts = f"i{next(_ids)}", range(0, max(len(listed), 1), per_part)
        for part, start in reversed(list(enumerate(starts))):
            own = listed[start : start + per_part]
            await self.say(
                things.Inventory(id=id, part=part, parts=len(starts), things=own, features=features)
            )
        await eventually(lambda: id in [it.id for it in self.got(things.InventoryStored)])

    async def report(self, states=None, age_ms=0, **fields):
        reports = [
            things.Report(address=address, state=state, age_ms=age_ms)
            for address, state in (states or {}).items()
        ]
        id = f"s{next(_ids)}"
        await self.say(things.States(id=id, reports=reports, **fields))
        await eventually(lambda: things.StatesStored(id=id) in self.received)

    async def _receive(self, delivery):
        message = things.THINGS_DOWN.validate_json(delivery.data)
        self.received.append(message)
        if isinstance(message, things.Read) and not self.mute:
            results = [self._read(address) for address in message.addresses]
            await self.say(things.ReadAnswer(id=message.id, results=results))
        elif isinstance(message, things.Command) and not self.mute:
            state = {
                f: True if v == "toggle" else getattr(v, "by", v) for f, v in message.set.items()
            }
            answer = {"address": message.address, "result": "confirmed", "state": state}
            await self.say(things.CommandAnswer(id=message.id, **answer))

    def _read(self, address):
        self.reads[address] += 1
        if self.script[address]:
            return things.ReadResult(address=address, **self.script[address].pop(0))
        if address in self.dead:
            return things.ReadResult(address=address, outcome="no_answer")
        return things.ReadResult(address=address, outcome="state", state={"light.on": True})


class Household:
    """Calls as the gateway would, and keeps every event."""

    def __init__(self, stub, client):
        self.stub, self.client = stub, client
        self._events = defaultdict(dict)

    async def connect(self):
        async def keep(delivery):
            # Two replicas may both publish an event. The stream keeps one for each id.
            id = (delivery.headers or {}).get(MESSAGE_ID) or next(_ids)
            self._events[delivery.subject][id] = delivery.data

        await self.client.subscribe("events.>", cb=keep)
        return self

    def events(self, kind):
        return [kind.FromString(data) for data in self._events[event_subject(kind)].values()]

    def notifications(self):
        names = {
            value: name.removeprefix("NOTIFICATION_KIND_").lower()
            for name, value in common.NotificationKind.items()
        }
        return [(names[n.kind], n.text) for n in self.events(common.NotificationRaised)]

    async def announce(self, *events):
        """Returns once the service has handled them."""
        jetstream = self.client.jetstream()
        for event in events:
            await jetstream.publish(event_subject(type(event)), event.SerializeToString())
        await self.drained("EVENTS")

    async def drained(self, stream):
        async def idle():
            for consumer in await self.client.jetstream().consumers_info(stream):
                return consumer.num_pending == consumer.num_ack_pending == 0
            return False

        await eventually(idle)

    async def call(self, method, **fields):
        request = getattr(pb, f"{method}Request")
        if "scope" in request.DESCRIPTOR.fields_by_name:
            fields = {"scope": EVERYTHING} | fields
        elif "property_id" in request.DESCRIPTOR.fields_by_name:
            fields = {"property_id": HOME} | fields
        documents = {k: json.dumps(v) for k, v in fields.items() if k.endswith("_json")}
        return await getattr(self.stub, method)(request(**fields | documents), timeout=40)

    async def things(self):
        return {thing.address: thing for thing in (await self.call("GetHome")).endpoints}

    async def thing(self, address):
        return (await self.things())[address]

    async def edit(self, address, **fields):
        id = (await self.thing(address)).id
        return (await self.call("UpdateEndpoint", id=id, **fields)).endpoint

    async def room(self, name, *addresses):
        room = (await self.call("CreateRoom", name=name)).room
        for address in addresses:
            await self.edit(address, room_id=room.id)
        return room

    async def refresh(self):
        return {thing.address: thing for thing in (await self.call("RefreshProperty")).items}

    async def command(self, address, wanted, **fields):
        id = (await self.thing(address)).id
        return (await self.call("CommandEndpoint", id=id, set_json=wanted, **fields)).outcome


class Connector:
    def __init__(self, household, id="app_one"):
        self.household, self.id = household, id

    async def call(self, method, **fields):
        return await self.household.call(method, connector_id=self.id, **fields)

    async def declare(self, **capabilities):
        declared = [
            {"address": address, "name": address, "capabilities": [capability]}
            for address, capability in capabilities.items()
        ]
        return await self.call("DeclareEndpoints", declaration_json={"endpoints": declared})

    async def push(self, address, state):
        states = [{"address": address, "state": state}]
        return await self.call("PushStates", push_json={"states": states})

    async def take(self, wait=20):
        taken = await self.call("TakeJobs", wait_seconds=wait)
        return [json.loads(job) for job in taken.items_json]

    async def answer(self, job, outcome="state", **fields):
        await self.call("AnswerJob", job_id=job["id"], answer_json={"outcome": outcome, **fields})

    async def serve(self, work, *answers):
        """Answer a job with each of `answers` while `work` runs. Returns its result and them."""
        task, jobs = asyncio.ensure_future(work), []
        for answer in answers:
            [job] = await self.take()
            await self.answer(job, **answer)
            jobs.append(job)
        return await task, jobs
