"""The service on both databases and a real broker. The test plays its peers and the hub."""

import asyncio
import json
from contextlib import AsyncExitStack
from datetime import timedelta
from functools import partial

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from sqlalchemy import func, select

from hearthbeat.common.v1.common_pb2 import (
    STATUS_OFFLINE,
    STATUS_ONLINE,
    NotificationRaised,
    Page,
    Scope,
)
from hearthbeat.gateway.v1.events_pb2 import PropertyChanged, PropertyDeleted
from hearthbeat.ingest.v1 import ingest_pb2, ingest_pb2_grpc
from hearthbeat.liveness.v1 import liveness_pb2, liveness_pb2_grpc
from hearthbeat.routines.v1 import routines_pb2 as pb
from hearthbeat.routines.v1.routines_pb2_grpc import RoutinesServiceStub
from hearthbeat_chassis import bus, rpc_client, rpc_server, times
from hearthbeat_chassis.database import Database
from hearthbeat_chassis.errors import Problem
from hearthbeat_model import run_messages as wire
from hearthbeat_model.chunks import Limits
from hearthbeat_model.features import Feature
from hearthbeat_model.installed import InstalledSet
from hearthbeat_model.rehearsal_messages import Played, Rehearse, Rehearsed
from hearthbeat_model.run import Run
from hearthbeat_routines import presenter, service, tables
from hearthbeat_routines.core import grants
from hearthbeat_routines.settings import Settings
from hearthbeat_routines.store import run_ledger
from hearthbeat_routines.store.retention import prune
from hearthbeat_streams.platform_bus import EVENTS, PlatformBus, event_subject
from tests.routines.house import HTTP, OFF, WAIT, call, room, write
from tests.support.waiting import eventually

ALL = Scope(everything=True)
ARM = {"kind": "security", "thingId": "alarm", "mode": "away"}


class Peers(ingest_pb2_grpc.IngestServiceServicer, liveness_pb2_grpc.LivenessServiceServicer):
    def __init__(self):
        self.hub = ingest_pb2.GetHubResponse(
            revision=1, device={"id": "hub", "status": STATUS_ONLINE}
        )
        self.hub.device.last_seen.GetCurrentTime()
        self.home = liveness_pb2.GetHomeResponse(revision=1, rooms=[{"id": "hall", "name": "Hall"}])
        self.add_lamp("lamp")
        self.home.endpoints.add(
            id="alarm", name="Alarm", enabled=True, capabilities=["security"], connector_id="app"
        )
        self.effects = []
        self.stalled = None
        """While this is a list, calls to liveness are put in it and go unanswered."""

    def add_lamp(self, id):
        light = {"capabilities": ["light"], "fields": ["light.on"], "enabled": True}
        self.home.endpoints.add(id=id, name=id.title(), address=id, room_id="hall", **light)
        self.home.revision += 1

    async def GetHub(self, request, context):
        return self.hub

    async def GetHome(self, request, context):
        if self.stalled is not None:
            self.stalled.append(request)
            await eventually(lambda: self.stalled is None)
        return self.home

    async def StartEffect(self, request, context):
        if self.stalled is not None:
            await self.GetHome(request, context)
        self.effects.append(request)
        return liveness_pb2.StartEffectResponse()


