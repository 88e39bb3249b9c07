"""What people do with their own accounts, and what staff do with others'."""

import pytest
from sqlalchemy import select

from hearthbeat_chassis import times
from hearthbeat_gateway import tables
from hearthbeat_gateway.store.tokens import RECENT
from tests.gateway.calls import (
    PASSWORD,
    answer,
    bearer,
    following,
    new_home,
    new_user,
    on_postgresql,
    raised,
    refusal,
    sign_in,
)
from tests.gateway.test_courier import new_hook  # noqa: F401
from tests.support.waiting import eventually

ADA, BO = "ada@example.org", "bo@example.org"
KEY = {"Idempotency-Key": "once"}


@pytest.fixture
def database_kind():
    return "sqlite"


@on_postgresql
async def test_people_see_and_end_only_their_own_sign_ins_and_tokens(api):
    (_, laptop), (_, bo) = await new_user(api, ADA), await new_user(api, BO)
    api.headers["User-Agent"] = "Phone"
    phone = await sign_in(api, ADA)
    made = answer(await api.post("/tokens", json={"name": "Script"}, headers=laptop), 201)
    script = bearer(made.pop("token"))
    assert answer(await api.get("/tokens", headers=script))["items"] == [made]
    first = answer(await api.get("/sessions?pageSize=1", headers=laptop))
    rest = await api.get("/sessions", params={"pageToken": first["nextPageToken"]}, headers=laptop)
    (newest,), (oldest,) = first["items"], answer(rest)["items"]
    assert (newest["userAgent"], newest["current"], oldest["current"]) == ("Phone", False, True)
    assert answer(await api.get("/sessions"))["items"] == []  # Not the lasting staff token.

    for method, path, body in (
        ("POST", "/tokens", {"name": "Another"}),
        ("PATCH", "/users/me", {"password": "another password", "currentPassword": PASSWORD}),
        ("POST", "/users/me/identities", {"attempt": "a", "state": "b", "code": "c"}),
        ("DELETE", "/users/me/identities", None),
    ):
        refused = await api.request(method, path, json=body, headers=script)
        assert refusal(refused) == (403, "sign_in_needed")

    for path, ended in ((f"/sessions/{newest['id']}", phone), (f"/tokens/{made['id']}", script)):
        answer(await api.delete(path, headers=bo), 404)
        answer(await api.get("/users/me", headers=ended))
        answer(await api.delete(path, headers=laptop), 204)
        answer(await api.get("/users/me", headers=ended), 401)


async def test_an_api_token_of_staff_looks_after_customers_and_opens_no_staff_account(api):
    (ada_id, ada), (bo_id, _) = await new_user(api, ADA), await new_user(api, BO)
    answer(await api.patch(f"/users/{ada_id}", json={"staff": True}))
    made = await api.post("/tokens", json={"name": "Shop"}, headers=ada | KEY)
    script = bearer(answer(made, 201)["token"])
    for method, path, body in (
        ("POST", "/tokens", {"name": "Shop"}),
        ("POST", "/users", {"email": "cy@example.org", "password": PASSWORD, "staff": True}),
        ("PATCH", f"/users/{bo_id}", {"staff": True}),
        ("PATCH", f"/users/{ada_id}", {"email": "cy@example.org"}),
        ("POST", f"/users/{ada_id}/password-resets", None),
    ):
        refused = await api.request(method, path, json=body, headers=script | KEY)
        assert refusal(refused) == (403, "sign_in_needed")
    answer(await api.patch(f"/users/{bo_id}", json={"email": "cy@example.org"}, headers=script))
    answer(await api.post(f"/users/{bo_id}/password-resets", headers=script), 201)


async def test_an_old_password_does_not_sign_in_by_a_repeat(api):
    await new_user(api, ADA)
    old = {"email": ADA, "password": PASSWORD}
    ada = bearer(answer(await api.post("/sessions", json=old, headers=KEY), 201)["token"])
    change = {"password": "another password", "currentPassword": PASSWORD}
    answer(await api.patch("/users/me", json=change, headers=ada))
    answer(await api.post("/sessions", json=old, headers=KEY), 401)


async def test_an_account_without_a_password_is_changed_only_soon_after_signing_in(api, database):
    _, ada = await new_user(api, ADA)
    async with database.write() as connection:
        await connection.execute(tables.users.update().values(password_hash=None))
    answer(await api.patch("/users/me", json={"email": BO}, headers=ada))
    async with database.write() as connection:
        await connection.execute(tables.sessions.update().values(created_at=times.now() - RECENT))
    refused = await api.patch("/users/me", json={"password": PASSWORD}, headers=ada)
    assert refusal(refused) == (403, "sign_in_needed")


