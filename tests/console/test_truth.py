"""The console shows what is so, and a control sends only what its user meant."""

import json
import re
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import paho.mqtt.client as mqtt
import pytest
from playwright.sync_api import expect

from tests.console.browser import MARKUP, PHONE
from tests.console.connected import connected
from tests.support.platform import hub
from tests.support.plug import plug
from tests.support.processes import free_port
from tests.support.waiting import wait_for

ALL_WELL = "Nothing needs attention"
WATCH_SCROLLING = """() => {
    let movedAt;
    addEventListener("scroll", (event) => (movedAt = performance.timeOrigin + event.timeStamp));
    addEventListener("scrollend", () => (window.stoppedAt = movedAt / 1000));
}"""
COUNT_REREADS = """async () => {
    const { home } = await import("/console/core/home.js");
    window.rereads = 0;
    home.attention.changed = () => rereads++;
}"""
# An hour of readings on each side of an hour in which nothing was known.
BROKEN_LINE = """async () => {
    const { graph } = await import("/console/ui/graph.js");
    const at = (hour) => new Date(Date.UTC(2020, 0, 1, hour)).toISOString();
    const items = [0, 2].map((hour) => ({ at: at(hour), min: hour, mean: hour, max: hour }));
    const gaps = [{ start: at(1), end: at(2) }];
    const readings = { items, gaps, since: at(0), until: at(4), bucketSeconds: 7200 };
    const { picture } = graph("number", readings, [], String);
    return picture.children.flat().find((shape) => shape?.props.class === "mean").props.d;
}"""
LIMITS = {
    "thermostat.target": {"min": 10, "max": 28, "step": 1},
    "thermostat.mode": {"choices": ["off", "heat"]},
}
THINGS = {
    "Boiler": {"capabilities": ["thermostat"], "limits": LIMITS},
    "Door": {"capabilities": ["lock"]},
    "Lamp": {"capabilities": ["light"]},
    "Detector": {"capabilities": ["sensor"]},
}


@pytest.fixture
def home(platform):
    with connected(platform, THINGS) as home:
        yield home


@contextmanager
def connection(device):
    """A device's MQTT connection, on which it says nothing by itself."""
    login = device["mqtt"]
    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, client_id=login["clientId"])
    client.username_pw_set(login["username"], login["password"])
    host, port = login["url"].removeprefix("mqtt://").split(":")
    client.connect(host, int(port))
    client.loop_start()
    try:
        yield client
    finally:
        client.disconnect()
        client.loop_stop()


def run_of(api, routine):
    return api.call("POST", f"/routines/{routine}/run", {})["id"]


def marks(console):
    return console.main.locator(".step-mark")


def test_a_scroll_from_a_sliders_track_sends_nothing_and_a_drag_or_tap_does(visit, platform, home):
    home.report("Boiler", {"thermostat.target": 20})
    console = visit(platform.token, **PHONE, is_mobile=True)
    console.open(home.page("Boiler"), "Boiler")
    slider, posts = (
        console.main.get_by_role("slider", name="Target temperature", exact=True),
        console.sent("POST"),
    )
    expect(slider).to_have_value("20")

    def touch(share, *moves, at=None):
        box = slider.bounding_box()
        console.swipe(box["x"] + box["width"] * share, box["y"] + box["height"] / 2, moves, at)

    touch(0.98)
    wait_for(lambda: console.page.evaluate("true") and home.sets)
    expect(slider).to_have_attribute("aria-busy", "false")
    touch(0.98, (-30, 2), (-120, 10), (-250, 25))
    expect(slider).to_have_value("10")
    expect(slider).to_have_attribute("aria-busy", "false")

    too_short, curving = [(0, -6), (0, -12)], [(12, -4), (18, -10), (22, -40), (25, -150)]
    for moves in (too_short, curving):
        touch(0.6, *moves)
        expect(slider).to_have_value("10")

    console.page.evaluate(WATCH_SCROLLING)
    touch(0.6, (2, -20), (5, -40), (10, -60))
    stopped_at = wait_for(lambda: console.page.evaluate("window.stoppedAt"))
    expect(slider).to_have_value("10")
    assert console.page.evaluate("scrollY") > 0
    touch(0.6, at=stopped_at)  # A finger that only stops the page.
    expect(slider).to_have_value("10")
    slider.press("ArrowRight")
    wait_for(lambda: console.page.evaluate("true") and len(home.sets) >= 3)
    assert [post["set"]["thermostat.target"] for post in posts] == [28, 10, 11]