class Rig:
    """The service, with hubs that install each set and give receipts. Tests do the rest."""

    def __init__(self, settings, peers, connection):
        self.settings, self.peers, self.bus = settings, peers, connection
        self.stack = AsyncExitStack()
        self.heard, self.events, self.sets, self.pieces = [], [], {}, {}
        self.limits, self.features, self.holds = Limits(), (), None

    async def start(self):
        address = await self.stack.enter_async_context(service.start(self.settings))
        channel = await self.stack.enter_async_context(rpc_client.dial(address, self.settings))
        self.rpc = RoutinesServiceStub(channel)

    async def receive(self, delivery):
        hub, message = delivery.subject.split(".")[1], wire.RUNS_DOWN.validate_json(delivery.data)
        self.heard.append(message)
        if isinstance(message, wire.Chunk) and self.holds and message.version < self.holds.version:
            await self.say(self.holds, hub)
        elif isinstance(message, wire.Chunk):
            self.pieces[message.index] = message.text
            if message.index == message.count - 1:
                text = "".join(self.pieces[n] for n in range(message.count))
                self.sets[hub] = InstalledSet.model_validate_json(text)
                whole = message.model_dump(include={"version", "crc", "size"})
                ids = [it.id for it in (*self.sets[hub].routines, *self.sets[hub].shadows)]
                able = {"limits": self.limits, "features": self.features}
                await self.say(wire.Receipt(**whole, **able, executable=ids), hub)

    async def overhear(self, delivery):
        self.events.append(delivery)

    async def say(self, message, hub="hub"):
        await self.bus.store(f"runs.{hub}", message.encode(), {})

    async def emit(self, event):
        await self.bus.store(event_subject(type(event)), event.SerializeToString(), {})

    async def settle(self, id="home", hub="hub"):
        await self.emit(PropertyChanged(property_id=id, revision=1, time_zone="Asia/Tokyo"))
        await self.emit(ingest_pb2.HubAssigned(property_id=id, device_id=hub, revision=1))
        await eventually(lambda: hub in self.sets and self.sets[hub].epoch)

    def announced(self, kind):
        return [kind.FromString(e.data) for e in self.events if e.subject == event_subject(kind)]

    def of(self, kind):
        return [message for message in self.heard if isinstance(message, kind)]

    def told(self):
        return list({each.id: each.text for each in self.announced(NotificationRaised)}.values())

    async def attention(self):
        listed = await self.rpc.ListAttention(pb.ListAttentionRequest(property_id="home"))
        return [(item.subject_id, item.reason, item.explanation) for item in listed.items]

    async def read(self, id):
        return json.loads(
            (await self.rpc.GetRoutine(pb.GetRoutineRequest(scope=ALL, id=id))).routine_json
        )

    async def history(self, id):
        answer = await self.rpc.ListRuns(pb.ListRunsRequest(scope=ALL, routine_id=id))
        return [json.loads(run) for run in answer.items_json]

    async def home_changed(self):
        self.peers.home.revision += 1
        await self.emit(
            liveness_pb2.HomeChanged(property_id="home", revision=self.peers.home.revision)
        )

    async def create(self, *do, home="home", owners=ALL, key="", **fields):
        routine = json.dumps({"name": "Night", "do": do or [WAIT], **fields})
        request = pb.CreateRoutineRequest(
            property_id=home, routine_json=routine, owner_scope=owners, idempotency_key=key
        )
        return json.loads((await self.rpc.CreateRoutine(request)).routine_json)

    async def patch(self, id, owners=ALL, **fields):
        request = pb.UpdateRoutineRequest(
            scope=ALL, id=id, patch_json=json.dumps(fields), owner_scope=owners
        )
        return json.loads((await self.rpc.UpdateRoutine(request)).routine_json)

    async def obstacle_becomes(self, id, obstacle):
        async def reached():
            return (await self.read(id))["notExecutableReason"] == obstacle

        await eventually(reached)

    async def ready(self, *do, **fields):
        id = (await self.create(*do, **fields))["id"]
        await self.obstacle_becomes(id, None)
        return id

    async def run(self, id, key="", **start):
        request = pb.StartRunRequest(
            scope=ALL, routine_id=id, start_json=json.dumps(start), idempotency_key=key
        )
        return (await self.rpc.StartRun(request)).id

    async def read_run(self, id, scope=ALL):
        return json.loads((await self.rpc.GetRun(pb.GetRunRequest(scope=scope, id=id))).run_json)

    async def report(self, id, routine, status, hub="hub", sequence=9, **fields):
        run = Run(
            id=id, routine_id=routine, routine_version=1, cause="time", status=status, **fields
        )
        stored = len(self.of(wire.RunStored))
        await self.say(wire.RunReport(sequence=sequence, run=run), hub)
        await eventually(lambda: len(self.of(wire.RunStored)) > stored)


@pytest.fixture
async def rig(database_url, nats_url):
    common = {
        "database_url": database_url,
        "nats_url": nats_url,
        "service_token": "t" * 16,
        "drain_seconds": 0,
    }
    settings, peers = Settings(**common, ingest_address="", liveness_address=""), Peers()

    def register(server):
        ingest_pb2_grpc.add_IngestServiceServicer_to_server(peers, server)
        liveness_pb2_grpc.add_LivenessServiceServicer_to_server(peers, server)

    async with (
        rpc_server.serve(settings, "peers", register) as address,
        PlatformBus.connect("test", settings) as connection,
    ):
        rig = Rig(
            Settings(**common, ingest_address=address, liveness_address=address), peers, connection
        )
        await connection.client.subscribe("to.*.runs", cb=rig.receive)
        await connection.client.subscribe("events.>", cb=rig.overhear)
        async with rig.stack:
            await rig.start()
            yield rig


