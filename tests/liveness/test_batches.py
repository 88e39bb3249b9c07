"""A batch of hubs' messages: its result, its cost, and what may be merged before it."""

import asyncio
import random
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta

import pytest
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat.common.v1.common_pb2 import NotificationRaised
from hearthbeat_chassis.outbox import OUTBOX
from hearthbeat_chassis.prepared import Prepared
from hearthbeat_liveness import checkpoints, hub_route, sweeps, tables
from hearthbeat_liveness.core import batch_policy, evidence
from hearthbeat_liveness.core.jobs import Job
from hearthbeat_liveness.core.thing import HUB, Thing, Traits
from hearthbeat_liveness.store import jobs, things
from hearthbeat_model import thing_messages as up
from hearthbeat_model.connectors import ReadOperation, SetOperation
from hearthbeat_streams.hub_batch import FromHub
from hearthbeat_streams.platform_bus import event_subject
from tests.liveness.peers import HOME, T0, lamp, sensor
from tests.support.waiting import eventually

THINGS = (lamp("a"), lamp("b"), lamp("c"), sensor("d"))
OPERATIONS = {"read": ReadOperation(kind="read"), "set": SetOperation(kind="set", set={})}
VALUES = {
    "light.on": (True, False),
    "sensor.leak": (True, False, False),
    "sensor.battery": (5, 30, 90),
    "sensor.temperature": (20, 21.5, 900),
    "sensor.power": (0, 1, 2, 3),
}


def inventory(things):
    return up.Inventory(id="i", part=0, parts=1, things=things)


def states(id="s", **by_address):
    return up.States(id=id, reports=[up.Report(address=a, state=s) for a, s in by_address.items()])


async def furnish(store, names):
    """Each home's hub has the home's name."""
    for name in names:
        async with store.home(name) as home:
            await home.update(hub_id=name)
    await hub_route.receive(store, [FromHub(n, store.now(), inventory(THINGS)) for n in names])


async def things_of(store, name):
    async with store.read() as connection:
        return await things.of_home(connection, name)


async def ask_everything(store, name):
    """One lamp is unreachable, and every thing has a read and a write under way."""
    listed, deadline = await things_of(store, name), T0 + timedelta(seconds=5)
    async with store.home(name) as home:
        await things.mark_unreachable(home, [listed[0].id], home.now)
        asked = [
            Job(name, kind, thing.address, thing.id, HUB, operation, T0, deadline, "ask_1")
            for thing in listed
            for kind, operation in OPERATIONS.items()
        ]
        await jobs.add(home, asked)


def any_state(chance):
    return {name: chance.choice(VALUES[name]) for name in chance.sample(sorted(VALUES), 2)}


def any_message(chance, id):
    def some(most):
        return chance.sample("abcdx", chance.randint(0, most))

    [kind] = chance.choices(["states", "read", "set", "health", "inventory"], [10, 3, 3, 1, 1])
    if kind == "states":
        reports = [
            up.Report(
                address=address,
                state=any_state(chance),
                age_ms=chance.choice([0, 0, 0, 4000, 10**8]),
                unknown=chance.sample(sorted(VALUES), chance.randint(0, 1)),
            )
            for address in some(2)
        ]
        return up.States(id=id, reports=reports, suspects=some(1), silent=some(2))
    if kind == "read":
        outcome = chance.choice(["state", "no_answer", "provider_down"])
        results = [
            up.ReadResult(address=address, outcome=outcome, state=any_state(chance))
            for address in some(2)
        ]
        return up.ReadAnswer(id="read", results=results)
    if kind == "set":
        answers = [
            up.CommandAnswer(
                id="set",
                address=address,
                result=chance.choice(["confirmed", "unconfirmed"]),
                reason=chance.choice([None, "no_answer", "still_moving"]),
                state=chance.choice([{}, any_state(chance)]),
            )
            for address in some(2)
        ]
        return answers[0] if len(answers) == 1 else up.CommandAnswers(answers=answers)
    if kind == "health":
        trouble = up.HubTrouble(reason="zigbee2mqtt_offline", age_ms=90_000, route_down=True)
        return up.Health(id=id, troubles=chance.choice([[], [trouble]]))
    return inventory(chance.sample(THINGS, chance.randint(3, 4)))


def roughly(value):
    """The two ways of storing read the clock a few microseconds apart."""
    match value:
        case datetime():
            return round(value.timestamp(), 2)
        case float():
            return round(value, 2)
        case dict():
            return {key: roughly(item) for key, item in value.items()}
        case list() | tuple():
            return [roughly(item) for item in value]
    return value


