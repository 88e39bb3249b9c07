"""The gateway's records, on both databases."""

import asyncio
import base64
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import func, select

from hearthbeat.common.v1.common_pb2 import Page
from hearthbeat.gateway.v1.events_pb2 import PropertyChanged, PropertyDeleted
from hearthbeat_chassis.errors import Problem
from hearthbeat_chassis.outbox import OUTBOX
from hearthbeat_gateway import access, rate_limits, tables
from hearthbeat_gateway.accounts.credentials import Passwords
from hearthbeat_gateway.documents import Environment, NewProperty, PropertyOrder, PropertyPatch
from hearthbeat_gateway.permissions import Need, Role
from hearthbeat_gateway.rate_limits import APP_WINDOW, SIGN_IN_WINDOW, AppLimits, guessing
from hearthbeat_gateway.settings import Settings
from hearthbeat_gateway.store import (
    accounts,
    apps,
    erasure,
    homes,
    inbox,
    members,
    retention,
    targets,
)
from hearthbeat_gateway.web.handler import Paged
from tests.gateway.calls import HOME, raised

NOW = datetime(2030, 1, 1, tzinfo=UTC)
SECOND = timedelta(seconds=1)


async def reason(work):
    """Why the call was refused, or None if it was not."""
    try:
        await work
    except Problem as problem:
        return problem.reason
    return None


async def at_once(works):
    return sorted(map(str, await asyncio.gather(*map(reason, works))))


async def count(database, table):
    async with database.read() as connection:
        return await connection.scalar(select(func.count()).select_from(table))


async def user(database, name, staff=False):
    return await accounts.create(database, f"{name}@example.org", "hash", staff=staff)


async def home(database, owner, now=NOW):
    return (await homes.create(database, NewProperty(**HOME), owner.id, now)).id


async def test_a_sign_in_expires(database):
    ada = await user(database, "ada")
    header = f"Bearer {await accounts.sign_in(database, ada.id, 'hash', NOW)}"
    end = NOW + accounts.SESSION_LIFE
    assert (await access.identify_user(database, header, None, end - SECOND)).user == ada
    assert await reason(access.identify_user(database, header, None, end)) == "not_signed_in"


async def test_a_password_that_changed_while_it_was_checked_opens_no_session_and_changes_nothing(
    database,
):
    ada = await user(database, "ada")

    async def change(to):
        await accounts.update(
            database, ada.id, checked_hash="hash", keep_token_hash="", email=None, password_hash=to
        )

    await change("new hash")
    assert await reason(change("a thief's hash")) == "invalid_field"
    assert await reason(accounts.sign_in(database, ada.id, "hash", NOW)) == "wrong_credentials"
    assert await reason(user(database, "ada")) == "email_taken"


async def test_a_code_expires_and_only_one_of_two_users_of_it_gets_in(database):
    code = "a-code-that-works-once"
    required = ["nats_url", "service_token", "sign_in_code", "staff_token"]
    required += ["ingest_address", "liveness_address", "routines_address"]
    settings = Settings(database_url="sqlite:///unused", **dict.fromkeys(required, code))
    starts = (accounts.ensure_first_staff(database, Passwords(), settings, NOW) for _ in "ab")
    assert await at_once(starts) == ["None", "None"]
    assert await reason(accounts.redeem(database, code, NOW + accounts.CODE_LIFE)) == "bad_code"
    assert await at_once(accounts.redeem(database, code, NOW) for _ in "ab") == ["None", "bad_code"]


async def test_of_owners_who_all_leave_at_once_one_stays(database):
    ada, bo, cy = [await user(database, name) for name in ("ada", "bo", "cy")]
    id = await home(database, ada)
    for other in (bo, cy):
        await members.put(database, id, other.id, Role.OWNER)
    leaving = [
        members.remove(database, id, ada.id),
        members.put(database, id, bo.id, Role.VIEWER),
        erasure.erase(database, cy.id, datetime.now(UTC)),
    ]
    assert await at_once(leaving) == ["None", "None", "last_owner"]
    roles = [member.role for member in (await members.page(database, id, Page())).items]
    assert roles.count(Role.OWNER) == 1


async def test_a_scope_sorts_homes_by_what_the_role_there_allows(database):
    ada, bo = await user(database, "ada"), await user(database, "bo")
    own, seen, _ = await home(database, ada), await home(database, bo), await home(database, bo)
    await members.put(database, seen, ada.id, Role.VIEWER)
    header = f"bearer {await accounts.sign_in(database, ada.id, 'hash', NOW)}"
    scope = (await access.identify_user(database, header, None, NOW)).scope(Need.CONTROL)
    assert not scope.everything
    assert (scope.permitted_property_ids, scope.forbidden_property_ids) == ([own], [seen])