def test_controls_and_the_editor_offer_only_what_the_thing_accepts(console, home):
    home.report("Boiler", {"thermostat.mode": "auto"})
    console.open(home.page("Boiler"), "Boiler")
    slider = console.main.get_by_role("slider", name="Target temperature", exact=True)
    assert [slider.get_attribute(name) for name in ("min", "max", "step")] == ["10", "28", "1"]
    expect(console.field("Mode")).to_have_value("auto")
    expect(console.field("Mode").locator("option:enabled")).to_have_text(["Off", "Heat"])

    console.open(f"{home.path}/routines/new", "New routine")
    step = console.add("step", "Set a thing", {"Thing": "Boiler", "Target temperature (°C)": "30"})
    modes = console.field("Mode", step).locator("option")
    expect(modes).to_have_text(["Leave unchanged", "Off", "Heat"])
    console.press("Save routine")
    expect(step.locator(".error")).to_contain_text("28")


def test_a_saved_value_outside_the_limits_is_pointed_out_and_blocks_no_other_edit(console, home):
    asked = {"thermostat.target": 30.5, "thermostat.mode": "cool"}
    routine = {
        "name": "Hot",
        "do": [{"kind": "thing", "thingId": home.ids["Boiler"], "set": asked}],
    }
    home.declare(THINGS | {"Boiler": {"capabilities": ["thermostat"]}})
    id = home.api.call("POST", f"/properties/{home.id}/routines", routine)["id"]
    home.declare(THINGS)
    console.open(f"{home.path}/routines/{id}/edit", "Edit routine")
    console.unfold("do[0]")
    expect(console.main.locator(".caution")).to_have_text("Boiler takes values from 10 to 28.")
    expect(console.field("Mode").locator(":checked")).to_have_text("Cool (it has no such choice)")
    console.fill({"Name": "Hotter"})
    console.press("Save routine")
    console.shows("Hotter")
    assert home.api.read(f"/routines/{id}")["do"] == routine["do"]


def test_the_editor_saves_a_step_and_a_fade_and_shows_them_again(console, home):
    console.open(f"{home.path}/routines/new", "New routine")
    console.fill({"Name": "Dim"})
    way = "How to change the brightness"
    dim = {way: "Down by", "Brightness (%)": "15", "Fade (seconds)": "2.5"}
    console.add("step", "Set a thing", {"Thing": "Lamp", "Light": "Leave unchanged"} | dim)
    console.press("Save routine")
    expect(console.main).to_contain_text("Lower the brightness of Lamp by 15% over 2.5 seconds.")
    [saved] = home.api.items(f"/properties/{home.id}/routines")
    console.open(f"{home.path}/routines/{saved['id']}/edit", "Edit routine")
    console.unfold("do[0]")
    expect(console.field(way).locator(":checked")).to_have_text("Down by")
    expect(console.field("Brightness (%)")).to_have_value("15")
    expect(console.field("Fade (seconds)")).to_have_value("2.5")


def test_a_field_needs_only_its_row_and_a_setting_only_its_limit_to_get_a_control(console, home):
    limits = {
        "fan.preset": {"choices": ["Sleep", "Breeze"]},
        "setting.beep": {"type": "boolean"},
        "setting.off_delay": {"type": "number", "unit": "s", "min": 0, "max": 65535},
    }
    fields = ["fan.on", "fan.speed", *limits]
    home.declare({"Fan": {"capabilities": ["fan", "setting"], "fields": fields, "limits": limits}})
    home.report("Fan", {"fan.on": True, "fan.speed": 40, "setting.off_delay": 5})
    console.open(home.page("Fan"), "Fan")
    expect(console.main.get_by_role("slider", name="Speed", exact=True)).to_have_value("40")
    console.fill({"Preset": "Breeze", "Off delay": "600"})
    console.press("Turn off Beep")
    wait_for(lambda: len(home.sets) == 3)
    asked = {field: value for wanted in home.sets for field, value in wanted.items()}
    assert asked == {"fan.preset": "Breeze", "setting.off_delay": 600, "setting.beep": False}
    assert console.violations() == []


