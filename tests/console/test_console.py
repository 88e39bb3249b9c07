"""The console as people use it: real Chromium, over a real platform with the demo home."""

import csv
import re
from contextlib import contextmanager

import paho.mqtt.client as mqtt
from paho.mqtt import publish
from playwright.sync_api import expect

from hearthbeat_gateway.web import routine_schema
from tests.console.browser import MARKUP, PHONE
from tests.console.connected import connected
from tests.console.kinds import ADD, GardenRoutine, kinds_of
from tests.support.platform import Api
from tests.support.waiting import wait_for

PASSWORD = "a long enough password"
WAIT = {"kind": "wait", "seconds": 1}


@contextmanager
def tasmota(backlog):
    """A device that knows only the line that was pasted into its console."""
    settings = dict(each.split() for each in backlog.removeprefix("Backlog ").split(";"))
    will = settings["FullTopic"].replace("%prefix%", "tele") + "LWT"
    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, client_id=settings["MqttClient"])
    client.username_pw_set(settings["MqttUser"], settings["MqttPassword"])
    client.will_set(will, "Offline", retain=True)
    client.on_connect = lambda *_: client.publish(will, "Online", retain=True)
    client.connect(settings["MqttHost"], int(settings["MqttPort"]), keepalive=30)
    client.loop_start()
    try:
        yield
    finally:
        client.disconnect()
        client.loop_stop()


def test_a_newcomer_gets_from_the_link_to_a_status_and_a_routines_result(visit, platform, demo):
    console = visit()
    page, main = console.page, console.main
    page.goto(platform.sign_in_link)
    console.shows("Demo home")
    assert "code" not in page.url
    expect(
        main.locator(".trouble").get_by_role("link", name="Garden light").first
    ).to_be_in_viewport()

    console.follow("Devices")
    console.follow("Add a device")
    main.get_by_role("radio", name="Tasmota").check()
    console.fill({"Name": "Garage plug"})
    console.press("Add device")
    expect(main).to_contain_text("Waiting for it to connect")
    with tasmota(main.locator("pre").inner_text()):
        expect(main).to_contain_text("It has connected")
        console.follow("Done")
        expect(main.locator(".verdict")).to_contain_text("Online")

    console.follow("Routines")
    console.follow("New routine")
    console.fill({"Name": "Reading time"})
    console.add("trigger", "Time of day", {"At": "20:15"})
    lamp = {"Thing": "Hall lamp (Hall)", "Light": "On", "Brightness (%)": "37"}
    console.add("step", "Set a thing", lamp)
    console.press("Save routine")
    expect(main).to_contain_text("The hub has this version")
    console.press("Run")
    expect(main.locator(".verdict")).to_contain_text("Succeeded")
    expect(console.row("Hall lamp")).to_contain_text(re.compile("on, brightness 37%.*Confirmed"))

    console.follow("Home")
    expect(console.row("Hall lamp")).to_contain_text("On · 37%")
    gone = main.locator(".trouble").get_by_role("listitem").filter(has_text="Garage plug")
    expect(gone).to_contain_text(re.compile("its connection ended.*Offline"))
    console.follow("Garage plug")
    expect(main.locator(".changes .badge").first).to_have_text("Offline")
    expect(main.locator(".timeline rect.bad")).to_have_count(2)
    console.follow(re.compile("^Notifications"))
    expect(console.row("Garage plug")).to_contain_text("Offline")


def test_a_run_shows_what_it_has_not_reached_and_can_be_cancelled(console, platform, demo):
    lamp = {"kind": "thing", "thingId": demo.ids["Kitchen lamp"], "set": {"light.on": True}}
    routine = platform.api.new_routine(demo.id, name="Later", do=[WAIT | {"seconds": 200}, lamp])
    console.open(f"{demo.path}/routines/{routine}", "Later")
    console.press("Run")
    expect(console.row("Kitchen lamp")).to_contain_text("Not reached")
    console.press("Cancel run")
    expect(console.main.locator(".verdict")).to_contain_text("Cancelled")
    expect(console.row("Kitchen lamp")).to_contain_text("Not started")


