"""The fleet's counts and searches, on both databases, against the devices' own rows."""

import asyncio
from collections import Counter

import pytest
from sqlalchemy import func, select

from hearthbeat.common.v1.common_pb2 import Page
from hearthbeat.ingest.v1.ingest_pb2 import GetFleetRequest
from hearthbeat_chassis import text_search
from hearthbeat_chassis.errors import Problem
from hearthbeat_ingest import fleet, tables
from hearthbeat_ingest.store import fleet_counts, registry
from hearthbeat_ingest.tables import devices
from tests.ingest.test_store import T0, world

__all__ = ["world"]

NAMES = ["Küche 100%", "O'Neil \\ & (co):*", "a_b", "axb", "台所", "Hall plug"]


def device(n):
    return {
        "id": f"dev_{n * 37 % 120:03}",
        "home_id": f"prop_{n % 40}",
        "kind": "generic",
        "password_hash": "",
        "created_at": T0,
        "swept_since": T0,
        "serial": f"SN-{n:014}",
        "folded_serial": f"sn-{n:014}",
        "model": "Plug" if n < 90 else "Lamp 'B'",
        "batch_id": f"bat_{n // 30}",
        "firmware": "2.0" if n % 4 == 0 else "1.0",
        "swept_status": "not_heard_from" if n > 115 else "online" if n % 8 else "offline",
        **registry.naming(NAMES[n % 7 % 6]),
    }


ROWS = [device(n) for n in range(120)]


@pytest.fixture
async def database(world):
    await run(world.database, devices.insert(), ROWS)
    return world.database


async def run(database, *statement):
    async with database.write() as connection:
        await connection.execute(*statement)


async def ask(database, **asked):
    return await fleet.answer(database, GetFleetRequest(**asked))


async def test_every_search_pages_through_just_what_matches(database, monkeypatch):
    # So that on PostgreSQL a page comes partly from the rows in order, and partly from the index.
    monkeypatch.setattr(text_search, "ROWS_IN_ORDER", 4)

    async def check(rule, **asked):
        found, token = [], None
        while token != "":
            answer = await ask(database, page=Page(size=15, token=token), **asked)
            found, token = found + [each.id for each in answer.items], answer.next_page_token
        assert found == sorted(row["id"] for row in ROWS if rule(row)), asked

    for text in ("KÜ", "%", "a_b", "'", "l \\ & (co):*", "台", "g", "0011", "0" * 13, "hall hall"):
        await check(
            lambda row, text=text: text.lower() in f"{row['name']}\n{row['serial']}".lower(),
            search=text,
        )
    await check(lambda row: row["id"] == "dev_037", search="dev_037")
    await check(lambda row: row["home_id"] == "prop_3", search="prop_3")
    await check(lambda row: row["model"] != "Plug", model=" lamp 'b' ")
    await check(lambda row: False, model="Plu")
    await check(
        lambda row: (row["batch_id"], row["swept_status"]) == ("bat_1", "offline"),
        batch_id="bat_1",
        status="STATUS_OFFLINE",
    )
    await check(
        lambda row: (
            row["firmware"] == "1.0"
            and (row["name"] == "axb" or row["home_id"] in ("prop_3", "prop_4"))
        ),
        search="axb",
        firmware="1.0",
        property_ids=["prop_3", "prop_4"],
    )
    with pytest.raises(Problem):
        await ask(database, firmware="1\0")


async def test_a_bad_release_stands_out_and_counts_stay_the_whole_fleets(database, monkeypatch):
    answer = await ask(database, model="Plug", search="nothing")
    assert answer.counts == {"online": 101, "offline": 15, "not_heard_from": 4}
    assert answer.selected.counts == {"online": 78, "offline": 12, "not_heard_from": 0}
    listed = [(it.value, it.offline_rate, it.stands_out) for it in answer.by_firmware.items]
    assert listed == [("2.0", 12 / 23, True), ("1.0", 0, False)]
    assert [each.value for each in answer.by_model.items] == ["Plug"]

    few = (await ask(database, batch_id="bat_3", firmware="2.0")).selected
    assert (few.total, few.offline_rate, few.too_few) == (7, 3 / 6, True)

    await run(
        database, devices.update().where(devices.c.serial == ROWS[8]["serial"]).values(firmware="x")
    )
    monkeypatch.setattr(fleet_counts, "MOST_GROUPS", 1)
    groups = (await ask(database)).by_firmware
    assert ([each.value for each in groups.items], groups.left_out) == (["2.0"], 2)


async def test_counters_follow_every_change_while_replicas_add_them_up(database, monkeypatch):
    monkeypatch.setattr(fleet_counts, "CHANGES_AT_ONCE", 50)

    async def change(home):
        its = devices.c.home_id == f"prop_{home}"
        await run(database, devices.update().where(its).values(swept_status="offline"))
        await fleet_counts.add_up(database)
        await run(database, devices.update().where(its).values(firmware=f"3.{home % 2}"))
        await fleet_counts.add_up(database)

    await asyncio.gather(*map(change, range(5)))
    await run(database, devices.delete().where(devices.c.firmware == "3.1"))
    async with database.read() as connection:
        rows = await connection.execute(select(devices.c.firmware, devices.c.swept_status))
    truth = Counter(map(tuple, rows))
    for _ in range(2):
        groups = (await ask(database)).by_firmware.items
        counted = {(it.value, status): n for it in groups for status, n in it.counts.items() if n}
        assert counted == truth
        while await fleet_counts.add_up(database) is not None:
            pass
    async with database.read() as connection:
        kept = set(await connection.scalars(select(tables.fleet_counts.c.firmware)))
        listed = await connection.scalar(select(func.count()).select_from(tables.fleet))
    assert (kept, listed) == ({"1.0", "2.0", "3.0"}, truth.total())


async def test_a_heartbeat_writes_to_the_fleet_only_when_the_version_changes(world):
    device_id = await world.add()
    world.say(device_id, payload=b'{"firmware": "1.0"}')
    await world.run(1)
    await fleet_counts.add_up(world.database)
    for heartbeat in (b'{"firmware": "1.0"}', b"{}"):
        world.say(device_id, payload=heartbeat)
        await world.run(1)
    async with world.database.read() as connection:
        assert not (await connection.execute(select(tables.fleet_count_changes))).all()

    world.say(device_id, payload=b'{"firmware": "1.1"}')
    await world.run(1)
    answer = await ask(world.database)
    assert answer.items[0].firmware == "1.1"
    assert [(it.value, it.counts["online"]) for it in answer.by_firmware.items] == [("1.1", 1)]