async def all_that_is_stored(store, name):
    things = await things_of(store, name)
    names = {thing.id: thing.address for thing in things} | {name: "home"}
    found = {"things": [vars(replace(thing, id="", home_id="")) for thing in things]}
    history = tables.status_changes
    async with store.read() as connection:
        for table in (tables.homes, tables.routes, tables.jobs, tables.watches, history):
            own = history.c.subject_id.in_(names) if table is history else None
            own = table.c.home_id == name if own is None else own
            rows = await connection.execute(table.select().where(own))
            # A revision counts commits, health holds times as text, and features name their hub.
            found[table.name] = sorted(
                repr(
                    {
                        key: names.get(value, value) if isinstance(value, str) else roughly(value)
                        for key, value in row._asdict().items()
                        if key not in ("revision", "health", "hub_features")
                    }
                )
                for row in rows
            )
        notes = OUTBOX.select().where(OUTBOX.c.subject == event_subject(NotificationRaised))
        told = [NotificationRaised.FromString(r.payload) for r in await connection.execute(notes)]
    return roughly(found) | {"told": sorted(n.text for n in told if n.property_id == name)}


@pytest.fixture
def sent(store, monkeypatch):
    sent = []

    async def send(hub_id, channel, *messages):
        sent.extend((hub_id, message) for message in messages)

    monkeypatch.setattr(store.bus, "send", send)
    return sent


async def test_a_batch_leaves_what_its_messages_would_leave_one_at_a_time(store, clock, sent):
    chance, twins = random.Random(12), {f"batch_{n}": f"single_{n}" for n in range(4)}
    await furnish(store, [*twins, *twins.values()])
    clock.advance(seconds=1)
    for name in (*twins, *twins.values()):
        await ask_everything(store, name)
    for turn in range(6):
        now = clock.now = T0 + timedelta(seconds=10 + 200 * turn)
        batch = [
            FromHub(
                chance.choice(sorted(twins)),
                now - timedelta(milliseconds=100 * chance.randint(1, 60)),
                any_message(chance, f"m{turn}_{n}"),
            )
            for n in range(30)
        ]
        sent.clear()
        await hub_route.receive(store, batch)
        for delivery in batch:
            await hub_route.receive(store, [replace(delivery, hub_id=twins[delivery.hub_id])])
            clock.advance(microseconds=1)
        for one, other in twins.items():
            assert await all_that_is_stored(store, one) == await all_that_is_stored(store, other)
            assert [m for id, m in sent if id == one] == [m for id, m in sent if id == other]
    told = [text for name in twins for text in (await all_that_is_stored(store, name))["told"]]
    assert sum("leak" in text for text in told) > 2


async def test_a_leak_that_ends_within_its_batch_is_still_told(store, clock):
    await furnish(store, ["one"])
    said = [states(d={"sensor.leak": wet}) for wet in (True, False)]
    await hub_route.receive(store, [FromHub("one", clock.advance(seconds=1), m) for m in said])
    stored = await all_that_is_stored(store, "one")
    assert stored["told"] == ["d reports a leak. Go and look now."]
    assert (await things_of(store, "one"))[-1].state == {"sensor.leak": False}


@contextmanager
def counting_statements(monkeypatch):
    made = []

    def counted(method):
        return lambda *arguments, **values: made.append(1) or method(*arguments, **values)

    with monkeypatch.context() as patch:
        for name in ("rows", "run_many"):
            patch.setattr(Prepared, name, counted(getattr(Prepared, name)))
        patch.setattr(AsyncConnection, "execute", counted(AsyncConnection.execute))
        yield made


@pytest.mark.parametrize("database_kind", ["sqlite"])
async def test_reports_of_many_homes_take_no_more_statements_than_one_home_s(
    store, clock, monkeypatch
):
    names, counts = [f"home_{n}" for n in range(11)], []
    await furnish(store, names)
    for some in (names[:1], names[1:]):
        said = (states(a={"light.on": True}), states(d={"sensor.leak": True}))
        batch = [FromHub(name, clock.advance(seconds=1), m) for name in some for m in said]
        with counting_statements(monkeypatch) as made:
            await hub_route.receive(store, batch)
        counts.append(len(made))
    assert 0 < counts[0] == counts[1]