async def refusal(request):
    with pytest.raises(Problem) as raised:
        await request
    return raised.value.kind, raised.value.reason


async def test_a_routine_saved_before_any_event_is_installed_and_follows_the_home(rig):
    saved = await rig.create(room("hall"), when=[{"kind": "time", "at": "7:05"}])
    assert (saved["do"], saved["when"][0]["at"]) == ([room("hall")], "07:05")
    assert (saved["enabled"], saved["notExecutableReason"]) == (True, "no_hub")
    await rig.settle()
    await rig.obstacle_becomes(saved["id"], None)
    assert (await rig.rpc.GetInstall(pb.GetInstallRequest(property_id="home"))).in_sync

    rig.peers.add_lamp("spot")
    await rig.home_changed()
    await eventually(lambda: [thing.id for thing in rig.sets["hub"].things] == ["lamp", "spot"])

    rig.limits = Limits(set_bytes=256)
    await rig.emit(PropertyChanged(property_id="home", revision=2, time_zone="UTC"))
    await rig.obstacle_becomes(saved["id"], "too_large")
    assert await refusal(rig.create()) == (422, "hub_capacity")
    listed = await rig.rpc.ListRoutines(pb.ListRoutinesRequest(property_id="home"))
    assert len(listed.items_json) == 1


async def test_edits_never_overwrite_each_other_and_consent_is_an_owners_for_one_version(rig):
    assert await refusal(rig.create(ARM, securityConsent=True, owners=Scope())) == (
        403,
        "forbidden",
    )
    id = (await rig.create(ARM, securityConsent=True))["id"]
    same = await rig.patch(id, name="Night", owners=Scope())
    assert (same["version"], same["securityConsent"]) == (1, True)

    edits = [rig.patch(id, version=1, name=name, owners=Scope()) for name in "abc"]
    results = await asyncio.gather(*edits, return_exceptions=True)
    [won] = [result for result in results if isinstance(result, dict)]
    assert [result.reason for result in results if result is not won] == ["edit_conflict"] * 2
    assert (won["version"], won["notExecutableReason"]) == (2, "security_consent")
    assert (await rig.patch(id, securityConsent=True))["notExecutableReason"] == "no_hub"
    assert (await rig.patch(id, name=None, do=None))["version"] == 3
    assert await refusal(rig.patch(id, do=[])) == (422, "invalid_field")
    assert await refusal(rig.patch("a\0b", name="x")) == (404, "not_found")


async def test_only_an_owner_decides_when_a_routine_reaches_out(rig):
    member, forbidden = {"owners": Scope()}, (403, "forbidden")
    assert await refusal(rig.create(HTTP, **member)) == forbidden
    child = (await rig.create(**member))["id"]
    parent = (await rig.create(call(child), **member))["id"]
    await rig.patch(child, do=[HTTP])
    assert (await rig.read(parent))["notExecutableReason"] == "owner_needed"
    assert (await rig.patch(parent, **member))["notExecutableReason"] == "owner_needed"
    approved = await rig.patch(parent)
    assert (approved["version"], approved["notExecutableReason"]) == (2, "no_hub")
    assert (await rig.patch(parent))["version"] == 2
    for id in (parent, child):
        assert await refusal(rig.patch(id, when=[{"kind": "start"}], **member)) == forbidden


async def test_a_patch_leaves_other_fields_alone_and_a_repeated_save_makes_no_duplicate(rig):
    fields = {"when": [{"kind": "time", "at": "07:05"}], "enabled": False, "origin": "model"}
    step = room("hall", excludeThingIds=["lamp"])
    first, *repeats = await asyncio.gather(
        *(rig.create(step, WAIT, key="k", **fields) for _ in range(3))
    )
    assert repeats == [first] * 2
    assert await refusal(rig.create(key="k")) == (409, "idempotency_key_reused")
    assert (await rig.create(key="k", home="next_door"))["id"] != first["id"]

    renamed = await rig.patch(first["id"], name="Dawn")
    assert [key for key in first if renamed[key] != first[key]] == [
        "version",
        "name",
        "notExecutableExplanation",
    ]
    with pytest.raises(Problem, match=r"^cannot be on while step 2 waits"):
        await rig.patch(first["id"], urgent=True)