async def test_each_change_to_a_home_is_announced_and_a_deletion_leaves_nothing(database):
    id = await home(database, await user(database, "ada"))
    patch = PropertyPatch(time_zone=" asia/tokyo", hosting="self_hosted", address="1 Lane")
    edited = await homes.update(database, id, patch, Role.OWNER)
    assert (edited.name, edited.time_zone, edited.address) == ("Home", "Asia/Tokyo", "1 Lane")
    cleared = await homes.update(database, id, PropertyPatch(address=None), Role.OWNER)
    assert cleared == edited.model_copy(update={"address": None})
    await targets.replace(database, id, ["json://a"])
    await inbox.file(database, raised(id), NOW)
    await homes.delete(database, id, NOW)
    await inbox.file(database, raised(id, "late"), NOW)

    async with database.read() as connection:
        sent = (await connection.scalars(select(OUTBOX.c.payload).order_by(OUTBOX.c.id))).all()
    changes = [PropertyChanged.FromString(payload) for payload in sent[:2]]
    assert [(each.revision, each.time_zone, each.hosting) for each in changes] == [
        (1, "Europe/London", 1),
        (2, "Asia/Tokyo", 2),
    ]
    assert PropertyDeleted.FromString(sent[-1]).property_id == id
    for table in (tables.memberships, tables.notifications, tables.targets, tables.deliveries):
        assert await count(database, table) == 0