async def test_replicas_with_overlapping_batches_in_any_order_leave_the_newest(store, clock):
    names, chance = [f"home_{n}" for n in range(8)], random.Random(1)
    await furnish(store, names)
    times = [clock.advance(seconds=2) for _ in range(9)]
    batches = [
        [FromHub(name, at, states(a={"sensor.power": n})) for name in chance.sample(names, 8)]
        for n, at in enumerate(times)
    ]
    chance.shuffle(batches)
    await asyncio.gather(*(hub_route.receive(store, batch) for batch in batches))
    for name in names:
        thing = (await things_of(store, name))[0]
        assert (thing.state, thing.state_updated_at) == ({"sensor.power": 8}, times[-1])


async def test_a_report_finds_its_own_thing_whatever_its_address_holds(store, clock):
    addresses = ["1", "1.0", "null", 'a"b\\', "'; --", "%", "é/😀", "[1]"]
    await furnish(store, ["one", "other"])
    listed = inventory([lamp(address) for address in addresses])
    await hub_route.receive(
        store, [FromHub(hub, clock.advance(seconds=1), listed) for hub in ("one", "other")]
    )
    said = {address: {"sensor.power": n} for n, address in enumerate(addresses)}
    await hub_route.receive(store, [FromHub("one", clock.now, states(**said))])
    assert {t.address: t.state for t in await things_of(store, "one") if t.state} == said
    assert not any(thing.state for thing in await things_of(store, "other"))


@pytest.mark.parametrize("database_kind", ["sqlite"])
async def test_disputes_that_follow_each_other_do_not_each_bring_a_resync(store, clock, sent):
    async def asked_after_a_dispute():
        stalled = up.Report(address="a", state={"light.on": False}, age_ms=5000)
        for said in (states(a={"light.on": True}), up.States(id="s", reports=[stalled])):
            await hub_route.receive(store, [FromHub("one", clock.advance(seconds=1), said)])
        return await asked()

    async def asked():
        sent.clear()
        await checkpoints.resync_due(store)
        return ("one", up.Resync()) in sent

    await furnish(store, ["one"])
    assert await asked_after_a_dispute()
    await hub_route.receive(store, [FromHub("one", clock.advance(seconds=1), inventory(THINGS))])
    assert not await asked_after_a_dispute()
    clock.now += hub_route.RESYNC_PAUSE
    assert await asked()


async def test_each_merged_message_is_acknowledged_and_an_unassigned_hub_s_are_not(store, sent):
    await furnish(store, ["one"])
    sent.clear()
    merged = [FromHub(hub, T0, states("s2"), [states("s1")]) for hub in ("stranger", "one")]
    await hub_route.receive(store, merged)
    assert sent == [("one", up.StatesStored(id=id)) for id in ("s1", "s2")]


async def test_a_thing_that_kept_reporting_goes_stale_counted_from_its_last_report(store, clock):
    await furnish(store, ["one"])
    for _ in range(3):
        await hub_route.receive(store, [FromHub("one", clock.advance(minutes=2), states(a={}))])
    for minutes, status in ((14, "online"), (1, "not_checked")):
        clock.advance(minutes=minutes)
        await sweeps.record_stale(store)
        assert (await things_of(store, "one"))[0].recorded_status == status


@pytest.mark.parametrize("database_kind", ["postgresql"])
async def test_a_sweep_passes_over_a_home_that_another_replica_holds(store, clock):
    await furnish(store, ["free", "held"])
    said = [FromHub(name, clock.advance(seconds=1), states(a={})) for name in ("held", "free")]
    await hub_route.receive(store, said)
    clock.advance(hours=1)
    for holding, expected in (("held", "online"), ("free", "not_checked")):
        async with store.home(holding):
            await sweeps.record_stale(store)
        recorded = [(await things_of(store, name))[0].recorded_status for name in ("free", "held")]
        assert recorded == ["not_checked", expected]


@pytest.mark.parametrize("database_kind", ["sqlite"])
async def test_a_large_group_s_answers_count_when_they_are_read_after_the_hub_s_deadline(
    played, sent
):
    await played.lists(*(lamp(str(n)) for n in range(400)))
    sent.clear()
    asking = asyncio.create_task(
        played.call("CommandGroup", property_id=HOME, set_json={"light.on": True})
    )
    await eventually(lambda: sent)
    played.clock.now = sent[0][1].expires_at + timedelta(milliseconds=500)
    await sweeps.expire_jobs(played.store)
    answers = [{"id": m.id, "address": m.address, "result": "confirmed"} for _, m in sent]
    await played.hub_says("command_answers", answers=answers)
    assert [outcome.result for outcome in (await asking).items] == ["confirmed"] * 400