def test_a_wrong_link_or_password_says_so_and_signs_nobody_in(visit):
    console = visit()
    console.open("code=not-the-code", "Sign in")
    expect(console.main).to_contain_text("This sign-in link is wrong")
    console.fill({"E-mail": "nobody@example.com", "Password": PASSWORD})
    console.press("Sign in")
    expect(console.page.get_by_role("alert")).to_contain_text("the password is wrong")
    assert console.violations() == []


def test_markup_in_a_name_stays_text(console, platform, demo):
    api, thing = platform.api, demo.ids["Reading light plug"]
    console.open(f"{demo.path}/things/{thing}", "Reading light plug")
    console.fill({"Name": MARKUP})
    console.press("Save")
    console.shows(MARKUP)
    api.call("POST", f"/properties/{demo.id}/rooms", {"name": MARKUP})
    device = api.new_device(demo.id, "generic", MARKUP)["id"]
    switch = {"kind": "thing", "thingId": thing, "set": {"switch.on": True}}
    routine = api.new_routine(demo.id, name=MARKUP, do=[switch, {"kind": "notify", "text": MARKUP}])
    run = api.finished(api.call("POST", f"/routines/{routine}/run", {})["id"])["id"]

    for path, title in [
        ("", "Demo home"),
        (f"/devices/{device}", MARKUP),
        (f"/routines/{routine}/edit", "Edit routine"),
        (f"/routines/{routine}", MARKUP),
        (f"/runs/{run}", f"Run of {MARKUP}"),
        ("/notifications", "Notifications"),
        ("/settings/rooms", "Settings"),
    ]:
        console.open(demo.path + path, title)
        expect(console.main).to_contain_text(MARKUP)
        assert console.main.locator("img").count() == 0


def test_a_control_works_by_keyboard_and_shows_only_what_was_reported(console, platform, demo):
    console.open(demo.path, "Demo home")
    porch = console.main.get_by_role("switch", name="Porch light")
    was_on = porch.is_checked()
    porch.press("Space")
    expect(porch).to_be_checked(checked=not was_on)
    expect(porch).to_be_focused()
    state = platform.api.read(f"/endpoints/{demo.ids['Porch light']}")["state"]
    assert state["light.on"] is not was_on

    blown = console.main.get_by_role("switch", name="Garden light")
    was_on = blown.is_checked()
    blown.press("Space")
    expect(console.row("Garden light").get_by_role("status")).to_contain_text("Unconfirmed")
    expect(blown).to_be_checked(checked=was_on)


