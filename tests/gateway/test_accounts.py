import pytest

from tests.gateway.calls import (
    PASSWORD,
    STAFF_TOKEN,
    answer,
    bearer,
    new_home,
    new_user,
    on_postgresql,
    refusal,
    sign_in,
)

ADA = "ada@example.org"
CODE = "a-code-that-works-once"


@pytest.fixture
def database_kind():
    return "sqlite"


async def test_an_address_and_a_password_match_however_they_were_typed(api):
    new = {"email": " Ada@Example.ORG ", "password": "caf\u00e9 au lait"}
    user = answer(await api.post("/users", json=new), 201)
    ada = await sign_in(api, "ADA@example.org", "cafe\u0301 au lait")
    assert answer(await api.get("/users/me", headers=ada)) == user
    assert (user["email"], user["staff"]) == (ADA, False)
    assert refusal(await api.post("/users", json=new | {"email": ADA})) == (409, "email_taken")


async def test_a_new_password_ends_every_other_sign_in(api):
    _, phone = await new_user(api, ADA)
    laptop = await sign_in(api, ADA)
    change = {"password": "another password", "currentPassword": "not this"}
    refused = answer(await api.patch("/users/me", json=change, headers=laptop), 422)
    assert refused["field"] == "currentPassword"
    answer(await api.get("/users/me", headers=phone))

    answer(
        await api.patch("/users/me", json=change | {"currentPassword": PASSWORD}, headers=laptop)
    )
    assert refusal(await api.get("/users/me", headers=phone)) == (401, "not_signed_in")
    old = await api.post("/sessions", json={"email": ADA, "password": PASSWORD})
    assert refusal(old) == (401, "wrong_credentials")
    await sign_in(api, ADA, "another password")

    answer(await api.delete("/sessions/current", headers=laptop), 204)
    answer(await api.get("/users/me", headers=laptop), 401)


async def test_a_token_alone_changes_neither_the_password_nor_the_address(api):
    _, ada = await new_user(api, ADA)
    for change in ({"email": "thief@example.org"}, {"password": "a thief's password"}):
        for proof in ({}, {"currentPassword": None}, {"currentPassword": ""}):
            refused = await api.patch("/users/me", json=change | proof, headers=ada)
            assert answer(refused, 422)["field"] == "currentPassword"
    await sign_in(api, ADA)
    answer(await api.patch("/users/me", json={"email": ADA.upper()}, headers=ada))

    move = {"email": "new@example.org", "currentPassword": PASSWORD}
    assert answer(await api.patch("/users/me", json=move, headers=ada))["email"] == move["email"]
    await sign_in(api, move["email"])


async def test_guesses_at_the_current_password_are_limited(api):
    _, ada = await new_user(api, ADA)
    guess = {"password": "a thief's password", "currentPassword": "a guess"}
    tries = [await api.patch("/users/me", json=guess, headers=ada) for _ in range(11)]
    assert [each.status_code for each in tries] == [422] * 10 + [429]


async def test_adding_a_member_again_is_refused_and_keeps_their_role(api):
    home, (_, ada) = await new_home(api), await new_user(api, ADA)
    path = f"/properties/{home}/members"
    answer(await api.post(path, json={"email": ADA, "role": "installer"}), 201)
    for role in ("viewer", "installer", "owner"):
        again = await api.post(path, json={"email": " ADA@example.org", "role": role})
        assert refusal(again) == (409, "already_member")
    (seen,) = answer(await api.get("/properties?search=hom&order=name", headers=ada))["items"]
    assert (seen["role"], seen["may"]) == ("installer", ["view", "control", "manage"])


async def test_an_account_goes_only_once_its_homes_can_do_without_it(api):
    _, ada = await new_user(api, ADA)
    home = await new_home(api, ada)
    refused = answer(await api.delete("/users/me", headers=ada), 409)
    assert (refused["reason"], refused["detail"][:6]) == ("last_owner", "“Home”")
    answer(await api.delete(f"/properties/{home}", headers=ada), 204)
    answer(await api.delete("/users/me", headers=ada), 204)
    answer(await api.get("/users/me", headers=ada), 401)
    assert refusal(await api.delete("/users/me")) == (409, "first_account")


@on_postgresql
async def test_failed_sign_ins_are_limited_over_all_replicas(api, replica):
    await new_user(api, ADA)
    await new_user(api, "bo@example.org")
    async with replica() as other:
        for email in (ADA, "nobody@example.org"):
            guess = {"email": email, "password": "a wrong guess"}
            tries = [await each.post("/sessions", json=guess) for each in (api, other) * 6]
            assert [each.status_code for each in tries] == [401] * 10 + [429] * 2
    right = await api.post("/sessions", json={"email": ADA, "password": PASSWORD})
    assert refusal(right) == (429, "rate_limited")
    assert 0 < int(right.headers["Retry-After"]) <= 300
    await sign_in(api, "bo@example.org")


async def test_the_link_signs_in_once_even_across_a_restart(replica):
    async with replica(sign_in_code=CODE) as api:
        assert refusal(await api.post("/sessions/link", json={"code": "x"})) == (401, "bad_code")
        token = answer(await api.post("/sessions/link", json={"code": CODE}), 201)["token"]
        assert not answer(await api.get("/users/me"))["hasPassword"]
        first = await api.patch("/users/me", json={"password": PASSWORD}, headers=bearer(token))
        assert answer(first)["hasPassword"]
        staff = await sign_in(api, "admin@hearthbeat.local")
        assert answer(await api.get("/users/me", headers=staff))["staff"]
    async with replica(sign_in_code=CODE) as api:
        assert refusal(await api.post("/sessions/link", json={"code": CODE})) == (401, "bad_code")


async def test_the_staff_token_lasts_until_the_setting_changes(replica):
    async with replica(staff_email="ops@example.org", staff_password=PASSWORD) as api:
        staff = await sign_in(api, "ops@example.org")
        change = {"password": "chosen later", "currentPassword": PASSWORD}
        answer(await api.patch("/users/me", json=change, headers=staff))
        assert refusal(await api.delete("/sessions/current")) == (409, "lasting_token")
        answer(await api.get("/users/me"))
    async with replica(staff_token="the-next-staff-token", staff_password=PASSWORD) as api:
        answer(await api.get("/users/me"), 401)
        answer(await api.get("/users/me", headers=bearer("the-next-staff-token")))
        await sign_in(api, "ops@example.org", "chosen later")


async def test_no_secret_is_stored_as_it_is(replica, tmp_path):
    async with replica(sign_in_code=CODE) as api:
        _, ada = await new_user(api, ADA)
        app = answer(await api.post("/developer-apps", json={"name": "Kettle"}), 201)
    stored = b"".join(file.read_bytes() for file in tmp_path.glob("service.db*"))
    assert ADA.encode() in stored
    token = ada["Authorization"].split()[1]
    for secret in (PASSWORD, STAFF_TOKEN, CODE, token, app["dev"]["secret"], app["live"]["secret"]):
        assert secret.encode() not in stored