async def test_a_routine_whose_thing_ails_or_leaves_needs_attention_until_it_is_back(rig):
    await rig.settle()
    id = await rig.ready(write("lamp"), WAIT)
    await rig.create(write("lamp"), name="Off", enabled=False)
    assert await rig.attention() == []

    things = rig.peers.home.endpoints
    things[0].status = STATUS_OFFLINE
    [(subject, reason, text)] = await rig.attention()
    assert (subject, reason, "Lamp" in text) == (id, "thing_offline", True)
    assert (await rig.read(id))["warnings"] == [{"reason": reason, "text": text}]
    things[0].on_wall_switch = True
    assert await rig.attention() == []

    del things[0]
    await rig.home_changed()
    [told] = await eventually(rig.told)
    assert told.startswith("Lamp is no longer in this home.")
    assert (await rig.patch(id, name="Dusk"))["description"]["do"][0] == "Turn on the missing Lamp."
    await rig.obstacle_becomes(id, None)
    assert [reason for _, reason, _ in await rig.attention()] == ["missing_thing"]

    stopped = await rig.patch(id, do=[write("lamp", waitForResult=True)])
    assert stopped["notExecutableExplanation"].startswith("“Dusk” cannot run. Lamp is no longer")
    await eventually(lambda: rig.sets["hub"].withheld == (id,))
    rig.peers.add_lamp("lamp")
    await rig.home_changed()
    await rig.obstacle_becomes(id, None)
    assert await rig.attention() == []
    assert len(await eventually(lambda: rig.told()[1:])) == 1


async def test_a_run_keeps_the_words_of_its_version_and_is_cancelled_with_its_routine(rig):
    await rig.settle()
    id = await rig.ready(WAIT, write("lamp"))
    await rig.patch(id, do=[write("lamp", OFF), WAIT])
    steps = [{"index": 0, "kind": "wait"}, {"index": 1, "kind": "thing"}]
    await rig.report("a", id, "running", sequence=1, steps=steps)
    assert rig.of(wire.Cancel) == []
    await rig.rpc.DeleteRoutine(pb.DeleteRoutineRequest(scope=ALL, id=id))
    await eventually(lambda: rig.of(wire.Cancel))
    assert (await rig.read_run("a"))["cancelRequestedAt"]

    steps[1]["reason"] = "not_started"
    await rig.report("a", id, "cancelled", reason="cancelled", steps=steps)
    run = await rig.read_run("a")
    assert [step["description"] for step in run["steps"]] == ["Wait 1 second.", "Turn on Lamp."]
    assert await eventually(rig.told) == [
        "“Night” was stopped, since it was deleted. Left undone: step 2 (Turn on Lamp)."
    ]


async def test_whatever_a_hub_reports_is_acknowledged_and_history_still_answers(rig):
    await rig.settle()
    id, began = await rig.ready(), times.now()
    action = {
        "thingId": "a\0",
        "result": "failed",
        "reason": "b\0\ud800",
        "set": {"light.on": 10**30},
    }
    step = {"index": 10**30, "kind": "\0", "skipped": ["\0"], "actions": [action]}
    odd = [
        {"startedAt": "0001-01-01T00:00:00+14:00", "finishedAt": "0001-01-01T00:00:02+14:00"},
        {"startedAt": "9999-12-31T23:59:59-14:00", "triggeredAt": "0001-01-01T00:00:00Z"},
        {"routineVersion": 10**30, "steps": [step], "delaySeconds": 1e300},
    ]
    unreadable = [{"startedAt": "0000-01-01T00:00:00Z"}, {"status": "odd"}, {"id": "A\0"}]
    usual = {"routineId": id, "routineVersion": 1, "cause": "time", "status": "failed"}
    for n, fields in enumerate(odd + unreadable):
        report = {"type": "run", "sequence": 10**30, "run": {"id": f"r{n}", **usual, **fields}}
        await rig.bus.store("runs.hub", json.dumps(report).encode(), {})
    for notice in ({"id": "n", "routineId": "a\0"}, {"id": "N\0", "routineId": id}):
        whole = {"type": "notice", "text": "Wet", "cause": "state", **notice}
        await rig.bus.store("runs.hub", json.dumps(whole).encode(), {})
    await eventually(lambda: [stored.id for stored in rig.of(wire.NoticeStored)] == ["n", "N\0"])
    assert [stored.run_id for stored in rig.of(wire.RunStored)] == [
        "r0",
        "r1",
        "r2",
        "r3",
        "r4",
        "A\0",
    ]

    await eventually(lambda: len(rig.announced(ingest_pb2.MessageSetAside)) == 4)

    last, second, first = map(Run.model_validate, await rig.history(id))
    assert began <= first.finished_at == first.started_at + timedelta(seconds=2) <= times.now()
    assert (second.triggered_at, second.started_at <= times.now()) == (None, True)
    assert (last.delay_seconds, "\0" in last.explanation) == (None, False)