def test_the_editor_writes_the_everyday_kinds_and_saves_them_again_unchanged(
    console, platform, demo
):
    ids = demo.ids
    console.open(f"{demo.path}/routines/new", "New routine")
    console.fill({"Name": "Everything"})
    console.add("trigger", "Time of day", {"At": "06:45"})
    console.add("trigger", "Sunrise or sunset", {"At": "Sunrise", "Minutes after": "-20"})
    console.add("trigger", "A button", {"Button": "Remote (Living room)", "Action": "double"})
    window = {"Thing": "Window (Living room)", "Value": "Closed", "For at least": "30"}
    console.add("trigger", "A thing's state", window)
    console.add("trigger", "Presence", {"Where": "Hall", "Is": "Vacant"})
    console.add("trigger", "A phrase", {"Someone says": "do everything"})
    console.add("condition", "Between two times", {"From": "22:00", "Until": "07:00"})
    console.field("Sun", console.add("condition", "Days of the week")).check()
    console.add("condition", "Day or night")
    blind = {"Thing": "Blind (Living room)", "Test": "is below", "Value (%)": "50"}
    console.add("condition", "A thing's state", blind)
    room = console.add("step", "Set a room", {"Room": "Outside", "Light": "Off"})
    room.get_by_role("group", name="Leave unchanged").get_by_label("Porch light").check()
    coffee = console.add("step", "Set a thing", {"Thing": "Coffee machine (Kitchen)"})
    console.field("Wait until it is ready and announced", coffee).check()
    console.add("step", "Notify the household", {"Message": "Hello"})
    console.field("Kitchen", console.add("step", "Say something", {"Words": "Good day"})).check()
    console.add("step", "Music", {"Room": "Kitchen", "Volume (%)": "0"})
    console.add("step", "Run another routine", {"Routine": "Porch at dusk"})
    console.add("step", "Wait", {"How long": "5"})
    console.tool("do[6]", "Move step 7 up")
    console.press("Save routine")
    console.shows("Everything")

    path = f"/routines/{console.page.url.split('/')[-1]}"
    saved = platform.api.read(path)
    closed = {"thingId": ids["Window"], "field": "sensor.open", "op": "eq", "value": False}
    assert saved["when"] == [
        {"kind": "time", "at": "06:45"},
        {"kind": "sun", "event": "sunrise", "offsetMinutes": -20},
        {"kind": "button", "thingId": ids["Remote"], "action": "double"},
        {"kind": "state", **closed, "forSeconds": 30},
        {"kind": "presence", "source": "sensors", "roomId": ids["Hall"], "is": "vacant"},
        {"kind": "phrase", "text": "do everything"},
    ]
    lowered = {"thingId": ids["Blind"], "field": "cover.position", "op": "lt", "value": 50}
    assert saved["only"] == [
        {"kind": "time", "after": "22:00", "before": "07:00"},
        {"kind": "days", "days": ["mon", "tue", "wed", "thu", "fri", "sun"]},
        {"kind": "sun", "is": "down"},
        {"kind": "state", **lowered},
    ]
    outside = {"roomId": ids["Outside"], "excludeThingIds": [ids["Porch light"]]}
    brew = {"thingId": ids["Coffee machine"], "set": {"coffee_machine.power": True}}
    assert saved["do"] == [
        {"kind": "room", "set": {"light.on": False}, **outside},
        {"kind": "thing", **brew, "waitForReady": True},
        {"kind": "notify", "text": "Hello"},
        {"kind": "say", "text": "Good day", "roomIds": [ids["Kitchen"]]},
        {"kind": "music", "roomId": ids["Kitchen"], "action": "play", "volume": 0},
        {"kind": "wait", "seconds": 5},
        {"kind": "routine", "routineId": ids["Porch at dusk"]},
    ]

    console.follow("Edit")
    console.fill({"Name": "All of it"})
    console.press("Save routine")
    console.shows("All of it")
    again = platform.api.read(path)
    assert all(again[part] == saved[part] for part in ("when", "only", "do"))
    platform.api.call("DELETE", path)


def test_every_kind_in_the_schema_can_be_added_and_saved(console, platform):
    api, capabilities = platform.api, ["light", "button", "speaker", "security"]
    with connected(platform, {"All": {"capabilities": capabilities}}) as home:
        room = api.call("POST", f"/properties/{home.id}/rooms", {"name": "Hall"})["id"]
        api.call("PATCH", f"/endpoints/{home.ids['All']}", {"roomId": room})
        api.call("POST", f"/properties/{home.id}/routines", {"name": "Another", "do": [WAIT]})
        when, only, do = map(kinds_of, ("when", "only", "do"))
        # A routine holds ten triggers, and nothing may follow a stop.
        triggers, steps = list(when), sorted(do, key=lambda kind: kind == "stop")
        for name, wanted in [
            ("One", {"when": triggers[:7], "only": [], "do": steps}),
            ("Two", {"when": triggers[7:], "only": list(only), "do": ["wait"]}),
        ]:
            console.open(f"{home.path}/routines/new", "New routine")
            console.fill({"Name": name})
            for key, card, titles in [("do", "Do", do), ("only", "Only if", only)]:
                console.page.evaluate(ADD, [card, [titles[kind] for kind in wanted[key]]])
            console.page.evaluate(ADD, ["When", [when[kind] for kind in wanted["when"]]])
            console.press("More options", console.main.locator(".entry[data-path^=when]").last)
            console.fill({"Id": "first"})
            saved = console.save_routine(api, name)
            assert {key: [entry["kind"] for entry in saved[key]] for key in wanted} == wanted


