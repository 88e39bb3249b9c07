"""Invitations, password resets and sign-ups, with a mail server and without."""

import asyncio

import pytest

from hearthbeat_chassis import times
from hearthbeat_chassis.errors import Problem
from hearthbeat_gateway import access
from hearthbeat_gateway.accounts.oidc import Identity
from hearthbeat_gateway.store import identities, links
from hearthbeat_gateway.store.links import LinkPurpose
from tests.gateway.calls import (
    HOME,
    PASSWORD,
    answer,
    bearer,
    new_home,
    new_user,
    on_postgresql,
    refusal,
    sign_in,
)
from tests.gateway.mailbox import smtp_server

ADA, BO, CY = "ada@example.org", "bo@example.org", "cy@example.org"
NOBODY = {"Authorization": ""}
BAD_LINK = (409, "bad_link")


@pytest.fixture
def database_kind():
    return "sqlite"


@pytest.fixture
def mailbox():
    with smtp_server() as mailbox:
        yield mailbox


def invite(api, home, email, headers=None, role="member"):
    body = {"email": email, "role": role}
    return api.post(f"/properties/{home}/invitations", json=body, headers=headers)


def use(api, path, code, password=PASSWORD, **more):
    return api.post(path, json={"code": code, "password": password, **more}, headers=NOBODY)


def accept(api, code, headers):
    return api.post("/invitations/accept", json={"code": code}, headers=headers)


def signed_in(response):
    return bearer(answer(response, 201)["token"])


async def me(api, headers):
    return answer(await api.get("/users/me", headers=headers))


@on_postgresql
async def test_a_shown_invitation_works_once_and_never_opens_an_account_that_exists(api, database):
    (_, ada), (_, bo) = await new_user(api, ADA), await new_user(api, BO)
    home = await new_home(api, ada)
    code = answer(await invite(api, home, " Bo@Example.org", ada), 201)["code"]
    assert refusal(await use(api, "/invitations/sign-up", code, "ada's own")) == (
        409,
        "email_taken",
    )
    assert refusal(await use(api, "/invitations/sign-up", code, email=CY)) == (403, "not_invited")
    assert refusal(await use(api, "/password-resets/complete", code)) == BAD_LINK
    assert answer(await accept(api, f" {code}\n", bo))["role"] == "member"
    assert refusal(await invite(api, home, BO, ada)) == (409, "already_member")

    made = answer(await invite(api, home, CY, ada, "viewer"), 201)
    assert made["link"] == f"/#invitation={made['code']}"
    with pytest.raises(Problem, match="too old"):
        later = times.now() + links.LIFE[LinkPurpose.INVITATION]
        await links.find(database, LinkPurpose.INVITATION, made["code"], later)
    racing = (use(api, "/invitations/sign-up", made["code"], email=f"{n}{CY}") for n in range(3))
    assert sorted(each.status_code for each in await asyncio.gather(*racing)) == [201, 409, 409]
    assert len(answer(await api.get("/users?search=CY@"))["items"]) == 1


async def test_erasure_finds_invitations_to_an_address_that_the_account_no_longer_has(api):
    home, (bo_id, bo) = await new_home(api), await new_user(api, BO)
    await invite(api, home, BO)
    answer(await api.patch(f"/users/{bo_id}", json={"email": CY}))
    await invite(api, home, CY)
    change = {"email": "last@example.org", "currentPassword": PASSWORD}
    answer(await api.patch("/users/me", json=change, headers=bo))
    answer(await accept(api, answer(await invite(api, home, ADA), 201)["code"], bo))

    async def invited():
        entries = answer(await api.get("/audit?action=invitation"))["items"]
        return [entry["subjectName"] for entry in entries]

    assert await invited() == [ADA, CY, BO]
    answer(await api.delete("/users/me", headers=bo), 204)
    assert await invited() == [None] * 3
    assert "invited (since erased)" in (await api.get("/audit?action=invitation")).text


async def test_a_sign_up_that_is_asked_for_twice_with_one_key_makes_one_link(replica):
    async with replica(sign_up=True) as api:
        key = {"Idempotency-Key": "once"}
        first, again = [await api.post("/sign-ups", json={"email": ADA}, headers=key) for _ in "ab"]
    assert answer(first, 202) == answer(again, 202)


