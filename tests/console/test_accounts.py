"""Ways into an account, with the real oidc-provider."""

import re

import httpx
import pytest
from playwright.sync_api import expect

from tests.console.browser import MARKUP
from tests.console.oidc import CLIENT, answer_of_provider, provider
from tests.gateway.calls import PASSWORD, answer, bearer, refusal
from tests.support.platform import Platform
from tests.support.processes import free_port


@pytest.fixture(scope="module")
def platform(tmp_path_factory):
    platform, port = Platform(tmp_path_factory.mktemp("accounts")), free_port()
    settings = CLIENT | {
        "oidc_issuer": f"http://127.0.0.1:{port}",
        "oidc_name": "Acme ID",
        "public_url": platform.url,
        "notification_services": "pover",
    }
    platform.env |= {f"HEARTHBEAT_{name.upper()}": value for name, value in settings.items()}
    platform.issuer = settings["oidc_issuer"]
    with provider(port, f"{platform.url}/"), platform:
        yield platform


@pytest.fixture
def api(platform):
    return platform.api


def at_provider(api, login, **changed):
    """`changed` replaces parameters of the address that the browser is sent to."""
    begun = api.call("POST", "/sessions/oidc/start")
    url = httpx.URL(begun["url"]).copy_merge_params(changed)
    return {"attempt": begun["attempt"], **answer_of_provider(url, login)}


def sign_in(api, login, **more):
    return api.post("/sessions/oidc", json=at_provider(api, login) | more)


def who(api, response):
    return api.call("GET", "/users/me", headers=bearer(answer(response, 201)["token"]))


def new_user(api, email):
    return api.call("POST", "/users", {"email": email, "password": PASSWORD})


def invitation(api, home, email):
    return api.call("POST", f"/properties/{home}/invitations", {"email": email, "role": "member"})


def test_an_account_is_tied_to_a_subject_and_found_only_by_a_verified_address(api):
    ada = new_user(api, "ada@example.org")
    assert refusal(sign_in(api, "eve ada@example.org unverified")) == (409, "email_taken")
    assert who(api, sign_in(api, "ada Ada@Example.org")) == ada
    assert who(api, sign_in(api, "ada moved@example.org unverified")) == ada
    assert refusal(sign_in(api, "successor ada@example.org")) == (409, "email_taken")
    assert refusal(sign_in(api, "stranger stranger@example.org")) == (409, "sign_up_off")
    api.call("PATCH", f"/users/{ada['id']}", {"disabled": True})
    assert refusal(sign_in(api, "ada ada@example.org")) == (403, "account_disabled")


def test_an_address_taken_by_a_shown_invitation_captures_no_sign_in(api):
    code = invitation(api, api.new_home(), "bo@example.org")["code"]
    made = api.post("/invitations/sign-up", json={"code": code, "password": PASSWORD})
    assert refusal(sign_in(api, "bo bo@example.org")) == (409, "email_taken")

    with_both = bearer(answer(made, 201)["token"])
    proof = at_provider(api, "bo bo@example.org")
    api.call("POST", "/users/me/identities", proof, headers=with_both)
    assert who(api, sign_in(api, "bo bo@example.org")) == who(api, made)
    assert who(api, made)["emailConfirmed"]
    taken = api.post("/users/me/identities", json=at_provider(api, "bo bo@example.org"))
    assert refusal(taken) == (409, "identity_taken")


def test_an_answer_works_once_only_where_it_was_asked_for_and_across_a_restart(api, platform):
    login, refused = "cy cy@example.org", (403, "provider_refused")
    cy = new_user(api, "cy@example.org")
    mine, theirs = at_provider(api, login), at_provider(api, login)
    for body, why in (
        (mine | {"state": theirs["state"]}, "another browser"),
        (mine | {"code": theirs["code"]}, "invalid_grant"),
        (at_provider(api, login, nonce="another"), "invalid_"),
    ):
        response = api.post("/sessions/oidc", json=body)
        assert (refusal(response), why in response.text) == (refused, True)
    assert not [secret for secret in mine.values() if secret in platform.output()]
    platform.stop()  # The process that finishes knows nothing of the start, as another replica.
    platform.start()
    assert who(api, api.post("/sessions/oidc", json=mine)) == cy
    assert refusal(api.post("/sessions/oidc", json=mine)) == refused


def test_an_invited_person_joins_by_the_provider_and_looks_after_their_account(
    visit, api, platform
):
    home = api.new_home(MARKUP)
    console = visit(platform.token)
    page = console.page
    # The provider's pages are no fault of the console's, and their web font is not fetched.
    page.route(re.compile(r"^https://"), lambda route: route.abort())
    console.open(f"/homes/{home}/settings/members", "Settings")
    console.fill({"E-mail": "di@example.org"})
    console.press("Add member")
    link = console.main.locator("pre").inner_text()
    assert console.faults_on_a_phone() == []

    page.goto(link)
    console.press("Use another account")
    expect(console.field("New password")).to_be_visible()
    assert console.faults_on_a_phone() == ["an image"]  # The logo alone.
    console.press("Continue with Acme ID")
    page.locator("[name=login]").fill("di di@example.org")
    page.locator("[name=password]").fill("any")
    console.press("Sign-in")
    console.press("Continue")
    console.shows(MARKUP)
    assert page.url == f"{platform.url}/#/homes/{home}"
    the_providers = (f"loaded {platform.issuer}/", "loaded https://fonts.")
    console.faults[:] = [it for it in console.faults if not it.startswith(the_providers)]

    console.open("/account", "Account")
    expect(console.row("this one")).to_contain_text("Chrome on Linux")
    console.fill({"Token name": MARKUP})
    console.press("Make token")
    script = bearer(console.main.locator("pre").inner_text())
    assert api.call("GET", "/users/me", headers=script)["email"] == "di@example.org"
    assert console.faults_on_a_phone() == []

    console.open(f"/homes/{home}/settings/members", "Settings")
    console.fill({"Target URL": f"pover://{'u' * 30}@{'a' * 30}"})
    console.press("Add target")
    expect(console.row("pover://…")).to_be_visible()
    console.press("Leave home")
    console.press("Leave")
    console.shows("Homes")
    assert api.get(f"/properties/{home}", headers=script).status_code == 404


def test_staff_hand_out_a_reset_link_and_disable_an_account(visit, api, platform):
    new_user(api, "ed@example.org")
    console = visit(platform.token)
    console.open("/users", "Users")
    console.press("Reset the password of ed@example.org")
    console.press("Make the link")
    link = console.main.locator("pre").inner_text()
    console.press("Edit ed@example.org")
    console.page.get_by_role("checkbox", name="Disabled").check()
    console.press("Save")
    expect(console.row("ed@example.org")).to_contain_text("Disabled")
    console.page.goto(link)
    console.fill({"New password": "a new password"})
    console.press("Save and sign in")
    expect(console.main).to_contain_text("This link is wrong, used or too old")

    flo = new_user(api, "flo@example.org")
    console.page.goto(api.call("POST", f"/users/{flo['id']}/password-resets")["link"])
    expect(console.main).not_to_contain_text("This link is wrong")
    console.fill({"New password": "a new password"})
    console.press("Save and sign in")
    console.shows("New home")
    api.call("POST", "/sessions", {"email": flo["email"], "password": "a new password"})