def test_a_kind_that_is_added_to_the_model_gets_a_form_by_itself(visit, platform, demo):
    console, module = visit(platform.token), routine_schema.module(GardenRoutine)
    console.page.route(
        f"**{routine_schema.PATH}",
        lambda route: route.fulfill(body=module, content_type="text/javascript"),
    )
    console.open(f"{demo.path}/routines/new", "New routine")
    console.fill({"Name": "Beds"})
    step = console.add("step", "Sprinkle", {"Litres per bed": "4", "Until": "Soaked"})
    console.add("step", "Wait", within=console.branch(step, "Afterwards"))
    posts = console.sent("POST")
    console.press("Save routine")
    wait_for(lambda: console.page.evaluate("true") and posts)
    sprinkle = {
        "kind": "sprinkle",
        "litresPerBed": 4,
        "until": "soaked",
        "afterwards": [{"kind": "wait", "seconds": 30}],
    }
    assert posts[0]["do"] == [sprinkle]


def test_a_motion_light_is_built_with_branches_and_templates(console, platform, demo):
    api, ids = platform.api, demo.ids
    console.open(f"{demo.path}/routines/new", "New routine")
    console.fill({"Name": "Hall light"})
    console.add("trigger", "Presence", {"Where": "Hall"})
    console.add("step", "Wait", {"How long": "5", "Unit of how long": "minutes"})
    branching = console.add("step", "If")
    console.add("condition", "Day or night", within=console.branch(branching, "All of these hold"))
    then = console.branch(branching, "Then")
    lamp = console.add("step", "Set a thing", {"Thing": "Hall lamp (Hall)"}, then)
    console.press("Template for brightness (%)", lamp)
    console.press("Insert a value", lamp)
    console.fill({"Values of": "Blind (Living room)"}, lamp)
    console.press("blind.position", lamp)
    expect(console.field("Template name")).to_have_value("blind")
    console.fill({"Brightness (%)": "{{ blind.positon }}"}, lamp)
    console.add("step", "Set a thing", {"Thing": "Hall lamp (Hall)", "Light": "Off"})
    expect(lamp.locator(".entry-line")).to_have_text(re.compile("^Set Hall lamp: on, brightness"))

    console.tool("do[0]", "Move to…, step 1")
    console.fill({"To": "2 If the sun is down › Then"})
    console.press("Move")
    console.tool("do[0].then[1]", "Move step 2 down")
    console.tool("do[0]", "Remove step 1")
    console.press("Undo")
    console.press("Start over at new motion")

    lamp = console.entry("do[0].then[0]")
    lamp.locator(".entry-line").click()
    expect(console.field("Brightness (%)", lamp)).to_have_count(0)
    console.press("Save routine")
    brightness = console.field("Brightness (%)", lamp)
    expect(brightness).to_be_focused()
    expect(brightness).to_have_accessible_description(re.compile("positon.*position"))
    assert console.faults_on_a_phone() == []
    brightness.fill("{{ blind.position }}")
    saved = console.save_routine(api, "Hall light")

    hall = {"kind": "thing", "thingId": ids["Hall lamp"]}
    on = hall | {
        "set": {"light.on": True, "light.brightness": {"template": "{{ blind.position }}"}}
    }
    assert saved["do"] == [
        {"kind": "if", "only": [{"kind": "sun", "is": "down"}], "then": [on]},
        {"kind": "wait", "seconds": 300},
        hall | {"set": {"light.on": False}},
    ]
    assert (saved["names"], saved["whenRunning"]) == ({"blind": ids["Blind"]}, "restart")
    inside = console.main.locator(".clause .inside li")
    expect(inside).to_have_text([saved["description"]["inside"]["do[0].then[0]"]])
    api.call("DELETE", f"/routines/{saved['id']}")


def test_the_editor_shows_last_week_on_a_timeline_before_anything_is_saved(console, platform, demo):
    before = platform.api.items(f"/properties/{demo.id}/routines")
    console.open(f"{demo.path}/routines/new", "New routine")
    console.fill({"Name": "Rehearsed"})
    console.add("trigger", "Time of day", {"At": "12:00"})
    console.add("step", "Notify the household", {"Message": MARKUP})
    console.press("Rehearse last week")
    shown = console.main.locator(".rehearsal")
    expect(shown).to_contain_text("Last week this would have run 7 times.")
    expect(shown.locator(".days rect.good")).to_have_count(7)
    expect(shown.locator(".legend")).to_contain_text("Hole in the journal")
    shown.locator(".days button").first.click()
    shown.locator(".played button").click()
    expect(shown.locator(".played")).to_contain_text(re.compile(f"12:00.*{re.escape(MARKUP)}"))
    console.add("step", "Wait", {"How long": "5"})
    expect(shown).to_contain_text("The routine has changed since this rehearsal.")
    assert len(platform.api.items(f"/properties/{demo.id}/routines")) == len(before)


