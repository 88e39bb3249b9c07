from types import SimpleNamespace

import pytest

from tests.console.browser import Console, chromium
from tests.support.platform import Platform


@pytest.fixture(scope="module")
def platform(tmp_path_factory):
    with Platform(tmp_path_factory.mktemp("console"), demo=True) as platform:
        yield platform


@pytest.fixture(scope="module")
def demo(platform):
    """The demo home, with the id of each of its things, rooms, devices and routines by name."""
    api = platform.api
    home = next(each["id"] for each in api.items("/properties") if each["name"] == "Demo home")
    lists = ("endpoints", "rooms", "devices", "routines")
    named = (item for kind in lists for item in api.items(f"/properties/{home}/{kind}"))
    return SimpleNamespace(
        id=home, path=f"/homes/{home}", ids={item["name"]: item["id"] for item in named}
    )


# Not for the session: while Playwright runs, its thread can start no other event loop.
@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser, platform):
    """Opens tabs. A script error, a breach of the policy or another host fails the test."""
    tabs = []

    def visit(token=None, **options):
        tabs.append(Console(browser, platform.url, token, **options))
        return tabs[-1]

    yield visit
    for tab in tabs:
        tab.context.close()
    assert [fault for tab in tabs for fault in tab.faults] == []


@pytest.fixture(scope="module")
def staff_tab(browser, platform):
    return Console(browser, platform.url, platform.token)


@pytest.fixture
def console(staff_tab):
    """A tab of staff's that the module's tests share, since a new one costs a second of CPU."""
    yield staff_tab
    faults = staff_tab.start_over()
    assert faults == []
