"""No edit is lost, doubled or undone, whatever other people, the network or the sign-in do."""

import json
import re
from itertools import count

import pytest
from playwright.sync_api import expect

from tests.console.browser import MARKUP
from tests.console.connected import connected
from tests.support.platform import Api
from tests.support.waiting import wait_for

PASSWORD = "a long enough password"
TOKEN = "localStorage['hearthbeat.token']"
_numbers = count()


def waits(*seconds):
    return [{"kind": "wait", "seconds": each} for each in seconds]


@pytest.fixture
def api(platform):
    return platform.api


@pytest.fixture
def home(api):
    return api.new_home("Flat")


def new_routine(api, home, **fields):
    routine = {"name": "Evening", "do": waits(1, 2), **fields}
    return api.call("POST", f"/properties/{home}/routines", routine)["id"]


def new_member(api, home, role):
    """Their id, their address and a token."""
    account = {"email": f"user{next(_numbers)}@example.com", "password": PASSWORD}
    id = api.call("POST", "/users", account)["id"]
    api.call("PUT", f"/properties/{home}/members/{id}", {"role": role})
    return id, account["email"], api.call("POST", "/sessions", account)["token"]


def end_sign_in(platform, token):
    with Api(platform.url, token) as theirs:
        theirs.call("DELETE", "/sessions/current")


def sign_in(console, email):
    console.shows("Sign in")
    console.fill({"E-mail": email, "Password": PASSWORD})
    console.press("Sign in")


def test_a_form_sends_only_what_was_edited_since_its_last_save(console, api, home, demo):
    device, thing = api.new_device(home, "generic")["id"], demo.ids["Blind"]
    patches, hall = console.sent("PATCH"), {"roomId": demo.ids["Hall"]}
    for screen, path, label, theirs, mine, edit in [
        (f"{demo.path}/things/{thing}", f"/endpoints/{thing}", "Room", "Shade", "Hall", hall),
        (
            f"/homes/{home}/settings",
            f"/properties/{home}",
            "Latitude",
            "Loft",
            "7",
            {"latitude": 7},
        ),
        (
            f"/homes/{home}/devices/{device}",
            f"/devices/{device}",
            "Grace in seconds",
            "Pump",
            "60",
            {"graceSeconds": 60},
        ),
    ]:
        console.open(screen, re.compile("Blind|Settings|generic"))
        console.fill({"Name": "Mine"})
        with console.held("PATCH", path, "Save"):
            console.fill({label: mine})
        expect(console.main.locator("[aria-busy=true]")).to_have_count(0)
        api.call("PATCH", path, {"name": theirs})
        with console.held("PATCH", path, "Save") as saved:
            assert saved["name"] == theirs
        assert patches[-2:] == [{"name": "Mine"}, edit]
        expect(console.field("Name")).to_have_value(theirs)


def test_a_field_that_is_put_back_undoes_nobodys_change(console, api, home):
    path = f"/properties/{home}"
    console.open(f"/homes/{home}/settings", "Settings")
    for name in ("Slip", "Flat"):
        console.fill({"Name": name, "Latitude": "7"})
    api.call("PATCH", path, {"name": "Theirs"})
    with console.held("PATCH", path, "Save") as saved:
        assert (saved["name"], saved["latitude"]) == ("Theirs", 7)


def test_the_editor_opens_once_the_page_hears_of_the_routine(console, api, home):
    console.open(f"/homes/{home}/routines", "Routines")
    held = []
    console.page.route(f"**/{home}/routines?*", lambda route: held.append(route))
    console.open(f"/homes/{home}/routines/{new_routine(api, home)}/edit", "Not found")
    wait_for(lambda: console.page.evaluate("true") and held)
    held[0].continue_()
    console.shows("Edit routine")


def test_saving_targets_keeps_one_that_someone_else_added(console, api, home):
    path = f"/properties/{home}/notification-targets"
    console.open(f"/homes/{home}/settings", "Settings")
    console.fill({"Apprise URLs": "json://127.0.0.1:10899/mine"})
    [theirs] = api.call("PUT", path, {"urls": ["json://127.0.0.1:10899/theirs"]})["urls"]
    with console.held("PUT", path, "Save targets") as saved:
        assert (len(saved["urls"]), saved["urls"][1]) == (2, theirs)