def test_an_error_stands_beside_its_field_and_nothing_typed_is_lost(console, demo):
    console.open(f"{demo.path}/routines/new", "New routine")
    console.add("step", "Wait")
    seconds = console.field("How long", console.add("step", "Wait", {"How long": "9999"}))
    console.press("Save routine")
    expect(console.field("Name")).to_have_attribute("aria-invalid", "true")
    console.fill({"Name": "Too patient"})
    console.press("Save routine")
    expect(seconds).to_have_accessible_description(re.compile("3,?600"))
    expect(seconds).to_be_focused()
    expect(console.page.locator(".error")).to_have_count(1)
    seconds.fill("5")
    lamp = console.add(
        "step", "Set a thing", {"Thing": "Hall lamp (Hall)", "Brightness (%)": "150"}
    )
    console.press("Save routine")
    brightness = console.field("Brightness (%)", lamp)
    expect(brightness).to_have_accessible_description("Must be a whole number from 1 to 100%")

    console.follow("Devices")  # It asks first, and the answer is no.
    expect(console.page).to_have_url(re.compile("routines/new$"))
    expect(console.field("Name")).to_have_value("Too patient")


def test_a_live_update_keeps_the_focus_and_the_draft(console, platform, demo):
    api = platform.api
    routine = api.new_routine(demo.id, name="Shared", do=[WAIT])
    console.open(f"{demo.path}/routines/{routine}/edit", "Edit routine")
    console.fill({"Name": "Mi"})
    api.call("PATCH", f"/routines/{routine}", {"name": "Theirs"})
    expect(console.main).to_contain_text("Someone has saved another version")
    console.page.keyboard.type("ne")
    expect(console.field("Name")).to_have_value("Mine")

    console.press("Keep mine")
    console.press("Save routine")
    console.shows("Mine")


def test_a_new_user_makes_a_home_and_a_viewer_is_offered_no_controls(visit, platform, demo):
    account = {"email": "viewer@example.com", "password": PASSWORD}
    staff = visit(platform.token)
    staff.open("/users", "Users")
    staff.fill({"E-mail": account["email"], "First password": PASSWORD})
    staff.press("Create user")
    expect(staff.row(account["email"])).to_be_visible()

    user = visit()
    user.open("/", "Sign in")
    user.fill({"E-mail": " Viewer@Example.com", "Password": PASSWORD})
    user.press("Sign in")
    user.shows("New home")
    user.fill({"Name": "Cabin", "Time zone": "europe/oslo", "Latitude": "60.4", "Longitude": "5.3"})
    user.press("Create home")
    user.shows("Cabin")
    expect(user.page.get_by_role("link", name="Fleet")).to_have_count(0)
    user.open(demo.path, "Not found")

    staff.open(f"{demo.path}/settings/members", "Settings")
    staff.fill({"E-mail": account["email"], "Role": "Viewer"})
    staff.press("Add member")
    expect(staff.row(account["email"])).to_contain_text("Viewer")
    user.page.get_by_title("Switch home").click()
    user.follow("Demo home", user.main)
    expect(user.row("Hall lamp")).to_contain_text("Online")
    assert user.main.locator("[role=switch], input").count() == 0

    token = user.page.evaluate("localStorage['hearthbeat.token']")
    user.follow("Account")
    user.press("Sign out")
    user.shows("Sign in")
    with Api(platform.url, token) as signed_out:
        assert signed_out.get("/users/me").status_code == 401