async def test_pages_give_each_item_once_and_in_order_even_when_times_tie(database):
    ada = await user(database, "ada")
    id = await home(database, ada)
    for number in range(7):
        for _ in ("it", "a repeat"):
            await inbox.file(database, raised(id, f"n{number}", at=NOW + number // 3 * SECOND), NOW)
    pages = [await inbox.page(database, id, Page(size=2))]
    while token := pages[-1].next_page_token:
        pages.append(await inbox.page(database, id, Page(size=2, token=token)))
    assert [" ".join(item.id for item in page.items) for page in pages] == [
        "n6 n5",
        "n4 n3",
        "n2 n1",
        "n0",
    ]
    later = await home(database, ada, NOW + SECOND)
    first = await homes.page(database, ada, Page(size=1))
    second = await homes.page(database, ada, Page(size=1, token=first.next_page_token))
    assert (first.items[0].id, second.items[0].id, second.next_page_token) == (id, later, "")


async def test_homes_are_in_the_order_of_their_names_across_pages(database):
    names = [
        "9 Elm Road",
        "10 Elm Road",
        "a b",
        "Aa",
        "Écluse",
        "flat 2",
        "Flat 010",
        "Zoo",
        "台所",
    ]
    names.insert(-1, "\ufdfa" * 200)  # It folds to 3,600 Arabic letters.
    ada = await user(database, "ada")
    for name in reversed(names):
        id = await home(database, ada)
        await homes.update(database, id, PropertyPatch(name=name), Role.OWNER)
    seen, token = [], ""
    while not seen or token:
        page = await homes.page(database, ada, Page(size=1, token=token), "", PropertyOrder.NAME)
        seen, token = seen + [each.name for each in page.items], page.next_page_token
        assert Paged(page_token=token)
    assert seen == names


async def test_a_search_finds_ones_own_homes_by_name_address_or_id(database):
    ada, bo = await user(database, "ada"), await user(database, "bo")
    mill, barn, others = [await home(database, owner) for owner in (ada, ada, bo)]
    for id in (mill, others):
        await homes.update(database, id, PropertyPatch(name="Alte Mühle"), Role.OWNER)
    await homes.update(database, barn, PropertyPatch(address="1 Große Straße"), Role.OWNER)
    for search, expected in [
        ("MUHLE", [mill]),
        ("alte  mu\u0308h", [mill]),
        ("strasse", [barn]),
        (barn, [barn]),
        (others, []),
        ("%", []),
        ("_", []),
    ]:
        page = await homes.page(database, ada, Page(), search)
        assert [each.id for each in page.items] == expected, search


async def test_edits_of_different_fields_at_once_all_stay(database):
    ada = await user(database, "ada")
    id = await home(database, ada)
    edits = {"name": "Mill", "address": "1 Lane", "latitude": 1.0, "time_zone": "Asia/Tokyo"}
    patches = [PropertyPatch(**{field: value}) for field, value in edits.items()]
    await asyncio.gather(*(homes.update(database, id, each, Role.OWNER) for each in patches))
    for search in ("mill", "lane"):
        (found,) = (await homes.page(database, ada, Page(), search)).items
        assert found.model_dump(include=set(edits), by_alias=False) == edits


async def test_of_two_who_add_one_member_at_once_one_is_refused(database):
    ada, bo = await user(database, "ada"), await user(database, "bo")
    id = await home(database, ada)
    adding = (members.add(database, id, bo.id, role) for role in (Role.VIEWER, Role.OWNER))
    assert await at_once(adding) == ["None", "already_member"]


async def test_parallel_guesses_cannot_pass_the_limit_and_it_lifts_with_time(database):
    async def guess(now=NOW, client="a", right=False):
        async with guessing(database, "ada", client, now):
            if not right:
                raise Problem(401, "wrong", "")

    assert [await reason(guess(right=True)) for _ in range(11)] == [None] * 11
    assert await at_once(guess() for _ in range(12)) == ["rate_limited"] * 2 + ["wrong"] * 10
    assert await reason(guess(client="the owner's", right=True)) is None
    assert await reason(guess(NOW + SIGN_IN_WINDOW - SECOND)) == "rate_limited"
    assert await reason(guess(NOW + SIGN_IN_WINDOW)) == "wrong"


async def test_replicas_together_admit_exactly_an_apps_allowance(database):
    replicas = [AppLimits(database, 1005) for _ in range(3)]
    outcomes = await at_once(each.admit("live_a", NOW) for each in replicas * 1005)
    assert outcomes.count("None") == 1005
    assert await reason(replicas[0].admit("live_b", NOW)) is None
    assert await reason(replicas[0].admit("live_a", NOW + APP_WINDOW)) is None


async def test_a_phone_that_reports_too_often_holds_up_no_other(database, monkeypatch):
    monkeypatch.setattr(rate_limits, "REPORTS_PER_PHONE", 2)
    attempts = [("a", NOW)] * 3 + [("b", NOW), ("a", NOW + rate_limits.PHONE_WINDOW)]
    outcomes = [await reason(rate_limits.admit_phone(database, *each)) for each in attempts]
    assert outcomes == [None, None, "rate_limited", None, None]


async def test_rotation_replaces_one_secret_and_an_installed_app_is_not_deleted(database):
    async def check(credentials):
        pair = base64.b64encode(f"{credentials.app_id}:{credentials.secret}".encode()).decode()
        return await reason(access.identify_app(database, f"Basic {pair}", None))

    app = await apps.create(database, "Kettle", NOW)
    live = await apps.rotate(database, app.id, Environment.LIVE)
    assert live.app_id == app.live.app_id
    assert [await check(c) for c in (app.live, live, app.dev)] == [
        "bad_app_credentials",
        None,
        None,
    ]

    id = await home(database, await user(database, "ada"))
    await apps.install(database, id, app.id)
    for environment, reached in (("live", id), ("dev", app.sandbox_property_id)):
        listed = await apps.reached_by(database, app.id, Environment(environment), Page())
        assert [each.id for each in listed.items] == [reached]
    sandbox = homes.delete(database, app.sandbox_property_id, NOW)
    assert await reason(sandbox) == "sandbox_property"
    assert await reason(apps.delete(database, app.id, NOW)) == "app_in_use"
    await apps.uninstall(database, id, app.id)
    await apps.delete(database, app.id, NOW)
    assert await check(app.dev) == "bad_app_credentials"
    assert await count(database, tables.homes) == 1


async def test_one_replica_claims_a_delivery_and_it_is_due_again_if_that_one_dies(database):
    id = await home(database, await user(database, "ada"))
    (target,) = await targets.replace(database, id, ["json://a", "json://a"])
    await inbox.file(database, raised(id), NOW)
    assert (await targets.replace(database, id, ["json://b", "json://a"]))[1] == target
    assert await targets.next_delivery(database, [target.id]) is None

    due = await targets.next_delivery(database, [])
    assert (due.url, due.title, due.due_at) == ("json://a", "Home", NOW)
    claims = await asyncio.gather(*(targets.claim(database, due, NOW + SECOND) for _ in "abc"))
    assert sorted(claims) == [False, False, True]
    assert (await targets.next_delivery(database, [])).due_at == NOW + SECOND
    await targets.settle(database, due, sent=True, reached=(), retry_at=None)
    assert await targets.next_delivery(database, []) is None


async def test_pruning_removes_what_has_expired_and_nothing_else(database, monkeypatch):
    monkeypatch.setattr("hearthbeat_chassis.retention.BATCH", 2)
    ada, keep = await user(database, "ada"), timedelta(days=90)
    id = await home(database, ada)
    for age in range(-1, 6):
        await inbox.file(database, raised(id, f"n{age}", at=NOW - keep - age * SECOND), NOW)
    for began in (NOW, NOW - accounts.SESSION_LIFE - SECOND):
        await accounts.sign_in(database, ada.id, "hash", began)
    await retention.prune(database, keep, NOW)
    assert [item.id for item in (await inbox.page(database, id, Page())).items] == ["n-1", "n0"]
    assert await count(database, tables.sessions) == 1


@pytest.mark.parametrize("key", ['["0001-01-01T00:00:00+23:00","a"]', '[1,"\\u0000"]', "[]", "{"])
async def test_a_forged_page_token_is_refused_or_harmless(database, key):
    token = base64.urlsafe_b64encode(key.encode()).decode()
    assert await reason(inbox.page(database, "p", Page(token=token))) in ("invalid_field", None)