def test_keep_mine_keeps_what_they_changed_elsewhere(console, api, home):
    id = new_routine(api, home)
    console.open(f"/homes/{home}/routines/{id}/edit", "Edit routine")
    console.fill({"How long": "10"}, console.unfold("do[0]"))
    api.call("PATCH", f"/routines/{id}", {"name": "Theirs", "do": waits(1, 20, 30)})
    expect(console.main).to_contain_text("Keeping yours keeps their changes too")
    console.press("Keep mine")
    expect(console.field("Name")).to_have_value("Theirs")

    api.call("PATCH", f"/routines/{id}", {"enabled": False, "do": waits(5, 20, 30)})
    expect(console.main).to_contain_text("Keeping yours replaces their steps")
    console.press("Keep mine")
    console.press("Save routine")
    console.shows("Theirs")
    saved = api.read(f"/routines/{id}")
    assert (saved["enabled"], saved["do"]) == (False, waits(10, 20, 30))


def test_choosing_another_thing_keeps_the_values_that_fit_it(console, demo):
    console.open(f"{demo.path}/routines/new", "New routine")
    lamp = {"Thing": "Hall lamp (Hall)", "Light": "Off", "Brightness (%)": "30"}
    step = console.add("step", "Set a thing", lamp)
    console.fill({"Thing": "Kitchen lamp (Kitchen)"}, step)
    console.add("step", "Wait")
    console.unfold("do[0]")
    expect(console.field("Light", step)).to_have_value("false")
    expect(console.field("Brightness (%)", step)).to_have_value("30")
    console.fill({"Thing": "Reading light plug (Living room)"}, step)
    expect(console.field("Switch", step)).to_have_value("false")
    console.fill({"Thing": "Front door (Hall)"}, step)
    expect(console.field("Lock", step)).to_have_value("")
    console.fill({"Thing": "Hall lamp (Hall)"}, step)
    expect(console.field("Light", step)).to_have_value("false")
    expect(console.field("Brightness (%)", step)).to_have_value("30")

    dim = {"Thing": "Hall lamp (Hall)", "Reading": "Brightness", "Test": "is below"}
    test = console.add("condition", "A thing's state", dim | {"Value (%)": "20"})
    console.fill({"Thing": "Kitchen lamp (Kitchen)"}, test)
    off = console.add("trigger", "A thing's state", {"Thing": "Hall lamp (Hall)", "Value": "Off"})
    console.fill({"Thing": "Reading light plug (Living room)"}, off)
    expect(console.field("Reading", off)).to_have_value("switch.on")
    expect(console.field("Value", off)).to_have_value("false")
    expect(console.field("Test", test)).to_have_value("lt")
    expect(console.field("Value (%)", test)).to_have_value("20")


def test_an_edit_leaves_all_else_to_the_digit_and_others_learn_why_they_cannot_save(
    console, visit, api, home
):
    data = {"to": 123456789012345678, "whole": 1.0, "text": "5", "nothing": None, "deep": [2.0]}
    hook = {"url": "https://example.com/hook?key=hunter2", "headers": {"Authorization": "hunter2"}}
    steps = [
        {"kind": "call", "action": "notify.chat", "data": data},
        {"kind": "http", **hook, "body": {"template": "{{ now.hour }}"}},
        {"kind": "notify", "text": f"Two\nlines of {{{{ text }}}} {MARKUP}", "priority": "normal"},
        {"kind": "let", "values": {"constructor": "true", "flag": True}},
    ]
    routine = {"name": "Keep", "do": [{"kind": "repeat", "times": 2, "do": steps}]}
    path = f"/routines/{api.call('POST', f'/properties/{home}/routines', routine)['id']}"
    expected = api.read(path)["do"]
    assert "hunter2" not in str(expected)

    console.open(f"/homes/{home}{path}/edit", "Edit routine")
    call, http, *_ = [console.unfold(f"do[0].do[{index}]") for index in range(4)]
    for _ in range(2):
        console.press("Template for url", http)
    console.press("Add a key", call)
    added = call.locator(".pair").last
    console.fill({"Key": "to", "Type of value": "JSON", "Value": "[3.0,"}, added)
    for fault, mend in [("given twice", {"Key": "more"}), ("Must be JSON", {"Value": "[3.0]"})]:
        console.press("Save routine")
        expect(call.locator(".error")).to_contain_text(fault)
        console.fill(mend, added)
    assert console.faults_on_a_phone() == []
    expected[0]["do"][0]["data"]["more"] = [3.0]
    assert json.dumps(console.save_routine(api, "Keep")["do"]) == json.dumps(expected)

    installer = visit(new_member(api, home, "installer")[2])
    installer.open(f"/homes/{home}{path}/edit", "Edit routine")
    expect(installer.main).to_contain_text("Only an owner of this home can save this routine")
    installer.press("Add a step")
    expect(installer.main.get_by_role("button", name="Make a web request")).to_be_disabled()


