"""docs/reference says what the code says."""

import re

import pytest

from hearthbeat_gateway.permissions import APPLICATION, DEVELOPER
from reference import OUTPUT
from reference.index import all_pages
from reference.markdown import Page, anchor


@pytest.fixture(scope="module")
def pages() -> dict[str, Page]:
    return {page.file: page for page in all_pages()}


def test_the_pages_are_current(pages):
    stored = {path.name: path.read_text(encoding="utf-8") for path in OUTPUT.iterdir()}
    written = {file: page.text for file, page in pages.items()}
    stale = sorted({file for file, _ in stored.items() ^ written.items()})
    assert not stale, "Run `make reference`."


def test_every_entry_has_a_description(pages):
    assert [entry for page in pages.values() for entry in page.undescribed] == []


def test_every_link_leads_to_one_heading(pages):
    anchors = {
        file: [anchor(title) for title in re.findall("^#+ (.*)", page.text, re.MULTILINE)]
        for file, page in pages.items()
    }
    links = {
        (target or file, fragment)
        for file, page in pages.items()
        for target, fragment in re.findall(r"\]\(([\w.]*)(#[^)]*)\)", page.text)
    }
    assert links
    assert {(file, it) for file, it in links if anchors[file].count(it) != 1} == set()


def test_every_route_is_listed_with_who_may_call_it(pages):
    listed = re.findall(r"^\| `([A-Z]+ /\S+)` \| (\w+) ", pages["routes.md"].text, re.MULTILINE)
    assert dict(listed) == {**APPLICATION, **DEVELOPER}


def test_a_description_cannot_break_its_table_and_a_missing_one_is_noted():
    page = Page("page.md", "Title", "Summary")
    said = page.described("first", "a | b\n  <id> `<id>`")
    page.table(["Name", "Unused", "Meaning"], [["x", "", said], ["y", "", page.described("y", "")]])
    assert page.text.splitlines()[-2] == r"| x | a \| b \<id> `<id>` |"
    assert page.undescribed == ["page.md: Title: y"]