async def test_a_restore_is_found_out_from_a_hub_that_stayed_connected(rig):
    await rig.settle()
    id = await rig.ready()
    await rig.run(id)
    held = await rig.run(id)
    await rig.stack.aclose()
    rig.holds = wire.Receipt(version=40, crc=1, size=1, runs=())
    await rig.start()
    await eventually(lambda: rig.sets["hub"].version == 41)
    assert (await rig.read_run(held))["reason"] == "restored"
    assert held not in {offer.run_id for offer in rig.of(wire.Offer)}
    [told] = await eventually(rig.told)
    assert "though deleted or stopped since: “Night”" in told


@pytest.mark.parametrize("event", ["older database", "new broker", "upgrade"])
async def test_a_queue_is_dropped_by_a_restore_that_no_hub_shows_and_kept_by_an_upgrade(rig, event):
    await rig.settle()
    id = await rig.ready()
    first, held = await rig.run(id), await rig.run(id)
    database = Database(rig.settings.database_url.get_secret_value())
    async with database.read() as connection:
        backup = await connection.scalar(select(tables.checkpoint.c.number))
    await rig.stack.aclose()
    async with database.write() as connection:
        older = tables.checkpoint.update().values(number=backup)
        await connection.execute(tables.checkpoint.delete() if event == "upgrade" else older)
    await database.close()
    if event != "older database":
        await rig.bus.jetstream.delete_key_value("routines")
    if event == "new broker":
        await rig.bus.jetstream.delete_stream(EVENTS)
    await rig.start()
    await rig.report(first, id, "succeeded")
    if event == "upgrade":
        await eventually(lambda: rig.of(wire.Offer)[-1].run_id == held)
    else:
        assert (await rig.read_run(held))["reason"] == "restored"
        assert {offer.run_id for offer in rig.of(wire.Offer)} == {first}


async def test_reads_and_starts_do_not_keep_waiting_for_a_stalled_liveness(rig, monkeypatch):
    monkeypatch.setattr(presenter, "LIVENESS_REST", 1000)
    await rig.settle()
    id = await rig.ready(write("lamp"))
    rig.peers.stalled = []
    await rig.run(id)
    assert rig.peers.stalled == []
    assert [(await rig.read(id))["executable"] for _ in range(3)] == [True] * 3
    assert len(rig.peers.stalled) <= 1


async def test_a_stalled_liveness_holds_up_no_event_or_result_and_is_followed_once_back(rig):
    await rig.settle()
    id = await rig.ready(room("hall"), ARM, securityConsent=True)
    rig.peers.stalled = []
    rig.peers.add_lamp("spot")
    await rig.home_changed()
    names = {"id": "fx", "run_id": "a", "routine_id": id, "thing_id": "alarm"}
    arm, expiry = {"kind": "security", "mode": "away"}, times.now() + timedelta(minutes=1)
    await rig.say(wire.EffectRequest(**names, operation=arm, expires_at=expiry))
    await eventually(lambda: len(rig.peers.stalled) >= 2)

    await rig.settle("next_door", "their_hub")
    await rig.report("a", id, "succeeded")
    await rig.stack.aclose()
    rig.peers.stalled = None
    database = Database(rig.settings.database_url.get_secret_value())
    async with database.write() as connection:  # As when the stopped replica's claim has run out.
        await connection.execute(tables.stale_layouts.update().values(due_at=times.now()))
    await database.close()
    await rig.start()
    await eventually(lambda: "spot" in [thing.id for thing in rig.sets["hub"].things])


async def test_a_start_needs_a_hub_heard_lately_and_happens_once_for_a_key(rig):
    await rig.settle()
    id, hub = await rig.ready(), rig.peers.hub.device
    first, *others = await asyncio.gather(*(rig.run(id, key="k") for _ in range(3)))
    assert (others, len(bytes.fromhex(first))) == ([first] * 2, 16)
    assert await refusal(rig.run(id, key="k", force=True)) == (409, "idempotency_key_reused")
    assert await refusal(rig.run((await rig.create(ARM))["id"])) == (409, "not_executable")

    hub.status = STATUS_OFFLINE
    assert await refusal(rig.run(id)) == (409, "hub_offline")
    assert await rig.run(id, key="k") == first
    hub.status, hub.last_seen.seconds = STATUS_ONLINE, hub.last_seen.seconds - 201
    assert await refusal(rig.run(id)) == (409, "hub_offline")
    assert {offer.run_id for offer in rig.of(wire.Offer)} == {first}

    await rig.emit(ingest_pb2.DeviceDeleted(property_id="home", device_id="hub"))
    await rig.obstacle_becomes(id, "no_hub")
    assert (await rig.read_run(first))["reason"] == "hub_lost"
    await rig.report("on_its_way", id, "running")
    assert (await rig.read_run("on_its_way"))["reason"] == "hub_lost"