def test_what_is_typed_during_a_slow_save_stays(console, api, home):
    routines = f"/properties/{home}/routines"
    console.open(f"/homes/{home}/routines/new", "New routine")
    console.fill({"Name": "First"})
    console.add("step", "Wait")
    with console.held("POST", routines, "Save routine"):
        console.fill({"Name": "Second"})
    expect(console.page.locator(".toasts")).to_contain_text("Save again")
    console.press("Save routine")
    console.shows("Second")
    assert [routine["name"] for routine in api.items(routines)] == ["Second"]

    console.open(f"/homes/{home}/settings/rooms", "Settings")
    console.fill({"New room": "Hall"})
    with console.held("POST", f"/properties/{home}/rooms", "Add room"):
        console.fill({"New room": "Study"})
    expect(console.main.locator("[aria-busy=true]")).to_have_count(0)
    console.field("New room").press("Enter")
    expect(console.row("Study")).to_be_visible()
    expect(console.field("New room")).to_have_value("")


def test_saving_again_after_a_lost_answer_makes_nothing_twice(console, api, home):
    routines, devices = f"/properties/{home}/routines", f"/properties/{home}/devices"
    console.open(f"/homes/{home}/routines/new", "New routine")
    console.fill({"Name": "First"})
    console.add("step", "Wait")
    with console.held("POST", routines, "Save routine", lose=True) as made:
        console.fill({"Name": "Second"})
    expect(console.main).to_contain_text("Hearthbeat is not answering")
    console.press("Save routine")
    console.shows("Second")

    console.follow("Edit")
    console.fill({"Name": "Third"})
    console.unfold("do[0]")
    with console.held("PATCH", f"/routines/{made['id']}", "Save routine", lose=True):
        console.fill({"How long": "7"})
    expect(console.main).to_contain_text("Hearthbeat is not answering")
    console.press("Save routine")
    console.shows("Third")
    assert [(each["name"], each["do"]) for each in api.items(routines)] == [("Third", waits(7))]

    console.open(f"/homes/{home}/devices/new/shelly", "Add a device")
    console.fill({"Name": "Boiler"})
    with console.held("POST", devices, "Add device", lose=True) as made:
        expect(console.field("Name")).not_to_be_editable()
    console.fill({"Name": "Pump"})
    console.press("Add device")
    expect(console.main).to_contain_text(made["mqtt"]["password"])
    assert [device["name"] for device in api.items(devices)] == ["Pump"]


def test_a_home_a_room_and_an_app_are_made_once_after_a_lost_answer(console, api):
    def lose(path, button):
        with console.held("POST", path, button, lose=True) as made:
            pass
        expect(console.main).to_contain_text("Hearthbeat is not answering")
        return made

    namesake = api.new_home("Lodge")
    console.open("/new-home", "New home")
    console.fill({"Name": "Lodge", "Latitude": "60", "Longitude": "5"})
    home = lose("/properties", "Create home")["id"]
    console.fill({"Name": "Lodge two"})
    console.press("Create home")
    console.shows("Lodge two")
    lodges = api.read("/properties?search=Lodge")["items"]
    assert {each["id"]: each["name"] for each in lodges} == {namesake: "Lodge", home: "Lodge two"}

    rooms = f"/properties/{home}/rooms"
    console.open(f"/homes/{home}/settings/rooms", "Settings")
    for first, second in [("Hall", "Hall"), ("Loft", "Shed")]:
        console.fill({"New room": first})
        lose(rooms, "Add room")
        console.fill({"New room": second})
        console.press("Add room")
        expect(console.field("New room")).to_have_value("")
    assert sorted(room["name"] for room in api.items(rooms)) == ["Hall", "Loft", "Shed"]

    console.open("/apps", "Developer apps")
    console.fill({"New app": "Pond"})
    lose("/developer-apps", "Create app")
    console.press("Create app")
    expect(console.main.get_by_role("button", name="Copy Secret")).to_have_count(2)
    assert [app["name"] for app in api.items("/developer-apps")].count("Pond") == 1


def test_run_pressed_again_after_a_lost_answer_runs_once(console, api, demo):
    id = api.new_routine(demo.id, name="Once", do=waits(1))
    console.open(f"{demo.path}/routines/{id}", "Once")
    with console.held("POST", f"/routines/{id}/run", "Run", lose=True) as first:
        pass
    expect(console.main.locator("[aria-busy=true]")).to_have_count(0)
    console.press("Run")
    console.shows("Run of Once")
    assert [run["id"] for run in api.items(f"/routines/{id}/runs")] == [first["id"]]


