"""The manual's links lead somewhere, and the README names tests that exist."""

import re

import pytest

from tests.rigs.processes.command import CHECKOUT

README = CHECKOUT / "README.md"
PAGES = sorted((CHECKOUT / "docs").rglob("*.md"))


def links(page):
    return re.findall(r"\[([^]]*)\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def leads_somewhere(page, path, anchor):
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", [README, *PAGES], ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    assert [link for link in links(page) if not leads_somewhere(page, *link[1:])] == []


def test_the_readme_lists_every_page():
    assert set(PAGES) <= {CHECKOUT / path for _, path, _ in links(README)}


def test_each_promise_names_a_test_that_exists():
    promises = [(text.strip("`"), path) for text, path, _ in links(README) if text.startswith("`test_")]
    assert len(promises) == 18
    assert [name for name, path in promises if f"def {name}(" not in (CHECKOUT / path).read_text()] == []