async def test_a_disabled_account_loses_its_tokens_and_streams_at_once(api):
    ada_id, ada = await new_user(api, ADA)
    home = await new_home(api, ada)
    token = answer(await api.post("/tokens", json={"name": "Script"}, headers=ada), 201)["token"]
    reset = answer(await api.post(f"/users/{ada_id}/password-resets"), 201)["code"]
    async with following(api, home, bearer(token)) as events:
        assert answer(await api.patch(f"/users/{ada_id}", json={"disabled": True}))["disabled"]
        assert [each async for each in events][-1] == ("access", {"role": None, "may": []})
    refused = await api.post("/sessions", json={"email": ADA, "password": PASSWORD})
    assert refusal(refused) == (403, "account_disabled")
    wrong = await api.post("/sessions", json={"email": ADA, "password": "a wrong guess"})
    assert refusal(wrong) == (401, "wrong_credentials")

    answer(await api.patch(f"/users/{ada_id}", json={"disabled": False}))
    for old in (ada, bearer(token)):
        answer(await api.get("/users/me", headers=old), 401)
    late = await api.post("/password-resets/complete", json={"code": reset, "password": PASSWORD})
    assert refusal(late) == (409, "bad_link")
    answer(await api.get(f"/properties/{home}", headers=await sign_in(api, ADA)))


async def test_the_first_account_stays_staff_and_a_home_keeps_an_owner_who_can_sign_in(api):
    (ada_id, ada), (bo_id, bo) = await new_user(api, ADA), await new_user(api, BO)
    answer(await api.patch(f"/users/{ada_id}", json={"staff": True}))
    for change in ({"staff": False}, {"disabled": True}, {"email": "taken@example.org"}):
        refused = await api.patch("/users/usr_admin", json=change, headers=ada)
        assert refusal(refused) == (409, "first_account")
    answer(await api.patch(f"/users/{ada_id}", json={"staff": False}))
    answer(await api.get("/users", headers=ada), 403)
    assert refusal(await api.patch(f"/users/{ada_id}", json={"email": BO})) == (409, "email_taken")

    path = f"/properties/{await new_home(api, ada)}"
    answer(await api.put(f"{path}/members/{bo_id}", json={"role": "viewer"}))
    assert refusal(await api.delete(f"{path}/members/me", headers=ada)) == (409, "last_owner")
    answer(await api.delete(f"{path}/members/me", headers=bo), 204)
    answer(await api.get(path, headers=bo), 404)
    answer(await api.put(f"{path}/members/{bo_id}", json={"role": "owner"}))
    answer(await api.patch(f"/users/{bo_id}", json={"disabled": True}))
    assert refusal(await api.delete(f"{path}/members/me", headers=ada)) == (409, "last_owner")


async def test_a_members_own_target_is_theirs_alone_and_needs_an_allowed_service(
    replica,
    database,
    publish,
    new_hook,  # noqa: F811
):
    allowed, other = new_hook(), new_hook()
    service = f"json://127.0.0.1:{allowed.server_port}"
    async with replica(notification_services=f"pover, {service}") as api:
        (ada_id, ada), home = await new_user(api, ADA), await new_home(api)
        answer(await api.put(f"/properties/{home}/members/{ada_id}", json={"role": "viewer"}))
        path = f"/properties/{home}/members/me/targets"
        refused = await api.post(path, json={"url": other.url.partition("?")[0]}, headers=ada)
        assert refusal(refused) == (422, "service_not_allowed")
        for typed in (f"{service}/s3cret", f" {service}/s3cret\n"):
            made = answer(await api.post(path, json={"url": typed}, headers=ada), 201)
        assert answer(await api.get(path))["items"] == []
        answer(await api.delete(f"{path}/{made['id']}"), 404)
        answer(await api.put(f"/properties/{home}/notification-targets", json={"urls": []}))
        assert answer(await api.get(path, headers=ada))["items"] == [made]
        async with database.read() as connection:
            assert "s3cret" not in await connection.scalar(select(tables.targets.c.url))
        await publish(raised(home))
        await eventually(lambda: allowed.received)

    async def failing():
        return answer(await api.get(path, headers=ada))["items"][0]["failing"]

    async with replica() as api:
        await publish(raised(home, "ntf_2", "After the operator took the service away."))
        await eventually(failing)
        assert {text for *_, text in allowed.received} == {"The hub is offline."}
        answer(await api.delete(f"/properties/{home}/members/me", headers=ada), 204)
        async with database.read() as connection:
            assert await connection.scalar(select(tables.targets.c.id)) is None


async def test_only_listed_origins_may_read_answers_errors_and_the_stream(api, replica):
    page, stranger = {"Origin": "https://app.example.org"}, {"Origin": "https://example.net"}
    asking = {
        "Access-Control-Request-Method": "PATCH",
        "Access-Control-Request-Headers": "authorization, idempotency-key",
    }

    async def allowed(client, origin):
        found = []
        for method, path, headers in (
            ("OPTIONS", "/users/me", asking),
            ("GET", "/users/me", {}),
            ("GET", "/users/me", {"Authorization": ""}),
            ("GET", "/nowhere", {}),
            ("GET", f"/properties/{home}/events", {}),
        ):
            async with client.stream(method, path, headers=origin | headers) as response:
                assert "access-control-allow-credentials" not in response.headers
                found.append(response.headers.get("access-control-allow-origin"))
        return found

    home = await new_home(api)
    assert await allowed(api, page) == [None] * 5
    async with replica(cors_origins="http://localhost:3000, HTTPS://App.example.org:443/") as other:
        assert await allowed(other, page) == [page["Origin"]] * 5
        assert await allowed(other, stranger) == [None] * 5
        preflight = await other.options("/users/me", headers=page | asking)
        assert preflight.is_success
        assert "authorization" in preflight.headers["access-control-allow-headers"]