def test_the_draft_of_a_deleted_routine_is_saved_as_a_new_one(console, api, home):
    id = new_routine(api, home)
    console.open(f"/homes/{home}/routines/{id}/edit", "Edit routine")
    console.fill({"Name": "Rescued"})
    api.call("DELETE", f"/routines/{id}")
    console.press("Save as a new routine")
    console.shows("Rescued")
    [saved] = api.items(f"/properties/{home}/routines")
    assert saved["do"] == waits(1, 2)


def test_a_refusal_names_the_step_as_people_see_it(console, api, home):
    console.open(f"/homes/{home}/routines/{new_routine(api, home)}/edit", "Edit routine")
    console.main.get_by_label("Urgent").check()
    console.press("Save routine")
    expect(console.main.locator(".error")).to_have_text(re.compile("^Cannot be on while step 1 "))


def test_an_owner_can_allow_a_routine_that_only_nests_the_alarm(console, platform, api):
    with connected(platform, {"Panel": {"capabilities": ["security"]}}) as home:
        disarm = {"kind": "security", "thingId": home.ids["Panel"], "mode": "off"}
        inner = new_routine(api, home.id, name="Disarm", do=[disarm], securityConsent=True)
        outer = new_routine(api, home.id, do=[{"kind": "routine", "routineId": inner}])
        console.open(f"{home.path}/routines/{outer}/edit", "Edit routine")
        expect(console.main).to_contain_text(
            api.read(f"/routines/{outer}")["notExecutableExplanation"]
        )
        console.main.get_by_label("Allow this version to change the alarm").check()
        console.press("Save routine")
        console.follow("Edit")
        console.fill({"Name": "Renamed"})
        console.press("Save routine")
        console.shows("Renamed")
        assert api.read(f"/routines/{outer}")["securityConsent"]


def test_a_name_that_is_taken_gets_a_warning(console, api, home):
    api.call("POST", f"/properties/{home}/rooms", {"name": "Küche"})
    new_routine(api, home)
    console.open(f"/homes/{home}/settings/rooms", "Settings")
    console.fill({"New room": " KÜCHE"})
    expect(console.field("New room")).to_have_accessible_description(re.compile("Another room"))
    assert console.violations() == []
    console.press("Add room")
    expect(console.main.get_by_text("Same name")).to_have_count(2)
    console.open(f"/homes/{home}/routines/new", "New routine")
    console.fill({"Name": "evening"})
    expect(console.field("Name")).to_have_accessible_description(re.compile("Another routine"))


def test_a_lost_sign_in_keeps_the_draft_for_the_same_person(visit, platform, api, home):
    _, email, token = new_member(api, home, "installer")
    console = visit(token)
    console.open(f"/homes/{home}/routines/new", "New routine")
    console.fill({"Name": "Half done"})
    console.add("step", "Wait")
    end_sign_in(platform, token)
    expect(console.main).to_contain_text("Your sign-in has ended")
    sign_in(console, email)
    console.press("Save routine")
    console.shows("Half done")
    expect(console.page.locator(".link")).to_have_text("Live")


@pytest.mark.parametrize("reopened", [False, True])
def test_after_someone_elses_expiry_a_user_lands_in_their_own_home(
    visit, platform, api, home, reopened
):
    *_, token = new_member(api, home, "installer")
    _, other, _ = new_member(api, api.new_home("Cabin"), "member")
    console = visit(token)
    console.open(f"/homes/{home}/routines", "Routines")
    end_sign_in(platform, token)
    if reopened:
        console.page.reload()
    sign_in(console, other)
    console.shows("Cabin")


def test_signing_in_from_another_tab_resumes_this_one(visit, platform, api, home):
    _, email, token = new_member(api, home, "installer")
    console = visit(token)
    console.open(f"/homes/{home}/settings", "Settings")
    console.fill({"Name": "Half typed"})
    end_sign_in(platform, token)
    console.shows("Sign in")
    other = console.context.new_page()
    other.goto(f"{platform.url}/#/account")
    console.fill({"E-mail": email, "Password": PASSWORD}, other)
    console.press("Sign in", other)
    expect(console.field("Name")).to_have_value("Half typed")