async def test_held_runs_go_in_order_across_a_restart_and_their_results_join_the_trace(
    rig, monkeypatch
):
    spans, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(spans))
    for module in (rpc_server, run_ledger):
        monkeypatch.setattr(module, "tracer", provider.get_tracer("test"))
    await rig.settle()
    id = await rig.ready()
    with provider.get_tracer("test").start_as_current_span("request"):
        trace_id = trace.get_current_span().get_span_context().trace_id
        runs = [await rig.run(id) for _ in range(3)]
    await rig.say(wire.OfferAnswer(run_id=runs[0], attempt=1, decision="busy"))
    cancelled = await rig.rpc.CancelRun(pb.CancelRunRequest(scope=ALL, id=runs.pop(1)))
    assert json.loads(cancelled.run_json)["status"] == "cancelled"

    await rig.stack.aclose()
    await rig.start()
    await eventually(lambda: rig.of(wire.Offer)[-1].attempt == 2)
    for run in runs:
        await eventually(lambda run=run: rig.of(wire.Offer)[-1].run_id == run)
        await rig.report(run, id, "succeeded")
    ended = [span for span in spans.get_finished_spans() if span.name == "run result"]
    assert [span.context.trace_id for span in ended] == [trace_id] * 3
    assert await refusal(rig.rpc.CancelRun(pb.CancelRunRequest(scope=ALL, id=run))) == (
        409,
        "run_finished",
    )


@pytest.mark.parametrize("database_kind", ["postgresql"])
async def test_two_replicas_keep_one_set_one_queue_and_one_notification(rig):
    other = Rig(rig.settings, rig.peers, rig.bus)
    other.stack = rig.stack
    await other.start()
    await rig.settle()
    both = (rig, other) * 3

    ids = [saved["id"] for saved in await asyncio.gather(*(each.create() for each in both))]
    edits = (each.patch(ids[0], version=1, name=f"Edit {n}") for n, each in enumerate(both))
    edited = await asyncio.gather(*edits, return_exceptions=True)
    assert (
        sorted(getattr(result, "reason", "") for result in edited) == [""] + ["edit_conflict"] * 5
    )
    await other.obstacle_becomes(ids[0], None)
    assert {routine.id for routine in rig.sets["hub"].routines} == set(ids)

    [first] = set(await asyncio.gather(*(each.run(ids[1], key="k") for each in both)))
    runs = {first, *await asyncio.gather(*(each.run(ids[1]) for each in both))}
    ended = set()

    def on_offer():
        return {offer.run_id for offer in rig.of(wire.Offer)} - ended

    while ended != runs:
        offered = await eventually(on_offer)
        assert len(offered) == 1
        ended |= offered
        await asyncio.gather(*(rig.report(*offered, ids[1], "failed") for _ in range(4)))
    await eventually(lambda: len({told.id for told in rig.announced(NotificationRaised)}) == 7)
    # The broker drops an event that both replicas publish, by this header.
    subject = event_subject(NotificationRaised)
    assert len({e.headers[bus.MESSAGE_ID] for e in rig.events if e.subject == subject}) == 7


