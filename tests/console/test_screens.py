"""What holds on every screen: for any reader, at any size, and across an outage."""

import re

from playwright.sync_api import expect

from hearthbeat_gateway.webhooks.documents import EventKind
from tests.console.browser import PHONE
from tests.console.screens import every_screen
from tests.gateway.calls import basic
from tests.support.receiver import Receiver
from tests.support.waiting import wait_for


def test_a_large_home_is_drawn_a_part_at_a_time_and_searched_whole(console, platform):
    api, home = platform.api, platform.api.new_home("Hotel")
    app = api.call("POST", "/developer-apps", {"name": "Hotel lamps"})
    api.call("PUT", f"/properties/{home}/connectors/{app['id']}")
    lamps = [
        {"address": f"{n}", "name": f"Lamp {n}", "capabilities": ["light"]} for n in range(1001)
    ]
    door, live = f"/developer/v1/properties/{home}/endpoints", basic(app["live"])
    api.call("PUT", door, {"endpoints": lamps}, auth=live)

    console.open(f"/homes/{home}", "Hotel")
    names = console.main.locator(".thing .row-title")
    expect(names).to_have_count(100)
    console.press("Show more (901 left)")
    expect(names).to_have_count(200)
    console.fill({"Find a thing or a room": " LAMP 100"})
    expect(names).to_have_text(["Lamp 100", "Lamp 1000"])


def test_the_keyboard_skips_to_the_content_and_returns_from_a_dialog(visit, platform, demo):
    console = visit(platform.token)
    page, keys = console.page, console.page.keyboard
    console.open(f"{demo.path}/settings/rooms", "Settings")
    keys.press("Tab")
    expect(page.get_by_role("link", name="Skip to content")).to_be_focused()
    for key in ("Enter", *["Tab"] * 9):  # Past the seven sections and the first room's Rename.
        keys.press(key)
    focused = page.locator(":focus")
    expect(focused).to_have_accessible_name(re.compile("^Delete "))
    opener = focused.get_attribute("aria-label")
    keys.press("Enter")
    expect(focused).to_have_text("Cancel")
    keys.press("Escape")
    expect(focused).to_have_accessible_name(opener)


def test_no_screen_has_a_serious_violation_or_overflows_a_phone(console, platform, demo):
    page, found = console.page, {}
    desktop = page.viewport_size
    for name in every_screen(console, platform.api, demo):
        found[name] = console.violations()
        page.set_viewport_size(PHONE["viewport"])
        page.emulate_media(color_scheme="dark")
        found[name] += console.violations(["color-contrast", "link-name", "button-name"])
        if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
            found[name].append("wider than the phone")
        page.set_viewport_size(desktop)
        page.emulate_media(color_scheme="light")
    assert {name: faults for name, faults in found.items() if faults} == {}


def test_staff_make_a_webhook_and_skip_and_replay_its_event(console, platform, demo):
    with Receiver() as receiver:
        console.open("/webhooks", "Webhooks")
        console.press("New webhook")
        console.fill({"Address": "example"})
        console.press("Create webhook")
        expect(console.page.get_by_role("dialog")).to_contain_text("http or https address")
        console.fill({"Address": receiver.url})
        for kind in set(EventKind) - {"run.finished"}:
            console.field(kind).uncheck()
        console.press("Create webhook")
        receiver.secret = console.main.locator(".copyable pre").inner_text()
        receiver.answer = lambda _: 500
        run = platform.api.call("POST", f"/routines/{demo.ids['Good night']}/run", {})["id"]
        wait_for(lambda: receiver.requests)

        console.follow(receiver.url)
        expect(console.row("run.finished")).to_contain_text("The receiver answered 500.")
        assert console.faults_on_a_phone() == []
        console.press("Skip run.finished")
        expect(console.row("run.finished")).to_contain_text("Given up")
        receiver.answer = lambda _: 200
        console.press("Replay…")
        console.press("Replay")
        wait_for(lambda: run in [event["data"]["runId"] for event in receiver.taken()])
        console.press("Delete")
        console.press("Delete", console.page.get_by_role("dialog"))
        expect(console.main).to_contain_text("No webhooks yet.")


def test_it_says_when_it_is_not_live_and_catches_up_by_itself(console, platform):
    home = platform.api.new_home("Cottage")
    console.open(f"/homes/{home}/settings/rooms", "Settings")
    console.fill({"New room": "Half typed"})
    platform.stop()
    expect(console.main).to_contain_text("Not live since")
    console.context.set_offline(True)  # So that it misses the new room's event.
    platform.start()
    wait_for(
        lambda: platform.api.post(f"/properties/{home}/rooms", json={"name": "Loft"}).is_success
    )

    console.context.set_offline(False)
    expect(console.row("Loft")).to_be_visible()
    expect(console.main).not_to_contain_text("Not live since")
    expect(console.field("New room")).to_have_value("Half typed")