def test_a_scene_has_a_button_that_works_each_time(console, home):
    limits = {"setting.action": {"type": "text", "choices": ["activate"]}}
    scene = {"capabilities": ["setting", "button"], "fields": list(limits), "limits": limits}
    home.declare({"Film": scene})
    console.open(home.page("Film"), "Film")
    console.press("Activate Film")
    wait_for(lambda: home.sets)
    console.press("Activate Film")
    wait_for(lambda: home.sets == [{"setting.action": "activate"}] * 2)


def test_a_commands_note_gives_the_cure_and_goes_with_the_next_good_report(console, home):
    home.report("Lamp", {"light.on": False})
    home.report("Door", {"lock.locked": False})
    home.answers["Lamp"] = {"outcome": "provider_down"}
    home.answers["Door"] = {"outcome": "state", "state": {"lock.jammed": True}}
    console.open(home.path, "Connected")
    lamp, door = (console.row(name).get_by_role("status") for name in ("Lamp", "Door"))
    console.main.get_by_role("switch", name="Lamp").click()
    expect(lamp).to_contain_text("The service behind Lamp is down. Try again")
    console.press("Lock Door")
    expect(door).to_contain_text("Door is jammed")

    home.report("Door", {"sensor.battery": 80})
    home.report("Lamp", {"light.on": True})
    expect(lamp).to_be_empty()
    expect(door).to_contain_text("Door is jammed")
    home.report("Door", {"lock.locked": False, "lock.jammed": False})
    expect(door).to_be_empty()


def test_a_lock_whose_bolt_is_unknown_is_not_shown_as_locked(console, home):
    home.report("Door", {"lock.jammed": True})
    console.open(home.path, "Connected")
    expect(console.row("Door")).to_contain_text("Not known to be locked · Jammed")


def test_last_reported_follows_a_repeated_value(console, home):
    home.report("Detector", {"sensor.temperature": 20})
    console.open(home.page("Detector"), "Detector")
    reported = console.main.locator(".card-head time")
    first = reported.get_attribute("datetime")

    def followed():
        home.report("Detector", {"sensor.temperature": 20})
        return reported.get_attribute("datetime") > first

    wait_for(followed, timeout=40, interval=1)


def test_alarms_and_low_batteries_are_listed_live_and_head_the_things_page(console, home):
    console.open(home.path, "Connected")
    expect(console.main).to_contain_text(ALL_WELL)
    quiet = {"sensor.leak": False, "sensor.smoke": False, "sensor.gas": False}
    home.report("Detector", quiet | {"sensor.carbonMonoxide": True, "sensor.batteryLow": True})
    listed = console.main.locator(".trouble").get_by_role("listitem")
    expect(listed).to_have_text([re.compile("carbon monoxide.*Alarm"), re.compile("battery")])
    expect(console.row("Detector")).to_contain_text("Carbon monoxide · Battery low")

    console.follow("Detector")
    expect(console.main.locator(".page-head + .bad")).to_contain_text("carbon monoxide")
    expect(console.main.get_by_text("Go and look now")).to_have_count(1)
    expect(console.main.locator(".good.verdict")).to_have_count(0)
    assert console.violations() == []
    console.follow(re.compile("^Notifications"))
    expect(console.row("carbon monoxide")).to_contain_text("Alarm · ")
    expect(console.row("battery")).to_contain_text("Low battery · ")