async def test_history_is_newest_first_private_told_once_and_pruned(rig):
    await rig.settle()
    await rig.settle("next_door", "their_hub")
    id, now = await rig.ready(write("lamp")), times.now()
    steps = [{"index": 0, "kind": "thing", "actions": [{"thingId": "lamp", "result": "failed"}]}]
    for run, age in (("b", 2), ("c", 1), ("a", 3), ("c", 1)):
        await rig.report(run, id, "failed", started_at=now - timedelta(hours=age), steps=steps)
    for run in "cd":
        await rig.report(run, id, "succeeded", hub="their_hub")
    await rig.say(wire.Notice(id="n", routine_id=id, text="Wet\0!", cause="state", thing_id="lamp"))

    listed, page = [], Page(size=2)
    for _ in range(2):
        answer = await rig.rpc.ListRuns(pb.ListRunsRequest(scope=ALL, routine_id=id, page=page))
        listed, page.token = (
            listed + [json.loads(run) for run in answer.items_json],
            answer.next_page_token,
        )
    assert ([(run["id"], run["status"]) for run in listed], page.token) == (
        [(run, "failed") for run in "cba"],
        "",
    )
    assert await refusal(rig.read_run("a", Scope(permitted_property_ids=["next_door"]))) == (
        404,
        "not_found",
    )
    told = partial(rig.announced, NotificationRaised)
    await eventually(
        lambda: "Wet\ufffd! (“Night”, triggered by Lamp)" in [each.text for each in told()]
    )
    assert (
        sorted({each.id: each.text for each in told()}.values())[1:]
        == ["“Night” failed. Failed: Lamp."] * 3
    )

    database = Database(rig.settings.database_url.get_secret_value())
    await prune(database, timedelta(days=90), now + timedelta(days=89))
    assert (await rig.read_run("a"))["status"] == "failed"
    await prune(database, timedelta(days=90), now + timedelta(days=91))
    await database.close()
    assert await refusal(rig.read_run("a")) == (404, "not_found")


async def test_only_an_installed_effect_in_time_is_forwarded_and_its_answer_is_kept(
    rig, monkeypatch
):
    await rig.settle()
    id = await rig.ready(ARM, securityConsent=True)

    async def ask(effect, mode="away", seconds=60):
        operation, expiry = (
            {"kind": "security", "mode": mode},
            times.now() + timedelta(seconds=seconds),
        )
        names = {"id": effect, "run_id": "a", "routine_id": id, "thing_id": "alarm"}
        await rig.say(wire.EffectRequest(**names, operation=operation, expires_at=expiry))

    async def answers(count):
        await eventually(lambda: len(rig.of(wire.EffectAnswer)) == count)
        return [(answer.id, answer.reason or answer.result) for answer in rig.of(wire.EffectAnswer)]

    await ask("held")
    await ask("other", mode="off")
    await ask("late", seconds=-1)
    assert await answers(2) == [("other", "not_permitted"), ("late", "expired")]
    [started] = await eventually(lambda: rig.peers.effects)
    await rig.emit(liveness_pb2.EffectFinished(id=started.id, outcome={"result": "confirmed"}))
    await answers(3)
    await ask("held")
    assert (await answers(4))[2:] == [("held", "confirmed")] * 2
    assert len(rig.peers.effects) == 1

    # However long ago an edit took the step away, a run that began before it may still ask.
    monkeypatch.setattr(grants, "KEPT_UNUSED", timedelta(0))
    await rig.report("a", id, "running")
    for name in ("Edited", "Edited again"):
        await rig.patch(id, name=name, do=[WAIT])
        await rig.obstacle_becomes(id, None)
    await ask("weeks_later")
    await eventually(lambda: len(rig.peers.effects) == 2)


async def test_a_handover_and_then_a_deletion_each_empty_the_hub(rig):
    await rig.settle()
    id = await rig.ready()
    await rig.emit(ingest_pb2.HubAssigned(property_id="home", device_id="new", revision=2))
    await eventually(lambda: "new" in rig.sets and rig.sets["new"].epoch)
    assert (len(rig.sets["hub"].routines), len(rig.sets["new"].routines)) == (0, 1)
    await rig.report("from_the_old_hub", id, "succeeded")
    assert (await rig.read_run("from_the_old_hub"))["routineId"] == id

    await rig.emit(PropertyDeleted(property_id="home"))
    [emptied] = await eventually(lambda: rig.announced(pb.HubEmptied))
    assert (emptied.device_id, rig.sets["new"].routines) == ("new", ())
    await rig.report("late", id, "failed", hub="new")
    assert await refusal(rig.create()) == (404, "not_found")
    database = Database(rig.settings.database_url.get_secret_value())
    async with database.read() as connection:
        for table in (tables.routines, tables.runs):
            assert await connection.scalar(select(func.count()).select_from(table)) == 0
    await database.close()


async def test_relatives_go_live_together_and_a_tally_is_of_one_version(rig):
    await rig.settle()
    child = (await rig.create(write("lamp"), shadow=True))["id"]
    id = (await rig.create(call(child), shadow=True))["id"]
    for sequence, agreement in enumerate(("watching", "differed", "differed")):
        actions = [{"thingId": "lamp", "result": "withheld", "agreement": agreement}]
        steps = [{"index": 0, "kind": "routine", "actions": actions}]
        await rig.report("one", id, "shadowed", sequence=sequence, shadow=True, steps=steps)
    assert (await rig.read(id))["tally"] == {"agreed": 0, "differed": 1, "unknown": 0}
    assert (await rig.patch(id, name="Evening"))["tally"]["differed"] == 0
    with pytest.raises(Problem, match="do not nest each other"):
        await rig.patch(id, shadow=False)
    assert "tally" not in await rig.patch(id, shadow=False, withRelatives=True)
    assert [(await rig.read(child))[key] for key in ("shadow", "version")] == [False, 2]