def test_signing_out_with_no_connection_forgets_the_token_and_ends_it_later(
    visit, platform, api, home
):
    *_, token = new_member(api, home, "viewer")
    console = visit(token)
    console.page.clock.install()
    console.open("/account", "Account")
    console.context.set_offline(True)
    console.press("Sign out")
    expect(console.main).to_contain_text("You are signed out of this browser")
    assert console.page.evaluate(TOKEN) is None

    console.context.set_offline(False)
    console.page.clock.fast_forward(10_000)
    with Api(platform.url, token) as theirs:
        wait_for(lambda: theirs.get("/users/me").status_code == 401)


def test_the_account_form_needs_the_current_password(visit, api, home):
    *_, token = new_member(api, home, "viewer")
    console = visit(token)
    console.open("/account", "Account")
    current = console.field("Current password")
    console.fill({"E-mail": "moved@example.com", "Current password": "a wrong one"})
    console.press("Save")
    expect(current).to_have_attribute("aria-invalid", "true")
    current.fill(PASSWORD)
    expect(current).to_have_attribute("aria-invalid", "false")
    console.press("Save")
    expect(console.main.locator(".lead")).to_have_text("moved@example.com")
    expect(current).to_have_value("")


def test_only_what_the_role_allows_now_is_offered(visit, api, home):
    id, _, token = new_member(api, home, "installer")
    hub, role = api.new_device(home, "hub", "Hub")["id"], f"/properties/{home}/members/{id}"
    console = visit(token)
    console.open(f"/homes/{home}/devices/{hub}", "Hub")
    offered = console.main.locator("form").get_by_role("button")
    expect(offered).to_have_text(["Save"])
    api.call("PUT", role, {"role": "owner"})
    expect(offered).to_have_text(["Save", "New password", "Delete"])

    console.open(f"/homes/{home}/routines/new", "New routine")
    api.call("PUT", role, {"role": "member"})
    console.shows("Not allowed")
    for path in (f"/homes/{home}/devices/new", "/users", "/apps", "/fleet"):
        console.open(path, "Not allowed")


def test_an_apps_id_is_labelled_and_a_new_secret_leaves_the_other(console, api):
    console.open("/apps", "Developer apps")
    console.fill({"New app": "Garden"})
    with console.held("POST", "/developer-apps", "Create app") as app:
        pass
    expect(console.row("Garden")).to_contain_text(f"Connector id {app['id']}")
    console.press("New secret for Garden")
    console.press("Make a new secret")
    expect(console.main).not_to_contain_text(app["live"]["secret"])
    expect(console.main).to_contain_text(app["dev"]["secret"])
    expect(console.main.get_by_role("button", name="Copy Secret")).to_have_count(2)


def test_many_homes_are_in_order_across_pages_and_can_be_searched(console, api):
    names = [f"Aisle {number:02}" for number in range(52)]
    for name in reversed(names):
        api.new_home(name)
    console.open("/homes", "Homes")
    listed = console.main.locator(".row-title")
    expect(listed).to_have_text(names[:50])
    console.fill({"Find a home": "aisle 51"})
    expect(listed).to_have_text(["Aisle 51"])


def test_a_dead_thing_and_a_missing_one_are_replaced_from_their_pages(platform, api, console):
    lamp = {"capabilities": ["light"]}
    things = {"Desk": lamp, "Shelf": lamp, "Plain": lamp | {"fields": ["light.on"]}, "Spare": lamp}
    with connected(platform, things) as home:
        ids, dim = home.ids, {"kind": "thing", "set": {"light.brightness": 40}}
        steps = [dim | {"thingId": ids[name]} for name in ("Desk", "Shelf")]
        routine = new_routine(api, home.id, do=steps)
        api.call("DELETE", f"/endpoints/{ids['Shelf']}")
        dialog = console.page.get_by_role("dialog")

        console.open(home.page("Desk"), "Desk")
        console.press("Replace")
        console.fill({"New thing": "Plain"})
        console.press("Replace", dialog)
        expect(dialog).to_contain_text("“Evening”")
        console.field("Replace it anyway").check()
        console.press("Replace", dialog)
        expect(console.page).to_have_url(re.compile(ids["Plain"]))

        console.open(f"{home.path}/routines/{routine}", "Evening")
        console.main.get_by_role("button", name=re.compile("Replace: .*Shelf")).click()
        console.fill({"New thing": "Spare"})
        console.press("Replace", dialog)
        expect(console.main).not_to_contain_text("Missing things")
        named = [step["thingId"] for step in api.read(f"/routines/{routine}")["do"]]
        assert named == [ids["Plain"], ids["Spare"]]