def test_only_a_report_that_changes_a_things_standing_has_the_list_read_again(console, home):
    console.open(home.page("Detector"), "Detector")
    home.report("Detector", {"sensor.temperature": 20})
    expect(console.main).to_contain_text("20 °C")
    console.page.evaluate(COUNT_REREADS)
    home.report("Detector", {"sensor.temperature": 21})
    expect(console.main).to_contain_text("21 °C")
    assert console.page.evaluate("rereads") == 0
    home.report("Detector", {"sensor.temperature": 22, "sensor.batteryLow": True})
    expect(console.main).to_contain_text("22 °C")
    assert console.page.evaluate("rereads") > 0


def test_a_list_that_cannot_be_read_is_never_called_empty(visit, platform, home):
    console = visit(platform.token)
    console.page.clock.install()
    console.open(home.path, "Connected")
    expect(console.main).to_contain_text(ALL_WELL)
    console.page.route("**/attention", lambda route: route.abort())
    console.page.clock.fast_forward(15_000)
    expect(console.main).to_contain_text("What needs attention could not be read")
    expect(console.main).not_to_contain_text(ALL_WELL)
    console.page.unroute("**/attention")
    console.page.clock.fast_forward(15_000)
    expect(console.main).to_contain_text(ALL_WELL)


def test_with_zigbee2mqtt_down_the_home_the_hub_and_its_things_say_so(console, platform):
    api, home = platform.api, platform.api.new_home()
    device = api.new_device(home, "hub", "Hub")
    wait_for(lambda: api.read(f"/properties/{home}/hub")["deviceId"])
    lamp = {"address": "0x1", "name": "Lamp", "capabilities": ["light"]}
    inventory = {"type": "inventory", "id": "i", "part": 0, "parts": 1, "things": [lamp]}
    down = {"reason": "zigbee2mqtt_offline", "ageMs": 300_000, "routeDown": True}
    console.open(f"/homes/{home}", "Home")
    with connection(device) as client:

        def told():
            client.publish(f"{device['topicPrefix']}/availability", "online")
            for message in (inventory, {"type": "health", "id": "h", "troubles": [down]}):
                client.publish(f"things/{device['id']}", json.dumps(message))
            return api.items(f"/properties/{home}/endpoints")

        [thing] = wait_for(told, interval=0.5)
        expect(console.main.locator(".trouble")).to_contain_text("Zigbee2MQTT is not running")
        for path, title in [(f"devices/{device['id']}", "Hub"), (f"things/{thing['id']}", "Lamp")]:
            console.open(f"/homes/{home}/{path}", title)
            head = console.main.locator(".page > :is(.note, .verdict):not(.good)")
            expect(head.filter(has_text="Zigbee2MQTT is not running")).to_have_count(1)


def test_a_routine_that_uses_an_offline_thing_is_not_green(console, platform, demo):
    blown = {"kind": "thing", "thingId": demo.ids["Garden light"], "set": {"light.on": True}}
    platform.api.new_routine(demo.id, name="Garden on", do=[blown])
    console.open(f"{demo.path}/routines", "Routines")
    expect(console.row("Garden on")).to_contain_text("Needs attention")
    console.follow("Garden on")
    expect(console.main.locator(".page-head + .note")).to_contain_text("Garden light")
    expect(console.main.locator(".note.good")).to_have_count(0)
    expect(console.main.locator(".note").filter(has_text="Garden light")).to_have_count(1)