async def test_a_rehearsal_is_checked_as_a_save_and_answered_through_any_replica(rig):
    def rehearse(owners=ALL, **asked):
        body = json.dumps(asked)
        request = pb.RehearseRequest(
            property_id="home", rehearsal_request_json=body, owner_scope=owners
        )
        return rig.rpc.Rehearse(request)

    async def field_of(request):
        with pytest.raises(Problem) as raised:
            await request
        return raised.value.kind, raised.value.field

    async def hub_is_asked(**asked):
        before, answer = len(rig.of(Rehearse)), asyncio.ensure_future(rehearse(**asked))
        await eventually(lambda: len(rig.of(Rehearse)) > before or answer.done())
        return rig.of(Rehearse)[-1], answer

    now = times.now()
    earlier, later = ((now + timedelta(days=days)).isoformat() for days in (-20, 20))
    draft = {"name": "Draft", "do": [write("lamp", OFF)], "when": [{"kind": "time", "at": "7:00"}]}
    await rig.stack.enter_async_context(service.start(rig.settings))
    child = await rig.create(when=draft["when"], shadow=True)
    saved = await rig.create(call(child["id"]), HTTP, enabled=False, shadow=True)
    await rig.settle()
    await rig.obstacle_becomes(child["id"], "hub_too_old")
    assert await refusal(rehearse(routine=draft)) == (409, "hub_too_old")
    rig.features = tuple(Feature)
    await rig.emit(PropertyChanged(property_id="home", revision=2, time_zone="UTC"))
    await rig.obstacle_becomes(child["id"], None)

    assert await field_of(rehearse()) == (422, "routine")
    assert await field_of(rehearse(routine=draft, to=earlier, **{"from": later})) == (422, "to")
    assert await field_of(rehearse(routine=draft, to=later, **{"from": earlier})) == (422, "to")
    assert await refusal(rehearse(routineId="rtn_other")) == (404, "not_found")
    unknown, outward = draft | {"do": [write("ghost", OFF)]}, draft | {"do": [HTTP]}
    assert await field_of(rehearse(routine=unknown)) == (422, "routine.do[0].thingId")
    assert await field_of(rehearse(Scope(), routine=outward)) == (403, "routine.do[0]")
    assert rig.of(Rehearse) == []

    asked, answer = await hub_is_asked(owners=Scope(), routineId=saved["id"])
    nested, own = InstalledSet.model_validate_json(asked.set).routines
    assert (own.enabled, own.shadow, nested.shadow, nested.when) == (True, False, False, ())
    run = Run(id="a", routine_id=own.id, routine_version=1, cause="time", status="skipped")
    played = Played(run=run.model_copy(update={"triggered_at": now, "reason": "missed"}))
    last = Rehearsed(id=asked.id, part=1, parts=2, findings={"now": now, "counts": {"skipped": 3}})
    await rig.say(Rehearsed(id=asked.id, refusal="failed"), "stranger")
    for part in (last, last, Rehearsed(id=asked.id, parts=2, runs=[played])):
        await rig.say(part)
    found = json.loads((await answer).rehearsal_json)
    assert [(it["trigger"], it["reason"]) for it in found["runs"]] == [("time", "missed")]
    assert (found["unlisted"], found["assumptions"][0]["reason"]) == (2, "as_if_live")

    asked, answer = await hub_is_asked(routine=draft)
    await rig.say(Rehearsed(id=asked.id, refusal="busy"))
    assert await refusal(answer) == (429, "too_many_rehearsals")
    rig.peers.hub.device.status = STATUS_OFFLINE
    assert await refusal(rehearse(routine=draft)) == (409, "hub_offline")
    rig.peers.hub.ClearField("device")
    assert await refusal(rehearse(routine=draft)) == (409, "no_hub")
    listed = await rig.rpc.ListRoutines(pb.ListRoutinesRequest(property_id="home"))
    assert (len(listed.items_json), await rig.history(saved["id"])) == (2, [])
    assert rig.told()[1:] == []  # The first was of the old hub.