def test_the_fleet_is_searched_and_filtered_and_back_finds_it_so(console, platform):
    home = platform.api.new_home("Warehouse")
    for name in ("Dock door", "Dock light", "Freezer"):
        platform.api.new_device(home, "generic", name)
    console.open("/fleet", "Fleet")
    console.fill({"Search devices": "DOCK"})
    expect(console.main.get_by_role("listitem")).to_have_text([re.compile("Dock.*Warehouse")] * 2)
    console.main.get_by_role("button", name="Online").click()
    expect(console.main).to_contain_text("No device matches")
    console.main.get_by_role("button", name="Not heard from").click()
    console.follow("Dock door")
    console.shows("Dock door")
    console.page.go_back()
    expect(console.field("Search devices")).to_have_value("DOCK")
    expect(console.main.get_by_role("button", pressed=True)).to_contain_text("Not heard from")
    expect(console.main.get_by_role("listitem")).to_have_count(2)


def test_the_fleet_is_narrowed_by_the_version_that_a_device_states(console, platform):
    version = "<img src=x>" + "9" * 50
    home = platform.api.new_home("Old Orchard")
    platform.api.new_device(home, "generic", "Pump")
    login = platform.api.new_device(home, "battery", "Probe")["mqtt"]
    publish.single(
        f"{login['topicPrefix']}/telemetry",
        f'{{"firmware": "{version}"}}',
        hostname="127.0.0.1",
        port=platform.mqtt_port,
        client_id=login["clientId"],
        auth={"username": login["username"], "password": login["password"]},
    )
    wait_for(lambda: platform.api.read("/fleet?search=orchard&status=online")["items"])
    console.open("/fleet", "Fleet")
    console.fill({"Search devices": "orchard"})
    expect(console.main.get_by_role("listitem")).to_have_count(2)
    group = console.main.get_by_role("row").filter(has_text=version)
    expect(group).to_contain_text("0 of 1 offlinetoo few to compare")
    group.get_by_role("button").click()
    expect(console.main.get_by_role("listitem")).to_have_text([re.compile("Probe.*Old Orchard")])
    assert console.faults_on_a_phone() == []
    console.press(f"Clear firmware {version}")
    expect(console.main.get_by_role("listitem")).to_have_count(2)


def test_a_device_goes_from_a_batch_to_a_customer_and_back(console, visit, platform):
    console.open("/batches", "Batches")
    console.fill({"Model": "<img src=x>", "Serials": "Serial\n0071\n1.23E+11\n"})
    console.press("Make batch")
    expect(console.main.locator(".error")).to_contain_text("a spreadsheet has rounded")
    console.fill({"Serials": "Serial\r\n0071\r\n\r\n 0072\r\n"})
    console.press("Make batch")
    with console.page.expect_download() as download:
        console.follow("Download CSV")
    first, second = csv.DictReader(download.value.path().read_text().splitlines())
    assert (first["serial"], second["serial"]) == ("0071", "0072")
    assert console.faults_on_a_phone() == []

    account = {"email": "buyer@example.org", "password": PASSWORD}
    platform.api.call("POST", "/users", account)
    buyer = visit(platform.api.call("POST", "/sessions", account)["token"], **PHONE)
    buyer.open(f"/claim/{first['claimCode'].replace('-', '').lower()}", "Claim a device")
    buyer.fill({"Name": "Flat", "Latitude": "51.5", "Longitude": "0"})
    buyer.press("Create home")
    expect(buyer.field("Claim code")).to_have_value(first["claimCode"])
    assert buyer.faults_on_a_phone() == []
    buyer.press("Claim device")
    buyer.shows("<img src=x> 0071")
    expect(buyer.main.get_by_role("button", name="New password")).to_have_count(0)
    buyer.press("Release")
    buyer.press("Release", buyer.page.get_by_role("dialog"))

    buyer.follow("Claim with a code")
    buyer.fill({"Claim code": first["claimCode"]})
    buyer.press("Claim device")
    expect(buyer.main).to_contain_text("switch it off and on again")
    buyer.fill({"Claim code": second["claimCode"].lower(), "Name": "Kettle"})
    buyer.press("Claim device")
    buyer.shows("Kettle")

    console.open(f"/stock/{first['id']}", "<img src=x> 0071")
    assert console.faults_on_a_phone() == []
    console.press("Retire")
    console.press("Retire", console.page.get_by_role("dialog"))
    console.shows("Fleet")
    assert platform.api.get(f"/devices/{first['id']}").status_code == 404