def test_a_run_shows_how_far_it_is_and_keeps_its_words_after_an_edit(console, platform, demo):
    api, notify = platform.api, {"kind": "notify", "text": "Tea is ready"}
    wide_open = {"thingId": demo.ids["Blind"], "field": "cover.position", "op": "gt", "value": 100}
    never = api.new_routine(
        demo.id, name="Never", only=[{"kind": "state", **wide_open}], do=[notify]
    )
    steps = [notify, {"kind": "routine", "routineId": never}, {"kind": "wait", "seconds": 200}]
    routine = api.new_routine(demo.id, name="Tea", do=[*steps, notify])
    run = run_of(api, routine)
    console.open(f"{demo.path}/runs/{run}", "Run of Tea")
    progress = console.main.get_by_role("progressbar")
    expect(progress).to_have_attribute("max", re.compile(r"^(199|200)"))
    wait_for(lambda: progress.evaluate("bar => bar.value") >= 1)
    labels = [mark.get_attribute("aria-label") for mark in marks(console).all()]
    assert labels == ["Done", "Skipped", "Under way", "Not reached"]
    expect(console.main).to_contain_text("Skipped Never")
    assert console.violations() == []

    console.follow("Tea")
    console.press("Delete")
    expect(console.page.get_by_role("dialog")).to_contain_text("A run is under way")
    console.press("Cancel")
    console.follow("Edit")
    console.field("Enabled").uncheck()
    expect(console.main).to_contain_text("A run is under way")
    console.field("Enabled").check()
    console.follow("Routines")
    console.main.get_by_role("switch", name="Tea is enabled").click()
    expect(console.page.get_by_role("dialog")).to_contain_text("It will be cancelled")
    console.press("Disable")
    assert api.finished(run)["status"] == "cancelled"

    api.call("PATCH", f"/routines/{routine}", {"do": [{"kind": "wait", "seconds": 1}]})
    console.open(f"{demo.path}/runs/{run}", "Run of Tea")
    expect(console.main).to_contain_text("edited since")
    expect(console.main.locator(".step").first).to_contain_text("Tea is ready")
    expect(marks(console).nth(2)).to_have_accessible_name("Cancelled")


def test_an_action_behind_a_nested_wait_is_not_called_under_way(console, platform, demo):
    api, lamp = platform.api, {"thingId": demo.ids["Hall lamp"], "set": {"light.on": True}}
    inner = api.new_routine(
        demo.id, do=[{"kind": "wait", "seconds": 200}, {"kind": "thing", **lamp}]
    )
    run = run_of(api, api.new_routine(demo.id, do=[{"kind": "routine", "routineId": inner}]))
    console.open(f"{demo.path}/runs/{run}", "Run of Test")
    expect(console.row("Hall lamp")).to_contain_text("No result yet")
    api.call("POST", f"/runs/{run}/cancel")


def test_variables_and_people_steer_a_run_that_shows_why(console, platform, demo):
    api, main = platform.api, console.main
    console.open(f"{demo.path}/settings/variables", "Settings")
    for fields in [
        {"Name": "Mode", "Type": "One of a list", "Choices": f"calm\n {MARKUP} \n"},
        {"Name": "Wake", "Type": "Time of day", "Starts as": "06:30"},
        {"Name": "Guests", "Type": "On or off"},
    ]:
        console.fill(fields)
        console.press("Add variable")
        expect(console.row(fields["Name"])).to_contain_text("Online")
    console.fill({"Mode": MARKUP, "Wake": "07:15"})
    console.field("Wake").press("Enter")
    expect(console.row("Wake").locator(".thing-state")).to_contain_text("07:15")
    expect(console.row("Mode").locator(".thing-state")).to_contain_text(MARKUP)

    console.follow("People")
    console.fill({"Name": "Anna"})
    console.press("Add person")
    api.call(
        "POST", main.locator("pre").inner_text() + "?place=Work", headers={"Authorization": ""}
    )
    expect(console.row("Anna").first).to_be_visible()
    assert console.faults_on_a_phone() == []
    console.follow("Anna")
    expect(main).to_contain_text("Work")
    expect(main.locator("pre")).to_have_count(0)

    ids = {each["name"]: each["id"] for each in api.items(f"/properties/{demo.id}/endpoints")}
    guests = {"kind": "state", "thingId": ids["Guests"], "field": "variable.value", "value": True}
    away = {"kind": "state", "thingId": ids["Anna"], "field": "person.home", "value": False}
    told = {"kind": "notify", "tag": "mode", "title": MARKUP, "priority": "high"}
    passes = [told | {"text": {"template": "Pass {{ repeat.index }}: {{ mode.value }}"}}]
    loop = {"kind": "repeat", "times": 3, "do": passes}
    steps = [
        {"kind": "if", "only": [guests], "then": [{"kind": "stop"}], "else": [loop]},
        {"kind": "wait_for", "until": [guests], "seconds": 7200},
        {"kind": "notify", "tag": "mode", "clear": True},
    ]
    routine = api.new_routine(demo.id, names={"mode": ids["Mode"]}, only=[away], do=steps)
    run = api.call("POST", f"/routines/{routine}/run", {})["id"]
    console.open(f"{demo.path}/runs/{run}", "Run of Test")
    branch, waiting, _ = (main.locator(".card > .steps > .step").nth(it) for it in range(3))
    expect(waiting).to_contain_text(re.compile(r"Guests: Off.*until .*\d\d:\d\d at the latest"))
    expect(waiting.locator(".step-mark")).to_have_accessible_name("Waiting")
    expect(main.locator(".card > .tests")).to_contain_text("Anna: Away")
    expect(branch.get_by_role("img", name="Did not hold")).to_have_count(1)
    expect(branch).to_contain_text(re.compile("Guests: OffOtherwise.*2 earlier passesPass 3"))
    expect(branch.locator(".values dd").first).to_have_text(f"“Pass 3: {MARKUP}”")
    console.press("2 earlier passes")
    console.press("Pass 1")
    expect(branch.locator(".values dd").first).to_have_text(f"“Pass 1: {MARKUP}”")
    assert console.faults_on_a_phone() == []

    console.follow(re.compile("^Notifications"))
    notice = main.get_by_role("listitem").filter(has_text="High priority")
    expect(notice).to_have_text([re.compile(f"^{re.escape(MARKUP)}Pass 3")])
    api.call("POST", f"/endpoints/{ids['Guests']}/commands", {"set": {"variable.value": True}})
    expect(notice).to_have_count(0)