async def test_an_owner_who_takes_an_address_by_an_invitation_gets_nothing_meant_for_it(api):
    (_, ada), (_, bo) = await new_user(api, ADA), await new_user(api, BO)
    own, other = await new_home(api, ada), await new_home(api, bo)
    code = answer(await invite(api, own, CY, ada), 201)["code"]
    squatter = signed_in(await use(api, "/invitations/sign-up", code))
    assert not (await me(api, squatter))["emailConfirmed"]

    by_address = {"json": {"email": CY, "role": "owner"}, "headers": bo}
    added = await api.post(f"/properties/{other}/members", **by_address)
    assert refusal(added) == (409, "email_unconfirmed")
    code = answer(await invite(api, other, CY, bo), 201)["code"]
    cy = signed_in(await use(api, "/invitations/sign-up", code, email="cy@example.net"))
    answer(await api.get(f"/properties/{other}", headers=cy))
    answer(await api.get(f"/properties/{other}", headers=squatter), 404)


async def test_a_link_ends_when_it_is_withdrawn_or_its_maker_loses_the_right(api):
    (ada_id, ada), (bo_id, bo) = await new_user(api, ADA), await new_user(api, BO)
    home, elsewhere = await new_home(api), await new_home(api, bo)
    path = f"/properties/{home}"
    answer(await api.put(f"{path}/members/{ada_id}", json={"role": "owner"}))
    replaced, withdrawn = [answer(await invite(api, home, BO, ada), 201) for _ in "ab"]
    theirs = f"/invitations/{withdrawn['id']}"
    answer(await api.delete(f"/properties/{elsewhere}{theirs}", headers=bo), 404)
    answer(await api.delete(path + theirs, headers=ada), 204)
    kept = answer(await invite(api, home, BO, ada, "owner"), 201)
    (listed,) = answer(await api.get(f"{path}/invitations"))["items"]
    assert (listed["id"], "code" in listed) == (kept["id"], False)
    answer(await api.put(f"{path}/members/{ada_id}", json={"role": "installer"}))
    assert answer(await api.get(f"{path}/invitations"))["items"] == []
    for made in (replaced, withdrawn, kept):
        assert refusal(await accept(api, made["code"], bo)) == BAD_LINK

    answer(await api.patch(f"/users/{ada_id}", json={"staff": True}))
    first = await api.post("/users/usr_admin/password-resets", headers=ada)
    assert refusal(first) == (409, "first_account")
    reset = answer(await api.post(f"/users/{bo_id}/password-resets", headers=ada), 201)
    answer(await api.patch(f"/users/{ada_id}", json={"staff": False}))
    assert refusal(await use(api, "/password-resets/complete", reset["code"])) == BAD_LINK


async def test_without_mail_only_staff_see_a_reset_link_and_it_ends_every_way_in(replica, tmp_path):
    async with replica() as api:
        ada_id, ada = await new_user(api, ADA)
        script = signed_in(await api.post("/tokens", json={"name": "Script"}, headers=ada))
        asked = await api.post("/password-resets", json={"email": ADA}, headers=NOBODY)
        assert answer(asked, 202) == {"byMail": False}
        path = f"/users/{ada_id}/password-resets"
        spare, code = [answer(await api.post(path), 201)["code"] for _ in "ab"]
        assert answer(await use(api, "/password-resets/complete", code, "short"), 422)
        again = signed_in(await use(api, "/password-resets/complete", code, "a new password"))
        assert (await me(api, again))["id"] == ada_id
        for old in (ada, script):
            answer(await api.get("/users/me", headers=old), 401)
        for spent in (spare, code):
            assert refusal(await use(api, "/password-resets/complete", spent)) == BAD_LINK
        await sign_in(api, ADA, "a new password")
        assert refusal(await api.post("/sign-ups", json={"email": BO})) == (409, "sign_up_off")
        unused = answer(await api.post(path), 201)["code"]
    stored = b"".join(file.read_bytes() for file in tmp_path.glob("service.db*"))
    assert ADA.encode() in stored
    for secret in (unused, script["Authorization"].split()[1]):
        assert secret.encode() not in stored


