"""`Idempotency-Key` and the audit log over replicas, outages and time, on both databases."""

import asyncio
from datetime import timedelta

from sqlalchemy import func, select

from hearthbeat_chassis import times
from hearthbeat_gateway.audit import background
from hearthbeat_gateway.store import retention
from hearthbeat_gateway.tables import audit_entries, idempotency_keys, metadata
from tests.gateway.calls import HOME, answer, new_user, refusal

KEY = {"Idempotency-Key": "once"}
APP = {"name": "Kettle"}


async def test_a_key_makes_one_thing_over_replicas_lost_answers_and_outages(replica, database):
    async def create(api, path, body):
        return await api.post(path, json=body, headers=KEY)

    async def change_keys(**values):
        async with database.write() as connection:
            await connection.execute(idempotency_keys.update().values(values))

    async with replica() as one, replica() as two:
        racing = [create(api, "/developer-apps", APP) for api in (one, two) * 3]
        first, *others = [answer(each, 201) for each in await asyncio.gather(*racing)]
        assert others == [first] * 5
        home = answer(await create(one, "/properties", HOME), 201)

        # As if each gateway had failed between its work and storing the answer.
        await change_keys(answer=None, cut_short=True)
        assert answer(await create(two, "/properties", HOME), 201) == home
        assert refusal(await create(two, "/developer-apps", APP)) == (409, "outcome_unknown")
        assert len(answer(await one.get("/developer-apps"))["items"]) == 1
        made = answer(await one.get("/audit?action=home"))["items"]
        assert [it["subjectId"] for it in made] == [home["id"]]

        for api in (one, two):  # Liveness is away, and the repeat tries again.
            away = await create(api, f"/properties/{home['id']}/rooms", APP)
            assert refusal(away) == (503, "unavailable")
        assert answer(await one.get("/audit?action=room"))["items"][0]["result"] == "unknown"

        nobody = {"email": "late@example.org", "role": "viewer"}
        members = f"/properties/{home['id']}/members"
        assert refusal(await create(one, members, nobody)) == (422, "invalid_field")
        _, theirs = await new_user(one, nobody["email"])
        assert answer(await create(two, members, nobody), 201)

        await one.post("/properties", json=HOME | {"name": "late flat"}, headers=theirs | KEY)
        answer(await two.delete("/users/me?homes=delete", headers=theirs), 204)
        async with database.read() as connection:
            for table in set(metadata.tables.values()) - {metadata.tables["outbox"]}:
                rows = repr((await connection.execute(select(table))).all())
                assert "late@" not in rows
                assert "late flat" not in rows

        await change_keys(created_at=times.now() - retention.KEY_LIFE)
        assert answer(await create(one, "/developer-apps", APP), 201)["id"] != first["id"]

    later = times.now() + retention.KEY_LIFE + timedelta(seconds=1)
    await retention.prune(database, timedelta(days=30), later)
    await background.prune(database, later)
    async with database.read() as connection:
        for table in (idempotency_keys, audit_entries):
            assert await connection.scalar(select(func.count()).select_from(table)) == 0