def test_a_late_run_shows_its_delay_and_the_name_of_a_thing_that_has_gone(console, platform):
    api, home = platform.api, platform.api.new_home()
    device = api.new_device(home, "hub")
    wait_for(lambda: api.read(f"/properties/{home}/hub")["deviceId"])
    lamp = {"address": "0x1", "name": "Old lamp", "capabilities": ["light"], "fields": ["light.on"]}
    inventory = {"type": "inventory", "id": "i", "part": 0, "parts": 1, "things": [lamp]}
    with connection(device) as client:

        def tell(channel, message, path):
            client.publish(f"{channel}/{device['id']}", json.dumps(message))
            return api.items(path)

        [thing] = wait_for(lambda: tell("things", inventory, f"/properties/{home}/endpoints"))
        action = {"thingId": thing["id"], "set": {"light.on": True}}
        routine = {"name": "Dusk", "do": [{"kind": "thing", **action}]}
        id = api.call("POST", f"/properties/{home}/routines", routine)["id"]
        now = datetime.now(UTC)
        times = {"startedAt": now.isoformat(), "finishedAt": now.isoformat()}
        run = times | {
            "id": "run_late",
            "routineId": id,
            "routineVersion": 1,
            "cause": "time",
            "status": "succeeded",
            "triggeredAt": (now - timedelta(seconds=45)).isoformat(),
            "steps": [{"index": 0, "kind": "thing", "actions": [action | {"result": "confirmed"}]}],
        }
        report = {"type": "run", "sequence": 1, "run": run}
        [stored] = wait_for(lambda: tell("runs", report, f"/routines/{id}/runs"))
    api.call("DELETE", f"/endpoints/{thing['id']}")
    console.open(f"/homes/{home}/runs/{stored['id']}", "Run of Dusk")
    expect(console.main).to_contain_text("started 45 s late")
    expect(console.main.locator(".step .row-title")).to_have_text("Old lamp")


