"""The console in real Chromium."""

import shutil
from contextlib import contextmanager

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.support.waiting import wait_for

PATIENCE_MS = 45_000
DESKTOP = {"viewport": {"width": 1280, "height": 800}, "color_scheme": "light"}
PHONE = {"viewport": {"width": 360, "height": 740}, "color_scheme": "dark", "has_touch": True}
# Chromium builds its address bar's popups as web pages, at a second of CPU for each context. This
# list replaces Playwright's own, so it repeats those that keep the browser off the network.
FEATURES_OFF = (
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,SpareRendererForSitePerProcess,"
    "AimEnabled,HttpsUpgrades,MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,"
    "PaintHolding,PreconnectToSearch"
)
MARKUP = "<img src=x onerror=alert(1)>"


@contextmanager
def chromium():
    path = shutil.which("chromium")
    assert path, "the console's tests need chromium on the PATH"
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        args = ["--disable-gpu", f"--disable-features={FEATURES_OFF}"]
        browser = playwright.chromium.launch(executable_path=path, args=args)
        yield browser
        browser.close()


class Console:
    """One user's tab. `faults` holds what must never happen in it."""

    def __init__(self, browser, url, token=None, **options):
        self.url, self.faults = url, []
        self._bodies, self._leaving = {}, False
        stored = [{"name": "hearthbeat.token", "value": token}] if token else []
        self.context = browser.new_context(
            storage_state={"origins": [{"origin": url, "localStorage": stored}]},
            reduced_motion="reduce",
            **(DESKTOP | options),
        )
        self.context.set_default_timeout(PATIENCE_MS)
        self.page = self.context.new_page()
        self.main = self.page.get_by_role("main")
        self.page.on("pageerror", lambda error: self.faults.append(error.stack))
        self.page.on("console", self._logged)
        self.page.on("request", self._requested)
        self.page.on("dialog", self._asked)

    def _logged(self, message):
        if "Content Security Policy" in message.text:
            self.faults.append(message.text)

    def _requested(self, request):
        if not request.url.startswith((f"{self.url}/", "data:")):
            self.faults.append(f"loaded {request.url}")
        if request.method in self._bodies:
            self._bodies[request.method].append(request.post_data_json)

    def _asked(self, dialog):
        if dialog.type == "alert":
            self.faults.append(f"a script ran and said {dialog.message}")
        dialog.accept() if self._leaving else dialog.dismiss()

    def start_over(self):
        """Leave the screen, whatever is unsaved on it, and hand over the faults so far."""
        self._bodies, self._leaving = {}, True
        self.page.unroute_all()
        self.open("/nowhere", "Not found")
        faults, self.faults, self._leaving = self.faults, [], False
        return faults

    def open(self, path, title):
        """Go to a screen, and wait until all of it is there."""
        self.page.goto(f"{self.url}/#{path}")
        self.page.evaluate("new Promise(requestAnimationFrame)")
        self.shows(title)
        expect(self.page.locator(".loading")).to_have_count(0)

    def shows(self, title):
        expect(self.page.get_by_role("heading", level=1)).to_have_text(title)

    def press(self, name, within=None):
        """Waits while the button is busy with an earlier press, since it would ignore this one."""
        button = (within or self.page).get_by_role("button", name=name, exact=True)
        button.and_(button.page.locator(":not([aria-busy=true])")).click()

    def follow(self, name, within=None):
        (within or self.page).get_by_role("link", name=name, exact=True).first.click()

    def field(self, label, within=None):
        return (within or self.page).get_by_label(label, exact=True)

    def fill(self, values, within=None):
        for label, value in values.items():
            field = self.field(label, within)
            if field.evaluate("field => field.tagName") == "SELECT":
                field.select_option(label=value)
                # A choice may swap a later field for one with the same label, in the next frame.
                self.page.evaluate("new Promise((drawn) => requestAnimationFrame(() => drawn()))")
            else:
                field.fill(value)

    def row(self, text):
        return self.main.get_by_role("listitem").filter(has_text=text).last

    def add(self, noun, kind, values=None, within=None):
        """Add a trigger, condition or step to the routine, or to a list in it, and return it."""
        holder = within or self.main.locator("section.card")
        adder = holder.locator(":scope > .adder").filter(has_text=f"Add a {noun}")
        entries = adder.locator("..").locator(":scope > .entries > li > .entry")
        adder.locator(":scope > button").click()
        place = entries.count()
        self.press(kind, adder)
        expect(entries).to_have_count(place + 1)
        self.fill(values or {}, entries.nth(place))
        return entries.nth(place)

    def entry(self, path):
        return self.main.locator(f"[data-path='{path}']")

    def unfold(self, path):
        """Open the card of the entry at a path such as `do[0]`, and return the entry."""
        line = self.entry(path).locator(".entry-line").first
        if line.get_attribute("aria-expanded") == "false":
            line.click()
        expect(line).to_have_attribute("aria-expanded", "true")
        return self.entry(path)

    def tool(self, path, name):
        """Press one of the buttons that move, copy or remove an entry."""
        more = self.entry(path).locator(".entry-more").first
        if more.get_attribute("aria-expanded") == "false":
            more.click()
        self.press(name, self.main.locator(".entry-tools"))

    def branch(self, entry, title):
        return entry.locator(f":scope > [role=group][aria-label='{title}']")

    def save_routine(self, api, name):
        """Save what the editor holds, and return it as the API has it."""
        self.press("Save routine")
        expect(self.main.locator("h1, .error, [role=alert]")).to_have_text([name])
        return api.read(f"/routines/{self.page.url.split('/')[-1]}")

    def sent(self, method):
        """A list that gains the body of each request with this method."""
        return self._bodies.setdefault(method, [])

    @contextmanager
    def held(self, method, path, button, *, lose=False):
        """Press a button. The platform acts, and its answer comes after the block, or never."""
        caught = []

        def catch(route):
            caught.append(route) if route.request.method == method else route.fallback()

        self.page.route(self.url + path, catch)
        self.press(button)
        wait_for(lambda: self.page.evaluate("true") and caught)
        answer = caught[0].fetch()
        assert answer.ok, answer.text()
        yield answer.json()
        caught[0].abort() if lose else caught[0].fulfill(response=answer)
        self.page.unroute(self.url + path)

    def swipe(self, x, y, moves=(), at=None):
        """Put a finger down, now or at a Unix time, move it to each offset, and lift it."""
        screen = self.context.new_cdp_session(self.page)
        for step, (right, down) in enumerate([(0, 0), *moves]):
            event = {"type": "touchMove" if step else "touchStart"}
            event["touchPoints"] = [{"x": x + right, "y": y + down}]
            screen.send("Input.dispatchTouchEvent", event | ({"timestamp": at} if at else {}))
            self.page.evaluate("new Promise(requestAnimationFrame)")
        screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    def violations(self, rules=None):
        """What axe holds to be serious or critical on the screen as it is."""
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(Axe().axe_script)
        options = {"resultTypes": ["violations"]} | ({"runOnly": rules} if rules else {})
        found = self.page.evaluate("async (o) => (await axe.run(o)).violations", options)
        return [
            f"{violation['id']}: {node['html']} {node['failureSummary']}"
            for violation in found
            if violation["impact"] in ("serious", "critical")
            for node in violation["nodes"]
        ]

    def faults_on_a_phone(self):
        """Violations, anything too wide, and markup that did not stay text."""
        size = self.page.viewport_size
        self.page.set_viewport_size(PHONE["viewport"])
        found = self.violations() + ["an image"] * self.main.locator("img").count()
        if self.page.evaluate("document.documentElement.scrollWidth > innerWidth"):
            found.append("wider than the phone")
        self.page.set_viewport_size(size)
        return found
