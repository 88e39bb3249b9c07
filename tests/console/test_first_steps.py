"""The console of a home that `hearthbeat up` has just made."""

import shutil

from playwright.sync_api import expect

from tests.console.browser import PHONE


def test_it_asks_for_the_place_and_then_for_a_password(visit, platform):
    home = platform.api.new_home("Guessed", timeZone="UTC", placeGuessed=True)
    platform.api.new_device(home, "hub")
    here = {"geolocation": {"latitude": 59.91, "longitude": 10.74}, "permissions": ["geolocation"]}
    console = visit(platform.token, timezone_id="Europe/Oslo", **here, **PHONE)
    console.open(f"/homes/{home}", "Guessed")
    expect(console.main).to_contain_text("Waiting for your things")
    console.press("Use where I am")
    expect(console.field("Latitude")).to_have_value("59.91")
    assert console.faults_on_a_phone() == []
    console.press("Save place")
    expect(console.main).to_contain_text("Choose a password")
    saved = platform.api.read(f"/properties/{home}")
    place = [saved[it] for it in ("timeZone", "longitude", "placeGuessed")]
    assert place == ["Europe/Oslo", 10.74, False]


def test_chromium_would_install_it(browser, platform, tmp_path):
    """A private window installs nothing, so this one has a profile."""
    path = shutil.which("chromium")
    with browser.browser_type.launch_persistent_context(tmp_path, executable_path=path) as window:
        page = window.new_page()
        page.goto(platform.url)
        found = window.new_cdp_session(page).send("Page.getInstallabilityErrors")
    assert found == {"installabilityErrors": []}
