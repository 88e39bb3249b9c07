"""Notifications with a title, recipients, a priority or a tag."""

from datetime import timedelta
from itertools import permutations

import pytest
from sqlalchemy import select

from hearthbeat.common.v1.common_pb2 import PRIORITY_HIGH, Page, TagUsed
from hearthbeat_chassis import times
from hearthbeat_gateway import tables
from hearthbeat_gateway.permissions import Role
from hearthbeat_gateway.store import inbox, members, targets
from tests.gateway.calls import answer, following, new_home, new_user, raised
from tests.gateway.test_store import home, user

NOW = times.now()


def addressed(home, id, *recipients, **fields):
    notification = raised(home, id, id)
    notification.MergeFrom(type(notification)(recipients=recipients, **fields))
    return notification


def used(home, number, notification=None, tag="door", hub="hub", heard_at=NOW):
    when = {"hub_id": hub, "number": number, "heard_at": heard_at}
    return TagUsed(property_id=home, tag=tag, notification=notification, **when)


async def listed(database, home, user_id="usr_other"):
    return sorted(it.id for it in (await inbox.page(database, home, Page(), user_id)).items)


async def owed(database):
    query = select(tables.targets.c.url, tables.deliveries.c.notification_id).join(
        tables.deliveries
    )
    async with database.read() as connection:
        return sorted(map(tuple, await connection.execute(query)))


async def test_the_last_use_of_a_tag_wins_in_any_order_and_through_repeats(database):
    ada = await user(database, "ada")
    id, other = await home(database, ada), await home(database, ada)
    await targets.replace(database, id, ["json://a"])
    await inbox.use_tag(database, used(other, 1, raised(other, "theirs"), "tag 0"), NOW)
    expected = []
    for turn, order in enumerate(permutations((1, 2, 3))):
        cleared = 3 if turn % 2 else 2
        for number in (*order, order[0]):
            notification = None if number == cleared else raised(id, f"n{turn}_{number}")
            tag = f"{'Tag' if number == 1 else 'tag'} {turn}"
            await inbox.use_tag(database, used(id, number, notification, tag), NOW)
        expected += [f"n{turn}_3"] * (cleared != 3)
    assert await listed(database, id) == expected
    assert await owed(database) == [("json://a", it) for it in expected]
    assert await listed(database, other) == ["theirs"]

    later = NOW + timedelta(seconds=1)
    await inbox.use_tag(database, used(id, 1, None, "tag 0", "new_hub", later), NOW)
    await inbox.use_tag(database, used(id, 3, raised(id, "n0_3"), "tag 0"), NOW)
    assert await listed(database, id) == expected[1:]


async def test_only_recipients_and_their_own_targets_get_it_or_else_the_owners(database):
    ada, bo, cy = [await user(database, name) for name in ("ada", "bo", "cy")]
    id = await home(database, ada)
    await members.put(database, id, bo.id, Role.VIEWER)
    phones = {"json://ada": ada.id, "json://bo": bo.id, "json://cy": cy.id}
    await targets.replace(database, id, ["json://shared", *phones], phones)
    for notification in (
        addressed(id, "all"),
        addressed(id, "bos", bo.id, cy.id),
        addressed(id, "left", cy.id),
    ):
        await inbox.file(database, notification, NOW)
    assert await listed(database, id, ada.id) == ["all", "left"]
    assert await listed(database, id, bo.id) == ["all", "bos"]
    assert await listed(database, id, bo.id[:-1]) == ["all"]
    assert await owed(database) == [
        ("json://ada", "all"),
        ("json://ada", "left"),
        ("json://bo", "all"),
        ("json://bo", "bos"),
        ("json://shared", "all"),
    ]


@pytest.mark.parametrize("database_kind", ["sqlite"])
async def test_the_api_shows_each_member_only_their_own_and_refuses_strangers(api, publish):
    id, (bo, as_bo) = await new_home(api), await new_user(api, "bo@example.org")
    path = f"/properties/{id}"
    notify = {"kind": "notify", "text": "Hi", "recipients": [bo]}
    routine = {"name": "Hi", "do": [{"kind": "repeat", "times": 2, "do": [notify]}]}
    problem = answer(await api.post(f"{path}/routines", json=routine), 422)
    assert (problem["reason"], problem["field"]) == ("unknown_member", "do[0].do[0].recipients[0]")
    phone = "json://phone.invalid/s3cret"
    for users in ({phone: bo}, {phone: 5}, {f"{phone}x": bo}):
        body = {"urls": [phone], "userIds": users}
        refused = await api.put(f"{path}/notification-targets", json=body)
        assert answer(refused, 422)["field"] == "userIds" and "s3cret" not in refused.text

    answer(await api.put(f"{path}/members/{bo}", json={"role": "viewer"}))
    async with following(api, id) as staffs, following(api, id, as_bo) as bos:
        theirs = (event async for event in bos if event[0] != "home")
        await publish(used(id, 1, addressed(id, "open", bo, title="Door", priority=PRIORITY_HIGH)))
        name, shown = await anext(theirs)
        assert (name, shown["title"], shown["priority"]) == ("notification", "Door", "high")
        assert (shown["tag"], shown["recipients"]) == ("door", [bo])
        assert answer(await api.get(f"{path}/notifications", headers=as_bo))["items"] == [shown]
        assert answer(await api.get(f"{path}/notifications"))["items"] == []
        await publish(used(id, 2))
        name, removed = await anext(theirs)
        assert (name, removed["id"]) == ("notification_removed", "open")
        await publish(raised(id, "all"))
        _, first = await anext(event async for event in staffs if event[0] != "home")
        assert (first["id"], first["title"], first["priority"]) == ("all", None, "normal")

    body = {"urls": [phone], "userIds": {phone: bo}}
    shown = answer(await api.put(f"{path}/notification-targets", json=body))
    assert shown["userIds"] == {shown["urls"][0]: bo}
    again = await api.put(f"{path}/notification-targets", json={"urls": shown["urls"]})
    assert answer(again) == shown