def test_a_merged_message_leaves_the_evidence_of_both_and_hides_no_edge():
    chance, merges = random.Random(5), 0
    values = VALUES | {"sensor.action": ("single", "double"), "sensor.energy": (1, 2, True)}

    def message():
        reports = [
            up.Report(
                address=address,
                state={name: chance.choice(values[name]) for name in chance.sample([*values], 2)},
                age_ms=chance.choice([0, 0, 20, 5000]),
            )
            for address in chance.sample("ab", chance.randint(1, 2))
        ]
        return up.States(id="s", reports=reports)

    def after(*dated):
        things = {a: Thing(a, "home", HUB, a, a, Traits(())) for a in "ab"}
        seen = set()
        for said, at in dated:
            for r in said.reports:
                report = evidence.Report(r.address, r.state, at, timedelta(milliseconds=r.age_ms))
                things[r.address] = evidence.reported(things[r.address], report)
            state = [(a, *item) for a, thing in things.items() for item in thing.state.items()]
            seen |= {repr(item) for item in state if isinstance(item[2], bool | str)}
        return [(t.state, t.ignored, t.state_updated_at) for t in things.values()], seen

    for _ in range(3000):
        older, newer, between = message(), message(), timedelta(seconds=chance.randint(0, 2))
        if both := batch_policy.merged(older, newer, between):
            merges += 1
            assert after((both, T0 + between)) == after((older, T0), (newer, T0 + between))
    assert merges > 100


def test_a_meter_s_flood_merges_into_one_report():
    flood = states(a={"sensor.power": 0, "switch.on": True})
    for n in range(1, 50):
        newer = states(a={"sensor.power": n, "switch.on": True})
        flood = batch_policy.merged(flood, newer, timedelta(milliseconds=1))
    assert flood == newer


@pytest.mark.parametrize(
    ("message", "urgent"),
    [
        (states(a={"sensor.power": 1}, d={"sensor.smoke": True}), True),
        (states(a={"lock.jammed": True}), True),
        (states(a={"light.on": True}, d={"sensor.leak": False}), False),
        (up.ReadAnswer(id="r", results=()), True),
        (up.CommandAnswer(id="c", address="a", result="confirmed"), True),
        (up.CommandAnswers(answers=()), True),
        (inventory(THINGS), False),
    ],
)
def test_only_alarms_and_answers_are_urgent(message, urgent):
    assert hub_route.POLICY.is_urgent(message) is urgent


def test_a_possible_repeat_is_not_merged_over_the_report_before_it():
    repeat = up.Report(address="a", state={"sensor.power": 1}, age_ms=2000)
    newer, between = up.States(id="s", reports=[repeat]), timedelta(seconds=2.1)
    assert batch_policy.merged(states(a={"sensor.power": 2}), newer, between) is None


@pytest.mark.parametrize("field", ["sensor.leak", "sensor.gasAlarm", "lock.jammed", "switch.on"])
@pytest.mark.parametrize("value", [True, False])
def test_an_alarm_is_told_from_its_bytes_as_from_its_message(field, value):
    message = states(a={field: value, "light.on": True})
    for payload in (message.encode(), message.model_dump_json(indent=1).encode()):
        assert hub_route.POLICY.looks_urgent(payload) == batch_policy.is_urgent(message)


@pytest.mark.parametrize("database_kind", ["sqlite"])
async def test_messages_that_a_crashed_broker_gives_again_set_nothing_back_and_tell_nobody(
    store, clock, sent
):
    async def seen():
        stored = await all_that_is_stored(store, "one")
        return (
            stored["told"],
            stored["jobs"],
            [(t["address"], t["state"]) for t in stored["things"]],
        )

    chance = random.Random(7)
    await furnish(store, ["one"])
    await ask_everything(store, "one")
    for turn in range(10):
        said = [any_message(chance, f"m{turn}_{n}") for n in range(20)]
        batch = [
            FromHub("one", clock.advance(milliseconds=300), message)
            for message in said
            if not isinstance(message, up.Inventory)
        ]
        await hub_route.receive(store, batch)
        before = await seen()
        for delivery in batch:
            await hub_route.receive(store, [delivery])
            assert await seen() == before
    assert before[0]
