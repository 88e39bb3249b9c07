"""Every screen of the console, each in a state that shows most of what it has."""

from playwright.sync_api import expect

from tests.console.browser import Console


def every_screen(console: Console, api, demo):
    """Shows each in turn, and yields its name."""
    home, ids = demo.path, demo.ids
    api.call("POST", f"/endpoints/{ids['Garden light']}/refresh")
    run = api.finished(api.call("POST", f"/routines/{ids['Good night']}/run", {})["id"])

    for name, path, title in [
        ("home", home, "Demo home"),
        ("thing", f"{home}/things/{ids['Kitchen lamp']}", "Kitchen lamp"),
        ("offline thing", f"{home}/things/{ids['Garden light']}", "Garden light"),
        ("devices", f"{home}/devices", "Devices"),
        ("device", f"{home}/devices/{ids['Hub']}", "Hub"),
        ("routines", f"{home}/routines", "Routines"),
        ("routine", f"{home}/routines/{ids['Good night']}", "Good night"),
        ("run", f"{home}/runs/{run['id']}", "Run of Good night"),
        ("notifications", f"{home}/notifications", "Notifications"),
        ("settings", f"{home}/settings", "Settings"),
        ("rooms", f"{home}/settings/rooms", "Settings"),
        ("people", f"{home}/settings/people", "Settings"),
        ("variables", f"{home}/settings/variables", "Settings"),
        ("members", f"{home}/settings/members", "Settings"),
        ("connectors", f"{home}/settings/connectors", "Settings"),
        ("home's audit log", f"{home}/settings/audit", "Settings"),
        ("audit log", "/audit", "Audit log"),
        ("homes", "/homes", "Homes"),
        ("new home", "/new-home", "New home"),
        ("fleet", "/fleet", "Fleet"),
        ("users", "/users", "Users"),
        ("developer apps", "/apps", "Developer apps"),
        ("account", "/account", "Account"),
    ]:
        console.open(path, title)
        yield name

    console.press("Delete account")
    expect(console.page.get_by_role("dialog")).to_be_visible()
    yield "dialog"

    console.open(f"{home}/devices/new", "Add a device")
    yield "add a device"
    console.main.get_by_role("radio", name="Shelly").check()
    console.fill({"Name": "Boiler relay"})
    console.press("Add device")
    expect(console.main).to_contain_text("Waiting for it to connect")
    yield "device setup"

    console.open(f"{home}/routines/{ids['Good night']}/edit", "Edit routine")
    console.add("trigger", "A thing's state", {"Thing": "Window (Living room)"})
    console.add("condition", "Days of the week")
    console.add("step", "Say something")
    console.press("Save routine")
    expect(console.page.locator(".error")).to_be_visible()
    yield "editor"
