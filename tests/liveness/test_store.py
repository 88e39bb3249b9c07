"""The real store on both databases, under a clock that the tests move."""

import asyncio
import random
from datetime import timedelta

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import event, func, select

from hearthbeat_liveness import checkpoints, rechecks, route_sweep, sweeps, tables, thing_updates
from hearthbeat_liveness.core import evidence
from hearthbeat_liveness.core.evidence import Report
from hearthbeat_liveness.core.inventory import from_hub
from hearthbeat_liveness.core.status import judge
from hearthbeat_liveness.core.thing import HUB
from hearthbeat_liveness.store import things
from tests.liveness.peers import HOME, T0, lamp


async def lamps(store, count, home_id=HOME):
    async with store.home(home_id) as home:
        listings = [from_hub(lamp(f"{n:03}")) for n in range(count)]
        return (await thing_updates.take_listings(home, HUB, listings)).joined


async def push(store, things, age=timedelta(), on=True):
    async with store.home(HOME) as home:
        reports = [Report(thing.address, {"light.on": on}, home.now, age) for thing in things]
        await thing_updates.take_reports(home, HUB, reports)


async def fail(store, failing, began):
    async with store.home(failing[0].home_id) as home:
        await things.mark_unreachable(home, [thing.id for thing in failing], began)


async def stored(store):
    async with store.read() as connection:
        return await things.of_home(connection, HOME)


async def timeline(store):
    async with store.read() as connection:
        rows = await connection.execute(tables.status_changes.select().order_by("at"))
        return [((row.at - T0).total_seconds(), row.reason) for row in rows]