async def test_with_mail_a_link_goes_only_to_its_address_and_confirms_it(replica, mailbox):
    async with replica(**mailbox.settings) as api:
        api.headers["Host"] = "elsewhere.example.net"
        named = HOME | {"name": "Café\u2028Bcc: cy@example.org"}
        home = answer(await api.post("/properties", json=named), 201)["id"]
        assert answer(await invite(api, home, f"cy,{BO}"), 422)
        made = answer(await invite(api, home, BO), 201)
        assert (made["mailed"], made["link"], made["code"]) == (True, None, None)
        assert "“Café Bcc: cy@example.org”" in mailbox.messages[0][1].get_content()
        code = await mailbox.code(BO, "invitation")
        bo = await me(api, signed_in(await use(api, "/invitations/sign-up", code)))
        assert bo["emailConfirmed"]
        assert answer(await api.post(f"/users/{bo['id']}/password-resets"), 201)["code"] is None
        await mailbox.code(BO, "reset")

        mailbox.refusing = True
        assert refusal(await invite(api, home, CY)) == (503, "mail_failed")
        assert answer(await api.get(f"/properties/{home}/invitations"))["items"] == []


async def test_asking_for_a_reset_tells_nothing_and_wins_an_address_back(replica, mailbox):
    async with replica(**mailbox.settings) as api:
        _, squatter = await new_user(api, ADA)
        move = {"email": BO, "currentPassword": PASSWORD}
        answer(await api.patch("/users/me", json=move, headers=squatter))
        answers = {}
        for email in (CY, BO):
            asked = [await api.post("/password-resets", json={"email": email}) for _ in range(6)]
            answers[email] = [(it.status_code, it.is_success and it.text) for it in asked]
        assert answers[CY] == answers[BO] == [(202, '{"byMail":true}')] * 5 + [(429, False)]
        code, *_ = [await mailbox.code(BO, "reset") for _ in range(5)]
        bo = signed_in(await use(api, "/password-resets/complete", code, "bo's own password"))
        assert (await me(api, bo))["emailConfirmed"]
        answer(await api.get("/users/me", headers=squatter), 401)
        assert mailbox.messages == []


async def test_a_sign_up_confirms_its_address_only_by_mail(replica, mailbox):
    async with replica(sign_up=True) as api:
        code = answer(await api.post("/sign-ups", json={"email": ADA}), 202)["code"]
        ada = await me(api, signed_in(await use(api, "/sign-ups/complete", code)))
        assert (ada["email"], ada["emailConfirmed"], ada["staff"]) == (ADA, False, False)
        assert refusal(await api.post("/sign-ups", json={"email": ADA})) == (409, "email_taken")
    async with replica(sign_up=True, **mailbox.settings) as api:
        assert answer(await api.post("/sign-ups", json={"email": ADA}), 202) == {"code": None}
        assert (await mailbox.take(ADA))["Subject"] == "You have an account already"
        assert answer(await api.post("/sign-ups", json={"email": BO}), 202) == {"code": None}
        code = await mailbox.code(BO, "sign-up")
        bo = signed_in(await use(api, "/sign-ups/complete", code))
        assert (await me(api, bo))["emailConfirmed"]
        assert refusal(await use(api, "/sign-ups/complete", code)) == BAD_LINK


@on_postgresql
async def test_a_providers_sign_up_makes_one_account_and_confirms_only_what_it_verified(database):
    async def arrive(issuer, email, verified):
        identity, now = Identity(issuer, "the same subject", email, verified), times.now()
        token = await identities.sign_in(
            database, identity, may_sign_up=True, invitation=None, user_agent="", now=now
        )
        return (await access.identify_user(database, f"Bearer {token}", None, now)).user

    ada, again = await asyncio.gather(*(arrive("https://a", ADA, True) for _ in "ab"))
    bo = await arrive("https://b", BO, False)
    assert ada == again != bo
    assert (ada.email_confirmed, bo.email_confirmed, bo.has_password) == (True, False, False)