def test_with_the_hub_away_only_the_changed_routine_waits_and_a_cancel_is_only_asked_for(
    console, platform, tmp_path
):
    api, home, wait = platform.api, platform.api.new_home(), {"kind": "wait", "seconds": 200}
    with hub(tmp_path, api.new_device(home, "hub"), free_port()) as process:
        changed, kept = (api.new_routine(home, name=name, do=[wait]) for name in ("One", "Two"))
        console.open(f"/homes/{home}/runs/{run_of(api, kept)}", "Run of Two")
        expect(console.main.locator(".verdict")).to_contain_text("Running")
        process.kill()
    console.press("Cancel run")
    expect(console.main.locator(".verdict")).to_contain_text("Cancel asked for")

    console.follow("Routines")
    api.call("PATCH", f"/routines/{changed}", {"do": [wait, wait]})
    expect(console.row("One")).to_contain_text("Waiting for the hub")
    expect(console.row("Two")).to_contain_text("On the hub")


def test_a_refused_password_is_forgotten_once_the_right_one_connects(console, platform):
    home = platform.api.new_home()
    console.open(f"/homes/{home}/devices/new/esphome", "Add a device")
    console.fill({"Name": "Node"})
    with console.held("POST", f"/properties/{home}/devices", "Add device") as device:
        pass
    expect(console.main.locator("pre")).to_contain_text("reboot_timeout: 0s")
    with connection({"mqtt": device["mqtt"] | {"password": "wrong"}}):
        expect(console.main).to_contain_text("The password was wrong")
    with connection(device):
        expect(console.main).not_to_contain_text("The password was wrong")


@pytest.mark.parametrize(
    ("kind", "plain_port", "said"),
    [
        ("wled", True, "Port1883.*not encrypted.*cuts a broker's name at 32"),
        ("wled", False, "WLED cannot use TLS, and this platform has no plain MQTT port"),
        ("tasmota", True, "MqttPort 8883.*Most Tasmota builds.*MqttPort 1883"),
        ("esphome", True, "port: 8883.*An ESP8266 cannot use TLS.*port: 1883"),
    ],
)
def test_the_setup_text_says_what_the_firmware_can_do(console, platform, kind, plain_port, said):
    home, host = platform.api.new_home(), "a-long-name-for-a-broker.homes.example"
    urls = {
        "url": f"mqtts://{host}:8883",
        "plainUrl": f"mqtt://{host}:1883" if plain_port else None,
    }

    def as_if_behind_tls(route):
        made = route.fetch().json()
        route.fulfill(json=made | {"mqtt": made["mqtt"] | urls})

    console.open(f"/homes/{home}/devices/new/{kind}", "Add a device")
    console.page.route(f"**/{home}/devices", as_if_behind_tls)
    console.fill({"Name": "Strip"})
    console.press("Add device")
    expect(console.main).to_contain_text(re.compile(said, re.DOTALL))


def test_a_things_page_draws_its_readings_and_leaves_gaps_open(console, home):
    for watts in (5, 40):
        home.report("Detector", {"sensor.power": watts, "sensor.note": MARKUP})
    console.open(home.page("Detector"), "Detector")
    says = console.main.locator(".graph-says")
    expect(says).to_have_text("Lowest 5, highest 40.")
    console.main.get_by_role("slider", name="Power over time").press("Home")
    expect(says).to_contain_text("nothing known")

    console.press("Month")
    console.fill({"Reading to show": "Note"})
    expect(says).to_contain_text("onerror")
    assert console.faults_on_a_phone() == []
    line = "M0 100L125 100.00L250 100M500 0L750 0.00L1000 0"
    assert console.page.evaluate(BROKEN_LINE) == line


def test_a_nodes_page_shows_its_things_and_works_them(console, platform, tmp_path):
    home, log = platform.api.new_home("Bench"), tmp_path / "plug.log"
    node = platform.api.new_device(home, "node", "Socket")
    console.open(f"/homes/{home}/devices/{node['id']}", "Socket")
    expect(console.main).to_contain_text("Its firmware has listed none.")
    with plug(node["mqtt"], log):
        switch = console.main.get_by_role("switch", name="Plug")
        expect(console.main).to_contain_text("Off")
        switch.click()
        wait_for(lambda: log.read_text() == "relay on\n")
        expect(switch).to_be_checked()
    console.main.get_by_role("link", name="Plug").click()
    console.shows("Plug")
    expect(console.main.get_by_role("link", name="Socket")).to_be_visible()