async def test_no_older_failure_hides_a_newer_report_in_any_order(store, clock):
    """Each step touches a random half of 40 lamps, so each lamp lives through its own order."""
    found, chance = await lamps(store, 40), random.Random(3)
    heard, failed, disabled, under_way, seen = {}, {}, set(), [], set()
    for _ in range(150):
        now, some = clock.advance(seconds=chance.randint(1, 4)), chance.sample(found, 20)
        match chance.choice(["begin", "begin", "miss", "miss", "push", "held", "switch"]):
            case "begin":
                under_way.append(now)
            case "miss" if under_way:
                began = under_way.pop(chance.randrange(len(under_way)))
                await fail(store, some, began)
                for id in {thing.id for thing in some} - disabled:
                    if heard.get(id, T0) < began:
                        failed.setdefault(id, began)
            case "push" | "held" as kind:
                age = timedelta(seconds=chance.randint(1, 30) * (kind == "held"))
                await push(store, some, age)
                for thing in some:
                    heard[thing.id] = max(now - age, heard.get(thing.id, now - age))
                    if failed.get(thing.id, now) <= heard[thing.id]:
                        failed.pop(thing.id, None)
            case "switch":
                ids = {
                    *chance.sample(sorted(disabled), len(disabled) // 2),
                    *(t.id for t in some[:5]),
                }
                flipped = [
                    evidence.switched(e, not e.enabled, now)
                    for e in await stored(store)
                    if e.id in ids
                ]
                async with store.home(HOME) as home:
                    await things.save(home, flipped)
                failed = {id: since for id, since in failed.items() if id not in ids & disabled}
                disabled ^= ids
        for thing in await stored(store):
            status = judge(thing, now).status
            seen.add(status)
            assert thing.state_updated_at == heard.get(thing.id)
            assert thing.unreachable_since == failed.get(thing.id)
            assert (status == "offline") == (thing.id in failed.keys() - disabled)
            assert (thing.recheck_at is not None) == (status == "offline")
    assert seen == {"online", "offline", "not_checked", "disabled"}


async def test_a_report_that_races_an_older_failure_always_wins(store, clock):
    things = await lamps(store, 10)
    for turn in range(10):
        began, _ = clock.advance(seconds=1), clock.advance(seconds=1)
        race = [push(store, things), fail(store, things, began)]
        await asyncio.gather(*(race if turn % 2 else reversed(race)))
        assert {thing.unreachable_since for thing in await stored(store)} == {None}


async def test_each_recheck_is_claimed_by_one_replica_and_a_report_ends_them(store, clock):
    [dead, _], started = await lamps(store, 2), []

    async def refresh(due):
        started.extend(thing.id for thing in due)

    async def sweep_twice():
        async with asyncio.TaskGroup() as tasks:
            replicas = [rechecks.Rechecks(store, refresh, tasks.create_task) for _ in "ab"]
            return await asyncio.gather(*(replica.start_due() for replica in replicas))

    await fail(store, [dead], clock.now)
    clock.advance(seconds=50)
    assert await sweep_twice() == [timedelta(seconds=10)] * 2
    for seconds, count in ((10, 1), (60, 2)):
        clock.advance(seconds=seconds)
        await sweep_twice()
        assert started == [dead.id] * count
    await push(store, [dead])
    clock.advance(days=1)
    await sweep_twice()
    assert started == [dead.id] * 2


async def test_homes_past_the_limit_of_rechecks_wait_their_turn_oldest_first(
    store, clock, monkeypatch
):
    monkeypatch.setattr(rechecks, "HOMES_AT_ONCE", 2)
    for id in ("prop_c", "prop_a", "prop_b"):
        await fail(store, await lamps(store, 3, id), clock.advance(seconds=1))
    waiting, asked = [], []

    async def refresh(due):
        asked.append((due[0].home_id, len(due)))

    replica = rechecks.Rechecks(store, refresh, waiting.append)
    clock.advance(minutes=1)
    await replica.start_due()
    assert (await replica.start_due(), len(waiting)) == (None, 2)
    await waiting.pop(0)
    await replica.start_due()
    await asyncio.gather(*waiting)
    assert asked == [("prop_c", 3), ("prop_a", 3), ("prop_b", 3)]


async def test_reports_count_again_once_a_clock_that_ran_ahead_is_put_back(store, clock):
    dying, reviving = await lamps(store, 2)
    clock.advance(days=365)
    await push(store, [dying, reviving])
    await fail(store, [reviving], clock.advance(seconds=1))
    clock.now = T0 + timedelta(hours=1)
    await fail(store, [dying], clock.now)
    await push(store, [reviving], on=False)
    assert [(judge(e, clock.now).status, e.state) for e in await stored(store)] == [
        ("offline", {"light.on": True}),
        ("online", {"light.on": False}),
    ]
    async with store.read() as connection:
        assert list(await connection.scalars(select(tables.watches.c.down).order_by("name"))) == [
            True,
            False,
        ]


@pytest.mark.parametrize("database_kind", ["sqlite"])
async def test_no_periodic_work_reads_a_whole_table(store, clock):
    things, statements = await lamps(store, 2), {}
    await push(store, things)
    await fail(store, things[:1], clock.advance(seconds=1))
    clock.advance(days=100)

    def note(connection, cursor, statement, parameters, context, many):
        statements[statement] = parameters[0] if many else parameters

    event.listen(store.database.engine, "before_cursor_execute", note)
    await rechecks.Rechecks(store, None, lambda work: work.close()).start_due()
    for sweep in (sweeps.record_stale, sweeps.tell_households, sweeps.expire_jobs):
        await sweep(store)
    await checkpoints.resync_due(store)
    await route_sweep.look_at_due(store, None)
    await sweeps.prune(store, timedelta(days=90))

    async with store.read() as connection:
        steps = [
            (step.detail, statement)
            for statement, parameters in list(statements.items())
            if "outbox" not in statement
            for step in await connection.exec_driver_sql(
                f"EXPLAIN QUERY PLAN {statement}", parameters
            )
        ]
    assert len(steps) > 15
    assert [step for step in steps if step[0].startswith("SCAN")] == []


async def test_history_dates_an_old_state_exactly_and_is_pruned_to_its_last_word(store, clock):
    things = await lamps(store, 1)
    clock.advance(seconds=10)
    await push(store, things)
    clock.advance(hours=1)
    await sweeps.record_stale(store)
    assert await timeline(store) == [
        (0, "no_state_yet"),
        (10, "reported_recently"),
        (910, "old_state"),
    ]
    clock.advance(days=91)
    await sweeps.prune(store, timedelta(days=90))
    assert await timeline(store) == [(910, "old_state")]


async def test_a_thing_that_left_is_forgotten_after_the_retention(store, clock):
    await lamps(store, 2)
    await lamps(store, 1)
    for days, kept in ((89, 2), (2, 1)):
        clock.advance(days=days)
        await sweeps.prune(store, timedelta(days=90))
        assert len(await stored(store)) == kept


async def test_erasing_a_home_leaves_only_its_tombstone(store, clock):
    await fail(store, await lamps(store, 2), clock.advance(seconds=1))
    async with store.home(HOME) as home:
        await home.erase()
    async with store.read() as connection:
        filled = {
            name
            for name, table in tables.metadata.tables.items()
            if await connection.scalar(select(func.count()).select_from(table))
        }
    assert filled - {"outbox"} == {"homes"}


async def test_the_migrations_build_the_declared_tables(store):
    async with store.read() as connection:
        differences = await connection.run_sync(
            lambda sync: compare_metadata(MigrationContext.configure(sync), tables.metadata)
        )
    assert differences == []
