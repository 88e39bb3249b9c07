"""The hand-written pages."""

import re
from pathlib import Path

import pytest

from reference.markdown import anchor

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("services/*/README.md")]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def leads_somewhere(page, target, fragment):
    file = page.parent / target if target else page
    if not (fragment and file.is_file()):
        return file.exists()
    return fragment in map(anchor, re.findall("^#+ (.*)", prose(file), re.MULTILINE))


def test_every_link_leads_to_a_file_and_a_heading():
    links = [
        (page, *link)
        for page in PAGES
        for link in re.findall(r"\]\((?!\w+:)([^)#]*)(#[^)]*)?\)", prose(page))
    ]
    assert len(links) > 100
    assert [link for link in links if not leads_somewhere(*link)] == []


@pytest.mark.parametrize("reader", ["household", "maker", "contributor"])
def test_each_reader_has_a_short_path_that_links_every_page_beside_it(reader):
    folder = ROOT / "docs" / reader
    path = (folder / "README.md").read_text("utf-8")
    assert len(path.split()) < 3000
    assert [it.name for it in folder.glob("[a-z]*.md") if f"]({it.name}" not in path] == []
